"""Verdicts, costs, relief and headroom beside Ipopt's, and every point before the referee."""

import numpy as np
import pytest

from benchmarks.accuracy import published_costs, violation
from benchmarks.common import pglib_case, varied
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.results import Cause, Verdict
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options

SMALL = {name: cost for name, buses, cost in published_costs() if buses <= 300}


@pytest.mark.parametrize("name", SMALL)
def test_pglib_optima(name):
    case = read_case(pglib_case(name))
    assert OpfSolver(case).optimise(Conditions.of(case)).cost[0] == pytest.approx(SMALL[name], 2e-4)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("73_ieee_rts", (0.25, 1.4)),
        ("89_pegase", (0.5, 1.3)),
        ("162_ieee_dtc", (0.4, 1.2)),
        ("179_goc", (0.3, 1.4)),
        ("300_ieee", (0.3, 1.2)),
        ("500_goc", (0.3, 1.4)),
    ],
)
def test_every_verdict_rests_on_a_point_that_the_referee_accepts(name, levels):
    case, grid = read_case(pglib_case(name)), Grid(pglib_case(name))
    loads = varied(case, np.linspace(*levels, 32), spread=0.1)
    assessment = OpfSolver(case, loads).assess(loads)
    assert {Verdict.OK, Verdict.INFEASIBLE} <= set(assessment.verdict)
    assert not assessment.failure.any()
    assert max(violation(grid, loads, assessment, row) for row in range(32)) < 1e-5


@pytest.fixture(scope="module")
def ramp():
    case = read_case(pglib_case("30_ieee"))
    loads = varied(case, np.linspace(0.98, 1.14, 17), spread=0.02)
    return Grid(pglib_case("30_ieee")), loads, OpfSolver(case, loads).assess(loads)


def rows_of(assessment, verdict):
    rows = np.flatnonzero(assessment.verdict == verdict)
    assert len(rows) >= 2
    return rows


def test_costs_and_feasibility_agree(ramp):
    grid, loads, assessment = ramp
    ipopt = Ipopt(grid)
    theirs = [ipopt.solve(pd, qd).objective for pd, qd in zip(loads.pd, loads.qd, strict=True)]
    assert assessment.optimum.cost == pytest.approx(theirs, rel=1e-4, nan_ok=True)


def test_ok_bears_the_margin_and_tight_bears_just_its_headroom(ramp):
    grid, loads, assessment = ramp
    ipopt = Ipopt(grid)

    def bears(row, pct):
        raised = loads.at_level(1 + pct / 100)
        return np.isfinite(ipopt.solve(raised.pd[row], raised.qd[row]).objective)

    assert all(bears(row, 3) for row in rows_of(assessment, Verdict.OK))
    for row in rows_of(assessment, Verdict.TIGHT):
        assert bears(row, assessment.headroom_pct[row] - 0.05)
        assert not bears(row, assessment.headroom_pct[row] + 0.05)


def test_the_relief_is_the_least(ramp):
    grid, loads, assessment = ramp
    ipopt = Ipopt(grid, relief=True)
    for row in rows_of(assessment, Verdict.INFEASIBLE):
        shed = take(assessment.relief, assessment.relief.row == row).shed_mw.sum()
        assert shed == pytest.approx(ipopt.solve(loads.pd[row], loads.qd[row]).objective, abs=0.01)


def test_an_outage_whose_relief_has_a_false_minimum_is_still_solved():
    """From a flat start the relief settles on low voltages, where it sheds 49 MW."""
    path = pglib_case("300_ieee")
    study = open_study(path, options=Options(outages="n-1", model="none"))
    loads = study.conditions(np.array([245]))
    assessment = OpfSolver(study.case, study.typical()).assess(loads, 0)
    assert assessment.verdict[0] == Verdict.OK
    grid = Grid(path, without_branches=[244], without_buses=np.flatnonzero(~loads.bus_on[0]))
    assert violation(grid, loads, assessment, 0) < 1e-5


def test_light_load_on_case2000_gets_the_cheaper_of_its_two_optima():
    """The costs are Ipopt's. A flat start ends 1.8 % higher."""
    case = read_case(pglib_case("2000_goc"))
    loads = varied(case, np.linspace(0.65, 1.38, 200), spread=0.1)
    solver = OpfSolver(case, take(loads, np.arange(1, 200, 3)))
    found = solver.optimise(take(loads, np.array([0, 10, 15, 23])))
    assert found.cost == pytest.approx([594540.3, 624342.4, 639452.9, 670044.2], rel=1e-5)


def test_a_stranded_reactor_needs_reactive_relief():
    path = pglib_case("73_ieee_rts")
    case = read_case(path)
    branch_on = np.arange(len(case.branches))[None] != 9
    loads = Conditions(case.buses.pd[None], case.buses.qd[None], branch_on=branch_on)
    assessment = OpfSolver(case).assess(loads)
    assert (assessment.verdict[0], assessment.cause[0]) == (Verdict.INFEASIBLE, Cause.REACTIVE)
    assert violation(Grid(path, without_branches=[9]), loads, assessment, 0) < 1e-5
