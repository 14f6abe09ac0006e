"""Newton's power flow, on the optimiser's own equations and factorisation.

With no multipliers the Newton matrix is [0 J'; J 0], which gives the power-flow step. A node holds
a voltage by making it immovable and letting the balance that it governs give way.
"""

from typing import NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.kkt import evaluate, linearise
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    add,
    entry,
    get,
    get4,
    if_less,
    kernel,
    larger,
    put,
    put4,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.ldl import factor, solve
from lumina_engine.solver.kernels.program import (
    DIAGONAL,
    EXHAUSTED,
    LAM_Q,
    P_P,
    PRIMAL,
    Q_Q,
    SOLVED,
    VA,
    VA_VA,
    VM,
    VM_VM,
    Outputs,
    Program,
    Work,
)
from lumina_engine.solver.kernels.stream import IDLE, Batch, Lane, copy_in, copy_out, enter, leave

RIGID = 1e30
TOLERANCE = 1e-8
NEAR_ENOUGH_TO_SWITCH = 1e-4
ITERATIONS = 60
REACH = 0.5


class Regulation(NamedTuple):
    """[scenario, node]; in a lane, [node, lane]."""

    is_slack: Floats
    holds_voltage: Floats
    q_min: Floats
    q_max: Floats
    q_at_limit: Floats  # what a node that has given up its voltage supplies


@entry
def run_flows(
    program: Program,
    batch: Batch,
    wanted: Regulation,
    lanes: Lane,
    held: Regulation,
    out: Outputs,
    supplied: Floats,
) -> None:
    """`supplied` gets the P and Q that regulation adds at each node, laid out as x."""
    work, scenario = lanes.work, lanes.scenario
    count, following, finished = len(out.status), 0, 0
    while finished < count:
        for lane in range(WIDTH):
            if scenario[lane] == IDLE and following < count:
                enter(program.nodes.bus, batch, following, lanes, lane)
                for part in range(len(wanted)):
                    copy_in(wanted[part], min(following, len(wanted[part]) - 1), held[part], lane)
                following += 1
        linearise(program, lanes.inputs, lanes.at, work)
        _step(program, held, lanes.at.x, work, lanes.step.x)
        evaluate(program, lanes.inputs, lanes.at, work)
        _enforce_reactive_limits(held, work)
        for lane in range(WIDTH):
            row, mismatch = scenario[lane], work.metrics[PRIMAL, lane]
            if row == IDLE:
                continue
            out.iterations[row] += 1
            if not TOLERANCE < mismatch < 1e6 or out.iterations[row] > ITERATIONS:
                out.status[row] = SOLVED if mismatch <= TOLERANCE else EXHAUSTED
                copy_out(work.residual, lane, supplied, row)
                for i in range(len(held.is_slack)):
                    supplied[row, 4 * i + LAM_Q] += held.q_at_limit[i, lane]
                leave(lanes, lane, out)
                finished += 1


@kernel
def _measure(held: Regulation, work: Work) -> None:
    worst = total = spread(0.0)
    for i in range(len(held.is_slack)):
        _, p, _, q = get4(work.residual, 4 * i)
        p, q = abs(p) * (1.0 - get(held.is_slack, i)), abs(q) * (1.0 - get(held.holds_voltage, i))
        worst, total = larger(worst, larger(p, q)), total + p + q
    put(work.metrics, PRIMAL, worst + 0.0 * total)  # a maximum can lose a NaN; a sum cannot


@kernel
def _enforce_reactive_limits(held: Regulation, work: Work) -> None:
    """Once a flow has settled, each node past a reactive limit holds that limit from then on."""
    _measure(held, work)
    settled = if_less(get(work.metrics, PRIMAL), NEAR_ENOUGH_TO_SWITCH, 1.0, 0.0)
    for i in range(len(held.is_slack)):
        q, holds = get(work.residual, 4 * i + LAM_Q), get(held.holds_voltage, i)
        allowed = larger(smaller(q, get(held.q_max, i)), get(held.q_min, i))
        switch = if_less(
            1e-6, abs(q - allowed), settled * holds * (1.0 - get(held.is_slack, i)), 0.0
        )
        put(held.holds_voltage, i, holds - switch)
        add(held.q_at_limit, i, switch * allowed)
        add(work.load, 2 * i + 1, -switch * allowed)
        add(work.residual, 4 * i + LAM_Q, -switch * allowed)
    _measure(held, work)


@kernel
def _step(program: Program, held: Regulation, x: Floats, work: Work, dx: Floats) -> None:
    nodes, zero = len(held.is_slack), spread(0.0)
    for i in range(nodes):
        slack, holds = RIGID * get(held.is_slack, i), RIGID * get(held.holds_voltage, i)
        add(work.matrix, DIAGONAL * i + VA_VA, slack)
        add(work.matrix, DIAGONAL * i + P_P, -slack)
        add(work.matrix, DIAGONAL * i + VM_VM, holds)
        add(work.matrix, DIAGONAL * i + Q_Q, -holds)
        _, p, _, q = get4(work.residual, 4 * i)
        put4(dx, 4 * i, (zero, -p, zero, -q))
    factor(program.symbolic, work.matrix)
    solve(program.symbolic, work.matrix, dx)
    moved = spread(REACH)
    for i in range(nodes):
        moved = larger(
            moved, larger(0.25 * abs(get(dx, 4 * i + VA)), 2.0 * abs(get(dx, 4 * i + VM)))
        )
    length = REACH / moved
    for row in range(0, 4 * nodes, 2):
        add(x, row, length * get(dx, row))
