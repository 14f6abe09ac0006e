"""Capacity when any dispatch may be used: each row is one loadability problem."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.physics import output_limits
from lumina_engine.network.slack_sharing import room, share_out
from lumina_engine.network.state import Conditions, Point
from lumina_engine.planning.capacity import Batch, Capacity, EndedBy, no_room, stress_of
from lumina_engine.planning.questions import Hosting, Transfer
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems import loadability
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family
from lumina_engine.solver.solution import solve
from lumina_engine.solver.starts.cold import fresh_start
from lumina_engine.solver.starts.warm import CENTRED
from lumina_engine.study.batch_solver import BatchSolver

_NO_ROOM = 1e-4  # per unit
_STRICT = FlowSettings(
    limits_reference=True,
    tolerance_pct=0.0,
    voltage_tolerance=0.0,
    angle_tolerance=0.0,
    unit_tolerance=1e-6,
)


class ByOptimisation:
    def __init__(self, batch_solver: BatchSolver, batch: Batch) -> None:
        self._batch_solver, self._batch = batch_solver, batch

    def capacity(self, answer: Ints, slot: Ints, conditions: Conditions) -> Capacity:
        batch, solver = self._batch, self._batch_solver.solver(outage=bool(slot[0]))
        group = batch.candidate[answer] * batch.study.width + slot
        if isinstance(batch.question, Transfer):
            return _transfer(solver, batch.question, conditions, group)
        return _hosting(solver, batch.question, conditions, batch.bus(answer), group)

    def stress(self, answer: Ints, slot: Ints, mw: Floats) -> Floats:
        """A power flow that keeps strictly within every limit is a dispatch like any other.

        It starts from the intact scenario's point that is furthest from its limits.
        """
        batch, circuit = self._batch, self._batch_solver.solver(outage=True).circuit
        has_curves = not circuit.network.gens.is_load[circuit.equipment.side.gen].all()
        if isinstance(batch.question, Transfer) or has_curves:  # which no power flow checks
            return np.ones(len(answer))
        distinct, own = np.unique(answer, return_inverse=True)
        conditions = batch.study.conditions(batch.rows(distinct, 0))
        conditions = batch.connected(conditions, distinct, mw[distinct])
        formulation, power_flow = _certifiers(circuit)
        centre = solve(formulation, conditions, CENTRED, fresh_start(formulation, conditions))
        set_points = centre.operation().point
        return stress_of(
            power_flow.screen(conditions, set_points, batch.study.outages, own, slot - 1)
        )

    def pushed(self, slot: Ints, mw: Floats) -> Conditions:
        """Each answer's intact scenario with its `mw` added, for its row in `slot`.

        A transfer becomes limits on the units: the sink's must fall in the shares that are best.
        """
        batch, answers = self._batch, np.arange(len(mw))
        intact = batch.study.conditions(batch.rows(answers, 0))
        if not isinstance(batch.question, Transfer):
            return batch.connected(intact, answers, mw)
        solver = self._batch_solver.solver(outage=bool(slot[0]))  # there is only one candidate
        conditions = batch.study.conditions(batch.rows(answers, slot))
        start = solver.optimise(conditions).point
        within = _within_transfer(solver, batch.question, conditions, start)
        lowered = batch.question.units(solver.circuit.network)[1]
        best = _most_lowered(solver, lowered, within, start).point
        assert best is not None
        fall = np.maximum(start.pg - best.pg, 1e-9) * lowered
        asked = start.pg - fall * (mw / fall.sum(axis=1))[:, None]
        least, most = output_limits(solver.circuit.network, within)
        # What a unit at its minimum cannot give up is asked of the others.
        beyond = np.maximum(least - asked, 0) * lowered
        asked = share_out(
            solver.circuit.network, within, asked + beyond, -beyond.sum(axis=1), lowered
        )
        return replace(intact, pmin=least, pmax=np.where(lowered, asked, most))


@lru_cache(maxsize=1)
def _certifiers(circuit: Circuit) -> tuple[Formulation, PowerFlow]:
    unpriced = Formulation(circuit, circuit.equipment.unpriced, MonitoredLimits.everything(circuit))
    return unpriced, PowerFlow(circuit, _STRICT)


def _hosting(
    solver: OpfSolver, question: Hosting, conditions: Conditions, bus: Ints, group: Ints
) -> Capacity:
    circuit = solver.circuit
    connected = loadability.Connected(**vars(conditions), bus=bus)
    ceiling = circuit.equipment.unbounded_mw
    direction = loadability.connection(circuit, np.unique(bus), question.drawn, ceiling)
    found = loadability.maximise(circuit, direction, connected, group=group)
    capacity = _capacity(solver, found, question.add == "load")
    if (rows := np.flatnonzero(np.isnan(capacity.mw))).size:
        feasible = solver.optimise(take(conditions, rows)).point
        again = loadability.maximise(circuit, direction, take(connected, rows), feasible)
        overwrite(capacity, rows, _capacity(solver, again, question.add == "load"))
    return capacity


def _transfer(
    solver: OpfSolver, question: Transfer, conditions: Conditions, group: Ints
) -> Capacity:
    """From each row's least-cost dispatch. What the sink's units give up is the transfer."""
    circuit, start = solver.circuit, solver.optimise(conditions).point
    rows = np.flatnonzero(np.isfinite(start.pg).all(axis=1))
    conditions, start = take(conditions, rows), take(start, rows)
    raised, lowered = question.units(circuit.network)
    within = _within_transfer(solver, question, conditions, start)
    found = _most_lowered(solver, lowered, within, start, group[rows])
    capacity = Capacity.of(np.full(len(group), np.nan), EndedBy.LIMIT)
    assert found.point is not None
    # Once the room is used up, the grid's limits only bound a last saving in losses.
    up, down = room(circuit.network, within, found.point.pg)
    has_room = np.minimum(up @ raised, down @ lowered) > _NO_ROOM * circuit.base
    limits = take(found.limiting, has_room[found.limiting.row])
    overwrite(
        capacity,
        rows,
        _capacity(solver, found._replace(limiting=limits), up @ raised < down @ lowered),
    )
    return capacity


def _most_lowered(
    solver: OpfSolver, units: Bools, conditions: Conditions, start: Point, group: Ints | None = None
) -> loadability.Maximum:
    circuit = solver.circuit
    direction, origin = loadability.lowering(circuit, units), start.pg @ units / circuit.base
    return loadability.maximise(
        circuit, direction, conditions, start, group, origin, keep_point=True
    )


def _within_transfer(
    solver: OpfSolver, question: Transfer, conditions: Conditions, start: Point
) -> Conditions:
    """The source's units may only rise from `start`, the sink's only fall, and the rest hold."""
    network = solver.circuit.network
    raised, lowered = question.units(network)
    least, most = output_limits(network, conditions)
    leeway = 1e-6 * solver.circuit.base  # an optimum meets its balances only to a tolerance
    return replace(
        conditions,
        pmin=np.where(lowered, least, np.clip(start.pg - leeway, least, most)),
        pmax=np.where(raised, most, np.clip(start.pg + leeway, least, most)),
    )


def _capacity(solver: OpfSolver, found: loadability.Maximum, upward: Bools | bool) -> Capacity:
    """Units run at their highest voltage to carry more, so any other limit is named first."""
    limits = take(found.limiting, found.limiting.family != Family.GEN_P)
    network = solver.circuit.network
    is_set_point = (limits.family == Family.VOLTAGE) & limits.upper
    is_set_point &= np.isin(limits.element, network.gens.bus[network.gen_on])
    limits = take(limits, np.lexsort((is_set_point, limits.row)))
    return Capacity.of(found.amount * solver.circuit.base, no_room(upward), limits)
