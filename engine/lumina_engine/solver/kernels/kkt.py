"""The KKT conditions at an iterate: their residuals, and the matrix of their Newton step.

With the Lagrangian L = f + lam' g + z' h, eliminating the inequalities and the injections leaves
four unknowns per node:

    [ H + h_x' sigma h_x + delta    J'          ] [d(va, vm)      ]
    [ J                             -G inv(D) G'] [d(lam_p, lam_q)]

H is L's Hessian by the voltages, J the power-flow Jacobian, and delta the inertia correction.
G = C span is how the injections' shares enter the balances, and D is their diagonal Hessian.
"""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.branch import (
    End,
    current_rated_end,
    end_flow,
    gradient,
    hessian,
    limits_current,
    rated_end,
    squared_flows,
)
from lumina_engine.solver.kernels.lanes import (
    Lanes,
    Quad,
    add,
    formula,
    get,
    get4,
    kernel,
    larger,
    put,
    put4,
    sin_cos,
    spread,
)
from lumina_engine.solver.kernels.program import (
    BLOCK,
    CONVEXIFY,
    DAMPING,
    DIAGONAL,
    LAM_P,
    LAM_Q,
    LEVEL,
    MISMATCH,
    OBJECTIVE,
    P_P,
    P_VA,
    PRIMAL,
    Q_Q,
    Q_VA,
    Q_VM,
    UNMONITORED,
    VA,
    VA_VA,
    VM,
    VM_P,
    VM_VA,
    VM_VM,
    Injections,
    Inputs,
    Iterate,
    Lines,
    Monitored,
    Nodes,
    Program,
    Work,
)

# These keep the matrix regular where nothing else does, as at a dead bus. They alter the steps but
# not the solution.
PRIMAL_REGULARISATION = 1e-9
DUAL_REGULARISATION = 1e-13


@kernel
def linearise(program: Program, inputs: Inputs, at: Iterate, work: Work) -> None:
    """Fills the residuals, the limits' values h and the matrix."""
    _barrier_weights(program.monitored, at, work)
    _assemble(program, inputs, at, work, True)


