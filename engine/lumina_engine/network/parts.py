"""Copies of some parts of a network, side by side as the islands of one smaller network."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lumina_engine.arrays import Bools, Ints, Record, take
from lumina_engine.network.model import DcLines, Network
from lumina_engine.network.state import Conditions, Point

_OF_GENS = "pmax", "gen_on", "pmin", "pg", "vg", "qg"
_OF_BRANCHES = "branch_on", "rating"


class Parts:
    """Parts may overlap. Each has the branches between its own buses, and no DC line."""

    def __init__(self, network: Network, members: csr_array) -> None:
        """`members` is [part, bus]."""
        self.count = members.shape[0]
        self.part, self.bus = (x.astype(np.int64) for x in members.nonzero())
        place = csr_array((np.arange(len(self.bus)) + 1, (self.part, self.bus)), members.shape)

        def copies(*buses: Ints) -> tuple[Ints, list[Ints]]:
            """The elements whose buses are all in one part, and the copies of those buses."""
            ends = [place[:, bus] for bus in buses]
            part, element = ends[0].multiply(ends[-1]).nonzero()
            return element, [end[part, element] - 1 if len(part) else part for end in ends]

        self.gen, (gen_bus,) = copies(network.gens.bus)
        self.shunt, (shunt_bus,) = copies(network.shunts.bus)
        self.branch, (start, end) = copies(network.branches.from_bus, network.branches.to_bus)
        self.network = Network(
            network.name,
            network.base_mva,
            replace(_unnamed(network.buses, self.bus), number=np.arange(len(self.bus)) + 1),
            replace(_unnamed(network.gens, self.gen), bus=gen_bus),
            replace(_unnamed(network.branches, self.branch), from_bus=start, to_bus=end),
            DcLines.none(),
            listed_shunts=replace(_unnamed(network.shunts, self.shunt), bus=shunt_bus),
        )

    def conditions(self, of_whole: Conditions) -> Conditions:
        return Conditions(**{name: self._cut(name, x) for name, x in vars(of_whole).items()})

    def point(self, of_whole: Point) -> Point:
        """With the shunts as the case sets them."""
        own = (self._cut(name, getattr(of_whole, name)) for name in ("va", "vm", "pg", "qg"))
        return Point(*own, *np.empty((3, len(of_whole), 0)))

    def any(self, marked: Bools, bus: Ints | slice = slice(None)) -> Bools:
        """From [scenario, element], at these buses of the copies, to [scenario, part]."""
        found = np.zeros((len(marked), self.count), dtype=bool)
        row, element = np.nonzero(marked)
        found[row, self.part[bus][element]] = True
        return found

    def _cut(self, name: str, values: Any) -> Any:
        columns = self.gen if name in _OF_GENS else self.bus
        columns = self.branch if name in _OF_BRANCHES else columns
        columns = self.shunt if name == "shunt_on" else columns
        return None if values is None else values[:, columns]


def _unnamed(table: Record, rows: Ints) -> Record:
    """Those rows of a table, without its texts and costs."""
    dropped = (f.name for f in fields(table) if isinstance(getattr(table, f.name), tuple))
    return replace(take(table, rows), **dict.fromkeys(dropped))
