"""Checks the power flow that a row starts from, or that it has none.

pandapower's own rules differ: a unit never takes its voltage back, and shunts move in steps. So it
is run at the solver's voltages and MW, and what it finds must meet the power flow's definition: the
slack shared by room, and each regulator at its set point or at the limit that explains why not.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.islands import islands, slack_buses
from lumina_engine.network.labels import bus_label, gen_label, shunt_label
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.verify.comparison import AT_POINT, BEFORE, Comparison
from lumina_engine.verify.limit_values import VOLTAGE_TOLERANCE, LimitValues
from lumina_engine.verify.pandapower_net import PandapowerNet
from lumina_engine.verify.reported_row import ReportedFlow, ReportedRow, at_point, with_loads_raised
from lumina_engine.verify.result import Check, Value
from lumina_engine.verify.units import output_at, phasors, units_of


def before_action(
    pandapower_net: PandapowerNet, reported: ReportedRow, flow: ReportedFlow
) -> Check:
    check, case, stored = Comparison("before any action"), reported.case, reported.stored
    if flow.point is None:
        return _collapse(pandapower_net, reported, flow)
    readings, agreement = check.reproduced(pandapower_net, case, flow.point)
    if not readings:
        return check.unconverged()
    if not any(line["family"] == "p_balance" for line in flow.violations):
        check.faults += readings.unbalanced()
    check.faults += _off_their_share(readings, flow)
    check.faults += _off_their_voltage(readings, flow)
    check.faults += _shunts_astray(case, readings, flow, flow.point)
    check.loads(pandapower_net.grid, readings, reported)
    check.extremes(readings, stored, BEFORE, " before any action")
    if not (reported.corrected or reported.optimum or reported.served or reported.held):
        check.extremes(readings, stored, AT_POINT, "", show=False)
    if flow.intact_vm is None:
        check.cost(readings, reported)
    elif stored["voltage_change_pct"] is not None:
        moved = readings.families["voltage"].value / np.where(
            flow.intact_vm > 0, flow.intact_vm, np.nan
        )
        change = 100 * np.nan_to_num(np.abs(moved - 1)).max()
        check.compare(
            Value("largest voltage change", "%", None, stored["voltage_change_pct"], change),
            0.01,
            False,
        )
    check.violations(readings, flow.violations, _allowance(case, flow), flow.inherited)
    if not check.faults and (past := _past_their_nose(readings, flow)).any():
        bus = bus_label(case, int(past.argmax()))
        detail = (
            f"The power flow is past a nose: {bus} is at a MVAr limit, yet beyond its set point."
        )
        return Check(check.name, "inconclusive", detail, tuple(check.values))
    broken = "the same limits break" if flow.violations or flow.inherited else "no limit breaks"
    return check.concluded(f"In pandapower's power flow before any action, {broken}; {agreement}")


def broken_in_flow(readings: LimitValues, flow: ReportedFlow) -> list[str]:
    broken = readings.broken(_allowance(readings.case, flow))
    return [text for key, text in broken.items() if key not in flow.inherited]


def _collapse(pandapower_net: PandapowerNet, reported: ReportedRow, flow: ReportedFlow) -> Check:
    """A power flow must exist just short of the nose, and pandapower find none at full load."""
    check, case, below = Comparison("the voltage collapse"), reported.case, flow.below_nose
    if below is None or below.point is None:
        return Check(check.name, "inconclusive", "The solver has no power flow to show.")
    readings, _ = check.reproduced(pandapower_net, with_loads_raised(case, below.pct), below.point)
    if not readings:
        return check.unconverged()
    check.faults += readings.unbalanced()
    level = 1 + below.pct / 100
    full = replace(below.point, pg=below.point.pg / level, dc_pf=below.point.dc_pf / level)
    targets = np.where(_regulated(case), flow.set_points.vm, full.vm)
    output, unit_set = output_at(case, full), units_of(case)
    start, q_limits = phasors(replace(full, vm=targets)), flow.settings.q_limits
    state = pandapower_net.flow(at_point(case, full), unit_set, output, start, q_limits)
    # Past a nose, pandapower may settle with units stuck at the wrong limit.
    if state and not _past_their_nose(found := LimitValues(case, unit_set, state), flow).any():
        lowest = f"with voltages down to {found.extremes()[1]:.3f} p.u."
        if flow.settings.slack == "shared":
            detail = (
                f"pandapower finds a power flow {lowest} if the reference bus takes the losses."
            )
            return Check(check.name, "inconclusive", detail)
        check.faults.append(f"the full load is carried, {lowest}")
    carried = f"at {100 * level:.1f} % of the load and generation, and none at 100 %"
    return check.concluded(f"pandapower finds a power flow {carried}.")


def _allowance(case: Network, flow: ReportedFlow) -> dict[str, float]:
    settings, units = flow.settings, flow.settings.unit_tolerance * case.base_mva
    allowed = {"thermal": settings.tolerance_pct, "voltage": settings.voltage_tolerance}
    allowed |= {"angle": settings.angle_tolerance, "gen_p": units}
    return allowed | ({"gen_q": units} if settings.q_limits else {})


def _is_slack(case: Network) -> Bools:
    return np.asarray(slack_buses(case, Conditions.of(case))[0])


def _regulating(case: Network) -> Bools:
    at_pv_bus = (case.buses.kind != BusKind.LOAD) | _is_slack(case)
    return np.asarray(case.gen_on & ~case.gens.is_load & at_pv_bus[case.gens.bus])


def _regulated(case: Network) -> Bools:
    return np.bincount(case.gens.bus, _regulating(case), len(case.buses)) > 0


def _off_their_share(readings: LimitValues, flow: ReportedFlow) -> Iterator[str]:
    case, gens = readings.case, readings.case.gens
    scheduled, island = flow.set_points.pg[0] * case.gen_on, islands(case)[gens.bus]
    moved = np.nan_to_num(readings.output.real) - scheduled
    gap = np.bincount(island, moved)[island]
    room = np.where(gap > 0, gens.pmax.clip(max=1e6) - scheduled, scheduled - gens.pmin.clip(-1e6))
    room = room.clip(0) * (case.gen_on & ~gens.is_load & (flow.settings.slack == "shared"))
    due = room * np.clip(gap / np.maximum(np.bincount(island, room)[island], 1e-9), -1, 1)
    is_off = (np.abs(moved - due) > readings.power_tolerance) & ~_is_slack(case)[gens.bus]
    for unit in np.flatnonzero(is_off).tolist():
        yield f"{gen_label(case, unit)} takes up {moved[unit]:.4g} MW, not {due[unit]:.4g}"


def _regulation(readings: LimitValues, flow: ReportedFlow) -> tuple[Floats, Bools, Bools]:
    """By bus: how far it is above its set point, and whether its units are at QMIN, and at QMAX."""
    case, gens, q = readings.case, readings.case.gens, np.nan_to_num(readings.output.imag)
    regulating = _regulating(case)
    above = np.nan_to_num(np.abs(readings.state.voltage) - flow.set_points.vm[0]) * _regulated(case)
    at_min, at_max = (
        np.bincount(gens.bus[regulating], spare[regulating], len(above)) < readings.power_tolerance
        for spare in (q - gens.qmin, gens.qmax - q)
    )
    above[np.abs(above) <= VOLTAGE_TOLERANCE] = 0.0
    return above, at_min & flow.settings.q_limits, at_max & flow.settings.q_limits


def _past_their_nose(readings: LimitValues, flow: ReportedFlow) -> Bools:
    above, at_min, at_max = _regulation(readings, flow)
    wrong_side = np.where(above > 0, at_max & ~at_min, at_min & ~at_max)
    return np.asarray(wrong_side & (np.abs(above) > flow.settings.voltage_tolerance))


def _off_their_voltage(readings: LimitValues, flow: ReportedFlow) -> Iterator[str]:
    case, room, (above, at_min, at_max) = (
        readings.case,
        readings.power_tolerance,
        _regulation(readings, flow),
    )
    regulating, q = _regulating(case), np.nan_to_num(readings.output.imag)
    for bus in np.flatnonzero((above != 0) & ~at_min & ~at_max).tolist():
        yield f"{bus_label(case, bus)} is {abs(above[bus]):.2g} p.u. off its voltage set point"
    is_off = case.gen_on & ~regulating & (np.abs(q - flow.set_points.qg[0]) > room)
    for unit in np.flatnonzero(is_off).tolist():
        yield f"{gen_label(case, unit)} does not hold its MVAr"


def _shunts_astray(
    case: Network, readings: LimitValues, flow: ReportedFlow, point: Point
) -> Iterator[str]:
    if point.bs is None:
        return
    shunts, room, bs = case.shunts, readings.power_tolerance, point.bs[0]
    free = shunts.is_switched & case.shunt_on
    astray = free & ((bs < shunts.bmin - room) | (bs > shunts.bmax + room))
    vm, free = np.abs(readings.state.voltage)[shunts.bus], free & ~_regulated(case)[shunts.bus]
    # The band is judged only where one shunt has it, and widens to take in an optimum's voltage.
    free &= np.bincount(shunts.bus, free)[shunts.bus] == 1
    chosen = flow.set_points.vm[0, shunts.bus] if flow.settings.limits_reference else np.nan
    astray |= (
        free & (vm < np.fmin(shunts.vlow, chosen) - VOLTAGE_TOLERANCE) & (bs < shunts.bmax - room)
    )
    astray |= (
        free & (vm > np.fmax(shunts.vhigh, chosen) + VOLTAGE_TOLERANCE) & (bs > shunts.bmin + room)
    )
    for shunt in np.flatnonzero(astray).tolist():
        yield f"{shunt_label(case, shunt)} does not regulate within its range"
