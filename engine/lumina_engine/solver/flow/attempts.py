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

LOW_VOLTAGE, WIDE_ANGLE = 0.8, np.pi / 2
FAR_TOO_LOW = 0.02  # p.u. below a set point; an optimum leaves many units just at QMIN
WELL_SHORT = 0.98  # of the full load: further than units at QMIN could move a nose


def settle(model: FlowModel, states: States) -> Settled:
    """Each attempt gets the rows that those before it leave unsolved or doubtful."""
    batch, q_limits = _Batch(model, states), model.settings.q_limits
    for is_wanted, wanting, attempt in (
        (True, batch.unsound, batch.newton),
        (True, batch.unsound, batch.newton_from_other_voltages),
        (model.settings.limits_reference, batch.unsound, batch.newton_with_reference_holding),
        (q_limits, batch.stuck_at_qmin, batch.absorbing_past_qmin),
        (True, batch.unsound, batch.continuation),
        (q_limits, batch.unresolved, batch.absorbing_past_qmin),
        (q_limits, batch.unresolved, batch.continuation_without_qmin),
    ):
        if is_wanted and len(rows := np.flatnonzero(wanting())):
            attempt(rows)
    return batch.found


class _Batch:
    def __init__(self, model: FlowModel, states: States) -> None:
        self._model, self._states, count = model, states, len(states)
        self._is_poor, self._is_sound = model.is_poor_start(states), np.zeros(count, dtype=bool)
        self._is_given = np.isfinite(states.values.sum(axis=1))  # other rows have no set points
        unknown = np.full(count, FlowStatus.UNRESOLVED), np.full(count, np.nan), np.full(count, -1)
        self.found = Settled(*unknown, states.values.copy())

    # Which rows get an attempt.

    def unsound(self) -> Bools:
        return np.asarray(self._is_given & ~self._is_sound)

    def unresolved(self) -> Bools:
        return np.asarray(self._is_given & (self.found.status == FlowStatus.UNRESOLVED))

    def stuck_at_qmin(self) -> Bools:
        solved = States(self._states.at, self.found.values)
        is_stuck = stuck_at_qmin(self._model.grid, solved, FAR_TOO_LOW)
        return np.asarray(is_stuck.any(axis=1) & (self.found.status == FlowStatus.SOLVED))

    # The attempts.

    def newton(self, rows: Ints) -> None:
        """From the given voltages, or from flat ones where those are poor."""
        self._newton(rows, self._started(rows, self._is_poor[rows]))

    def newton_from_other_voltages(self, rows: Ints) -> None:
        self._newton(rows, self._started(rows, ~self._is_poor[rows]))

    def newton_with_reference_holding(self, rows: Ints) -> None:
        self._newton(rows, self._started(rows, self._is_poor[rows], reference_holds=True))

    def absorbing_past_qmin(self, rows: Ints) -> None:
        starts = self._started(rows, self._is_poor[rows])
        solved, states = absorbing_past_qmin(self._model.grid, starts)
        self._is_sound[rows] = solved & ~_is_doubtful(self._model, states)
        self._keep_solved(rows, self._is_sound[rows], states)

    def continuation(self, rows: Ints) -> None:
        starts = [self._started(rows, np.full(len(rows), flat), True) for flat in (True, False)]
        traced, status = trace(self._model.grid, starts), self.found.status[rows]
        self._keep(
            rows, (traced.status == FlowStatus.SOLVED) | (status != FlowStatus.SOLVED), traced
        )

    def continuation_without_qmin(self, rows: Ints) -> None:
        """Any lighter load may be too light for the units to absorb the charging."""
        start = without_qmin(self._started(rows, self._is_poor[rows], reference_holds=True))
        traced = trace(self._model.grid, [start])
        self._keep(
            rows, (traced.status == FlowStatus.COLLAPSE) & (traced.level < WELL_SHORT), traced
        )

    def _newton(self, rows: Ints, starts: States) -> None:
        ran = run(self._model.grid, NEWTON, starts)
        self._is_sound[rows] = ran.solved & ~_is_doubtful(self._model, ran.states)
        is_first = ran.solved & (self.found.status[rows] != FlowStatus.SOLVED)
        self._keep_solved(rows, self._is_sound[rows] | is_first, ran.states)

    def _keep_solved(self, rows: Ints, counts: Bools, states: States) -> None:
        self.found.status[rows[counts]] = FlowStatus.SOLVED
        self.found.values[rows[counts]] = states.values[counts]

    def _keep(self, rows: Ints, counts: Bools, traced: Settled) -> None:
        for whole, part in zip(self.found, traced, strict=True):
            whole[rows[counts]] = part[counts]

    def _started(self, rows: Ints, is_flat: Bools, reference_holds: bool = False) -> States:
        model, chosen = self._model, take(self._states, rows)
        if is_flat.any():
            va, vm = model.circuit.flat_voltages
            model.start_from(flat := take(chosen, is_flat), np.degrees(va)[None], vm[None])
            chosen.values[is_flat] = flat.values
        for island in range(chosen.part("slack").shape[1] * reference_holds):
            model.lift_reference_limits(chosen, np.ones(len(rows), dtype=bool), island)
        return chosen


def _is_doubtful(model: FlowModel, solved: States) -> Bools:
    """It may be on the lower half of the PV curve. It stands only if no better one is found."""
    cycled = (solved.wrong_side(model.grid.source_node) > DEADBAND) & (
        solved.part("returns") < LOCKED
    )
    is_low = solved.voltages[:, 1::2].min(axis=1) < LOW_VOLTAGE
    return np.asarray(cycled.any(axis=1) | is_low | (model.widest_angle(solved) > WIDE_ANGLE))
