"""Reads a list of buses, typed or in a file, by number or by the case's names."""

import re
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.tables.formats import is_delimited, read_sheet
from lumina_engine.io.tables.sheet import Vocabulary
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import bus_name
from lumina_engine.network.model import Network
from lumina_engine.wording import quoted

_NUMBERS = re.compile(r"[0-9,;\s]+")
_BUS = re.compile(r"(?:bus[ :_#]*)?([0-9]{1,12}(?:[.,][0-9]+)?(?:e\+?[0-9]{1,2})?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[0-9]+[.,][0-9]{3}")  # or three decimals: it cannot be told
_HEADINGS = ("bus", "buses", "busnumber", "busnum", "busno", "busid", "busi", "node", "busname")
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet")


def read_bus_list(text: str, network: Network) -> list[int]:
    """The numbers of the buses in `12,44`, in `North,South`, or in the file that `text` names."""
    path, file = expanded(text), None
    if _NUMBERS.fullmatch(text):
        entries = [("", number) for number in re.findall("[0-9]+", text)]
    elif path.suffix.lower() in _FILE_SUFFIXES or _is_file(path):
        entries, file = _entries(path), path
    else:
        entries = [("", name) for name in re.split("[,;]", text) if name.strip()]
    if not entries:
        raise InputError("No bus is named.", "Give bus numbers, such as 12,44.", file)

    numbers = network.buses.number.tolist()
    known, named = set(numbers), dict[str, list[int]]()
    for row, number in enumerate(numbers):
        named.setdefault(bus_name(network, row).casefold(), []).append(number)

    def number_of(place: str, entry: str) -> int:
        entry = " ".join(entry.split())
        if (
            (found := _BUS.fullmatch(entry))
            and (number := float(found[1].replace(",", "."))) in known
            and not _THOUSANDS.fullmatch(found[1])
        ):
            return int(number)
        matches = named.get(entry.casefold(), [])
        if len(matches) > 1:
            problem = f"{len(matches)} buses are named {quoted(entry)}."
            raise InputError(problem, f"Give its number, such as {matches[0]}.", file, place)
        if not matches:
            remedy = f"Its bus numbers run from {min(numbers)} to {max(numbers)}."
            raise InputError(f"The case has no bus {quoted(entry)}.", remedy, file, place)
        return matches[0]

    return list(dict.fromkeys(number_of(*entry) for entry in entries))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a long list of names is too long for a path
        return False


def _entries(path: Path) -> list[tuple[str, str]]:
    """Each bus with its place: from a bare list of numbers, or from a table's bus column."""
    if is_delimited(path):
        lines = [line.partition("#")[0].replace('"', "") for line in read_text(path).split("\n")]
        if _NUMBERS.fullmatch("\n".join(lines)):
            rows = [re.findall("[0-9]+", line) for line in lines]
            if sum(map(bool, rows)) > 1 and max(map(len, rows)) > 1:
                problem = "This has several columns of numbers and no headings."
                raise InputError(problem, "Head the column of buses with `bus`.", path)
            return [(f"line {n}", bus) for n, row in enumerate(rows, 1) for bus in row]
    sheet = read_sheet(
        path, Vocabulary(lambda heading: _key(heading) in _HEADINGS, lambda _: False)
    )
    keys = [_key(heading) for heading in sheet.headings]
    column = next((keys.index(heading) for heading in _HEADINGS if heading in keys), None)
    if column is None:
        raise sheet.error("No column says which buses are meant.", "Head one column with `bus`.")
    if sheet.ends_with_total:
        sheet = sheet.keeping(np.arange(len(sheet)) < len(sheet) - 1)
    cells = sheet.filled_text(column)
    return [(f"row {row}", cell) for row, cell in zip(sheet.row_numbers, cells, strict=True)]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
