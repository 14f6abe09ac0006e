"""Reads a PSS/E contingency description (`.con`) file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.contingencies.elements import Elements
from lumina_engine.io.contingencies.statements import Faults, Statement, block, read_statements
from lumina_engine.io.contingencies.subsystems import SCOPE, Subsystems
from lumina_engine.network.labels import gen_key, printable
from lumina_engine.scenarios.outages import Contingency, branch_outages

MAX_CONTINGENCIES = 1_000_000

_OPEN = "(?:OPEN|TRIP|DISCONNECT|REMOVE)"
_AUTOMATIC = (
    rf"(SINGLE|DOUBLE|BUSDOUBLE|PARALLEL) (BRANCH|LINE|TIE|UNIT|MACHINE)E?S? (?:IN|FROM) {SCOPE}"
    r"( 3WLOWVOLTAGE)?"
)
_IN_A_FILE = "A file may have CONTINGENCY, SINGLE, DOUBLE, BUSDOUBLE, PARALLEL and SKIP."
_IN_A_CONTINGENCY = "A contingency may open branches, windings, units, shunts and buses."


def read_con(path: Path, subsystems: Subsystems) -> list[Contingency]:
    """In the file's order. SKIP holds for every automatic statement, wherever it stands."""
    elements, statements = subsystems.elements, read_statements(path)
    entries: list[Contingency | Statement] = []
    skipped: set[int] = set()
    faults = Faults()
    for statement in statements:
        if found := statement.match(r"CONTINGENCY (.+)"):
            entries.append(_listed(printable(found[0]), statement, statements, elements, faults))
        elif statement.means(_AUTOMATIC):
            entries.append(statement)
        elif statement.means("SKIP"):
            for one in block(statement, statements):
                with faults.noted(one):
                    skipped.update(listed_branch(one, elements))
        elif not statement.means("END|BUSNAMES|BUSNUMBERS"):
            raise statement.unsupported(_IN_A_FILE)
    faults.raise_if_any()
    contingencies: dict[Contingency, None] = {}
    for entry in entries:
        made = [entry] if isinstance(entry, Contingency) else _automatic(entry, subsystems, skipped)
        contingencies |= dict.fromkeys(made)
        if len(contingencies) > MAX_CONTINGENCIES:
            raise InputError(
                f"There are over {MAX_CONTINGENCIES:,} contingencies.", "Split the file.", path
            )
    if not contingencies:
        raise InputError("The file gives no contingency for this case.", _IN_A_FILE, path)
    return list(_named_apart(contingencies))


def _listed(
    name: str, opening: Statement, rest: Iterator[Statement], elements: Elements, faults: Faults
) -> Contingency:
    actions = []
    for statement in block(opening, rest):
        if statement.means("CONTINGENCY .*"):
            raise statement.error("The contingency before this one is not closed.", "Add END.")
        action = Contingency("")
        with faults.noted(statement):
            action = _action(statement, elements)
        actions.append(action)
    if not actions:
        raise opening.error("This contingency takes nothing out.", "Delete it.")
    return _together(name, actions)


def listed_branch(statement: Statement, elements: Elements) -> tuple[int, ...]:
    """A line of a list: `FROM BUS 1 TO BUS 2 CIRCUIT 1`, or just `1 2 1`."""
    found = statement.match(r"(?:MONITOR )?(?:(?:BRANCH|LINE) )?<branch>")
    if not (found := found or statement.match(r"<word> <word>()(?: <word>)?")):
        raise statement.unsupported("List each branch as FROM BUS 1 TO BUS 2 CIRCUIT 1.")
    with statement.blamed():
        return _branch(elements, found)


def _branch(elements: Elements, found: list[str]) -> tuple[int, ...]:
    *buses, circuit = found
    return elements.branch([elements.bus(bus) for bus in buses if bus], circuit or "1")


