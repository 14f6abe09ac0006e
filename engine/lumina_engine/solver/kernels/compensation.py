"""The compensation method: solving with a changed Jacobian through the intact one's factor.

An outage changes few entries, J = L U + E D E', where E picks the unknowns concerned. By Woodbury's
identity, with the sparse W = inv(L) E and V = inv(U') E:

    inv(J) b = inv(U) (y - W C V' y),   y = inv(L) b,   C = inv(I + D V' W) D

W and V are nonzero only on the paths from E's nodes to the root of the elimination tree. Each lane
has its own. Their columns are found in groups of eight, so here a lane value holds eight columns of
one power flow. Switching a source adds one more column.
"""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.solver.kernels.branch import End
from lumina_engine.solver.kernels.flow_equations import (
    STIFF,
    by_other_voltage,
    by_own_voltage,
    holds,
)
from lumina_engine.solver.kernels.flow_state import Grid, Layout
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
    Quad,
    add,
    any_less,
    formula,
    get,
    kernel,
    put,
    put4,
    spread,
    total,
)
from lumina_engine.solver.kernels.lu import eliminate, eliminate_transposed
from lumina_engine.solver.kernels.program import SymbolicFactor

GROUPS = 32  # an outage that needs more is cheaper with a factor of its own
COLUMNS = GROUPS * WIDTH


class Compensation(NamedTuple):
    """The first index is the lane, but for the scratch space.

    A row of a square matrix is one lane value for each group: GROUPS of them in `inner`, and as
    many as are in use in the factors.
    """

    columns: Ints  # how many are in use; over COLUMNS once there were too many
    found: Ints  # how many of them W and V have
    is_stale: Bools  # D has changed since the small system was factored
    unknown: Ints  # [column]: its row of the state
    first: Ints  # [column]: where its row of D starts
    d: Floats  # [column, 4]: the nonzero part of its row of D
    inner: Floats  # V' W
    upper: Floats  # the factors of I + D V' W: U by rows, with ones on its diagonal
    lower: Floats  # L by columns
    pivot: Ints  # [column]: the row that was swapped with it
    scale: Floats  # [column]: 1 / its pivot
    path_start: Ints  # [group]
    path: Ints  # the nodes on each group's paths, rising
    w: Floats  # [2 * place in `path` + unknown, column of the group]
    v: Floats
    scratch_w: Floats  # zero between calls
    scratch_v: Floats
    small: Floats  # two vectors of COLUMNS


@formula
def _new_column(c: Compensation, lane: int, unknown: int, first: int) -> None:
    column = c.columns[lane]
    c.columns[lane], c.is_stale[lane] = column + 1, True
    if column < COLUMNS:
        c.unknown[lane, column], c.first[lane, column] = unknown, first
        for k in range(4):
            c.d[lane, column, k] = 0.0


