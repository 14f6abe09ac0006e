"""One fast-decoupled step (1P-1Q) after each outage, with eight outages in the lanes.

With w = -dP/d(angle) of each branch, and u = dV / V, in per unit and radians:

    B'  angle = the MW that the element carried or made, less what the other units pick up
    B'' u     = the MVAr that it carried or made, less the MVAr that the new angles absorb

B' and B'' are factored once for the intact grid. The element leaves each by a rank-one update,

    (B - w e e')^-1 r  =  B^-1 (r + e w e'B^-1 r / (1 - w e'B^-1 e)),

where e is 1 at its near node and -1 at its far node, if it has one. A unit that holds its voltage
is a stiff shunt in B'', until `reactive_limits` finds that it runs out.

An outage is felt mostly nearby. Inside a part of the grid where nothing is injected, the changes
lie between those on its boundary. So a subtree of the factor is passed over where those are too
small to matter to any limit in it. Of the limits reached, only the few most threatened are kept.
"""

from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
    add,
    any_less,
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
from lumina_engine.solver.kernels.reactive_limits import (
    ABSORB,
    INJECTED,
    REACH,
    STATE,
    SUPPLY,
    Sources,
    U,
    settle,
)
from lumina_engine.solver.kernels.symmetric import Factor, forward, parent, product, substituted

# The kinds of limit, and how many of each are kept. REACTIVE ones are buses whose units run out.
THERMAL, ANGLE, VOLTAGE, REACTIVE = range(4)
KEPT = (6, 1, 6, 3)
BUCKETS = 64  # each holds the most threatened of every 64th element, which needs no branching
DOUBT = 0.3  # the share of a change that may in truth go the other way
# Even a far limit moves by this share of the voltage step at the outage, as voltages shift MW.
VOLTAGE_SPILL, THERMAL_SPILL, WIDEST_STEP = 0.02, 0.1, 0.02

# Columns of a line, as seen from its heavier end, which is its near one.
WEIGHT, P, Q, NEAR_DQ, FAR_DQ, PER_RATING, LOADING_ROOM, LEAD_ROOM, LAG_ROOM, IS_CURRENT = range(10)
# Columns of a node. UP and DOWN are L^-1 times the units' shares of a gap. The last two are of its
# subtree: the angle or voltage that is too small to matter there, and the gap that is.
STIFFNESS, RISE_ROOM, FALL_ROOM, SUPPLY_ROOM, ABSORB_ROOM, IS_LIMITED, ISLAND = range(7)
UP, DOWN, SMALL_CHANGE, SMALL_GAP = range(7, 11)
# Rows of a group of outages. LINE is -1 for a unit, and so is FAR. SPLITS is 1 for a bridge.
NEAR, FAR, LINE, SPLITS, P_WEIGHT, Q_WEIGHT, MW, NEAR_MVAR, FAR_MVAR, LACKING = range(10)
LOST_SUPPLY, LOST_ABSORB, OUTAGE_ROWS = range(10, 13)
# Rows of what is found for the group as a whole.
P_LEFT, Q_LEFT, OPENING, NEAR_U, FAR_U, LOWEST_U, HIGHEST_U, ABSORBED, BEYOND_Q = range(9)
TOTALS = 9
UNREACHED, BY_ANGLE, BY_VOLTAGE = range(3)


class Grid(NamedTuple):
    near: Any
    far: Any
    lines: Floats  # [line, column]
    nodes: Floats  # [node, column]
    first_line: Ints  # a line belongs to the lower of its nodes
    subtree_start: Ints
    sources: Sources


