"""One undamped Newton step from a solved scenario's iterate to other scenarios."""

from lumina_engine.solver.kernels.equations import evaluate, linearise
from lumina_engine.solver.kernels.lanes import WIDTH, add, entry, get, put
from lumina_engine.solver.kernels.newton import direction, factorise
from lumina_engine.solver.kernels.program import Outputs, Program
from lumina_engine.solver.kernels.stream import Batch, Lane, enter, leave


@entry
def run_tangents(program: Program, batch: Batch, lanes: Lane, out: Outputs) -> None:
    inputs, at, step, work = lanes.inputs, lanes.at, lanes.step, lanes.work
    for first in range(0, len(out.status), WIDTH):
        count = min(WIDTH, len(out.status) - first)
        for lane in range(count):
            enter(program.nodes.bus, batch, first + lane, lanes, lane)
        linearise(program, inputs, at, work)
        factorise(program, inputs, work)
        for k in range(len(at.s)):
            put(step.s, k, get(at.s, k))  # each s z stays as it is
        direction(program, inputs, at, work, step)
        for row in range(len(at.x)):
            add(at.x, row, get(step.x, row))
        evaluate(program, inputs, at, work)
        for lane in range(count):
            leave(lanes, lane, out)
