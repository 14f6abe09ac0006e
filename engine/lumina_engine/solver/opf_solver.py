"""From scenarios to verdicts, under the optimal dispatch.

ok, tight    rest on a point that meets every constraint
tight        also on a greatest load, found by a local method, that is below the margin
infeasible   rests on a least load shedding, found by a local method, that is above zero
unresolved   is whatever is left: failing to converge shows nothing
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Bools, Ints, overwrite, take
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.blank import assessment_of, no_optimum
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowResult
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.limits import by_row, moved_to
from lumina_engine.solver.problems.load_shedding import LoadShedding, MinimumLoadShedding
from lumina_engine.solver.problems.loadability import find_headroom
from lumina_engine.solver.problems.margin import LoadMargin
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.problems.reactive_support import ReactiveSupport
from lumina_engine.solver.problems.soft_limits import SoftLimitOpf
from lumina_engine.solver.results import (
    Assessment,
    Failure,
    Headroom,
    Optimum,
    Verdict,
)
from lumina_engine.solver.starts.intact import IntactStarts


def _batch_rows(nodes: int) -> int:
    """Small grids' batches fit the cache. Large ones need rows enough that the few in trouble still
    fill the lanes, as far as memory allows."""
    rows = max(200_000 // nodes, min(800_000 // nodes, 400))
    return int(np.clip(rows // WIDTH, 8, 512)) * WIDTH


def with_headroom(
    assessment: Assessment, rows: Ints, headroom: Headroom, cause: Ints, margin_pct: float
) -> Assessment:
    """Judges some ok rows by their headroom."""
    tight, unknown = headroom.pct < margin_pct, rows[np.isnan(headroom.pct)]
    assessment.verdict[rows[tight]], assessment.cause[rows[tight]] = Verdict.TIGHT, cause[tight]
    assessment.headroom_pct[rows[tight]] = headroom.pct[tight]
    assessment.verdict[unknown] = Verdict.UNRESOLVED
    assessment.failure[unknown] = Failure.NO_HEADROOM
    limiting = by_row([assessment.limiting, moved_to(headroom.limiting, rows, tight)])
    return replace(assessment, limiting=limiting)


class OpfSolver:
    """Picklable and thread-safe; its kernels release the GIL."""

    def __init__(
        self, network: Network, typical: Conditions | None = None, ratings_vary: bool = False
    ) -> None:
        """`typical`, a few dozen scenarios like those to come, makes solving them much faster."""
        self.network, self.circuit = network, Circuit(network, ratings_vary)
        self._typical, self.batch_rows = typical, _batch_rows(len(self.circuit))

    def optimise(self, conditions: Conditions, near: Point | None = None) -> Optimum:
        return self._opf.settle(conditions, near).optimum

    def flow(self, conditions: Conditions, set_points: Point) -> FlowResult:
        return self._power_flow.solve(conditions, set_points)

    def headroom(self, conditions: Conditions, ceiling_pct: float = 100.0) -> Headroom:
        """NaN for a scenario that has no dispatch to begin with."""
        optimum = self.optimise(conditions)
        rows, pct = np.flatnonzero(optimum.solved), np.full(len(conditions), np.nan)
        found, _ = find_headroom(
            self.circuit, take(conditions, rows), take(optimum.point, rows), ceiling_pct
        )
        pct[rows] = found.pct
        return Headroom(pct, moved_to(found.limiting, rows))

    def may_fall_short(self, conditions: Conditions, pct: float) -> Bools:
        """False for the scenarios that are quickly shown to bear this much more load."""
        return self._margin.may_fall_short(conditions, pct)

    def assess(
        self, conditions: Conditions, margin_pct: float = 3.0, near: Point | None = None
    ) -> Assessment:
        """`near` offers each row one more start."""
        optimum, unsolved, shedding = self._opf.settle(conditions, near)
        assessment = assessment_of(self.network, optimum, is_final=shedding is None)
        if margin_pct > 0:
            assessment = self.test_margin(assessment, conditions, margin_pct)
        if shedding is None:
            return assessment
        return self._diagnose(assessment, conditions, unsolved, shedding)

    def assess_relief(self, conditions: Conditions, intact: IntactStarts) -> Assessment:
        """For rows that are likely to be infeasible. It leaves any in doubt `unresolved`."""
        shedding, rows = self._shedding.beyond_doubt(conditions, intact), np.arange(len(conditions))
        assessment = assessment_of(self.network, no_optimum(self.network, len(rows)))
        assert assessment.optimum.attempt is not None
        assessment.optimum.attempt[shedding.is_needed] = Attempt.LOAD_SHEDDING
        return self._diagnose(assessment, conditions, rows, shedding, intact)

    def test_margin(
        self, assessment: Assessment, conditions: Conditions, margin_pct: float
    ) -> Assessment:
        """Of the ok rows: whether some dispatch meets every limit with that much more load."""
        rows = np.flatnonzero((assessment.verdict == Verdict.OK) & assessment.optimum.solved)
        if not len(rows):
            return assessment
        feasible = assessment.optimum.point
        if len(rows) < len(conditions):
            conditions, feasible = take(conditions, rows), take(feasible, rows)
        headroom, cause = self._margin.test(conditions, feasible, margin_pct)
        return with_headroom(assessment, rows, headroom, cause, margin_pct)

    def _diagnose(
        self,
        assessment: Assessment,
        conditions: Conditions,
        unsolved: Ints,
        shedding: LoadShedding,
        intact: IntactStarts | None = None,
    ) -> Assessment:
        assessment.failure[
            unsolved[shedding.found & ~shedding.is_needed & ~assessment.optimum.solved[unsolved]]
        ] = Failure.NO_OPTIMUM
        rows, point = unsolved[shedding.is_needed], take(shedding.point, shedding.is_needed)
        if not len(rows):
            return assessment
        served = self._soft_limits.solve(
            take(conditions, rows), point, intact and take(intact, rows)
        )
        assessment.verdict[rows], assessment.cause[rows] = (
            Verdict.INFEASIBLE,
            shedding.cause[shedding.is_needed],
        )
        assessment.failure[rows] = np.where(served.found, Failure.NONE, Failure.NO_SOFT_LIMIT_POINT)
        overwrite(assessment.after_relief, rows, point)
        overwrite(assessment.stressed, rows, served.point)
        assessment.stressed_loading_pct[rows] = served.loading_pct
        assessment = replace(
            assessment,
            limiting=by_row([assessment.limiting, moved_to(shedding.limiting, unsolved)]),
            relief=replace(shedding.relief, row=unsolved[shedding.relief.row]),
            violated=by_row([assessment.violated, moved_to(served.violated, rows)]),
        )
        return replace(assessment, support=self._support.solve(conditions, assessment))

    @cached_property
    def _shedding(self) -> MinimumLoadShedding:
        return MinimumLoadShedding(self.circuit)

    @cached_property
    def _support(self) -> ReactiveSupport:
        return ReactiveSupport(self.circuit)

    @cached_property
    def _opf(self) -> LeastCostOpf:
        """Its warm starts take some OPFs, which a study of power flows may never need."""
        return LeastCostOpf(self.circuit, self._typical)

    @cached_property
    def _margin(self) -> LoadMargin:
        return LoadMargin(self._opf)

    @cached_property
    def _soft_limits(self) -> SoftLimitOpf:
        return SoftLimitOpf(self.circuit)

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.circuit)
