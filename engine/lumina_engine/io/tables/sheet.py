"""A user's table as it lies in a file: its headings, its cells and where each came from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Ints
from lumina_engine.errors import InputError
from lumina_engine.wording import also, quoted

MAX_FILE_MB = 2048
MAX_ROWS = 20_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 200_000_000
HEAD_ROWS = 100  # the headings must come within these

_CELLS_TRIED = 50
_UNPRINTABLE = r"[\s\p{Cc}\p{Bidi_Control}]+"
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_FRACTION = re.compile(r"[-+]?\d+[.,]\d*[1-9]\d*")
_NUMBER = re.compile(r"[-+]?[\d.,' ]+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Vocabulary:
    """Which headings a kind of file has, and which of them stand over numbers."""

    knows: Callable[[str], bool]
    numeric: Callable[[str], bool]
    asked_for: Callable[[str], bool] = lambda heading: False  # picks a workbook's sheet


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns are Float64 where the file settles that they hold numbers, and otherwise String."""

    path: Path
    headings: list[str]
    columns: list[pl.Series]
    row_numbers: Ints  # as an editor or a spreadsheet shows them
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def ends_with_total(self) -> bool:
        """Whether the last row is a spreadsheet's sum of the others."""
        last = (str(column[-1]).strip() for column in self.columns[:4])
        return len(self) > 2 and any(_TOTAL.fullmatch(cell) for cell in last)

    def text(self, column: int) -> pl.Series:
        """A column as single lines of text, with null for an empty cell."""
        cells = self.columns[column].cast(pl.String).str.normalize("NFC")
        cells = cells.str.replace_all(_UNPRINTABLE, " ").str.strip_chars()
        return cells.set(cells == "", None)

    def filled_text(self, column: int) -> pl.Series:
        cells = self.text(column)
        self.refuse(cells.is_null().to_numpy(), column, "This cell is empty.", "Fill it in.")
        return cells

    def keeping(self, rows: Bools) -> "Sheet":
        if rows.all():
            return self
        mask = pl.Series(rows)
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def error(
        self, problem: str, remedy: str = "", row: int | None = None, column: int | None = None
    ) -> InputError:
        place = [] if row is None else [f"row {self.row_numbers[row]}"]
        if column is not None:
            heading = self.headings[column]
            place.append(f"column {quoted(heading) if heading else column + 1}")
        return InputError(problem, remedy, self.path, ", ".join(place))

    def refuse(self, bad: Bools, column: int, problem: str, remedy: str = "") -> None:
        """Raises if any row is bad. `{cell}` in the problem stands for the first one's text."""
        if (rows := np.flatnonzero(bad)).size:
            first = int(rows[0])
            cell = str(self.columns[column][first]).removesuffix(".0")
            problem = problem.replace("{cell}", quoted(cell)) + also(self.row_numbers[rows[1:]])
            raise self.error(problem, remedy, first, column)


def check_size(path: Path | str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} columns. The limits are {MAX_ROWS:,} "
            f"rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells.",
            "Split it into several files.",
            path,
        )


def find_headings(
    head: Sequence[Sequence[str]], vocabulary: Vocabulary
) -> tuple[int, tuple[int, int, int]]:
    """The row of headings below any titles, and a score to compare with other readings."""
    widths = Counter(filter(None, (len(row) - row.count("") for row in head[len(head) // 2 :])))
    usual_width = max(widths, key=lambda width: (widths[width], width), default=1)
    best, best_score, spanned = 0, (-1, 0, 0), False
    for index, row in enumerate(head):
        if not (cells := [cell.strip() for cell in row if cell.strip()]):
            continue
        known = [cell for cell in cells[:_CELLS_TRIED] if vocabulary.knows(cell)]
        worded = [cell for cell in known if not _NUMBER.fullmatch(cell)]
        spans_table = len(cells) >= usual_width - (not row[0].strip())
        if not spans_table and len(worded) < min(len(cells), _CELLS_TRIED):
            continue
        score = (len(worded), len(known), len(cells))
        # Under headings that mean nothing here, a row of data may have cells that seem to.
        is_data = not worded or any(_FRACTION.fullmatch(cell) for cell in cells[:_CELLS_TRIED])
        if score[:2] > best_score[:2] and not (is_data and spanned):
            best, best_score = index, score
        spanned |= spans_table
        if spans_table and 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
            break  # these are numbered headings, or the data has begun
    return best, best_score


def tidied(sheet: Sheet) -> Sheet:
    """Without blank rows, comment rows, rules and columns that hold nothing at all."""
    sheet = replace(sheet, headings=[heading.strip() for heading in sheet.headings])
    idle = np.ones(len(sheet), dtype=bool)
    for index in reversed(range(len(sheet.columns))):
        cells = sheet.columns[index]
        blank = cells.is_null()
        if cells.dtype == pl.String:
            comment = r"|^\s*#\s" if index == 0 else ""
            blank |= cells.str.contains(rf"^\s*([-=_`]{{3,}}\s*)?${comment}").fill_null(True)
        idle &= blank.to_numpy()
        if not idle.any():
            break
    if idle.any():
        sheet = sheet.keeping(~idle)
    used = [
        index
        for index, heading in enumerate(sheet.headings)
        if heading or sheet.text(index).null_count() < len(sheet)
    ]
    return replace(
        sheet,
        headings=[sheet.headings[index] for index in used],
        columns=[sheet.columns[index] for index in used],
    )
