"""MATLAB's values, and the allowance that bounds what a file can make of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError

MAX_NESTING = 32
MAX_NUMBERS = 100_000_000  # the 82,000-bus case makes 4 million
SAVE_PLAIN = "Load the case in MATPOWER and write it out with savecase, which leaves plain tables."

Grid = NDArray[Any]  # always two-dimensional: floats, booleans, or objects for a cell array


@dataclass(frozen=True, eq=False)
class Matrix:
    data: Grid
    lines: Ints | None = None  # where each row was typed

    @classmethod
    def of(cls, values: ArrayLike) -> "Matrix":
        data = np.atleast_2d(np.asarray(values))
        return cls(data if data.dtype == bool else data.astype(float, copy=False))

    @property
    def is_cell(self) -> bool:
        return bool(self.data.dtype == object)

    def row_lines(self, otherwise: int = 0) -> Ints:
        if self.lines is None:
            return np.full(len(self.data), otherwise)
        return np.where(self.lines > 0, self.lines, otherwise)


@dataclass(eq=False)
class Struct:
    fields: dict[str, "Value"] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # where each field was first set


Value = Matrix | Struct | str


class Allowance:
    """Counts every number made or copied, so that time and memory are both bounded."""

    def __init__(self) -> None:
        self._left: float = MAX_NUMBERS

    def spend(self, numbers: float) -> None:
        self._left -= numbers
        if self._left < 0:
            raise InputError(f"The file computes over {MAX_NUMBERS:,} numbers.", SAVE_PLAIN)

    def copy(self, value: Value, line: int, depth: int = 0) -> Value:
        """A value that can be changed in place, with `line` for each row that has none."""
        if depth > MAX_NESTING:
            raise InputError(f"Structs nest over {MAX_NESTING} deep.", SAVE_PLAIN)
        self.spend(250)  # what a Python object costs, beside a number
        if isinstance(value, str):
            return value
        if isinstance(value, Struct):
            copies = {name: self.copy(v, line, depth + 1) for name, v in value.fields.items()}
            return Struct(copies, dict(value.lines))
        self.spend(max(value.data.size, len(value.data)))
        return Matrix(value.data.copy(), value.row_lines(line))


def numbers(value: Value) -> Grid:
    if not isinstance(value, Matrix) or value.is_cell:
        raise InputError("Numbers are needed here, not text or a struct.")
    return value.data.astype(float, copy=False)


def scalar(value: Value) -> float:
    data = numbers(value)
    if data.size != 1:
        raise InputError(f"One number is needed here, not {shape_of(data)} of them.")
    return float(data.item())


def is_true(value: Value) -> bool:
    data = numbers(value)
    return bool(data.size and data.all())


def as_cell(value: Value) -> Matrix:
    """What `{value}` is. A cell holds text or one number, which is all that names need."""
    if isinstance(value, Matrix) and value.is_cell:
        return value
    return Matrix(np.array([[value if isinstance(value, str) else scalar(value)]], object))


def shape_of(data: Grid) -> str:
    return "×".join(map(str, data.shape))
