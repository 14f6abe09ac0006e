"""Light load, where optima are several: the best is found, whatever else is in the sweep."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy import violation
from benchmarks.common import pglib_case, varied
from benchmarks.local_optima import answers, shifted
from benchmarks.referee import Grid
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.physics import output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.results import Cause, Verdict
from lumina_engine.study.definition import open_study

CASES = Path(__file__).with_name("cases")


@pytest.fixture(scope="module")
def epri39():
    return read_case(pglib_case("39_epri"))


def scaled(case, *levels):
    return varied(case, np.array(levels), spread=0)


def assert_same(found, expected):
    np.testing.assert_array_equal(found[0], expected[0])
    assert found[1] == pytest.approx(expected[1], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("level", [0.25, 0.26, 0.27, 0.28, 0.29])
def test_light_loads_are_not_called_infeasible(epri39, level):
    loads = scaled(epri39, level)
    found = OpfSolver(epri39).assess(loads)
    assert found.verdict[0] == Verdict.OK
    assert not len(found.relief.row)
    assert violation(Grid(pglib_case("39_epri")), loads, found, 0) < 1e-5


def test_a_dispatch_that_few_starts_lead_to_is_found(epri39):
    """A dozen starts shed at least 1.1 MW here."""
    row = take(shifted(epri39, 200, seed=3, levels=(0.2, 0.7)), np.array([20]))
    grid, found = Grid(pglib_case("39_epri")), OpfSolver(epri39).assess(row, margin_pct=0)
    grid.pmax = row.pmax[0] / grid.base
    assert found.verdict[0] == Verdict.OK
    assert violation(grid, row, found, 0) < 1e-5


@pytest.mark.parametrize(
    ("name", "level", "best"), [("39_epri", 0.3, 26_383), ("2000_goc", 0.7, 637_662)]
)
def test_a_single_row_gets_the_cheapest_known_optimum(name, level, best):
    case = read_case(pglib_case(name))
    assert OpfSolver(case).optimise(scaled(case, level)).cost[0] <= best


def test_a_row_gets_the_same_answer_shuffled_and_among_the_lightest():
    study = open_study(pglib_case("39_epri"), CASES / "epri39_600.csv")
    every = np.arange(len(study))
    rows = study.conditions(every)
    verdict, cost = answers(study.case, rows, every)
    assert verdict[5] == Verdict.OK
    assert cost[294] <= 29_609
    for company in (np.random.default_rng(0).permutation(every), rows.pd.sum(1).argsort()[:100]):
        assert_same(answers(study.case, rows, company), (verdict[company], cost[company]))


@settings(max_examples=8)
@given(st.sampled_from(["30_ieee", "39_epri", "39_epri__sad", "60_c"]), st.integers(0, 10_000))
def test_no_answer_depends_on_the_rest_of_the_sweep(name, seed):
    case, order = read_case(pglib_case(name)), np.random.default_rng(seed).permutation(24)
    rows = shifted(case, 24, seed)
    verdict, cost = answers(case, rows, np.arange(24))
    for company in (order, order[:10], np.arange(6), np.array([3]), np.array([4])):
        assert_same(answers(case, rows, company), (verdict[company], cost[company]))


def test_a_small_surplus_is_burnt_in_losses():
    """The least load shedding from a flat start spills 0.68 MW here, which is a local optimum."""
    study = open_study(pglib_case("200_activ"), CASES / "activ200_s251.csv")
    row = study.conditions(np.array([0]))
    grid = Grid(pglib_case("200_activ"))
    grid.pmin, grid.pmax = (p[0, grid.gen_on] / grid.base for p in output_limits(study.case, row))
    for typical in (None, scaled(study.case, *np.linspace(0.9, 1.1, 9))):
        found = OpfSolver(study.case, typical).assess(row)
        assert found.verdict[0] == Verdict.OK
        assert violation(grid, row, found, 0) < 1e-5


def test_a_large_surplus_is_infeasible_and_spills_less_than_it_seems():
    case = read_case(pglib_case("24_ieee_rts"))
    loads = scaled(case, 0.25)
    found = OpfSolver(case).assess(loads)
    assert (found.verdict[0], found.cause[0]) == (Verdict.INFEASIBLE, Cause.SURPLUS)
    assert 0 < found.relief.spill_mw.sum() < case.gens.pmin.sum() - loads.pd.sum()
    assert violation(Grid(pglib_case("24_ieee_rts")), loads, found, 0) < 1e-5


def test_each_row_records_the_attempt_that_settled_it(epri39):
    solver = OpfSolver(epri39, scaled(epri39, *np.linspace(0.7, 0.9, 9)))
    attempts = solver.optimise(scaled(epri39, 0.8, 0.3, 1.5)).attempt
    assert list(attempts) == [Attempt.WARM, Attempt.HIGH_VOLTAGE, Attempt.LOAD_SHEDDING]
    assert OpfSolver(epri39).optimise(Conditions.of(epri39)).attempt[0] == Attempt.FLAT


def test_ordinary_rows_are_not_searched(epri39):
    rows = varied(epri39, np.linspace(0.6, 0.95, 64), spread=0.05)
    found = OpfSolver(epri39, rows).optimise(rows)
    assert found.solved.all()
    assert np.isin(found.attempt, [Attempt.WARM, Attempt.WARM_ALL_LIMITS]).mean() > 0.95


def test_a_row_that_no_attempt_settles_is_unresolved_and_nothing_more(epri39):
    rows = scaled(epri39, 0.8, 0.8)
    qd = rows.qd.copy()
    qd[0, 3] = np.nan
    found = OpfSolver(epri39).assess(replace(rows, qd=qd))
    assert list(found.verdict) == [Verdict.UNRESOLVED, Verdict.OK]
    assert (found.optimum.attempt[0], found.cause[0]) == (Attempt.NONE, Cause.NONE)
    assert np.isnan(take(found.optimum, [0]).cost).all()
    assert not len(found.relief.row)
