"""One fast-decoupled step (1P-1Q) after each outage, with eight outages in the lanes.

With w = -dP/d(angle) of each branch, and u = dV / V, in per unit and radians:

    B'  angle = the MW that the element carried or made, less what the other units pick up
    B'' u     = the MVAr that it carried or made, less the MVAr that the new angles absorb

B' and B'' are factored once for the intact grid. The element leaves each by a rank-one update,

    (B - w e e')^-1 r  =  B^-1 (r + e w e'B^-1 r / (1 - w e'B^-1 e)),

where e is 1 at its near node and -1 at its far node, if it has one. A unit that holds its voltage
is a stiff shunt in B''. Of all the limits, only the few that each outage threatens most are kept.
"""

from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
    add,
    entry,
    formula,
    get,
    if_less,
    kernel,
    larger,
    put,
    smaller,
    spread,
)

# The kinds of limit, and how many of each are kept. REACTIVE ones are buses whose units run out.
THERMAL, ANGLE, VOLTAGE, REACTIVE = range(4)
KEPT = (6, 1, 6, 3)
BUCKETS = 64  # each holds the most threatened of every 64th element, which needs no branching
DOUBT = 0.3  # the share of a change that may in truth go the other way
# Even a far limit moves by this share of the voltage step at the outage, as voltages shift MW.
VOLTAGE_SPILL, THERMAL_SPILL, WIDEST_STEP = 0.02, 0.1, 0.02

# Columns of a line, as seen from its heavier end, which is its near one.
WEIGHT, P, Q, NEAR_DQ, FAR_DQ, PER_RATING, LOADING_ROOM, LEAD_ROOM, LAG_ROOM, IS_CURRENT = range(10)
# Columns of a node.
STIFFNESS, RISE_ROOM, FALL_ROOM, SUPPLY_ROOM, ABSORB_ROOM, ISLAND, UP_ANGLE, DOWN_ANGLE = range(8)
# Rows of a group of outages. LINE is -1 for a unit, and so is FAR. SPLITS is 1 for a bridge.
NEAR, FAR, LINE, SPLITS, P_WEIGHT, Q_WEIGHT, MW, NEAR_MVAR, FAR_MVAR, LACKING = range(10)
# Rows of what is found for the group as a whole.
P_LEFT, Q_LEFT, OPENING, NEAR_U, FAR_U, LOWEST_U, HIGHEST_U, ABSORBED, BEYOND_Q = range(9)
TOTALS = 9


class Factor(NamedTuple):
    """L D L' of a symmetric matrix, by columns."""

    start: Any
    row: Any
    lower: Floats
    inverse_pivot: Floats


class Grid(NamedTuple):
    near: Any
    far: Any
    lines: Floats  # [line, column]
    nodes: Floats  # [node, column]


class Work(NamedTuple):
    angle: Floats  # [node, lane]
    u: Floats
    across: Floats
    best: Floats  # the score and the element of each kind's buckets
    path: Ints
    every_node: Ints


@entry
def factorise(matrix: Factor) -> None:
    """In place. It is given the diagonal where it leaves the inverse pivots."""
    start, row, lower, pivot = matrix
    for k in range(len(pivot)):
        inverse = 1 / pivot[k]
        for a in range(start[k], start[k + 1]):
            scale, target = lower[a] * inverse, np.int64(start[row[a]])
            pivot[row[a]] -= scale * lower[a]
            for b in range(a + 1, start[k + 1]):
                while row[target] != row[b]:
                    target += 1
                lower[target] -= scale * lower[b]
            lower[a] = scale
        pivot[k] = inverse


@entry
def solve(factor: Factor, x: Floats, every_node: Ints) -> None:
    _forward(factor, x, every_node)
    _backward(factor, x)


@entry
def estimate(
    active: Factor,
    reactive: Factor,
    grid: Grid,
    outages: Floats,
    work: Work,
    totals: Floats,
    limits: Floats,
) -> None:
    """`limits` is [group, place, (element, three changes), lane]; the element is -1 for none."""
    for group in range(len(outages)):
        outage, total = outages[group], totals[group]
        path = work.path[: _unit_vectors(active, outage, work)]
        for bucket in range(len(work.best)):
            put(work.best, bucket, -1.0)
        _angles(active, grid, outage, work, path, total)
        _absorb(grid, outage, work, total)
        _voltages(reactive, outage, work, path, total)
        for lane in range(WIDTH):
            total[NEAR_U, lane] = work.u[int(outage[NEAR, lane]), lane]
            total[FAR_U, lane] = work.u[int(outage[FAR, lane]), lane] * (outage[FAR, lane] >= 0)
        step = smaller(larger(abs(get(total, NEAR_U)), abs(get(total, FAR_U))), WIDEST_STEP)
        _scan_buses(grid, work, total, step * VOLTAGE_SPILL)
        _scan_lines(grid, outage, work, step * THERMAL_SPILL)
        for lane in range(WIDTH):
            _choose(grid, work, lane, limits[group])


