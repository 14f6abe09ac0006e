"""A grid as a typed graph. A bus's load and shunt are part of its node."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.network.model import Network
from lumina_engine.surrogate.ops import Attention, Ops

NODE_TYPES = ("bus", "gen")
# Each relation's source and target types. A branch gives an edge in each direction.
RELATIONS = {
    "line": ("bus", "bus"),
    "transformer": ("bus", "bus"),
    "feeds": ("gen", "bus"),
    "hosts": ("bus", "gen"),
}


class Edges(NamedTuple):
    source: Ints
    target: Ints
    element: Ints  # the branch or unit behind each edge
    attend: Attention


class Graph:
    """Its relations are those that it has edges of."""

    def __init__(self, ends: dict[str, tuple[Ints, Ints, Ints]], ops: Ops) -> None:
        self.ops = ops
        self.edges = {
            relation: Edges(source, target, element, ops.attention(source, target))
            for relation, (source, target, element) in ends.items()
            if len(source)
        }

    @classmethod
    def of(cls, network: Network, ops: Ops) -> "Graph":
        return cls(edge_ends(network), ops)


def edge_ends(network: Network) -> dict[str, tuple[Ints, Ints, Ints]]:
    """Each relation's sources, targets and elements. A branch's edge from its from bus is first."""
    branches, bus = network.branches, network.gens.bus
    units = np.arange(len(bus))
    ends = {"feeds": (units, bus, units), "hosts": (bus, units, units)}
    is_line = (branches.ratio == 0) & (branches.shift == 0)
    for relation, chosen in (("line", is_line), ("transformer", ~is_line)):
        rows = np.flatnonzero(chosen & network.branch_on)
        near, far = branches.from_bus[rows], branches.to_bus[rows]
        ends[relation] = np.r_[near, far], np.r_[far, near], np.r_[rows, rows]
    return ends


def degrees(network: Network) -> Ints:
    """The number of closed branches at each bus."""
    branches, on = network.branches, network.branch_on
    ends = np.r_[branches.from_bus[on], branches.to_bus[on]]
    return np.bincount(ends, minlength=len(network.buses))


def hubs(network: Network) -> Ints:
    """The buses whose degree is above that of nine in ten."""
    degree = degrees(network)
    return np.flatnonzero(degree > np.quantile(degree, 0.9))
