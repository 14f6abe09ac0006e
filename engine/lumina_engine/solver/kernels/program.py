"""The one nonlinear program that the kernels solve, in per unit and radians.

    minimise    f(u) = sum of cost_j(u_j)
    subject to  g = flows(va, vm) + shunts(vm) + level * load - C u = 0     multipliers lam_p, lam_q
                h + s = 0, s >= 0: voltage, injection, thermal and angle limits       multipliers z

An *injection* u is anything adjustable that enters the balances through coefficients C: a unit's MW
or MVAr, a DC line, shed load. For an adjustable shunt, u is its admittance and C is vm^2. Each is
held as its share of its range, u = lower + span * share, so a fixed or absent one needs no special
case. Least cost, least load shedding and loadability differ only in their injections.

Symbols
    node   a bus in elimination order, or a spare pair of balance rows for a side constraint
    x      va, lam_p, vm, lam_q of each node, then each injection's share
    s, z   slack and multiplier of each inequality; an upper limit precedes its lower
    gap    the complementarity gap mu, which is the mean of s z
    sigma  the barrier weight z / s
    soft   an inequality that may be exceeded at a price w. Its excess and w - z are one more pair
           at the end of s and z.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints

Indices = NDArray[np.uint32]  # unsigned, so that Numba adds no test for negative indices

VA, LAM_P, VM, LAM_Q = range(4)
# A diagonal block keeps its lower triangle, row by row; other blocks keep all sixteen entries.
VA_VA, P_VA, P_P, VM_VA, VM_P, VM_VM, Q_VA, Q_P, Q_VM, Q_Q = range(10)
DIAGONAL, BLOCK = 10, 16
SUPERNODE = 8  # columns at most

SOLVED, UNMONITORED_VIOLATION, STALLED, EXHAUSTED = range(4)


class SymbolicFactor(NamedTuple):
    """The block sparsity of the factor, which every scenario and iteration shares."""

    column_start: Indices  # the blocks below node j's diagonal are column_start[j:j + 2]
    row: Indices  # of each block
    column: Indices
    is_fill: Bools
    # The schedule. Before node j is finished, the fill among blocks cleared[j:j + 2] is zeroed,
    # and each of the blocks source[source_start[j:j + 2]] updates the column of its row.
    cleared: Indices
    source_start: Indices
    source: Indices
    target: Indices  # the block that each update changes, in the order that `factor` makes them
    # A supernode is a run of columns with the same rows below it. The blocks of its last column
    # update for all of them: they have its width, and the others in those rows have none.
    width: Indices  # of each block


class Nodes(NamedTuple):
    bus: Ints  # its column in the loads; -1 for a spare node
    gs: Floats
    bs: Floats
    vmin: Floats
    vmax: Floats
    reference_angle: Floats


class Lines(NamedTuple):
    """Branches, each turned so that its near node is eliminated before its far node."""

    near: Indices
    far: Indices
    block: Indices  # where its entries start in the matrix
    is_parallel: Bools  # an earlier line has written that block
    y: Floats  # [line, 8]: own g, b and mutual g, b, at the near end and then the far end
    rating: Floats  # the case's; a scenario's own is in `Inputs`
    rated_vm: Floats  # [line, 2]: as `Branches.rated_vm`, near end first; no rows if it is None
    angle: Floats  # [line, 2]: the greatest and least va_near - va_far


class Injections(NamedTuple):
    cost: Floats  # [injection, power]: a polynomial in u, highest power first
    term_start: Indices  # injection j enters the balances through terms term_start[j:j + 2]
    term_row: Indices  # in x: the multiplier of that balance
    pairs: Indices  # [pair, 4]: an injection, two of its terms, and the matrix entry they share
    own_blocks: Indices  # blocks that only injections write
    # Injections that are admittances. The first of their two terms is their balance. The second is
    # the row of its vm, and carries the cross derivative.
    shunts: Indices
    growth: int  # the injection that raises the level of all loads, or -1


class Monitored(NamedTuple):
    """The branch limits that are constraints. The others are only checked."""

    thermal_row: Ints  # of each line's near end, followed by its far end's; -1 if unmonitored
    thermal_lines: Indices
    angle_lines: Indices
    is_angle_monitored: Bools
    thermal_start: int
    angle_start: int
    soft_rows: Indices


class Program(NamedTuple):
    symbolic: SymbolicFactor
    nodes: Nodes
    lines: Lines
    injections: Injections
    monitored: Monitored


class Inputs(NamedTuple):
    """What varies by scenario: [scenario, item], or one row for all; in a lane, [item, lane]."""

    live: Floats  # 1 for a node that is energised, else 0
    reference_weight: Floats  # of the quadratic penalty that holds a node at its reference angle
    closed: Floats  # 1 for a line in service, else 0
    rating: Floats
    shunt: Floats  # each node's G and B
    lower: Floats
    span: Floats
    coefficient: Floats
    set_point: Floats  # each node's weight and target in weight (vm - target)^2 / 2; or no items


class Loads(NamedTuple):
    pd: Floats  # [scenario, bus], MW
    qd: Floats
    per_unit: float


class Iterate(NamedTuple):
    x: Floats
    s: Floats
    z: Floats


class Work(NamedTuple):
    """The lanes' memory; every array is [item, lane]."""

    load: Floats  # P and Q of each node
    phasor: Floats  # each node's vm cos va, vm sin va and 1 / vm
    residual: Floats  # the Lagrangian's gradient, laid out as x: lam_p and lam_q hold g
    h: Floats
    sigma: Floats  # each inequality's barrier weight: z / s if it is hard
    thermal_slope: Floats  # of each thermal row's h: by va_near - va_far, vm_near and vm_far
    inverse_hessian: Floats  # of each injection's share, barrier included
    flow_squared: Floats  # of each line's heavier end, as its rating counts it
    matrix: Floats  # diagonal blocks, then the blocks below them; its factor once `factor` has run
    scaled: Floats  # the factorisation's own
    growth_response: Floats  # the step in x that one more unit of growth would cause
    metrics: Floats


