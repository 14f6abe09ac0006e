"""The columns for schedules, added load, maintenance and ratings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from lumina_engine.io.sweeps.storage import open_sweep, save_sweep, sweep_table
from lumina_engine.network.physics import branch_ratings, in_service, output_limits
from lumina_engine.scenarios.limits import with_rating

BOTH = np.arange(2)
EVERY_KIND = """scenario,pg_2,vg_1,pmin_2,add_9,branch_3,branch_5,rating_1,rating_2
a,40,1.05,10,0,1,0,236,90
b,20.5,1.02,0,12.5,0,1,472,110
"""


@pytest.fixture(scope="module")
def case(network):
    """Branch 5 is open, branch 2 is unrated, and rating B is a quarter above A."""
    rate_a = np.where(np.arange(20) == 1, np.inf, network.branches.rate_a)
    changes = {"status": np.arange(20) != 4, "rate_a": rate_a, "rate_b": 1.25 * rate_a}
    return replace(network, branches=replace(network.branches, **changes))


def test_a_schedule_and_minimum_outputs(read, case):
    sweep = read(EVERY_KIND, case=case)
    found = sweep.conditions(BOTH)
    assert sweep.has_schedule and not read("pmin_2\n5\n").has_schedule
    assert found.pg[:, :2].tolist() == [[170, 40], [170, 20.5]]
    assert found.vg[:, :2].tolist() == [[1.05, 1], [1.02, 1]]
    assert output_limits(case, found)[0][:, 1].tolist() == [10, 0]


def test_added_load_comes_on_top_of_everything_else(read):
    found = read("scale,area_2,add_9\n2,87.7,10\n").conditions(np.arange(1))
    assert (found.pd[0, 8], found.qd[0, 8], found.pd.sum()) == approx((69, 33.2, 528))


def test_branches_open_and_close(read, case):
    sweep = read(EVERY_KIND, case=case)
    closed = in_service(sweep.network, sweep.conditions(BOTH)).branches
    assert [np.flatnonzero(~row).tolist() for row in closed] == [[4], [2]]


def test_opening_a_radial_branch_cuts_its_bus_off(read):
    found = read("branch_14\non\noff\n").conditions(BOTH)
    assert np.argwhere(~found.bus_on).tolist() == [[1, 7]]


def test_a_rating_is_rating_a_and_the_others_move_with_it(read, case):
    sweep = read(EVERY_KIND, case=case)
    normal, emergency = (
        branch_ratings(with_rating(sweep.network, rating), sweep.conditions(BOTH))[:, :3]
        for rating in "ab"
    )
    assert normal == approx(np.array([[236, 90, 145], [472, 110, 145]]))
    assert emergency == approx(np.array([[295, 90, 181.25], [590, 110, 181.25]]))


def test_stored_and_exported_exactly(read, case, same_conditions, tmp_path):
    sweep = read(EVERY_KIND, case=case)
    save_sweep(sweep, tmp_path)
    exported = read(sweep_table(sweep, BOTH).write_csv(), case=case)
    released = open_sweep(Path(__file__).parents[1] / "stored" / "sweep-2", case)
    for again in (open_sweep(tmp_path, case), exported, released):
        assert again.digest == sweep.digest
        same_conditions(again.conditions(BOTH), sweep.conditions(BOTH))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("vg_1\n138\n", "'138' is not a voltage set point"),
        ("rating_1\n0\n", "'0' is not a rating"),
        ("branch_21\n0\n", "no branch 21"),
        ("branch_2\n50\n", "not a status"),
        ("add_15\n5\n", "no bus 15"),
    ],
)
def test_faults_are_named(refusal, text, expected):
    assert expected in refusal(text)
