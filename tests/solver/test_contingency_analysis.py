"""Random outages of a varied grid, checked against the power flow's definition in plain NumPy."""

from dataclasses import fields, replace

import numpy as np
import pytest

from benchmarks.common import varied
from benchmarks.runpf import MATPOWER
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.islands import island_totals, islands_by_row, slack_buses
from lumina_engine.network.model import Shunts
from lumina_engine.network.physics import branch_flows, branch_ratings, in_service, mismatch
from lumina_engine.network.slack_sharing import room
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings, FlowStatus
from lumina_engine.solver.limits import Operation, broken, worst_first
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family

SCENARIOS = 4


@pytest.fixture(scope="module", params=["shared", "single"])
def study(request):
    """The RTS, with ties, switched shunts, tight angle limits, maintenance and double outages."""
    random, case = np.random.default_rng(1), read_case(MATPOWER / "data" / "case24_ieee_rts.m")
    ties = np.isin(np.arange(38), [9, 27])
    branches = replace(
        case.branches,
        r=case.branches.r * ~ties,
        x=case.branches.x * ~ties,
        b=case.branches.b * ~ties,
        angmax=np.full(38, 12.0),
        angmin=np.full(38, -15.0),
    )
    bus, none = np.array([2, 5, 7, 13]), np.zeros(4)
    bs = case.buses.bs[bus]
    spread = np.array([40.0, 0, 25, 30])
    band = np.array([[0.99, np.nan, 1.0, 0.97], [1.0, np.nan, 1.0, 1.0]])
    shunts = Shunts(bus, none, bs, none == 0, bs - spread, bs + spread, *band)
    gens = replace(case.gens, pg=case.gens.pg.clip(case.gens.pmin, case.gens.pmax))
    case = replace(case, gens=gens, branches=branches, listed_shunts=shunts)
    conditions = replace(
        varied(case, np.linspace(0.7, 1.0, SCENARIOS), 0.1),
        branch_on=random.random((SCENARIOS, 38)) > 0.05,
        gen_on=random.random((SCENARIOS, 33)) > 0.05,
        rating=random.uniform(0.7, 1.1, (SCENARIOS, 38)),
    )

    def some(count, among):
        return tuple(random.choice(among, count, replace=False).tolist())

    listed = n_minus_one(case) + [Contingency(f"shunt {k}", shunts=(k,)) for k in range(4)]
    listed += [Contingency(f"{k}", some(2 + k % 4, 38), some(k % 3, 33)) for k in range(60)]
    flows = PowerFlow(Circuit(case), FlowSettings(request.param, max_voltage_change_pct=4.0))
    asked = conditions, None, Outages(case, listed)
    scenario, outage = np.divmod(np.arange(SCENARIOS * len(listed)), len(listed))
    return flows, asked, scenario, outage, flows.solve_outages(*asked, scenario, outage)


def test_each_solution_meets_the_definition(study):
    flows, (conditions, _, outages), scenario, outage, flow = study
    assert set(flow.summary.status) == {FlowStatus.SOLVED, FlowStatus.COLLAPSE}
    case, gens, rows = flows.network, flows.network.gens, flow.solved
    after, point = take(flow.conditions, rows), take(flow.point, rows)
    assert np.abs(mismatch(case, after, point)).max() < 2e-4
    lost = outages.apply(take(conditions, scenario), outage)[1]
    assert flow.summary.lost_load_mw == pytest.approx(lost)
    assert (lost > 0).any()

    on, is_slack = in_service(case, after), slack_buses(case, after)
    assert (is_slack.sum(axis=1) > 1).any()
    above, free = point.vm[:, gens.bus] - gens.vg, on.gens & ~is_slack[:, gens.bus]
    # Past a nose, a unit may be left at its limit on the wrong side of its set point.
    above[flow.summary.min_vm[rows] < 0.8] = 0
    assert ((point.qg > gens.qmin - 0.01) & (point.qg < gens.qmax + 0.01))[free].all()
    assert (point.qg > gens.qmax - 0.01)[free & (above < -1e-6)].all()
    assert (point.qg < gens.qmin + 0.01)[free & (above > 1e-6)].all()

    shunts = case.shunts
    free, vm = (
        after.shunt_on & on.buses[:, shunts.bus] & (shunts.bus != 13),
        point.vm[:, shunts.bus],
    )
    assert (point.bs > shunts.bmax - 0.01)[free & (vm < shunts.vlow - 1e-6)].all()
    assert (point.bs < shunts.bmin + 0.01)[free & (vm > shunts.vhigh + 1e-6)].all()

    before = flows.solve(conditions).point.pg[scenario[rows]] * on.gens
    moved, island = (point.pg - before) * ~is_slack[:, gens.bus], islands_by_row(case, after)
    up, down = room(case, after, before)
    weight = np.where(island_totals(island, moved, gens.bus)[island[:, gens.bus]] > 0, up, down)
    weight *= ~is_slack[:, gens.bus] * (flows.settings.slack == "shared")
    used = island_totals(island, moved, gens.bus) / (island_totals(island, weight, gens.bus) + 1e-9)
    assert moved == pytest.approx(weight * used[island[:, gens.bus]], abs=1e-4)


