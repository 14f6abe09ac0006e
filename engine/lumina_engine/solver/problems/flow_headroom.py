"""How far all loads can rise at a fixed schedule, found by bisection on power flows.

The slack takes up the rise. The headroom is the highest level found at which no limit breaks.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.solver.flow_results import FlowStatus, FlowSummary
from lumina_engine.solver.limits import NO_LIMITS, moved_to
from lumina_engine.solver.results import Cause, Family, Headroom

ACCURACY_PCT = 0.01

# The power flows of some rows, each with its loads raised by a percentage.
RaisedFlows = Callable[[Ints, Floats], FlowSummary]

_CAUSES = {
    Family.P_BALANCE: Cause.CAPACITY,
    Family.Q_BALANCE: Cause.REACTIVE,
    Family.VOLTAGE: Cause.VOLTAGE,
    Family.THERMAL: Cause.THERMAL,
    Family.ANGLE: Cause.ANGLE,
    Family.GEN_P: Cause.CAPACITY,
    Family.GEN_Q: Cause.REACTIVE,
    Family.VOLTAGE_CHANGE: Cause.VOLTAGE,
}
_CAUSE_OF_FAMILY = np.array([_CAUSES[family] for family in Family])


def flow_headroom(flows: RaisedFlows, rows: Ints, ceiling_pct: float) -> tuple[Headroom, Ints]:
    """Of rows that hold every limit as they are, and the cause that ends it below the ceiling.

    It is NaN where it ends at a power flow that is unresolved.
    """
    pct, cause = np.full(len(rows), float(ceiling_pct)), np.full(len(rows), Cause.NONE)
    short = np.flatnonzero(fails(flows(rows, pct)))
    if not len(short):
        return Headroom(pct, NO_LIMITS), cause
    low, step = np.zeros(len(short)), float(ceiling_pct)
    while step > ACCURACY_PCT:
        step /= 2
        low += step * ~fails(flows(rows[short], low + step))
    past = flows(rows[short], low + step)
    first = take(past.violated, np.diff(past.violated.row, prepend=-1) != 0)
    pct[short] = np.where(past.status == FlowStatus.UNRESOLVED, np.nan, low)
    cause[short] = Cause.VOLTAGE  # a collapse breaks no limit
    cause[short[first.row]] = _CAUSE_OF_FAMILY[first.family]
    limiting = replace(first, value=first.limit, price=np.ones(len(first.row)))
    return Headroom(pct, moved_to(limiting, short)), cause


def fails(flows: FlowSummary) -> Bools:
    return flows.breaks | (flows.status != FlowStatus.SOLVED)
