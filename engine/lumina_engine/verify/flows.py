"""The checks that rest on `runpp`: each of a row's operating points, as pandapower finds it."""

from collections.abc import Iterator

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.state import Point
from lumina_engine.verify.before_action import before_action, broken_in_flow
from lumina_engine.verify.comparison import AT_POINT, Comparison
from lumina_engine.verify.pandapower_net import PandapowerNet
from lumina_engine.verify.reported_row import Raised, ReportedRow, with_loads, with_loads_raised
from lumina_engine.verify.result import Check, Value


def flow_checks(pandapower_net: PandapowerNet, reported: ReportedRow) -> Iterator[Check]:
    if reported.flow:
        yield before_action(pandapower_net, reported, reported.flow)
    if reported.corrected:
        yield _corrected(pandapower_net, reported, reported.corrected)
    if reported.optimum:
        yield _dispatch(pandapower_net, reported, reported.optimum)
    if reported.raised:
        yield _raised(pandapower_net, reported, reported.raised)
    if reported.held:
        yield _relief(pandapower_net, reported, reported.held)
    if reported.served:
        yield _serving(pandapower_net, reported, reported.served)


def _dispatch(pandapower_net: PandapowerNet, reported: ReportedRow, optimum: Point) -> Check:
    check, stored = Comparison("the dispatch"), reported.stored
    readings, agreement = check.reproduced(pandapower_net, reported.case, optimum)
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    check.cost(readings, reported)
    check.loads(pandapower_net.grid, readings, reported)
    check.extremes(readings, stored, AT_POINT, "")
    return check.concluded(
        f"The dispatch meets every limit in pandapower's power flow; {agreement}"
    )


def _corrected(pandapower_net: PandapowerNet, reported: ReportedRow, corrected: Point) -> Check:
    check, stored = Comparison("after the least action"), reported.stored
    readings, _ = check.reproduced(pandapower_net, reported.case, corrected)
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    if stored["cost"] is None or stored["outage"] is None:  # else they are the optimum's
        check.extremes(readings, stored, AT_POINT, " after the action")
    if reported.flow and (before := reported.flow.point):
        moves = np.nan_to_num(readings.output.real - before.pg[0])
        moved = np.abs(moves).sum() / 2 + np.abs(corrected.dc_pf - before.dc_pf).sum()
        # Under new set points alone, one unit covers the change in the losses.
        room = readings.power_tolerance + (0 if stored["moved_mw"] else np.abs(moves).max() / 2)
        check.compare(Value("power moved", "MW", None, stored["moved_mw"], moved), room)
    for action in reported.actions:
        if action["control"] == "gen_mw":
            place = action["element"] - 1
            value = Value(
                readings.name("gen_p", place),
                "MW",
                None,
                action["after"],
                readings.output.real[place],
            )
            check.compare(value, readings.power_tolerance, show=False)
        elif action["control"] == "voltage":
            place = int(np.argmax(reported.case.buses.number == action["bus"]))
            vm = abs(readings.state.voltage[place])
            check.compare(
                Value(readings.name("voltage", place), "p.u.", None, action["after"], vm),
                1e-4,
                False,
            )
    return check.concluded("After the least action, every limit holds.")


def _raised(pandapower_net: PandapowerNet, reported: ReportedRow, raised: Raised) -> Check:
    higher = f"loads {raised.pct:.2f} % higher"
    check = Comparison(higher)
    if not raised.point:
        detail = f"The solver has no dispatch to show for {higher}."
        return Check(check.name, "inconclusive", detail)
    readings, _ = check.reproduced(
        pandapower_net, with_loads_raised(reported.case, raised.pct), raised.point
    )
    if not readings:
        return check.unconverged()
    if reported.flow and reported.stored["dispatch"] == "scheduled":
        check.faults += broken_in_flow(readings, reported.flow)
    else:
        check.faults += readings.faults()
    return check.concluded(f"Every limit still holds with {higher}.")


def _relief(pandapower_net: PandapowerNet, reported: ReportedRow, held: Point) -> Check:
    check, buses, relief = Comparison("after the relief"), reported.case.buses, reported.relief
    shed, shed_mvar, spill, added = (
        _by_bus(reported.case, {line["bus"]: line[column] for line in relief})
        for column in ("shed_mw", "shed_mvar", "spill_mw", "added_mvar")
    )
    case = with_loads(reported.case, buses.pd - shed + spill, buses.qd - shed_mvar - added)
    readings, agreement = check.reproduced(pandapower_net, case, held)
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    for name, unit, column, total in (
        ("load shed", "MW", "shed_mw", shed.sum()),
        ("generation spilled", "MW", "surplus_mw", spill.sum()),
        ("reactive relief", "MVAr", "relief_mvar", np.abs(added).sum()),
    ):
        check.compare(Value(name, unit, None, reported.stored[column], total), 1e-6, show=total > 0)
    check.loads(pandapower_net.grid, readings, reported)
    text = f"With the relief, every limit holds in pandapower's power flow; {agreement}"
    return check.concluded(text)


def _serving(pandapower_net: PandapowerNet, reported: ReportedRow, served: Point) -> Check:
    check, case, listed = Comparison("serving the load"), reported.case, reported.violations
    p, q = (
        _by_bus(case, {v["element"]: v["value"] for v in listed if v["family"] == family})
        for family in ("p_balance", "q_balance")
    )
    case = with_loads(case, case.buses.pd - p, case.buses.qd - q)
    readings, _ = check.reproduced(pandapower_net, case, served)
    if not readings:
        return check.unconverged()
    check.faults += readings.unbalanced()
    check.extremes(readings, reported.stored, AT_POINT, " serving the load")
    check.violations(readings, listed)
    return check.concluded("Serving the load breaks the same limits by the same amounts.")


def _by_bus(case: Network, amounts: dict[int, float]) -> np.ndarray:
    return np.array([amounts.get(number, 0.0) for number in case.buses.number.tolist()])
