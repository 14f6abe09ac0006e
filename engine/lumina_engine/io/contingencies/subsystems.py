"""Reads a PSS/E `.sub` file, and finds the buses of what a `.con` or `.mon` statement names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.contingencies.elements import Elements
from lumina_engine.io.contingencies.statements import Statement, read_statements
from lumina_engine.network.model import Network
from lumina_engine.wording import quoted, some

SCOPE = r"(SUBSYSTEM|SYSTEM|AREA|ZONE|OWNER|KV|BUS) <word>"

_SELECTOR = r"(AREA|ZONE|OWNER|KV|BUS) <word>"
_RANGE = r"(AREA(?=S)|ZONE(?=S)|OWNER(?=S)|KV(?=RANGE)|BUS(?=ES))[A-Z]+ <number> <number>"
_ONE, _TWO = "AREA|ZONE|OWNER|KV|BUS", "AREAS|ZONES|OWNERS|KVRANGE|BUSES"
_NEXT_STATEMENT = re.compile(
    rf"(?:(?:SUBSYSTEM|SYSTEM|{_ONE}) [^ ]+|(?:{_TWO}) [^ ]+ [^ ]+"
    rf"|JOIN(?: (?!(?:{_ONE}|{_TWO}) )[^ ]+)?|END) ",
    re.IGNORECASE,
)
_SUPPORTED = "A subsystem is made of AREA, ZONE, OWNER, BUS, KV, their ranges, and JOIN groups."
_KV_ROUNDING = 1e-3


class Subsystems:
    def __init__(self, network: Network, file: Path | str | None = None) -> None:
        path = expanded(file) if file else None
        self.network, self.elements, self._path = network, Elements(network), path
        self._named: dict[str, Bools] = {}
        statements = _one_by_one(read_statements(path)) if path else iter(())
        for statement in statements:
            if found := statement.match(r"(?:SUB)?SYSTEM <word>"):
                if found[0].upper() in self._named:
                    raise statement.error(
                        f"Subsystem {quoted(found[0])} is defined twice.", "Rename one."
                    )
                self._named[found[0].upper()] = self._members(statement, statements, joined=False)
            elif not statement.means("END"):
                raise statement.unsupported("Start each subsystem with SUBSYSTEM and its name.")

    def buses(self, kind: str, value: str) -> Bools:
        """The buses of a `SCOPE`."""
        if not kind.upper().endswith("SYSTEM"):
            inside = self._selected(kind.upper(), value, value)
        elif self._path is None:
            raise InputError(
                f"Subsystem {quoted(value)} is not defined.", "Add --subsystems FILE.sub."
            )
        elif (named := self._named.get(value.upper())) is None:
            problem = f"{self._path.name} has no subsystem {quoted(value)}."
            raise InputError(
                problem, f"It has {some([quoted(name) for name in self._named]) or 'none'}."
            )
        else:
            inside = named
        if not inside.any():
            raise InputError(f"No bus of the case is in {kind.lower()} {quoted(value)}.")
        return inside

    def branches(self, inside: Bools, ties: bool = False) -> Bools:
        """Those with every end inside, or else the ties: those with some ends inside."""
        network = self.network
        start, end = network.branches.from_bus, network.branches.to_bus
        legs, count = network.is_star[end], len(inside)
        windings = np.bincount(end, legs, count)[end]
        within = np.bincount(end, legs & inside[start], count)[end]
        every = np.where(legs, within == windings, inside[start] & inside[end])
        return ~every & np.where(legs, within > 0, inside[start] | inside[end]) if ties else every

    def low_voltage_windings(self, inside: Bools) -> Bools:
        """The legs of the three-winding transformers whose bus of least kV is inside."""
        network, found = self.network, np.zeros(len(self.network.branches), bool)
        for row, legs in network.windings.items():
            buses = network.branches.from_bus[list(legs)]
            found[row] = inside[buses[network.buses.base_kv[buses].argmin()]]
        return found

    def _members(self, opening: Statement, statements: Iterator[Statement], joined: bool) -> Bools:
        """Selectors add up. Within a JOIN, a bus must meet one selector of each kind."""
        kinds: dict[str, Bools] = {}
        groups = np.zeros(len(self.network.buses), bool)
        for statement in statements:
            if statement.means("END"):
                chosen = (np.all if joined and kinds else np.any)(list(kinds.values()), axis=0)
                return np.asarray(groups | chosen)
            if not joined and statement.means(r"JOIN(?: <word>)?"):
                groups |= self._members(statement, statements, joined=True)
            elif found := statement.match("BUS <word>"):  # there may be tens of thousands
                with statement.blamed():
                    row = self.elements.bus_rows[self.elements.bus(found[0])]
                kinds.setdefault("BUS", np.zeros(len(groups), bool))[row] = True
            elif found := statement.match(_RANGE) or statement.match(_SELECTOR):
                kind, low, high = found[0].upper(), found[1], found[-1]
                with statement.blamed():
                    kinds[kind] = kinds.get(kind, False) | self._selected(kind, low, high)
            else:
                raise statement.unsupported(_SUPPORTED)
        raise opening.error("This is never closed.", "Add END after its last line.")

    def _selected(self, kind: str, low: str, high: str) -> Bools:
        buses = self.network.buses
        if kind == "BUS" and low == high:
            low = high = str(self.elements.bus(low))
        owner = np.ones(len(buses)) if buses.owner is None else buses.owner
        columns = {"AREA": buses.area, "ZONE": buses.zone, "OWNER": owner, "BUS": buses.number}
        values = columns.get(kind, buses.base_kv)
        try:
            least, most = float(low) - _KV_ROUNDING, float(high) + _KV_ROUNDING
        except ValueError:
            raise InputError(f"{kind} needs a number, not {quoted(low)}.") from None
        if not least < most:
            raise InputError("This range runs from high to low.", "Swap its ends.")
        return np.asarray((values >= least) & (values <= most) & ~self.network.is_star)


def _one_by_one(statements: Iterator[Statement]) -> Iterator[Statement]:
    """Several may share a line, as in `SUBSYSTEM WEST AREA 5 END`."""
    for statement in statements:
        parts = [part.strip() for part in _NEXT_STATEMENT.findall(f"{statement.text} ")]
        is_whole = " ".join(parts) == statement.text
        yield from (replace(statement, text=part) for part in parts) if is_whole else [statement]
