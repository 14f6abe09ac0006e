"""What becomes of the small islands, with both units and load, that outages split off.

That needs no estimate. The islands of all the outages are solved together, in one small power flow.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lumina_engine.arrays import Bools
from lumina_engine.network.islands import islands_by_row, meet_their_load
from lumina_engine.network.model import Network
from lumina_engine.network.parts import Parts
from lumina_engine.network.physics import in_service
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.intact_state import IntactState
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family

MOST_BUSES = 50


class Fates(NamedTuple):
    """[scenario, outage]. An island may have neither: it breaks a limit, or was not looked at."""

    dies: Bools
    holds_its_limits: Bools


class SplitIslands:
    """Thread-safe. It serves any network that has the branches and units of this one."""

    def __init__(self, network: Network, separated: csr_array) -> None:
        """`separated` is [outage, bus]: what each parts from the grid by opening one branch."""
        buses, dc = np.arange(len(network.buses)), network.dc_lines
        has_unit = separated @ np.isin(buses, network.gens.bus) > 0
        has_converter = separated @ np.isin(buses, np.r_[dc.from_bus, dc.to_bus]) > 0
        has_load = separated @ (network.buses.pd > 0) > 0
        is_small = separated.sum(axis=1) <= MOST_BUSES
        self._outage = np.flatnonzero(has_unit & has_load & is_small & ~has_converter)
        self._members, self._count = separated[self._outage], separated.shape[0]
        self._prepared = lru_cache(maxsize=1)(self._prepare)

    def fates(self, intact: IntactState) -> Fates:
        fates = Fates(*np.zeros((2, len(intact.point), self._count), dtype=bool))
        if not len(self._outage):
            return fates
        parts, flow = self._prepared(intact.network, intact.settings)
        network, conditions = parts.network, parts.conditions(intact.conditions)
        branches, shunts = network.branches, network.shunts
        is_whole = ~parts.any(intact.point.vm[:, parts.bus] == 0)
        is_whole &= ~parts.any(
            ~intact.closed[:, parts.branch] & network.branch_on, branches.from_bus
        )
        island = islands_by_row(network, conditions)
        stays = meet_their_load(network, conditions, island)[island]
        stays &= in_service(network, conditions).buses & is_whole[:, parts.part]
        lives = parts.any(stays)
        fates.dies[:, self._outage] = is_whole & ~lives
        if lives.any():
            set_points = parts.point(replace(intact.point, vm=intact.set_vm))
            after = flow.solve(replace(conditions, bus_on=stays), set_points)
            first = 2 * len(intact.network.branches)
            moved = after.point.vm - intact.point.vm[:, parts.bus]
            rise, fall = (room[:, first + parts.bus] for room in (intact.rise, intact.fall))
            breaks = ~((moved <= rise) & (-moved <= fall))
            broken = after.summary.violated
            for families, bus in (
                ((Family.THERMAL, Family.ANGLE), branches.from_bus),
                ((Family.GEN_P, Family.GEN_Q), network.gens.bus),
                ((Family.P_BALANCE, Family.Q_BALANCE), np.arange(len(parts.bus))),
            ):
                own = np.isin(broken.family, families)
                breaks[broken.row[own], bus[broken.element[own]]] = True
            # After an outage, a switched shunt starts from where the intact grid left it.
            breaks[:, shunts.bus[shunts.is_switched]] = True
            fates.holds_its_limits[:, self._outage] = lives & ~parts.any(breaks)
        return fates

    def _prepare(self, network: Network, settings: FlowSettings) -> tuple[Parts, PowerFlow]:
        parts = Parts(network, self._members)
        return parts, PowerFlow(Circuit(parts.network, True), settings)
