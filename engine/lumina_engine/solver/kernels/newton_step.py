"""The Newton direction of the barrier problem.

Each pair aims at s z = target. Linearised, that gives

    dz = sigma (h_x dx + h + target / z),      ds = (target - s dz) / z - s

so the inequalities fold into the right-hand side, and are recovered once dx is known.
"""

from typing import NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.kkt import load_weighted, price_at
from lumina_engine.solver.kernels.lanes import (
    Lanes,
    Quad,
    add,
    formula,
    get,
    get4,
    if_less,
    kernel,
    larger,
    put,
    put4,
    spread,
)
from lumina_engine.solver.kernels.ldl import backward, factor, forward
from lumina_engine.solver.kernels.program import GROWTH_PIVOT, VM, Inputs, Iterate, Program, Work


class Step(NamedTuple):
    primal: Lanes  # the length at which a slack would reach zero
    dual: Lanes  # and a multiplier
    gap_terms: Quad  # the sums of s z, z ds, s dz and ds dz


@formula
def aim(work: Work, step: Iterate, k: int, target_per_z: Lanes) -> None:
    """Sets a pair's target. Every pair needs one before each direction."""
    put(step.s, k, target_per_z)
    if k < len(work.h):
        put(step.z, k, get(work.sigma, k) * (get(work.h, k) + target_per_z))


@kernel
def factorise(program: Program, inputs: Inputs, work: Work, b: Floats) -> Lanes:
    """Returns how many negative eigenvalues there are beyond one per balance: none at a minimum.

    b gets its forward substitution on the way.
    """
    nodes, growth = len(program.nodes.bus), program.injections.growth
    negative = factor(program.symbolic, work.matrix, work.scaled, b)
    if growth >= 0:  # it touches every load, so it borders the matrix rather than filling it
        span, zero, response = get(inputs.span, growth), spread(0.0), work.growth_response
        for i in range(nodes):
            p, q = get(work.load, 2 * i), get(work.load, 2 * i + 1)
            put4(response, 4 * i, (zero, -span * p, zero, -span * q))
        forward(program.symbolic, work.matrix, response)
        backward(program.symbolic, work.matrix, response)
        pivot = 1.0 / get(work.inverse_hessian, growth) + span * load_weighted(work.load, response)
        put(work.metrics, GROWTH_PIVOT, pivot)
        negative += if_less(pivot, 0.0, 1.0, 0.0)
    return negative - 2 * nodes


@kernel
def first_direction(
    program: Program, inputs: Inputs, at: Iterate, work: Work, step: Iterate
) -> tuple[Step, Lanes]:
    """Leaves the direction in `step`. Factors the matrix, and passes on `factorise`'s count."""
    _right_hand_side(program, inputs, work, step)
    wrong_inertia = factorise(program, inputs, work, step.x)
    return _substitute_back(program, inputs, at, work, step), wrong_inertia


@kernel
def next_direction(
    program: Program, inputs: Inputs, at: Iterate, work: Work, step: Iterate
) -> Step:
    """With the same factor."""
    _right_hand_side(program, inputs, work, step)
    forward(program.symbolic, work.matrix, step.x)
    return _substitute_back(program, inputs, at, work, step)


@kernel
def _substitute_back(
    program: Program, inputs: Inputs, at: Iterate, work: Work, step: Iterate
) -> Step:
    backward(program.symbolic, work.matrix, step.x)
    _recover(program, inputs, work, step.z, step.x)
    soft, rows = program.monitored.soft_rows, len(work.h)
    for i in range(len(soft)):
        put(step.z, rows + i, -get(step.z, soft[i]))
    primal = dual = spread(1e-9)
    s_z = z_ds = s_dz = ds_dz = spread(0.0)
    for k in range(len(at.s)):
        s, dz, z = get(at.s, k), get(step.z, k), get(at.z, k)
        per_product = 1.0 / (s * z)
        z_rate = dz * s * per_product
        ds = get(step.s, k) - s - s * z_rate
        put(step.s, k, ds)
        primal, dual = larger(primal, -ds * z * per_product), larger(dual, -z_rate)
        s_z, z_ds, s_dz, ds_dz = s_z + s * z, z_ds + z * ds, s_dz + s * dz, ds_dz + ds * dz
    return Step(1.0 / primal, 1.0 / dual, (s_z, z_ds, s_dz, ds_dz))


