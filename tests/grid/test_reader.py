import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.model import Piecewise, Polynomial

INF = np.inf
VERSION_1 = {"mpc.version = '2';": "", "mpc.": "", "\t-360\t360": ""}
DC_LINE = "mpc.dcline = [1 5 1 10 9 0 0 1 1 -20 30 -5 6 -7 8 0.5 0.01];"


def test_columns_reach_their_fields(read):
    case = read()
    assert case.base_mva == 100
    assert case.buses.pd.tolist() == [0, 60, 140, 75, 30]
    assert case.buses.bs[3] == 6
    assert case.gens.bus.tolist() == [0, 1, 4]
    assert case.gens.qmin.tolist() == [-90, -60, -40]
    assert case.branches.rate_b[0] == 150
    assert case.branches.ratio[3] == 0.98
    assert case.gens.p_cost[0] == Polynomial((100, 14, 0.01))
    assert (case.gens.q_cost, len(case.dc_lines), case.notes) == (None, 0, ())


@pytest.mark.parametrize(
    "swaps",
    [
        {"\n": "\r\n"},
        {"\n": "\r"},
        {"function": "\ufefffunction"},
        {";\n": "\n"},
        {"mpc": "grid"},
        {"% Five": "# Five"},
        {"function mpc = plain\n": ""},
        {"function mpc = plain": "function [mpc] = plain()"},
        {"'2'": '"2"'},
        {"'2'": "2"},
        {"mpc.version = '2';": ""},
        {"\t-90": "\u00a0\u221290"},
        {"= 100;": "= 1e2; mpc.A = []; mpc.areas = [1 1];"},
        {"\t-360\t360": ""},
        {"\t-360\t360": "\t0\t0\t1\t2\t3\t4\t0\t0\t0\t0"},
        {"\t0.94;": "\t0.94\t20.5\t0\t0\t0;"},
        {"41\t30;\n];": "41\t30;\n];\nend"},
        {"function mpc": "function [baseMVA, bus, gen, branch, areas, gencost]", **VERSION_1},
        {"function mpc": "function [S, bus, G, branch, A, C]", **VERSION_1}
        | {"baseMVA": "S", "gencost": "C", "gen =": "G ="},
        {"'2'": "'1'", "\t-360\t360": "\t1\t2\t3\t4"},
    ],
    ids=str,
)
def test_spellings_of_one_case(read, swaps):
    assert fingerprint(read(swaps=swaps)) == fingerprint(read())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings(read, plain_text, tmp_path, encoding):
    names = ("Zürich", "Genève", "Malmö", "São Paulo", "Besançon")
    path = tmp_path / "named.m"
    path.write_bytes((plain_text + f"mpc.bus_name = {{{str(names)[1:-1]}}};").encode(encoding))
    assert read_case(path).buses.name == names
    assert fingerprint(read_case(path)) == fingerprint(read())


def test_statements_change_the_tables(read):
    case = read("""
        define_constants
        mpc.bus(end+1, :) = [9 PQ 10 2 0 0 1 1 0 115 1 1.1 0.9];
        mpc.branch = [mpc.branch; 5 9 0 0.1 0 0 0 0 0 0 1 0 0];
        north = mpc.bus(:, BUS_AREA) == 2;
        mpc.bus(north, PD) = mpc.bus(north, PD) * 2;
        mpc.gen(2, :) = []; mpc.gencost(2, :) = [];
    """)
    assert case.buses.pd.tolist() == [0, 60, 280, 150, 60, 10]
    assert case.branches.to_bus[-1] == 5
    assert case.gens.pmax.tolist() == [260, 90]


def test_buses_in_any_order(read):
    case = read("mpc.bus = mpc.bus([5 3 1 2 4], :);")
    assert case.buses.number[case.gens.bus].tolist() == [1, 2, 5]


