"""Who makes up for the generation, or the load, that an outage takes away."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, take
from lumina_engine.network.islands import islands, slack_buses
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point

_UNLIMITED_MW = 1e6


def picked_up(network: Network, conditions: Conditions, intact: Point) -> Point:
    """The intact dispatch, with what each row's outage takes away made up within the units' limits.

    The slack bus's units go first, as in any power flow. Left to take it all, they would pass their
    own limits and overload the branches beside them. So the island's other running units share the
    rest, each in proportion to its room.
    """
    on = in_service(network, conditions)
    loses = ((intact.pg != 0) & ~on.gens).any(axis=1) | (network.bus_on & ~on.buses).any(axis=1)
    rows, pg = np.flatnonzero(loses), intact.pg.copy()
    if len(rows):
        pg[rows] = _balanced(network, take(conditions, rows), pg[rows])
    return replace(intact, pg=pg)


def _balanced(network: Network, conditions: Conditions, intact_mw: Floats) -> Floats:
    on, gens, island = in_service(network, conditions), network.gens, islands(network)
    pg, unsupplied = intact_mw * on.gens, conditions.pd * (network.bus_on & ~on.buses)
    least, most = np.clip(output_limits(network, conditions), -_UNLIMITED_MW, _UNLIMITED_MW)
    at_slack = slack_buses(network, conditions)[:, gens.bus]
    for number in np.unique(island[gens.bus[on.gens.any(axis=0)]]):
        inside = island[gens.bus] == number
        lacking = (intact_mw - pg) @ inside - unsupplied @ (island == number)
        room = np.where(lacking[:, None] > 0, most - pg, pg - least).clip(0)
        room *= inside & ~gens.is_load
        for group in (room * at_slack, room * ~at_slack):
            used = np.clip(lacking / np.maximum(group.sum(axis=1), 1e-9), -1, 1)
            pg += group * used[:, None]
            lacking -= group.sum(axis=1) * used
    return np.asarray(pg)