@kernel
def _forward(factor: Factor, x: Floats, columns: Ints) -> None:
    for k in columns:
        value = get(x, k)
        for a in range(factor.start[k], factor.start[k + 1]):
            add(x, factor.row[a], value * -factor.lower[a])


@kernel
def _backward(factor: Factor, x: Floats) -> None:
    for k in range(len(x) - 1, -1, -1):
        value = get(x, k) * factor.inverse_pivot[k]
        for a in range(factor.start[k + 1] - 1, np.int64(factor.start[k]) - 1, -1):
            value -= get(x, factor.row[a]) * factor.lower[a]
        put(x, k, value)


@kernel
def _unit_vectors(factor: Factor, outage: Floats, work: Work) -> int:
    """Sets each lane's e, and lists the only columns in which L^-1 e is not zero."""
    path, count = work.path, 0
    for node in range(len(path)):
        put(work.angle, node, 0.0)
        path[node] = 0
    for lane in range(WIDTH):
        near, far = int(outage[NEAR, lane]), int(outage[FAR, lane])
        work.angle[near, lane] = work.across[near, lane] = path[near] = 1
        if far >= 0:
            work.angle[far, lane] -= 1 - outage[SPLITS, lane]
            work.across[far, lane] -= 1
            path[far] = 1
    for node in range(len(path)):
        if path[node]:
            if factor.start[node] < factor.start[node + 1]:
                path[factor.row[factor.start[node]]] = 1
            path[count] = node
            count += 1
    return count


@kernel
def _product(factor: Factor, x: Floats, y: Floats, path: Ints) -> Lanes:
    total = spread(0.0)
    for k in path:
        total += get(x, k) * get(y, k) * factor.inverse_pivot[k]
    return total


@formula
def _nonzero(x: Lanes) -> Lanes:
    return if_less(abs(x), 1e-12, 1e-12, x)


@kernel
def _angles(
    factor: Factor, grid: Grid, outage: Floats, work: Work, path: Ints, total: Floats
) -> None:
    angle = work.angle
    _forward(factor, angle, path)
    left = _nonzero(1.0 - get(outage, P_WEIGHT) * _product(factor, angle, angle, path))
    put(total, P_LEFT, left)
    for k in path:
        put(angle, k, get(angle, k) * (get(outage, MW) / left))
    _backward(factor, angle)
    for lane in range(WIDTH):
        total[OPENING, lane] = grid.nodes[int(outage[NEAR, lane]), ISLAND]
    island, lacking = get(total, OPENING), get(outage, LACKING)
    up, down = larger(lacking, 0.0), smaller(lacking, 0.0)
    for node in range(len(angle)):
        picked_up = up * grid.nodes[node, UP_ANGLE] + down * grid.nodes[node, DOWN_ANGLE]
        add(angle, node, if_less(abs(island - grid.nodes[node, ISLAND]), 0.5, picked_up, 0.0))
        put(work.u, node, 0.0)


@formula
def _absorbed(lines: Floats, k: int, opening: Any) -> tuple[Any, Any]:
    """The further MVAr that a line takes at each end as its angle opens, to second order."""
    square = opening * opening * (0.5 * lines[k, WEIGHT])
    return square + opening * lines[k, NEAR_DQ], square - opening * lines[k, FAR_DQ]


@kernel
def _absorb(grid: Grid, outage: Floats, work: Work, total: Floats) -> None:
    """The right side of B'' u."""
    angle, lines, absorbed, own = work.angle, grid.lines, spread(0.0), get(outage, LINE)
    for k in range(len(lines)):
        opening = get(angle, grid.near[k]) - get(angle, grid.far[k])
        opening = if_less(abs(own - k), 0.5, 0.0, opening)
        at_near, at_far = _absorbed(lines, k, opening)
        add(work.u, grid.near[k], -at_near)
        add(work.u, grid.far[k], -at_far)
        absorbed += at_near + at_far
        if min(lines[k, LEAD_ROOM], lines[k, LAG_ROOM]) < np.inf:
            score = _threat(opening, lines[k, LEAD_ROOM], lines[k, LAG_ROOM], 0.0)
            _keep(work.best, ANGLE, k, if_less(abs(own - k), 0.5, -1.0, score))
    put(total, ABSORBED, absorbed)
    for lane in range(WIDTH):
        near, far = int(outage[NEAR, lane]), int(outage[FAR, lane])
        work.u[near, lane] += outage[NEAR_MVAR, lane]
        total[OPENING, lane] = 0.0
        if far >= 0:
            work.u[far, lane] += outage[FAR_MVAR, lane]
            total[OPENING, lane] = angle[near, lane] - angle[far, lane]


@kernel
def _voltages(factor: Factor, outage: Floats, work: Work, path: Ints, total: Floats) -> None:
    u, across, weight = work.u, work.across, get(outage, Q_WEIGHT)
    _forward(factor, across, path)
    _forward(factor, u, work.every_node)
    left = _nonzero(1.0 - weight * _product(factor, across, across, path))
    put(total, Q_LEFT, left)
    through = weight * _product(factor, across, u, path) / left
    for k in path:
        add(u, k, get(across, k) * through)
        put(across, k, 0.0)
    _backward(factor, u)


