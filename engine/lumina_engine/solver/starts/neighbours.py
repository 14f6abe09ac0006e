"""Warm starts from within a batch: a few rows are solved first, and the rest start from those."""

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.state import Conditions
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.program import Iterate, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start
from lumina_engine.solver.starts.warm import WARM

PAUSE_GAP = 2e-5  # near the optimum, yet central enough to lead to a neighbour's
LEAST_GROUP = 4
_WARM_STEPS = "iterations", "max_short_steps", "max_gap", "corrector_weight"


def solve_from_neighbours(
    formulation: Formulation, conditions: Conditions, settings: Settings, group: Ints
) -> tuple[Ints, Solution] | None:
    """Rows of one `group` differ only in their scenario. Returns the rows that had a start."""
    order = np.lexsort((conditions.pd.sum(axis=1), group))
    groups = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    groups = [members for members in groups if len(members) >= LEAST_GROUP]
    if not groups:
        return None
    leaders = [_spread(members, int(len(members) ** 0.5)) for members in groups]
    chosen = take(conditions, np.concatenate(leaders))
    pause = Settings(target_gap=PAUSE_GAP)
    paused = solve(formulation, chosen, pause, fresh_start(formulation, chosen), keep_iterate=True)

    start_of, state, first = np.full(len(conditions), -1), _state(conditions), 0
    for members, own in zip(groups, leaders, strict=True):
        usable = np.flatnonzero(paused.solved[first : first + len(own)])
        if len(usable):
            start_of[members] = first + usable[_nearest(state[members], state[own[usable]])]
        first += len(own)
    rows = np.flatnonzero(start_of >= 0)
    if not len(rows):
        return None
    starts = Iterate(paused.out.x, paused.out.s, paused.out.z)
    started = conditions if len(rows) == len(conditions) else take(conditions, rows)
    steps = {name: getattr(WARM, name) for name in _WARM_STEPS}
    return rows, solve(formulation, started, settings._replace(**steps), starts, start_of[rows])


def _spread(ranked: Ints, count: int) -> Ints:
    return ranked[((np.arange(count) + 0.5) * len(ranked) / count).astype(int)]


def _state(conditions: Conditions) -> Floats:
    """The MW that tell scenarios apart."""
    if conditions.pmax is None:
        return conditions.pd
    return np.hstack([conditions.pd, np.clip(conditions.pmax, -1e5, 1e5)])


def _nearest(points: Floats, among: Floats) -> Ints:
    return np.asarray(((among**2).sum(axis=1) - 2 * points @ among.T).argmin(axis=1))
