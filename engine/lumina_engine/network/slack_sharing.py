"""The shared slack: running units make up a gap between generation and load, each by its room."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.islands import island_totals, islands_by_row
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point

_UNLIMITED_MW = 1e6


def room(network: Network, conditions: Conditions, pg: Floats) -> tuple[Floats, Floats]:
    """The MW by which each running unit can rise, and fall. Dispatchable loads take no part."""
    least, most = np.clip(output_limits(network, conditions), -_UNLIMITED_MW, _UNLIMITED_MW)
    takes_part = in_service(network, conditions).gens & ~network.gens.is_load
    return np.maximum(most - pg, 0) * takes_part, np.maximum(pg - least, 0) * takes_part


def share_out(
    network: Network,
    conditions: Conditions,
    pg: Floats,
    extra_mw: Floats,
    among: Bools | None = None,
) -> Floats:
    """The dispatch with each row's `extra_mw` added, as far as there is room `among` its units."""
    up, down = room(network, conditions, pg)
    usable = np.where(extra_mw[:, None] > 0, up, down) * (True if among is None else among)
    return pg + usable * _used(extra_mw, usable.sum(axis=1))[:, None]


def picked_up(network: Network, conditions: Conditions, intact: Point) -> Point:
    """The intact dispatch, with each island's lost generation or load made up. Ignores losses."""
    on, bus = in_service(network, conditions), network.gens.bus
    island, pg = islands_by_row(network, conditions), intact.pg * on.gens
    demand = conditions.pd * network.bus_on
    losses = (intact.pg.sum(axis=1) - demand.sum(axis=1))[:, None]
    # Each island carries the intact losses in proportion to its generation.
    share = pg / np.maximum(pg.sum(axis=1, keepdims=True), 1e-9)
    gap = island_totals(island, demand * on.buses) + island_totals(island, losses * share - pg, bus)
    up, down = room(network, conditions, pg)
    usable = np.where(gap[island[:, bus]] > 0, up, down)
    used = _used(gap, island_totals(island, usable, bus))
    return replace(intact, pg=pg + usable * used[island[:, bus]])


def _used(gap: Floats, room: Floats) -> Floats:
    return np.clip(gap / np.maximum(room, 1e-9), -1, 1)
