"""Whether a feasible scenario stays feasible with all its loads raised by a margin."""

import numpy as np

from lumina_engine.arrays import Bools, Ints, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.limits import NO_LIMITS, moved_to
from lumina_engine.solver.nonconvexity import FALSE_EDGE
from lumina_engine.solver.problems.loadability import find_headroom
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.solver.results import Headroom
from lumina_engine.solver.starts.warm import WARM, WarmStarts, analytic_centres

ANY_POINT = WARM._replace(objective_cutoff=np.inf)


class LoadMargin:
    def __init__(self, opf: LeastCostOpf) -> None:
        self._opf = opf
        self._centres: dict[int, WarmStarts | None] = {}  # by whole percent more load

    def test(
        self, conditions: Conditions, feasible: Point, margin_pct: float
    ) -> tuple[Headroom, Ints]:
        """Each row's headroom, capped at the margin, and the cause that ends it short of that.

        `feasible` has a point of each row that meets every limit. The headroom is NaN where the
        margin is neither met nor refuted.
        """
        opf, level = self._opf, 1 + margin_pct / 100
        pct = np.full(len(conditions), float(margin_pct))
        cause = np.zeros(len(conditions), dtype=np.int64)
        if not len(rows := np.flatnonzero(self.may_fall_short(conditions, margin_pct))):
            return Headroom(pct, NO_LIMITS), cause
        chosen = take(conditions, rows)
        headroom, why = find_headroom(opf.circuit, chosen, take(feasible, rows), margin_pct)
        short = ~(headroom.pct >= margin_pct)
        # The headroom may be a local maximum, or a gap that more load closes again.
        assert headroom.concave_share is not None
        doubtful = short & ((headroom.concave_share > FALSE_EDGE) | np.isnan(headroom.pct))
        if doubtful.any():
            short[doubtful] = ~opf.settle(take(chosen, doubtful).at_level(level)).optimum.solved
        pct[rows[short]], cause[rows[short]] = headroom.pct[short], why[short]
        return Headroom(pct, moved_to(headroom.limiting, rows, short)), cause

    def may_fall_short(self, conditions: Conditions, pct: float) -> Bools:
        """False for the rows that are quickly shown to bear this much more load."""
        if (centres := self._centres_at(round(pct)) or self._centres_at(0)) is None:
            return np.ones(len(conditions), dtype=bool)
        level = 1 + pct / 100
        short = ~centres.project(conditions, level)
        if short.any():
            short[short] = ~centres.solve(take(conditions, short).at_level(level), ANY_POINT).solved
        return short

    def _centres_at(self, pct: int) -> WarmStarts | None:
        if (warm_starts := self._opf.warm_starts) and pct not in self._centres:
            raised = warm_starts.robust.scenarios.at_level(1 + pct / 100)
            self._centres[pct] = analytic_centres(self._opf.full, raised)
        return self._centres.get(pct)
