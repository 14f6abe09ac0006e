"""Finds a feasible point cheaply, by the chord method from a point deep inside the limits.

Each step solves K0 [dx; dlam] = -[0; g(x)], with K0 the KKT matrix at that point. It cancels the
mismatches g by the change that is least in the barrier's norm there. K0 is factored once for all
scenarios that share a start and a topology. The limits are only checked at the end, so failure
means nothing; success is a feasible point like any other.
"""

from lumina_engine.solver.kernels.kkt import evaluate, linearise, price_at
from lumina_engine.solver.kernels.lanes import WIDTH, add, entry, get, get4, kernel, put4, spread
from lumina_engine.solver.kernels.ldl import backward, forward
from lumina_engine.solver.kernels.newton_step import factorise
from lumina_engine.solver.kernels.program import (
    EXHAUSTED,
    LEVEL,
    MISMATCH,
    PRIMAL,
    SOLVED,
    TOLERANCE,
    Outputs,
    Program,
)
from lumina_engine.solver.kernels.stream import IDLE, Batch, Lane, enter

STEPS = 12


@entry
def run_projections(
    program: Program, level: float, batch: Batch, lanes: Lane, out: Outputs
) -> None:
    """For loads at `level` times the batch's. Sets only the status and iterations."""
    inputs, at, work, scenario = lanes.inputs, lanes.at, lanes.work, lanes.scenario
    varied = False
    for part in range(len(batch.inputs)):
        varied |= len(batch.inputs[part]) > 1
    following, count, factored = 0, len(out.status), -1
    while following < count:
        start = batch.start_of[following]
        for lane in range(WIDTH):
            takes_one = following < count and batch.start_of[following] == start
            enter(program.nodes.bus, batch, following if takes_one else following - 1, lanes, lane)
            scenario[lane], work.metrics[LEVEL, lane] = following if takes_one else IDLE, level
            following += takes_one
        if varied or start != factored:
            linearise(program, inputs, at, work)
            factorise(program, inputs, work, lanes.step.x)
            factored = start
        for steps in range(STEPS):
            evaluate(program, inputs, at, work)
            busy = False
            for lane in range(WIDTH):
                row = scenario[lane]
                if row != IDLE:
                    feasible = work.metrics[PRIMAL, lane] < TOLERANCE
                    out.status[row], out.iterations[row] = SOLVED if feasible else EXHAUSTED, steps
                    # Once the mismatch is far less than a violation, further steps cannot cure it.
                    if (
                        feasible
                        or not work.metrics[MISMATCH, lane] > 0.01 * work.metrics[PRIMAL, lane]
                    ):
                        scenario[lane] = IDLE
                    busy |= scenario[lane] != IDLE
            if not busy:
                break
            _chord_step(program, lanes)


@kernel
def _chord_step(program: Program, lanes: Lane) -> None:
    nodes, zero = len(program.nodes.bus), spread(0.0)
    x, dx, inputs, work = lanes.at.x, lanes.step.x, lanes.inputs, lanes.work
    for i in range(nodes):
        _, p, _, q = get4(work.residual, 4 * i)
        put4(dx, 4 * i, (zero, -p, zero, -q))
    forward(program.symbolic, work.matrix, dx)
    backward(program.symbolic, work.matrix, dx)
    for row in range(0, 4 * nodes, 2):
        add(x, row, get(dx, row))
    for j in range(len(inputs.span)):
        price = get(inputs.span, j) * price_at(program.injections, inputs.coefficient, j, dx)
        add(x, 4 * nodes + j, price * get(work.inverse_hessian, j))
