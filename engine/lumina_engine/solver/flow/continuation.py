"""Follows a power flow's PV curve from a lighter load, up to the full load or round the nose.

All load and generation are multiplied by one level. Each step fixes the voltage that is falling
fastest and solves for the level (local parameterisation), so the curve can be followed through the
nose, where the Jacobian of the plain power flow is singular. Sources switch on the way.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.solver.flow.runs import NEARBY_NEWTON, NEWTON, run
from lumina_engine.solver.flow.states import States
from lumina_engine.solver.flow_results import FlowStatus
from lumina_engine.solver.kernels.flow_state import Grid

STARTING_LEVELS = (0.9, 0.8, 0.65, 0.5, 0.3, 0.1, 0.01)
LONGEST_STEP, STEP_AT_NOSE, SHORTEST_STEP = 0.04, 0.003, 1e-4  # p.u. of voltage
ANGLE_WEIGHT = 0.2  # the p.u. of voltage that a radian counts as
MOST_POINTS, TRIED_TOGETHER = 80, 24
# Where sources keep switching, a shorter step is quicker than waiting, until it is very short.
_IMPATIENT, SHORT_STEP = NEARBY_NEWTON._replace(most_steps=20), 1e-3


class Settled(NamedTuple):
    status: Ints
    level: Floats  # at the nose
    weakest_node: Ints
    values: Floats  # the states of the rows that reach the full load


def trace(grid: Grid, starts: list[States]) -> Settled:
    """`starts` are the same unsolved rows, each with other voltages to start from."""
    at, count = starts[0].at, len(starts[0])
    status, nose = np.full(count, FlowStatus.UNRESOLVED), np.full(count, np.nan)
    weakest, locked = np.full(count, -1), starts[0].part("returns")

    def solve(values: Floats, rows: Ints, waits: Bools | bool) -> tuple[Bools, Floats]:
        values[:, at.returns : at.stiff] = locked[rows]
        solved, waits = np.zeros(len(rows), dtype=bool), np.broadcast_to(waits, len(rows))
        for method, chosen in ((NEARBY_NEWTON, waits), (_IMPATIENT, ~waits)):
            if chosen.any():
                found = run(grid, method, States(at, values[chosen]))
                solved[chosen], values[chosen] = found.solved, found.states.values
        return solved, values

    rows, last = _lighter(grid, starts)
    before = last.copy()
    before[rows, at.level] *= 0.99
    solved, before[rows] = solve(before[rows], rows, False)
    if len(edge := rows[~solved]):  # with less load the voltages may run away upwards
        before[edge] = last[edge]
        last[edge, at.level] *= 1.01
        solved[~solved], last[edge] = solve(last[edge], edge, True)
    rows, step = rows[solved], np.full(count, LONGEST_STEP)
    weight = np.tile([ANGLE_WEIGHT, 1.0], at.mode // 2)
    for _ in range(MOST_POINTS):
        if not len(rows):
            break
        secant = last[rows, : at.mode] - before[rows, : at.mode]
        pinned = np.abs(secant * weight).argmax(axis=1)
        length = step[rows] / np.maximum(np.abs(secant * weight).max(axis=1), 1e-12)
        rise = last[rows, at.level] - before[rows, at.level]
        length = np.minimum(length, 0.2 / np.maximum(rise, 1e-12))
        ahead = last[rows]
        ahead[:, : at.mode] += length[:, None] * secant
        ahead[:, at.level] += length * rise
        ahead[:, at.pinned], ahead[:, at.pinned + 1] = pinned, ahead[np.arange(len(rows)), pinned]
        solved, ahead = solve(ahead, rows, step[rows] < SHORT_STEP)

        # Past the full load, the plain power flow starts from between the last two points.
        low, high = last[rows, at.level], ahead[:, at.level]
        if (passed := np.flatnonzero(solved & (high >= 1))).size:
            full, share = last[rows[passed]], (1 - low[passed]) / (high - low)[passed]
            full[:, : at.mode] += share[:, None] * (ahead[passed] - full)[:, : at.mode]
            full[:, at.level], full[:, at.pinned] = 1.0, -1
            reached, full = solve(full, rows[passed], True)
            last[rows[passed[reached]]] = full[reached]
            status[rows[passed[reached]]], solved[passed] = FlowStatus.SOLVED, False

        turned = solved & (high < low)
        # The nose lies within a step of the last point, which the lower points on both sides bound.
        at_nose = turned & (step[rows] <= STEP_AT_NOSE)
        status[rows[at_nose]], nose[rows[at_nose]] = FlowStatus.COLLAPSE, low[at_nose]
        falls = (ahead - last[rows])[at_nose, 1 : at.mode : 2]
        weakest[rows[at_nose]] = np.abs(falls).argmax(axis=1)
        # To find it closely, go back to the point before, and on in shorter steps.
        back = rows[turned & ~at_nose]
        earlier = before[back]
        before[back] -= last[back] - earlier
        before[back, at.level] = earlier[:, at.level] - np.abs(rise[turned & ~at_nose])
        last[back] = earlier
        onward = solved & ~turned
        before[rows[onward]], last[rows[onward]] = last[rows[onward]], ahead[onward]
        step[rows[~onward]] /= 4
        rows = rows[(status[rows] == FlowStatus.UNRESOLVED) & (step[rows] >= SHORTEST_STEP)]
    return Settled(status, nose, weakest, last)


def _lighter(grid: Grid, starts: list[States]) -> tuple[Ints, Floats]:
    """The rows that have a power flow at some lighter load, and every row's state."""
    at, values = starts[0].at, starts[0].values.copy()
    left, tries = np.arange(len(values)), list(product(starts, STARTING_LEVELS))
    done = 0
    while len(left) and done < len(tries):
        # The first two serve most rows. For the few that are left, the others share the lanes.
        some = tries[done : done + (1 if done < 2 else max(TRIED_TOGETHER // len(left), 1))]
        lighter = States(at, np.concatenate([start.values[left] for start, _ in some]))
        lighter.part("level")[:, 0] = np.repeat([level for _, level in some], len(left))
        lighter.voltages[:, ::2] *= lighter.part("level")
        tried = run(grid, NEWTON, lighter)
        solved = tried.solved.reshape(len(some), -1)
        first, found = solved.argmax(axis=0) * len(left) + np.arange(len(left)), solved.any(axis=0)
        values[left[found]] = tried.states.values[first[found]]
        left, done = left[~found], done + len(some)
    return np.setdiff1d(np.arange(len(values)), left), values
