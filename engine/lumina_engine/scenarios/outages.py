"""Contingencies: which elements go out together, and what that does to a batch of scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import bridges, de_energise, islands
from lumina_engine.network.labels import branch_key, gen_key
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.ragged import Ragged
from lumina_engine.scenarios.region import Region
from lumina_engine.wording import some

_REMEMBERED_TOPOLOGIES = 32


@dataclass(frozen=True)
class Contingency:
    """Elements are 0-based rows here; names count from 1, as users do."""

    name: str
    branches: tuple[int, ...] = ()
    gens: tuple[int, ...] = ()
    shunts: tuple[int, ...] = ()

    def in_words(self, branch_names: Sequence[str], gen_names: Sequence[str]) -> str:
        """What goes out, after its name if the user gave it one."""
        elements = [branch_names[row] for row in self.branches] + [gen_names[g] for g in self.gens]
        if not elements:
            return self.name
        if self.name.startswith(("branch:", "gen:")) and not self.shunts:
            return " and ".join(elements) if "+" in self.name else elements[0]
        others = len(elements) + len(self.shunts) - 1
        return f"{self.name}: {elements[0]}" + (f" and {others:,} more" if others else "")

    def to_json(self) -> dict[str, Any]:
        """Without shunts where it has none, so that the digests of stored runs still hold."""
        return {key: value for key, value in vars(self).items() if value or key != "shunts"}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Contingency":
        rows = (tuple(fields.get(kind, ())) for kind in ("branches", "gens", "shunts"))
        return cls(fields["name"], *rows)


def n_minus_one(
    network: Network, region: Region | None = None, committed: Bools | None = None
) -> list[Contingency]:
    """Each in-service branch, then each unit that runs in the case or is `committed` by a sweep."""
    region = region or Region()
    running = network.gen_on if committed is None else network.gen_on | committed
    running = running & ~network.is_star[network.gens.bus]  # the source inside an equivalent
    branches = np.flatnonzero(network.branch_on & region.branches(network))
    gens = np.flatnonzero(running & ~network.gens.is_load & region.buses(network)[network.gens.bus])
    return [
        *branch_outages(network, branches),
        *(Contingency(gen_key(network, row), gens=(row,)) for row in gens.tolist()),
    ]


def branch_outages(network: Network, rows: Ints) -> list[Contingency]:
    """One for each of these branches. A three-winding transformer goes out whole, and once."""
    wholes = dict.fromkeys(network.whole(row) for row in rows.tolist())
    inner = network.is_star[network.branches.to_bus]  # alone, such a branch is in an equivalent
    real = (legs for legs in wholes if len(legs) > 1 or not inner[legs[0]])
    closed = [tuple(leg for leg in legs if network.branch_on[leg]) for legs in real]
    return [Contingency(branch_key(network, legs[0]), legs) for legs in closed]


def outage_notes(network: Network, contingencies: Sequence[Contingency]) -> tuple[str, ...]:
    """Names the contingencies that take out a branch which is already open."""
    already_open = set(np.flatnonzero(~network.branch_on).tolist())
    idle = [one.name for one in contingencies if already_open.intersection(one.branches)]
    return (f"A branch that the case has out of service is part of {some(idle)}.",) if idle else ()


class Outages:
    """A list of contingencies on one network."""

    def __init__(self, network: Network, contingencies: Sequence[Contingency]) -> None:
        self.network = network
        self.contingencies = tuple(contingencies)
        self.branches = Ragged.of([one.branches for one in contingencies])
        self.gens = Ragged.of([one.gens for one in contingencies])
        self.shunts = Ragged.of([one.shunts for one in contingencies])
        self._separated: dict[bytes, Ragged] = {}

    def __len__(self) -> int:
        return len(self.contingencies)

    def apply(self, conditions: Conditions, which: Ints) -> tuple[Conditions, Floats]:
        """Row `i` under contingency `which[i]`, and the MW of load that each row loses.

        Loads are left as they are: `bus_on` says which of them are no longer served.
        """
        network, count = self.network, len(conditions)
        opened, tripped = self.branches.cells(which), self.gens.cells(which)
        outaged = replace(
            conditions,
            branch_on=_without(conditions.branch_on, network.branch_on, count, opened),
            gen_on=_without(conditions.gen_on, network.gen_on, count, tripped),
        )
        if len(self.shunts.items):
            shunt_on = _without(
                conditions.shunt_on, network.shunt_on, count, self.shunts.cells(which)
            )
            outaged = replace(outaged, shunt_on=shunt_on)
        return de_energise(network, outaged)

    def separated(self, closed: Bools | None = None) -> Ragged:
        """For each contingency, the buses that it parts from the larger side of their island.

        `closed` are the branches in service before it (default: the case's). Where the sides are
        equally large, both are listed. `apply` decides which of the buses stay energised.
        """
        closed = self.network.branch_on if closed is None else closed
        key = np.packbits(closed).tobytes()
        if (found := self._separated.get(key)) is None:
            if len(self._separated) >= _REMEMBERED_TOPOLOGIES:
                self._separated.clear()
            found = self._separated[key] = self._find_separated(closed)
        return found

    def _find_separated(self, closed: Bools) -> Ragged:
        network = self.network
        lists: list[list[int]] = []
        whole, (order, first, last) = islands(network, closed), bridges(network, closed)
        size, spans = np.bincount(whole).tolist(), np.c_[first, last].tolist()
        for one in self.contingencies:
            opened = [branch for branch in one.branches if closed[branch]]
            if not opened:
                lists.append([])
                continue
            buses = order[slice(*spans[opened[0]])]
            if len(opened) > 1 or (len(buses) and 2 * len(buses) >= size[whole[buses[0]]]):
                buses = _smaller_parts(network, closed, opened, whole)
            lists.append(buses.tolist())
        return Ragged.of(lists)


def _smaller_parts(network: Network, closed: Bools, opened: list[int], whole: Ints) -> Ints:
    """The buses outside the one largest part of their island, once these branches open."""
    closed = closed.copy()
    closed[opened] = False
    part = islands(network, closed)
    size, largest = np.bincount(part)[part], np.zeros(len(whole), dtype=np.int64)
    np.maximum.at(largest, whole, size)
    is_largest = size == largest[whole]
    is_tied = np.bincount(whole, is_largest, len(whole)) > largest
    return np.flatnonzero(~is_largest | is_tied[whole])


def _without(status: Bools | None, in_case: Bools, count: int, cells: tuple[Ints, Ints]) -> Bools:
    status = np.tile(in_case, (count, 1)) if status is None else status.copy()
    status[cells] = False
    return status
