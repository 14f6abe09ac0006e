"""The least corrective action, beside Ipopt's and beside the move to the cheapest dispatch."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.common import pglib_case
from benchmarks.least_action import compared, gaps_pct
from benchmarks.runpf import MATPOWER
from lumina_engine.solver.problems.least_action import LOSS_ALLOWANCE
from lumina_engine.solver.results import Control, Verdict
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options


@pytest.fixture(scope="module")
def outages():
    study = open_study("case118", options=Options(outages="n-1"))
    batch_solver, rows = BatchSolver(study), np.arange(1, len(study))
    return batch_solver.solve(rows, batch_solver.baseline_for(rows))


def test_the_least_move_is_ipopts_and_holds_every_limit():
    found = compared(pglib_case("57_ieee"), 6)
    gaps, by_set_points = gaps_pct(found), found["ours"] == 0
    assert len(gaps) and by_set_points.any()
    assert np.abs(gaps).max() < 1
    assert found["violation"].max() < 2e-6
    assert found["changed"][by_set_points].max() <= LOSS_ALLOWANCE * 1.001


def test_it_never_moves_more_than_the_cheapest_dispatch_would(outages):
    proof = outages.proof
    cured = proof.correction.solved
    cheapest = np.abs(proof.optimum.point.pg - proof.before.point.pg).sum(axis=1) / 2
    assert cured.sum() > 50
    assert (proof.moved_mw[cured] <= cheapest[cured] + 0.01).all()


def test_set_points_alone_cure_a_slight_overload(outages):
    slight = (outages.flows.max_loading_pct > 100.5) & (outages.flows.max_loading_pct < 101.5)
    slight &= np.bincount(outages.flows.violated.row, minlength=len(slight)) == 1
    actions = outages.proof.actions
    assert slight.sum() > 3
    assert (outages.proof.moved_mw[slight] == 0).all()
    assert set(actions.control[slight[actions.row]]) == {Control.VOLTAGE}


def test_the_actions_listed_add_up_to_the_move(outages):
    proof, actions = outages.proof, outages.proof.actions
    mw = np.abs(actions.after - actions.before) * (actions.control == Control.GEN_MW)
    listed, cured = np.bincount(actions.row, mw, len(outages.rows)) / 2, proof.correction.solved
    assert listed[cured] == pytest.approx(proof.moved_mw[cured], abs=0.1)


@pytest.mark.parametrize(("level", "intact"), [(1.02, "NEEDS_ACTION"), (1.1, "INFEASIBLE")])
def test_starting_from_the_intact_grids_cure_changes_no_answer(level, intact):
    options = Options(outages="n-1", dispatch="scheduled")
    case = MATPOWER / "data" / "case_ACTIVSg500.m"
    study = open_study(case, scale=f"{level}:{level}:1", options=options)
    batch_solver, rows = BatchSolver(study), np.arange(1, len(study), 16)
    base = batch_solver.baseline_for(rows)
    assert base.verdict[0] == Verdict[intact]
    assert base.iterates[0]
    warm, afresh, alone = (
        batch_solver.solve(some, start, optimise=False).findings.scenarios
        for some, start in ((rows, base), (rows, replace(base, iterates=None)), (rows[3:4], base))
    )
    assert (warm["verdict"] == afresh["verdict"]).all()
    for name, share in (("shed_mw", 1e-4), ("moved_mw", 2e-3)):
        assert warm[name] == pytest.approx(afresh[name], rel=share, abs=0.01, nan_ok=True)
        np.testing.assert_array_equal(alone[name], warm[name][3:4])
