"""One iteration of Mehrotra's predictor-corrector method, safeguarded for a nonconvex problem.

    predictor   the Newton step for s z = 0, which would take the gap from mu to mu_aff
    corrector   the Newton step for s z = centring mu - ds_aff dz_aff,   centring = (mu_aff / mu)^2
    step        as far along it as keeps s and z positive (the fraction-to-boundary rule)

At a minimum the KKT matrix has one negative eigenvalue for each balance. Where it has more, the
step is refused, and the next is found with more curvature (inertia correction).
"""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.kkt import linearise
from lumina_engine.solver.kernels.lanes import (
    Lanes,
    add,
    formula,
    get,
    if_less,
    kernel,
    larger,
    put,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.newton_step import aim, first_direction, next_direction
from lumina_engine.solver.kernels.program import (
    CONVEXIFY,
    DAMPING,
    DUAL,
    GAP,
    GAP_FLOOR,
    SETTLED,
    STEP,
    VA,
    VM,
    Inputs,
    Iterate,
    Lines,
    Program,
    Settings,
    Work,
)


@kernel
def advance(
    program: Program, settings: Settings, inputs: Inputs, at: Iterate, work: Work, step: Iterate
) -> None:
    """Takes a step, and sets the metrics of its length, the gap and stationarity."""
    nodes, pairs = len(program.nodes.bus), len(at.s)
    convexified, damping = get(work.metrics, CONVEXIFY), get(work.metrics, DAMPING)
    linearise(program, inputs, at, work)
    stationarity = _stationarity(nodes, inputs.span, at.x, work.residual)

    # Predictor: how much of the gap would be left by a step that aims to close it?
    for k in range(pairs):
        aim(work, step, k, spread(0.0))
    room, wrong_inertia = first_direction(program, inputs, at, work, step)
    primal, dual = smaller(room.primal, 1.0), smaller(room.dual, 1.0)
    s_z, z_ds, s_dz, ds_dz = room.gap_terms
    ratio = 1.0 + (primal * z_ds + dual * s_dz + primal * dual * ds_dz) / s_z
    gap, length = s_z / pairs, smaller(primal, dual)

    # Corrector: aim at the gap that this suggests, less the predictor's second-order error. A
    # predictor that was soon blocked, or that will not be followed, says little about that error.
    centring = _centring(settings, ratio, length, damping)
    target = larger(centring * gap, get(work.metrics, GAP_FLOOR))
    closable = larger(1.0 - get(work.metrics, GAP_FLOOR) / gap, 0.0)
    weight = smaller(settings.corrector_weight * length, 1.0) * closable * closable
    # Once only feasibility is lacking, each pair keeps its product. Centring them would set the
    # point drifting among equally good ones.
    settled = get(work.metrics, SETTLED)
    for k in range(pairs):
        z = get(at.z, k)
        wanted, kept = target - weight * get(step.s, k) * get(step.z, k), get(at.s, k) * z
        aim(work, step, k, if_less(0.0, settled, larger(kept, 0.1 * gap), wanted) / z)
    room = next_direction(program, inputs, at, work, step)

    # Stop short of every boundary, and of where the linearised flows stop being accurate.
    fraction = 1.0 - smaller(larger(0.1 * ratio, 5e-4), 0.005)
    trust_region = settings.max_step / _largest_move(program.lines, inputs.closed, step.x)
    primal = smaller(smaller(fraction * room.primal, trust_region), 1.0)
    dual = smaller(fraction * room.dual, 1.0)
    if settings.inertia_correction:
        # A direction that leads to a saddle is refused, and found again with more curvature.
        primal = if_less(wrong_inertia, 0.5, primal, 0.0)
        dual = smaller(dual, primal)
        eased = if_less(damping, 1e-4 * gap, 0.0, 0.15 * damping)
        kept = if_less(trust_region, 1.0, 2.0 * damping, eased)
        put(
            work.metrics,
            DAMPING,
            if_less(wrong_inertia, 0.5, kept, larger(20.0 * damping, 0.03 * gap)),
        )
        put(work.metrics, CONVEXIFY, if_less(wrong_inertia, 0.5, convexified, 1.0))

    put(work.metrics, GAP, _move(nodes, at, step, primal, dual))
    put(work.metrics, STEP, primal)
    # Measuring this anew takes the next iteration's derivatives, so credit a true Newton step.
    remaining = if_less(0.0, convexified, 1.0, larger(1.0 - smaller(primal, dual), 0.01))
    put(work.metrics, DUAL, remaining * stationarity)


@formula
def _centring(settings: Settings, ratio: Lanes, length: Lanes, damping: Lanes) -> Lanes:
    """The share of the gap to keep: little after a long predictor, more where the way is hard."""
    centring = larger(smaller(ratio * ratio, 0.3), settings.min_centring)
    if settings.inertia_correction:
        blocked = (1.0 - length) * (1.0 - length)
        centring = larger(centring, if_less(0.0, damping, 0.5, 0.0))
        centring = larger(centring, 0.8 * blocked * blocked)
    return centring


@kernel
def _stationarity(nodes: int, span: Floats, x: Floats, residual: Floats) -> Lanes:
    worst, price = spread(0.0), spread(1.0)
    for row in range(0, 4 * nodes, 2):
        worst, price = larger(worst, abs(get(residual, row))), larger(price, abs(get(x, row + 1)))
    for j in range(len(span)):
        worst = larger(worst, abs(get(residual, 4 * nodes + j)) / larger(get(span, j), 1.0))
    return worst / price


@kernel
def _largest_move(lines: Lines, closed: Floats, dx: Floats) -> Lanes:
    moved = spread(1e-9)
    for e in range(len(lines.near)):
        i, j = 4 * lines.near[e], 4 * lines.far[e]
        turn = get(closed, e) * abs(get(dx, i + VA) - get(dx, j + VA))
        moved = larger(moved, larger(turn, 2.0 * abs(get(dx, i + VM))))
    return moved


@kernel
def _move(nodes: int, at: Iterate, step: Iterate, primal: Lanes, dual: Lanes) -> Lanes:
    """Returns the new mean of s z."""
    for row in range(0, 4 * nodes, 2):
        add(at.x, row, primal * get(step.x, row))
        add(at.x, row + 1, dual * get(step.x, row + 1))
    for row in range(4 * nodes, len(at.x)):
        add(at.x, row, primal * get(step.x, row))
    gap = spread(0.0)
    for k in range(len(at.s)):
        s, z = get(at.s, k) + primal * get(step.s, k), get(at.z, k) + dual * get(step.z, k)
        put(at.s, k, s)
        put(at.z, k, z)
        gap += s * z
    return gap / len(at.s)