@kernel
def evaluate(program: Program, inputs: Inputs, at: Iterate, work: Work) -> None:
    """Fills the mismatches and h, and measures the objective and violations. The matrix is kept."""
    _assemble(program, inputs, at, work, False)
    nodes, soft, rows = len(program.nodes.bus), program.monitored.soft_rows, len(work.h)
    mismatch = violation = total = spread(0.0)
    for i in range(nodes):
        p, q = get(work.residual, 4 * i + LAM_P), get(work.residual, 4 * i + LAM_Q)
        mismatch, total = larger(mismatch, larger(abs(p), abs(q))), total + (p + q)
    for i in range(len(soft)):
        add(work.h, soft[i], -get(at.s, rows + i))
    for k in range(2 * nodes, 2 * (nodes + len(inputs.span))):
        put(work.h, k, get(work.h, k) * get(inputs.span, k // 2 - nodes))
    for k in range(0, rows, 2):
        violation = larger(violation, larger(get(work.h, k), get(work.h, k + 1)))
    mismatch += 0.0 * total  # a maximum can lose a NaN; a sum cannot
    put(work.metrics, MISMATCH, mismatch)
    put(work.metrics, PRIMAL, larger(violation, mismatch))


@kernel
def _assemble(program: Program, inputs: Inputs, at: Iterate, work: Work, derivatives: bool) -> None:
    injections, nodes = program.injections, len(program.nodes.bus)
    if injections.growth >= 0:
        share = get(at.x, 4 * nodes + injections.growth)
        lower, span = get(inputs.lower, injections.growth), get(inputs.span, injections.growth)
        put(work.metrics, LEVEL, 1.0 + lower + span * share)
    _nodes(program.nodes, inputs, at, work, derivatives)
    _lines(program.lines, program.monitored, inputs, at, work, derivatives)
    _angle_limits(program.lines, program.monitored, inputs.closed, at, work, derivatives)
    _shunt_coefficients(injections, inputs.coefficient, at.x)
    _injections(injections, nodes, inputs, at, work, derivatives)
    if derivatives:
        _shunt_derivatives(injections, nodes, inputs, at.x, work)
        _set_point_penalty(inputs.set_point, at.x, work)
        _eliminate_injections(injections, inputs, work)


@kernel
def _barrier_weights(monitored: Monitored, at: Iterate, work: Work) -> None:
    rows = len(work.h)
    for k in range(rows):
        put(work.sigma, k, get(at.z, k) / get(at.s, k))
    for i in range(len(monitored.soft_rows)):  # 1 / sigma of a limit and its excess add up
        k, excess = monitored.soft_rows[i], rows + i
        inverse = get(at.s, k) / get(at.z, k) + get(at.s, excess) / get(at.z, excess)
        put(work.sigma, k, 1.0 / inverse)


@kernel
def _nodes(nodes: Nodes, inputs: Inputs, at: Iterate, work: Work, derivatives: bool) -> None:
    """Loads, shunts, voltage limits and the reference angle; this starts each diagonal block."""
    level, damping = get(work.metrics, LEVEL), get(work.metrics, DAMPING) + PRIMAL_REGULARISATION
    for i in range(len(nodes.bus)):
        va, lam_p, vm, lam_q = get4(at.x, 4 * i)
        sin, cos = sin_cos(va)
        put(work.phasor, 3 * i, vm * cos)
        put(work.phasor, 3 * i + 1, vm * sin)
        put(work.phasor, 3 * i + 2, 1.0 / vm)
        put(work.h, 2 * i, vm - nodes.vmax[i])
        put(work.h, 2 * i + 1, nodes.vmin[i] - vm)

        weight = get(inputs.reference_weight, i)
        gs, bs = get(inputs.shunt, 2 * i), get(inputs.shunt, 2 * i + 1)
        curvature = 2.0 * (lam_p * gs - lam_q * bs)
        residual = (
            weight * (va - nodes.reference_angle[i]),
            level * get(work.load, 2 * i) + gs * vm * vm,
            curvature * vm + get(at.z, 2 * i) - get(at.z, 2 * i + 1),
            level * get(work.load, 2 * i + 1) - bs * vm * vm,
        )
        put4(work.residual, 4 * i, residual)
        if not derivatives:
            continue

        block, barrier = DIAGONAL * i, get(work.sigma, 2 * i) + get(work.sigma, 2 * i + 1)
        for entry in range(DIAGONAL):
            put(work.matrix, block + entry, 0.0)
        put(work.matrix, block + VA_VA, weight + damping)
        put(work.matrix, block + VM_VM, curvature + barrier + damping)
        put(work.matrix, block + VM_P, 2.0 * gs * vm)
        put(work.matrix, block + Q_VM, -2.0 * bs * vm)
        put(work.matrix, block + P_P, -DUAL_REGULARISATION)
        put(work.matrix, block + Q_Q, -DUAL_REGULARISATION)


@formula
def _ends(
    y: Floats, e: int, i: int, j: int, on: Lanes, x: Floats, phasor: Floats
) -> tuple[End, End]:
    re_i, im_i, per_i = get(phasor, 3 * i), get(phasor, 3 * i + 1), get(phasor, 3 * i + 2)
    re_j, im_j, per_j = get(phasor, 3 * j), get(phasor, 3 * j + 1), get(phasor, 3 * j + 2)
    cos, sin = on * (re_i * re_j + im_i * im_j), on * (im_i * re_j - re_i * im_j)
    vm_i, vm_j = get(x, 4 * i + VM), get(x, 4 * j + VM)
    return (
        end_flow(on * y[e, 0], on * y[e, 1], y[e, 2], y[e, 3], cos, sin, vm_i, per_i, per_j),
        end_flow(on * y[e, 4], on * y[e, 5], y[e, 6], y[e, 7], cos, -sin, vm_j, per_j, per_i),
    )


@formula
def _add_end(
    residual: Floats,
    matrix: Floats,
    i: int,
    end: End,
    slope: tuple[Lanes, Lanes],
    curve: tuple[Lanes, Lanes, Lanes],
) -> None:
    """What a line adds at one of its nodes: derivatives by that node's va and vm."""
    add(residual, 4 * i + VA, slope[0])
    add(residual, 4 * i + VM, slope[1])
    block = DIAGONAL * i
    add(matrix, block + VA_VA, curve[0])
    add(matrix, block + VM_VA, curve[1])
    add(matrix, block + VM_VM, curve[2])
    add(matrix, block + P_VA, end.dp.d)
    add(matrix, block + VM_P, end.dp.v)
    add(matrix, block + Q_VA, end.dq.d)
    add(matrix, block + Q_VM, end.dq.v)


@formula
def _write_row(matrix: Floats, at: int, is_parallel: bool, row: Quad) -> None:
    if is_parallel:
        old = get4(matrix, at)
        row = old[0] + row[0], old[1] + row[1], old[2] + row[2], old[3] + row[3]
    put4(matrix, at, row)


@kernel
def _lines(
    lines: Lines, monitored: Monitored, inputs: Inputs, at: Iterate, work: Work, derivatives: bool
) -> None:
    """Flows and thermal limits. Names ending in _i are the near node's, and _j the far node's."""
    x, residual, matrix = at.x, work.residual, work.matrix
    zero = unmonitored = spread(0.0)
    convexify, damping = get(work.metrics, CONVEXIFY), get(work.metrics, DAMPING)
    for e in range(len(lines.near)):
        i, j, on = lines.near[e], lines.far[e], get(inputs.closed, e)
        va_i, lam_p_i, _, lam_q_i = get4(x, 4 * i)
        va_j, lam_p_j, _, lam_q_j = get4(x, 4 * j)
        near, far = _ends(lines.y, e, i, j, on, x, work.phasor)
        add(residual, 4 * i + LAM_P, near.p)
        add(residual, 4 * i + LAM_Q, near.q)
        add(residual, 4 * j + LAM_P, far.p)
        add(residual, 4 * j + LAM_Q, far.q)

        square_i, square_j = squared_flows(near, far, lines.rated_vm, e)
        k, rating = monitored.thermal_row[e], get(inputs.rating, e)
        per_rating = 1.0 / rating
        if k >= 0:
            put(work.h, k, 0.5 * (square_i * per_rating - rating))
            put(work.h, k + 1, 0.5 * (square_j * per_rating - rating))
        if not derivatives:
            heavier, lead = larger(square_i, square_j), va_i - va_j
            put(work.flow_squared, e, heavier)
            if k < 0:
                unmonitored = larger(unmonitored, 0.5 * (heavier * per_rating - rating))
            if not monitored.is_angle_monitored[e]:
                outside = larger(lead - lines.angle[e, 0], lines.angle[e, 1] - lead)
                unmonitored = larger(unmonitored, on * outside)
            continue

        if k >= 0:
            z_i, sigma_i = get(at.z, k), get(work.sigma, k)
            z_j, sigma_j = get(at.z, k + 1), get(work.sigma, k + 1)
            if limits_current(lines.rated_vm, e):
                g_i, h_i, slope_i = current_rated_end(
                    near, lam_p_i, lam_q_i, per_rating, z_i, sigma_i, lines.rated_vm[e, 0]
                )
                g_j, h_j, slope_j = current_rated_end(
                    far, lam_p_j, lam_q_j, per_rating, z_j, sigma_j, lines.rated_vm[e, 1]
                )
            else:
                g_i, h_i, slope_i = rated_end(near, lam_p_i, lam_q_i, per_rating, z_i, sigma_i)
                g_j, h_j, slope_j = rated_end(far, lam_p_j, lam_q_j, per_rating, z_j, sigma_j)
            first = 3 * (k - monitored.thermal_start)
            put4(work.thermal_slope, first, (slope_i.d, slope_i.v, slope_i.w, -slope_j.d))
            put(work.thermal_slope, first + 4, slope_j.w)
            put(work.thermal_slope, first + 5, slope_j.v)
        else:
            g_i, h_i = gradient(near, lam_p_i, lam_q_i), hessian(near, lam_p_i, lam_q_i)
            g_j, h_j = gradient(far, lam_p_j, lam_q_j), hessian(far, lam_p_j, lam_q_j)

        # Where prices are negative, a line's losses pay, which is the usual source of saddles.
        # delta |V_i - V_j|^2 / 2 cancels that curvature; damping adds more to every line.
        g, b = -lines.y[e, 2], lines.y[e, 3]
        concavity = larger(-g * (lam_p_i + lam_p_j) - b * (lam_q_i + lam_q_j), 0.0)
        delta = on * (convexify * concavity + damping * (abs(g) + 0.2 * abs(b)))

        # Both ends together, by the near node's lead d and the two voltages.
        d, dd, vv = g_i.d - g_j.d, h_i.dd + h_j.dd + delta, h_i.vw + h_j.vw - delta
        dv_i, dv_j = h_i.dv - h_j.dw, h_i.dw - h_j.dv
        _add_end(residual, matrix, i, near, (d, g_i.v + g_j.w), (dd, dv_i, h_i.vv + h_j.ww + delta))
        _add_end(
            residual, matrix, j, far, (-d, g_j.v + g_i.w), (dd, -dv_j, h_j.vv + h_i.ww + delta)
        )
        block, is_parallel = lines.block[e], lines.is_parallel[e]
        _write_row(matrix, block + 4 * VA, is_parallel, (-dd, -near.dp.d, -dv_i, -near.dq.d))
        _write_row(matrix, block + 4 * LAM_P, is_parallel, (-far.dp.d, zero, far.dp.w, zero))
        _write_row(matrix, block + 4 * VM, is_parallel, (dv_j, near.dp.w, vv, near.dq.w))
        _write_row(matrix, block + 4 * LAM_Q, is_parallel, (-far.dq.d, zero, far.dq.w, zero))
    put(work.metrics, UNMONITORED, unmonitored)


@kernel
def _angle_limits(
    lines: Lines, monitored: Monitored, closed: Floats, at: Iterate, work: Work, derivatives: bool
) -> None:
    for index in range(len(monitored.angle_lines)):
        e, k = monitored.angle_lines[index], monitored.angle_start + 2 * index
        i, j, on = lines.near[e], lines.far[e], get(closed, e)
        lead = get(at.x, 4 * i) - get(at.x, 4 * j)
        put(work.h, k, on * (lead - lines.angle[e, 0]) - (1.0 - on))
        put(work.h, k + 1, on * (lines.angle[e, 1] - lead) - (1.0 - on))
        if not derivatives:
            continue
        net_z = on * (get(at.z, k) - get(at.z, k + 1))
        add(work.residual, 4 * i, net_z)
        add(work.residual, 4 * j, -net_z)
        sigma = on * (get(work.sigma, k) + get(work.sigma, k + 1))
        add(work.matrix, DIAGONAL * i, sigma)
        add(work.matrix, DIAGONAL * j, sigma)
        add(work.matrix, lines.block[e], -sigma)


@formula
def _polynomial(cost: Floats, j: int, u: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Value, slope and curvature, by Horner's rule."""
    value = slope = curvature = spread(0.0)
    for power in range(cost.shape[1]):
        curvature = curvature * u + 2.0 * slope
        slope = slope * u + value
        value = value * u + cost[j, power]
    return value, slope, curvature


@kernel
def _injections(
    injections: Injections, nodes: int, inputs: Inputs, at: Iterate, work: Work, derivatives: bool
) -> None:
    objective, damping = spread(0.0), get(work.metrics, DAMPING)
    for j in range(len(injections.cost)):
        share, span, k = get(at.x, 4 * nodes + j), get(inputs.span, j), 2 * (nodes + j)
        u = get(inputs.lower, j) + span * share
        cost, marginal, curvature = _polynomial(injections.cost, j, u)
        objective += cost
        for term in range(injections.term_start[j], injections.term_start[j + 1]):
            add(work.residual, injections.term_row[term], -get(inputs.coefficient, term) * u)
        marginal -= price_at(injections, inputs.coefficient, j, at.x)
        if j == injections.growth:
            marginal += load_weighted(work.load, at.x)
        put(work.residual, 4 * nodes + j, span * marginal + get(at.z, k) - get(at.z, k + 1))
        put(work.h, k, share - 1.0)
        put(work.h, k + 1, -share)
        if derivatives:
            barrier = get(work.sigma, k) + get(work.sigma, k + 1)
            curvature = larger(curvature, 0.0) + PRIMAL_REGULARISATION + 1e-3 * damping
            put(work.inverse_hessian, j, 1.0 / (span * span * curvature + barrier))
    put(work.metrics, OBJECTIVE, objective)


@kernel
def _set_point_penalty(set_point: Floats, x: Floats, work: Work) -> None:
    """The derivatives of weight (vm - target)^2 / 2. The objective that is reported omits it."""
    for i in range(len(set_point) // 2):
        weight, target = get(set_point, 2 * i), get(set_point, 2 * i + 1)
        add(work.residual, 4 * i + VM, weight * (get(x, 4 * i + VM) - target))
        add(work.matrix, DIAGONAL * i + VM_VM, weight)


@kernel
def _shunt_coefficients(injections: Injections, coefficient: Floats, x: Floats) -> None:
    """An admittance u adds -lam vm^2 u to L. These are its derivatives by u and by lam or vm."""
    for j in injections.shunts:
        term = injections.term_start[j]
        lam, vm = get(x, injections.term_row[term]), get(x, injections.term_row[term + 1])
        put(coefficient, term, vm * vm)
        put(coefficient, term + 1, 2.0 * lam * vm)


@kernel
def _shunt_derivatives(
    injections: Injections, nodes: int, inputs: Inputs, x: Floats, work: Work
) -> None:
    """The rest of the derivatives of -lam vm^2 u, which a linear injection does not have."""
    for j in injections.shunts:
        term, span = injections.term_start[j], get(inputs.span, j)
        row, vm_row = injections.term_row[term], injections.term_row[term + 1]
        lam, vm, block = get(x, row), get(x, vm_row), DIAGONAL * (row // 4)
        u = get(inputs.lower, j) + span * get(x, 4 * nodes + j)
        add(work.residual, 4 * nodes + j, 2.0 * span * lam * vm * vm)  # vm's term is no price
        add(work.matrix, block + VM_VM, -2.0 * lam * u)
        add(work.matrix, block + (Q_VM if row > vm_row else VM_P), -2.0 * vm * u)


@kernel
def _eliminate_injections(injections: Injections, inputs: Inputs, work: Work) -> None:
    for block in injections.own_blocks:
        for entry in range(BLOCK):
            put(work.matrix, block + entry, 0.0)
    pairs = injections.pairs
    for pair in range(len(pairs)):
        j, span = pairs[pair, 0], get(inputs.span, pairs[pair, 0])
        both = get(inputs.coefficient, pairs[pair, 1]) * get(inputs.coefficient, pairs[pair, 2])
        add(work.matrix, pairs[pair, 3], -both * span * span * get(work.inverse_hessian, j))


@formula
def price_at(injections: Injections, coefficient: Floats, j: int, x: Floats) -> Lanes:
    """What a unit of injection j earns at the multipliers in x."""
    price = spread(0.0)
    for term in range(injections.term_start[j], injections.term_start[j + 1]):
        price += get(coefficient, term) * get(x, injections.term_row[term])
    return price


@kernel
def load_weighted(load: Floats, x: Floats) -> Lanes:
    """The sum of pd lam_p + qd lam_q."""
    total = spread(0.0)
    for row in range(len(load)):
        total += get(load, row) * get(x, 2 * row + 1)
    return total
