"""Streams power flows through the lanes: each takes the next row as soon as its own is finished.

Newton's method factors each row's Jacobian at every step. For the outages of one solved scenario,
the chord method instead keeps the intact factor, which all lanes share and which stays in the
cache, and corrects for each lane's outage by compensation. Either way a step is

    x -= inv(J) (residual - d_shared * shares + d_level * demand)

where d_shared leaves nothing to each island's reference node, as far as its units have room, and
d_level is zero unless a continuation pins an unknown.
"""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.solver.kernels.compensation import (
    COLUMNS,
    Compensation,
    compensate,
    follow_modes,
    remove_line,
)
from lumina_engine.solver.kernels.flow_equations import (
    NO_ROOM,
    STIFF,
    evaluate,
    in_island,
    islands,
    jacobian,
    line_ends,
    mismatch,
    switch_modes,
    within_room,
)
from lumina_engine.solver.kernels.flow_limits import Criteria, Findings, judge
from lumina_engine.solver.kernels.flow_state import (
    DEMAND_P,
    DEMAND_Q,
    HOLDS_LOW,
    REGULATES,
    Grid,
    Layout,
    Rows,
    Trips,
    members,
    trip,
)
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    add,
    any_less,
    entry,
    formula,
    get,
    if_less,
    kernel,
    larger,
    put,
    put4,
    smaller,
    spread,
)
from lumina_engine.solver.kernels.lu import backward, factor, forward

EMPTY = -1
SWITCH_MARGIN = 2e-5  # per unit of reactive power, on top of the mismatch
NEAR_ENOUGH_TO_SWITCH = 0.1
LONGEST_ANGLE_STEP, LONGEST_VOLTAGE_STEP = 2.0, 0.25
LOWEST_VOLTAGE = 0.05
# The rows of `Work.by_lane`.
MISMATCH, PREVIOUS, SWITCHED, MAY_SWITCH, ENTERING, AT_SLACK = range(6)
BY_LANE = AT_SLACK + 3


class Method(NamedTuple):
    shares_factor: bool
    tolerance: float  # on the largest mismatch, per unit
    most_steps_since_switch: int  # since a source last changed its mode
    most_steps: int
    most_growth: float  # of the mismatch in one step; past it, the row is taken to diverge
    deadband: float  # p.u. of voltage: see `switch_modes`


class Work(NamedTuple):
    state: Floats
    residual: Floats
    matrix: Floats
    factors: Floats  # the shared one
    up: Floats  # inv(J) times the units' shares of a rise, and of a fall
    down: Floats
    by_level: Floats  # inv(J) demand
    by_lane: Floats
    scratch: Floats
    row: Ints  # in each lane, or EMPTY
    steps_since_switch: Ints
    judged: Ints


class Results(NamedTuple):
    solved: Bools
    steps: Ints
    states: Floats  # [row, item], or no rows if they are not wanted