class Work(NamedTuple):
    """The first seven are by node, and zero between groups."""

    angle: Floats
    u: Floats
    across: Floats  # L^-1 e in B''
    reach: Floats  # B''^-1 e
    injected: Floats  # see `reactive_limits`
    shift: Floats  # the part of u that is due to that
    reached: Ints
    best: Floats  # the score and the element of each kind's buckets
    state: Floats  # of the sources reached
    path: Ints  # lists of nodes, descending
    nodes: Ints
    sources: Ints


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
        for bucket in range(len(work.best)):
            put(work.best, bucket, -1.0)
        path = work.path[: _unit_vectors(active, grid, outage, work)]
        for lane in range(WIDTH):
            total[OPENING, lane] = grid.nodes[int(outage[NEAR, lane]), ISLAND]
        gap = get(outage, LACKING), get(total, OPENING)
        nodes = work.nodes[: _angles(active, grid, outage, work, path, gap, total)]
        _absorb(grid, outage, work, nodes, total)

        forward(reactive, work.across, path)
        weight = get(outage, Q_WEIGHT)
        left = _nonzero(1.0 - weight * product(reactive, work.across, work.across, path))
        put(total, Q_LEFT, left)
        nodes = work.nodes[: _voltages(reactive, grid, work, work.u, weight / left, path, nodes)]
        if _meet_reactive_limits(reactive, grid, outage, work, weight / left, nodes, total):
            count = _voltages(reactive, grid, work, work.shift, weight / left, path, nodes)
            nodes = work.nodes[:count]
        for k in nodes:
            add(work.u, k, get(work.shift, k))
            if work.reached[k] == BY_VOLTAGE:
                put(work.angle, k, substituted(active, work.angle, k)[0] + _picked(grid, k, gap))

        for lane in range(WIDTH):
            total[NEAR_U, lane] = work.u[int(outage[NEAR, lane]), lane]
            total[FAR_U, lane] = work.u[int(outage[FAR, lane]), lane] * (outage[FAR, lane] >= 0)
        step = smaller(larger(abs(get(total, NEAR_U)), abs(get(total, FAR_U))), WIDEST_STEP)
        _scan_buses(grid, outage, work, nodes, total, step * VOLTAGE_SPILL)
        _scan_lines(grid, outage, work, nodes, step * THERMAL_SPILL)
        _choose(grid, outage, work, limits[group])
        for k in nodes:
            work.reached[k] = UNREACHED
            for x in (work.angle, work.u, work.across, work.reach, work.injected, work.shift):
                put(x, k, 0.0)


@kernel
def _unit_vectors(factor: Factor, grid: Grid, outage: Floats, work: Work) -> int:
    """Sets each lane's e, and lists the only columns in which L^-1 e is not zero."""
    for lane in range(WIDTH):
        near, far = int(outage[NEAR, lane]), int(outage[FAR, lane])
        work.angle[near, lane] = work.across[near, lane] = 1
        if far >= 0:
            work.angle[far, lane] -= 1 - outage[SPLITS, lane]
            work.across[far, lane] -= 1
        for k in (near, far):
            while k >= 0 and not work.reached[k]:
                work.reached[k], k = BY_ANGLE, parent(factor, k)
    k, count = len(work.reached) - 1, 0
    while k >= 0:
        if work.reached[k]:
            work.path[count], count, k = k, count + 1, k - 1
        else:
            k = grid.subtree_start[k] - 1
    return count


@formula
def _nonzero(x: Lanes) -> Lanes:
    return if_less(abs(x), 1e-12, 1e-12, x)


@formula
def _picked(grid: Grid, k: int, gap: tuple[Lanes, Lanes]) -> Lanes:
    """The angle that is added at k as the units make up for the MW that an island lacks."""
    (lacking, island), nodes = gap, grid.nodes
    angle = lacking * if_less(0.0, lacking, nodes[k, UP], nodes[k, DOWN])
    return if_less(abs(island - nodes[k, ISLAND]), 0.5, angle, 0.0)


@kernel
def _angles(
    factor: Factor,
    grid: Grid,
    outage: Floats,
    work: Work,
    path: Ints,
    gap: tuple[Lanes, Lanes],
    total: Floats,
) -> int:
    """Lists the nodes reached, and gives their number."""
    angle, nodes = work.angle, grid.nodes
    forward(factor, angle, path)
    left = _nonzero(1.0 - get(outage, P_WEIGHT) * product(factor, angle, angle, path))
    put(total, P_LEFT, left)
    # A lane with no answer must not draw the others over the whole grid.
    sent = if_less(abs(left), 1e-9, 0.0, get(outage, MW) / left)
    for k in path:
        put(angle, k, get(angle, k) * sent)
    k, count = len(angle) - 1, 0
    while k >= 0:
        value, least, most = substituted(factor, angle, k)
        excess = larger(most - least - nodes[k, SMALL_CHANGE], abs(gap[0]) - nodes[k, SMALL_GAP])
        if work.reached[k] or any_less(0.0, excess):
            put(angle, k, value + _picked(grid, k, gap))
            work.reached[k], work.nodes[count], count, k = BY_ANGLE, k, count + 1, k - 1
        else:
            k = grid.subtree_start[k] - 1
    return count


