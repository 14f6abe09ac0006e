"""Reads named contingencies, each of one or more branches and generators."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.sweeps.headings import REMARK_HEADINGS, plain, whole_number
from lumina_engine.io.tables.formats import is_delimited, read_sheet
from lumina_engine.io.tables.sheet import Sheet, Vocabulary
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import printable
from lumina_engine.network.model import Network
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.wording import quoted, some

MAX_ENTRIES = 1_000_000

_SPELLINGS = {
    "name": "name contingency contingencyname label ctg",
    "elements": "element elements outage outages",
    "branch": "branch branches line lines branchrow",
    "gen": "gen gens generator generators unit units genrow",
    "type": "type kind elementtype",
    "row": "row id index number",
    "from": "from frombus fbus",
    "to": "to tobus tbus",
    "circuit": "circuit ckt",
    "remark": REMARK_HEADINGS,
}
_ROLES = {spelling: role for role, all_of in _SPELLINGS.items() for spelling in all_of.split()}
_ELEMENT = re.compile(
    r"\b(branch|line|transformer|gen|generator|unit)[ :_#=]*([0-9]{1,12})\b", re.IGNORECASE
)
_LISTED = re.compile(r"\b(branch|gen) ?: ?[0-9]", re.IGNORECASE)
_ITEM = re.compile(r"[^ ,;&|]+")
_BETWEEN = " \t,;+&|:=\"'"
_FORMAT_HELP = (
    "Give a name column, then elements (such as branch:12 gen:3), or branch and gen rows, "
    "or from_bus, to_bus and circuit."
)

Element = tuple[str, int]  # "branch" or "gen", and its row counted from 1
Entry = tuple[str, str, list[Element]]  # place in the file, name, elements


def read_contingencies(path: Path | str, network: Network) -> list[Contingency]:
    """Entries with the same name go out together. One without a name is named by its elements."""
    path = expanded(path)
    if path.suffix.lower() == ".m":
        from lumina_engine.io.sweeps.change_table import read_outage_changes

        return read_outage_changes(path, network)
    named: dict[str, set[Element]] = {}
    for count, (place, name, elements) in enumerate(_entries(path, network)):
        if count >= MAX_ENTRIES:
            raise InputError(f"There are over {MAX_ENTRIES:,} entries.", "Split the file.", path)
        if not elements:
            raise InputError("No branch or generator is named here.", _FORMAT_HELP, path, place)
        for kind, row in elements:
            rows = len(network.branches if kind == "branch" else network.gens)
            if not 1 <= row <= rows:
                remedy = f"Elements go by their row in the case: {kind}:1 to {kind}:{rows}."
                raise InputError(f"The case has no {kind}:{row}.", remedy, path, place)
        name = printable(name) or "+".join(f"{kind}:{row}" for kind, row in sorted(set(elements)))
        named.setdefault(name, set()).update(elements)
    return [
        Contingency(name, _rows(elements, "branch"), _rows(elements, "gen"))
        for name, elements in named.items()
    ]


def _rows(elements: set[Element], kind: str) -> tuple[int, ...]:
    return tuple(sorted(row - 1 for of_kind, row in elements if of_kind == kind))


def _role(heading: str) -> str | None:
    return _ROLES.get(re.sub(r"[\W_]", "", plain(heading)))


def _entries(path: Path, network: Network) -> Iterator[Entry]:
    if is_delimited(path):
        lines = [
            (number, line)
            for number, line in enumerate(read_text(path).split("\n"), 1)
            if line.strip(_BETWEEN) and not line.lstrip().startswith(("#", "%"))
        ]
        if lines and _LISTED.search(lines[0][1]):
            return _listed_entries(path, lines)
    vocabulary = Vocabulary(knows=lambda text: _role(text) is not None, numeric=lambda _: False)
    return _tabled_entries(read_sheet(path, vocabulary), network)


def _listed_entries(path: Path, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    """A file without headings: on each line an optional name, then elements."""
    for number, line in lines:
        start = found.start() if (found := _LISTED.search(line)) else 0
        place = f"line {number}"
        yield place, line[:start].strip(_BETWEEN), _elements(line[start:], path, place)


def _elements(text: str, path: Path, place: str) -> list[Element]:
    text = plain(text)
    if rest := _ELEMENT.sub("", text).strip(_BETWEEN):
        remedy = "Write each like branch:12 or gen:3."
        raise InputError(f"{quoted(rest)} is not a branch or a generator.", remedy, path, place)
    return [
        ("gen" if word.startswith(("gen", "unit")) else "branch", int(row))
        for word, row in _ELEMENT.findall(text)
    ]


def _tabled_entries(sheet: Sheet, network: Network) -> Iterator[Entry]:
    if sheet.ends_with_total:
        raise sheet.error("This row is a total, not a contingency.", "Delete it.", len(sheet) - 1)
    cells: dict[str, list[str]] = {}
    for column, heading in enumerate(sheet.headings):
        role = _role(heading)
        if role is None or (role in cells and role != "remark"):
            problem = "This is not a column of a contingency file, or it repeats another."
            raise sheet.error(problem, _FORMAT_HELP, column=column)
        cells[role] = sheet.text(column).fill_null("").to_list()
    if "row" in cells and "type" not in cells and "name" not in cells:
        cells["name"] = cells.pop("row")
    circuits = _circuits(network) if cells.keys() & {"from", "to"} else {}
    for index, number in enumerate(sheet.row_numbers.tolist()):
        row, place = (
            defaultdict(str, {role: of[index] for role, of in cells.items()}),
            f"row {number}",
        )
        if "name" in cells and not row["name"]:
            remedy = "Give each row its contingency's name, also where it repeats the row above."
            raise InputError("The name is empty.", remedy, sheet.path, place)
        rows = [("branch", row["branch"]), ("gen", row["gen"]), (row["type"], row["row"])]
        if row["type"] and not _ELEMENT.search(row["elements"]):
            rows.append((row["type"], row.pop("elements")))
        spelled = [f"{kind}:{_number(one)}" for kind, cell in rows for one in _ITEM.findall(cell)]
        elements = _elements(" ".join([row["elements"], *spelled]), sheet.path, place)
        if row["from"] or row["to"]:
            elements.append(("branch", _by_ends(row, circuits, sheet.path, place) + 1))
        yield place, row["name"], elements


def _number(cell: str) -> str:
    return str(whole_number(plain(cell)) or cell)


def _circuits(network: Network) -> dict[frozenset[str], list[int]]:
    """The branch rows between each pair of bus numbers, in the case's order."""
    numbers = network.buses.number.astype(str)
    ends = zip(numbers[network.branches.from_bus], numbers[network.branches.to_bus], strict=True)
    circuits = defaultdict(list)
    for row, pair in enumerate(ends):
        circuits[frozenset(pair)].append(row)
    return circuits


def _by_ends(
    row: dict[str, str], circuits: dict[frozenset[str], list[int]], path: Path, place: str
) -> int:
    start, end, circuit = (_number(row[role]) for role in ("from", "to", "circuit"))
    rows = circuits.get(frozenset((start, end)))
    between = f"between buses {quoted(start)} and {quoted(end)}"
    if not rows:
        raise InputError(f"The case has no branch {between}.", file=path, place=place)
    choices = {str(order): one for order, one in enumerate(rows, 1)}
    if not circuit and len(rows) == 1:
        return rows[0]
    if circuit not in choices:
        raise InputError(
            f"The circuits {between} are {some(list(choices))}, in the case's order.",
            "Give one of them in a circuit column.",
            path,
            place,
        )
    return choices[circuit]