# The rows of `Work.metrics`: what the lanes are told,
LEVEL, CONVEXIFY, DAMPING, SETTLED, GAP_FLOOR = range(5)
# the worst violation of a balance, of any constraint, and of a limit that is not monitored,
MISMATCH, PRIMAL, UNMONITORED = range(5, 8)
# and the rest of what they report.
OBJECTIVE, DUAL, GAP, STEP, GROWTH_PIVOT = range(8, 13)
CONCAVITY, METRICS = 13, 17  # the four sums of `measure_concavity`

TOLERANCE = 8e-7  # on every constraint


class Settings(NamedTuple):
    # When to stop.
    dual_tolerance: float = 1e-4  # on the Lagrangian's gradient, relative to the largest price
    relative_gap: float = 1e-5  # of the sum of s z to the objective
    mean_gap: float = 1e-8  # a gap that is small enough whatever the objective
    objective_cutoff: float = -np.inf  # any feasible point with a lower objective will do
    target_gap: float = 0.0  # stop on the central path at this gap, which leaves a good warm start
    # When to give up.
    iterations: int = 100
    max_short_steps: int = 15
    max_gap: float = 1e8
    # How to step.
    inertia_correction: bool = True  # also keeps the dual step no longer than the primal
    corrector_weight: float = 2.0  # of the second-order term, per unit of the predictor's length
    min_centring: float = 0.0  # the least share of the gap that a step aims to keep
    max_step: float = 0.5  # the most that a step may move a branch's angle, or twice a voltage


class Outputs(NamedTuple):
    """[scenario, item]. `s` has no columns unless the iterate is wanted as a start."""

    status: Ints
    iterations: Ints
    objective: Floats
    x: Floats
    s: Floats
    z: Floats  # zero where a limit is slack, unless `s` is kept
    flow_squared: Floats
    concavity: Floats