@formula
def _absorbed(lines: Floats, k: int, opening: Any) -> tuple[Any, Any]:
    """The further MVAr that a line takes at each end as its angle opens, to second order."""
    square = opening * opening * (0.5 * lines[k, WEIGHT])
    return square + opening * lines[k, NEAR_DQ], square - opening * lines[k, FAR_DQ]


@kernel
def _absorb(grid: Grid, outage: Floats, work: Work, nodes: Ints, total: Floats) -> None:
    """The right side of B'' u."""
    angle, lines, absorbed, own = work.angle, grid.lines, spread(0.0), get(outage, LINE)
    for node in nodes:
        for k in range(grid.first_line[node], grid.first_line[node + 1]):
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
def _voltages(
    factor: Factor, grid: Grid, work: Work, u: Floats, update: Lanes, path: Ints, nodes: Ints
) -> int:
    """Solves for a right side on these nodes. Lists them with any more reached, and counts them."""
    forward(factor, u, nodes)
    through = update * product(factor, work.across, u, path)
    for k in path:
        add(u, k, get(work.across, k) * through)
    k, count = len(u) - 1, 0
    while k >= 0:
        value, least, most = substituted(factor, u, k)
        if work.reached[k] or any_less(grid.nodes[k, SMALL_CHANGE], larger(most, -least)):
            put(u, k, value)
            work.reached[k] = work.reached[k] or BY_VOLTAGE
            work.nodes[count], count, k = k, count + 1, k - 1
        else:
            k = grid.subtree_start[k] - 1
    return count


@formula
def _left_at(grid: Grid, outage: Floats, node: int, column: int, row: int) -> Lanes:
    """A node's value, less that of a unit that is lost there."""
    lost = if_less(abs(get(outage, NEAR) - node), 0.5, get(outage, row), 0.0)
    return grid.nodes[node, column] - if_less(get(outage, LINE), 0.0, lost, 0.0)


@kernel
def _meet_reactive_limits(
    factor: Factor,
    grid: Grid,
    outage: Floats,
    work: Work,
    update: Lanes,
    nodes: Ints,
    total: Floats,
) -> bool:
    """Sets the right side of the shift, and says whether there is any."""
    state, count = work.state, 0
    for k in nodes:
        put(work.reach, k, get(work.across, k))
        put(work.reach, k, substituted(factor, work.reach, k)[0])
        if grid.nodes[k, IS_LIMITED]:
            work.sources[count], at = grid.sources.at_node[k], STATE * count
            put(state, at, _left_at(grid, outage, k, STIFFNESS, Q_WEIGHT))
            put(state, at + SUPPLY, _left_at(grid, outage, k, SUPPLY_ROOM, LOST_SUPPLY))
            put(state, at + ABSORB, _left_at(grid, outage, k, ABSORB_ROOM, LOST_ABSORB))
            put(state, at + U, get(work.u, k))
            put(state, at + REACH, get(work.reach, k))
            put(state, at + INJECTED, 0.0)
            count += 1
    withheld = settle(grid.sources, work.sources[:count], update, state)
    put(total, BEYOND_Q, withheld)
    for place in range(count):
        for x in (work.injected, work.shift):
            put(x, grid.sources.node[work.sources[place]], get(state, STATE * place + INJECTED))
    return bool(any_less(0.0, abs(withheld)))


