"""Runs pandapower at one of the solver's points, and sets its values beside the run's."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.state import Point
from lumina_engine.verify.limit_values import VOLTAGE_TOLERANCE, LimitValues
from lumina_engine.verify.optimiser import cost_of
from lumina_engine.verify.pandapower_net import PandapowerNet
from lumina_engine.verify.reported_row import Line, ReportedRow, at_point
from lumina_engine.verify.result import Check, Value
from lumina_engine.verify.units import output_at, phasors, units_of

COST_TOLERANCE = 1e-4
_EXTREMES = (
    ("highest loading", "%", 0.05),
    ("lowest voltage", "p.u.", 1e-4),
    ("highest voltage", "p.u.", 1e-4),
)
AT_POINT = ("max_loading_pct", "min_vm", "max_vm")
BEFORE = ("before_loading_pct", "before_min_vm", "before_max_vm")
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
        self,
        readings: LimitValues,
        stored: Line,
        columns: Sequence[str],
        when: str,
        show: bool = True,
    ) -> None:
        found = readings.extremes()
        for (name, unit, room), column, theirs in zip(_EXTREMES, columns, found, strict=True):
            value = Value(name + when, unit, None, stored[column], theirs)
            self.compare(value, room, show and stored[column] is not None)

    def violations(
        self,
        readings: LimitValues,
        listed: list[Line],
        allowance: Mapping[str, float] | None = None,
        excused: Collection[tuple[str, int]] = (),
    ) -> None:
        """Each listed violation must be there, and there must be no others."""
        unlisted = {k: text for k, text in readings.broken(allowance).items() if k not in excused}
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

    def cost(self, readings: LimitValues, reported: ReportedRow) -> None:
        if reported.case.gens.p_cost:
            cost = cost_of(readings.unit_set.units, readings.state.output)
            value = Value("cost", "$/h", reported.predicted_cost, reported.stored["cost"], cost)
            self.compare(value, COST_TOLERANCE * abs(cost) + 0.01)

    def loads(self, grid: Network, readings: LimitValues, reported: ReportedRow) -> None:
        pd, stored = reported.case.buses.pd, reported.stored
        self.compare(
            Value("load", "MW", None, stored["load_mw"], pd[grid.bus_on].sum()), 1e-4, False
        )
        dead = grid.bus_on & np.isnan(readings.state.voltage)
        lost = np.maximum(readings.case.buses.pd[dead], 0).sum()
        value = Value("load cut off", "MW", None, stored["lost_load_mw"], lost)
        self.compare(value, readings.power_tolerance, show=lost > 0)

    def reproduced(
        self, pandapower_net: PandapowerNet, case: Network, point: Point
    ) -> tuple[LimitValues | None, str]:
        """pandapower's power flow at the point's set points, and how closely the voltages agree.

        At the nose of a PV curve Newton's method is lost, so there the point is tried as it stands.
        """
        case, unit_set, readings, gap = at_point(case, point), units_of(case), None, np.inf
        ours, output = phasors(point), output_at(case, point)
        for as_given in (False, True):
            if gap > VOLTAGE_TOLERANCE and (
                state := pandapower_net.flow(case, unit_set, output, ours, as_given=as_given)
            ):
                gap = float(np.abs(np.nan_to_num(state.voltage) - ours).max())
                readings = LimitValues(case, unit_set, state)
        if readings and gap > VOLTAGE_TOLERANCE:
            self.faults.append(f"voltages differ from the solver's by up to {gap:.2g} p.u.")
        return readings, f"voltages agree to {max(gap, 1e-9):.0e} p.u."
