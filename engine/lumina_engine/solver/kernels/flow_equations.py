"""The power flow equations, their Jacobian, and the switching of sources between modes.

At each node, with the unknowns va and vm:

    flows + G vm^2 + level * P_demand - its share of the island's `shared`   = 0
    flows - B vm^2 + level * Q_demand - what its source supplies             = 0

Every node keeps both equations, so that every power flow has the same pattern. A source that holds
its voltage has STIFF * (vm - target) for its reactive residual, and a reference node has STIFF
added to dP/dva. A step then leaves that unknown where it belongs, and the node takes the imbalance.
"""

from math import factorial

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.branch import End, end_flow, squared_flows
from lumina_engine.solver.kernels.flow_state import (
    AT_MAX,
    AT_MIN,
    HOLDS_LOW,
    IDLE,
    NO_LIMIT,
    Grid,
    Layout,
)
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
    Quad,
    add,
    any_less,
    formula,
    get,
    if_less,
    kernel,
    larger,
    put,
    put4,
    sin_cos,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.lu import add_block, triangles

STIFF = 1e9
VOLTAGE_WEIGHT = 50.0  # the reactive power that an error of 1 p.u. in a held voltage counts as
# Past a nose, more reactive power lowers a source's voltage, and it would go back and forth for
# ever. So after this many returns to its voltage, it may stay at a limit on the wrong side.
MOST_RETURNS = 3
LOCKED = 1000  # the returns of a source that never leaves its limit
NO_ROOM = 1e-12
SMALL_ANGLE = 0.55
SINE = tuple((-1) ** n / factorial(2 * n + 1) for n in range(6, -1, -1))
COSINE = tuple((-1) ** n / factorial(2 * n) for n in range(6, -1, -1))


