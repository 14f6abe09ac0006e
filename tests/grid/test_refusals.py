import random

import pytest

from lumina_engine.errors import InputError
from lumina_engine.io import text
from lumina_engine.network.summary import summarise_case

LOAD = "mpc.gen(3, [2:5 9 10]) = "


@pytest.mark.parametrize(
    ("added", "line", "message"),
    [
        ("mpc.gen(2, 1) = 7;", 14, "Generator 2 has GEN_BUS = 7, which is not in the bus table"),
        ("mpc.bus(6, :) = mpc.bus(2, :);", 29, "Bus 2 is in both row 2 and row 6"),
        ("mpc.bus(3, 3) = NaN;", 8, "PD = NaN"),
        ("mpc.bus(3, 3) = Inf;", 8, "PD = Inf"),
        ("mpc.gen(1, 9) = -Inf;", 13, "PMAX = -Inf"),
        ("mpc.bus(3, 2) = 5;", 8, "BUS_TYPE = 5"),
        ("mpc.bus(3, 7) = 1.5;", 8, "BUS_AREA = 1.5"),
        ("mpc.bus(2, 13) = 1.2;", 7, "Bus 2 has VMIN = 1.2 above VMAX = 1.06"),
        ("mpc.bus(2, 12:13) = 0;", 7, "VMAX = 0"),
        ("mpc.gen(3, 10) = 91;", 15, "PMIN = 91 above PMAX = 90"),
        ("mpc.branch(2, 2) = 1;", 19, "from bus 1 to itself"),
        ("mpc.branch(2, 6) = -1;", 19, "RATE_A = -1"),
        (LOAD + "[-10 -1 0 -4 0 -20];", 15, "QG = -1, where its limits imply -2"),
        ("mpc.gen(1, 11:16) = [9 5 0 1 0 1];", 13, "PC1 = 9 not below PC2 = 5"),
        ("mpc.gen(1, 11:16) = [5 9 1 0 1 0];", 13, "no reactive range"),
        ("mpc.gencost(2, 1) = 3;", 26, "MODEL = 3"),
        ("mpc.gencost(2, 4) = 4;", 26, "needs 4 values"),
        ("mpc.gencost(2, 5) = NaN;", 26, "NaN"),
        ("mpc.gencost(2, 1:10) = [1 0 0 3 0 0 10 100 20 150];", 26, "not convex"),
        ("mpc.gencost(2, 1:8) = [1 0 0 2 5 0 5 100];", 26, "do not rise"),
        ("mpc.gencost(3, :) = [];", 24, "2 rows for 3 generators"),
        ("mpc.bus(:, 13) = [];", 5, "has 12 columns"),
        ("mpc.baseMVA = 0;", 4, "baseMVA"),
        ("mpc.version = '3';", 3, "version"),
        ("mpc.A = sparse(1, 2, 1, 1, 16); mpc.u = 1;", 29, "user-defined constraints"),
        ("mpc.N = [1 0];", 29, "user-defined costs"),
        ("mpc.reserves.req = 5;", 29, "reserve requirements"),
        ("mpc.if.lims = [1 -5 5];", 29, "interface limits"),
        ("mpc.softlims.RATE_A.hl_mod = 'remove';", 29, "soft limits"),
        ("mpc.userfcn.formulation = 'mine';", 29, "callback"),
        ("mpc = scale_load(2, mpc);", 29, "`scale_load`"),
        ("end\nmpc.baseMVA = 10;", 30, "after the function's end"),
        ("function mpc = second", 29, "one case in each file"),
    ],
)
def test_line_and_cause(refusal, added, line, message):
    error = refusal(added)
    assert f"line {line}:" in error
    assert message in error


@pytest.mark.parametrize(
    ("swaps", "message"),
    [
        ({"\t140\t42": "\t140"}, "13 cells, but line 8 has 12"),
        ({"\t140\t": "\t14O\t"}, "line 8: Cannot make sense"),
        ({"0.01\t14": "0,01\t14", "0.03": "0,03", "0.05\t41": "0,05\t41"}, "decimal commas"),
        ({"mpc.version = '2';": "", "-360\t360": "-4\t4"}, "Add mpc.version"),
        ({"mpc.gen = [": "mpc.bus(:, 2) = 4;\nmpc.gen = ["}, "Every bus is isolated"),
        ({"mpc.branch": "mpc.lines"}, "no `branch` data"),
        ({"41\t30;\n];": "41"}, "line 24: This [ is never closed"),
    ],
)
def test_slips_of_typing(refusal, swaps, message):
    assert message in refusal(swaps=swaps)


def test_every_offender_is_listed(refusal):
    error = refusal("mpc.gen(1:2, 10) = 999; mpc.branch(5, 1:2) = 1; mpc.gencost(1, 1) = 0;")
    assert "4 problems" in error
    assert all(f"line {line}:" in error for line in (13, 14, 22, 25))


def test_elements_out_of_service_may_be_nonsense(read):
    case = read("mpc.branch(1, [2:4 11]) = [1 0 0 0]; mpc.gen(2, 8:10) = [0 0 5];")
    assert not case.branch_on[0]


def test_rounding_is_not_concavity(read):
    case = read("mpc.gencost(2, 1:10) = [1 0 0 3 0 0 33.333 1000 100 2999.99];")
    assert case.gens.p_cost[1].cost[2] == 2999.99


def test_a_file_past_the_size_limit(refusal, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_MB", 1)
    assert "limit of 1 MB" in refusal(" " * 2**20)


def test_mangled_files_are_read_or_refused(read, plain_text):
    source = plain_text + (
        "define_constants;\nk = find(mpc.bus(:, PD) > 50 & ~isinf(mpc.bus(:, QD)));\n"
        "if size(k, 1), mpc.bus(k, [PD QD]) = mpc.bus(k, [PD QD]) / 2^-1; end\n"
        "mpc.gen_name = {'a'; 'b'; 'c'}; mpc.gen_name{2} = 'd'; x = zeros(2, 1)';\n"
    )
    pieces = [*"[]{}()'\"%;,:.-=~ \n019\0é", "...", "NaN", "Inf", "1e400", "end", "mpc", "[]", "k"]
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        mangled = source
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(rng.choice([0, len(plain_text)]), len(source))
            mangled = mangled[:at] + rng.choice(pieces) + mangled[at + rng.choice([0, 1, 3]) :]
        try:
            outcomes.add(bool(summarise_case(read(text=mangled)).facts()))
        except InputError as error:
            assert error.file
            outcomes.add(False)
    assert outcomes == {True, False}
