"""Of the limits that the outage estimate reaches, keeps the few that each outage threatens most."""

from typing import Any

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.estimate_state import (
    ABSORB_ROOM,
    FALL_ROOM,
    FAR_U,
    HIGHEST_U,
    IS_CURRENT,
    LAG_ROOM,
    LEAD_ROOM,
    LINE,
    LOADING_ROOM,
    LOWEST_U,
    NEAR,
    NEAR_U,
    PER_RATING,
    Q_WEIGHT,
    RISE_ROOM,
    STIFFNESS,
    SUPPLY_ROOM,
    WEIGHT,
    Grid,
    P,
    Q,
    Work,
    left_at,
    moved_by_voltage,
    mvar_change,
)
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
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
# Even a far voltage or loading may move by this share of the voltage step at the outage.
VOLTAGE_SPILL, THERMAL_SPILL, WIDEST_STEP = 0.02, 0.1, 0.02


@kernel
def keep_most_threatened(
    grid: Grid, outage: Floats, work: Work, nodes: Ints, total: Floats, limits: Floats
) -> None:
    """`limits` is [place, (element, four changes), lane]; the element is -1 for none."""
    for bucket in range(len(work.best)):
        put(work.best, bucket, -1.0)
    step = smaller(larger(abs(get(total, NEAR_U)), abs(get(total, FAR_U))), WIDEST_STEP)
    _scan_buses(grid, outage, work, nodes, total, step * VOLTAGE_SPILL)
    _scan_lines(grid, outage, work, nodes, step * THERMAL_SPILL)
    _choose(grid, outage, work, limits)


@formula
def _supplied(grid: Grid, outage: Floats, work: Work, node: int) -> Lanes:
    stiffness = left_at(grid, outage, node, STIFFNESS, Q_WEIGHT)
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
    dp = opening * lines[k, WEIGHT] + moved_by_voltage(lines, k, opening, near_u, far_u)
    dq = mvar_change(lines, k, opening, near_u, far_u)
    if lines[k, IS_CURRENT]:  # I = S / V, so a fall in voltage counts as that much more power
        return dp - near_u * lines[k, P], dq - near_u * lines[k, Q]
    return dp, dq


@kernel
def _scan_lines(grid: Grid, outage: Floats, work: Work, nodes: Ints, doubt: Lanes) -> None:
    """A loading is taken in squares, which need no root."""
    lines, own = grid.lines, get(outage, LINE)
    for node in nodes:
        for k in range(grid.first_line[node], grid.first_line[node + 1]):
            near, far = grid.near[k], grid.far[k]
            opening = get(work.angle, near) - get(work.angle, far)
            if min(lines[k, LEAD_ROOM], lines[k, LAG_ROOM]) < np.inf:
                score = _threat(opening, lines[k, LEAD_ROOM], lines[k, LAG_ROOM], 0.0)
                _keep(work.best, ANGLE, k, if_less(abs(own - k), 0.5, -1.0, score))
            if lines[k, PER_RATING] > 0:
                dp, dq = _flow_change(lines, k, opening, get(work.u, near), get(work.u, far))
                change = dp * (dp + 2 * lines[k, P]) + dq * (dq + 2 * lines[k, Q])
                change *= lines[k, PER_RATING] ** 2
                score = _threat(change, lines[k, LOADING_ROOM], 1e30, doubt)
                _keep(work.best, THERMAL, k, if_less(abs(own - k), 0.5, -1.0, score))


@kernel
def _choose(grid: Grid, outage: Floats, work: Work, limits: Floats) -> None:
    """A line's changes are of P, Q, its angle, and P in the first step, which is the LODF's.

    A bus's are of u, its units' Q, and u's shift.
    """
    best, angle, u, place = work.best, work.angle, work.u, 0
    for kind in range(len(KEPT)):
        for _ in range(KEPT[kind]):
            found, top, highest = limits[place], spread(-1.0), spread(-0.5)
            for bucket in range(2 * kind * BUCKETS, 2 * (kind + 1) * BUCKETS, 2):
                top = if_less(highest, get(best, bucket), bucket, top)
                highest = larger(get(best, bucket), highest)
            put(found, 0, top)
            for lane in range(WIDTH):
                k, first, second, third, by_lodf = -1, 0.0, 0.0, 0.0, 0.0
                if found[0, lane] >= 0:
                    chosen = int(found[0, lane])
                    k, best[chosen, lane] = int(best[chosen + 1, lane]), -1.0
                if k >= 0 and kind < VOLTAGE:
                    near, far = grid.near[k], grid.far[k]
                    third = angle[near, lane] - angle[far, lane]
                    first, second = _flow_change(grid.lines, k, third, u[near, lane], u[far, lane])
                    later = work.correction[near, lane] - work.correction[far, lane]
                    by_lodf = (third - later) * grid.lines[k, WEIGHT]
                elif k >= 0:
                    is_lost = outage[NEAR, lane] == k and outage[LINE, lane] < 0
                    stiffness = grid.nodes[k, STIFFNESS] - is_lost * outage[Q_WEIGHT, lane]
                    first, third = u[k, lane], work.shift[k, lane]
                    second = work.injected[k, lane] - stiffness * first
                found[0, lane], found[1, lane] = k, first
                found[2, lane], found[3, lane], found[4, lane] = second, third, by_lodf
            place += 1
