from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.network.model import Shunts
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems import outage_estimate
from lumina_engine.solver.problems.intact_state import IntactState, limited_values
from lumina_engine.solver.problems.outage_estimate import KINDS, OutageEstimator
from lumina_engine.solver.problems.power_flow import PowerFlow

AT_OPTIMUM = FlowSettings(limits_reference=True)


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
    intact = IntactState(
        network, conditions, flow.solve(conditions, optimum).point, settings, optimum
    )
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
    for kind, allowed in enumerate((0.04, 0.02, 0.06)):
        known = rows[:, None] & (kind == KINDS) & (value != 0) & (limit >= 0)
        error = np.abs(estimate.change[0] - change)[known].sum()
        assert error < allowed * np.abs(change[known]).sum()
    overloads = rows & (after.summary.max_loading_pct > 105)
    assert overloads.sum() > 10
    assert (limit == after.summary.max_loading_branch[:, None])[overloads].any(axis=1).all()


def _voltage_errors(network, conditions, set_points, circuit):
    """At the buses most threatened."""
    outages, flow = Outages(network, n_minus_one(network)), PowerFlow(circuit, AT_OPTIMUM)
    which, before = np.arange(len(outages)), flow.solve(conditions, set_points).point
    after = flow.solve_outages(conditions, set_points, outages, 0 * which, which)
    intact = IntactState(network, conditions, before, AT_OPTIMUM, set_points)
    estimate = OutageEstimator(outages).estimate(intact, which)
    bus = (estimate.limit[0][:, KINDS == 2] - 2 * len(network.branches)).clip(0)
    vm = np.take_along_axis(after.point.vm, bus, axis=1)
    error = estimate.change[0][:, KINDS == 2] - (vm - before.vm[0, bus])
    return np.abs(error[(estimate.applies[0] & after.solved)[:, None] & (vm > 0)])


def test_units_are_seen_to_reach_and_leave_their_mvar_limits(solved, monkeypatch):
    errors = _voltage_errors(*solved)
    monkeypatch.setattr(outage_estimate, "AT_Q_LIMIT", np.inf)  # so no unit changes its mode
    assert errors.mean() < _voltage_errors(*solved).mean() / 1.5


def test_the_mw_that_a_lost_condenser_moves_are_seen(solved):
    network, conditions, optimum, circuit = solved
    condensers = np.flatnonzero((network.gens.pmax == 0) & (np.abs(optimum.qg[0]) > 10))
    outages = Outages(network, [Contingency(str(gen), (), (int(gen),)) for gen in condensers])
    which, intact = (
        np.arange(len(outages)),
        IntactState(network, conditions, optimum, AT_OPTIMUM, optimum),
    )
    estimate = OutageEstimator(outages).estimate(intact, which)
    after = PowerFlow(circuit, AT_OPTIMUM).solve_outages(
        conditions, optimum, outages, 0 * which, which
    )
    full = np.flatnonzero(intact.loading[0] > 0.999)
    exact = (after.loading_pct / 100 - intact.loading)[:, full]
    is_kept = estimate.limit[0][:, :, None] == full
    estimated = (estimate.change[0][:, :, None] * is_kept).sum(axis=1)
    assert exact.max() > 0.001  # past the tolerance
    assert np.abs(estimated - exact).max() < 0.2 * exact.max()


@pytest.mark.parametrize(("regulate", "is_stable"), [(True, True), (False, False)])
def test_nothing_is_estimated_where_a_rise_in_voltage_would_run_away(solved, regulate, is_stable):
    """Each bus has 40 MVAr more of charging, which its load absorbs, so the point is the same."""
    network, conditions, optimum, _ = solved
    has_room = regulate | (network.buses.kind[network.gens.bus] == 3)
    qmin, qmax = (np.where(has_room, q, optimum.qg[0]) for q in (-1e4, 1e4))
    added = 40.0
    case = replace(
        network,
        buses=replace(network.buses, bs=network.buses.bs + added),
        gens=replace(network.gens, qmin=qmin, qmax=qmax),
    )
    given = replace(conditions, qd=conditions.qd + added * optimum.vm**2)
    intact = IntactState(case, given, optimum, AT_OPTIMUM, optimum)
    found = OutageEstimator(Outages(case, n_minus_one(case))).estimate(intact, np.arange(8))
    assert found.applies.any() == is_stable


