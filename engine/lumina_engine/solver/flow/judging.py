"""Gives the kernel the limits to judge by, and reads its findings in the case's order and units."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints, stack, take
from lumina_engine.network.physics import branch_ratings, by_bus, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow.runs import Run
from lumina_engine.solver.flow.states import FlowModel, States, Units
from lumina_engine.solver.flow_results import FlowStatus, FlowSummary
from lumina_engine.solver.kernels import flow_limits as kernel
from lumina_engine.solver.kernels.flow_limits import Criteria
from lumina_engine.solver.limits import NO_LIMITS
from lumina_engine.solver.results import Family, Flow, Limits

WORSE = 1.05  # a limit that the intact grid breaks is worse once its excess grows by this factor


class Scenarios(NamedTuple):
    """The states that a run starts from, and what they were made of."""

    conditions: Conditions
    dispatch: Point
    states: States
    intact: Flow | None  # for outages
    lists_all: bool  # rather than only what is new or worse than in the intact flow


def blank_summary(count: int) -> FlowSummary:
    def numbers() -> Floats:
        return np.full(count, np.nan)

    def elements() -> Ints:
        return np.full(count, -1)

    return FlowSummary(
        status=np.full(count, FlowStatus.UNRESOLVED),
        loadability_pct=numbers(),
        weakest_bus=elements(),
        lost_load_mw=np.zeros(count),
        breaks=np.zeros(count, dtype=bool),
        max_loading_pct=numbers(),
        max_loading_branch=elements(),
        min_vm=numbers(),
        min_vm_bus=elements(),
        max_vm=numbers(),
        max_vm_bus=elements(),
        max_voltage_change_pct=numbers(),
        max_voltage_change_bus=elements(),
        violated=NO_LIMITS,
    )


class Judge:
    def __init__(self, model: FlowModel, scenarios: Scenarios) -> None:
        self.model, self.scenarios = model, scenarios
        self.circuit, self.network, self.settings = model.circuit, model.network, model.settings
        ratings = branch_ratings(self.network, scenarios.conditions)
        self.ratings = np.broadcast_to(ratings, (len(scenarios.states), ratings.shape[1]))
        self.change_pct = self._greatest_changes()
        self.criteria = self._criteria()

    def summary(self, run: Run, scenario: Ints) -> FlowSummary:
        """Of the run's rows, each of which started from one of the scenarios."""
        extremes, solved = run.findings.extremes, run.solved
        bus, branch = np.r_[self.circuit.nodes.bus, -1], np.r_[self.circuit.branch, -1]

        def extreme(column: int, names: Ints) -> tuple[Floats, Ints]:
            item = np.where(solved, extremes[:, column + 1], -1).astype(np.int64)
            return np.where(item >= 0, extremes[:, column], np.nan), names[item]

        loading, lowest = extreme(kernel.LOADING, branch), extreme(kernel.LOWEST, bus)
        highest, change = extreme(kernel.HIGHEST, bus), extreme(kernel.CHANGE, bus)
        breaks, at_slack = extremes[:, kernel.BREAKS] > 0, self._slack_violations(run, scenario)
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
            violated=stack(
                [*self._listed(run, scenario), self._new_or_worse(at_slack, scenario[at_slack.row])]
            ),
        )

    def loading_pct(self, states: States, scenario: Ints) -> Floats:
        loading = np.zeros((len(states), len(self.network.branches)))
        squared = states.part("flow_squared") * self.criteria.per_rating[scenario]
        loading[:, self.circuit.branch] = 100 * np.sqrt(squared)
        return loading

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
                value, (low, high) = (
                    100 * value,
                    (self.change_pct[scenario[row], element] * [-1, 1]).T,
                )
            tables.append(_violations(row, family, element, value, low, high))
        return tables

    def _slack_violations(self, run: Run, scenario: Ints) -> Limits:
        """Where the units of a reference bus are past their limits, taken together."""
        model, gens, (conditions, dispatch, states, *_) = (
            self.model,
            self.network.gens,
            self.scenarios,
        )
        units = model.units(conditions, dispatch, model.is_slack(states))
        ends = model.unit_bus[len(gens) :]
        converters = [
            by_bus(self.network, ends, q[:, len(gens) :]) for q in (units.qmin, units.qmax)
        ]
        leads = model.leading(units)[:, : len(gens)]
        units = Units._make(part[:, : len(gens)] for part in units)
        least, most = output_limits(self.network, conditions)
        leading = by_bus(self.network, gens.bus, leads * np.arange(1, len(gens) + 1))
        slack, own = states.part("slack").astype(np.int64), np.arange(len(states))[:, None]
        bus = self.circuit.nodes.bus[slack]
        unit = leading[own, bus].astype(np.int64) - 1
        counts = (slack >= 0)[scenario] & run.solved[:, None]
        added = run.findings.slack * self.circuit.base
        allowed, tables = self.settings.unit_tolerance * self.circuit.base, []

        row, island = np.nonzero(counts & (unit < 0)[scenario] & (np.abs(added[..., 0]) > allowed))
        lacking, none = added[row, island, 0], np.zeros(len(row))
        at = bus[scenario[row], island]
        tables.append(_violations(row, Family.P_BALANCE, at, lacking, none, none))
        families = [(Family.GEN_P, least, most, units.pg)]
        families += [(Family.GEN_Q, gens.qmin, gens.qmax, 0 * units.pg)] * self.settings.q_limits
        for k, (family, low, high, held) in enumerate(families):
            low, high = (np.broadcast_to(limit, units.pg.shape) for limit in (low, high))
            down, up = (
                by_bus(self.network, gens.bus, np.where(units.regulates, limit - held, 0))[own, bus]
                for limit in (low, high)
            )
            if family == Family.GEN_Q:
                down, up = down + converters[0][own, bus], up + converters[1][own, bus]
            excess = added[..., k] - np.clip(added[..., k], down[scenario], up[scenario])
            row, island = np.nonzero(counts & (unit >= 0)[scenario] & (np.abs(excess) > allowed))
            excess, element = excess[row, island], unit[scenario[row], island]
            limit = np.where(excess > 0, high[scenario[row], element], low[scenario[row], element])
            tables.append(_violations(row, family, element, limit + excess, limit, limit))
        return stack(tables)

    def _new_or_worse(self, limits: Limits, scenario: Ints) -> Limits:
        """Of the violations at reference buses."""
        intact = self.scenarios.intact
        if intact is None or self.scenarios.lists_all:
            return limits
        before = np.full(len(scenario), np.nan)
        for family, outputs in ((Family.GEN_P, intact.point.pg), (Family.GEN_Q, intact.point.qg)):
            mine = limits.family == family
            before[mine] = outputs[scenario[mine], limits.element[mine]]
        sign, allowed = (
            np.where(limits.upper, 1, -1),
            self.settings.unit_tolerance * self.circuit.base,
        )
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


def _violations(
    row: Ints, family: Family, element: Ints, value: Floats, low: Floats, high: Floats
) -> Limits:
    upper, none = value > high, np.full(len(row), np.nan)
    limit = np.where(upper, high, low)
    return Limits(row, np.full(len(row), family), element, upper, value, limit, none)
