"""Which buses hang together, and which an outage cuts off."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lumina_engine.arrays import Bools, Ints
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.physics import by_bus, in_service
from lumina_engine.network.state import Conditions


def islands(network: Network, closed: Bools | None = None) -> Ints:
    """The number of each bus's AC island, with these branches closed (default: the case's)."""
    closed = network.branch_on if closed is None else closed
    ends = network.branches.from_bus[closed], network.branches.to_bus[closed]
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(network.buses),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def bridges(network: Network) -> Bools:
    """The branches whose loss alone splits the grid."""
    import networkx

    ends = np.c_[network.branches.from_bus, network.branches.to_bus].tolist()
    graph = networkx.MultiGraph([ends[row] for row in np.flatnonzero(network.branch_on)])
    found = set(map(frozenset, networkx.bridges(graph)))
    return network.branch_on & np.array([frozenset(pair) in found for pair in ends], dtype=bool)


def cut_off(network: Network, opened: Sequence[int] | Ints) -> Ints:
    """The buses that lose supply when these branches open.

    Of each island that splits, the part with generation and the most buses stays energised.
    """
    closed = network.branch_on.copy()
    closed[np.asarray(opened, dtype=int)] = False
    before, after = islands(network), islands(network, closed)
    size = np.bincount(after)
    supplied = np.isin(np.arange(len(size)), after[network.gens.bus[_can_supply(network)]])
    main = _best_of_each(before, (size + supplied * len(after))[after][None])[0]
    return np.flatnonzero(~np.isin(after, after[main]))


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


def slack_buses(network: Network, conditions: Conditions) -> Bools:
    """[1 or scenario, bus]: the bus of each island that takes up any imbalance in a power flow.

    That is its reference bus if a unit runs there, else its running bus of greatest capacity.
    """
    on, gens = in_service(network, conditions), network.gens
    running = on.gens & ~gens.is_load
    capacity = by_bus(network, gens.bus, running * (1 + np.clip(gens.pmax, 0, 1e6)))
    preferred = (capacity > 0) & (network.buses.kind == BusKind.REFERENCE)
    return (
        preferred | _best_of_each(islands(network), capacity + 1e12 * preferred + on.buses)
    ) & on.buses


def _can_supply(network: Network) -> Bools:
    return network.gen_on & (network.gens.pmax > 0)


def _best_of_each(group: Ints, merit: np.ndarray) -> Bools:
    """In each row, marks the first bus of greatest merit in every group."""
    best = np.zeros(merit.shape, dtype=bool)
    order = np.argsort(group, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        best[np.arange(len(merit)), members[merit[:, members].argmax(axis=1)]] = True
    return best
