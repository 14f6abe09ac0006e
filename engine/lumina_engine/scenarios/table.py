"""A sweep held as the columns that the user gave, and how they spread to buses and units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import de_energise
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.ragged import Ragged

GROUPS = ("area", "zone", "total")
BUS_ROLES = ("pd", "qd", "add")
GEN_ROLES = ("pmax", "pmin", "pg", "vg", "status")  # each is a column of `Generators`
BRANCH_ROLES = ("branch", "rating")


def natural_unit(role: str) -> str:
    units = {"qd": "MVAr", "scale": "factor", "vg": "pu", "rating": "MVA"}
    return "" if role in ("status", "branch") else units.get(role, "MW")


class Column(NamedTuple):
    """`number` is the case's own for a bus, area or zone, and the 1-based row for the rest."""

    role: str  # scale, or one of the roles above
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
        sizes = np.sort(np.abs(sample), axis=0)
        counts = np.count_nonzero(sizes, axis=0)
        return np.asarray(sizes[-1 - counts // 2, np.arange(len(counts))])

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
    """Areas and zones are spread first, and named buses stand as given.

    Then `scale` multiplies all loads, and `add` comes on top.
    """

    def __init__(self, network: Network, columns: list[Column], cells: Dense | Sparse) -> None:
        self.columns, self.cells = tuple(columns), cells
        position = {number: i for i, number in enumerate(network.buses.number.tolist())}
        self._targets = {
            role: _targets(network, columns, role, position)
            for role in ("scale", *BUS_ROLES, *GEN_ROLES, *BRANCH_ROLES)
        }
        given = self._targets["pd"]
        base = network.buses.pd
        # A bus follows the column `_driver`, in the ratio of its value to `_reference`.
        self._driver = np.zeros(len(base), dtype=np.int64)
        self._reference = np.ones(len(base))
        self._follows = np.zeros(len(base), dtype=bool)
        self._named_within: list[tuple[int, Ints]] = []
        for index, column in enumerate(columns):
            if column.role in GROUPS:
                free = column.members(network).copy()
                if (named := free[given.elements]).any():
                    self._named_within.append((index, given.columns[named]))
                free[given.elements] = False
                if total := base[free].sum():
                    free &= (base != 0) | ~self._follows
                    self._follow(free, index, total)
        loaded = base[given.elements] != 0
        buses = given.elements[loaded]
        self._follow(buses, given.columns[loaded], base[buses])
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
        for loads, targets in ((pd, self._targets["pd"]), (qd, self._targets["qd"])):
            loads[:, targets.elements] = block[:, targets.columns]
            for index in self._targets["scale"].columns:
                loads *= block[:, index, None]
        pd[:, self._targets["add"].elements] += block[:, self._targets["add"].columns]

        def changed(role: str, in_case: NDArray[Any]) -> Any:
            targets = self._targets[role]
            return _set(in_case, targets, block) if targets.columns.size else None

        units = {role: changed(role, getattr(network.gens, role)) for role in GEN_ROLES}
        if (status := units.pop("status")) is not None:
            units["gen_on"] = status & network.bus_on[network.gens.bus]
        conditions = Conditions(pd, qd, **units)
        if (rated := self._targets["rating"]).columns.size:
            rating = np.ones((len(block), len(network.branches)))
            in_case = network.branches.rate_a[rated.elements]
            rating[:, rated.elements] = block[:, rated.columns] / in_case
            conditions = replace(conditions, rating=rating)
        if (closed := changed("branch", network.branches.status)) is not None:
            conditions = replace(conditions, branch_on=closed & network.branch_on)
            conditions = de_energise(network, conditions)[0]
        return conditions

    @property
    def has_schedule(self) -> bool:
        return any(column.role in ("pg", "vg") for column in self.columns)

    def committed(self, network: Network) -> Bools:
        """The units that run in at least one scenario, or in the case."""
        return self._ever_on(network.gens.status, "status") & network.bus_on[network.gens.bus]

    def equipped(self, case: Network) -> Network:
        """The case with every branch that some scenario closes in service.

        An unrated branch that the sweep rates gets its highest rating, for the rows to scale.
        """
        rated, branches = self._targets["rating"], case.branches
        if not (rated.columns.size or self._targets["branch"].columns.size):
            return case
        rate_a = branches.rate_a.copy()
        unrated = np.isinf(rate_a[rated.elements])
        rate_a[rated.elements[unrated]] = self.cells.peaks[rated.columns[unrated]]
        status = self._ever_on(branches.status, "branch")
        return replace(case, branches=replace(branches, status=status, rate_a=rate_a))

    def settings(self) -> dict[str, Any]:
        defaults = self.cells.defaults.tolist() if isinstance(self.cells, Sparse) else None
        return {"columns": self.columns, "defaults": defaults}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.cells.arrays()

    def _ever_on(self, in_case: Bools, role: str) -> Bools:
        status, targets = in_case.copy(), self._targets[role]
        if targets.columns.size:
            status[targets.elements] |= self.cells.peaks[targets.columns] > 0
        return status

    def _follow(self, buses: Ints | Bools, column: int | Ints, reference: float | Floats) -> None:
        self._driver[buses], self._reference[buses], self._follows[buses] = column, reference, True


def _targets(
    network: Network, columns: list[Column], role: str, bus_position: dict[int, int]
) -> _Targets:
    found = [
        (index, bus_position[column.number] if role in BUS_ROLES else column.number - 1)
        for index, column in enumerate(columns)
        if column.role == role
    ]
    if role == "branch":
        found = [(index, leg) for index, row in found for leg in network.whole(row)]
    return _Targets(*np.array(found, dtype=np.int64).reshape(-1, 2).T.copy())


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
