"""Endless scenarios like a sweep's, for fine-tuning, with some of its rows held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from lumina_engine.arrays import Ints, take
from lumina_engine.network.labels import counted
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.labels import HELD_OUT_EVERY, held_out_rows
from lumina_engine.surrogate.ops import Arrays

MOST_ROWS = 1_000_000  # of one sweep
SEED = 1 << 40  # far from those that users give to --random
LEVEL_JITTER, BUS_JITTER = 0.02, 0.02
REMEMBERED_ROWS, REMEMBERED_CELLS = 320, 100_000  # scenarios; and those times buses


class _Rows:
    """Each comes once as it is, in random order, and after that slightly changed."""

    def __init__(self, read: Callable[[Ints], Conditions], length: int, rng: Generator) -> None:
        self._read, self.length, self._rng = read, length, rng
        rows = rng.choice(length, min(length, MOST_ROWS), replace=False)
        self._training = rows[rows % HELD_OUT_EVERY != HELD_OUT_EVERY - 1]
        self._unused = self._training if length >= HELD_OUT_EVERY else rows[:0]

    def training(self, count: int) -> Conditions:
        fresh, self._unused = np.split(self._unused, [count])
        return self._filled(fresh, self._training, count)

    def held_out(self, count: int, exact: bool) -> Conditions:
        rows = held_out_rows(self.length, count)
        return self._filled(rows if exact else rows[:0], rows, max(count, len(rows)))

    def _filled(self, exact: Ints, pool: Ints, count: int) -> Conditions:
        conditions = self._read(np.r_[exact, self._rng.choice(pool, count - len(exact))])
        factor = 1 + LEVEL_JITTER * self._rng.uniform(-1, 1, (count, 1))
        factor = factor + BUS_JITTER * self._rng.uniform(-1, 1, conditions.pd.shape)
        factor[: len(exact)] = 1
        return replace(conditions, pd=conditions.pd * factor, qd=conditions.qd * factor)


class ScenarioSampler:
    def __init__(
        self, network: Network, sweeps: Sequence[Sweep | None], earlier: Conditions | None = None
    ) -> None:
        """`earlier` are scenarios that an earlier model was tuned on. They count as one sweep."""
        self._network, self._rng = network, np.random.default_rng(0)
        given = [sweep or random_sweep(network, MOST_ROWS, SEED) for sweep in sweeps]
        self._new = [_Rows(sweep.conditions, len(sweep), self._rng) for sweep in given]
        self._earlier = [_Rows(partial(take, earlier), len(earlier), self._rng)] if earlier else []
        self.has_earlier, self.held_out_in_words = bool(self._earlier), ""

    def training(self, count: int) -> Conditions:
        sources = self._new + self._earlier
        return self._shuffled([rows.training(-(-count // len(sources))) for rows in sources], count)

    def held_out(self, count: int, earlier: bool = False) -> Conditions:
        """The earlier model saw its scenarios, so of those it gives only changed copies."""
        sources = self._earlier if earlier else self._new
        share = -(-count // len(sources))
        if not earlier:
            real = sum(len(held_out_rows(rows.length, share)) for rows in sources)
            copies = f" and {count - real:,} slightly changed copies" * (count > real)
            self.held_out_in_words = counted(min(real, count), "held-out scenario") + copies
        return self._shuffled([rows.held_out(share, not earlier) for rows in sources], count)

    @cached_property
    def sample_to_remember(self) -> Arrays:
        rows = np.clip(REMEMBERED_CELLS // len(self._network.buses), 20, REMEMBERED_ROWS)
        sample = vars(self.training(int(rows))).items()
        return {
            k: x if x.dtype == bool else x.astype(np.float32) for k, x in sample if x is not None
        }

    def _shuffled(self, parts: list[Conditions], count: int) -> Conditions:
        return take(self.joined(parts), self._rng.permutation(sum(map(len, parts)))[:count])

    def joined(self, parts: list[Conditions]) -> Conditions:
        """Where one part lacks what another has, it takes the case's."""
        network, gens, columns = self._network, self._network.gens, {}
        in_case = {name: getattr(gens, name) for name in ("pmax", "pmin", "pg", "vg")}
        in_case |= {"gen_on": gens.status, "rating": np.ones(len(network.branches))}
        in_case |= {name: getattr(network, name) for name in ("branch_on", "bus_on", "shunt_on")}
        for name in vars(parts[0]):
            given = [getattr(part, name) for part in parts]
            if any(x is not None for x in given):
                columns[name] = np.concatenate([
                    np.tile(in_case[name], (len(part), 1)) if x is None else x
                    for part, x in zip(parts, given, strict=True)
                ])  # fmt: skip
        return Conditions(**columns)
