"""Three fast-decoupled half steps (1P-1Q-1P) after each outage, with eight outages in the lanes.

In per unit and radians, with u = dV / V:

    B'  angle      = the MW that the element carried or made, less what the other units pick up
    B'' u          = the MVAr that it carried or made, less the MVAr that the new angles absorb
    B'  correction = the MW that u moves, less the rise in losses, which the units pick up too

A branch's weight in B' is w = dP/d(angle). In B'' it is that with its MW held, and so its angle
eliminated: w + (g^2 + P^2) / w, and -2 P^2 / w to ground at each end, where g is its conductance.
Both are factored once for the intact grid. The element leaves each by a rank-one update,

    (B - w e e')^-1 r  =  B^-1 (r + e w e'B^-1 r / (1 - w e'B^-1 e)),

where e is 1 at its near node and -1 at its far node, if it has one. A unit that holds its voltage
is a stiff shunt in B'', until `reactive_limits` finds that it runs out.

An outage is felt mostly nearby. Inside a part of the grid where nothing is injected, the changes
lie between those on its boundary. So a subtree of the factor is passed over where those are too
small to matter to any limit in it.
"""

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.estimate_state import (
    ABSORB_ROOM,
    ABSORBED,
    BEYOND_Q,
    BY_ANGLE,
    BY_CORRECTION,
    BY_VOLTAGE,
    DOWN,
    FAR,
    FAR_MVAR,
    FAR_U,
    IS_LIMITED,
    ISLAND,
    LACKING,
    LINE,
    LOSSES,
    LOST_ABSORB,
    LOST_SUPPLY,
    MW,
    NEAR,
    NEAR_MVAR,
    NEAR_U,
    OPENING,
    OWN_LOSS,
    P_LEFT,
    P_WEIGHT,
    Q_LEFT,
    Q_WEIGHT,
    RESISTANCE,
    SMALL_CHANGE,
    SMALL_GAP,
    SPLITS,
    STIFFNESS,
    SUPPLY_ROOM,
    UNREACHED,
    UNSETTLED,
    UP,
    WEIGHT,
    Grid,
    P,
    Q,
    Work,
    absorbed_mvar,
    left_at,
    moved_by_voltage,
    mvar_change,
)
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
    spread,
)
from lumina_engine.solver.kernels.reactive_limits import (
    ABSORB,
    INJECTED,
    REACH,
    STATE,
    SUPPLY,
    U,
    settle,
)
from lumina_engine.solver.kernels.symmetric import Factor, forward, parent, product, substituted
from lumina_engine.solver.kernels.threatened_limits import keep_most_threatened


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
    """`outages`, `totals` and `limits` are by group of eight."""
    for group in range(len(outages)):
        outage, total = outages[group], totals[group]
        path = work.path[: _unit_vectors(active, grid, outage, work)]
        island = work.state[:1]
        for lane in range(WIDTH):
            island[0, lane] = grid.nodes[int(outage[NEAR, lane]), ISLAND]
        gap = get(outage, LACKING), get(island, 0)

        _transfer(active, outage, work, path, total)
        nodes = work.nodes[: _angles(active, grid, work, work.angle, gap, BY_ANGLE)]
        _absorb(grid, outage, work, nodes, total)
        nodes = work.nodes[: _reactive_step(reactive, grid, outage, work, path, nodes, total)]
        _fill_in(active, reactive, grid, work, nodes, gap, BY_VOLTAGE)

        put(total, LOSSES, _unbalance(grid, outage, work, nodes))
        losses = get(total, LOSSES), gap[1]
        forward(active, work.correction, nodes)
        update = get(outage, P_WEIGHT) / get(total, P_LEFT)
        _without_branch(active, grid, work, path, losses, update)
        nodes = work.nodes[: _angles(active, grid, work, work.correction, losses, BY_CORRECTION)]
        _fill_in(active, reactive, grid, work, nodes, gap, BY_CORRECTION)
        for k in nodes:
            add(work.angle, k, get(work.correction, k))

        keep_most_threatened(grid, outage, work, nodes, total, limits[group])
        for k in nodes:
            work.reached[k] = UNREACHED
            for x in (work.angle, work.opened, work.correction, work.u):
                put(x, k, 0.0)
            for x in (work.across, work.reach, work.injected, work.shift):
                put(x, k, 0.0)