@formula
def remove_line(
    at: Layout,
    state: Floats,
    c: Compensation,
    lane: int,
    nodes: tuple[int, int],
    ends: tuple[End, End],
) -> None:
    """A dead end keeps its own derivatives, which stop its part of the matrix being singular."""
    (near, far), first = ends, c.columns[lane]
    if state[at.island + nodes[0], lane] + state[at.island + nodes[1], lane] == 0:
        return
    for k in range(4):
        _new_column(c, lane, 2 * nodes[k // 2] + k % 2, first)
    if c.columns[lane] > COLUMNS:
        return
    put4(c.small, 0, by_own_voltage(near))
    put4(c.small, 4, by_other_voltage(near))
    put4(c.small, 8, by_other_voltage(far))
    put4(c.small, 12, by_own_voltage(far))
    for k in range(16):
        end, other = k // 8, k // 4 % 2
        if end != other or state[at.island + nodes[end], lane] > 0:
            c.d[lane, first + 2 * end + k // 2 % 2, 2 * other + k % 2] = -c.small[k, lane]


@kernel
def follow_modes(grid: Grid, at: Layout, state: Floats, c: Compensation) -> None:
    """Corrects for each source that has taken or given up its voltage."""
    for source in range(len(grid.source_node)):
        held = holds(get(state, at.mode + source))
        change = held - get(state, at.stiff + source)
        if not any_less(0.5, abs(change)):
            continue
        put(state, at.stiff + source, held)
        put(c.small, 0, change)
        node = grid.source_node[source]
        for lane in range(WIDTH):
            if c.small[0, lane] == 0 or state[at.island + node, lane] == 0:
                continue
            column, count = 0, min(c.columns[lane], COLUMNS)
            while column < count and not _is_alone(c, lane, column, 2 * node + 1):
                column += 1
            if column == count:
                _new_column(c, lane, 2 * node + 1, column)
            if column < COLUMNS:
                c.d[lane, column, 0] += STIFF * c.small[0, lane]
                c.is_stale[lane] = True


@formula
def _is_alone(c: Compensation, lane: int, column: int, unknown: int) -> bool:
    """Whether this is a source's column: a line's four start with an angle."""
    return bool(c.unknown[lane, column] == unknown and c.first[lane, column] == column)


@formula
def _find_group(
    symbolic: SymbolicFactor, factors: Floats, c: Compensation, lane: int, group: int
) -> None:
    """Eight columns of W and V, and their entries of V' W."""
    nodes, count = len(symbolic.column_start) - 1, min(c.columns[lane] - WIDTH * group, WIDTH)
    path, w, v, inner, cursor = c.path[lane], c.w[lane], c.v[lane], c.inner[lane], c.small[0]
    for k in range(count):
        unknown = c.unknown[lane, WIDTH * group + k]
        cursor[k], c.scratch_w[unknown, k], c.scratch_v[unknown, k] = unknown // 2, 1.0, 1.0
    start = end = c.path_start[lane, group]
    while True:
        lowest = cursor[0]
        for k in range(1, count):
            lowest = min(lowest, cursor[k])
        j = int(lowest)
        if j == nodes:
            break
        first = symbolic.column_start[j]
        parent = np.int64(symbolic.row[first]) if first < symbolic.column_start[j + 1] else nodes
        for k in range(count):
            cursor[k] = parent if cursor[k] == lowest else cursor[k]
        eliminate(symbolic, factors, c.scratch_w, j)
        eliminate_transposed(symbolic, factors, c.scratch_v, j)
        path[end] = j
        for part in range(2):
            put(w, 2 * end + part, get(c.scratch_w, 2 * j + part))
            put(v, 2 * end + part, get(c.scratch_v, 2 * j + part))
        end += 1
    c.path_start[lane, group + 1] = end
    for place in range(start, end):
        for part in range(2):
            put(c.scratch_w, 2 * path[place] + part, 0.0)
            put(c.scratch_v, 2 * path[place] + part, 0.0)
    for other in range(group + 1):
        _multiply(path, c.path_start[lane], v, w, other, group, inner)
        if other < group:
            _multiply(path, c.path_start[lane], v, w, group, other, inner)


@kernel
def _multiply(
    path: Ints, starts: Ints, v: Floats, w: Floats, left: int, right: int, inner: Floats
) -> None:
    """One group of V, transposed, times one group of W. Only where their paths meet counts."""
    zero = spread(0.0)
    low = high = zero, zero, zero, zero
    a, b = starts[left], starts[right]
    while a < starts[left + 1] and b < starts[right + 1]:
        mine, theirs = path[a], path[b]
        if mine == theirs:
            for part in range(2):
                row = get(w, 2 * b + part)
                low = _plus_outer(low, v, 2 * a + part, 0, row)
                high = _plus_outer(high, v, 2 * a + part, 4, row)
        a, b = a + (mine <= theirs), b + (theirs <= mine)
    for k in range(4):
        put(inner, GROUPS * (WIDTH * left + k) + right, low[k])
        put(inner, GROUPS * (WIDTH * left + k + 4) + right, high[k])


@formula
def _plus_outer(sums: Quad, v: Floats, at: int, k: int, row: Lanes) -> Quad:
    return (
        sums[0] + v[at, k] * row,
        sums[1] + v[at, k + 1] * row,
        sums[2] + v[at, k + 2] * row,
        sums[3] + v[at, k + 3] * row,
    )


@formula
def _row_weight(c: Compensation, lane: int, row: int) -> float:
    """Brings the row of a newly held voltage to the size of the others, for the pivoting's sake."""
    return 1.0 / STIFF if c.d[lane, row, 0] > 0.5 * STIFF else 1.0


@kernel
def _refactor(symbolic: SymbolicFactor, factors: Floats, c: Compensation, lane: int) -> None:
    """Finds the new columns, and factors I + D V' W with partial pivoting."""
    size, groups = c.columns[lane], (c.columns[lane] + WIDTH - 1) // WIDTH
    for group in range(c.found[lane] // WIDTH if c.found[lane] < size else groups, groups):
        _find_group(symbolic, factors, c, lane, group)
    c.found[lane], c.is_stale[lane] = size, False
    upper, lower, inner = c.upper[lane], c.lower[lane], c.inner[lane]
    for i in range(size):
        first, weight = c.first[lane, i], _row_weight(c, lane, i)
        for group in range(groups):
            row = spread(0.0)
            for k in range(min(4, size - first)):
                row += c.d[lane, i, k] * get(inner, GROUPS * (first + k) + group)
            put(upper, groups * i + group, weight * row)
            put(lower, groups * i + group, 0.0)
        upper[groups * i + i // WIDTH, i % WIDTH] += weight
    for i in range(size):
        first, place, best = i // WIDTH, i % WIDTH, i
        for k in range(i + 1, size):
            if abs(upper[groups * k + first, place]) > abs(upper[groups * best + first, place]):
                best = k
        scale = 1.0 / upper[groups * best + first, place]
        c.pivot[lane, i], c.scale[lane, i] = best, scale
        for group in range(first, groups):
            row = get(upper, groups * best + group) * scale
            put(upper, groups * best + group, get(upper, groups * i + group))
            put(upper, groups * i + group, row)
        for k in range(i + 1, size):
            weight = upper[groups * k + first, place]
            lower[groups * i + k // WIDTH, k % WIDTH] = weight
            for group in range(first, groups):
                add(upper, groups * k + group, -weight * get(upper, groups * i + group))


@formula
def _solve_small(c: Compensation, lane: int, size: int, groups: int) -> None:
    """From V' y in the first of `small`'s vectors to C V' y there."""
    x, b, upper, lower = c.small[:GROUPS], c.small[GROUPS:], c.upper[lane], c.lower[lane]
    put(b, groups - 1, 0.0)
    for i in range(size):
        first, value = c.first[lane, i], 0.0
        for k in range(min(4, size - first)):
            value += c.d[lane, i, k] * x[(first + k) // WIDTH, (first + k) % WIDTH]
        b[i // WIDTH, i % WIDTH] = value * _row_weight(c, lane, i)
    for i in range(size):
        best = c.pivot[lane, i]
        value = b[best // WIDTH, best % WIDTH] * c.scale[lane, i]
        b[best // WIDTH, best % WIDTH] = b[i // WIDTH, i % WIDTH]
        b[i // WIDTH, i % WIDTH] = value
        for group in range(i // WIDTH, groups):
            add(b, group, -value * get(lower, groups * i + group))
    for group in range(groups):
        put(x, group, 0.0)
    for i in range(size - 1, -1, -1):
        known = spread(0.0)
        for group in range(i // WIDTH, groups):
            known += get(upper, groups * i + group) * get(x, group)
        x[i // WIDTH, i % WIDTH] = b[i // WIDTH, i % WIDTH] - total(known)


@kernel
def compensate(
    symbolic: SymbolicFactor, factors: Floats, c: Compensation, row: Ints, y: Floats
) -> None:
    """Takes W C V' y from y, in each lane that has a row."""
    for lane in range(WIDTH):
        size, groups = c.columns[lane], (c.columns[lane] + WIDTH - 1) // WIDTH
        if row[lane] < 0 or not 0 < size <= COLUMNS:
            continue
        if c.is_stale[lane]:
            _refactor(symbolic, factors, c, lane)
        starts, path, w, v = c.path_start[lane], c.path[lane], c.w[lane], c.v[lane]
        for group in range(groups):
            first = second = spread(0.0)
            for place in range(starts[group], starts[group + 1]):
                first += get(v, 2 * place) * y[2 * path[place], lane]
                second += get(v, 2 * place + 1) * y[2 * path[place] + 1, lane]
            put(c.small, group, first + second)
        _solve_small(c, lane, size, groups)
        for group in range(groups):
            weights = get(c.small, group)
            for place in range(starts[group], starts[group + 1]):
                y[2 * path[place], lane] -= total(get(w, 2 * place) * weights)
                y[2 * path[place] + 1, lane] -= total(get(w, 2 * place + 1) * weights)