@entry
def run_flows(
    grid: Grid,
    at: Layout,
    method: Method,
    states: Floats,
    trips: Trips,
    rows: Rows,
    criteria: Criteria,
    work: Work,
    changes: Compensation,
    out: Results,
    found: Findings,
) -> None:
    """To share a factor, the states must be solved, and the rows of each scenario together."""
    state, by_lane, count = work.state, work.by_lane, len(rows.scenario)
    following, busy, loaded = 0, 0, -1
    while following < count or busy:
        if not busy and (loaded < 0 or method.shares_factor):
            loaded = rows.scenario[following]
            for item in range(at.size):
                put(state, item, states[loaded, item])
            if method.shares_factor:
                _linearise(grid, at, work)
                for item in range(len(work.factors)):
                    work.factors[item] = work.matrix[item, 0]

        first = following
        for lane in range(WIDTH):
            by_lane[ENTERING, lane] = work.row[lane] == EMPTY
            is_free = work.row[lane] == EMPTY and following < count
            if is_free and (not method.shares_factor or rows.scenario[following] == loaded):
                work.row[lane], following, busy = following, following + 1, busy + 1
        if method.shares_factor:
            _restart(at, states[loaded], work)
        for lane in range(WIDTH):
            row = work.row[lane]
            if row >= first:
                _enter(grid, at, method, states, trips, rows, row, work, changes, lane)
        if method.shares_factor:
            follow_modes(grid, at, state, changes)
            _chord_step(grid, at, work, changes)

        evaluate(grid, at, state, work.residual)
        worst = mismatch(grid, at, state, work.residual)
        may_switch = if_less(worst, NEAR_ENOUGH_TO_SWITCH, get(by_lane, MAY_SWITCH), 0.0)
        may_switch = if_less(worst, method.tolerance, 1.0, may_switch)
        margin = if_less(0.5, may_switch, SWITCH_MARGIN + worst, np.inf)
        put(by_lane, MISMATCH, worst)
        put(
            by_lane, SWITCHED, switch_modes(grid, at, state, work.residual, margin, method.deadband)
        )

        for lane in range(WIDTH):
            row = work.row[lane]
            if row != EMPTY:
                out.solved[row] = _is_solved(at, method, work, lane)
        _judge_solved(grid, at, rows, criteria, work, out, found)
        for lane in range(WIDTH):
            row = work.row[lane]
            if row == EMPTY:
                continue
            has_too_many_columns = method.shares_factor and changes.columns[lane] > COLUMNS
            if (
                out.solved[row]
                or has_too_many_columns
                or _has_failed(method, work, lane, out.steps[row])
            ):
                for item in range(at.size if len(out.states) else 0):
                    out.states[row, item] = state[item, lane]
                if method.shares_factor:
                    trip(grid, at, trips, rows, row, states, state, lane, undo=True)
                work.row[lane], busy = EMPTY, busy - 1
            else:
                out.steps[row] += 1
        if busy and not method.shares_factor:
            _newton_step(grid, at, work)


@kernel
def _restart(at: Layout, intact: Floats, work: Work) -> None:
    """Returns the lanes that were empty to the intact solution."""
    entering, state, residual = get(work.by_lane, ENTERING), work.state, work.residual
    if any_less(0.5, entering):
        for item in range(at.demand):
            put(state, item, if_less(0.5, entering, intact[item], get(state, item)))
        for item in range(len(residual)):
            put(residual, item, if_less(0.5, entering, 0.0, get(residual, item)))


@formula
def _enter(
    grid: Grid,
    at: Layout,
    method: Method,
    states: Floats,
    trips: Trips,
    rows: Rows,
    row: int,
    work: Work,
    changes: Compensation,
    lane: int,
) -> None:
    start, which = states[rows.scenario[row]], rows.contingency[row]
    for item in range(0 if method.shares_factor else at.supplied):
        work.state[item, lane] = start[item]
    work.steps_since_switch[lane] = changes.columns[lane] = changes.found[lane] = 0
    work.by_lane[MAY_SWITCH, lane] = method.shares_factor  # only after a step
    if which < 0:
        return
    trip(grid, at, trips, rows, row, states, work.state, lane, undo=False)
    if not method.shares_factor:
        return
    # The intact state has no residual, so the first is the power that the outage takes away.
    for k in members(trips.lines, which):
        line = trips.lines.items[k]
        if start[at.closed + line] > 0:
            nodes = grid.near[line], grid.far[line]
            ends = line_ends(grid, work.state, line, spread(1.0))
            remove_line(at, work.state, changes, lane, nodes, ends)
            put4(work.scratch, 0, (ends[0].p, ends[0].q, ends[1].p, ends[1].q))
            for end in range(2):
                p, q = work.scratch[2 * end, lane], work.scratch[2 * end + 1, lane]
                _add_residual(grid, at, work, lane, nodes[end], -p, -q)
    for k in members(trips.units, which):
        unit = trips.unit[rows.scenario[row], trips.units.items[k]]
        node = trips.unit_node[trips.units.items[k]]
        source = grid.source_at[node]
        share = unit[REGULATES] / max(start[at.units + source], 1.0)
        q = share * start[at.supplied + 2 * source + 1] - unit[DEMAND_Q]
        _add_residual(grid, at, work, lane, node, -unit[DEMAND_P], q)


