"""From scenarios to verdicts. A row's result depends on the network, `typical` and that row alone.

ok, tight    rest on a point that meets every constraint
tight        also on a converged headroom below the margin, and a failed second start there
infeasible   rests on a converged relief above tolerance, and on other starts having failed
unresolved   is whatever is left: failing to converge proves nothing
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.limits import NO_LIMITS, Operation, broken, by_row, moved_to, worst_first
from lumina_engine.solver.problems.load_shedding import NO_RELIEF, LoadShedding, MinimumLoadShedding
from lumina_engine.solver.problems.loadability import find_headroom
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

    def __init__(self, network: Network, typical: Conditions | None = None) -> None:
        """`typical`, a few dozen scenarios like those to come, makes solving them much faster."""
        self.network, self.circuit = network, Circuit(network)
        self._opf = LeastCostOpf(self.circuit, typical)
        self.batch_rows = _batch_rows(len(self.circuit))

    def optimise(self, conditions: Conditions) -> Optimum:
        return self._settle(conditions)[0]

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
        optimum, unsolved, shedding = self._settle(conditions)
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

    def _settle(self, conditions: Conditions) -> tuple[Optimum, Ints, LoadShedding | None]:
        """The optima, and the rows that were tried for relief with what that found."""
        optimum = self._opf.attempt(conditions, self._short_in_total(conditions))
        rows = np.flatnonzero(~optimum.solved)
        if not len(rows):
            return optimum, rows, None
        shedding = self._load_shedding.solve(take(conditions, rows))
        # Losses can burn a small surplus in ways that the warm starts and the relief all miss.
        if self._opf.warm_starts and (surplus := rows[shedding.cause == Cause.SURPLUS]).size:
            optimum = self._opf.retry_from_flat(conditions, optimum, surplus)
            if optimum.solved[surplus].any():
                rows = np.flatnonzero(~optimum.solved)
                if not len(rows):
                    return optimum, rows, None
                shedding = self._load_shedding.solve(take(conditions, rows))
        if (again := ~shedding.is_needed).any():
            optimum = self._opf.persist(
                conditions, optimum, rows[again], take(shedding.point, again)
            )
        return optimum, rows, shedding

    def _short_in_total(self, conditions: Conditions) -> Bools:
        """Load above all the capacity, on a grid that cannot make power out of losses."""
        network, dc = self.network, self.network.dc_lines
        passive = network.branches.r[network.branch_on], network.buses.gs, dc.loss0
        if any((values < 0).any() for values in passive) or dc.loss1.any():
            return np.zeros(len(conditions), dtype=bool)
        load = conditions.pd.sum(axis=1, where=in_service(network, conditions).buses)
        capacity = output_limits(network, conditions)[1].sum(axis=1)
        return np.asarray(load > capacity + 1e-4 * network.base_mva)

    def _test_margin(
        self, assessment: Assessment, conditions: Conditions, margin_pct: float
    ) -> Assessment:
        rows, level = np.flatnonzero(assessment.optimum.solved), 1 + margin_pct / 100
        solved = conditions if len(rows) == len(conditions) else take(conditions, rows)
        rows = rows[~self._opf.is_plainly_feasible(solved, level)]
        if not len(rows):
            return assessment
        chosen, feasible = take(conditions, rows), take(assessment.optimum.point, rows)
        headroom, cause = find_headroom(self.circuit, chosen, feasible, margin_pct)
        short, raised = ~(headroom.pct >= margin_pct), chosen.at_level(level)
        # A warm start has failed at the margin already, where there was one.
        if self._opf.warm_starts is None and (check := short & ~self._short_in_total(raised)).any():
            short[check] = ~self._opf.is_feasible_from_flat(take(raised, check))
        tight, unknown = short & np.isfinite(headroom.pct), short & np.isnan(headroom.pct)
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
    def _load_shedding(self) -> MinimumLoadShedding:
        return MinimumLoadShedding(self.circuit)

    @cached_property
    def _soft_limits(self) -> SoftLimitOpf:
        return SoftLimitOpf(self.circuit)

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.circuit)
