"""The checks that rest on `runpp`: each of a row's operating points, as pandapower finds it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.state import Point
from lumina_engine.verify.limit_values import VOLTAGE_TOLERANCE, LimitValues
from lumina_engine.verify.optimiser import cost_of
from lumina_engine.verify.pandapower_net import PandapowerNet
from lumina_engine.verify.reported_row import (
    Line,
    Raised,
    ReportedRow,
    with_loads,
    with_loads_raised,
)
from lumina_engine.verify.result import Check, Value
from lumina_engine.verify.units import output_at, units_of

COST_TOLERANCE = 1e-4
_EXTREMES = (
    ("highest loading", "%", 0.05),
    ("lowest voltage", "p.u.", 1e-4),
    ("highest voltage", "p.u.", 1e-4),
)
_AT_POINT = ("max_loading_pct", "min_vm", "max_vm")
_BEFORE = ("before_loading_pct", "before_min_vm", "before_max_vm")
_SHOWN = 3


class Comparison:
    """Collects the values that one check sets side by side, and what it finds wrong."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.values: list[Value] = []
        self.faults: list[str] = []

    def compare(self, value: Value, tolerance: float, show: bool = True) -> None:
        ours, theirs = value.solved, value.pandapower
        differs = not abs((ours or 0.0) - (theirs or 0.0)) <= tolerance
        if differs:
            self.faults.append(
                f"the {value.name} is {value.spelt(theirs)} {value.unit}, "
                f"where the run has {value.spelt(ours) or 'none'}"
            )
        if show or differs:
            self.values.append(value._replace(name=value.name[0].upper() + value.name[1:]))

    def extremes(
        self, readings: LimitValues, stored: Line, columns: Sequence[str], when: str
    ) -> None:
        found = readings.extremes()
        for (name, unit, room), column, theirs in zip(_EXTREMES, columns, found, strict=True):
            value = Value(name + when, unit, None, stored[column], theirs)
            self.compare(value, room, show=stored[column] is not None)

    def violations(
        self,
        readings: LimitValues,
        listed: list[Line],
        allowance: Mapping[str, float] | None = None,
    ) -> None:
        """Each listed violation must be there, and there must be no others."""
        unlisted = readings.broken(allowance)
        for rank, line in enumerate(v for v in listed if v["family"] in readings.families):
            family, element = readings.families[line["family"]], line["element"]
            unlisted.pop((line["family"], element), None)
            if element not in family.numbers:
                self.faults.append(f"the case has no {family.kind} {element}")
                continue
            place = int(np.argmax(family.numbers == element))
            name = readings.name(line["family"], place)
            limit = (family.upper if line["side"] == "upper" else family.lower)[place]
            for value, show in (
                (Value(name, family.unit, None, line["value"], family.value[place]), rank < _SHOWN),
                (Value(f"limit on the {name}", family.unit, None, line["limit"], limit), False),
            ):
                self.compare(value, 5 * family.tolerance, show)
        self.faults += [f"{text}, which the run does not list" for text in unlisted.values()]

    def concluded(self, confirmation: str) -> Check:
        if not self.faults:
            return Check(self.name, "confirmed", confirmation, tuple(self.values))
        more = f"; and {len(self.faults) - _SHOWN} more" if len(self.faults) > _SHOWN else ""
        detail = (
            f"In pandapower's power flow ({self.name}), {'; '.join(self.faults[:_SHOWN])}{more}."
        )
        return Check(self.name, "disagrees", detail, tuple(self.values))

    def unconverged(self) -> Check:
        detail = f"pandapower's power flow did not converge ({self.name})."
        return Check(self.name, "inconclusive", detail)


def flow_checks(pandapower_net: PandapowerNet, reported: ReportedRow) -> Iterator[Check]:
    if reported.optimum:
        yield _dispatch(pandapower_net, reported, reported.optimum)
        if reported.intact:
            yield _before_redispatch(pandapower_net, reported, reported.intact)
    if reported.raised:
        yield _raised(pandapower_net, reported, reported.raised)
    if reported.held:
        yield _relief(pandapower_net, reported, reported.held)
    if reported.served:
        yield _serving(pandapower_net, reported, reported.served)


def reproduce(
    pandapower_net: PandapowerNet, case: Network, point: Point
) -> tuple[LimitValues, float] | None:
    """The power flow at the point's set points, and its furthest voltage from the point's.

    At the nose of a P-V curve Newton's method is lost, so there the point is tried as it stands.
    """
    unit_set, ours = units_of(case), point.vm[0] * np.exp(1j * np.radians(point.va[0]))
    found = None
    for as_given in (False, True):
        if state := pandapower_net.flow(
            case, unit_set, output_at(case, point), ours, as_given=as_given
        ):
            gap = float(np.abs(np.nan_to_num(state.voltage) - ours).max())
            found = LimitValues(case, unit_set, state), gap
            if gap <= VOLTAGE_TOLERANCE:
                break
    return found


def _reproduced(
    check: Comparison, pandapower_net: PandapowerNet, case: Network, point: Point
) -> tuple[LimitValues | None, str]:
    if not (found := reproduce(pandapower_net, case, point)):
        return None, ""
    readings, gap = found
    if gap > VOLTAGE_TOLERANCE:
        check.faults.append(f"voltages differ from the solver's by up to {gap:.2g} p.u.")
    return readings, f"voltages agree to {max(gap, 1e-9):.0e} p.u."


