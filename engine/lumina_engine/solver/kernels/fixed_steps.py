"""A fixed number of whole Newton steps towards the optimum, whatever limits they cross.

The interior-point method shortens a step for the sake of one limit. Here the step is taken, and
each slack or multiplier that it would carry past zero only shrinks, so limits begin and cease to
bind all at once. That gains more in a few steps, and guarantees nothing.
"""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.kkt import evaluate, linearise
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    add,
    entry,
    get,
    kernel,
    larger,
    put,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.newton_step import aim, first_direction
from lumina_engine.solver.kernels.program import VM, Outputs, Program
from lumina_engine.solver.kernels.stream import Batch, Lane, enter, leave

MAX_STEP = 0.1  # p.u.: the most that a step may move a voltage


@entry
def run_steps(
    program: Program,
    batch: Batch,
    lanes: Lane,
    gaps: Floats,
    kept: float,
    trail: tuple[Outputs, ...],
) -> None:
    """Step i aims at s z = gaps[i]. `trail` takes the last few iterates of the way."""
    rows, unseen = len(trail[0].status), len(gaps) + 1 - len(trail)
    for first in range(0, rows, WIDTH):
        count = min(WIDTH, rows - first)
        for lane in range(count):
            enter(program.nodes.bus, batch, first + lane, lanes, lane)
        for index in range(len(gaps) + 1):
            if index >= unseen:
                evaluate(program, lanes.inputs, lanes.at, lanes.work)
                for lane in range(count):
                    lanes.scenario[lane] = first + lane
                    leave(lanes, lane, trail[index - unseen])
            if index < len(gaps):
                _step(program, lanes, gaps[index], kept)


@kernel
def _step(program: Program, lanes: Lane, gap: float, kept: float) -> None:
    inputs, at, step, work = lanes.inputs, lanes.at, lanes.step, lanes.work
    linearise(program, inputs, at, work)
    for k in range(len(at.s)):
        aim(work, step, k, gap / get(at.z, k))
    first_direction(program, inputs, at, work, step)
    moved = spread(1e-9)
    for i in range(len(program.nodes.bus)):
        moved = larger(moved, abs(get(step.x, 4 * i + VM)))
    length = smaller(MAX_STEP / moved, 1.0)
    for row in range(len(at.x)):
        add(at.x, row, length * get(step.x, row))
    for k in range(len(at.s)):
        s, z = get(at.s, k), get(at.z, k)
        put(at.s, k, larger(s + length * get(step.s, k), kept * s))
        put(at.z, k, larger(z + length * get(step.z, k), kept * z))
