"""Gives the kernel the limits to judge by, and reads its findings in the case's order and units."""

import numpy as np

from lumina_engine.arrays import Floats, Ints, stack, take
from lumina_engine.network.physics import branch_ratings
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.reference_units import ReferenceUnits
from lumina_engine.solver.flow.runs import Run
from lumina_engine.solver.flow.states import Scenarios
from lumina_engine.solver.flow_results import FlowStatus, FlowSummary
from lumina_engine.solver.kernels import flow_limits as kernel
from lumina_engine.solver.kernels.flow_limits import Criteria
from lumina_engine.solver.limits import NO_LIMITS
from lumina_engine.solver.results import Family, Limits

WORSE = 1.05  # a limit that the intact grid breaks is worse once its excess grows by this factor


class Judge:
    def __init__(self, model: FlowModel, scenarios: Scenarios) -> None:
        self.model, self.scenarios = model, scenarios
        self.circuit, self.network, self.settings = model.circuit, model.network, model.settings
        ratings = branch_ratings(self.network, scenarios.conditions)
        self.ratings = np.broadcast_to(ratings, (len(scenarios.states), ratings.shape[1]))
        self.change_pct = self._greatest_changes()
        self.criteria, self._reference_units = self._criteria(), ReferenceUnits(model, scenarios)

    def summary(self, run: Run, scenario: Ints) -> FlowSummary:
        """Of the run's rows, each of which started from one of the scenarios."""
        extremes, solved = run.findings.extremes, run.solved
        bus, branch = np.r_[self.circuit.nodes.bus, -1], np.r_[self.circuit.branch, -1]

        def extreme(column: int, names: Ints) -> tuple[Floats, Ints]:
            item = np.where(solved, extremes[:, column + 1], -1).astype(np.int64)
            return np.where(item >= 0, extremes[:, column], np.nan), names[item]

        loading, lowest = extreme(kernel.LOADING, branch), extreme(kernel.LOWEST, bus)
        highest, change = extreme(kernel.HIGHEST, bus), extreme(kernel.CHANGE, bus)
        breaks = extremes[:, kernel.BREAKS] > 0
        at_slack = self._reference_units.violations(run.findings.slack, scenario, solved)
        breaks[at_slack.row] = True
        return FlowSummary(
            status=np.where(solved, FlowStatus.SOLVED, FlowStatus.UNRESOLVED),
            loadability_pct=np.full(len(solved), np.nan),
            weakest_bus=np.full(len(solved), -1),
            lost_load_mw=np.zeros(len(solved)),
            breaks=breaks,
            max_loading_pct=100 * np.sqrt(extremes[:, kernel.LOADING]),
            max_loading_branch=loading[1],
            min_vm=-lowest[0],
            min_vm_bus=lowest[1],
            max_vm=highest[0],
            max_vm_bus=highest[1],
            max_voltage_change_pct=100 * change[0],
            max_voltage_change_bus=change[1],
            reference_room=self._reference_units.room_down(run.findings.slack, scenario),
            violated=stack(
                [*self._listed(run, scenario), self.new_or_worse(at_slack, scenario[at_slack.row])]
            ),
        )

    def _criteria(self) -> Criteria:
        circuit, network, settings = self.circuit, self.network, self.settings
        intact, count, buses = self.scenarios.intact, len(self.ratings), network.buses
        nodes = np.sort(circuit.node[network.bus_on & ~network.is_star])
        bus, angle = circuit.nodes.bus[nodes], circuit.lines.angle
        lines = np.flatnonzero((np.abs(angle) < 2 * np.pi).any(axis=1))
        loading = vm = lead = np.full((count, 1), np.nan)
        per_intact = np.zeros((count, len(nodes)))
        if intact is not None:
            np.divide(1, before := intact.point.vm[:, bus], out=per_intact, where=before > 0)
            if not self.scenarios.lists_all:
                va = circuit.by_node(np.radians(intact.point.va))
                lead = va[:, circuit.lines.near[lines]] - va[:, circuit.lines.far[lines]]
                loading, vm = intact.loading_pct[:, circuit.branch] / 100, before
        allowed = settings.tolerance_pct / 100
        listed = 1 + _listed_excess(loading - 1, allowed) + np.zeros(len(circuit.branch))
        return Criteria(
            per_rating=np.ascontiguousarray((circuit.base / self.ratings[:, circuit.branch]) ** 2),
            most_loading=(1 + allowed) ** 2,
            listed_loading=np.ascontiguousarray(listed**2),
            voltage_node=nodes,
            voltage=_ranges(buses.vmin[bus], buses.vmax[bus], settings.voltage_tolerance, vm),
            per_intact_voltage=per_intact,
            change=np.ascontiguousarray(self.change_pct[:, bus].reshape(count, -1) / 100),
            angle_line=lines,
            angle=_ranges(
                angle[lines, 1], angle[lines, 0], np.radians(settings.angle_tolerance), lead
            ),
        )

    def _greatest_changes(self) -> Floats:
        """[scenario, bus, 2]: how far an outage may lower and raise each voltage, in percent."""
        given = self.settings.max_voltage_change_pct
        buses, intact = self.network.buses, self.scenarios.intact
        pct = np.full((len(self.ratings), len(buses), 2), np.inf if given is None else given)
        if intact is None or buses.max_drop is None:
            return pct
        before = np.fmax(intact.point.vm, 1e-3)[..., None]
        return np.minimum(pct, 100 * np.c_[buses.max_drop, buses.max_rise] / before)

    def _listed(self, run: Run, scenario: Ints) -> list[Limits]:
        circuit, buses, branches = self.circuit, self.network.buses, self.network.branches
        listed, tables = run.findings.listed, [NO_LIMITS]
        for kind in np.flatnonzero(np.bincount(listed[:, 1].astype(np.int64))):
            entries = listed[listed[:, 1] == kind]
            (row, item), value = entries[:, [0, 2]].T.astype(np.int64), entries[:, 3]
            if kind == kernel.THERMAL:
                family, element = Family.THERMAL, circuit.branch[item]
                high = self.ratings[scenario[row], element]
                value, low = np.sqrt(value) * high, -high
            elif kind == kernel.ANGLE:
                family, element = Family.ANGLE, circuit.branch[item]
                value = np.degrees(np.where(circuit.is_turned[item], -value, value))
                low, high = branches.angmin[element], branches.angmax[element]
            elif kind == kernel.VOLTAGE:
                family, element = Family.VOLTAGE, circuit.nodes.bus[item]
                low, high = buses.vmin[element], buses.vmax[element]
            else:
                family, element = Family.VOLTAGE_CHANGE, circuit.nodes.bus[item]
                drop, high = self.change_pct[scenario[row], element].T
                value, low = 100 * value, -drop
            upper, families, prices = (
                value > high,
                np.full(len(row), family),
                np.full(len(row), np.nan),
            )
            limit = np.where(upper, high, low)
            tables.append(Limits(row, families, element, upper, value, limit, prices))
        return tables

    def new_or_worse(self, limits: Limits, scenario: Ints) -> Limits:
        """Of the violations by units."""
        intact = self.scenarios.intact
        if intact is None or self.scenarios.lists_all:
            return limits
        before = np.full(len(scenario), np.nan)
        for family, outputs in ((Family.GEN_P, intact.point.pg), (Family.GEN_Q, intact.point.qg)):
            mine = limits.family == family
            before[mine] = outputs[scenario[mine], limits.element[mine]]
        sign, allowed = np.where(limits.upper, 1, -1), self._reference_units.allowed
        listed = _listed_excess(sign * (before - limits.limit), allowed)
        return take(limits, sign * (limits.value - limits.limit) > listed)


def _listed_excess(intact_excess: Floats, allowed: float) -> Floats:
    return allowed + np.where(intact_excess > allowed, WORSE * intact_excess, 0.0)


def _ranges(low: Floats, high: Floats, allowed: float, intact: Floats) -> Floats:
    ranges = np.empty((len(intact), len(low), 4))
    ranges[..., 0], ranges[..., 1] = low - allowed, high + allowed
    ranges[..., 2] = low - _listed_excess(low - intact, allowed)
    ranges[..., 3] = high + _listed_excess(intact - high, allowed)
    return ranges
