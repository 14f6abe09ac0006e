"""One iteration of Mehrotra's predictor-corrector method, with safeguards for a nonconvex problem."""

from lumina_engine.solver.kernels.lanes import (
    Lanes,
    add,
    get,
    get4,
    if_less,
    kernel,
    larger,
    put,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.newton import Room, direction, factorise
from lumina_engine.solver.kernels.program import (
    DAMPING,
    DUAL,
    GAP,
    GAP_FLOOR,
    PRIMAL,
    STEP,
    VM,
    Inputs,
    Iterate,
    Lines,
    Program,
    Settings,
    Work,
)


@kernel
def measure(program: Program, inputs: Inputs, at: Iterate, work: Work) -> None:
    """Sets the gauges of infeasibility, stationarity and mean complementarity."""
    nodes, soft, rows = len(program.nodes.bus), program.watched.soft_rows, len(work.h)
    primal = dual = gap = total = spread(0.0)
    for i in range(nodes):
        va, p, vm, q = get4(work.residual, 4 * i)
        primal, dual = (
            larger(primal, larger(abs(p), abs(q))),
            larger(dual, larger(abs(va), abs(vm))),
        )
        total += (p + q) + (va + vm)
    for j in range(len(inputs.span)):
        span, k = get(inputs.span, j), 2 * (nodes + j)
        dual = larger(dual, abs(get(work.residual, 4 * nodes + j)) / larger(span, 1.0))
        primal = larger(primal, span * larger(get(work.h, k), get(work.h, k + 1)))
    next_soft = 0
    for k in range(rows):
        beyond = get(work.h, k)
        if next_soft < len(soft) and soft[next_soft] == k:
            beyond -= get(at.s, rows + next_soft)
            next_soft += 1
        primal = larger(primal, beyond)
    for k in range(len(at.s)):
        gap += get(at.s, k) * get(at.z, k)
    put(work.gauges, PRIMAL, primal + 0.0 * total)  # a maximum can lose a NaN; a sum cannot
    put(work.gauges, DUAL, dual)
    put(work.gauges, GAP, gap / len(at.s))


@kernel
def advance(
    program: Program, settings: Settings, inputs: Inputs, at: Iterate, work: Work, step: Iterate
) -> None:
    """Moves the iterate, whose equations have been linearised and measured."""
    pairs, gap = len(at.s), get(work.gauges, GAP)
    concavity = factorise(program, inputs, work)

    # Predictor: how much of the gap would be left by a step that aims to close it?
    for k in range(pairs):
        put(step.s, k, 0.0)
    room = direction(program, inputs, at, work, step)
    primal, dual, left = smaller(room.primal, 1.0), smaller(room.dual, 1.0), spread(0.0)
    for k in range(pairs):
        left += (get(at.s, k) + primal * get(step.s, k)) * (get(at.z, k) + dual * get(step.z, k))
    ratio = left / (pairs * gap)

    # Corrector: aim at a gap that the predictor suggests, less its second-order error. That error
    # is trusted only as far as the predictor could go.
    centring = larger(smaller(ratio * ratio, 0.3), settings.least_centring)
    target = larger(centring * gap, get(work.gauges, GAP_FLOOR))
    trust = smaller(settings.a * smaller(primal, dual), 1.0)
    for k in range(pairs):
        put(step.s, k, (target - trust * get(step.s, k) * get(step.z, k)) / get(at.z, k))
    room = direction(program, inputs, at, work, step)

    primal, dual = _step_lengths(program.lines, settings, inputs, step, room, ratio)
    if settings.check_inertia:  # uphill directions are refused, and tried again with more damping
        damping = get(work.gauges, DAMPING)
        relaxed = if_less(damping, 1e-8, 0.0, settings.b * damping)
        put(
            work.gauges,
            DAMPING,
            if_less(concavity, 0.5, relaxed, larger(8.0 * damping, settings.c * gap)),
        )
        primal, dual = if_less(concavity, 0.5, primal, 0.0), if_less(concavity, 0.5, dual, 0.0)
    put(work.gauges, STEP, primal)

    nodes = len(program.nodes.bus)
    for row in range(0, 4 * nodes, 2):
        add(at.x, row, primal * get(step.x, row))
        add(at.x, row + 1, dual * get(step.x, row + 1))
    for row in range(4 * nodes, len(at.x)):
        add(at.x, row, primal * get(step.x, row))
    for k in range(pairs):
        add(at.s, k, primal * get(step.s, k))
        add(at.z, k, dual * get(step.z, k))


@kernel
def _step_lengths(
    lines: Lines, settings: Settings, inputs: Inputs, step: Iterate, room: Room, ratio: Lanes
) -> tuple[Lanes, Lanes]:
    """Short of every boundary, and of where the linearised flows stop being believable."""
    moved = spread(1e-9)
    for e in range(len(lines.near)):
        i, j = 4 * lines.near[e], 4 * lines.far[e]
        turn = get(inputs.closed, e) * abs(get(step.x, i) - get(step.x, j))
        moved = larger(moved, larger(turn, 2.0 * abs(get(step.x, i + VM))))
    fraction = 1.0 - smaller(larger(0.1 * ratio, 5e-4), 0.005)
    primal = smaller(smaller(fraction * room.primal, settings.reach / moved), 1.0)
    return primal, smaller(fraction * room.dual, 1.0)
