"""Whether a feasible scenario stays feasible with all its loads raised by a margin."""

import numpy as np

from lumina_engine.arrays import Ints, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.limits import NO_LIMITS, moved_to
from lumina_engine.solver.problems.loadability import find_headroom
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.solver.results import Headroom


class LoadMargin:
    def __init__(self, opf: LeastCostOpf) -> None:
        self._opf = opf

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
        rows = np.flatnonzero(~opf.is_plainly_feasible(conditions, level))
        if not len(rows):
            return Headroom(pct, NO_LIMITS), cause
        chosen = take(conditions, rows)
        headroom, why = find_headroom(opf.circuit, chosen, take(feasible, rows), margin_pct)
        short, raised = ~(headroom.pct >= margin_pct), chosen.at_level(level)
        # A warm start has failed at the margin already, where there was one.
        if opf.warm_starts is None and (check := short & ~opf.short_in_total(raised)).any():
            short[check] = ~opf.is_feasible_from_flat(take(raised, check))
        pct[rows[short]], cause[rows[short]] = headroom.pct[short], why[short]
        return Headroom(pct, moved_to(headroom.limiting, rows, short)), cause