def test_passing_over_quiet_parts_of_the_grid_changes_no_limit_that_is_near(solved, monkeypatch):
    network, conditions, optimum, _ = solved
    buses = replace(network.buses, vmin=network.buses.vmin - 0.02, vmax=network.buses.vmax + 0.02)
    network = replace(network, buses=buses)
    outages = Outages(network, n_minus_one(network))
    intact, threats = IntactState(network, conditions, optimum, AT_OPTIMUM, optimum), []
    for fewest in (1000, 0):
        monkeypatch.setattr(outage_estimate, "FEWEST_BUSES_TO_PASS_OVER", fewest)
        found = OutageEstimator(outages).estimate(intact, np.arange(len(outages)))
        limit, change = found.limit[0], found.change[0]
        excess = np.maximum(change - intact.rise[0, limit], -change - intact.fall[0, limit])
        threats.append(np.where(limit < 0, -np.inf, excess).max(axis=1)[found.applies[0]])
    whole, passed_over = threats
    assert (whole > 0).sum() > 30
    assert (whole != passed_over).any()
    np.testing.assert_allclose(passed_over[whole > 0], whole[whole > 0], atol=2e-3)


def test_a_switched_shunt_is_seen_to_hold_its_bus(solved):
    network, conditions, optimum, _ = solved
    bus = np.setdiff1d(np.arange(118), network.gens.bus)[::3]
    zero, vm = np.zeros(len(bus)), optimum.vm[0, bus]
    shunts = Shunts(bus, zero, zero, zero == 0, zero - 80, zero + 80, vm - 0.002, vm + 0.002)
    case = replace(network, listed_shunts=shunts)
    with_shunts = _voltage_errors(case, conditions, optimum, Circuit(case))
    assert with_shunts.mean() < 1.5 * _voltage_errors(*solved).mean()


def test_load_that_maintenance_cuts_off_counts_with_each_outage(solved):
    network, conditions, optimum, circuit = solved
    only_link = np.flatnonzero(network.buses.number[network.branches.to_bus] == 117)
    given = replace(conditions, branch_on=~np.isin(np.arange(186), only_link)[None])
    point = PowerFlow(circuit, AT_OPTIMUM).solve(given, optimum).point
    intact = IntactState(network, given, point, AT_OPTIMUM, optimum)
    estimator = OutageEstimator(Outages(network, [Contingency("a", (0,))]))
    assert estimator.estimate(intact, np.array([0])).lost_load_mw == pytest.approx(0.9 * 20)


def test_a_current_is_seen_to_rise_as_the_voltage_falls(solved):
    network, conditions, optimum, _ = solved
    rated_vm = np.tile([1.0, 0.0], (186, 1))  # limited at the from end alone
    case = replace(network, branches=replace(network.branches, rated_vm=rated_vm))
    settings, outages = FlowSettings(q_limits=False), Outages(case, n_minus_one(case))
    flow, which = PowerFlow(Circuit(case), settings), np.arange(len(outages))
    before = flow.solve(conditions, optimum)
    after = flow.solve_outages(conditions, optimum, outages, 0 * which, which)
    intact = IntactState(case, conditions, before.point, settings, optimum)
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
        found = estimator.estimate(
            IntactState(network, given, point, settings, optimum), np.array([0])
        )
        assert found.applies.item() == closed


@pytest.mark.parametrize(("settings", "applies"), [(AT_OPTIMUM, True), (FlowSettings(), False)])
def test_the_loss_of_a_schedules_reference_unit_is_not_estimated(solved, settings, applies):
    network, conditions, optimum, _ = solved
    gens = replace(network.gens, pmax=2 * network.gens.pmax)
    case, (unit,) = replace(network, gens=gens), np.flatnonzero(network.buses.kind[gens.bus] == 3)
    estimator = OutageEstimator(Outages(case, [Contingency("a", (), (int(unit),))]))
    intact = IntactState(case, conditions, optimum, settings, optimum)
    assert estimator.estimate(intact, np.array([0])).applies.item() == applies
