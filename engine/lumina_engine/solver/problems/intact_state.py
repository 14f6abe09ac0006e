"""What the outage estimate reads of solved scenarios, in per unit and radians."""

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.islands import slack_buses
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import (
    admittances,
    branch_ratings,
    by_bus,
    end_powers,
    end_weights,
    in_service,
    output_limits,
)
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow.model import shunts_in_service
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.power_flow import schedule
from lumina_engine.solver.results import Family

AT_Q_LIMIT = 2e-3  # units with less room than this are taken to have given up their voltage
WIDEST = 1e3
NO_VOLTAGE = 1e-6


def limited_values(network: Network, va: Floats, vm: Floats, loading: Floats) -> Floats:
    """[row, limit]: each branch's loading, then each one's angle, then each bus's voltage."""
    lead = va[:, network.branches.from_bus] - va[:, network.branches.to_bus]
    return np.hstack([loading, np.radians(lead), vm])


def limit_index(network: Network, family: Ints, element: Ints) -> Ints:
    """The places of limits in `limited_values`; -1 for a unit's."""
    count = len(network.branches)
    at_bus = (family == Family.VOLTAGE) | (family == Family.VOLTAGE_CHANGE)
    kinds = [family == Family.THERMAL, family == Family.ANGLE, at_bus]
    return np.select(kinds, [element, count + element, 2 * count + element], -1)


class IntactState:
    """Solved intact scenarios, and the room that each limit has. Arrays are [scenario, element]."""

    def __init__(
        self,
        network: Network,
        conditions: Conditions,
        point: Point,
        settings: FlowSettings,
        set_points: Point | None,
    ) -> None:
        """`set_points` are as the power flow took them: None is the schedule."""
        self.network, self.conditions, self.point = network, conditions, point
        branches, gens, base = network.branches, network.gens, network.base_mva
        on, self.y = in_service(network, conditions), admittances(network)
        self.closed = np.broadcast_to(on.branches, (len(point), len(branches)))
        ends = branches.from_bus, branches.to_bus
        powers = end_powers(self.y, *ends, np.radians(point.va), point.vm)
        self.at_from, self.at_to = (power * self.closed for power in powers)
        weights = end_weights(branches.rated_vm, *ends, point.vm)
        at_from, at_to = np.abs(self.at_from), np.abs(self.at_to)
        self.is_turned = at_to * weights[1] > at_from * weights[0]  # its to end is the heavier
        weight = np.where(self.is_turned, weights[1], weights[0])
        self.per_rating = self.closed * base * weight / branch_ratings(network, conditions)
        self.loading = np.where(self.is_turned, at_to, at_from) * self.per_rating
        self.values = limited_values(network, point.va, point.vm, self.loading)
        self.rise, self.fall = self._room(settings)

        self.running = np.broadcast_to(on.gens & ~gens.is_load, point.pg.shape)
        self.regulates = self.running & (network.buses.kind[gens.bus] != BusKind.LOAD)
        least, most = output_limits(network, conditions)
        p_room = np.array([most - point.pg, point.pg - least]) / base
        q_room = np.array([gens.qmax - point.qg, point.qg - gens.qmin]) / base
        if not settings.q_limits:
            q_room[:] = np.inf
        is_past = np.minimum(p_room, q_room).min(axis=0) < -settings.unit_tolerance
        self.breaks_unit_limit = (is_past & self.running).any(axis=1)
        self.up, self.down = self.running * p_room.clip(0, WIDEST)
        self.supply, self.absorb = self.regulates * q_room.clip(0, WIDEST)
        self.holds = np.minimum(*map(self.at_buses, (self.supply, self.absorb))) > AT_Q_LIMIT
        is_slack = np.broadcast_to(slack_buses(network, conditions), self.holds.shape)
        self.holds_past_limits = is_slack & (not settings.limits_reference)
        self.picks_up = self.running & (is_slack[:, gens.bus] | (settings.slack == "shared"))
        self.settings, self.set_vm = settings, (set_points or schedule(network, conditions)).vm
        self.sources = self._sources(self.set_vm)

    def at_buses(self, of_units: np.ndarray) -> Floats:
        return by_bus(self.network, self.network.gens.bus, of_units)

    def _sources(self, set_vm: Floats) -> Floats:
        """[4, scenario, bus]: the room to supply and to absorb, and the band that u is kept in."""
        network, vm = self.network, np.maximum(self.point.vm, NO_VOLTAGE)
        supply, absorb = self.at_buses(self.supply), self.at_buses(self.absorb)
        gap = np.where(self.holds, 0, set_vm / vm - 1)
        # A unit at a limit, with its voltage on the wrong side, stays there in the power flow too.
        responds = np.where(supply > absorb, gap, -gap) < AT_Q_LIMIT
        gap = np.where(supply > absorb, np.minimum(gap, 0), np.maximum(gap, 0))
        found = np.array([supply * responds, absorb * responds, gap, gap])
        shunts = network.shunts
        on = shunts_in_service(network, self.conditions) & shunts.is_switched
        row, shunt = np.nonzero(on & (self.at_buses(self.regulates)[:, shunts.bus] == 0))
        if len(row):
            cell, bs = (row, shunts.bus[shunt]), shunts.bs[shunt]
            if self.point.bs is not None:
                bs = np.where(np.isnan(given := self.point.bs[row, shunt]), bs, given)
            for part, room in enumerate((shunts.bmax[shunt] - bs, bs - shunts.bmin[shunt])):
                np.add.at(found[part], cell, room.clip(0) * vm[cell] ** 2 / network.base_mva)
            found[2][cell] = np.minimum(shunts.vlow[shunt] / vm[cell] - 1, 0)
            found[3][cell] = np.maximum(shunts.vhigh[shunt] / vm[cell] - 1, 0)
        return found

    def _room(self, settings: FlowSettings) -> tuple[Floats, Floats]:
        buses, branches, vm = self.network.buses, self.network.branches, self.point.vm
        lead = self.values[:, len(branches) : 2 * len(branches)]
        step = (settings.max_voltage_change_pct or np.inf) / 100 * np.maximum(vm, 1e-9)
        step[:, self.network.is_star] = np.inf
        up, down = (
            step if x is None else np.minimum(step, x) for x in (buses.max_rise, buses.max_drop)
        )
        rise = [
            1 + settings.tolerance_pct / 100 - self.loading,
            np.radians(branches.angmax + settings.angle_tolerance) - lead,
            np.minimum(buses.vmax + settings.voltage_tolerance - vm, up),
        ]
        fall = [
            np.full(self.loading.shape, np.inf),
            lead - np.radians(branches.angmin - settings.angle_tolerance),
            np.minimum(vm - buses.vmin + settings.voltage_tolerance, down),
        ]
        counts = np.hstack([self.per_rating > 0, self.closed, vm > 0])
        return np.where(counts, np.hstack(rise), np.inf), np.where(counts, np.hstack(fall), np.inf)