def test_the_summary_is_that_of_the_operating_points(study):
    flows, (conditions, *_), scenario, _, flow = study
    case, summary, rows = flows.network, flow.summary, flow.solved
    mva = np.abs(branch_flows(case, flow.conditions, flow.point)).max(axis=0)
    loading = 100 * mva / branch_ratings(case, flow.conditions)
    vm = np.where(flow.point.vm == 0, np.nan, flow.point.vm)[rows]
    change = 100 * np.abs(vm / flows.solve(conditions).point.vm[scenario[rows]] - 1)
    assert flow.loading_pct == pytest.approx(loading, abs=1e-5, nan_ok=True)
    assert summary.max_loading_pct[rows] == pytest.approx(loading[rows].max(axis=1))
    assert (summary.max_loading_branch[rows] == flow.loading_pct[rows].argmax(axis=1)).all()
    assert (summary.min_vm_bus[rows] == np.nanargmin(vm, axis=1)).all()
    assert summary.max_vm[rows] == pytest.approx(np.nanmax(vm, axis=1))
    assert summary.max_voltage_change_pct[rows] == pytest.approx(
        np.nanmax(change, axis=1), abs=1e-6
    )

    allowance = {Family.THERMAL: 0.1, Family.VOLTAGE: 1e-3, Family.ANGLE: 0.1}
    allowance |= {Family.GEN_P: 0.1, Family.GEN_Q: 0.1}
    operation = Operation(case, flow.conditions, flow.point, loading)
    expected, listed = worst_first(broken(operation, allowance), 100), summary.violated
    assert set(listed.family) == {*allowance, Family.VOLTAGE_CHANGE}
    assert (listed.family == Family.VOLTAGE_CHANGE).sum() == (change > 4).sum()
    assert (np.flatnonzero(summary.breaks) == np.unique(listed.row)).all()
    found, wanted = (
        {
            (*key, limit): value
            for *key, limit, value in zip(t.row, t.family, t.element, t.limit, t.value, strict=True)
        }
        for t in (take(listed, listed.family != Family.VOLTAGE_CHANGE), expected)
    )
    assert found == pytest.approx(wanted, abs=1e-3)


def test_a_row_does_not_depend_on_its_batch(study):
    flows, asked, scenario, outage, flow = study
    shuffled = np.random.default_rng(0).permutation(len(scenario))
    for rows in (shuffled, shuffled[:40], *shuffled[:12, None]):
        summary = flows.screen(*asked, scenario[rows], outage[rows])
        for field in fields(summary)[:-1]:
            np.testing.assert_array_equal(
                getattr(summary, field.name), getattr(flow.summary, field.name)[rows], field.name
            )


def test_screening_lists_only_what_is_new_or_worse(study):
    flows, asked, scenario, outage, flow = study
    intact, every = flows.solve(asked[0]).summary.violated, flow.summary.violated
    excess = zip(
        intact.row, intact.family, intact.element, intact.value - intact.limit, strict=True
    )
    before = {tuple(key): amount for *key, amount in excess}
    keys = zip(scenario[every.row], every.family, every.element, strict=True)
    growth = (every.value - every.limit) / np.array([before.get(key, np.nan) for key in keys])
    listed = flows.screen(*asked, scenario, outage).violated
    shown = set(zip(listed.row, listed.family, listed.element, strict=True))
    is_shown = np.array(
        [k in shown for k in zip(every.row, every.family, every.element, strict=True)]
    )
    is_same = (growth > 0) & (growth < 1.05)
    assert is_same.any()
    assert not is_shown[is_same].any()
    assert is_shown[np.isnan(growth)].all()
