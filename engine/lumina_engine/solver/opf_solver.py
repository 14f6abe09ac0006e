"""From scenarios to verdicts. A row's result depends on the network, `typical` and that row alone.

ok, tight    rest on a point that meets every constraint
tight        also on a converged headroom below the margin, and a failed second start there
infeasible   rests on a converged relief above tolerance, and on other starts having failed
unresolved   is whatever is left: failing to converge proves nothing
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Floats, Ints, overwrite, take
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.limits import NO_LIMITS, Operation, broken, by_row, moved_to, worst_first
from lumina_engine.solver.problems.load_shedding import NO_RELIEF, LoadShedding
from lumina_engine.solver.problems.loadability import find_headroom
from lumina_engine.solver.problems.margin import LoadMargin
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.problems.soft_limits import SoftLimitOpf
from lumina_engine.solver.results import (
    Assessment,
    Cause,
    Failure,
    Family,
    Flow,
    Headroom,
    Optimum,
    Verdict,
)

# An optimum leaves many limits exactly met, so the least disturbance nudges some past. Thermal is
# in percent of the rating, voltage in p.u. and angle in degrees.
OUTAGE_ALLOWANCE = {Family.THERMAL: 0.1, Family.VOLTAGE: 1e-3, Family.ANGLE: 0.1}


def _batch_rows(nodes: int) -> int:
    """Small grids' batches fit the cache. Large ones need rows enough that the few in trouble still
    fill the lanes, as far as memory allows."""
    rows = max(200_000 // nodes, min(800_000 // nodes, 400))
    return int(np.clip(rows // WIDTH, 8, 512)) * WIDTH


class OpfSolver:
    """Picklable and thread-safe; its kernels release the GIL."""

    def __init__(
        self, network: Network, typical: Conditions | None = None, ratings_vary: bool = False
    ) -> None:
        """`typical`, a few dozen scenarios like those to come, makes solving them much faster."""
        self.network, self.circuit = network, Circuit(network, ratings_vary)
        self._opf = LeastCostOpf(self.circuit, typical)
        self._margin = LoadMargin(self._opf)
        self.batch_rows = _batch_rows(len(self.circuit))

    def optimise(self, conditions: Conditions) -> Optimum:
        return self._opf.settle(conditions).optimum

    def flow(self, conditions: Conditions, set_points: Point) -> Flow:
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

    def assess(
        self, conditions: Conditions, margin_pct: float = 3.0, intact: Point | None = None
    ) -> Assessment:
        """With `intact`, the dispatch before each row's outage, the rows are judged as outages."""
        count, network = len(conditions), self.network
        optimum, unsolved, shedding = self._opf.settle(conditions)
        assessment = Assessment(
            verdict=np.where(optimum.solved, Verdict.OK, Verdict.UNRESOLVED),
            cause=np.full(count, Cause.NONE),
            failure=np.where(optimum.solved, Failure.NONE, Failure.NO_CONVERGENCE),
            optimum=optimum,
            headroom_pct=np.full(count, np.nan),
            limiting=NO_LIMITS,
            relief=NO_RELIEF,
            after_relief=Point.unknown(network, count),
            stressed=Point.unknown(network, count),
            stressed_loading_pct=np.full((count, len(network.branches)), np.nan),
            violated=NO_LIMITS,
            moved_mw=np.full(count, np.nan),
        )
        if margin_pct > 0 and optimum.solved.any():
            assessment = self._test_margin(assessment, conditions, margin_pct)
        if intact is not None:
            assessment = self._before_redispatch(assessment, conditions, intact)
        return (
            assessment
            if shedding is None
            else self._diagnose(assessment, conditions, unsolved, shedding)
        )

    def _test_margin(
        self, assessment: Assessment, conditions: Conditions, margin_pct: float
    ) -> Assessment:
        rows = np.flatnonzero(assessment.optimum.solved)
        solved = conditions if len(rows) == len(conditions) else take(conditions, rows)
        feasible = assessment.optimum.point
        if len(rows) < len(conditions):
            feasible = take(feasible, rows)
        headroom, cause = self._margin.test(solved, feasible, margin_pct)
        tight, unknown = headroom.pct < margin_pct, np.isnan(headroom.pct)
        assessment.verdict[rows[tight]], assessment.cause[rows[tight]] = Verdict.TIGHT, cause[tight]
        assessment.headroom_pct[rows[tight]] = headroom.pct[tight]
        assessment.verdict[rows[unknown]], assessment.failure[rows[unknown]] = (
            Verdict.UNRESOLVED,
            Failure.NO_HEADROOM,
        )
        return replace(assessment, limiting=moved_to(headroom.limiting, rows, tight))

    def _before_redispatch(
        self, assessment: Assessment, conditions: Conditions, intact: Point
    ) -> Assessment:
        """An outage of a grid that had no dispatch has nothing to be compared with."""
        compared = assessment.optimum.solved & np.isfinite(intact.vm).all(axis=1)
        flow = self.flow(conditions, intact)
        overwrite(flow.point, ~compared, Point.unknown(self.network, 1))
        flow.loading_pct[~compared] = np.nan
        operation = Operation(self.network, conditions, flow.point, flow.loading_pct)
        violated = worst_first(broken(operation, OUTAGE_ALLOWANCE), self.network.base_mva)
        breaks = compared & ~flow.solved
        breaks[violated.row] = True
        assessment.verdict[breaks] = Verdict.NEEDS_ACTION
        assessment.failure[breaks] = Failure.NONE
        moved: Floats = np.abs(assessment.optimum.point.pg - intact.pg).sum(axis=1) / 2
        return replace(
            assessment,
            stressed=flow.point,
            stressed_loading_pct=flow.loading_pct,
            violated=violated,
            moved_mw=moved,
        )

    def _diagnose(
        self, assessment: Assessment, conditions: Conditions, unsolved: Ints, shedding: LoadShedding
    ) -> Assessment:
        assessment.failure[
            unsolved[shedding.found & ~shedding.is_needed & ~assessment.optimum.solved[unsolved]]
        ] = Failure.NO_OPTIMUM
        rows, point = unsolved[shedding.is_needed], take(shedding.point, shedding.is_needed)
        if not len(rows):
            return assessment
        served = self._soft_limits.solve(take(conditions, rows), point)
        assessment.verdict[rows], assessment.cause[rows] = (
            Verdict.INFEASIBLE,
            shedding.cause[shedding.is_needed],
        )
        assessment.failure[rows] = np.where(served.found, Failure.NONE, Failure.NO_SOFT_LIMIT_POINT)
        overwrite(assessment.after_relief, rows, point)
        overwrite(assessment.stressed, rows, served.point)
        assessment.stressed_loading_pct[rows] = served.loading_pct
        return replace(
            assessment,
            limiting=by_row([assessment.limiting, moved_to(shedding.limiting, unsolved)]),
            relief=replace(shedding.relief, row=unsolved[shedding.relief.row]),
            violated=by_row([assessment.violated, moved_to(served.violated, rows)]),
        )

    @cached_property
    def _soft_limits(self) -> SoftLimitOpf:
        return SoftLimitOpf(self.circuit)

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.circuit)
