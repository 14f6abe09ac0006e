"""Makes the kernels' states of scenarios and set points."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, side_by_side
from lumina_engine.network.islands import (
    components,
    islands_by_row,
    slack_buses,
)
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import (
    bus_shunts,
    by_bus,
    in_service,
    scheduled,
    turns_ratio,
)
from lumina_engine.network.slack_sharing import room
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow.grid import grid_of
from lumina_engine.solver.flow.states import Scenarios, States, Units
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.kernels.flow_equations import LOCKED
from lumina_engine.solver.kernels.flow_state import AT_MAX, HOLDS_LOW, NO_LIMIT, Layout

POOR_START = np.radians(45)  # across a branch, net of its shift


class FlowModel:
    """A circuit with a power flow's settings."""

    def __init__(self, circuit: Circuit, settings: FlowSettings) -> None:
        self.circuit, self.settings = circuit, settings
        self.network = network = circuit.network
        self.grid, dc = grid_of(circuit), network.dc_lines
        self.unit_bus = np.r_[network.gens.bus, dc.from_bus, dc.to_bus]
        self.source_bus = circuit.nodes.bus[self.grid.source_node]
        self.has_switched_shunts = (network.shunts.is_switched & network.shunt_on).any()
        branches, tied = network.branches, network.branches.is_tie & network.branch_on
        tied &= (turns_ratio(branches) == 1) & (branches.shift == 0)  # else its ends differ
        joined = components(len(network.buses), branches.from_bus[tied], branches.to_bus[tied])
        self._first_tied = np.unique(joined, return_index=True)[1][joined]

    def layout(self, islands: int) -> Layout:
        grid, nodes = self.grid, len(self.circuit)
        sources, lines = len(grid.source_node), len(grid.near)
        sizes = dict.fromkeys(("mode", "returns", "stiff", "units"), sources)
        sizes |= dict.fromkeys(("room", "q_range", "band", "supplied"), 2 * sources)
        sizes |= dict.fromkeys(("shared", "slack", "unbalanced"), islands)
        sizes |= {"level": 1, "pinned": 2, "island_room": 2 * islands, "closed": lines}
        sizes |= {"demand": 2 * nodes, "island": nodes, "shunt": 2 * len(grid.shunt_node)}
        sizes |= {"flow_squared": lines}
        starts = np.cumsum([2 * nodes, *(sizes[name] for name in Layout._fields[:-1])])
        return Layout(*starts.tolist())

    def units(self, conditions: Conditions, dispatch: Point, is_slack: Bools) -> Units:
        network, gens, dc = self.network, self.network.gens, self.network.dc_lines
        on = in_service(network, conditions)
        at_pv_bus = (network.buses.kind[gens.bus] != BusKind.LOAD) | is_slack[:, gens.bus]
        qmin, qmax = np.r_[gens.qmin, dc.qminf, dc.qmint], np.r_[gens.qmax, dc.qmaxf, dc.qmaxt]
        running = side_by_side([on.gens, on.dc_lines, on.dc_lines])
        regulates = running & side_by_side([~gens.is_load & at_pv_bus, (qmin < qmax)[len(gens) :]])
        widest, pg = NO_LIMIT * self.circuit.base, dispatch.pg * on.gens
        qmin, qmax = (regulates * np.clip(q, -widest, widest) for q in (qmin, qmax))
        fixed = np.hstack([dispatch.qg, dispatch.dc_qf, dispatch.dc_qt]) * (running & ~regulates)
        pg, up, down = (
            side_by_side([mw, np.zeros(2 * len(dc))]) for mw in (pg, *room(network, conditions, pg))
        )
        return Units(regulates, pg, fixed, up, down, qmin, qmax)

    def contributions(self, units: Units) -> Floats:
        """What each unit adds to its node's state, as `Trips.unit`."""
        shares, base = self.settings.slack == "shared", self.circuit.base
        q_range: list[np.ndarray] = [units.qmin, units.qmax]
        if not self.settings.q_limits:
            q_range = [sign * NO_LIMIT * base * units.regulates for sign in (-1, 1)]
        parts = [-units.pg, -units.qg, units.up * shares, units.down * shares, *q_range]
        return np.stack([*(part / base for part in parts), units.regulates], axis=-1)

    def prepare(self, conditions: Conditions, set_points: Point, dispatch: Point) -> Scenarios:
        """Ready to solve. `set_points` gives the voltages to hold, and `dispatch` all else."""
        network, circuit = self.network, self.circuit
        on, number = in_service(network, conditions), islands_by_row(network, conditions)
        is_slack = slack_buses(network, conditions, number)
        rows, slack = np.nonzero(is_slack)
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        renumbered = np.zeros(number.max(initial=0) + 1)
        renumbered[number[rows, slack]] = rank + 1

        at = self.layout(int(rank.max(initial=0)) + 1)
        states = States(at, np.zeros((len(conditions), at.size)))
        self.start_from(states, dispatch.va, dispatch.vm)
        states.part("level")[:], states.part("pinned")[:], states.part("slack")[:] = 1, -1, -1
        states.part("slack")[rows, rank] = circuit.node[slack]
        states.part("island")[:] = circuit.by_node(renumbered[number] * on.buses)
        states.part("closed")[:] = on.branches[:, circuit.branch]

        units = self.units(conditions, dispatch, is_slack)
        held = scheduled(network, conditions, self.with_mvar(dispatch, units.qg))
        demand = (conditions.pd + 1j * conditions.qd - held) * on.buses / circuit.base
        shunts = bus_shunts(network, conditions, dispatch) * on.buses / circuit.base
        shunts = shunts[:, circuit.nodes.bus[self.grid.shunt_node]]
        _pair(states.part("demand"), circuit.by_node(demand.real), circuit.by_node(demand.imag))
        _pair(states.part("shunt"), shunts.real, shunts.imag)

        self._set_sources(states, units, set_points.vm)
        if self.has_switched_shunts:
            self._set_switched_shunts(states, conditions, set_points, dispatch)
        # A reference bus with nothing that regulates holds its voltage all the same.
        source = self.grid.source_at[circuit.node[slack]]
        states.voltages[rows[source < 0]] = np.nan  # an island with nothing to balance it
        bare = (states.part("units")[rows, source] == 0) & (source >= 0)
        self._hold(states, rows[bare], source[bare], set_points.vm[rows[bare], slack[bare]])
        # So does one that no other unit could take over from.
        regulating = (states.part("units") > 0) & (states.part("mode") == HOLDS_LOW)
        island = states.part("island")[:, self.grid.source_node]
        for k in range(states.part("slack").shape[1]):
            alone = (regulating & (island == k + 1)).sum(axis=1) < 2
            self.lift_reference_limits(states, alone | (not self.settings.limits_reference), k)
        return Scenarios(conditions, dispatch, units, states)

    def start_from(self, states: States, va: Floats, vm: Floats) -> None:
        """Tied buses start alike, or Newton's first step would see a huge flow between them."""
        angle, vm = np.radians(va[:, self._first_tied]), vm[:, self._first_tied]
        magnitude = self.circuit.by_node(np.where(vm <= 0, 1.0, vm), 1.0)
        _pair(states.voltages, self.circuit.by_node(angle), magnitude)

    def is_poor_start(self, states: States) -> Bools:
        """Rows whose angles ignore a phase shift, from which Newton finds a low-voltage root."""
        return self.widest_angle(states) > POOR_START

    def widest_angle(self, states: States) -> Floats:
        """Radians across any closed branch of each row, net of its phase shift."""
        circuit, va = self.circuit, states.voltages[:, ::2]
        shift = np.radians(self.network.branches.shift[circuit.branch])
        shift = np.where(circuit.is_turned, -shift, shift)
        across = va[:, self.grid.near] - va[:, self.grid.far] - shift
        return np.asarray((np.abs(across) * states.part("closed")).max(axis=1, initial=0.0))

    def lift_reference_limits(self, states: States, chosen: Bools, island: int) -> None:
        """In these rows, the island's reference bus holds its voltage whatever that takes."""
        node = states.part("slack")[:, island].astype(np.int64)
        rows = np.flatnonzero(chosen & (node >= 0))
        source = self.grid.source_at[node[rows]]
        self._hold(states, rows, source, states.part("band")[rows, 2 * source])

    def slack_buses(self, states: States) -> tuple[Ints, Ints, Ints]:
        """The row, island (from 0) and bus of each reference node."""
        rows, island = np.nonzero(states.part("slack") >= 0)
        return rows, island, self.circuit.nodes.bus[states.part("slack")[rows, island].astype(int)]

    def is_slack(self, states: States) -> Bools:
        is_slack = np.zeros((len(states), len(self.network.buses)), dtype=bool)
        rows, _, bus = self.slack_buses(states)
        is_slack[rows, bus] = True
        return is_slack

    def with_mvar(self, point: Point, by_unit: Floats) -> Point:
        gens, dc = len(self.network.gens), len(self.network.dc_lines)
        qg, dc_qf, dc_qt = np.split(by_unit, [gens, gens + dc], axis=1)
        return replace(point, qg=qg, dc_qf=dc_qf, dc_qt=dc_qt)

    def _set_sources(self, states: States, units: Units, vm: Floats) -> None:
        up, down, q_low, q_high, count = (
            by_bus(self.network, self.unit_bus, part)[:, self.source_bus]
            for part in np.moveaxis(self.contributions(units), -1, 0)[2:]
        )
        regulates, target = count > 0, vm[:, self.source_bus]
        states.part("units")[:] = count
        _pair(states.part("room"), up, down)
        _pair(states.part("q_range"), q_low, q_high)
        _pair(states.part("band"), *(np.where(regulates, target, v) for v in (-NO_LIMIT, NO_LIMIT)))
        has_no_range = regulates & (q_high <= q_low)
        states.part("mode")[:] = np.where(has_no_range, AT_MAX, HOLDS_LOW * regulates)
        states.part("returns")[:] = LOCKED * has_no_range
        island, totals = states.part("island")[:, self.grid.source_node], states.part("island_room")
        for item in range(totals.shape[1]):
            own = (up, down)[item % 2] * (island == item // 2 + 1)
            totals[:, item] = np.ascontiguousarray(own).sum(axis=1)  # rounded alike in any batch

    def _set_switched_shunts(
        self, states: States, conditions: Conditions, set_points: Point, dispatch: Point
    ) -> None:
        """They regulate where no unit does. Those of a bus move together, in their common band."""
        network, shunts = self.network, self.network.shunts
        _, down, up = self.shunt_ranges(conditions, dispatch)
        rows, switched = np.nonzero(up > down)
        low, high = (np.full(set_points.vm.shape, v) for v in (-NO_LIMIT, NO_LIMIT))
        np.maximum.at(low, (rows, shunts.bus[switched]), shunts.vlow[switched])
        np.minimum.at(high, (rows, shunts.bus[switched]), shunts.vhigh[switched])
        low, high = np.sort([low, high], axis=0)
        if set_points.bs is not None:  # an optimum has chosen the voltage along with the setting
            is_unset = np.isnan(set_points.bs).all(axis=1, keepdims=True)
            chosen = np.where(is_unset, np.nan, set_points.vm)
            low, high = np.fmin(low, chosen), np.fmax(high, chosen)
        ranges = (by_bus(network, shunts.bus, b) / self.circuit.base for b in (down, up))
        free = states.part("units") == 0
        for name, pair in (("band", (low, high)), ("q_range", tuple(ranges))):
            for k, values in enumerate(pair):
                np.copyto(states.part(name)[:, k::2], values[:, self.source_bus], where=free)
        states.part("mode")[free & ((high - low)[:, self.source_bus] == 0)] = HOLDS_LOW

    def shunt_ranges(
        self, conditions: Conditions, dispatch: Point
    ) -> tuple[Floats, Floats, Floats]:
        """[scenario, shunt]: each one's setting in MVAr, and how far it can move down and up."""
        shunts, on = self.network.shunts, shunts_in_service(self.network, conditions)
        bs = np.full(on.shape, np.nan) if dispatch.bs is None else dispatch.bs
        bs = np.where(np.isnan(bs), shunts.bs, bs)
        on = on & shunts.is_switched
        return bs, np.minimum(shunts.bmin - bs, 0) * on, np.maximum(shunts.bmax - bs, 0) * on

    def _hold(self, states: States, rows: Ints, source: Ints, vm: Floats) -> None:
        states.part("mode")[rows, source], states.part("returns")[rows, source] = HOLDS_LOW, 0
        for k, limit in enumerate((-NO_LIMIT, NO_LIMIT)):
            states.part("band")[rows, 2 * source + k] = vm
            states.part("q_range")[rows, 2 * source + k] = limit


def shunts_in_service(network: Network, conditions: Conditions) -> Bools:
    """[scenario, shunt]."""
    on = network.shunts.status & in_service(network, conditions).buses[:, network.shunts.bus]
    on = on if conditions.shunt_on is None else on & conditions.shunt_on
    return np.broadcast_to(on, (len(conditions), len(network.shunts)))


def _pair(target: Floats, first: Floats, second: Floats) -> None:
    target[:, 0::2], target[:, 1::2] = first, second
