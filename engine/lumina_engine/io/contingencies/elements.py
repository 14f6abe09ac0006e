"""Finds a case's elements by their buses and ids. A failure is an `InputError` without a place."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from lumina_engine.errors import InputError
from lumina_engine.network.labels import branch_buses, bus_name, compact_id
from lumina_engine.network.model import Network, Texts
from lumina_engine.wording import quoted, some

ById = dict[str, int]


class Elements:
    """Where a case has no ids, the elements in one place count 1, 2, ... in the case's order."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def bus(self, text: str) -> int:
        """A bus's number, from that or from its name. PSS/E puts the kV after the name."""
        if text.isdecimal() and len(text) < 20 and int(text) in self.bus_rows:
            return int(text)
        found = self._named.get(_spaced(text), [])
        if not found and (parts := re.fullmatch(r"(.+?) *([0-9]+\.?[0-9]*)", _spaced(text))):
            kv = self.network.buses.base_kv
            found = [
                row
                for row in self._named.get(parts[1], [])
                if abs(kv[row] - float(parts[2])) < 0.05
            ]
        numbers = self.network.buses.number[found]
        if len(numbers) > 1:
            raise InputError(
                f"Buses {some(numbers)} are all named {quoted(text)}.", "Give the number."
            )
        if not len(numbers):
            raise InputError(f"The case has no bus {text if text.isdecimal() else quoted(text)}.")
        return int(numbers[0])

    def branch(self, buses: Sequence[int], circuit: str = "") -> tuple[int, ...]:
        """One row, or the legs of a three-winding transformer."""
        place = f"between buses {' and '.join(map(str, buses))}"
        row = _chosen(self._branches.get(tuple(sorted(buses))), circuit, "branch", place, "circuit")
        return self.network.whole(row)

    def gen(self, bus: int, unit: str = "") -> int:
        return _chosen(self._gens.get(bus), unit, "generator", f"at bus {bus}", "unit")

    def shunts(self, bus: int, identifier: str = "") -> tuple[int, ...]:
        """Without an id, all at the bus."""
        there = self._shunts.get(bus)
        if there and not identifier:
            return tuple(there.values())
        return (_chosen(there, identifier, "shunt", f"at bus {bus}", "shunt"),)

    @cached_property
    def bus_rows(self) -> dict[int, int]:
        return {number: row for row, number in enumerate(self.network.buses.number.tolist())}

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        named = defaultdict(list)
        for row in range(len(self.network.buses.name or ())):
            named[_spaced(bus_name(self.network, row))].append(row)
        return named

    @cached_property
    def _branches(self) -> dict[Hashable, ById]:
        network = self.network
        firsts = (row for row in range(len(network.branches)) if network.whole(row)[0] == row)
        places = ((row, tuple(sorted(branch_buses(network, row)))) for row in firsts)
        return _by_place(places, network.branches.circuit)

    @cached_property
    def _gens(self) -> dict[Hashable, ById]:
        gens = self.network.gens
        return _by_place(enumerate(self.network.buses.number[gens.bus].tolist()), gens.id)

    @cached_property
    def _shunts(self) -> dict[Hashable, ById]:
        shunts = self.network.shunts
        return _by_place(enumerate(self.network.buses.number[shunts.bus].tolist()), shunts.id)


def _spaced(text: str) -> str:
    return " ".join(text.casefold().split())


def _by_place(places: Iterable[tuple[int, Hashable]], ids: Texts | None) -> dict[Hashable, ById]:
    found: dict[Hashable, ById] = defaultdict(dict)
    for row, place in places:
        found[place][compact_id(ids, row).upper() or str(len(found[place]) + 1)] = row
    return found


def _chosen(there: ById | None, identifier: str, noun: str, place: str, id_noun: str) -> int:
    if not there:
        raise InputError(f"The case has no {noun} {place}.")
    if not identifier and len(there) == 1:
        return next(iter(there.values()))
    if (row := there.get("".join(identifier.upper().split()))) is None:
        missing = (
            f"There is no {id_noun} {quoted(identifier)}"
            if identifier
            else f"There are several {id_noun}s"
        )
        raise InputError(
            f"{missing} {place}.", f"Give one of {some(list(there))} as its {id_noun}."
        )
    return row