def _action(statement: Statement, elements: Elements) -> Contingency:
    network = elements.network
    with statement.blamed():
        if found := statement.match(rf"{_OPEN} (?:BRANCH|LINE|TRANSFORMER) <branch>"):
            return Contingency("", _branch(elements, found))
        if found := statement.match(rf"{_OPEN} THREEWINDING <branch>"):  # only the first bus's
            bus = elements.bus_rows[elements.bus(found[0])]
            legs = _branch(elements, found)
            return Contingency(
                "", tuple(leg for leg in legs if network.branches.from_bus[leg] == bus)
            )
        if found := statement.match(rf"{_OPEN} (?:MACHINE|UNIT) <word> FROM BUS <word>"):
            return Contingency("", gens=(elements.gen(elements.bus(found[1]), found[0]),))
        if found := statement.match(rf"{_OPEN} (SW)?SHUNT(?: <word>)? FROM BUS <word>"):
            return Contingency("", shunts=_shunts(elements, *found))
        if found := statement.match(rf"{_OPEN} BUS <word>"):
            bus, branches = elements.bus_rows[elements.bus(found[0])], network.branches
            there = (branches.from_bus == bus) | (branches.to_bus == bus)
            units = np.flatnonzero(network.gens.bus == bus)
            opened = np.flatnonzero(there & network.branch_on)
            return Contingency("", tuple(opened.tolist()), tuple(units.tolist()))
    raise statement.unsupported(_IN_A_CONTINGENCY, "before each line of its contingency")


def _shunts(elements: Elements, switched: str, identifier: str, bus: str) -> tuple[int, ...]:
    """Without an id, all of that kind at the bus. A MATPOWER bus's one shunt is of both kinds."""
    number, ids = elements.bus(bus), elements.network.shunts.id
    if identifier:
        return elements.shunts(number, switched + identifier if ids else identifier)
    there = elements.shunts(number)
    has_kinds = any(one.startswith("SW") for one in ids or ())
    rows = [
        row
        for row in there
        if not (ids and has_kinds) or ids[row].startswith("SW") == bool(switched)
    ]
    if not rows:
        raise InputError(
            f"The case has no {'switched' if switched else 'fixed'} shunt at bus {number}."
        )
    return tuple(rows)


def _automatic(
    statement: Statement, subsystems: Subsystems, skipped: set[int]
) -> list[Contingency]:
    order, kind, scope, name, low_voltage = (
        word.upper() for word in statement.match(_AUTOMATIC) or ()
    )
    network = subsystems.network
    with statement.blamed():
        inside = subsystems.buses(scope, name)
    if kind in ("UNIT", "MACHINE"):
        rows = np.flatnonzero(network.gen_on & ~network.gens.is_load & inside[network.gens.bus])
        singles = [Contingency(gen_key(network, row), gens=(row,)) for row in rows.tolist()]
        places = [{bus} for bus in network.gens.bus[rows].tolist()]
    else:
        chosen = subsystems.branches(inside, ties=kind == "TIE")
        if low_voltage:
            chosen |= subsystems.low_voltage_windings(inside)
        chosen[list(skipped)] = False
        singles = branch_outages(network, np.flatnonzero(chosen & network.branch_on))
        ends = np.c_[network.branches.from_bus, network.branches.to_bus]
        places = [set(ends[list(one.branches)].ravel().tolist()) for one in singles]
    if order == "SINGLE":
        return singles
    groups: dict[object, list[Contingency]] = {}
    for one, buses in zip(singles, places, strict=True):
        for key in {"DOUBLE": [None], "BUSDOUBLE": sorted(buses), "PARALLEL": [frozenset(buses)]}[
            order
        ]:
            groups.setdefault(key, []).append(one)
    if (
        count := sum(len(group) * (len(group) - 1) // 2 for group in groups.values())
    ) > MAX_CONTINGENCIES:
        raise statement.error(
            f"This makes {count:,} contingencies, past the limit of {MAX_CONTINGENCIES:,}.",
            "Name a smaller subsystem.",
        )
    pairs = (pair for group in groups.values() for pair in combinations(group, 2))
    return [_together(f"{one.name}+{other.name}", [one, other]) for one, other in pairs]


def _together(name: str, parts: list[Contingency]) -> Contingency:
    kinds = zip(*((part.branches, part.gens, part.shunts) for part in parts), strict=True)
    return Contingency(name, *(tuple(sorted(set().union(*rows))) for rows in kinds))


def _named_apart(contingencies: dict[Contingency, None]) -> Iterator[Contingency]:
    """PSS/E runs two contingencies of one name apart."""
    seen: Counter[str] = Counter()
    for one in contingencies:
        seen[one.name] += 1
        yield replace(one, name=f"{one.name} ({seen[one.name]})") if seen[one.name] > 1 else one
