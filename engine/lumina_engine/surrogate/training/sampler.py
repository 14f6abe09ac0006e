"""Endless scenarios like a sweep's, for fine-tuning, with some of its rows held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lumina_engine.arrays import Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.labels import HELD_OUT_EVERY, held_out_rows

MOST_ROWS = 1_000_000  # of one sweep
SEED = 1 << 40  # far from those that users give to --random
LEVEL_JITTER, BUS_JITTER = 0.02, 0.02


class ScenarioSampler:
    """Each sweep's rows come once as they are, in random order, and after that slightly changed."""

    def __init__(self, network: Network, sweeps: Sequence[Sweep | None]) -> None:
        self._network, self._rng = network, np.random.default_rng(0)
        self._sweeps = [sweep or random_sweep(network, MOST_ROWS, SEED) for sweep in sweeps]
        self._rows = [self._training_rows(len(sweep)) for sweep in self._sweeps]
        self._unused = [
            rows if len(sweep) >= HELD_OUT_EVERY else rows[:0]
            for sweep, rows in zip(self._sweeps, self._rows, strict=True)
        ]

    def training(self, count: int) -> Conditions:
        parts = []
        for index, sweep in enumerate(self._sweeps):
            fresh, self._unused[index] = np.split(self._unused[index], [self._share(count)])
            parts.append(self._filled(sweep, fresh, self._rows[index], self._share(count)))
        return self._shuffled(parts, count)

    def held_out(self, count: int) -> Conditions:
        parts = []
        for sweep in self._sweeps:
            rows = held_out_rows(len(sweep), self._share(count))
            parts.append(self._filled(sweep, rows, rows, max(self._share(count), len(rows))))
        return self._shuffled(parts, count)

    def _share(self, count: int) -> int:
        return -(-count // len(self._sweeps))

    def _training_rows(self, length: int) -> Ints:
        rows = self._rng.choice(length, min(length, MOST_ROWS), replace=False)
        return rows[rows % HELD_OUT_EVERY != HELD_OUT_EVERY - 1]

    def _filled(self, sweep: Sweep, exact: Ints, pool: Ints, count: int) -> Conditions:
        conditions = sweep.conditions(np.r_[exact, self._rng.choice(pool, count - len(exact))])
        factor = 1 + LEVEL_JITTER * self._rng.uniform(-1, 1, (count, 1))
        factor = factor + BUS_JITTER * self._rng.uniform(-1, 1, conditions.pd.shape)
        factor[: len(exact)] = 1
        return replace(conditions, pd=conditions.pd * factor, qd=conditions.qd * factor)

    def _shuffled(self, parts: list[Conditions], count: int) -> Conditions:
        return take(self.joined(parts), self._rng.permutation(sum(map(len, parts)))[:count])

    def joined(self, parts: list[Conditions]) -> Conditions:
        gens, columns = self._network.gens, {}
        for name, in_case in (("pd", 0), ("qd", 0), ("pmax", gens.pmax), ("gen_on", gens.status)):
            if any(getattr(part, name) is not None for part in parts):
                columns[name] = np.concatenate([_column(part, name, in_case) for part in parts])
        return Conditions(**columns)


def _column(conditions: Conditions, name: str, in_case: ArrayLike) -> np.ndarray:
    own = getattr(conditions, name)
    return np.tile(in_case, (len(conditions), 1)) if own is None else np.asarray(own)
