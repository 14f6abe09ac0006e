"""Looks up each row's lines in the long tables of findings, without a join."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Ints
from lumina_engine.study.columns import COLUMNS
from lumina_engine.study.findings import Columns, Stage


class Lines:
    """A table sorted by row, beside the sorted rows that own its lines."""

    def __init__(self, table: Columns, rows: Ints) -> None:
        self.table, self._rows = table, rows

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.table[name] if len(self.table["row"]) else np.empty(0, np.int64)

    @cached_property
    def owner(self) -> Ints:
        """Each line's place among the rows."""
        return np.searchsorted(self._rows, self.table["row"])

    def at(self, *stages: Stage) -> Bools:
        return np.isin(list(Stage), stages)[self["stage"]]

    def first(self, which: Bools | None = None) -> Ints:
        """Each row's first such line, or -1."""
        lines = np.arange(len(self.owner)) if which is None else np.flatnonzero(which)
        first = np.full(len(self._rows), -1)
        first[self.owner[lines[::-1]]] = lines[::-1]
        return first

    def count(self, which: Bools | None = None) -> Ints:
        owner = self.owner if which is None else self.owner[which]
        return np.bincount(owner, minlength=len(self._rows))

    def values(self, name: str, lines: Ints) -> NDArray[Any]:
        """NaN or -1 for a line of -1."""
        values = self[name]
        return np.append(values, np.nan if values.dtype.kind == "f" else -1)[lines]


def frame(table: Columns) -> pl.DataFrame:
    """Codes become their names, and NaN and -1 become null."""
    return pl.DataFrame([series(name, values) for name, values in table.items()])


def series(name: str, values: NDArray[Any]) -> pl.Series:
    dtype = COLUMNS[name].dtype if name in COLUMNS else None
    if isinstance(dtype, pl.Enum):
        return picked(pl.Series(name, dtype.categories, dtype), values)
    result = pl.Series(name, values, dtype, nan_to_null=True)
    if values.dtype.kind == "i" and (missing := values < 0).any():
        return result.set(pl.Series(missing), None)
    return result


def picked(choices: pl.Series, index: Ints) -> pl.Series:
    """Null for an index of -1."""
    index = np.where(index < 0, len(choices), index).astype(np.uint32)
    return choices.extend_constant(None, 1).rechunk().gather(pl.Series(index))
