"""What the power flow means, on cases small enough to check by hand, and beside MATPOWER."""

import shutil
from dataclasses import MISSING, fields, replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import runpf
from benchmarks.common import Week
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import DcLines, Shunts
from lumina_engine.network.physics import mismatch
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.limits import with_relaxed_pmin
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow import attempts, continuation, overvoltage
from lumina_engine.solver.flow_results import FlowSettings, FlowStatus
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family

# Two lossless lines of x = 0.4 feed a load of unity power factor.
TWO_BUSES = """function mpc = two_buses
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [1 3 0 0 0 0 1 1 0 110 1 1.1 0.9; 2 1 150 0 0 0 1 1 0 110 1 1.1 0.9];
mpc.gen = [1 0 0 900 -900 1 100 1 900 0];
mpc.branch = [1 2 0 0.4 0 0 0 0 0 0 1 -360 360; 1 2 0 0.4 0 0 0 0 0 0 1 -360 360];
"""


@pytest.fixture
def two_buses(tmp_path):
    (path := tmp_path / "two_buses.m").write_text(TWO_BUSES)
    return read_case(path)


def changed(case, table, **columns):
    old = getattr(case, table)
    new = {name: getattr(old, name).copy() for name in columns}
    for name, cells in columns.items():
        new[name][list(cells)] = list(cells.values())
    return replace(case, **{table: replace(old, **new)})


def intact(case, conditions=None, **settings):
    return PowerFlow(Circuit(case), FlowSettings(**settings)).solve(
        conditions or Conditions.of(case)
    )


def after(case, *contingencies, conditions=None, set_points=None, **settings):
    which = np.arange(len(contingencies))
    return PowerFlow(Circuit(case), FlowSettings(**settings)).solve_outages(
        conditions or Conditions.of(case),
        set_points,
        Outages(case, contingencies),
        0 * which,
        which,
    )


def broken(flow):
    limits = flow.summary.violated
    return {
        (Family(f), e): v
        for f, e, v in zip(limits.family, limits.element, limits.value, strict=True)
    }


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
@pytest.mark.parametrize("q_limits", [False, True])
def test_every_outage_agrees_with_matpower(q_limits):
    found = runpf.compare("case39", q_limits)
    assert (found["MATPOWER solves"], found["of which we do not"]) == (56, 0)
    assert found["voltage"] < 1e-5
    assert found["MVA"] < 0.01


def test_the_gap_is_shared_by_room_losses_included(five_buses):
    shared, single = intact(five_buses).point.pg[0], intact(five_buses, slack="single").point.pg[0]
    used = (shared - [150, 80, 40]) / [110, 70, 50]
    assert used == pytest.approx(used[0])
    assert 305 < shared.sum() < 310
    assert single[1:] == pytest.approx([80, 40])


def test_the_reference_unit_takes_what_nobody_has_room_for_and_is_flagged(five_buses):
    flow = intact(changed(five_buses, "gens", pmax={0: 160, 1: 85, 2: 45}))
    assert flow.point.pg[0, 1:] == pytest.approx([85, 45])
    assert broken(flow)[Family.GEN_P, 0] == pytest.approx(flow.point.pg[0, 0])
    assert flow.summary.breaks[0]


def test_a_unit_at_a_type_1_bus_holds_its_mvar(five_buses):
    case = changed(changed(five_buses, "buses", kind={4: 1}), "gens", qg={2: 30})
    point = intact(case).point
    assert point.qg[0, 2] == 30
    assert point.vm[0, :2] == pytest.approx([1.02, 1.01])
    assert point.vm[0, 4] != pytest.approx(1.0, abs=1e-3)


def test_a_unit_takes_its_voltage_back(five_buses):
    case = changed(five_buses, "gens", qmin={2: 16})
    before, lost = intact(case).point, after(case, Contingency("1-3", (1,))).point
    assert (before.qg[0, 2], before.vm[0, 4] > 1.001) == (pytest.approx(16), True)
    assert (lost.vm[0, 4], lost.qg[0, 2] > 17) == (pytest.approx(1.0), True)


def test_the_reference_holds_its_voltage_and_its_mvar_are_checked(five_buses):
    case = changed(five_buses, "gens", qmax={0: 5})
    flow = intact(case)
    assert flow.point.vm[0, 0] == pytest.approx(1.02)
    assert broken(flow)[Family.GEN_Q, 0] == pytest.approx(flow.point.qg[0, 0])
    assert (Family.GEN_Q, 0) not in broken(intact(case, q_limits=False))
    gives_way = intact(case, limits_reference=True).point
    assert (gives_way.qg[0, 0], gives_way.vm[0, 0] < 1.02) == (pytest.approx(5), True)


