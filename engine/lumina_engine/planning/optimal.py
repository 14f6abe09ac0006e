"""Capacity when any dispatch may be used: each row is one loadability problem."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, overwrite, take
from lumina_engine.network.physics import output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.planning.capacity import Batch, Capacity, EndedBy
from lumina_engine.planning.questions import Hosting, Transfer
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems import loadability
from lumina_engine.solver.results import Family
from lumina_engine.study.batch_solver import BatchSolver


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
        return np.ones(len(answer))


def _hosting(
    solver: OpfSolver, question: Hosting, conditions: Conditions, bus: Ints, group: Ints
) -> Capacity:
    circuit = solver.circuit
    connected = loadability.Connected(**vars(conditions), bus=bus)
    ceiling = circuit.equipment.unbounded_mw
    direction = loadability.connection(circuit, np.unique(bus), question.drawn, ceiling)
    capacity = _capacity(solver, loadability.maximise(circuit, direction, connected, group=group))
    if (rows := np.flatnonzero(np.isnan(capacity.mw))).size:
        feasible = solver.optimise(take(conditions, rows)).point
        again = loadability.maximise(circuit, direction, take(connected, rows), feasible)
        overwrite(capacity, rows, _capacity(solver, again))
    return capacity


def _transfer(
    solver: OpfSolver, question: Transfer, conditions: Conditions, group: Ints
) -> Capacity:
    """From each row's least-cost dispatch. What the sink's units give up is the transfer."""
    circuit, start = solver.circuit, solver.optimise(conditions).point
    rows = np.flatnonzero(np.isfinite(start.pg).all(axis=1))
    conditions, start = take(conditions, rows), take(start, rows)
    lowered = question.units(circuit.network)[1]
    found = loadability.maximise(
        circuit,
        loadability.lowering(circuit, lowered),
        within_transfer(solver, question, conditions, start),
        start,
        group[rows],
        start.pg[:, lowered].sum(axis=1) / circuit.base,
    )
    capacity = Capacity.of(np.full(len(group), np.nan), EndedBy.GENERATION)
    overwrite(capacity, rows, _capacity(solver, found))
    return capacity


def within_transfer(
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


def _capacity(solver: OpfSolver, found: loadability.Maximum) -> Capacity:
    of_the_grid = take(found.limiting, found.limiting.family != Family.GEN_P)
    return Capacity.of(found.amount * solver.circuit.base, EndedBy.GENERATION, of_the_grid)
