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
from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import in_service, output_limits
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.dispatch import Dispatcher
from lumina_engine.solver.headroom import find_headroom
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.limits import NO_LIMITS, Operation, broken, by_row, moved_to, worst_first
from lumina_engine.solver.power_flow import PowerFlow
from lumina_engine.solver.relief import NO_RELIEF, Held, Reliever
from lumina_engine.solver.results import (
    Cause,
    Doubt,
    Family,
    Flow,
    Headroom,
    Optimum,
    Proof,
    Verdict,
)
from lumina_engine.solver.serving import Server

# An optimum leaves many limits exactly met, so the least disturbance nudges some past. Thermal is
# in percent of the rating, voltage in p.u. and angle in degrees.
OUTAGE_ALLOWANCE = {Family.THERMAL: 0.1, Family.VOLTAGE: 1e-3, Family.ANGLE: 0.1}


def _batch_rows(nodes: int) -> int:
    """Small grids' batches fit the cache. Large ones need rows enough that the few in trouble still
    fill the lanes, as far as memory allows."""
    rows = max(200_000 // nodes, min(800_000 // nodes, 400))
    return int(np.clip(rows // WIDTH, 8, 512)) * WIDTH


class Prover:
    """Picklable and thread-safe; its kernels release the GIL."""

    def __init__(self, network: Network, typical: Conditions | None = None) -> None:
        """`typical`, a few dozen scenarios like those to come, makes solving them much faster."""
        self.network, self.circuit = network, Circuit(network)
        self._dispatcher = Dispatcher(self.circuit, typical)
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

    def prove(
        self, conditions: Conditions, margin_pct: float = 3.0, intact: Point | None = None
    ) -> Proof:
        """With `intact`, the dispatch before each row's outage, the rows are judged as outages."""
        count, network = len(conditions), self.network
        optimum, doubted, held = self._settle(conditions)
        proof = Proof(
            verdict=np.where(optimum.solved, Verdict.OK, Verdict.UNRESOLVED),
            cause=np.full(count, Cause.NONE),
            doubt=np.where(optimum.solved, Doubt.NONE, Doubt.NO_CONVERGENCE),
            optimum=optimum,
            headroom_pct=np.full(count, np.nan),
            limiting=NO_LIMITS,
            relief=NO_RELIEF,
            held=Point.unknown(network, count),
            stressed=Point.unknown(network, count),
            stressed_loading_pct=np.full((count, len(network.branches)), np.nan),
            violated=NO_LIMITS,
            moved_mw=np.full(count, np.nan),
        )
        if margin_pct > 0 and optimum.solved.any():
            proof = self._test_margin(proof, conditions, margin_pct)
        if intact is not None:
            proof = self._before_redispatch(proof, conditions, intact)
        return proof if held is None else self._diagnose(proof, conditions, doubted, held)

    def _settle(self, conditions: Conditions) -> tuple[Optimum, Ints, Held | None]:
        """The optima, and the rows that were tried for relief with what that found."""
        optimum = self._dispatcher.attempt(conditions, self._short_in_total(conditions))
        rows = np.flatnonzero(~optimum.solved)
        if not len(rows):
            return optimum, rows, None
        held = self._reliever.hold(take(conditions, rows))
        # Losses can burn a small surplus in ways that the warm starts and the relief all miss.
        if self._dispatcher.lessons and (surplus := rows[held.cause == Cause.SURPLUS]).size:
            optimum = self._dispatcher.retry_from_flat(conditions, optimum, surplus)
            if optimum.solved[surplus].any():
                rows = np.flatnonzero(~optimum.solved)
                if not len(rows):
                    return optimum, rows, None
                held = self._reliever.hold(take(conditions, rows))
        if (again := ~held.is_needed).any():
            optimum = self._dispatcher.persist(
                conditions, optimum, rows[again], take(held.point, again)
            )
        return optimum, rows, held

    def _short_in_total(self, conditions: Conditions) -> Bools:
        """Load above all the capacity, on a grid that cannot make power out of losses."""
        network, dc = self.network, self.network.dc_lines
        passive = network.branches.r[network.branch_on], network.buses.gs, dc.loss0
        if any((values < 0).any() for values in passive) or dc.loss1.any():
            return np.zeros(len(conditions), dtype=bool)
        load = conditions.pd.sum(axis=1, where=in_service(network, conditions).buses)
        capacity = output_limits(network, conditions)[1].sum(axis=1)
        return np.asarray(load > capacity + 1e-4 * network.base_mva)

    def _test_margin(self, proof: Proof, conditions: Conditions, margin_pct: float) -> Proof:
        rows, level = np.flatnonzero(proof.optimum.solved), 1 + margin_pct / 100
        solved = conditions if len(rows) == len(conditions) else take(conditions, rows)
        rows = rows[~self._dispatcher.is_plainly_feasible(solved, level)]
        if not len(rows):
            return proof
        chosen, feasible = take(conditions, rows), take(proof.optimum.point, rows)
        headroom, cause = find_headroom(self.circuit, chosen, feasible, margin_pct)
        short, raised = ~(headroom.pct >= margin_pct), chosen.at_level(level)
        # A warm start has failed at the margin already, where there was one.
        if (
            self._dispatcher.lessons is None
            and (check := short & ~self._short_in_total(raised)).any()
        ):
            short[check] = ~self._dispatcher.is_feasible_from_flat(take(raised, check))
        tight, unknown = short & np.isfinite(headroom.pct), short & np.isnan(headroom.pct)
        proof.verdict[rows[tight]], proof.cause[rows[tight]] = Verdict.TIGHT, cause[tight]
        proof.headroom_pct[rows[tight]] = headroom.pct[tight]
        proof.verdict[rows[unknown]], proof.doubt[rows[unknown]] = (
            Verdict.UNRESOLVED,
            Doubt.NO_HEADROOM,
        )
        return replace(proof, limiting=moved_to(headroom.limiting, rows, tight))

    def _before_redispatch(self, proof: Proof, conditions: Conditions, intact: Point) -> Proof:
        """An outage of a grid that had no dispatch has nothing to be compared with."""
        compared = proof.optimum.solved & np.isfinite(intact.vm).all(axis=1)
        flow = self.flow(conditions, intact)
        overwrite(flow.point, ~compared, Point.unknown(self.network, 1))
        flow.loading_pct[~compared] = np.nan
        operation = Operation(self.network, conditions, flow.point, flow.loading_pct)
        violated = worst_first(broken(operation, OUTAGE_ALLOWANCE), self.network.base_mva)
        breaks = compared & ~flow.solved
        breaks[violated.row] = True
        proof.verdict[breaks] = Verdict.NEEDS_ACTION
        proof.doubt[breaks] = Doubt.NONE
        moved: Floats = np.abs(proof.optimum.point.pg - intact.pg).sum(axis=1) / 2
        return replace(
            proof,
            stressed=flow.point,
            stressed_loading_pct=flow.loading_pct,
            violated=violated,
            moved_mw=moved,
        )

    def _diagnose(self, proof: Proof, conditions: Conditions, doubted: Ints, held: Held) -> Proof:
        proof.doubt[doubted[held.found & ~held.is_needed & ~proof.optimum.solved[doubted]]] = (
            Doubt.NO_OPTIMUM
        )
        rows, point = doubted[held.is_needed], take(held.point, held.is_needed)
        if not len(rows):
            return proof
        served = self._server.serve(take(conditions, rows), point)
        proof.verdict[rows], proof.cause[rows] = Verdict.INFEASIBLE, held.cause[held.is_needed]
        proof.doubt[rows] = np.where(served.found, Doubt.NONE, Doubt.NO_SERVED_POINT)
        overwrite(proof.held, rows, point)
        overwrite(proof.stressed, rows, served.point)
        proof.stressed_loading_pct[rows] = served.loading_pct
        return replace(
            proof,
            limiting=by_row([proof.limiting, moved_to(held.limiting, doubted)]),
            relief=replace(held.relief, row=doubted[held.relief.row]),
            violated=by_row([proof.violated, moved_to(served.violated, rows)]),
        )

    @cached_property
    def _reliever(self) -> Reliever:
        return Reliever(self.circuit)

    @cached_property
    def _server(self) -> Server:
        return Server(self.circuit)

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.circuit)