def _dispatch(pandapower_net: PandapowerNet, reported: ReportedRow, optimum: Point) -> Check:
    check, stored = Comparison("the dispatch"), reported.stored
    readings, agreement = _reproduced(check, pandapower_net, reported.case, optimum)
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    if reported.case.gens.p_cost:
        cost = cost_of(readings.unit_set.units, readings.state.output)
        value = Value("cost", "$/h", reported.predicted_cost, stored["cost"], cost)
        check.compare(value, COST_TOLERANCE * abs(cost) + 0.01)
    _compare_loads(check, pandapower_net, reported, readings)
    check.extremes(readings, stored, _AT_POINT, "")
    return check.concluded(
        f"The dispatch meets every limit in pandapower's power flow; {agreement}"
    )


def _raised(pandapower_net: PandapowerNet, reported: ReportedRow, raised: Raised) -> Check:
    higher = f"loads {raised.pct:.2f} % higher"
    check = Comparison(higher)
    if not raised.point:
        detail = f"The solver has no dispatch to show for {higher}."
        return Check(check.name, "inconclusive", detail)
    readings, _ = _reproduced(
        check, pandapower_net, with_loads_raised(reported.case, raised.pct), raised.point
    )
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    return check.concluded(f"So does one with {higher}.")


def _before_redispatch(
    pandapower_net: PandapowerNet, reported: ReportedRow, intact: Point
) -> Check:
    check, case, stored = Comparison("before re-dispatch"), reported.case, reported.stored
    unit_set, voltage = units_of(case), intact.vm[0] * np.exp(1j * np.radians(intact.va[0]))
    state = pandapower_net.flow(case, unit_set, output_at(case, intact), voltage, q_limits=True)
    readings = LimitValues(case, unit_set, state) if state else None
    # Past a voltage collapse, pandapower may settle with units stuck at the wrong limit.
    if stored["before_min_vm"] is None and (not readings or readings.broken(reported.allowance)):
        detail = "Before re-dispatch, pandapower finds no power flow within the limits either."
        return Check(check.name, "inconclusive", detail)
    if not readings:
        return check.unconverged()
    check.extremes(readings, stored, _BEFORE, " before re-dispatch")
    check.violations(readings, reported.violations, reported.allowance)
    broken = "the same limits break" if reported.violations else "no limit breaks"
    return check.concluded(f"Before re-dispatch, {broken}.")


def _relief(pandapower_net: PandapowerNet, reported: ReportedRow, held: Point) -> Check:
    check, buses, relief = Comparison("after the relief"), reported.case.buses, reported.relief
    shed, shed_mvar, spill, added = (
        _by_bus(reported.case, {line["bus"]: line[column] for line in relief})
        for column in ("shed_mw", "shed_mvar", "spill_mw", "added_mvar")
    )
    case = with_loads(reported.case, buses.pd - shed + spill, buses.qd - shed_mvar - added)
    readings, agreement = _reproduced(check, pandapower_net, case, held)
    if not readings:
        return check.unconverged()
    check.faults += readings.faults()
    for name, unit, column, total in (
        ("load shed", "MW", "shed_mw", shed.sum()),
        ("generation spilled", "MW", "surplus_mw", spill.sum()),
        ("reactive relief", "MVAr", "relief_mvar", np.abs(added).sum()),
    ):
        check.compare(Value(name, unit, None, reported.stored[column], total), 1e-6, show=total > 0)
    _compare_loads(check, pandapower_net, reported, readings)
    text = f"With the relief, every limit holds in pandapower's power flow; {agreement}"
    return check.concluded(text)


def _serving(pandapower_net: PandapowerNet, reported: ReportedRow, served: Point) -> Check:
    check, case, listed = Comparison("serving the load"), reported.case, reported.violations
    p, q = (
        _by_bus(case, {v["element"]: v["value"] for v in listed if v["family"] == family})
        for family in ("p_balance", "q_balance")
    )
    case = with_loads(case, case.buses.pd - p, case.buses.qd - q)
    readings, _ = _reproduced(check, pandapower_net, case, served)
    if not readings:
        return check.unconverged()
    check.faults += readings.unbalanced()
    check.extremes(readings, reported.stored, _AT_POINT, " serving the load")
    check.violations(readings, listed)
    return check.concluded("Serving the load breaks the same limits by the same amounts.")


def _compare_loads(
    check: Comparison, pandapower_net: PandapowerNet, reported: ReportedRow, readings: LimitValues
) -> None:
    pd, stored, in_case = reported.case.buses.pd, reported.stored, pandapower_net.grid.bus_on
    check.compare(Value("load", "MW", None, stored["load_mw"], pd[in_case].sum()), 1e-4, False)
    if stored["outage"] is not None:
        dead = in_case & np.isnan(readings.state.voltage)
        lost = np.maximum(readings.case.buses.pd[dead], 0).sum()
        value = Value("load cut off", "MW", None, stored["lost_load_mw"], lost)
        check.compare(value, readings.power_tolerance, show=lost > 0)


def _by_bus(case: Network, amounts: dict[int, float]) -> np.ndarray:
    return np.array([amounts.get(number, 0.0) for number in case.buses.number.tolist()])