@kernel
def _unit_vectors(factor: Factor, grid: Grid, outage: Floats, work: Work) -> int:
    """Sets each lane's e, and lists the only columns in which L^-1 e is not zero."""
    for lane in range(WIDTH):
        near, far = int(outage[NEAR, lane]), int(outage[FAR, lane])
        work.opened[near, lane] = work.across[near, lane] = 1
        if far >= 0:
            work.opened[far, lane] -= 1 - outage[SPLITS, lane]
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
def _transfer(factor: Factor, outage: Floats, work: Work, path: Ints, total: Floats) -> None:
    """L^-1 times the first step's right side."""
    forward(factor, work.opened, path)
    left = _nonzero(1.0 - get(outage, P_WEIGHT) * product(factor, work.opened, work.opened, path))
    put(total, P_LEFT, left)
    # A lane with no answer must not draw the others over the whole grid.
    sent = if_less(abs(left), 1e-9, 0.0, get(outage, MW) / left)
    for k in path:
        put(work.angle, k, get(work.opened, k) * sent)


@kernel
def _without_branch(
    factor: Factor, grid: Grid, work: Work, path: Ints, gap: tuple[Lanes, Lanes], update: Lanes
) -> None:
    """The rank-one update of L^-1 times the last step's right side."""
    through = product(factor, work.opened, work.correction, path)
    for k in path:
        through += get(work.opened, k) * _picked(grid, k, gap)
    through = if_less(abs(update), 1e11, through * update, 0.0)
    for k in path:
        add(work.correction, k, get(work.opened, k) * through)


@kernel
def _angles(
    factor: Factor, grid: Grid, work: Work, angle: Floats, gap: tuple[Lanes, Lanes], step: int
) -> int:
    """Back substitution. Lists the nodes reached, and gives their number."""
    nodes, k, count = grid.nodes, len(angle) - 1, 0
    while k >= 0:
        value, least, most = substituted(factor, angle, k)
        excess = larger(most - least - nodes[k, SMALL_CHANGE], abs(gap[0]) - nodes[k, SMALL_GAP])
        if work.reached[k] or any_less(0.0, excess):
            put(angle, k, value + _picked(grid, k, gap))
            work.reached[k] = work.reached[k] or step
            work.nodes[count], count, k = k, count + 1, k - 1
        else:
            k = grid.subtree_start[k] - 1
    return count


@kernel
def _fill_in(
    active: Factor,
    reactive: Factor,
    grid: Grid,
    work: Work,
    nodes: Ints,
    gap: tuple[Lanes, Lanes],
    step: int,
) -> None:
    """What the steps before this one passed over, at the nodes that it was the first to reach."""
    for k in nodes:
        if work.reached[k] == step:
            put(work.angle, k, substituted(active, work.angle, k)[0] + _picked(grid, k, gap))
            if step == BY_CORRECTION:
                put(work.u, k, substituted(reactive, work.u, k)[0])


@kernel
def _absorb(grid: Grid, outage: Floats, work: Work, nodes: Ints, total: Floats) -> None:
    """The right side of B'' u."""
    angle, lines, absorbed, own = work.angle, grid.lines, spread(0.0), get(outage, LINE)
    for node in nodes:
        for k in range(grid.first_line[node], grid.first_line[node + 1]):
            opening = get(angle, grid.near[k]) - get(angle, grid.far[k])
            opening = if_less(abs(own - k), 0.5, 0.0, opening)
            at_near, at_far = absorbed_mvar(lines, k, opening)
            add(work.u, grid.near[k], -at_near)
            add(work.u, grid.far[k], -at_far)
            absorbed += at_near + at_far
    put(total, ABSORBED, absorbed)
    for lane in range(WIDTH):
        near, far = int(outage[NEAR, lane]), int(outage[FAR, lane])
        work.u[near, lane] += outage[NEAR_MVAR, lane]
        total[OPENING, lane] = 0.0
        if far >= 0:
            work.u[far, lane] += outage[FAR_MVAR, lane]
            total[OPENING, lane] = angle[near, lane] - angle[far, lane]


