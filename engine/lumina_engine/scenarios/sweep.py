"""A sweep: the scenarios to screen on one network, expanded to buses a batch at a time."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.table import Table

Times = NDArray[np.datetime64]


class Source(Protocol):
    """The compact form of a sweep. A row's conditions never depend on the rest of its batch."""

    def __len__(self) -> int: ...

    def conditions(self, network: Network, rows: Ints) -> Conditions: ...

    def committed(self, network: Network) -> Bools: ...

    @property
    def has_schedule(self) -> bool: ...

    def settings(self) -> dict[str, Any]:
        """With `arrays`, everything that defines the rows, as JSON values."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Named columns of equal length."""


@dataclass(frozen=True, eq=False)
class Sweep:
    network: Network  # the case, and any branch or rating that only the sweep brings in
    source: Source
    name: str
    names: tuple[str, ...] | None = None  # without them, scenarios are numbered from 1
    times: Times | None = None  # on the file's own clock, to the second
    hours_per_row: float | None = None  # only a time series has a duration
    notes: tuple[str, ...] = ()  # how the input was understood, for the user
    files: tuple[Path, ...] = ()  # that it was just read from, with any that map its columns

    def __len__(self) -> int:
        return len(self.source)

    def conditions(self, rows: Ints) -> Conditions:
        """Fresh, C-contiguous arrays for these 0-based rows, in any order and with any repeats."""
        return self.source.conditions(self.network, self._checked(rows))

    def labels(self, rows: Ints) -> list[str]:
        """What the user calls these rows. No two rows share a label."""
        if self.names is None:
            return [str(row + 1) for row in self._checked(rows).tolist()]
        return [self.names[row] for row in self._checked(rows).tolist()]

    def timestamps(self, rows: Ints) -> Times | None:
        return None if self.times is None else self.times[self._checked(rows)]

    @property
    def committed(self) -> Bools:
        """The units that run in the case, or that some scenario switches on."""
        return self.source.committed(self.network)

    @property
    def has_schedule(self) -> bool:
        """Whether the scenarios give units' MW or voltage set points."""
        return self.source.has_schedule

    @cached_property
    def has_availability(self) -> Bools:
        """By unit: whether the scenarios give its available MW, as for wind and solar."""
        columns = self.source.columns if isinstance(self.source, Table) else ()
        given = [column.number - 1 for column in columns if column.role == "pmax"]
        return np.isin(np.arange(len(self.network.gens)), given)

    def spread_rows(self, count: int) -> Ints:
        """Up to `count` distinct rows, evenly spaced from the first to the last."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(np.int64)

    @cached_property
    def digest(self) -> str:
        """Names the content, whatever file it came from. It does not cover the network."""
        header = [type(self.source).__name__, self.source.settings(), self.hours_per_row]
        digest = hashlib.sha256(json.dumps([*header, self.names], sort_keys=True).encode())
        for name, column in self.source.arrays().items():
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(column).data)
        if self.times is not None:
            digest.update(self.times.astype(np.int64).data)
        return digest.hexdigest()

    def _checked(self, rows: Ints) -> Ints:
        rows = np.asarray(rows, dtype=np.int64)
        if rows.size and not 0 <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"this sweep has rows 0 to {len(self) - 1}")
        return rows


def scaled_loads(network: Network, factor: Floats) -> Conditions:
    """The case's loads times a [scenario, bus] or [scenario, 1] factor, at their power factor."""
    return Conditions(
        np.multiply(factor, network.buses.pd, order="C"),
        np.multiply(factor, network.buses.qd, order="C"),
    )