def test_limits_that_mean_none(read):
    branches = read("""
        mpc.branch(:, 6) = [0 1e10 Inf 9900 5];
        mpc.branch(:, 12:13) = [0 0; -360 360; 0 30; -400 20; -360 0];
    """).branches
    assert branches.rate_a.tolist() == [INF, INF, INF, 9900, 5]
    assert branches.angmin.tolist() == [-INF, -INF, 0, -INF, -INF]
    assert branches.angmax.tolist() == [INF, INF, 30, 20, 0]


def test_statuses(read):
    case = read("mpc.gen(:, 8) = [2 -1 1]; mpc.branch(1, 11) = 0; mpc.bus(5, 2) = 4;")
    assert case.gen_on.tolist() == [True, False, False]
    assert case.branch_on.tolist() == [False, True, True, True, False]


def test_costs_of_every_kind(read):
    gens = read("""mpc.gencost = [
        1 0 0 3 0 0 10 50 20 150;  2 0 0 5 5 4 3 2 1 0;  2 0 0 0 0 0 0 0 0 0
        2 0 0 2 7 8 0 0 0 0;       2 0 0 1 9 0 0 0 0 0;  1 0 0 2 -5 1 5 2 0 0];""").gens
    assert gens.p_cost == (
        Piecewise((0, 10, 20), (0, 50, 150)),
        Polynomial((1, 2, 3, 4, 5)),
        Polynomial((0,)),
    )
    assert gens.q_cost == (Polynomial((8, 7)), Polynomial((9,)), Piecewise((-5, 5), (1, 2)))
    assert read("mpc.gencost = [];").gens.p_cost is None


def test_dc_lines(read):
    lines = read(
        DC_LINE + "mpc.dclinecost = [2 0 0 2 3 0]; mpc = toggle_dcline(mpc, 'on');"
    ).dc_lines
    assert (lines.to_bus, lines.pmin, lines.qmaxt, lines.loss1) == (4, -20, 8, 0.01)
    assert lines.cost == (Polynomial((0, 3)),)


def test_capability_curves(read):
    gens = read("mpc.gen(1, 11:16) = [0 200 -80 100 -40 50]; mpc.gen(2, 13) = 5;").gens
    assert gens.qc2max.tolist() == [50, 0, 0]
    assert gens.qc1min.tolist() == [-80, 0, 0]


def test_a_negative_unit_with_both_reactive_limits_is_no_fixed_power_factor_load(read):
    case = read("mpc.gen(2:3, [2 9 10]) = [0 0 -20; 0 0 -20]; mpc.gen(3, 4) = 0;")
    assert case.gens.is_load.tolist() == [False, False, True]
    assert case.gens.pmax[1] == pytest.approx(0, abs=1e-8)
    assert "first generator 2" in case.notes[0]


def test_names(read):
    case = read(
        "mpc.gen_name = {'A' 'CT'; 'B' 'CT'; 'C' 'PV'}; mpc.bus_name = ['a';'b';'c';'d';'e'];"
    )
    assert (case.gens.name, case.buses.name) == (tuple("ABC"), tuple("abcde"))


@pytest.mark.parametrize(
    ("added", "note"),
    [
        ("mpc.gen_cost = [1 2];", "not used: gen_cost"),
        ("mpc.bus_name = {'one'};", "bus_name is not used"),
        ("mpc.gencost(2, 4) = 2;", "past NCOST"),
        ("mpc.gen(3, 8) = 0; mpc.gencost(3, 1:8) = [1 0 0 2 0 0 0 0];", "unusable cost curve"),
    ],
)
def test_nothing_is_ignored_in_silence(read, added, note):
    assert note in " ".join(read(added).notes)


def test_plain_tables_need_only_numpy():
    code = (
        "import sys; from lumina_engine.io.cases.reader import read_case; read_case('case14');"
        "print(*{'lark', 'polars', 'scipy', 'charset_normalizer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_the_manuals_example(read):
    manual = (Path(__file__).parents[2] / "docs" / "cases.md").read_text(encoding="utf-8")
    case = read(manual.split("```matlab")[1].split("```")[0])
    assert case.buses.pd.sum() == pytest.approx(0.305)
    assert case.branches.rate_a == pytest.approx([130, 105, 120, 90, 77, 105])