@formula
def _add_residual(
    grid: Grid, at: Layout, work: Work, lane: int, node: int, p: float, q: float
) -> None:
    source = grid.source_at[node]
    if work.state[at.island + node, lane] > 0:
        work.residual[2 * node, lane] += p
        if source < 0 or abs(work.state[at.mode + source, lane]) != HOLDS_LOW:
            work.residual[2 * node + 1, lane] += q


@formula
def _is_solved(at: Layout, method: Method, work: Work, lane: int) -> bool:
    settled = work.by_lane[MISMATCH, lane] < method.tolerance and not work.by_lane[SWITCHED, lane]
    pinned = int(work.state[at.pinned, lane])
    if settled and pinned >= 0:
        return bool(abs(work.state[pinned, lane] - work.state[at.pinned + 1, lane]) < 1e-7)
    return bool(settled)


@formula
def _has_failed(method: Method, work: Work, lane: int, steps: int) -> bool:
    by_lane, since = work.by_lane, work.steps_since_switch
    now, before = by_lane[MISMATCH, lane], by_lane[PREVIOUS, lane]
    diverges = since[lane] > 1 and now > method.most_growth * before
    since[lane] = 0 if by_lane[SWITCHED, lane] else since[lane] + 1
    by_lane[PREVIOUS, lane], by_lane[MAY_SWITCH, lane] = now, 1.0
    is_slow = since[lane] > method.most_steps_since_switch or steps >= method.most_steps
    return bool(diverges or not now < 1e9 or is_slow)


@formula
def _judge_solved(
    grid: Grid,
    at: Layout,
    rows: Rows,
    criteria: Criteria,
    work: Work,
    out: Results,
    found: Findings,
) -> None:
    """Once for each scenario among the lanes that have just been solved."""
    for lane in range(WIDTH if len(found.extremes) else 0):
        row = work.row[lane]
        if row == EMPTY or not out.solved[row]:
            continue
        scenario, is_first = rows.scenario[row], True
        for other in range(WIDTH):
            row = work.row[other]
            alike = row != EMPTY and out.solved[row] and rows.scenario[row] == scenario
            work.judged[other] = row if alike else EMPTY
            is_first &= not (alike and other < lane)
        if is_first:
            judge(grid, at, criteria, scenario, work.state, work.judged, found, work.scratch)


@kernel
def _solve(grid: Grid, matrix: Floats, b: Floats) -> None:
    forward(grid.symbolic, matrix, b)
    backward(grid.symbolic, matrix, b)


@formula
def _is_shared(at: Layout, state: Floats) -> bool:
    room = spread(0.0)
    for item in range(at.island_room, at.pinned):
        room += get(state, item)
    return bool(any_less(0.0, room))


@kernel
def _linearise(grid: Grid, at: Layout, work: Work) -> None:
    """Factors the Jacobian, and finds how the voltages answer the shared slack."""
    state = work.state
    jacobian(grid, at, state, work.matrix)
    factor(grid.symbolic, work.matrix)
    if not _is_shared(at, state):
        return
    for side, response in enumerate((work.up, work.down)):
        for item in range(len(response)):
            put(response, item, 0.0)
        for island in range(islands(at)):
            per_room = 1.0 / larger(get(state, at.island_room + 2 * island + side), NO_ROOM)
            for source in range(len(grid.source_node)):
                node, room = grid.source_node[source], get(state, at.room + 2 * source + side)
                add(response, 2 * node, in_island(at, state, node, island, room * per_room))
        _solve(grid, work.matrix, response)


@kernel
def _chord_step(grid: Grid, at: Layout, work: Work, changes: Compensation) -> None:
    state, step = work.state, work.residual
    forward(grid.symbolic, work.factors, step)
    compensate(grid.symbolic, work.factors, changes, work.row, step)
    backward(grid.symbolic, work.factors, step)
    if _is_shared(at, state):
        _share_slack(at, work)
    for item in range(len(step)):
        add(state, item, -get(step, item))


