"""Scenarios with the solver's answers, and which of a sweep's rows training never sees."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from lumina_engine.arrays import Bools, Ints, Rows, stack, take
from lumina_engine.cores import usable_cores
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.feasibility_cuts import heaviest
from lumina_engine.solver.results import Verdict

Item = TypeVar("Item")
Result = TypeVar("Result")

MARGIN_PCT = 3.0
HELD_OUT_EVERY = 5  # shares no factor with the hours of a day or the days of a week


@dataclass(frozen=True, eq=False)
class Labelled:
    conditions: Conditions
    point: Point  # NaN where there is no optimum
    flagged: Bools | None = None  # None where the source does not say
    margin_pct: float = MARGIN_PCT
    bus: Ints | None = None  # where the limit is that flags it most; -1 for none
    family: Ints | None = None

    @property
    def solved(self) -> Bools:
        return np.asarray(np.isfinite(self.point.vm).all(axis=1))

    def at(self, rows: Rows) -> "Labelled":
        return replace(
            take(self, rows),
            conditions=take(self.conditions, rows),
            point=take(self.point, rows),
        )


def label(solver: OpfSolver, conditions: Conditions, margin_pct: float = MARGIN_PCT) -> Labelled:
    assessment = solver.assess(conditions, margin_pct)
    flagged = assessment.verdict != Verdict.OK
    bus, family = heaviest(solver.network, assessment.limiting, len(conditions))
    return Labelled(conditions, assessment.optimum.point, flagged, margin_pct, bus, family)


def label_on_all_cores(solver: OpfSolver, conditions: Conditions) -> Labelled:
    count = len(conditions)
    batches = max(-(-count // solver.batch_rows), min(usable_cores(), count // 8))
    split = [take(conditions, rows) for rows in np.array_split(np.arange(count), batches)]
    parts = in_parallel(partial(label, solver), split)
    joined = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("flagged", "bus", "family")
    }
    return Labelled(
        conditions, stack([part.point for part in parts]), margin_pct=MARGIN_PCT, **joined
    )


def held_out_rows(length: int, most: int) -> Ints:
    """Spread over a sweep. One too short to spare any is never trained on as it stands."""
    if length < HELD_OUT_EVERY:
        return np.arange(length)
    count = length // HELD_OUT_EVERY
    return np.linspace(1, count, min(most, count)).round().astype(np.int64) * HELD_OUT_EVERY - 1


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, items))