@formula
def _threat(change: Lanes, rise: float, fall: float, doubt: Any) -> Lanes:
    """The share of its room that a change uses up; past the limit, 1 and the excess."""
    up, down = larger(change, change * -DOUBT) + doubt, larger(-change, change * DOUBT) + doubt
    used = larger(up * (1 / max(rise, 1e-9)), down * (1 / max(fall, 1e-9)))
    excess = larger(change - rise, -change - fall)
    return if_less(0.0, excess, excess + 1.0, smaller(used, 1.0))


@formula
def _keep(best: Floats, kind: int, element: int, score: Lanes) -> None:
    bucket = 2 * (kind * BUCKETS + (element & (BUCKETS - 1)))
    held = get(best, bucket)
    put(best, bucket + 1, if_less(held, score, element, get(best, bucket + 1)))
    put(best, bucket, larger(score, held))


@kernel
def _scan_buses(grid: Grid, work: Work, total: Floats, doubt: Lanes) -> None:
    nodes, lowest, highest, beyond = grid.nodes, spread(0.0), spread(0.0), spread(0.0)
    for node in range(len(nodes)):
        u = get(work.u, node)
        lowest, highest = smaller(u, lowest), larger(u, highest)
        own = doubt * (1.0 if nodes[node, STIFFNESS] == 0 else 0.0)
        score = _threat(u, nodes[node, RISE_ROOM], nodes[node, FALL_ROOM], own)
        _keep(work.best, VOLTAGE, node, score)
        if nodes[node, STIFFNESS] > 0:
            supplied = u * -nodes[node, STIFFNESS]
            score = _threat(supplied, nodes[node, SUPPLY_ROOM], nodes[node, ABSORB_ROOM], 0.0)
            _keep(work.best, REACTIVE, node, score)
            beyond += larger(supplied - nodes[node, SUPPLY_ROOM], 0.0)
    put(total, LOWEST_U, lowest)
    put(total, HIGHEST_U, highest)
    put(total, BEYOND_Q, beyond)


@formula
def _flow_change(lines: Floats, k: int, opening: Any, near_u: Any, far_u: Any) -> tuple[Any, Any]:
    by_voltage = (near_u - far_u) * lines[k, WEIGHT] + near_u * (2 * lines[k, Q])
    dp, dq = opening * lines[k, WEIGHT], _absorbed(lines, k, opening)[0] + by_voltage
    if lines[k, IS_CURRENT]:  # I = S / V, so a fall in voltage counts as that much more power
        return dp - near_u * lines[k, P], dq - near_u * lines[k, Q]
    return dp, dq


@kernel
def _scan_lines(grid: Grid, outage: Floats, work: Work, doubt: Lanes) -> None:
    """In squares of the loading, which need no root."""
    lines, own = grid.lines, get(outage, LINE)
    for k in range(len(lines)):
        if lines[k, PER_RATING] > 0:
            near, far = grid.near[k], grid.far[k]
            opening = get(work.angle, near) - get(work.angle, far)
            dp, dq = _flow_change(lines, k, opening, get(work.u, near), get(work.u, far))
            change = dp * (dp + 2 * lines[k, P]) + dq * (dq + 2 * lines[k, Q])
            score = _threat(change * lines[k, PER_RATING] ** 2, lines[k, LOADING_ROOM], 1e30, doubt)
            _keep(work.best, THERMAL, k, if_less(abs(own - k), 0.5, -1.0, score))


@kernel
def _choose(grid: Grid, work: Work, lane: int, limits: Floats) -> None:
    """A line's changes are of P, Q and its angle; a bus's of u, its units' Q and its angle."""
    best, angle, u, place = work.best, work.angle, work.u, 0
    for kind in range(len(KEPT)):
        for _ in range(KEPT[kind]):
            top, highest = 0, -1.0
            for bucket in range(2 * kind * BUCKETS, 2 * (kind + 1) * BUCKETS, 2):
                if best[bucket, lane] > highest:
                    top, highest = bucket, best[bucket, lane]
            k, first, second, third = -1, 0.0, 0.0, 0.0
            if highest >= 0:
                k, best[top, lane] = int(best[top + 1, lane]), -1.0
                if kind < VOLTAGE:
                    near, far = grid.near[k], grid.far[k]
                    third = angle[near, lane] - angle[far, lane]
                    first, second = _flow_change(grid.lines, k, third, u[near, lane], u[far, lane])
                else:
                    first, third = u[k, lane], angle[k, lane]
                    second = -first * grid.nodes[k, STIFFNESS]
            limits[place, 0, lane], limits[place, 1, lane] = k, first
            limits[place, 2, lane], limits[place, 3, lane] = second, third
            place += 1