@kernel
def _newton_step(grid: Grid, at: Layout, work: Work) -> None:
    state, step = work.state, work.residual
    _linearise(grid, at, work)
    _solve(grid, work.matrix, step)
    if any_less(-0.5, get(state, at.pinned)):
        _move_level(grid, at, work)
    if _is_shared(at, state):
        _share_slack(at, work)
    # The step is shortened until no angle or voltage moves further than it may.
    too_long_by = spread(1.0)
    for i in range(0, len(step), 2):
        too_long_by = larger(abs(get(step, i)) * (1.0 / LONGEST_ANGLE_STEP), too_long_by)
        too_long_by = larger(abs(get(step, i + 1)) * (1.0 / LONGEST_VOLTAGE_STEP), too_long_by)
    length = 1.0 / too_long_by
    for i in range(0, len(step), 2):
        add(state, i, -length * get(step, i))
        vm = get(state, i + 1) - length * get(step, i + 1)
        put(state, i + 1, if_less(vm, LOWEST_VOLTAGE, np.nan, vm))


@kernel
def _share_slack(at: Layout, work: Work) -> None:
    """A reference node's angle gives way in proportion to the power that is left to it."""
    state, step, by_lane = work.state, work.residual, work.by_lane
    for island in range(islands(at)):
        for lane in range(WIDTH):
            i = 2 * max(int(state[at.slack + island, lane]), 0)
            by_lane[AT_SLACK, lane] = step[i, lane]
            by_lane[AT_SLACK + 1, lane] = work.up[i, lane]
            by_lane[AT_SLACK + 2, lane] = work.down[i, lane]
        old, left = get(state, at.shared + island), get(by_lane, AT_SLACK)
        side = if_less(0.0, abs(old), old, left)
        per_unit = if_less(0.0, side, get(by_lane, AT_SLACK + 1), get(by_lane, AT_SLACK + 2))
        per_unit = if_less(abs(per_unit), NO_ROOM / STIFF, NO_ROOM / STIFF, per_unit)
        # The sign turns at a nose, but units that have used up their room must stay there.
        room = at.island_room + 2 * island
        spare = smaller(get(state, room) - old, get(state, room + 1) + old)
        per_unit = if_less(0.0, spare, per_unit, abs(per_unit))
        new = within_room(at, state, island, old + left / per_unit)
        put(state, at.shared + island, new)
        up, down = larger(new, 0.0) - larger(old, 0.0), smaller(new, 0.0) - smaller(old, 0.0)
        for i in range(len(step)):
            moved = up * get(work.up, i) + down * get(work.down, i)
            add(step, i, -in_island(at, state, i // 2, island, moved))


@kernel
def _move_level(grid: Grid, at: Layout, work: Work) -> None:
    """Changes the level by as much as brings the pinned unknown to its value."""
    state, step, by_level = work.state, work.residual, work.by_level
    for item in range(len(step)):
        put(by_level, item, get(state, at.demand + item))
    _solve(grid, work.matrix, by_level)
    for lane in range(WIDTH):
        pinned = int(state[at.pinned, lane])
        if pinned < 0:
            continue
        island = int(state[at.island + pinned // 2, lane]) - 1
        slack, shared = (
            2 * int(state[at.slack + island, lane]),
            state[at.shared + island, lane],
        )
        room = at.island_room + 2 * island
        ratio = 0.0
        if -state[room + 1, lane] < shared < state[room, lane]:
            response = work.up if shared > 0 else work.down
            ratio = response[pinned, lane] / response[slack, lane]
        error = state[pinned, lane] - state[at.pinned + 1, lane]
        error -= step[pinned, lane] - ratio * step[slack, lane]
        change = error / (by_level[pinned, lane] - ratio * by_level[slack, lane])
        state[at.level, lane] += change
        for item in range(len(step)):
            step[item, lane] += change * by_level[item, lane]
