"""A sweep held as the columns that the user gave, and how they spread to buses and units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.ragged import Ragged

GROUPS = ("area", "zone", "total")


class Column(NamedTuple):
    """`number` is the case's own for a bus, area or zone, and the 1-based row for a unit."""

    role: str  # scale, pd, qd, area, zone, total, pmax or status
    number: int = 0
    keeps_q: bool = False  # MATPOWER's change tables can move MW alone

    @property
    def name(self) -> str:
        return self.role if self.role in ("scale", "total") else f"{self.role}_{self.number}"

    def members(self, network: Network) -> Bools:
        """The energised buses of an area, a zone or the whole grid."""
        if self.role == "total":
            return network.bus_on
        group = network.buses.area if self.role == "area" else network.buses.zone
        return np.asarray(group == self.number) & network.bus_on


@dataclass(frozen=True, eq=False)
class Dense:
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def block(self, rows: Ints) -> Floats:
        return self.values[rows]

    @cached_property
    def peaks(self) -> Floats:
        return np.maximum(self.values.max(axis=0), -self.values.min(axis=0))

    def usual(self) -> Floats:
        sample = self.values[:: len(self) // 600 * 6 + 1]  # a stride that visits every hour
        width = sample.shape[1]
        return _medians(np.tile(np.arange(width), len(sample)), sample.ravel(), width)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"value": self.values.ravel()}


@dataclass(frozen=True, eq=False)
class Sparse:
    """Scenarios that each name a few columns. The rest of a row keeps the case's values."""

    defaults: Floats
    row: Ints  # ascending, with none left out
    column: Ints
    value: Floats

    @classmethod
    def of(cls, defaults: Floats, row: Ints, column: Ints, value: Floats) -> "Sparse":
        order = np.argsort(row * len(defaults) + column, kind="stable")
        return cls(defaults, row[order], column[order], value[order])

    def __len__(self) -> int:
        return int(self.row[-1]) + 1

    @cached_property
    def _named(self) -> Ragged:
        return Ragged(np.searchsorted(self.row, np.arange(len(self) + 1)), self.column)

    def block(self, rows: Ints) -> Floats:
        block = np.tile(self.defaults, (len(rows), 1))
        owner, position = self._named.locate(rows)
        block[owner, self.column[position]] = self.value[position]
        return block

    @cached_property
    def peaks(self) -> Floats:
        peaks = np.zeros(len(self.defaults))
        np.maximum.at(peaks, self.column, np.abs(self.value))
        return peaks

    def usual(self) -> Floats:
        return _medians(self.column, self.value, len(self.defaults))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"row": self.row, "column": self.column, "value": self.value}


class _Targets(NamedTuple):
    columns: Ints
    elements: Ints


class Table:
    """Areas and zones are spread first, named buses stand as given, and `scale` multiplies all."""

    def __init__(self, network: Network, columns: list[Column], cells: Dense | Sparse) -> None:
        self.columns, self.cells = tuple(columns), cells
        position = {number: i for i, number in enumerate(network.buses.number.tolist())}
        self._pd, self._qd, self._pmax, self._status, self._scale = (
            self._targets(role, position) for role in ("pd", "qd", "pmax", "status", "scale")
        )
        base = network.buses.pd
        # A bus follows the column `_driver`, in the ratio of its value to `_reference`.
        self._driver = np.zeros(len(base), dtype=np.int64)
        self._reference = np.ones(len(base))
        self._follows = np.zeros(len(base), dtype=bool)
        self._named_within: list[tuple[int, Ints]] = []
        for index, column in enumerate(columns):
            if column.role in GROUPS:
                free = column.members(network).copy()
                if (named := free[self._pd.elements]).any():
                    self._named_within.append((index, self._pd.columns[named]))
                free[self._pd.elements] = False
                if total := base[free].sum():
                    free &= (base != 0) | ~self._follows
                    self._follow(free, index, total)
        loaded = base[self._pd.elements] != 0
        buses = self._pd.elements[loaded]
        self._follow(buses, self._pd.columns[loaded], base[buses])
        keeps_q = np.array([column.keeps_q for column in columns])
        self._fixed_p = np.flatnonzero(~self._follows)
        self._fixed_q = np.flatnonzero(self._follows & keeps_q[self._driver])

    def __len__(self) -> int:
        return len(self.cells)

    def conditions(self, network: Network, rows: Ints) -> Conditions:
        block = self.cells.block(rows)
        for index, named in self._named_within:
            block[:, index] -= block.take(named, axis=1).sum(axis=1)
        factor = block.take(self._driver, axis=1)
        factor /= self._reference
        factor[:, self._fixed_p] = 1.0
        pd = factor * network.buses.pd
        factor[:, self._fixed_q] = 1.0
        qd = np.multiply(factor, network.buses.qd, out=factor)
        for loads, targets in ((pd, self._pd), (qd, self._qd)):
            loads[:, targets.elements] = block[:, targets.columns]
            for index in self._scale.columns:
                loads *= block[:, index, None]
        conditions = Conditions(pd, qd)
        if self._pmax.columns.size:
            conditions = replace(conditions, pmax=_set(network.gens.pmax, self._pmax, block))
        if self._status.columns.size:
            status = _set(network.gens.status, self._status, block)
            conditions = replace(conditions, gen_on=status & network.bus_on[network.gens.bus])
        return conditions

    def committed(self, network: Network) -> Bools:
        """The units that run in at least one scenario, or in the case."""
        running = network.gens.status.copy()
        if self._status.columns.size:
            running[self._status.elements] |= self.cells.peaks[self._status.columns] > 0
        return running & network.bus_on[network.gens.bus]

    def settings(self) -> dict[str, Any]:
        defaults = self.cells.defaults.tolist() if isinstance(self.cells, Sparse) else None
        return {"columns": self.columns, "defaults": defaults}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.cells.arrays()

    def _targets(self, role: str, bus_position: dict[int, int]) -> _Targets:
        found = [
            (index, bus_position[column.number] if role in ("pd", "qd") else column.number - 1)
            for index, column in enumerate(self.columns)
            if column.role == role
        ]
        return _Targets(*np.array(found, dtype=np.int64).reshape(-1, 2).T.copy())

    def _follow(self, buses: Ints | Bools, column: int | Ints, reference: float | Floats) -> None:
        self._driver[buses], self._reference[buses], self._follows[buses] = column, reference, True


def _medians(column: Ints, value: Floats, width: int) -> Floats:
    """The size of each column's middle value, not counting zeros."""
    column, size = column[value != 0], np.abs(value[value != 0])
    counts = np.bincount(column, minlength=width)
    middle = np.cumsum(counts) - counts + (counts - 1) // 2
    medians = np.zeros(width)
    medians[counts > 0] = size[np.lexsort((size, column))][middle[counts > 0]]
    return medians


def _set(in_case: NDArray[Any], targets: _Targets, block: Floats) -> NDArray[Any]:
    values = np.tile(in_case, (len(block), 1))
    values[:, targets.elements] = block[:, targets.columns]
    return values
