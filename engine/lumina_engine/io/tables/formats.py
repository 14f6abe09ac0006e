"""CSV, Excel and Parquet files, each read into a `Sheet`."""

import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.io.tables.delimited import read_delimited
from lumina_engine.io.tables.sheet import (
    HEAD_ROWS,
    MAX_FILE_MB,
    Sheet,
    Vocabulary,
    check_size,
    find_headings,
    tidied,
)
from lumina_engine.wording import quoted, some

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)
_PARQUET, _ZIP, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_sheet(path: Path, vocabulary: Vocabulary) -> Sheet:
    reader = _reader_for(path)
    sheet = reader(path, vocabulary)
    if reader is not _read_parquet:  # which has no layout: a row of nulls there is missing data
        sheet = tidied(sheet)
    if not sheet.headings:
        raise sheet.error("The file is empty.")
    if not len(sheet):
        raise sheet.error("There are no rows below the headings.")
    return sheet


def is_delimited(path: Path) -> bool:
    return _reader_for(path) is read_delimited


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
    return _read_workbook if magic in (_ZIP, _OLD_EXCEL) else read_delimited


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise InputError(
            f"The file holds {size >> 20:,} MB; the limit is {MAX_FILE_MB:,} MB.",
            "Split it into several files.",
            path,
        )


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
        tabs = [_load(book, name, "string") for name in book.sheet_names]
        frames = {tab.name: tab.to_polars() for tab in tabs if tab.visible == "visible"}
        frames = {name: frame for name, frame in frames.items() if frame.height}
        if not frames:
            raise InputError("The workbook is empty.", file=path)
        heads = {name: frame.head(HEAD_ROWS).fill_null("").rows() for name, frame in frames.items()}
        found = {name: find_headings(head, vocabulary) for name, head in heads.items()}

        def fit(tab: str) -> tuple[int, ...]:
            top, score = found[tab]
            return sum(map(vocabulary.asked_for, heads[tab][top])), *(min(n, 2) for n in score)

        name = max(found, key=fit)
        # A number read as text is rounded, so the sheet is read once more for its numbers.
        exact = _load(book, name, "float").to_polars()
    except (fastexcel.FastExcelError, *_ZIP_ERRORS) as error:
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


def _load(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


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
