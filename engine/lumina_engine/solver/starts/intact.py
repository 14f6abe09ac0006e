"""Starts for the outages of a scenario that is in trouble before any outage.

Most outages are far from that trouble, so their cure is a few iterations from the intact grid's.
A row starts from its own scenario alone, and so depends on no other row.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.program import SOLVED, Iterate, Outputs, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import solve_afresh

# The iterations and short steps that each of the two starts is allowed.
AS_IT_IS, OFF_ITS_LIMITS = (10, 2), (40, 10)
WIDER_GAP, WIDER_BY, MOST_ROOM = 3e-6, 50.0, 0.03


@dataclass(frozen=True, eq=False)
class IntactStarts:
    by_problem: NDArray[np.object_]  # [row]: a dict of the last iterates of its intact scenario
    records: bool = False  # the rows are those scenarios, and `solve` fills in their dicts

    @classmethod
    def none(cls, count: int, records: bool = False) -> "IntactStarts":
        return cls(np.array([{} for _ in range(count)], dtype=object), records)

    def has(self, problem: Hashable) -> Bools:
        return np.array([problem in iterates for iterates in self.by_problem], dtype=bool)

    def solve(
        self,
        problem: Hashable,
        formulation: Formulation,
        conditions: Conditions,
        settings: Settings,
        point: Point | None = None,
        gap: float = 1.0,
        room: float = 1.0,
        flows: Floats | None = None,
    ) -> Solution:
        """As `solve_afresh`, which is left the rows that have no such start or fail from it."""
        if self.records or not (has_one := self.has(problem)).any():
            start = point, gap, room, flows
            solution = solve_afresh(formulation, conditions, settings, *start, self.records)
            if self.records:
                self._record(problem, solution.out, np.flatnonzero(solution.solved))
            return solution

        last, start_of = self._distinct(problem, has_one)
        whole = solve(formulation, conditions, _limited(settings, *AS_IT_IS), last, start_of)
        out = whole.out
        if len(rows := np.flatnonzero(has_one & (out.status != SOLVED))):
            eased = _off_its_limits(formulation, last), start_of[rows]
            limited = _limited(settings, *OFF_ITS_LIMITS)
            _put(out, rows, solve(formulation, take(conditions, rows), limited, *eased).out)
        if len(rows := np.flatnonzero(out.status != SOLVED)):
            given = point and take(point, rows), gap, room, None if flows is None else flows[rows]
            _put(out, rows, solve_afresh(formulation, take(conditions, rows), settings, *given).out)
        return replace(whole)

    def _distinct(self, problem: Hashable, has_one: Bools) -> tuple[Iterate, Ints]:
        """The iterates, and each row's. One that has none gets NaN, which fails at once."""
        iterates = [by_problem[problem] for by_problem in self.by_problem[has_one]]
        _, first, own = np.unique(list(map(id, iterates)), return_index=True, return_inverse=True)
        start_of = np.full(len(has_one), len(first))
        start_of[has_one] = own
        parts = zip(*(iterates[k] for k in first), strict=True)
        return Iterate._make(np.stack([*part, np.nan * part[0]]) for part in parts), start_of

    def _record(self, problem: Hashable, out: Outputs, rows: Ints) -> None:
        for row in rows:
            parts = out.x, out.s, out.z
            self.by_problem[row][problem] = Iterate._make(part[row].copy() for part in parts)


def _off_its_limits(formulation: Formulation, last: Iterate) -> Iterate:
    """The same point with a wider gap, from which other limits can come to bind."""
    gap = np.maximum(WIDER_GAP, WIDER_BY * (last.s * last.z).mean(axis=1, keepdims=True))
    s = np.maximum(last.s, np.minimum(gap / last.z, MOST_ROOM))
    z = np.maximum(last.z, gap / s)
    # A soft limit's two multipliers must still add up to its price.
    soft, excess = formulation.program.monitored.soft_rows, len(formulation.excess_price)
    scale = (last.z[:, soft] + last.z[:, excess:]) / (z[:, soft] + z[:, excess:])
    z[:, soft] *= scale
    z[:, excess:] *= scale
    return Iterate(last.x, s, z)


def _limited(settings: Settings, iterations: int, short_steps: int) -> Settings:
    return settings._replace(
        iterations=min(settings.iterations, iterations),
        max_short_steps=min(settings.max_short_steps, short_steps),
    )


def _put(whole: Outputs, rows: Ints, part: Outputs) -> None:
    for old, new in zip(whole, part, strict=True):
        old[rows] = new