@formula
def _supplied(grid: Grid, outage: Floats, work: Work, node: int) -> Lanes:
    stiffness = _left_at(grid, outage, node, STIFFNESS, Q_WEIGHT)
    return get(work.injected, node) - stiffness * get(work.u, node)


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
def _scan_buses(
    grid: Grid, outage: Floats, work: Work, reached: Ints, total: Floats, doubt: Lanes
) -> None:
    nodes, lowest, highest = grid.nodes, spread(0.0), spread(0.0)
    for node in reached:
        u = get(work.u, node)
        lowest, highest = smaller(u, lowest), larger(u, highest)
        own = doubt * (1.0 if nodes[node, STIFFNESS] == 0 else 0.0)
        score = _threat(u, nodes[node, RISE_ROOM], nodes[node, FALL_ROOM], own)
        _keep(work.best, VOLTAGE, node, score)
        if nodes[node, STIFFNESS] > 0:
            supplied = _supplied(grid, outage, work, node)
            score = _threat(supplied, nodes[node, SUPPLY_ROOM], nodes[node, ABSORB_ROOM], 0.0)
            # Of those that run out, the one whose voltage then moves most comes first.
            score = if_less(0.0, abs(get(work.injected, node)), 1.0 + abs(u), score)
            _keep(work.best, REACTIVE, node, score)
    put(total, LOWEST_U, lowest)
    put(total, HIGHEST_U, highest)


@formula
def _flow_change(lines: Floats, k: int, opening: Any, near_u: Any, far_u: Any) -> tuple[Any, Any]:
    by_voltage = (near_u - far_u) * lines[k, WEIGHT] + near_u * (2 * lines[k, Q])
    dp, dq = opening * lines[k, WEIGHT], _absorbed(lines, k, opening)[0] + by_voltage
    if lines[k, IS_CURRENT]:  # I = S / V, so a fall in voltage counts as that much more power
        return dp - near_u * lines[k, P], dq - near_u * lines[k, Q]
    return dp, dq


@kernel
def _scan_lines(grid: Grid, outage: Floats, work: Work, nodes: Ints, doubt: Lanes) -> None:
    """In squares of the loading, which need no root."""
    lines, own = grid.lines, get(outage, LINE)
    for node in nodes:
        for k in range(grid.first_line[node], grid.first_line[node + 1]):
            if lines[k, PER_RATING] > 0:
                near, far = grid.near[k], grid.far[k]
                opening = get(work.angle, near) - get(work.angle, far)
                dp, dq = _flow_change(lines, k, opening, get(work.u, near), get(work.u, far))
                change = dp * (dp + 2 * lines[k, P]) + dq * (dq + 2 * lines[k, Q])
                change *= lines[k, PER_RATING] ** 2
                score = _threat(change, lines[k, LOADING_ROOM], 1e30, doubt)
                _keep(work.best, THERMAL, k, if_less(abs(own - k), 0.5, -1.0, score))


@kernel
def _choose(grid: Grid, outage: Floats, work: Work, limits: Floats) -> None:
    """A line's changes are of P, Q and its angle; a bus's of u, its units' Q, and u's shift."""
    best, angle, u, place = work.best, work.angle, work.u, 0
    for kind in range(len(KEPT)):
        for _ in range(KEPT[kind]):
            found, top, highest = limits[place], spread(-1.0), spread(-0.5)
            for bucket in range(2 * kind * BUCKETS, 2 * (kind + 1) * BUCKETS, 2):
                top = if_less(highest, get(best, bucket), bucket, top)
                highest = larger(get(best, bucket), highest)
            put(found, 0, top)
            for lane in range(WIDTH):
                k, first, second, third = -1, 0.0, 0.0, 0.0
                if found[0, lane] >= 0:
                    chosen = int(found[0, lane])
                    k, best[chosen, lane] = int(best[chosen + 1, lane]), -1.0
                if k >= 0 and kind < VOLTAGE:
                    near, far = grid.near[k], grid.far[k]
                    third = angle[near, lane] - angle[far, lane]
                    first, second = _flow_change(grid.lines, k, third, u[near, lane], u[far, lane])
                elif k >= 0:
                    is_lost = outage[NEAR, lane] == k and outage[LINE, lane] < 0
                    stiffness = grid.nodes[k, STIFFNESS] - is_lost * outage[Q_WEIGHT, lane]
                    first, third = u[k, lane], work.shift[k, lane]
                    second = work.injected[k, lane] - stiffness * first
                found[0, lane], found[1, lane] = k, first
                found[2, lane], found[3, lane] = second, third
            place += 1
