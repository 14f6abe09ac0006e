from dataclasses import fields, replace

import numpy as np
import pytest

from lumina_engine.io.cases.matpower.snapshot import snapshot
from lumina_engine.io.cases.matpower.writer import case_text, function_name, write_case
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.fingerprint import fingerprint, grid_fingerprint
from lumina_engine.network.model import BusKind
from lumina_engine.network.state import Conditions, Point

EVERYTHING = """
    mpc.gen(1, [4 5 11:16]) = [Inf -Inf 0 200 -80 100 -40 50];
    mpc.gen(3, [2:5 9 10]) = [-10 -2 0 -4 0 -20];
    mpc.gencost(4:6, 1:8) = [1 0 0 2 -5 1 5 2; 2 0 0 1 9 0 0 0; 2 0 0 4 1 2 3 4];
    mpc.branch(1:2, [6 10:13]) = [0 3 1 0 30; 5 0 0 -10 360];
    mpc.dcline = [1 5 1 10 9 0 0 1 1 -20 Inf -5 6 -7 8 0.5 0.01];
    mpc.dclinecost = [2 0 0 2 3 0];
    mpc.bus_name = {'it''s'; '100% ...'; '''}; system(''ls''); {'''; '東京'; ''};
"""


@pytest.mark.parametrize("seed", range(20))
def test_round_trip_is_exact(read, tmp_path, seed):
    case, rng = read(EVERYTHING), np.random.default_rng(seed)

    def awkward():
        return rng.normal(size=5) * 10.0 ** rng.integers(-20, 20, 5)

    number = rng.choice(10**9, 5, replace=False) + 1
    buses = replace(case.buses, number=number, pd=awkward(), va=awkward())
    case = replace(case, buses=buses, branches=replace(case.branches, x=awkward()))
    write_case(case, tmp_path / "out.m", comments=["{", "a\nmpc.baseMVA = 1"])
    again = read_case(tmp_path / "out.m")
    assert fingerprint(again) == fingerprint(case)
    for table in ("buses", "gens", "branches", "dc_lines"):
        for field in fields(getattr(case, table)):
            values = (getattr(getattr(each, table), field.name) for each in (again, case))
            np.testing.assert_array_equal(*values)


def test_names_and_comments_stay_text(read):
    case = read()
    named = replace(case, buses=replace(case.buses, name=("a\n';x=1;\x1b",) * 5))
    again = read(text=case_text(named, "x", ["a\nsystem('ls')"]))
    assert again.buses.name[0] == "a ';x=1;\ufffd"


def test_a_single_bus_without_costs(read):
    case = read("mpc.bus(2:5, :) = []; mpc.gen(2:3, :) = []; mpc.branch = []; mpc.gencost = [];")
    assert fingerprint(read(text=case_text(case, "one"))) == fingerprint(case)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("2030-01 Été", "case_2030_01_Ete"),
        ("end", "case_end"),
        ("../", "case_"),
        ("a" * 99, "a" * 63),
    ],
)
def test_function_names(text, name):
    assert function_name(text) == name


def test_fingerprints(read):
    plain = read()
    cosmetic = read("mpc.bus_name = ['a';'b';'c';'d';'e']; mpc.gencost(1, 4:8) = [4 0 .01 14 100];")
    loaded = read("mpc.bus(2, 3) = 61;")
    assert fingerprint(cosmetic) == fingerprint(plain) != fingerprint(loaded)
    assert grid_fingerprint(loaded) == grid_fingerprint(plain)
    for change in ("branch(1, 6) = 131", "gencost(1, 6) = 15", "gen(2, 8) = 0", "baseMVA = 10"):
        assert grid_fingerprint(read(f"mpc.{change};")) != grid_fingerprint(plain)


def test_snapshot_applies_one_row(read):
    case = read("mpc.gen(2, 10) = -30; mpc.gen(2, 4) = 0;")
    conditions = Conditions(
        pd=np.outer([1, 2], case.buses.pd),
        qd=np.zeros((2, 5)),
        pmax=np.array([[260, 150, 90], [10, 0, 90.0]]),
        gen_on=np.array([[True] * 3, [True, True, False]]),
        branch_on=np.array([[True] * 5, [False, False, True, True, True]]),
        bus_on=np.array([[True] * 5, [False] + [True] * 4]),
    )
    saved = read(text=case_text(snapshot(case, conditions, row=1), "hour"))
    assert saved.buses.pd.sum() == 610
    assert saved.gens.pmin.tolist() == [10, -30, 0]
    assert not saved.gens.is_load.any()
    assert saved.gen_on.tolist() == [False, True, False]
    assert saved.branches.status.tolist() == [False, False, True, True, True]
    assert saved.buses.kind[:2].tolist() == [BusKind.ISOLATED, BusKind.REFERENCE]


def test_snapshot_stores_the_point_if_there_is_one(read):
    case = read(EVERYTHING)
    values = [
        [0, -1, -2, -3, -4],
        [1, 1.01, 1.02, 1.03, 1.04],
        [9, 8, -5],
        [3, 2, -1.001],
        [7],
        [1],
        [2],
    ]
    point = Point(*(np.array([row], float) for row in values))
    saved = read(text=case_text(snapshot(case, Conditions.of(case), point), "solved"))
    assert saved.gens.vg.tolist() == [1, 1.01, 1.04]
    assert saved.gens.qg.tolist() == [3, 2, -1]
    assert (saved.buses.va[4], saved.dc_lines.pf, saved.dc_lines.vt) == (-4, 7, 1.04)
    unsolved = replace(point, vm=point.vm * np.nan)
    assert fingerprint(snapshot(case, Conditions.of(case), unsolved)) == fingerprint(case)
