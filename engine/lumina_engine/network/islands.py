"""Which buses hang together, which stay energised when the grid splits, and who balances them."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, depth_first_order

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import by_bus, in_service, output_limits
from lumina_engine.network.state import Conditions

_OF_CASE: WeakKeyDictionary[Network, Ints] = WeakKeyDictionary()


def components(size: int, start: Ints, end: Ints) -> Ints:
    """The number of each vertex's connected component, in a graph with these edges."""
    graph = coo_array((np.ones(len(start)), (start, end)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def islands(network: Network, closed: Bools | None = None) -> Ints:
    """The number of each bus's AC island, with these branches closed (default: the case's)."""
    if closed is None:
        if network not in _OF_CASE:
            _OF_CASE[network] = islands(network, network.branch_on)
        return _OF_CASE[network].copy()
    branches = network.branches
    return components(len(network.buses), branches.from_bus[closed], branches.to_bus[closed])


def islands_by_row(network: Network, conditions: Conditions) -> Ints:
    """[scenario, bus]: the number of each bus's island. No two scenarios share a number."""
    closed, branches = in_service(network, conditions).branches, network.branches
    if len(closed) == 1:
        island = islands(network, None if (closed == network.branch_on).all() else closed[0])
        return island + (island.max() + 1) * np.arange(len(conditions))[:, None]
    from lumina_engine.network.union_find import islands_of_rows

    ends = (np.array(end, dtype=np.int64) for end in (branches.from_bus, branches.to_bus))
    return islands_of_rows(len(network.buses), *ends, np.ascontiguousarray(closed))


def island_totals(island: Ints, values: np.ndarray, bus: Ints | slice = slice(None)) -> Floats:
    """Sums [1 or scenario, element] values over each of `islands_by_row`'s islands."""
    at = island[:, bus]
    weights = np.broadcast_to(values, at.shape).ravel()
    return np.bincount(at.ravel(), weights, island.max(initial=0) + 1).astype(float)


class Bridges(NamedTuple):
    """Opening branch `k` alone parts the buses `order[first[k]:last[k]]` from their island."""

    order: Ints
    first: Ints
    last: Ints


def bridges(network: Network, closed: Bools) -> Bridges:
    """From a depth-first tree: a branch is a bridge if nothing else leaves the subtree below it."""
    size, branches = len(network.buses), network.branches
    roots = np.unique(islands(network, closed), return_index=True)[1]
    start = np.r_[branches.from_bus[closed], np.full(len(roots), size)]
    end = np.r_[branches.to_bus[closed], roots]
    graph = coo_array((np.ones(len(start)), (start, end)), shape=(size + 1, size + 1))
    order, parent = depth_first_order(graph.tocsr(), size, directed=False)
    place = np.argsort(order)
    above, subtree_end = place[parent[order[1:]]].tolist(), list(range(1, size + 2))
    for vertex in range(size, 0, -1):
        subtree_end[above[vertex - 1]] = max(subtree_end[above[vertex - 1]], subtree_end[vertex])
    upper, lower = np.sort([place[branches.from_bus], place[branches.to_bus]], axis=0)
    last = np.array(subtree_end)[lower]
    rising = np.bincount(lower, closed, size + 1) - np.bincount(upper, closed, size + 1)
    leaving = np.r_[0, np.cumsum(rising)]
    is_bridge = (
        closed & (parent[order[lower]] == order[upper]) & (leaving[last] - leaving[lower] == 1)
    )
    return Bridges(order.astype(np.int64), lower, np.where(is_bridge, last, lower))


def energised(network: Network, conditions: Conditions, island: Ints) -> Bools:
    """[1 or scenario, bus]: in service, in an island fed by a unit, DC line or negative load."""
    on, dc = in_service(network, conditions), network.dc_lines
    if not island.any() and (on.gens & ~network.gens.is_load).any(axis=1).all():
        return on.buses
    fed = np.zeros((len(conditions), island.max() + 1), dtype=bool)
    for bus, feeds in (
        (network.gens.bus, on.gens & ~network.gens.is_load),
        (dc.from_bus, on.dc_lines),
        (dc.to_bus, on.dc_lines),
        (np.arange(len(island)), conditions.pd < 0),
    ):
        rows, elements = np.nonzero(np.broadcast_to(feeds, (len(fed), len(bus))))
        fed[rows, island[bus[elements]]] = True
    return on.buses & (fed[:1] if (fed == fed[:1]).all() else fed)[:, island]


def de_energise(network: Network, conditions: Conditions) -> tuple[Conditions, Floats]:
    """The scenarios with `bus_on` set for what their open elements cut off, and the MW lost.

    Of each island of the case, the largest part with generation stays energised. Another part stays
    only if it has load, and its running units can meet that load within their MW limits. A part
    that has lost all its `grid_forming` units does not, unless a DC line feeds it. Load that the
    case itself leaves without a source is lost too.
    """
    whole, part = islands(network), islands_by_row(network, conditions)
    stays = np.broadcast_to(in_service(network, conditions).buses, part.shape).copy()
    forming = island_totals(part, grid_forming(network, conditions), network.gens.bus)
    is_split = part.max(axis=1) - part[:, 0] > whole.max()
    if (split := np.flatnonzero(is_split | (stays & (forming == 0)[part]).any(axis=1))).size:
        stays[split] &= _surviving(network, take(conditions, split), whole)
    live = stays & energised(network, replace(conditions, bus_on=stays), whole)
    row, bus = np.nonzero(network.bus_on & ~live)
    # A negative load is generation: losing it does not offset customers cut off.
    lost = np.bincount(row, np.maximum(conditions.pd[row, bus], 0), len(conditions))
    return replace(conditions, bus_on=live), lost.astype(float)


def meet_their_load(network: Network, conditions: Conditions, part: Ints) -> Bools:
    """Of each of `islands_by_row`'s islands: it has load, which its own units can serve."""
    bus, limits = network.gens.bus, output_limits(network, conditions)
    least, most = (island_totals(part, np.clip(mw, -1e9, 1e9), bus) for mw in limits)
    generates = island_totals(part, grid_forming(network, conditions), bus) > 0
    load, has_load = island_totals(part, conditions.pd), island_totals(part, conditions.pd > 0) > 0
    return generates & has_load & (least <= load) & (load <= most)


def _surviving(network: Network, conditions: Conditions, whole: Ints) -> Bools:
    part, bus = islands_by_row(network, conditions), network.gens.bus
    stays = meet_their_load(network, conditions, part)
    generates = island_totals(part, grid_forming(network, conditions), bus) > 0
    merit = island_totals(part, in_service(network, conditions).buses) + len(whole) * generates
    origin = whole + (whole.max() + 1) * np.arange(len(conditions))[:, None]
    stays[part[best_of_each(origin, merit[part])]] = True
    on, dc = in_service(network, conditions).dc_lines, network.dc_lines
    generates |= island_totals(part, np.tile(on, 2), np.r_[dc.from_bus, dc.to_bus]) > 0
    in_case = island_totals(whole[None], grid_forming(network, Conditions.of(network)), bus)
    return np.asarray(stays[part] & (generates[part] | (in_case == 0)[whole]))


def grid_forming(network: Network, conditions: Conditions) -> Bools:
    """[1 or scenario, unit]: it produces MW, and can move its MW or MVAr. Static ones cannot."""
    least, most = output_limits(network, conditions)
    return np.asarray((most > 0) & ((least < most) | (network.gens.qmin < network.gens.qmax)))


def slack_buses(network: Network, conditions: Conditions, island: Ints | None = None) -> Bools:
    """[scenario, bus]: the one bus of each island that is its reference in a power flow.

    That is its first reference bus with a running unit, else its running bus of greatest capacity.
    """
    on, gens = in_service(network, conditions), network.gens
    running = on.gens & ~gens.is_load
    capacity = by_bus(network, gens.bus, running * (1 + np.clip(gens.pmax, 0, 1e6)))
    merit = capacity + 1e9 * (capacity > 0) * (network.buses.kind != BusKind.LOAD)
    merit = merit + 1e10 * (by_bus(network, gens.bus, running & (gens.qmin < gens.qmax)) > 0)
    merit = np.where((capacity > 0) & (network.buses.kind == BusKind.REFERENCE), 1e12, merit)
    merit[:, stand_in_slack_buses(network)] += 0.5
    island = islands_by_row(network, conditions) if island is None else island
    return best_of_each(island, merit) & on.buses


def stand_in_slack_buses(network: Network) -> Ints:
    """Where an island with no running unit may have its reference."""
    is_reference, dc = network.buses.kind == BusKind.REFERENCE, network.dc_lines
    return np.r_[dc.from_bus, dc.to_bus, np.flatnonzero(is_reference | (network.buses.pd < 0))]


def best_of_each(group: Ints, merit: np.ndarray) -> Bools:
    """Marks the first entry of greatest merit in every group. No group spans two rows."""
    merit, best = np.broadcast_to(merit, group.shape), np.zeros(group.shape, dtype=bool)
    is_whole = (group == group[:, :1]).all(axis=1)
    best[is_whole, merit[is_whole].argmax(axis=1)] = True
    if not is_whole.all():
        group, merit = group[~is_whole].ravel(), merit[~is_whole].ravel().astype(float)
        highest, chosen = np.full(group.max() + 1, -np.inf), np.zeros(len(group), dtype=bool)
        np.maximum.at(highest, group, merit)
        tied = np.flatnonzero(merit == highest[group])
        chosen[tied[np.unique(group[tied], return_index=True)[1]]] = True
        best[~is_whole] = chosen.reshape(best[~is_whole].shape)
    return best
