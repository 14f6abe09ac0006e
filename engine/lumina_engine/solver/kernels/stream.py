"""Streams scenarios through the lanes: a lane that finishes takes the next scenario at once."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.concavity import measure_concavity
from lumina_engine.solver.kernels.interior_point import advance
from lumina_engine.solver.kernels.kkt import evaluate
from lumina_engine.solver.kernels.lanes import WIDTH, entry, formula, kernel
from lumina_engine.solver.kernels.program import (
    CONCAVITY,
    CONVEXIFY,
    DAMPING,
    DUAL,
    EXHAUSTED,
    GAP,
    GAP_FLOOR,
    LEVEL,
    OBJECTIVE,
    PRIMAL,
    SETTLED,
    SOLVED,
    STALLED,
    STEP,
    TOLERANCE,
    UNMONITORED,
    UNMONITORED_VIOLATION,
    Inputs,
    Iterate,
    Loads,
    Outputs,
    Program,
    Settings,
    Work,
)

RUNNING, IDLE = -1, -1
SHORT_STEP = 0.05


class Batch(NamedTuple):
    loads: Loads
    inputs: Inputs
    starts: Iterate  # [start, item]
    start_of: Ints  # each scenario's


class Lane(NamedTuple):
    """Everything that the lanes hold."""

    inputs: Inputs
    at: Iterate
    step: Iterate
    work: Work
    scenario: Ints
    short_steps: Ints


@entry
def run(program: Program, settings: Settings, batch: Batch, lanes: Lane, out: Outputs) -> None:
    inputs, at, step, work, scenario, short_steps = lanes
    count, following, finished = len(out.status), 0, 0
    while finished < count:
        for lane in range(WIDTH):
            if scenario[lane] == IDLE and following < count:
                enter(program.nodes.bus, batch, following, lanes, lane)
                following += 1
            _steer(settings, work.metrics, lane, len(at.s))
        advance(program, settings, inputs, at, work, step)
        evaluate(program, inputs, at, work)
        measured = False
        for lane in range(WIDTH):
            row = scenario[lane]
            if row == IDLE:
                continue
            out.iterations[row] += 1
            short_steps[lane] += 0 < work.metrics[STEP, lane] < SHORT_STEP
            status = _judge(settings, work.metrics, lane, len(at.s))
            if status == RUNNING and short_steps[lane] >= settings.max_short_steps:
                status = STALLED
            if status == RUNNING and out.iterations[row] >= settings.iterations:
                status = EXHAUSTED
            if status != RUNNING:
                if not measured:
                    measure_concavity(program.lines, inputs.closed, at.x, work.metrics)
                out.status[row], measured, finished = status, True, finished + 1
                leave(lanes, lane, out)


@formula
def _wanted_gap(settings: Settings, objective: float, pairs: int) -> float:
    return max(settings.relative_gap * abs(objective) / pairs, settings.mean_gap)


@kernel
def _steer(settings: Settings, metrics: Floats, lane: int, pairs: int) -> None:
    objective = metrics[OBJECTIVE, lane]
    wanted = _wanted_gap(settings, objective, pairs)
    # A gap far below the one wanted only spoils the matrix.
    metrics[GAP_FLOOR, lane] = max(0.02 * wanted, 0.5 * settings.target_gap)
    good = 0 < objective < settings.objective_cutoff < np.inf
    metrics[SETTLED, lane] = metrics[GAP, lane] < wanted or good


@kernel
def _judge(settings: Settings, metrics: Floats, lane: int, pairs: int) -> int:
    objective, primal, gap = metrics[OBJECTIVE, lane], metrics[PRIMAL, lane], metrics[GAP, lane]
    if not (gap < settings.max_gap and primal < np.inf):
        return STALLED
    if gap < settings.target_gap and primal < min(settings.target_gap, 1e-3):
        return SOLVED
    closed = gap < _wanted_gap(settings, objective, pairs)
    optimal = closed and metrics[DUAL, lane] < settings.dual_tolerance
    if not (primal < TOLERANCE and (optimal or objective < settings.objective_cutoff)):
        return RUNNING
    return SOLVED if metrics[UNMONITORED, lane] < TOLERANCE else UNMONITORED_VIOLATION


@kernel
def copy_in(source: Floats, row: int, target: Floats, lane: int) -> None:
    values, own = source[row], np.uint64(lane)
    for item in range(len(values)):
        target[item, own] = values[item]


@kernel
def copy_out(source: Floats, lane: int, target: Floats, row: int) -> None:
    values, own = target[row], np.uint64(lane)
    for item in range(len(values)):
        values[item] = source[item, own]


@kernel
def enter(bus: Ints, batch: Batch, row: int, lanes: Lane, lane: int) -> None:
    for part in range(len(batch.inputs)):
        if len(batch.inputs[part]) > 1:
            copy_in(batch.inputs[part], row, lanes.inputs[part], lane)
    for part in range(len(batch.starts)):
        copy_in(
            batch.starts[part], batch.start_of[row] % len(batch.starts[part]), lanes.at[part], lane
        )
    loads, work = batch.loads, lanes.work
    for i in range(len(bus)):
        if bus[i] >= 0:
            work.load[2 * i, lane] = loads.per_unit * loads.pd[row, bus[i]]
            work.load[2 * i + 1, lane] = loads.per_unit * loads.qd[row, bus[i]]
    metrics = work.metrics
    metrics[LEVEL, lane], metrics[GAP, lane] = 1.0, np.inf
    metrics[CONVEXIFY, lane] = metrics[DAMPING, lane] = metrics[OBJECTIVE, lane] = 0.0
    lanes.scenario[lane], lanes.short_steps[lane] = row, 0


@kernel
def leave(lanes: Lane, lane: int, out: Outputs) -> None:
    row, at = lanes.scenario[lane], lanes.at
    out.objective[row] = lanes.work.metrics[OBJECTIVE, lane]
    copy_out(at.x, lane, out.x, row)
    copy_out(at.s, lane, out.s, row)
    copy_out(lanes.work.flow_squared, lane, out.flow_squared, row)
    copy_out(lanes.work.metrics[CONCAVITY:], lane, out.concavity, row)
    keep_all = out.s.shape[1] > 0
    for k in range(out.z.shape[1]):
        z = at.z[k, lane]
        out.z[row, k] = z if keep_all or z > at.s[k, lane] else 0.0
    lanes.scenario[lane] = IDLE
