"""Streams scenarios through the lanes: a lane that finishes takes the next scenario at once."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.equations import linearise
from lumina_engine.solver.kernels.interior_point import advance, measure
from lumina_engine.solver.kernels.lanes import WIDTH, entry, kernel
from lumina_engine.solver.kernels.program import (
    DAMPING,
    DUAL,
    EXHAUSTED,
    GAP,
    GAP_FLOOR,
    LEVEL,
    OBJECTIVE,
    OVERLOOKED,
    PRIMAL,
    SOLVED,
    STALLED,
    STEP,
    UNWATCHED,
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
DIVERGED_GAP = 1e10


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
    while True:
        for lane in range(WIDTH):
            if scenario[lane] == IDLE and following < count:
                enter(program.nodes.bus, batch, following, lanes, lane)
                work.gauges[LEVEL, lane] = 1.0 + settings.margin
                following += 1
        linearise(program, inputs, at, work)
        measure(program, inputs, at, work)
        for lane in range(WIDTH):
            row = scenario[lane]
            if row == IDLE:
                continue
            probing = settings.margin > 0 and work.gauges[LEVEL, lane] != 1.0
            short_steps[lane] += 0 < work.gauges[STEP, lane] < SHORT_STEP
            status = _judge(settings, work.gauges, lane, len(at.s), probing)
            if status == SOLVED and probing:
                _leave_margin(settings.margin, work, lane)
                status, probing = RUNNING, False
            if status == RUNNING and short_steps[lane] >= settings.patience:
                status = STALLED
            if status == RUNNING and out.iterations[row] >= settings.iterations:
                status = EXHAUSTED
            if status == RUNNING:
                out.iterations[row] += 1
                _set_gap_floor(settings, work.gauges, lane, len(at.s), probing)
            else:
                out.status[row], finished = status, finished + 1
                leave(lanes, lane, out)
        if finished == count:
            return
        advance(program, settings, inputs, at, work, step)


@kernel
def _wanted_gap(settings: Settings, gauges: Floats, lane: int, pairs: int) -> float:
    return max(settings.relative_gap * abs(gauges[OBJECTIVE, lane]) / pairs, settings.mean_gap)


@kernel
def _set_gap_floor(
    settings: Settings, gauges: Floats, lane: int, pairs: int, probing: bool
) -> None:
    """A gap far below the one wanted only spoils the matrix, and a probe needs no optimum."""
    floor = max(0.02 * _wanted_gap(settings, gauges, lane, pairs), 0.5 * settings.pause_gap)
    gauges[GAP_FLOOR, lane] = max(floor, settings.probe_gap) if probing else floor


@kernel
def _judge(settings: Settings, gauges: Floats, lane: int, pairs: int, probing: bool) -> int:
    primal, dual, gap = gauges[PRIMAL, lane], gauges[DUAL, lane], gauges[GAP, lane]
    if not (gap < DIVERGED_GAP and primal < np.inf):
        return STALLED
    if gap < settings.pause_gap and primal < settings.pause_gap:
        return SOLVED
    optimal = dual < settings.dual_tolerance and gap < _wanted_gap(settings, gauges, lane, pairs)
    enough = optimal or probing or gauges[OBJECTIVE, lane] < settings.good_enough
    if not (enough and primal < settings.tolerance):
        return RUNNING
    return SOLVED if gauges[UNWATCHED, lane] < settings.tolerance else OVERLOOKED


@kernel
def _leave_margin(margin: float, work: Work, lane: int) -> None:
    """Goes on to the true loads from the point found at the margin, which is a good start."""
    work.gauges[LEVEL, lane] = 1.0
    for row in range(len(work.load)):
        work.residual[2 * row + 1, lane] -= margin * work.load[row, lane]


@kernel
def copy_in(source: Floats, row: int, target: Floats, lane: int) -> None:
    for item in range(source.shape[1]):
        target[item, lane] = source[row, item]


@kernel
def copy_out(source: Floats, lane: int, target: Floats, row: int) -> None:
    for item in range(target.shape[1]):
        target[row, item] = source[item, lane]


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
    work.gauges[LEVEL, lane], work.gauges[DAMPING, lane], work.gauges[STEP, lane] = 1.0, 0.0, 1.0
    lanes.scenario[lane], lanes.short_steps[lane] = row, 0


@kernel
def leave(lanes: Lane, lane: int, out: Outputs) -> None:
    row, at = lanes.scenario[lane], lanes.at
    out.objective[row] = lanes.work.gauges[OBJECTIVE, lane]
    copy_out(at.x, lane, out.x, row)
    copy_out(at.s, lane, out.s, row)
    copy_out(lanes.work.flow_squared, lane, out.flow_squared, row)
    keep_all = out.s.shape[1] > 0
    for k in range(out.z.shape[1]):
        z = at.z[k, lane]
        out.z[row, k] = z if keep_all or z > at.s[k, lane] else 0.0
    lanes.scenario[lane] = IDLE
