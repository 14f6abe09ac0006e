"""Typed-out tables, which are nearly all of a case file and so bypass the grammar."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.arrays import stack
from lumina_engine.io.cases.matpower.matlab.statements import CONTINUED, STRING, unquoted
from lumina_engine.io.cases.matpower.matlab.values import Allowance, Matrix, Value, numbers, scalar

NUMBER = r"(?:\d+(?:\.(?![*/^'])\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?"

Evaluate = Callable[[str], Value]

_SIGNED = re.compile(rf"[+-]?(?:{NUMBER}|Inf|inf|NaN|nan)", re.ASCII)
_STRING = re.compile(STRING)
_NAME_CELL = re.compile(rf"({STRING}|{_SIGNED.pattern})(?=[\s,;]|$)|(;)|[\s,]+|(.)", re.ASCII)
_EMPTY_CELL = re.compile(r",[ \t]*,")
_DECIMAL_COMMA = re.compile(r"\d,\d+[ \t]+-?\d")


def number(text: str) -> float:
    return float(text.lower().replace("d", "e"))


def literal(text: str, line: int, evaluate: Evaluate, allowance: Allowance) -> Value | None:
    """None if the text is no plain number, string or table. `evaluate` takes cells' formulas."""
    if _SIGNED.fullmatch(text):
        return Matrix.of(number(text))
    if _STRING.fullmatch(text):
        return unquoted(text)
    body = text[1:-1]
    if text[0] + text[-1] == "{}":
        return _names(body)
    if text[0] + text[-1] == "[]" and not any(mark in body for mark in "[]{}'\""):
        return _table(body, line, evaluate, allowance)
    if text[0] + text[-1] == "[]" and (mixed := _names(body)) is not None:
        # Numbers beside text, as some converters list units' ids. No case table is like that.
        return mixed if {type(cell) for cell in mixed.data.flat} == {str, float} else None
    return None


def _names(body: str) -> Matrix | None:
    rows: list[list[str | float]] = [[]]
    for found in _NAME_CELL.finditer(body.replace("\n", ";")):
        cell, row_end, other = found.groups()
        if other:
            return None
        if cell:
            rows[-1].append(unquoted(cell) if cell[0] in "'\"" else number(cell))
        elif row_end and rows[-1]:
            rows.append([])
    if not rows[-1]:
        rows.pop()
    return Matrix(np.array(rows, object)) if len({len(row) for row in rows}) == 1 else None


def _table(body: str, line: int, evaluate: Evaluate, allowance: Allowance) -> Value:
    rows, lines = _rows(body, line)
    if not rows:
        return Matrix(np.zeros((0, 0)))
    cells = rows
    if "," in body:
        _check_commas(rows, lines, has_points="." in body)
        cells = [row.replace(",", " ") for row in rows]
    with suppress(ValueError):
        return Matrix(np.loadtxt(cells, ndmin=2, comments=None), np.array(lines))
    return _computed(rows, lines, evaluate, allowance)


def _rows(body: str, line: int) -> tuple[list[str], list[int]]:
    rows, lines = [], []
    for text in body.split("\n"):
        for row in text.split(";"):
            if row.strip() not in ("", ","):
                rows.append(row)
                lines.append(line)
            line += row.count(CONTINUED)
        line += 1
    return rows, lines


def _check_commas(rows: list[str], lines: list[int], has_points: bool) -> None:
    for row, line in zip(rows, lines, strict=True):
        if _EMPTY_CELL.search(row):
            raise InputError("A cell is empty.", "Type its value.", place=f"line {line}")
        if not has_points and _DECIMAL_COMMA.search(row):
            raise InputError(
                "This row seems to have decimal commas, which MATLAB reads as two cells each.",
                "Write 0.5, not 0,5.",
                place=f"line {line}",
            )


def _computed(rows: list[str], lines: list[int], evaluate: Evaluate, allowance: Allowance) -> Value:
    """Formulas repeat down a column, so each distinct one is evaluated once."""
    known: dict[str, float | None] = {}
    blocks: list[list[float | None] | Matrix] = []
    for row, line in zip(rows, lines, strict=True):
        cells = row.replace(",", " ").split()
        for cell in cells:
            if cell not in known:
                known[cell] = _alone(cell, evaluate)
        values = [known[cell] for cell in cells]
        blocks.append(_whole_row(row, line, evaluate) if None in values else values)
    widths = {
        row: len(block) if isinstance(block, list) else block.data.shape[1]
        for row, block in enumerate(blocks)
        if isinstance(block, list) or block.data.size
    }
    _check_widths(widths, lines)
    if all(isinstance(block, list) for block in blocks):
        return Matrix(np.array(blocks, float), np.array(lines))
    parts = [
        Matrix(np.array([block], float), np.array([line])) if isinstance(block, list) else block
        for block, line in zip(blocks, lines, strict=True)
    ]
    return stack(list(parts), 0, allowance)


def _alone(cell: str, evaluate: Evaluate) -> float | None:
    """None where the text is not one number by itself, as with each part of `1 - 2`."""
    if _SIGNED.fullmatch(cell):
        return number(cell)
    try:
        return scalar(evaluate(cell))
    except InputError:
        return None


def _whole_row(row: str, line: int, evaluate: Evaluate) -> Matrix:
    try:
        value = evaluate(f"[{row}]")
        if not isinstance(value, Matrix):
            value = Matrix(numbers(value))
    except InputError as error:
        raise InputError(error.problem, error.remedy, place=f"line {line}") from None
    return Matrix(value.data, value.row_lines(line))


def _check_widths(widths: dict[int, int], lines: list[int]) -> None:
    if len(counts := Counter(widths.values())) < 2:
        return
    usual = counts.most_common(1)[0][0]
    odd = [(lines[row], width) for row, width in widths.items() if width != usual]
    listing = ", ".join(f"line {line} has {width}" for line, width in odd[:10])
    more = f", and {len(odd) - 10:,} more differ" if len(odd) > 10 else ""
    raise InputError(
        f"Most rows of this table have {usual} cells, but {listing}{more}.",
        "Give every row the same number of cells; pad short cost rows with zeros.",
        place=f"line {odd[0][0]}",
    )
