"""Capacity at a given dispatch: MW are added until the power flow first breaks a limit.

Each row keeps the most MW known to hold and the least known to fail, and narrows the gap. The next
try is where the first limit would be reached if each went on as between the last two tries.

A limit may break and then hold again: a voltage first rises with new generation, and then falls.
Such an excess is concave in the MW, so beyond two tries it stays below the line through them. The
search therefore cannot step over it, and pruning follows such lines back to zero.
"""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, overwrite, take
from lumina_engine.network.islands import slack_buses
from lumina_engine.network.physics import output_limits
from lumina_engine.network.slack_sharing import room, share_out
from lumina_engine.network.state import Conditions, Point
from lumina_engine.planning.capacity import Batch, Capacity, EndedBy, no_room, stress_of
from lumina_engine.planning.questions import Transfer
from lumina_engine.solver.flow_results import FlowResult, FlowStatus, FlowSummary
from lumina_engine.solver.problems.loadability import ACCURACY, RELATIVE_ACCURACY
from lumina_engine.solver.problems.power_flow import BATCH_VALUES, PowerFlow, schedule
from lumina_engine.solver.results import Family
from lumina_engine.study.batch_solver import BatchSolver

_FIRST_STEP = 1e-3  # per unit
_SECANT_STEPS = 12  # after which the gap is halved instead
_WAY_BACK = (1.0, 0.98, 0.6, 0.3, 0.1, 0.0)  # shares of the MW at which pruning may try an outage


