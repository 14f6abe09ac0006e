"""Prices, causes, the two views of an infeasible scenario, and the rarer parts of the model."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.loop_flow import loop_driver
from lumina_engine.network.model import DcLines, Polynomial, Shunts
from lumina_engine.network.physics import mismatch
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.results import Cause, Family, Verdict
from lumina_engine.study.definition import open_study

CASES = Path(__file__).with_name("cases")


def changed(case, table, **columns):
    """`columns` gives {row: value} for each column to change."""
    new = {name: getattr(getattr(case, table), name).copy() for name in columns}
    for name, cells in columns.items():
        new[name][list(cells)] = list(cells.values())
    return replace(case, **{table: replace(getattr(case, table), **new)})


def optimum(case):
    found = OpfSolver(case).optimise(Conditions.of(case))
    assert found.solved.all()
    return found


def assessment(case, level=1.0):
    return OpfSolver(case).assess(Conditions.of(case).at_level(level))


def test_a_price_is_the_cost_of_one_more_megawatt(five_buses):
    more, less = (optimum(changed(five_buses, "buses", pd={2: 140 + mw})) for mw in (1, -1))
    slope = (more.cost[0] - less.cost[0]) / 2
    assert optimum(five_buses).price[0, 2] == pytest.approx(slope, rel=2e-3)


def test_a_shadow_price_is_the_worth_of_one_more_mva(five_buses):
    binding = optimum(five_buses).binding
    (item,) = np.flatnonzero((binding.family == Family.THERMAL) & (binding.element == 1))
    more, less = (optimum(changed(five_buses, "branches", rate_a={1: r})) for r in (106, 104))
    assert binding.price[item] == pytest.approx((less.cost[0] - more.cost[0]) / 2, rel=5e-3)


@pytest.mark.parametrize(
    ("cause", "family", "table", "columns"),
    [
        (Cause.CAPACITY, Family.GEN_P, "gens", {"pmax": {0: 63}}),
        (Cause.SURPLUS, Family.GEN_P, "gens", {"pmin": {0: 150, 1: 120, 2: 60}}),
        (Cause.THERMAL, Family.THERMAL, "branches", {"rate_a": {1: 60, 2: 60}}),
        (Cause.VOLTAGE, Family.VOLTAGE, "buses", {"vmin": {2: 1.05}}),
        (Cause.ANGLE, Family.ANGLE, "branches", {"angmax": {1: 2.5, 2: 2.5}}),
        (Cause.REACTIVE, Family.GEN_Q, "gens", {"qmax": {0: 10, 1: 10, 2: 10}}),
    ],
)
def test_each_kind_of_trouble_gets_its_cause_and_family(five_buses, cause, family, table, columns):
    found = assessment(changed(five_buses, table, **columns))
    assert (found.verdict[0], found.cause[0]) == (Verdict.INFEASIBLE, cause)
    assert set(found.violated.family) == {family}


def test_capacity_counts_the_losses(five_buses):
    """303 MW of units for 305 MW of load; with 306 MW, only the losses are lacking."""
    short, nearly = (assessment(changed(five_buses, "gens", pmax={0: mw})) for mw in (63, 66))
    assert nearly.cause[0] == Cause.CAPACITY
    assert short.relief.shed_mw.sum() - nearly.relief.shed_mw.sum() == pytest.approx(3, abs=0.2)


def test_with_every_unit_off_all_load_is_short_of_capacity(five_buses):
    off = replace(Conditions.of(five_buses), gen_on=np.zeros((1, 3), dtype=bool))
    found = OpfSolver(five_buses).assess(off)
    assert (found.verdict[0], found.cause[0]) == (Verdict.INFEASIBLE, Cause.CAPACITY)
    assert found.relief.shed_mw.sum() == pytest.approx(305, abs=0.01)


def test_balances_break_only_where_no_power_flow_exists(five_buses):
    balances = {Family.P_BALANCE, Family.Q_BALANCE}
    assert not balances & set(assessment(five_buses, 2).violated.family)
    assert balances & set(assessment(five_buses, 30).violated.family)


def test_the_voltage_of_a_bus_whose_unit_is_off_gives_way_like_any_other(five_buses):
    case = changed(five_buses, "buses", vmin={4: 1.05}, qd={4: 40})
    found = OpfSolver(case).assess(replace(Conditions.of(case), gen_on=np.array([[1, 1, 0]]) > 0))
    expected = assessment(changed(case, "gens", status={2: False})).violated
    assert Family.VOLTAGE in expected.family
    assert list(found.violated.family) == list(expected.family)
    assert found.violated.value == pytest.approx(expected.value, rel=1e-3)


def test_a_capability_curve_holds(five_buses):
    curve = {"pc2": {1: 150}, "qc1max": {1: 40}, "qc1min": {1: -60}, "qc2min": {1: -60}}
    free, held = optimum(five_buses), optimum(changed(five_buses, "gens", **curve))

    def beyond_curve(point):
        return point.qg[0, 1] - 40 * (1 - point.pg[0, 1] / 150)

    assert beyond_curve(free.point) > 1
    assert beyond_curve(held.point) == pytest.approx(0, abs=0.05)


def test_a_dispatchable_load_keeps_its_power_factor(five_buses):
    load = {"pmin": {2: -20}, "pmax": {2: 0}, "qmin": {2: -5}, "qmax": {2: 0}}
    point = optimum(changed(changed(five_buses, "gens", **load), "buses", pd={2: 40, 3: 20})).point
    assert point.pg[0, 2] < -1
    assert point.qg[0, 2] == pytest.approx(point.pg[0, 2] / 4, abs=1e-3)


def test_a_dc_line_is_a_load_at_one_end_and_a_smaller_source_at_the_other(five_buses):
    given = {"from_bus": 0, "to_bus": 3, "status": True, "pmax": 20.0, "loss0": 1.0, "loss1": 0.05}
    columns = {f.name: np.array([given.get(f.name, 0.0)]) for f in fields(DcLines)}
    line = DcLines(**columns | {"cost": (Polynomial((0.0, 0.5)),), "name": None})
    linked = optimum(replace(five_buses, dc_lines=line))
    as_loads = optimum(changed(five_buses, "buses", pd={0: 20, 3: 75 - 18}))
    assert linked.point.dc_pf[0, 0] == pytest.approx(20, abs=0.01)
    assert linked.cost[0] == pytest.approx(as_loads.cost[0] + 10, rel=1e-5)


def test_a_dc_line_that_must_deliver_more_than_can_be_used_leaves_a_surplus(five_buses):
    given = {"from_bus": 0, "to_bus": 3, "status": True, "pmin": 100.0, "pmax": 100.0, "qmaxt": 50}
    columns = {f.name: np.array([given.get(f.name, 0.0)]) for f in fields(DcLines)}
    at_bus_4 = np.flatnonzero(
        (five_buses.branches.from_bus == 3) | (five_buses.branches.to_bus == 3)
    )
    case = changed(five_buses, "branches", status=dict.fromkeys(at_bus_4, False))
    found = assessment(replace(case, dc_lines=DcLines(**columns | {"cost": None, "name": None})))
    assert found.verdict[0] == Verdict.INFEASIBLE
    assert found.relief.spill_mw[found.relief.bus == 3] == pytest.approx([100 - 75], abs=0.01)


def test_a_scenario_with_its_own_limits_is_the_case_with_those_limits(five_buses):
    rating, pmin = np.ones((2, len(five_buses.branches))), np.tile(five_buses.gens.pmin, (2, 1))
    rating[0, 1], pmin[1, 2] = 0.9, 80
    rows = replace(take(Conditions.of(five_buses), np.zeros(2, int)), rating=rating, pmin=pmin)
    found = OpfSolver(five_buses, ratings_vary=True).optimise(rows)
    derated = optimum(changed(five_buses, "branches", rate_a={1: 0.9 * 105}))
    must_run = optimum(changed(five_buses, "gens", pmin={2: 80}))
    assert found.cost == pytest.approx([derated.cost[0], must_run.cost[0]], rel=2e-5)
    assert found.cost.min() > 1.001 * optimum(five_buses).cost[0]
    assert found.loading_pct[0] == pytest.approx(derated.loading_pct[0], abs=0.1)
    assert 0.9 * 105 in found.binding.limit[found.binding.row == 0]


def test_an_angle_limit_holds_once_a_raised_rating_lets_it_be_reached(five_buses):
    case = changed(five_buses, "branches", rate_a={1: 10}, angmax={1: 4}, angmin={1: -4})
    raised = replace(Conditions.of(case), rating=np.full((1, len(case.branches)), 20.0))
    found = OpfSolver(case, ratings_vary=True).optimise(raised)
    assert Family.ANGLE in found.binding.family


def with_shunt(case, bs, bmin, bmax):
    """At bus 3, in a case whose voltages make it matter."""
    columns = 2, 0.0, bs, True, bmin, bmax, 0.99, 1.01
    shunts = Shunts(*(np.array([value]) for value in columns))
    return replace(changed(case, "buses", bs={2: bs}), listed_shunts=shunts)


@pytest.mark.parametrize("bmax", [8.0, 200.0])
def test_a_switched_shunt_takes_the_best_setting_in_its_range(five_buses, bmax):
    case = with_shunt(five_buses, 5.0, -20.0, bmax)
    found = optimum(case)
    best = found.point.bs[0, 0]
    at, below, above = (
        optimum(with_shunt(five_buses, b, b, b)).cost[0] for b in (best, best - 10, best + 10)
    )
    assert found.cost[0] == pytest.approx(at, rel=2e-5)
    assert at < below
    assert best == pytest.approx(8, abs=0.2) if bmax == 8 else at < above
    assert np.abs(mismatch(case, Conditions.of(case), found.point)).max() < 1e-3


@pytest.mark.parametrize("bmax", [20.0, 60.0], ids=["fixed", "switched"])
def test_a_tripped_shunt_is_the_case_without_it(five_buses, bmax):
    case = with_shunt(five_buses, 20.0, 20.0, bmax)
    rows = replace(take(Conditions.of(case), np.zeros(2, int)), shunt_on=np.c_[[False, True]])
    expected = [optimum(five_buses).cost[0], optimum(case).cost[0]]
    assert expected[0] > 1.0005 * expected[1]
    assert OpfSolver(case).optimise(rows).cost == pytest.approx(expected, rel=2e-5)


def test_loop_flow_that_no_shedding_cures_is_infeasible():
    case = read_case(CASES / "shifter_in_loop.m")
    found = assessment(case)
    assert (found.verdict[0], found.cause[0]) == (Verdict.INFEASIBLE, Cause.THERMAL)
    assert not len(found.relief.row)
    assert set(found.violated.family) == {Family.THERMAL}
    assert {loop_driver(case, branch) for branch in found.violated.element} == {5}
    assert loop_driver(case, 0) is None  # it lies in no loop


def test_a_grid_with_no_mvar_is_short_of_mvar():
    case = read_case(CASES / "no_mvar_source.m")
    for charging in (0.0, 0.02):
        found = assessment(changed(case, "branches", b={0: charging}))
        assert (found.verdict[0], found.cause[0]) == (Verdict.INFEASIBLE, Cause.REACTIVE)
        assert (list(found.violated.family), list(found.violated.limit)) == ([Family.GEN_Q], [0])
        assert found.violated.value[0] == pytest.approx(11 - 110 * charging, abs=0.2)
        assert found.stressed.vm.max() < 1.061


def test_a_second_reference_bus_in_an_island_holds_no_angle():
    assert optimum(read_case(CASES / "two_references.m")).cost[0] == pytest.approx(
        1494.59, abs=0.02
    )


@pytest.mark.parametrize("x", [1e-5, 1e-8, 0.0])
def test_a_branch_of_next_to_no_impedance_joins_its_buses(five_buses, x):
    tied, short = (
        changed(five_buses, "branches", r={4: 0}, x={4: value}, b={4: 0}) for value in (x, 1e-4)
    )
    loads = Conditions.of(tied)
    found = OpfSolver(tied, loads).assess(loads)
    assert found.optimum.cost == pytest.approx(optimum(short).cost, rel=1e-4)
    assert np.abs(mismatch(tied, loads, found.optimum.point)).max() < 1e-3


def test_placeholder_loads_in_the_case_do_not_narrow_the_units():
    case = open_study("case118").case
    placeholders = replace(case.buses, pd=case.buses.pd / 1000, qd=case.buses.qd / 1000)
    found = OpfSolver(replace(case, buses=placeholders)).optimise(Conditions.of(case))
    assert found.cost == pytest.approx(optimum(case).cost, rel=2e-5)


def test_a_power_flow_at_the_optimum_stays_there(five_buses):
    point = optimum(five_buses).point
    flow = OpfSolver(five_buses).flow(Conditions.of(five_buses), replace(point, va=0 * point.va))
    for name in ("va", "vm", "pg", "qg"):
        assert getattr(flow.point, name) == pytest.approx(getattr(point, name), abs=1e-3)


def test_a_unit_at_its_reactive_limit_lets_its_voltage_go(five_buses):
    point, heavier = optimum(five_buses).point, changed(five_buses, "buses", qd={4: 70})
    flow = OpfSolver(heavier).flow(Conditions.of(heavier), point).point
    assert flow.qg[0, 2] == pytest.approx(60, abs=1e-3)
    assert flow.vm[0, 4] < point.vm[0, 4] - 0.005
    assert flow.vm[0, 0] == pytest.approx(point.vm[0, 0])


def test_the_limit_named_first_is_of_the_cause():
    study = open_study("case118", "case118_year")
    peaks = study.conditions(np.arange(len(study)))
    assessment = OpfSolver(study.case).assess(take(peaks, peaks.pd.sum(axis=1) > 4800))
    rows, first = np.unique(assessment.limiting.row, return_index=True)
    pairs = set(zip(assessment.cause[rows], assessment.limiting.family[first], strict=True))
    assert pairs == {(Cause.THERMAL, Family.THERMAL), (Cause.VOLTAGE, Family.VOLTAGE)}