@formula
def _sin_cos_across(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The angle across a line is nearly always small enough for a short series, good to 1e-14."""
    xx, sin, cos = angle * angle, spread(SINE[0]), spread(COSINE[0])
    for k in range(1, len(SINE)):
        sin, cos = sin * xx + SINE[k], cos * xx + COSINE[k]
    sin *= angle
    if any_less(SMALL_ANGLE, abs(angle)):
        wide = sin_cos(angle)
        sin = if_less(SMALL_ANGLE, abs(angle), wide[0], sin)
        cos = if_less(SMALL_ANGLE, abs(angle), wide[1], cos)
    return sin, cos


@formula
def line_ends(grid: Grid, state: Floats, line: int, on: Lanes) -> tuple[End, End]:
    i, j, y = 2 * grid.near[line], 2 * grid.far[line], grid.y
    v, w = get(state, i + 1), get(state, j + 1)
    sin, cos = _sin_cos_across(get(state, i) - get(state, j))
    vw, per_v, per_w = on * v * w, 1.0 / v, 1.0 / w
    cos, sin = vw * cos, vw * sin
    return (
        end_flow(
            on * y[line, 0], on * y[line, 1], y[line, 2], y[line, 3], cos, sin, v, per_v, per_w
        ),
        end_flow(
            on * y[line, 4], on * y[line, 5], y[line, 6], y[line, 7], cos, -sin, w, per_w, per_v
        ),
    )


@formula
def by_own_voltage(end: End) -> Quad:
    return end.dp.d, end.dp.v, end.dq.d, end.dq.v


@formula
def by_other_voltage(end: End) -> Quad:
    return -end.dp.d, end.dp.w, -end.dq.d, end.dq.w


@formula
def holds(mode: Lanes) -> Lanes:
    """1 where a source holds its voltage, else 0."""
    return if_less(abs(abs(mode) - 1.0), 0.5, 1.0, 0.0)


@formula
def _target(at: Layout, state: Floats, source: int, mode: Lanes) -> Lanes:
    band = at.band + 2 * source
    return if_less(0.0, mode, get(state, band), get(state, band + 1))


@formula
def _limit(at: Layout, state: Floats, source: int, mode: Lanes) -> Lanes:
    """The limit at which a source sits, or 0."""
    low, high = get(state, at.q_range + 2 * source), get(state, at.q_range + 2 * source + 1)
    return if_less(1.5, mode, high, if_less(mode, -1.5, low, 0.0))


@formula
def _per_limit(at: Layout, state: Floats, source: int, vm: Lanes) -> Lanes:
    """The reactive power for each unit of a source's limits."""
    return if_less(0.0, get(state, at.units + source), 1.0, vm * vm)


@formula
def in_island(at: Layout, state: Floats, node: int, island: int, value: Lanes) -> Lanes:
    return if_less(abs(get(state, at.island + node) - (island + 1)), 0.5, value, 0.0)


@formula
def islands(at: Layout) -> int:
    return at.level - at.shared


@kernel
def evaluate(grid: Grid, at: Layout, state: Floats, residual: Floats) -> None:
    """The residuals but for the sources' reactive power, and the flows."""
    level = get(state, at.level)
    for row in range(len(residual)):
        put(residual, row, level * get(state, at.demand + row))
    for k in range(len(grid.shunt_node)):
        i = 2 * grid.shunt_node[k]
        squared = get(state, i + 1) * get(state, i + 1)
        add(residual, i, get(state, at.shunt + 2 * k) * squared)
        add(residual, i + 1, -get(state, at.shunt + 2 * k + 1) * squared)
    for line in range(len(grid.near)):
        near, far = line_ends(grid, state, line, get(state, at.closed + line))
        i, j = 2 * grid.near[line], 2 * grid.far[line]
        add(residual, i, near.p)
        add(residual, i + 1, near.q)
        add(residual, j, far.p)
        add(residual, j + 1, far.q)
        at_near, at_far = squared_flows(near, far, grid.rated_vm, line)
        put(state, at.flow_squared + line, larger(at_near, at_far))
    for island in range(islands(at)):
        shared, room = get(state, at.shared + island), at.island_room + 2 * island
        up = larger(shared, 0.0) / larger(get(state, room), NO_ROOM)
        down = smaller(shared, 0.0) / larger(get(state, room + 1), NO_ROOM)
        for source in range(len(grid.source_node)):
            node, room = grid.source_node[source], at.room + 2 * source
            share = up * get(state, room) + down * get(state, room + 1)
            share = in_island(at, state, node, island, share)
            add(residual, 2 * node, -share)
            earlier = get(state, at.supplied + 2 * source) if island else spread(0.0)
            put(state, at.supplied + 2 * source, earlier + share)


@kernel
def mismatch(grid: Grid, at: Layout, state: Floats, residual: Floats) -> Lanes:
    """The largest error. Leaves no residual at reference nodes and at nodes that hold a voltage."""
    worst = spread(0.0)
    for source in range(len(grid.source_node)):
        i, mode = 2 * grid.source_node[source] + 1, get(state, at.mode + source)
        vm, needed, held = get(state, i), get(residual, i), holds(mode)
        fixed = _limit(at, state, source, mode) * _per_limit(at, state, source, vm)
        supplied = if_less(0.5, held, needed, fixed)
        put(state, at.supplied + 2 * source + 1, supplied)
        put(residual, i, needed - supplied)
        worst = larger(worst, held * VOLTAGE_WEIGHT * abs(vm - _target(at, state, source, mode)))
    for island in range(islands(at)):
        put(state, at.unbalanced + island, 0.0)
        for lane in range(WIDTH):
            i = 2 * int(state[at.slack + island, lane])
            if i >= 0:
                state[at.unbalanced + island, lane], residual[i, lane] = residual[i, lane], 0.0
        shared = get(state, at.shared + island)
        wanted = within_room(at, state, island, shared + get(state, at.unbalanced + island))
        worst = larger(worst, abs(wanted - shared))
    other = sum_p = sum_q = spread(0.0)
    for i in range(0, len(residual), 2):
        p, q = abs(get(residual, i)), abs(get(residual, i + 1))
        worst, other, sum_p, sum_q = larger(worst, p), larger(other, q), sum_p + p, sum_q + q
    return larger(worst, other) + 0.0 * (sum_p + sum_q)  # a maximum can lose a NaN; a sum cannot


@formula
def within_room(at: Layout, state: Floats, island: int, shared: Lanes) -> Lanes:
    room = at.island_room + 2 * island
    return larger(smaller(shared, get(state, room)), -get(state, room + 1))


@kernel
def switch_modes(
    grid: Grid, at: Layout, state: Floats, residual: Floats, margin: Lanes, deadband: float
) -> Lanes:
    """Moves each source that is past the end of its step by more than `margin` to the next one.

    One that cycles stays at its limit within `deadband` of its voltage. Completes the sources'
    residuals, and returns how many have moved.
    """
    moved, v_margin = spread(0.0), margin * (1.0 / VOLTAGE_WEIGHT)
    for source in range(len(grid.source_node)):
        i, mode = 2 * grid.source_node[source] + 1, get(state, at.mode + source)
        vm, supplied = get(state, i), get(state, at.supplied + 2 * source + 1)
        v_low, v_high = get(state, at.band + 2 * source), get(state, at.band + 2 * source + 1)
        per_limit, returns = _per_limit(at, state, source, vm), get(state, at.returns + source)
        q_low = per_limit * get(state, at.q_range + 2 * source)
        q_high = per_limit * get(state, at.q_range + 2 * source + 1)

        held = if_less(q_high + margin, supplied, AT_MAX, mode)
        held = if_less(supplied, q_low - margin, AT_MIN, held)
        held = if_less(v_low, v_high, if_less(supplied * mode, -margin, IDLE, held), held)
        idle = if_less(vm, v_low - v_margin, 1.0, if_less(v_high + v_margin, vm, -1.0, IDLE))
        back = if_less(v_low, v_high, 0.5 * mode, HOLDS_LOW)
        wrong_side = if_less(0.0, mode, vm - v_low, v_high - vm)
        allowed = if_less(returns, MOST_RETURNS, 0.0, if_less(returns, LOCKED, deadband, NO_LIMIT))
        limited = if_less(allowed + v_margin, wrong_side, back, mode)
        new = if_less(abs(mode), 0.5, idle, if_less(abs(mode), 1.5, held, limited))

        moved += abs(new - mode)
        put(state, at.mode + source, new)
        put(state, at.returns + source, returns + holds(new) * (1.0 - holds(mode)))
        lacking = get(residual, i) + supplied - _limit(at, state, source, new) * per_limit
        pull = STIFF * (vm - _target(at, state, source, new))
        put(residual, i, if_less(0.5, holds(new), pull, lacking))
    for island in range(islands(at)):
        for lane in range(WIDTH):
            i = 2 * int(state[at.slack + island, lane])
            if i >= 0:
                residual[i, lane] = state[at.unbalanced + island, lane]
    return moved


@kernel
def jacobian(grid: Grid, at: Layout, state: Floats, matrix: Floats) -> None:
    lower, upper = triangles(grid.symbolic)
    zero = spread(0.0)
    for node in range(lower // 4):
        dead = if_less(get(state, at.island + node), 0.5, 1.0, 0.0)
        put4(matrix, 4 * node, (dead, zero, zero, dead))
    for row in range(lower, len(matrix)):
        put(matrix, row, zero)
    for k in range(len(grid.shunt_node)):
        node = grid.shunt_node[k]
        twice = 2.0 * get(state, 2 * node + 1)
        add(matrix, 4 * node + 1, get(state, at.shunt + 2 * k) * twice)
        add(matrix, 4 * node + 3, -get(state, at.shunt + 2 * k + 1) * twice)
    for line in range(len(grid.near)):
        near, far = line_ends(grid, state, line, get(state, at.closed + line))
        add_block(matrix, 4 * grid.near[line], by_own_voltage(near))
        add_block(matrix, 4 * grid.far[line], by_own_voltage(far))
        add_block(matrix, upper + 4 * grid.block[line], by_other_voltage(near))
        add_block(matrix, lower + 4 * grid.block[line], by_other_voltage(far))
    for source in range(len(grid.source_node)):
        node, mode = grid.source_node[source], get(state, at.mode + source)
        slope = 2.0 * get(state, 2 * node + 1) * _limit(at, state, source, mode)
        slope = if_less(0.0, get(state, at.units + source), 0.0, slope)
        add(matrix, 4 * node + 3, STIFF * holds(mode) - slope)
    for island in range(islands(at)):
        for lane in range(WIDTH):
            node = int(state[at.slack + island, lane])
            if node >= 0:
                matrix[4 * node, lane] += STIFF
