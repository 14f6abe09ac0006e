"""Power flows of a grid whose line charging is more than its units can absorb.

Once an area's units are all at QMIN, a higher voltage gives more charging, which raises the voltage
again. No power flow then keeps every unit on the right side of its set point, and the one with them
at QMIN has *low* voltages, which no such grid would show. So those units keep their voltages, and
the MVAr that they absorb beyond QMIN is the limit that breaks.
"""

import numpy as np

from lumina_engine.arrays import Bools, take
from lumina_engine.solver.flow.runs import DEADBAND, NEWTON, run
from lumina_engine.solver.flow.states import States
from lumina_engine.solver.kernels.flow_equations import LOCKED
from lumina_engine.solver.kernels.flow_state import AT_MIN, HOLDS_LOW, NO_LIMIT, Grid

# Step by step, the share of what a unit would absorb past QMIN if it had no such limit.
EXCESS_ALLOWED = np.array([0.8, 0.55, 0.3, 0.1, 0.0])
MOST_TRIES = 16
FURTHEST = 0.6  # of the most that any unit is above its set point
MOST_CHANGE = 0.1  # p.u.: a step that moves a voltage further has run away
_STEP = NEWTON._replace(most_steps=16)


def stuck_at_qmin(grid: Grid, solved: States, by: float = DEADBAND) -> Bools:
    """[row, source]: units that absorb all they can, though their voltage is this much too low."""
    is_wrong = (solved.wrong_side(grid.source_node) > by) & (solved.part("mode") == AT_MIN)
    return np.asarray(is_wrong & _has_range(solved))


def without_qmin(starts: States) -> States:
    lifted = States(starts.at, starts.values.copy())
    lifted.part("q_range")[:, ::2][_has_range(starts)] = -NO_LIMIT
    return lifted


def absorbing_past_qmin(grid: Grid, starts: States) -> tuple[Bools, States]:
    """The rows that have a power flow without QMIN, and theirs with it wherever it can hold.

    The limits are brought in step by step. Where a step fails, the units that are furthest above
    their set points are let off, and it is tried again.
    """
    q_min, returns = starts.part("q_range")[:, ::2], starts.part("returns")
    is_unit, unlimited = _has_range(starts), run(grid, NEWTON, without_qmin(starts))
    found, rows = unlimited.states, np.flatnonzero(unlimited.solved)
    excess = np.maximum(q_min - found.part("supplied")[:, 1::2], 0) * is_unit
    step, is_let_off = np.zeros(len(found), dtype=int), np.zeros_like(is_unit)
    for _ in range(MOST_TRIES):
        if not len(rows):
            break
        tried, allowed = take(found, rows), excess[rows] * EXCESS_ALLOWED[step[rows], None]
        tried.part("q_range")[:, ::2] = np.where(is_let_off[rows], -NO_LIMIT, q_min[rows] - allowed)
        tried.part("returns")[:], tried.part("mode")[is_let_off[rows]] = returns[rows], HOLDS_LOW
        ran = run(grid, _STEP, tried)
        holds = ran.solved & ~stuck_at_qmin(grid, ran.states).any(axis=1)
        holds &= np.abs(ran.states.voltages - tried.voltages)[:, 1::2].max(axis=1) < MOST_CHANGE
        found.values[rows[holds]], step[rows] = ran.states.values[holds], step[rows] + holds
        above = tried.voltages[:, 2 * grid.source_node + 1] - tried.part("band")[:, 1::2]
        above *= is_unit[rows] & ~is_let_off[rows] & ~holds[:, None]
        is_let_off[rows] |= above > FURTHEST * above.max(axis=1, keepdims=True, initial=DEADBAND)
        rows = rows[(step[rows] < len(EXCESS_ALLOWED)) & (holds | (above > DEADBAND).any(axis=1))]
    return unlimited.solved, found


def _has_range(states: States) -> Bools:
    """[row, source]: units that can hold a voltage, and so neither shunts nor fixed MVAr."""
    return np.asarray((states.part("returns") < LOCKED) & (states.part("units") > 0))
