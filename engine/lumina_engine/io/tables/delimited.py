"""CSV and its relatives, with whichever separator the headings show."""

import csv
import io
import re
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.io.tables.numbers import shows_decimal_mark
from lumina_engine.io.tables.sheet import HEAD_ROWS, Sheet, Vocabulary, check_size, find_headings
from lumina_engine.io.text import as_text

# Ties go to the first, so that a single column may hold decimal commas.
_SEPARATORS = ";\t,|"
_ESCAPED = r"^'('*\s*[=+\-@])"
_BLOCK_BYTES = 4 * 2**20


@dataclass
class _Survey:
    """What one pass over the bytes shows, without holding them all."""

    head: bytes
    is_ascii: bool
    lines: int = 0
    has_points: bool = False
    quotes: int = 0

    @classmethod
    def of(cls, file: BinaryIO) -> "_Survey":
        block = file.read(_BLOCK_BYTES).removeprefix(BOM_UTF8)
        survey = cls(block, is_ascii=not (b"\r" in block and re.search(rb"\r[^\n]", block)))
        while block:
            survey.is_ascii &= block.isascii() and b"\0" not in block
            survey.lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            survey.has_points |= b"." in block
            survey.quotes += block.count(b'"') if b'"' in block else 0
            block = file.read(_BLOCK_BYTES)
        return survey


def read_delimited(path: Path, vocabulary: Vocabulary) -> Sheet:
    """Takes off the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    sheet = _read_cells(path, vocabulary)
    columns = [
        cells.str.replace(_ESCAPED, "$1")
        if cells.dtype == pl.String and cells.str.starts_with("'").any()
        else cells
        for cells in sheet.columns
    ]
    return replace(sheet, columns=columns)


def _read_cells(path: Path, vocabulary: Vocabulary) -> Sheet:
    # Large sweeps are nearly always ASCII, which polars maps into memory without a copy.
    source: Path | bytes = path.absolute()
    with path.open("rb") as file:
        survey = _Survey.of(file)
    if not survey.is_ascii:
        source = as_text(path.read_bytes(), path).encode()
        survey = _Survey.of(io.BytesIO(source))

    lines = [line.decode(errors="ignore") for line in islice(io.BytesIO(survey.head), HEAD_ROWS)]
    marks = [mark for mark in _SEPARATORS if mark == ";" or any(mark in line for line in lines)]
    heads = {mark: [_cells(line, mark) for line in lines or [""]] for mark in marks}
    found = {mark: find_headings(head, vocabulary) for mark, head in heads.items()}
    # Empty headings count too: pandas writes `,total` above its index and one column.
    separator = max(found, key=lambda mark: (found[mark][1], len(heads[mark][found[mark][0]])))
    top = found[separator][0]
    headings, sample = heads[separator][top], heads[separator][top + 1 :]
    check_size(path, survey.lines - top - 1, len(headings))

    if survey.quotes % 2:
        return _read_irregular(path, top, separator)
    numeric = [vocabulary.numeric(heading) for heading in headings]
    numbers = (cell for row in sample for cell in compress(row, numeric))
    shown = pl.Series(list(islice(numbers, 10_000)), dtype=pl.String)
    # Polars parses numbers several times faster than text, but must be told the decimal mark.
    commas = separator != "," and not survey.has_points and shows_decimal_mark(shown, ",")
    settled = commas or separator == "," or shows_decimal_mark(shown, ".")
    for as_numbers in [numeric] * settled + [[False] * len(headings)]:
        schema = {str(i): pl.Float64 if one else pl.String for i, one in enumerate(as_numbers)}
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = pl.read_csv(
                source,
                has_header=False,
                skip_lines=top + 1,
                separator=separator,
                decimal_comma=commas,
                schema=schema,
                truncate_ragged_lines=False,
                glob=False,
            )
            if not (survey.quotes and _has_loose_quotes(frame)):
                return Sheet(path, headings, frame.get_columns(), np.arange(len(frame)) + top + 2)
    return _read_irregular(path, top, separator)


def _has_loose_quotes(frame: pl.DataFrame) -> bool:
    """Polars keeps the quotes of a cell that starts with a space, and may join rows at them."""
    return any(cells.str.contains('"').any() for cells in frame if cells.dtype == pl.String)


def _cells(line: str, separator: str) -> list[str]:
    """Each line alone, so that a stray quote in a title cannot swallow the headings."""
    try:
        return next(
            csv.reader([line.removesuffix("\n")], delimiter=separator, skipinitialspace=True), []
        )
    except csv.Error:
        return []  # a long line, tried with the wrong separator


def _read_irregular(path: Path, top: int, separator: str) -> Sheet:
    """The slow way, for rows of uneven length and loose quoting."""
    table = io.StringIO(as_text(path.read_bytes(), path).split("\n", top)[-1])
    try:
        records = csv.reader(table, delimiter=separator, skipinitialspace=True)
        headings, rows = next(records, []), list(records)
    except csv.Error as error:
        remedy = "Look for a quote that is never closed."
        raise InputError(f"The file is not a table: {error}.", remedy, path) from error
    width = max(len(row) for row in (headings, *rows))
    check_size(path, len(rows), width)
    columns = [pl.Series(cells[1:], dtype=pl.String) for cells in zip_longest([""] * width, *rows)]
    headings += [""] * (width - len(headings))
    return Sheet(path, headings, columns, np.arange(len(rows)) + top + 2)
