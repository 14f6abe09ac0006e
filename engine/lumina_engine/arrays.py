"""Array types, and row selection for records of arrays."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rows = Ints | Bools | slice

Record = TypeVar("Record", bound=Any)


def take(record: Record, rows: Rows) -> Record:
    """A copy of a dataclass with each of its arrays cut down to these rows."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return replace(record, **{k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)})


def side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Joins arrays of one row, or of one row per scenario, along their items."""
    parts = [np.atleast_2d(part) for part in parts]
    rows = np.broadcast_shapes(*(part.shape[:1] for part in parts))
    return np.hstack([np.broadcast_to(part, (*rows, part.shape[1])) for part in parts])


def ranges(starts: Ints, counts: Ints) -> Ints:
    """start, start + 1, ... for each start, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def overwrite(record: Record, rows: Rows, values: Record) -> None:
    """Sets these rows of each of a dataclass's arrays."""
    for field in fields(record):
        if isinstance(array := getattr(record, field.name), np.ndarray):
            array[rows] = getattr(values, field.name)


def stack(records: Sequence[Record]) -> Record:
    """Dataclasses of arrays, one after another."""
    columns = ([getattr(r, field.name) for r in records] for field in fields(records[0]))
    return type(records[0])(*(None if c[0] is None else np.concatenate(c) for c in columns))
