"""Samples, labels and the summary: how a case and its parts are named for people."""

from dataclasses import replace

import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case, find_sweep, sample_cases
from lumina_engine.network.labels import branch_label, bus_label, gen_label
from lumina_engine.network.summary import summarise_case


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["case118", "Case118.m", "case118_ieee", "pglib_opf_case118_ieee"])
def test_samples_need_no_path(here, name):
    assert find_case(name).name == "pglib_opf_case118_ieee.m"


def test_every_sample_loads(here):
    assert [len(read_case(name).buses) for name in sample_cases()] == [14, 30, 57, 118, 500, 2000]
    assert find_sweep("case118_year").name == "case118_year.csv"


def test_a_real_file_wins(here, plain_text):
    (here / "case118.m").write_text(plain_text)
    (here / "case118").mkdir()
    assert len(read_case("case118").buses) == 5


def test_missing_files(here):
    (here / "winter.m").touch()
    with pytest.raises(InputError, match=r"Did you mean winter\.m\?.*case14, case30"):
        find_case("wintr.m")
    for path in ("elsewhere/case118.m", "./case118.m"):
        with pytest.raises(InputError, match="no such case file"):
            find_case(path)
    with pytest.raises(InputError, match="folder"):
        find_case(here)


def test_labels(read):
    case = read()
    assert (bus_label(case, 3), branch_label(case, 3)) == ("bus 4", "branch 4 (3–4)")
    assert gen_label(case, 2) == "generator 3 (bus 5)"
    named = replace(case, buses=replace(case.buses, name=(" A \n  B\x1b[2J\u202e",) * 5))
    assert bus_label(named, 0) == "bus 1 (A B\ufffd[2J\ufffd)"


def test_summary(read):
    summary = summarise_case(read("mpc.gen(3, 8) = 0;"))
    facts = dict(summary.facts())
    assert facts["Generators"] == "2 in service, 1 out"
    assert facts["Load"] == "305 MW, 89 MVAr"
    assert facts["Generation"] == "20 to 410 MW, and 90 MW switched off"
    assert facts["Voltages"] == "115, 230 kV"
    assert summary.notes == ()


@pytest.mark.parametrize(
    ("added", "note"),
    [
        ("mpc.branch(:, 6) = 0;", "No branch has a rating"),
        ("mpc.branch(1, 6) = 0;", "1 branch without a rating"),
        ("mpc.gencost = [];", "no cost or price"),
        ("mpc.bus(5, 2) = 4;", "30 MW of load is at isolated buses"),
        ("mpc.branch(4:5, 11) = 0;", "no path to a generator in service: 1, first bus 4"),
        ("mpc.branch(4, 11) = 0;", "no reference bus"),
    ],
)
def test_summary_warns(read, added, note):
    assert note in " ".join(summarise_case(read(added)).notes)
