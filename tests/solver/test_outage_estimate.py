from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.outage_estimate import (
    KINDS,
    IntactState,
    OutageEstimator,
    limited_values,
)
from lumina_engine.solver.problems.power_flow import PowerFlow


@pytest.fixture(scope="module")
def solved():
    network = read_case(find_case("case118"))
    conditions, solver = scaled_loads(network, np.array([[0.9]])), OpfSolver(network)
    return network, conditions, solver.optimise(conditions).point, solver.circuit


@pytest.mark.parametrize("slack", ["shared", "single"])
def test_the_estimate_is_near_the_power_flow_and_lost_load_is_exact(solved, slack):
    network, conditions, optimum, circuit = solved
    settings, outages = FlowSettings(slack, q_limits=False), Outages(network, n_minus_one(network))
    flow, which = PowerFlow(circuit, settings), np.arange(len(outages))
    intact = IntactState(network, conditions, flow.solve(conditions, optimum).point, settings)
    estimate = OutageEstimator(outages).estimate(intact, which)
    after = flow.solve_outages(conditions, optimum, outages, 0 * which, which)
    rows, limit = estimate.applies[0] & after.solved, estimate.limit[0]
    assert rows.mean() > 0.9
    lost = after.summary.lost_load_mw[rows]
    assert lost.max() > 0
    np.testing.assert_allclose(estimate.lost_load_mw[0, rows], lost, atol=1e-9)

    values = limited_values(network, after.point.va, after.point.vm, after.loading_pct / 100)
    value = np.take_along_axis(values, limit, axis=1)
    change = value - intact.values[0, limit]
    for kind, allowed in enumerate((0.1, 0.1, 0.25)):
        known = rows[:, None] & (kind == KINDS) & (value != 0) & (limit >= 0)
        error = np.abs(estimate.change[0] - change)[known].sum()
        assert error < allowed * np.abs(change[known]).sum()
    overloads = rows & (after.summary.max_loading_pct > 105)
    assert overloads.sum() > 10
    assert (limit == after.summary.max_loading_branch[:, None])[overloads].any(axis=1).all()


def test_a_current_is_seen_to_rise_as_the_voltage_falls(solved):
    network, conditions, optimum, _ = solved
    rated_vm = np.tile([1.0, 0.0], (186, 1))  # limited at the from end alone
    case = replace(network, branches=replace(network.branches, rated_vm=rated_vm))
    settings, outages = FlowSettings(q_limits=False), Outages(case, n_minus_one(case))
    flow, which = PowerFlow(Circuit(case), settings), np.arange(len(outages))
    before = flow.solve(conditions, optimum)
    after = flow.solve_outages(conditions, optimum, outages, 0 * which, which)
    intact = IntactState(case, conditions, before.point, settings)
    np.testing.assert_allclose(100 * intact.loading, before.loading_pct, atol=1e-6)

    estimate = OutageEstimator(outages).estimate(intact, which)
    branch, change = estimate.limit[0][:, KINDS == 0], estimate.change[0][:, KINDS == 0]
    error = 100 * change - np.take_along_axis(after.loading_pct - before.loading_pct, branch, 1)
    vm = np.take_along_axis(after.point.vm / before.point.vm, case.branches.from_bus[branch], 1)
    falls = (estimate.applies[0] & after.solved)[:, None] & (vm > 0) & (vm < 0.995)
    assert falls.sum() > 50
    assert abs(np.median(error[falls])) < 0.05  # the change in MVA alone is 0.16 points short


def test_it_covers_only_one_element_and_not_a_branch_that_maintenance_made_a_bridge(solved):
    network, conditions, optimum, circuit = solved
    listed = [Contingency("a", (0,)), Contingency("b", (0, 5)), Contingency("c", (5,), (4,))]
    estimator = OutageEstimator(Outages(network, listed))
    assert estimator.covers.tolist() == [True, False, False]
    # Branches 1 and 2 are all that bus 1 has.
    for closed in (True, False):
        given = replace(conditions, branch_on=((np.arange(186) != 1) | closed)[None])
        settings = FlowSettings(q_limits=False)
        point = PowerFlow(circuit, settings).solve(given, optimum).point
        found = estimator.estimate(IntactState(network, given, point, settings), np.array([0]))
        assert found.applies.item() == closed