@kernel
def _right_hand_side(program: Program, inputs: Inputs, work: Work, step: Iterate) -> None:
    """Leaves b = -(residual + h_x' dz) in `step.x`, with the injections eliminated."""
    soft, dz, b = program.monitored.soft_rows, step.z, step.x
    for i in range(len(soft)):
        add(dz, soft[i], -get(work.sigma, soft[i]) * get(step.s, len(work.h) + i))
    nodes, injections = len(program.nodes.bus), program.injections
    lines, monitored, slope = program.lines, program.monitored, work.thermal_slope
    for i in range(nodes):
        va, lam_p, vm, lam_q = get4(work.residual, 4 * i)
        put4(b, 4 * i, (-va, -lam_p, get(dz, 2 * i + 1) - get(dz, 2 * i) - vm, -lam_q))
    for j in range(len(injections.cost)):
        k = 2 * (nodes + j)
        own = get(dz, k + 1) - get(dz, k) - get(work.residual, 4 * nodes + j)
        put(b, 4 * nodes + j, own)
        moved = own * get(work.inverse_hessian, j) * get(inputs.span, j)
        for term in range(injections.term_start[j], injections.term_start[j + 1]):
            add(b, injections.term_row[term], get(inputs.coefficient, term) * moved)
    for index in range(len(monitored.thermal_lines)):
        e, k, at = monitored.thermal_lines[index], monitored.thermal_start + 2 * index, 6 * index
        i, j, near, far = 4 * lines.near[e], 4 * lines.far[e], get(dz, k), get(dz, k + 1)
        _subtract_across(b, i, j, near * get(slope, at) + far * get(slope, at + 3))
        add(b, i + VM, -near * get(slope, at + 1) - far * get(slope, at + 4))
        add(b, j + VM, -near * get(slope, at + 2) - far * get(slope, at + 5))
    for index in range(len(monitored.angle_lines)):
        e, k = monitored.angle_lines[index], monitored.angle_start + 2 * index
        net_dz = get(inputs.closed, e) * (get(dz, k) - get(dz, k + 1))
        _subtract_across(b, 4 * lines.near[e], 4 * lines.far[e], net_dz)


@formula
def _subtract_across(b: Floats, i: int, j: int, slope: Lanes) -> None:
    """Subtracts the gradient of slope * (va_i - va_j)."""
    add(b, i, -slope)
    add(b, j, slope)


@formula
def _add_to_dz(dz: Floats, sigma: Floats, k: int, upper: Lanes, lower: Lanes) -> None:
    """Adds sigma h_x dx to a pair of neighbouring rows."""
    add(dz, k, get(sigma, k) * upper)
    add(dz, k + 1, get(sigma, k + 1) * lower)


@kernel
def _recover(program: Program, inputs: Inputs, work: Work, dz: Floats, dx: Floats) -> None:
    """The injections' steps and then the multipliers', from the nodes'."""
    nodes, injections = len(program.nodes.bus), program.injections
    lines, monitored, slope = program.lines, program.monitored, work.thermal_slope
    grown = spread(0.0)
    if injections.growth >= 0:
        coupling = get(inputs.span, injections.growth) * load_weighted(work.load, dx)
        grown = (get(dx, 4 * nodes + injections.growth) - coupling) / get(
            work.metrics, GROWTH_PIVOT
        )
        for row in range(4 * nodes):
            add(dx, row, grown * get(work.growth_response, row))
    for i in range(nodes):
        rise = get(dx, 4 * i + VM)
        _add_to_dz(dz, work.sigma, 2 * i, rise, -rise)
    for j in range(len(injections.cost)):
        price = price_at(injections, inputs.coefficient, j, dx)
        rise = (get(dx, 4 * nodes + j) + get(inputs.span, j) * price) * get(work.inverse_hessian, j)
        if j == injections.growth:
            rise = grown
        put(dx, 4 * nodes + j, rise)
        _add_to_dz(dz, work.sigma, 2 * (nodes + j), rise, -rise)
    for index in range(len(monitored.thermal_lines)):
        e, k, at = monitored.thermal_lines[index], monitored.thermal_start + 2 * index, 6 * index
        i, j = 4 * lines.near[e], 4 * lines.far[e]
        lead, vm_i, vm_j = get(dx, i) - get(dx, j), get(dx, i + VM), get(dx, j + VM)
        near = get(slope, at) * lead + get(slope, at + 1) * vm_i + get(slope, at + 2) * vm_j
        far = get(slope, at + 3) * lead + get(slope, at + 4) * vm_i + get(slope, at + 5) * vm_j
        _add_to_dz(dz, work.sigma, k, near, far)
    for index in range(len(monitored.angle_lines)):
        e, k = monitored.angle_lines[index], monitored.angle_start + 2 * index
        lead = get(inputs.closed, e) * (get(dx, 4 * lines.near[e]) - get(dx, 4 * lines.far[e]))
        _add_to_dz(dz, work.sigma, k, lead, -lead)
