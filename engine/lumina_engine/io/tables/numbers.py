"""Cells as numbers, whichever decimal mark and thousands separator the file uses."""

import re

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats, Ints
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.wording import also, quoted

LARGEST = 1e12

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def shows_decimal_mark(cells: pl.Series, mark: str) -> bool:
    """Whether some cell can be read only with this as its decimal mark."""
    return bool(_showing(cells, mark).any())


def read_numbers(
    sheet: Sheet, columns: list[int], units: list[str], expected: Floats
) -> tuple[Floats, list[str]]:
    """A finite [row, column] matrix, and notes.

    Cells may repeat their column's unit. `expected` broadcasts to the matrix and gives the case's
    own values; it settles only whether 1,234 is about one or about a thousand.
    """
    series = [sheet.columns[column] for column in columns]
    notes: list[str] = []
    if textual := [i for i, one in enumerate(series) if one.dtype == pl.String]:
        cells = pl.concat([_cleaned(series[i], units[i]) for i in textual], rechunk=True)
        sizes = np.broadcast_to(expected, (len(sheet), len(columns)))[:, textual]
        mark = _decimal_mark(sheet, [columns[i] for i in textual], cells, sizes, notes)
        numbers = _parsed(cells, mark)
        for order, i in enumerate(textual):
            series[i] = numbers.slice(order * len(sheet), len(sheet))
    frame = pl.DataFrame({str(i): one for i, one in enumerate(series)})
    values = frame.to_numpy(order="c", writable=True)
    if not -LARGEST < values.min() <= values.max() < LARGEST:
        row, position = np.argwhere(~(np.abs(values) < LARGEST))[0].tolist()
        _refuse_cell(sheet, row, columns[position], values)
    return values, notes


def read_whole_numbers(sheet: Sheet, column: int) -> Ints:
    """Bus numbers, years and the like, where a mark before three digits can only be grouping."""
    cells = sheet.columns[column]
    if cells.dtype == pl.String and (cells := cells.cast(pl.Int64, strict=False)).has_nulls():
        cells = sheet.filled_text(column).str.normalize("NFKC").str.replace(r"[.,]0{1,2}$", "")
        grouped = cells.str.contains(r"^[1-9][0-9]{0,2}([.,' ][0-9]{3})+$")
        cells = cells.str.replace_all(r"[.,' ]", "").zip_with(grouped, cells)
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    whole = (np.abs(values) < LARGEST) & (values == np.round(values))
    sheet.refuse(~whole, column, "{cell} is not a whole number.")
    return values.astype(np.int64)


def _cleaned(cells: pl.Series, unit: str) -> pl.Series:
    if not cells.str.contains(r"[^0-9.,+-]|-$").any():
        return cells
    cells = cells.str.normalize("NFKC").str.strip_chars().str.replace(r"^[−–]", "-")
    if unit:
        cells = cells.str.replace(rf"(?i)([0-9]) ?{re.escape(unit)}$", "${1}")
    return cells.str.replace(r"^\(([0-9][^()]*)\)$|^([0-9][^-]*)-$", "-${1}${2}")


def _pattern(mark: str) -> str:
    groups = "|".join(f"([{separator}][0-9]{{3}})+" for separator in f"{_OTHER_MARK[mark]}'’ ")
    whole = rf"([1-9][0-9]{{0,2}}({groups})|[0-9]*)"
    return rf"^[-+]?{whole}([{mark}][0-9]*)?([eE][-+]?[0-9]+)?$"


def _showing(cells: pl.Series, mark: str) -> pl.Series:
    readable = cells.str.contains(_pattern(mark)) & cells.str.contains("[0-9]")
    return (readable & ~cells.str.contains(_pattern(_OTHER_MARK[mark]))).fill_null(False)


def _parsed(cells: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is not a number."""
    if cells.str.contains(f"[{_OTHER_MARK[mark]}'’ ]").any():
        ungrouped = cells.str.replace_all(f"[{_OTHER_MARK[mark]}'’ ]", "")
        cells = ungrouped.set(~cells.str.contains(_pattern(mark)).fill_null(False), None)
    if mark == ",":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _decimal_mark(
    sheet: Sheet, columns: list[int], cells: pl.Series, expected: Floats, notes: list[str]
) -> str:
    """One mark for the whole table; `cells` holds its columns end to end."""
    present = [mark for mark in ".," if cells.str.contains(mark, literal=True).any()]
    if not present:
        return "."
    if len(present) == 1 and shows_decimal_mark(cells.head(1000), present[0]):
        return present[0]
    showing = {mark: np.flatnonzero(_showing(cells, mark).to_numpy()) for mark in ".,"}
    rarer, usual = sorted(showing, key=lambda mark: len(showing[mark]))
    if showing[rarer].size:
        column, row = divmod(odd := int(showing[rarer][0]), len(sheet))
        raise sheet.error(
            f"{quoted(cells[odd])} has a decimal {_MARK_NAMES[rarer]}, but "
            f"{quoted(cells[int(showing[usual][0])])} has a decimal {_MARK_NAMES[usual]}.",
            "Use one of them throughout.",
            row,
            columns[column],
        )
    if showing[usual].size:
        return usual
    doubtful = np.flatnonzero(cells.str.contains(_EITHER_WAY).fill_null(False).to_numpy())
    if not doubtful.size:
        return "."
    sizes = np.abs(expected.T.ravel()[doubtful])
    example = cells[int(doubtful[0])]
    for mark in ".,":
        values = np.abs(_parsed(cells.gather(doubtful), mark).to_numpy())
        if sizes.any() and 0.1 < np.median(values[sizes > 0] / sizes[sizes > 0]) < 10:
            if mark not in example:
                notes.append(f"{quoted(example)} is read as {values[0]:g}, which fits the case.")
            return mark
    column, row = divmod(int(doubtful[0]), len(sheet))
    raise sheet.error(
        f"{quoted(example)} could have a decimal mark or a thousands separator.",
        "Save the file without thousands separators, or with another number of decimals.",
        row,
        columns[column],
    )


def _refuse_cell(sheet: Sheet, row: int, column: int, values: Floats) -> None:
    cell = sheet.text(column)[row]
    if cell is None:
        problem, remedy = "This cell is empty.", "Fill it in, or delete the row."
    else:
        problem, remedy = (
            f"{quoted(cell)} is not a usable number.",
            "Correct it, or delete the row.",
        )
    others = np.flatnonzero(~(np.abs(values) < LARGEST).all(axis=1))[1:]
    raise sheet.error(problem + also(sheet.row_numbers[others]), remedy, row, column)
