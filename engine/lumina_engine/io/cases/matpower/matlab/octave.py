"""Octave's text format, which its `save`, and so `savecase`, writes even to a `.mat` file."""

import re
from collections.abc import Iterator

import numpy as np

from lumina_engine.io.cases.matpower.matlab.values import (
    MAX_NESTING,
    Matrix,
    Struct,
    Value,
    as_cell,
)

_RECORD = re.compile(r"^# name: (.*)\n# type: (.*)\n", re.MULTILINE)
_PROPERTY = re.compile(r"^# (\w+): (\d+)$", re.MULTILINE)
_TEXT_ROW = re.compile(r"^# length: \d+\n(.*)", re.MULTILINE)
_NUMERIC = ("matrix", "scalar", "bool", "bool matrix", "null_matrix", "sparse matrix")

Records = Iterator[tuple[str, str, str]]


def read_octave_text(text: str) -> Struct:
    """Raises `ValueError` for a damaged file, or one with a type that no case needs."""
    parts = _RECORD.split(text)
    records = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    try:
        return Struct({name: _value(kind, body, records, 0) for name, kind, body in records})
    except (KeyError, StopIteration) as error:
        raise ValueError("a record is incomplete") from error


def _value(kind: str, body: str, records: Records, depth: int) -> Value:
    size = {name: int(count) for name, count in _PROPERTY.findall(body)}

    def members(count: int) -> list[tuple[str, Value]]:
        found = []
        for _ in range(count):
            name, inner_kind, inner_body = next(records)
            found.append((name, _value(inner_kind, inner_body, records, depth + 1)))
        return found

    if depth > MAX_NESTING:
        raise ValueError("records nest too deep")
    if kind in ("scalar struct", "struct"):
        return Struct(dict(members(size["length"])))
    if kind == "lazy_index":
        return members(1)[0][1]
    if kind == "cell":
        cells = [_cell(value) for _, value in members(size["rows"] * size["columns"])]
        return Matrix(np.array(cells, object).reshape(size["rows"], size["columns"], order="F"))
    if kind.endswith("string"):
        rows = _TEXT_ROW.findall(body)
        return Matrix(np.array(rows, object)[:, None]) if len(rows) > 1 else "".join(rows)
    if kind == "function handle":
        return kind
    if kind not in _NUMERIC:
        raise ValueError(f"type {kind}")
    values = np.array(re.sub("#.*", "", body).replace("NA", "NaN").split(), float)
    if kind == "sparse matrix":
        return Matrix.of(values[2::3])  # only user constraints are sparse; any entry refuses them
    shape = size.get("rows", 1), size.get("columns", 1)
    return Matrix(values.reshape(shape if all(shape) else (0, 0)))


def _cell(value: Value) -> object:
    is_number = isinstance(value, Matrix) and value.data.size == 1
    return as_cell(value).data.item() if is_number or isinstance(value, str) else ""
