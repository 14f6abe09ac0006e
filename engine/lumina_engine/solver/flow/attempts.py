"""The ways in which a power flow is tried, in order."""

import numpy as np

from lumina_engine.arrays import Bools, Ints, take
from lumina_engine.solver.flow.continuation import Settled, trace
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.overvoltage import absorbing_past_qmin, stuck_at_qmin, without_qmin
from lumina_engine.solver.flow.runs import DEADBAND, NEWTON, run
from lumina_engine.solver.flow.states import States
from lumina_engine.solver.flow_results import FlowStatus
from lumina_engine.solver.kernels.flow_equations import LOCKED

LOW_VOLTAGE = 0.8
WELL_SHORT = 0.98  # of the full load: further than units at QMIN could move a nose


def settle(model: FlowModel, states: States) -> Settled:
    """Newton's method from each start, then a continuation for what is unsolved or doubtful."""
    count, is_poor = len(states), model.is_poor_start(states)
    status, values = np.full(count, FlowStatus.UNRESOLVED), states.values.copy()
    level, weakest = np.full(count, np.nan), np.full(count, -1)
    is_given = np.isfinite(states.values.sum(axis=1))  # other rows have no set points

    def started(rows: Ints, from_flat: Bools, reference_holds: bool) -> States:
        chosen, is_flat = take(states, rows), from_flat[rows]
        if is_flat.any():
            va, vm = model.circuit.flat_voltages
            model.start_from(flat := take(chosen, is_flat), np.degrees(va)[None], vm[None])
            chosen.values[is_flat] = flat.values
        for island in range(chosen.part("slack").shape[1] * reference_holds):
            model.lift_reference_limits(chosen, np.ones(len(rows), dtype=bool), island)
        return chosen

    # The given voltages, then flat ones; the other way round where the given ones are poor.
    starts, is_sound = [(is_poor, False), (~is_poor, False)], np.zeros(count, dtype=bool)
    for start in starts + [(is_poor, True)] * model.settings.limits_reference:
        if (rows := np.flatnonzero(is_given & ~is_sound)).size:
            ran = run(model.grid, NEWTON, started(rows, *start))
            is_sound[rows] = ran.solved & ~_is_doubtful(model, ran.states)
            counts = is_sound[rows] | (ran.solved & (status[rows] != FlowStatus.SOLVED))
            status[rows[counts]], values[rows[counts]] = (
                FlowStatus.SOLVED,
                ran.states.values[counts],
            )

    def absorb_more(rows: Ints) -> None:
        solved, found = absorbing_past_qmin(model.grid, started(rows, is_poor, False))
        solved &= ~_is_doubtful(model, found)
        rows = rows[solved]
        is_sound[rows], status[rows], values[rows] = True, FlowStatus.SOLVED, found.values[solved]

    is_stuck = stuck_at_qmin(model.grid, States(states.at, values)).any(axis=1)
    if (rows := np.flatnonzero(is_stuck & (status == FlowStatus.SOLVED))).size:
        absorb_more(rows)

    if (rows := np.flatnonzero(is_given & ~is_sound)).size:
        traced = trace(model.grid, [started(rows, flat, True) for flat in (is_given, ~is_given)])
        counts = (traced.status == FlowStatus.SOLVED) | (status[rows] != FlowStatus.SOLVED)
        for whole, part in zip((status, level, weakest, values), traced, strict=True):
            whole[rows[counts]] = part[counts]
    is_left = is_given & (status == FlowStatus.UNRESOLVED) & ~is_stuck
    if model.settings.q_limits and (rows := np.flatnonzero(is_left)).size:
        absorb_more(rows)
        # A lighter load may be too light for the units to absorb the charging.
        if (rows := rows[~is_sound[rows]]).size:
            traced = trace(model.grid, [without_qmin(started(rows, is_poor, True))])
            nose = (traced.status == FlowStatus.COLLAPSE) & (traced.level < WELL_SHORT)
            for whole, part in zip((status, level, weakest, values), traced, strict=True):
                whole[rows[nose]] = part[nose]
    return Settled(status, level, weakest, values)


def _is_doubtful(model: FlowModel, solved: States) -> Bools:
    """It may be on the lower half of the PV curve. It stands only if no better one is found."""
    cycled = (solved.wrong_side(model.grid.source_node) > DEADBAND) & (
        solved.part("returns") < LOCKED
    )
    return np.asarray(cycled.any(axis=1) | (solved.voltages[:, 1::2].min(axis=1) < LOW_VOLTAGE))
