"""CSV, Excel and Parquet files, each read into a `Sheet`."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.grid.text import read_text
from lumina_engine.scenarios.numbers import shows_decimal_mark
from lumina_engine.scenarios.sheet import (
    HEAD_ROWS,
    MAX_FILE_BYTES,
    Sheet,
    Vocabulary,
    check_size,
    find_headings,
    quoted,
    some,
    tidied,
)

# Ties go to the first, so that a single column may hold decimal commas.
_SEPARATORS = ";\t,|"
_HEAD_CHARACTERS = 4_000_000
_PARQUET, _ZIP, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_sheet(path: Path, vocabulary: Vocabulary) -> Sheet:
    sheet = tidied(_reader_for(path)(path, vocabulary))
    if not sheet.headings:
        raise sheet.error("The file is empty.")
    if not len(sheet):
        raise sheet.error("There are no rows below the headings.")
    return sheet


def is_delimited(path: Path) -> bool:
    return _reader_for(path) is _read_delimited


def _reader_for(path: Path) -> Callable[[Path, Vocabulary], Sheet]:
    """Tells the format by the file's first bytes, since suffixes are often wrong."""
    try:
        if not path.is_file() and path.exists():
            raise InputError("This is a folder or a pipe.", "Name a saved file.", path)
        _check_bytes(path, path.stat().st_size)
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read the file: {error.strerror}.", file=path) from error
    if magic == _PARQUET:
        return _read_parquet
    return _read_workbook if magic in (_ZIP, _OLD_EXCEL) else _read_delimited


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The file holds {size / 1024**3:.1f} GB; the limit is {MAX_FILE_BYTES // 1024**3} GB.",
            "Split it into several files.",
            path,
        )


def _read_delimited(path: Path, vocabulary: Vocabulary) -> Sheet:
    text = read_text(path)
    lines = text[:_HEAD_CHARACTERS].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    # Each line alone, so that a stray quote in a title cannot swallow the headings.
    heads = {mark: [_records(path, line, mark, 1)[0] for line in lines] for mark in _SEPARATORS}
    found = {mark: find_headings(head, vocabulary) for mark, head in heads.items()}
    separator = max(found, key=lambda mark: found[mark][1])
    top = found[separator][0]
    headings, sample = heads[separator][top], heads[separator][top + 1 :]
    data = text.encode()
    del text
    check_size(path, data.count(b"\n") - top, len(headings))

    numeric = [vocabulary.numeric(heading) for heading in headings]
    cells = pl.Series(
        [
            cell
            for row in sample
            for cell, is_number in zip(row, numeric, strict=False)
            if is_number
        ],
        dtype=pl.String,
    )
    # Polars parses numbers several times faster than text, but must be told the decimal mark.
    commas = separator != "," and shows_decimal_mark(cells, ",") and b"." not in data
    settled = commas or separator == "," or shows_decimal_mark(cells, ".")
    attempts = [numeric] * settled + [[False] * len(headings)]
    columns = _parsed_by_polars(data, top, separator, commas, attempts)
    if columns is None:
        headings, *rows = _records(path, data.decode().split("\n", top)[-1], separator)
        width = max(len(row) for row in (headings, *rows))
        check_size(path, len(rows), width)
        padded = zip_longest([None] * width, *rows)
        columns = [pl.Series(column[1:], dtype=pl.String) for column in padded]
        headings += [""] * (width - len(headings))
    height = len(columns[0]) if columns else 0
    return Sheet(path, headings, columns, np.arange(height) + top + 2)


def _parsed_by_polars(
    data: bytes, top: int, separator: str, commas: bool, attempts: list[list[bool]]
) -> list[pl.Series] | None:
    """None for what only the `csv` module can take: uneven rows and loose quoting."""
    if b'"' in data and (data.count(b'"') % 2 or f'{separator} "'.encode() in data):
        return None
    for numeric in attempts:
        schema = {str(i): pl.Float64 if number else pl.String for i, number in enumerate(numeric)}
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data,
                has_header=False,
                skip_lines=top + 1,
                separator=separator,
                decimal_comma=commas,
                schema=schema,
                truncate_ragged_lines=False,
            ).get_columns()
    return None


def _records(path: Path, text: str, separator: str, most: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(reader, most)) or [[]]
    except csv.Error as error:
        if most:
            return [[]]  # a long line, tried with the wrong separator
        raise InputError(
            f"The file is not a table: {error}.", "Look for a quote that is never closed.", path
        ) from error


def _read_parquet(path: Path, vocabulary: Vocabulary) -> Sheet:
    try:
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        check_size(path, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError("This Parquet file is damaged.", "Save it again.", path) from error
    columns = []
    for column in frame.get_columns():
        if column.dtype.is_numeric() and vocabulary.numeric(column.name):
            columns.append(column.cast(pl.Float64))
            continue
        try:
            columns.append(column.cast(pl.String))
        except pl.exceptions.PolarsError as error:
            problem = f"Column {quoted(column.name)} holds neither numbers, text nor times."
            raise InputError(problem, "Give each value a column of its own.", path) from error
    return Sheet(path, frame.columns, columns, np.arange(frame.height) + 1)


def _read_workbook(path: Path, vocabulary: Vocabulary) -> Sheet:
    """Reads the visible sheet whose headings fit best, and says so if there are others."""
    try:
        if zipfile.is_zipfile(path):
            _check_unpacked_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        tabs = [book.load_sheet(name, **_ALL_ROWS, dtypes="string") for name in book.sheet_names]
        frames = {tab.name: tab.to_polars() for tab in tabs if tab.visible == "visible"}
        frames = {name: frame for name, frame in frames.items() if frame.height}
        if not frames:
            raise InputError("The workbook is empty.", file=path)
        heads = {name: frame.head(HEAD_ROWS).fill_null("").rows() for name, frame in frames.items()}
        found = {name: find_headings(head, vocabulary) for name, head in heads.items()}
        name = max(found, key=lambda tab: tuple(min(count, 2) for count in found[tab][1]))
        # A number read as text is rounded, so the sheet is read once more for its numbers.
        exact = book.load_sheet(name, **_ALL_ROWS, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            "This is not a workbook that can be read: it is damaged, or has a password.",
            "Save it again as .xlsx or .csv.",
            path,
        ) from error
    top = found[name][0]
    headings = list(heads[name][top])
    columns = [
        numbers if vocabulary.numeric(heading) and numbers.count() == words.count() else words
        for heading, words, numbers in zip(
            headings, frames[name][top + 1 :], exact[top + 1 :], strict=True
        )
    ]
    sheet = Sheet(path, headings, columns, np.arange(top + 1, exact.height) + 1)
    if others := [quoted(other) for other in frames if other != name]:
        return replace(sheet, notes=(f"Read sheet {quoted(name)}, and not {some(others)}.",))
    return sheet


_ALL_ROWS: dict = {"header_row": None, "skip_rows": 0}


def _check_unpacked_size(path: Path) -> None:
    """A small workbook can unpack to gigabytes, or span them with one far-off cell."""
    with zipfile.ZipFile(path) as archive:
        _check_bytes(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as member:
                    span = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
                if span:
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(span[1])))
                    check_size(path, int(span[2]), width)