def test_a_unit_cannot_run_above_what_is_available(five_buses):
    conditions = replace(Conditions.of(five_buses), pmax=np.array([[260.0, 150, 10]]))
    assert intact(five_buses, conditions).point.pg[0, 2] == pytest.approx(10)


@pytest.mark.parametrize(("pmax", "runs", "lost"), [(90, True, 0), (20, True, 30), (90, False, 30)])
def test_an_island_stays_energised_where_it_can_balance(five_buses, pmax, runs, lost):
    case = changed(five_buses, "gens", pmax={2: pmax}, pg={2: 10}, status={2: not runs})
    case = changed(case, "branches", rate_a=dict.fromkeys(range(5), 200))
    conditions = replace(Conditions.of(case), gen_on=np.array([[True, True, runs]]))
    flow = after(case, Contingency("spur", (4,)), conditions=conditions)
    assert flow.summary.lost_load_mw[0] == lost
    assert (flow.point.pg[0, 2], flow.point.vm[0, 4]) == pytest.approx((0, 0) if lost else (30, 1))
    assert OpfSolver(case).optimise(flow.conditions).point.pg[0, 2] == pytest.approx(
        0 if lost else 30, abs=1e-3
    )


def test_maintenance_and_an_outage_split_the_grid_together(five_buses):
    conditions = replace(Conditions.of(five_buses), branch_on=np.arange(5)[None] != 0)
    flow = after(
        five_buses,
        Contingency("2-3", (2,), (1,)),
        Contingency("unit", gens=(2,)),
        conditions=conditions,
    )
    assert flow.summary.lost_load_mw.tolist() == [60, 0]
    assert flow.conditions.bus_on[0].tolist() == [True, False, True, True, True]


def test_losing_the_only_unit_loses_all_the_load(two_buses):
    summary = after(two_buses, Contingency("unit", gens=(0,))).summary
    assert (summary.status[0], summary.lost_load_mw[0]) == (FlowStatus.SOLVED, 150)


def test_static_generators_cannot_carry_an_island_alone(five_buses):
    case = changed(five_buses, "gens", pmin={2: 90}, qmin={2: 0}, qmax={2: 0})
    assert after(case, Contingency("both", gens=(0, 1))).summary.lost_load_mw[0] == 305


@pytest.mark.parametrize(("bmax", "holds"), [(200, True), (10, False)])
def test_a_switched_shunt_regulates_within_its_range(two_buses, bmax, holds):
    one = np.ones(1)
    shunts = Shunts(
        np.array([1]), 0 * one, 0 * one, one > 0, 0 * one, bmax * one, 0.98 * one, 1.02 * one
    )
    case = replace(changed(two_buses, "buses", pd={1: 90}), listed_shunts=shunts)
    assert intact(case).point.bs[0, 0] == 0
    point = after(case, Contingency("line", (0,)), Contingency("both", (0,), shunts=(0,))).point
    assert point.vm[0, 1] == pytest.approx(0.98) if holds else point.bs[0, 0] == pytest.approx(10)
    assert point.vm[1, 1] == pytest.approx(np.sqrt(0.5 + np.sqrt(0.25 - 0.36**2)))


def test_collapse_is_at_the_nose(two_buses):
    """One line carries at most V^2 / 2x = 125 MW."""
    summary = after(two_buses, Contingency("line", (0,))).summary
    assert (summary.status[0], summary.weakest_bus[0]) == (FlowStatus.COLLAPSE, 1)
    assert summary.loadability_pct[0] == pytest.approx(100 * 125 / 150, abs=0.02)
    levels = take(Conditions.of(two_buses), np.zeros(3, int))
    levels.pd[:, 1] = 249.9, 250.1, 1000
    summary = intact(two_buses, levels).summary
    assert summary.status.tolist() == [FlowStatus.SOLVED, FlowStatus.COLLAPSE, FlowStatus.COLLAPSE]
    assert summary.loadability_pct[2] == pytest.approx(25, abs=0.02)


def test_divergence_alone_is_no_collapse(two_buses, monkeypatch):
    monkeypatch.setattr(attempts, "NEWTON", attempts.NEWTON._replace(most_steps=0))
    assert intact(two_buses).point.vm[0, 1] == pytest.approx(np.sqrt(0.9))
    monkeypatch.setattr(continuation, "MOST_POINTS", 0)
    monkeypatch.setattr(overvoltage, "NEWTON", attempts.NEWTON)
    assert intact(two_buses).summary.status[0] == FlowStatus.UNRESOLVED


