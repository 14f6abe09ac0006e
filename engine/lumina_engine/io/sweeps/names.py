"""The case's own names for buses, areas, zones, units and branches, as a sweep may use them."""

import re
from collections.abc import Iterable, Iterator

from lumina_engine.io.sweeps.headings import ELEMENT_OF, Heading, plain, split_unit
from lumina_engine.network.labels import branch_key, gen_key
from lumina_engine.network.model import Network

# For each kind of element, the role of a column that is headed by its name alone.
USUAL_ROLES = {"bus": "pd", "area": "area", "zone": "zone", "gen": "pmax"}
_LOAD_ROLES = {"bus": "pd", "area": "area", "zone": "zone"}
# A word before or after the name gives another role.
_ROLES_BY_WORD = {role: {element: role} for role, element in ELEMENT_OF.items()} | {
    "bus": {"bus": "pd"},
    "load": _LOAD_ROLES,
    "demand": _LOAD_ROLES,
    "status": {"gen": "status", "branch": "branch"},
    "gen": {"gen": "pg"},  # as in PowerWorld's `Gen 1004 #1 MW`
}


class Names:
    """Letter case and punctuation do not matter: `10#G1` finds unit G1 at bus 10."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._indices: dict[str, dict[str, list[int]]] = {}

    def numbers(self, name: str, element: str) -> list[int]:
        """What a sweep's column calls each element of this kind that has the name."""
        if element not in self._indices:
            index = self._indices[element] = {}
            for number, text in self._named(element):
                key = name_key(text)
                if key and not key.isdigit() and number not in index.setdefault(key, []):
                    index[key].append(number)
        return self._indices[element].get(name_key(name), [])

    def headings(self, text: str) -> list[Heading]:
        """Every way to read a heading as a name, perhaps with a role and a unit."""
        name, unit = split_unit(plain(text))
        for words, stated, roles in _splits(text, name, unit):
            found = [
                Heading(
                    "qd" if role == "pd" and unit.endswith("var") else role, n, stated, named=True
                )
                for element, role in roles.items()
                for n in self.numbers(words, element)
            ]
            if found:
                return found
        return []

    def _named(self, element: str) -> Iterable[tuple[int, str]]:
        network = self._network
        if element == "bus":
            return zip(network.buses.number.tolist(), network.buses.name or (), strict=False)
        if element in ("area", "zone"):
            return (network.area_names if element == "area" else network.zone_names).items()
        if element == "gen":
            names, ids, key = network.gens.name, network.gens.id, gen_key
        else:
            names, ids, key = network.branches.name, network.branches.circuit, branch_key
        keys = [key(network, row).partition(":")[2] for row in range(len(ids or ()))]
        return [*enumerate(names or (), 1), *enumerate(keys, 1)]


def _splits(text: str, name: str, unit: str) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The name in a heading, its unit and its possible roles: the plainest reading first."""
    yield text, "", USUAL_ROLES
    yield name, unit, USUAL_ROLES
    if len(words := name_key(name).split()) > 1:
        for word, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
            yield " ".join(rest), unit, _ROLES_BY_WORD.get(word, {})


def name_key(name: str) -> str:
    """The same for all spellings of a name."""
    return " ".join(re.findall(r"[^\W_]+|%", plain(name)))