@kernel
def _reactive_step(
    factor: Factor, grid: Grid, outage: Floats, work: Work, path: Ints, nodes: Ints, total: Floats
) -> int:
    """Solves for u within the sources' limits. Lists the nodes reached, and gives their number."""
    forward(factor, work.across, path)
    weight = get(outage, Q_WEIGHT)
    left = _nonzero(1.0 - weight * product(factor, work.across, work.across, path))
    put(total, Q_LEFT, left)
    nodes = work.nodes[: _voltages(factor, grid, work, work.u, weight / left, path, nodes)]
    if _meet_reactive_limits(factor, grid, outage, work, weight / left, nodes, total):
        nodes = work.nodes[: _voltages(factor, grid, work, work.shift, weight / left, path, nodes)]
        for k in nodes:
            add(work.u, k, get(work.shift, k))
    for lane in range(WIDTH):
        total[NEAR_U, lane] = work.u[int(outage[NEAR, lane]), lane]
        total[FAR_U, lane] = work.u[int(outage[FAR, lane]), lane] * (outage[FAR, lane] >= 0)
    return len(nodes)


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
            put(state, at, left_at(grid, outage, k, STIFFNESS, Q_WEIGHT))
            put(state, at + SUPPLY, left_at(grid, outage, k, SUPPLY_ROOM, LOST_SUPPLY))
            put(state, at + ABSORB, left_at(grid, outage, k, ABSORB_ROOM, LOST_ABSORB))
            put(state, at + U, get(work.u, k))
            put(state, at + REACH, get(work.reach, k))
            put(state, at + INJECTED, 0.0)
            count += 1
    withheld, unsettled = settle(grid.sources, work.sources[:count], update, state)
    put(total, UNSETTLED, unsettled)
    put(total, BEYOND_Q, withheld)
    for place in range(count):
        for x in (work.injected, work.shift):
            put(x, grid.sources.node[work.sources[place]], get(state, STATE * place + INJECTED))
    return bool(any_less(0.0, abs(withheld)))


@kernel
def _unbalance(grid: Grid, outage: Floats, work: Work, nodes: Ints) -> Lanes:
    """The right side of the last step: MW that the voltages move, and losses. Gives their rise."""
    angle, u, lines, right = work.angle, work.u, grid.lines, work.correction
    own, losses = get(outage, LINE), -get(outage, OWN_LOSS)
    for node in nodes:
        for k in range(grid.first_line[node], grid.first_line[node + 1]):
            near, far, p, q = grid.near[k], grid.far[k], lines[k, P], lines[k, Q]
            opening, near_u, far_u = get(angle, near) - get(angle, far), get(u, near), get(u, far)
            dp, dq = opening * lines[k, WEIGHT], mvar_change(lines, k, opening, near_u, far_u)
            squared = dp * (dp + 2 * p) + dq * (dq + 2 * q) - near_u * (2 * (p * p + q * q))
            closed = if_less(abs(own - k), 0.5, 0.0, 1.0)
            half_loss = closed * squared * (0.5 * lines[k, RESISTANCE])
            moved = closed * moved_by_voltage(lines, k, opening, near_u, far_u)
            add(right, near, -moved - half_loss)
            add(right, far, moved - half_loss)
            losses += half_loss + half_loss
    for lane in range(WIDTH):
        for end in (NEAR, FAR):
            if outage[end, lane] >= 0:
                right[int(outage[end, lane]), lane] += outage[OWN_LOSS, lane] / 2
    return losses
