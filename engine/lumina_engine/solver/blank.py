"""Results with nothing found yet, for a solver to fill in."""

import numpy as np

from lumina_engine.network.model import Network
from lumina_engine.network.state import Point
from lumina_engine.solver.limits import NO_LIMITS
from lumina_engine.solver.results import (
    Actions,
    Assessment,
    Cause,
    Correction,
    Failure,
    Flow,
    Optimum,
    Relief,
    Verdict,
)

NO_RELIEF = Relief(*(np.empty(0, kind) for kind in (int, int, float, float, float, float)))
NO_ACTIONS = Actions(*(np.empty(0, kind) for kind in (int, int, int, float, float)))


def no_flow(network: Network, count: int) -> Flow:
    loading_pct = np.full((count, len(network.branches)), np.nan)
    return Flow(np.zeros(count, dtype=bool), Point.unknown(network, count), loading_pct)


def no_correction(network: Network, count: int) -> Correction:
    flow = no_flow(network, count)
    return Correction(flow.solved, flow.point, flow.loading_pct, np.full(count, np.nan))


def no_optimum(network: Network, count: int) -> Optimum:
    flow = no_flow(network, count)
    return Optimum(
        solved=flow.solved,
        cost=np.full(count, np.nan),
        point=flow.point,
        price=np.full((count, len(network.buses)), np.nan),
        loading_pct=flow.loading_pct,
        binding=NO_LIMITS,
        iterations=np.zeros(count, dtype=np.int64),
        attempt=np.zeros(count, dtype=np.int64),
    )


def assessment_of(network: Network, optimum: Optimum, is_final: bool = False) -> Assessment:
    """`ok` where there is an optimum. Its power flow and its correction are read-only.

    With `is_final`, no row will turn out infeasible, and those points are read-only too.
    """
    count, solved = len(optimum.solved), optimum.solved
    none = _read_only(no_flow(network, 1), count)
    stressed = none if is_final else no_flow(network, count)
    return Assessment(
        verdict=np.where(solved, Verdict.OK, Verdict.UNRESOLVED),
        cause=np.full(count, Cause.NONE),
        failure=np.where(solved, Failure.NONE, Failure.NO_CONVERGENCE),
        optimum=optimum,
        headroom_pct=np.full(count, np.nan),
        limiting=NO_LIMITS,
        relief=NO_RELIEF,
        support=NO_RELIEF,
        after_relief=none.point if is_final else Point.unknown(network, count),
        stressed=stressed.point,
        stressed_loading_pct=stressed.loading_pct,
        violated=NO_LIMITS,
        before=none,
        violated_before=NO_LIMITS,
        correction=Correction(none.solved, none.point, none.loading_pct, np.full(count, np.nan)),
        actions=NO_ACTIONS,
    )


def _read_only(one: Flow, count: int) -> Flow:
    """Every row is a view of the one given, which costs a sweep of optima nothing."""
    parts = [part for part in (one.loading_pct, *vars(one.point).values()) if part is not None]
    loading_pct, *point = (np.broadcast_to(part, (count, part.shape[1])) for part in parts)
    return Flow(np.zeros(count, dtype=bool), Point(*point), loading_pct)
