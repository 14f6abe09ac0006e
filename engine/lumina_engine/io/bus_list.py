"""Reads a list of buses, typed or in a file, by number or by the case's names."""

import re
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded, file_names
from lumina_engine.io.contingencies.elements import Elements
from lumina_engine.io.sweeps.headings import plain, squeezed, whole_number
from lumina_engine.io.tables.formats import is_delimited, read_sheet
from lumina_engine.io.tables.sheet import Vocabulary
from lumina_engine.io.text import read_text
from lumina_engine.network.model import Network

_NUMBERS = re.compile(r"[0-9,;\s]+")
_BUS = re.compile(r"(?:bus[ :_#]*)?(.+)")
_HEADINGS = ("bus", "buses", "busnumber", "busnum", "busno", "busid", "busi", "node", "busname")
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet")


def read_bus_list(text: str, network: Network) -> list[int]:
    """The numbers of the buses in `12,44`, in `North,South`, or in the file that `text` names."""
    path, file = expanded(text), None
    if _NUMBERS.fullmatch(text):
        entries = [("", number) for number in re.findall("[0-9]+", text)]
    elif path.suffix.lower() in _FILE_SUFFIXES or file_names(path):
        entries, file = _entries(path), path
    else:
        entries = [("", name) for name in re.split("[,;]", text) if name.strip()]
    if not entries:
        raise InputError("No bus is named.", "Give bus numbers, such as 12,44.", file)

    elements = Elements(network)

    def number_of(place: str, entry: str) -> int:
        found = _BUS.fullmatch(plain(entry))
        if found and (number := whole_number(found[1])) in elements.bus_rows:
            entry = str(number)
        try:
            return elements.bus(entry)
        except InputError as error:
            span = f"{min(elements.bus_rows)} to {max(elements.bus_rows)}"
            remedy = error.remedy or f"Its bus numbers run from {span}."
            raise InputError(error.problem, remedy, file, place) from None

    return list(dict.fromkeys(number_of(place, entry.strip()) for place, entry in entries))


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
        path, Vocabulary(lambda heading: squeezed(heading) in _HEADINGS, lambda _: False)
    )
    keys = [squeezed(heading) for heading in sheet.headings]
    column = next((keys.index(heading) for heading in _HEADINGS if heading in keys), None)
    if column is None:
        raise sheet.error("No column says which buses are meant.", "Head one column with `bus`.")
    if sheet.ends_with_total:
        sheet = sheet.keeping(np.arange(len(sheet)) < len(sheet) - 1)
    cells = sheet.filled_text(column)
    return [(f"row {row}", cell) for row, cell in zip(sheet.row_numbers, cells, strict=True)]
