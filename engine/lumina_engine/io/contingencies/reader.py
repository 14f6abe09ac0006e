"""Reads named contingencies, each of one or more branches, generators and shunts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.contingencies.con_file import MAX_CONTINGENCIES, read_con
from lumina_engine.io.contingencies.elements import Elements
from lumina_engine.io.contingencies.subsystems import Subsystems
from lumina_engine.io.sweeps.headings import REMARK_HEADINGS, plain, squeezed, whole_number
from lumina_engine.io.tables.formats import is_delimited, read_sheet
from lumina_engine.io.tables.sheet import Sheet, Vocabulary
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import branch_key, gen_key, printable, shunt_key
from lumina_engine.network.model import Network
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.wording import quoted

_SPELLINGS = {
    "name": "name contingency contingencyname label ctg",
    "elements": "element elements outage outages",
    "branch": "branch branches line lines branchrow",
    "gen": "gen gens generator generators unit units genrow",
    "shunt": "shunt shunts shuntbus",
    "type": "type kind elementtype",
    "row": "row id index number",
    "from": "from frombus frombusnumber fbus",
    "to": "to tobus tobusnumber tbus",
    "circuit": "circuit circuitid ckt",
    "remark": f"{REMARK_HEADINGS} frombusname tobusname",
}
_ROLES = {spelling: role for role, all_of in _SPELLINGS.items() for spelling in all_of.split()}
# A row, or buses joined by dashes; then an id after #.
_ELEMENT = re.compile(
    r"\b(branch|line|transformer|gen|generator|unit|shunt)[ :_#=]*"
    r"([0-9]{1,12}(?:[-–][0-9]{1,12}){0,2})\b(?:#([^\s,;+|\"']+))?",
    re.IGNORECASE,
)
_LISTED = re.compile(r"\b(branch|gen|shunt) ?: ?[0-9]", re.IGNORECASE)
_ITEM = re.compile(r"[^ ,;&|]+")
_BETWEEN = " \t,;+&|:=\"'"
_FORMAT_HELP = (
    "Give a name column, then elements (such as branch:12 gen:3), or branch and gen rows, "
    "or from_bus, to_bus and circuit."
)

Element = tuple[str, int]  # "branch", "gen" or "shunt", and its 0-based row
Entry = tuple[str, str, str]  # place in the file, name, elements as text

_KEYS = {"branch": branch_key, "gen": gen_key, "shunt": shunt_key}


def read_contingencies(
    path: Path | str, network: Network, subsystems: Subsystems | None = None
) -> list[Contingency]:
    """Entries with the same name go out together. One without a name is named by its elements."""
    path = expanded(path)
    if path.suffix.lower() == ".m":
        from lumina_engine.io.sweeps.change_table import read_outage_changes

        return read_outage_changes(path, network)
    if path.suffix.lower() == ".con":
        return read_con(path, subsystems or Subsystems(network))
    named: dict[str, set[Element]] = {}
    spellings: dict[str, str] = {}
    lookup = Elements(network)
    for count, (place, name, text) in enumerate(_entries(path)):
        if count >= MAX_CONTINGENCIES:
            raise InputError(
                f"There are over {MAX_CONTINGENCIES:,} entries.", "Split the file.", path
            )
        try:
            elements = _elements(text, lookup)
        except InputError as error:
            raise InputError(error.problem, error.remedy, path, place) from None
        if (first := spellings.setdefault(plain(name).rstrip("."), name)) != name:
            problem = f"{quoted(name)} and {quoted(first)} could be one contingency, or two."
            raise InputError(problem, "Spell them alike, or rename one.", path, place)
        keys = dict.fromkeys(_KEYS[kind](network, row) for kind, row in sorted(elements))
        named.setdefault(printable(name) or "+".join(keys), set()).update(elements)
    return [
        Contingency(name, *(_rows(elements, kind) for kind in _KEYS))
        for name, elements in named.items()
    ]


def _rows(elements: set[Element], kind: str) -> tuple[int, ...]:
    return tuple(sorted(row for of_kind, row in elements if of_kind == kind))


def _elements(text: str, lookup: Elements) -> set[Element]:
    text = plain(text)
    if rest := _ELEMENT.sub("", text).strip(_BETWEEN):
        remedy = "Write each like branch:12, branch:4-5#1, gen:3 or shunt:106."
        raise InputError(f"{quoted(rest)} is not a branch, a generator or a shunt.", remedy)
    if not (found := _ELEMENT.findall(text)):
        raise InputError("No branch or generator is named here.", _FORMAT_HELP)
    elements = set()
    for word, numbers, identifier in found:
        kind = "gen" if word.startswith(("gen", "unit")) else word if word == "shunt" else "branch"
        rows = _found(lookup, kind, [int(one) for one in re.split("[-–]", numbers)], identifier)
        elements |= {(kind, row) for row in rows}
    return elements


def _found(lookup: Elements, kind: str, numbers: list[int], identifier: str) -> tuple[int, ...]:
    network, first = lookup.network, numbers[0]
    if len(numbers) > 1 and kind != "branch":
        raise InputError(f"A {kind} has one bus, not {len(numbers)}.", "List each on its own.")
    if kind == "shunt":
        return lookup.shunts(first, identifier)
    if len(numbers) > 1 or identifier:
        is_branch = kind == "branch"
        return lookup.branch(numbers, identifier) if is_branch else (lookup.gen(first, identifier),)
    rows = len(network.branches if kind == "branch" else network.gens)
    if not 1 <= first <= rows:
        remedy = f"A number alone is the row in the case: {kind}:1 to {kind}:{rows}."
        raise InputError(f"The case has no {kind}:{first}.", remedy)
    return network.whole(first - 1) if kind == "branch" else (first - 1,)


def _role(heading: str) -> str | None:
    return _ROLES.get(squeezed(heading))


def _entries(path: Path) -> Iterator[Entry]:
    if is_delimited(path):
        lines = [
            (number, line)
            for number, line in enumerate(read_text(path).split("\n"), 1)
            if line.strip(_BETWEEN) and not line.lstrip().startswith(("#", "%"))
        ]
        if lines and _LISTED.search(lines[0][1]):
            return _listed_entries(lines)
    vocabulary = Vocabulary(knows=lambda text: _role(text) is not None, numeric=lambda _: False)
    return _tabled_entries(read_sheet(path, vocabulary))


def _listed_entries(lines: list[tuple[int, str]]) -> Iterator[Entry]:
    """A file without headings: on each line an optional name, then elements."""
    for number, line in lines:
        start = found.start() if (found := _LISTED.search(line)) else 0
        yield f"line {number}", line[:start].strip(_BETWEEN), line[start:]


def _tabled_entries(sheet: Sheet) -> Iterator[Entry]:
    if sheet.ends_with_total:
        raise sheet.error("This row is a total, not a contingency.", "Delete it.", len(sheet) - 1)
    cells: dict[str, list[str]] = {}
    roles = set(map(_role, sheet.headings))
    for column, heading in enumerate(sheet.headings):
        role = _role(heading)
        if squeezed(heading) == "id" and "to" in cells and not {"circuit", "type"} & roles:
            role = "circuit"  # as PSS/E heads it; before the buses, it names the contingency
        if role is None or (role in cells and role != "remark"):
            problem = "This is not a column of a contingency file, or it repeats another."
            raise sheet.error(problem, _FORMAT_HELP, column=column)
        cells[role] = sheet.text(column).fill_null("").to_list()
    if "row" in cells and "type" not in cells and "name" not in cells:
        cells["name"] = cells.pop("row")
    for index, number in enumerate(sheet.row_numbers.tolist()):
        row, place = (
            defaultdict(str, {role: of[index] for role, of in cells.items()}),
            f"row {number}",
        )
        if "name" in cells and not row["name"]:
            remedy = "Give each row its contingency's name, also where it repeats the row above."
            raise InputError("The name is empty.", remedy, sheet.path, place)
        rows = [*((kind, row[kind]) for kind in _KEYS), (row["type"], row["row"])]
        if row["type"] and not _ELEMENT.search(row["elements"]):
            rows.append((row["type"], row.pop("elements")))
        spelled = [f"{kind}:{_number(one)}" for kind, cell in rows for one in _ITEM.findall(cell)]
        if row["from"] or row["to"]:
            start, end, circuit = (_number(row[role]) for role in ("from", "to", "circuit"))
            spelled.append(f"branch:{start}-{end}#{circuit.replace(' ', '')}".removesuffix("#"))
        yield place, row["name"], " ".join([row["elements"], *spelled])


def _number(cell: str) -> str:
    return cell if (number := whole_number(plain(cell))) is None else str(number)