@pytest.mark.parametrize(
    "start",
    [{"buses": {"vm": {1: 0.3}, "va": {1: -40}}}, {"branches": {"shift": {0: 150, 1: 150}}}],
)
def test_a_poor_start_does_not_give_the_low_voltage_root(two_buses, start):
    ((table, columns),) = start.items()
    assert intact(changed(two_buses, table, **columns)).point.vm[0, 1] == pytest.approx(
        np.sqrt(0.9)
    )


def test_breakers_may_be_written_as_branches():
    case = read_case(Path(__file__).parent / "cases" / "breakers_as_branches.m")
    optimum = OpfSolver(case).optimise(Conditions.of(case)).point
    summary = after(case, *n_minus_one(case), set_points=optimum).summary
    assert (summary.status == FlowStatus.SOLVED).all()
    assert not summary.breaks[8]
    assert (summary.min_vm[8], summary.max_vm[8]) == pytest.approx((1.0387, 1.06), abs=1e-4)


def test_a_converter_with_a_reactive_range_holds_its_voltage(two_buses):
    limits = {"pmax": 50, "qminf": 5, "qmaxf": 5, "qmint": -60, "qmaxt": 60}
    values = limits | {"from_bus": 0, "to_bus": 1, "status": True, "pf": 50, "qf": 5, "vt": 0.99}
    names = [field.name for field in fields(DcLines) if field.default is MISSING]
    dc = DcLines(**{name: np.array([values.get(name, 0.0)]) for name in names})
    case = replace(two_buses, dc_lines=dc)
    flow = after(case, Contingency("line", (0,)))
    assert (flow.point.vm[0, 1], flow.point.dc_qf[0, 0]) == pytest.approx((0.99, 5))
    assert np.abs(mismatch(case, flow.conditions, flow.point)).max() < 2e-4


def test_a_unit_past_its_nose_stays_at_its_limit(two_buses):
    """At 0.6 p.u. and this load, less MVAr raises the voltage: neither mode of the unit holds."""
    case = changed(two_buses, "buses", kind={1: 2}, pd={1: 290}, va={1: -75})
    gens = take(case.gens, np.array([0, 0]))
    gens.bus[1], gens.pmax[1], gens.vg[1] = 1, 0, 0.6
    needed = intact(replace(case, gens=gens)).point.qg[0, 1]
    gens.qmax[1] = needed - 0.1
    flow = intact(replace(case, gens=gens))
    assert flow.solved[0]
    assert flow.point.qg[0, 1] == pytest.approx(needed - 0.1)
    assert 0.6 < flow.point.vm[0, 1] < 0.601


def test_a_unit_that_cannot_absorb_the_charging_keeps_its_voltage_and_is_flagged():
    """At three quarters of the load, the flow with such units at QMIN has 0.88 p.u."""
    case = read_case(runpf.MATPOWER / "data" / "case_ACTIVSg2000.m")
    case = with_relaxed_pmin(case)
    light = take(Week(case, scheduled=True).hours, np.array([3]))
    for flow in (intact(case, light), after(case, Contingency("line", (100,)), conditions=light)):
        gens, vm, qg = case.gens, flow.point.vm[0], flow.point.qg[0]
        assert np.abs(mismatch(case, flow.conditions, flow.point)).max() < 2e-4
        assert vm[vm > 0].min() > 0.98
        at_qmin = case.gen_on & (gens.qmin < gens.qmax) & (qg < gens.qmin + 0.01)
        assert (vm[gens.bus] > gens.vg - 1e-3)[at_qmin].all()
        listed = {unit for family, unit in broken(flow) if family == Family.GEN_Q}
        assert listed == set(np.flatnonzero(case.gen_on & (qg < gens.qmin - 0.1))) != set()


def test_a_unit_scheduled_past_its_limit_breaks_it_after_every_outage_but_its_own(five_buses):
    case = changed(five_buses, "gens", pmin={1: five_buses.gens.pg[1] + 5}, pmax={0: 900})
    case = changed(case, "branches", rate_a=dict.fromkeys(range(len(case.branches)), np.inf))
    outages = Outages(case, [Contingency("line", (1,)), Contingency("unit", gens=(1,))])
    flows, which = PowerFlow(Circuit(case), FlowSettings("single", q_limits=False)), np.arange(2)
    asked = Conditions.of(case), None, outages, 0 * which, which
    screened, solved = flows.screen(*asked), flows.solve_outages(*asked)
    assert screened.breaks.tolist() == solved.summary.breaks.tolist() == [True, False]
    assert (len(screened.violated.row), list(broken(solved))) == (0, [(Family.GEN_P, 1)])