class ByPowerFlow:
    def __init__(self, batch_solver: BatchSolver, batch: Batch) -> None:
        self._batch_solver, self._batch, study = batch_solver, batch, batch.study
        intact, rows = batch_solver.power_flow(outage=False), batch.rows(np.arange(len(batch)), 0)
        self._conditions = conditions = study.conditions(rows)
        if study.dispatch == "scheduled":
            self._set_points = schedule(study.intact, conditions)
        else:
            self._set_points = batch_solver.solver(outage=False).optimise(conditions).point
        self._ceiling = np.full(len(batch), intact.circuit.equipment.unbounded_mw)
        if isinstance(batch.question, Transfer):
            # Room is counted from the power flow, in which the units also make up any gap.
            pg = intact.solve(conditions, self._set_points).point.pg
            self._set_points = replace(self._set_points, pg=pg)
            rooms = zip(
                room(study.intact, conditions, pg), batch.question.units(study.intact), strict=True
            )
            up, down = (mw @ units for mw, units in rooms)
            self._ceiling, self._upward = np.minimum(up, down), up < down
        else:
            self._upward = np.full(len(batch), batch.question.add == "load")

    def capacity(self, answer: Ints, slot: Ints, _: Conditions) -> Capacity:
        power_flow = self._batch_solver.power_flow(outage=bool(slot[0]))
        base, count = power_flow.circuit.base, len(answer)
        capacity = Capacity.of(np.zeros(count), no_room(self._upward[answer]))
        holds, fails, ceiling = np.zeros(count), np.full(count, np.inf), self._ceiling[answer]
        rows, mw, step = np.arange(count), np.zeros(count), 0
        before: tuple[Floats, Floats] | None = None
        while len(rows):
            flow = self._flow(power_flow, answer[rows], slot[rows], mw)
            # An island that cannot balance the added MW is lost, and so breaks no limit.
            is_lost = self._batch.is_cut_off(flow.conditions, answer[rows])
            broke = flow.summary.breaks | ~flow.solved | is_lost
            holds[rows[~broke]], fails[rows[broke]] = mw[~broke], mw[broke]
            ending = _what_broke(power_flow, flow)
            ending.ended_by[is_lost] = no_room(self._upward[answer[rows[is_lost]]])
            overwrite(capacity, rows[broke], take(ending, broke))

            low, high, excess = holds[rows], fails[rows], _excess(power_flow, flow)
            guess = low + _FIRST_STEP * base
            if before is not None:
                guess = _first_crossing(*before, mw, excess, low)
            gap = np.maximum(RELATIVE_ACCURACY * low, ACCURACY * base)
            guess = np.minimum(_safeguarded(guess, low, high, gap, step), ceiling[rows])
            going = (high - low > gap) & (low < ceiling[rows])
            before, rows, mw, step = (mw[going], excess[going]), rows[going], guess[going], step + 1
        return replace(capacity, mw=holds)

    def stress(self, answer: Ints, slot: Ints, mw: Floats) -> Floats:
        size = max(BATCH_VALUES // len(self._batch.study.intact.buses), 1)
        parts = (slice(start, start + size) for start in range(0, len(answer), size))
        return np.concatenate([self._stress_up_to(answer[part], slot[part], mw) for part in parts])

    def pushed(self, _: Ints, mw: Floats) -> Conditions:
        """Each answer's intact scenario with its `mw` added, and its set points as the schedule."""
        conditions, set_points = self._with_added(np.arange(len(mw)), mw)
        vg = set_points.vm[:, self._batch.study.intact.gens.bus]
        return replace(conditions, pg=set_points.pg, vg=np.where(vg > 0, vg, 1.0))

    def _stress_up_to(self, answer: Ints, slot: Ints, mw: Floats) -> Floats:
        """0 only where every limit holds all the way from nothing to `mw`."""
        stress, excess = self._screened(answer, slot, mw)
        rows = np.flatnonzero(stress == 0)
        excess = excess[rows]
        for higher, share, lower in zip(_WAY_BACK, _WAY_BACK[1:], _WAY_BACK[2:], strict=False):
            if not len(rows):
                break
            stress[rows], here = self._screened(answer[rows], slot[rows], share * mw)
            with np.errstate(invalid="ignore"):  # a limit may be infinite
                slope = (excess - here) / (higher - share)
                near = (here - slope * share > 0).any(axis=1) & (stress[rows] == 0)
                rows, excess, slope = rows[near], here[near], slope[near]
                may_break = (excess - slope * (share - lower) > 0).any(axis=1)
            stress[rows[may_break]] = 1.0
            rows, excess = rows[~may_break], excess[~may_break]
        return stress

    def _screened(self, answer: Ints, slot: Ints, mw: Floats) -> tuple[Floats, Floats]:
        """Each outage row's stress and concave excesses, with `mw[answer]` added."""
        distinct, own = np.unique(answer, return_inverse=True)
        power_flow, outages = self._batch_solver.power_flow(outage=True), self._batch.study.outages
        voltages = np.full((len(answer), len(power_flow.network.buses)), np.nan)

        def keep(rows: Ints, _va: Floats, vm: Floats, _loading: Floats) -> None:
            voltages[rows] = vm

        added = self._with_added(distinct, mw[distinct])
        flows = power_flow.screen(*added, outages, own, slot - 1, watch=keep)
        return stress_of(flows), _concave_excess(power_flow, voltages, flows)

    def _with_added(self, answer: Ints, mw: Floats) -> tuple[Conditions, Point]:
        """The intact scenarios and their set points. The slack makes up for a new connection."""
        batch, network = self._batch, self._batch.study.intact
        conditions, set_points = take(self._conditions, answer), take(self._set_points, answer)
        if not isinstance(batch.question, Transfer):
            return batch.connected(conditions, answer, mw), set_points
        raised, lowered = batch.question.units(network)
        pg = share_out(network, conditions, set_points.pg, mw, raised)
        return conditions, replace(set_points, pg=share_out(network, conditions, pg, -mw, lowered))

    def _flow(self, power_flow: PowerFlow, answer: Ints, slot: Ints, mw: Floats) -> FlowResult:
        if not slot[0]:
            return power_flow.solve(*self._with_added(answer, mw))
        outages, own = self._batch.study.outages, np.arange(len(answer))
        return power_flow.solve_outages(*self._with_added(answer, mw), outages, own, slot - 1)


def _safeguarded(guess: Floats, holds: Floats, fails: Floats, gap: Floats, step: int) -> Floats:
    """Halves the gap where the guess is outside it, or where guessing has taken too long."""
    is_slow = step >= _SECANT_STEPS
    halve = np.isfinite(fails) & ((guess > fails + gap) | is_slow)
    guess = np.where(halve, (holds + fails) / 2, 2 * guess if is_slow else guess)
    # Never so near a try that has been made that the gap would not close.
    return np.minimum(np.maximum(guess, holds + 0.9 * gap), fails - 0.9 * gap)


def _what_broke(power_flow: PowerFlow, flow: FlowResult) -> Capacity:
    violated = flow.summary.violated
    upward = np.isin(np.arange(len(flow.solved)), violated.row[violated.upper])
    if power_flow.settings.slack == "shared":  # one passes its MW limit only once all are at theirs
        violated = take(violated, violated.family != Family.GEN_P)
    capacity = Capacity.of(np.zeros(len(flow.solved)), no_room(upward), violated)
    capacity.ended_by[flow.summary.status == FlowStatus.COLLAPSE] = EndedBy.COLLAPSE
    capacity.ended_by[flow.summary.status == FlowStatus.UNRESOLVED] = EndedBy.NO_POWER_FLOW
    return capacity


def _excess(power_flow: PowerFlow, flow: FlowResult) -> Floats:
    """[row, limit]: how far the usual limits are passed. It only steers the search."""
    network, settings, point = power_flow.network, power_flow.settings, flow.point
    buses, gens = network.buses, network.gens
    least, most = output_limits(network, flow.conditions)
    of_units = [(point.pg - most).sum(axis=1)[:, None], (least - point.pg).sum(axis=1)[:, None]]
    if settings.slack == "single":
        at_slack = slack_buses(network, flow.conditions)[:, gens.bus]
        beyond = point.pg - most, point.qg - gens.qmax
        of_units = [part.sum(axis=1, where=at_slack)[:, None] for part in beyond]
    return np.hstack([
        flow.loading_pct - 100 - settings.tolerance_pct,
        _concave_excess(power_flow, point.vm, flow.summary),
        buses.vmin - point.vm - settings.voltage_tolerance,
        np.hstack(of_units) - settings.unit_tolerance * power_flow.circuit.base,
    ])  # fmt: skip


def _concave_excess(power_flow: PowerFlow, vm: Floats, flows: FlowSummary) -> Floats:
    """[row, limit]: high voltage, and a reference bus's minimum, since losses are convex."""
    settings = power_flow.settings
    return np.hstack([
        vm - (power_flow.network.buses.vmax + settings.voltage_tolerance),
        -flows.reference_room - settings.unit_tolerance * power_flow.circuit.base,
    ])  # fmt: skip


def _first_crossing(
    mw_0: Floats, excess_0: Floats, mw_1: Floats, excess_1: Floats, past: Floats
) -> Floats:
    """The least MW beyond `past` at which a rising excess is zero, along straight lines."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = (excess_1 - excess_0) / (mw_1 - mw_0)[:, None]
        crossing = mw_1[:, None] - excess_1 / slope
    usable = (slope > 0) & (crossing >= past[:, None])
    return np.asarray(crossing.min(axis=1, where=usable, initial=np.inf))
