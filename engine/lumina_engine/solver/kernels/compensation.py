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

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.flow_equations import (
    STIFF,
    by_other_voltage,
    by_own_voltage,
    holds,
    line_ends,
)
from lumina_engine.solver.kernels.flow_state import Grid, Layout
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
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

GROUPS = 8  # an outage that needs more is cheaper with a factor of its own
COLUMNS = GROUPS * WIDTH


class Compensation(NamedTuple):
    """The first index is the lane, but for the scratch space."""

    columns: Ints  # how many are in use; over COLUMNS once there were too many
    groups: Ints  # how many have been found
    unknown: Ints  # [column]: its row of the state; -1 pads a group
    d: Floats  # [column, column]
    inner: Floats  # [column, column]: V' W
    gain: Floats  # [column, column]: C'
    path_start: Ints  # [group]
    path: Ints  # the nodes on each group's paths, rising
    w: Floats  # [2 * place in `path` + unknown, column of the group]
    v: Floats
    scratch_w: Floats  # zero between calls
    scratch_v: Floats
    system: Floats
    small: Floats


@formula
def _new_column(c: Compensation, lane: int, unknown: int) -> int:
    column = c.columns[lane]
    c.columns[lane] += 1
    if column < COLUMNS:
        c.unknown[lane, column] = unknown
        for group in range(GROUPS):
            put(c.d[lane], GROUPS * column + group, 0.0)
    return column


@kernel
def remove_line(
    grid: Grid, at: Layout, state: Floats, c: Compensation, lane: int, line: int
) -> None:
    """A dead end keeps its own derivatives, which stop its part of the matrix being singular."""
    nodes = grid.near[line], grid.far[line]
    first = c.columns[lane]
    if state[at.island + nodes[0], lane] + state[at.island + nodes[1], lane] == 0:
        return
    for k in range(4):
        _new_column(c, lane, 2 * nodes[k // 2] + k % 2)
    if c.columns[lane] > COLUMNS:
        return
    near, far = line_ends(grid, state, line, spread(1.0))
    put4(c.small, 0, by_own_voltage(near))
    put4(c.small, 4, by_other_voltage(near))
    put4(c.small, 8, by_other_voltage(far))
    put4(c.small, 12, by_own_voltage(far))
    for k in range(16):
        end, other = k // 8, k // 4 % 2
        if end != other or state[at.island + nodes[end], lane] > 0:
            row, column = first + 2 * end + k // 2 % 2, first + 2 * other + k % 2
            c.d[lane, GROUPS * row + column // WIDTH, column % WIDTH] = -c.small[k, lane]


@kernel
def follow_modes(grid: Grid, at: Layout, state: Floats, c: Compensation) -> None:
    """Adds a column for each source that has taken or given up its voltage."""
    for source in range(len(grid.source_node)):
        held = holds(get(state, at.mode + source))
        change = held - get(state, at.stiff + source)
        if not any_less(0.5, abs(change)):
            continue
        put(state, at.stiff + source, held)
        put(c.small, 0, change)
        node = grid.source_node[source]
        for lane in range(WIDTH):
            if c.small[0, lane] != 0 and state[at.island + node, lane] > 0:
                column = _new_column(c, lane, 2 * node + 1)
                if column < COLUMNS:
                    row = GROUPS * column + column // WIDTH
                    c.d[lane, row, column % WIDTH] = STIFF * c.small[0, lane]


@kernel
def _find_group(symbolic: SymbolicFactor, factors: Floats, c: Compensation, lane: int) -> None:
    """The next eight columns of W and V, and their entries of V' W."""
    group, nodes = c.groups[lane], len(symbolic.column_start) - 1
    path, w, v, inner, cursor = c.path[lane], c.w[lane], c.v[lane], c.inner[lane], c.small[0]
    for k in range(WIDTH):
        unknown = c.unknown[lane, WIDTH * group + k]
        cursor[k] = unknown // 2 if unknown >= 0 else nodes
        if unknown >= 0:
            c.scratch_w[unknown, k] = c.scratch_v[unknown, k] = 1.0
    start = end = c.path_start[lane, group]
    while True:
        lowest = cursor[0]
        for k in range(1, WIDTH):
            lowest = min(lowest, cursor[k])
        j = int(lowest)
        if j == nodes:
            break
        first = symbolic.column_start[j]
        parent = np.int64(symbolic.row[first]) if first < symbolic.column_start[j + 1] else nodes
        for k in range(WIDTH):
            cursor[k] = parent if cursor[k] == lowest else cursor[k]
        eliminate(symbolic, factors, c.scratch_w, j)
        eliminate_transposed(symbolic, factors, c.scratch_v, j)
        path[end] = j
        for part in range(2):
            put(w, 2 * end + part, get(c.scratch_w, 2 * j + part))
            put(v, 2 * end + part, get(c.scratch_v, 2 * j + part))
        end += 1
    c.path_start[lane, group + 1] = end
    for other in range(group + 1):
        for k in range(WIDTH):
            put(inner, GROUPS * (WIDTH * other + k) + group, 0.0)
            put(inner, GROUPS * (WIDTH * group + k) + other, 0.0)
        for place in range(2 * c.path_start[lane, other], 2 * c.path_start[lane, other + 1]):
            row = 2 * path[place // 2] + place % 2
            new_w, old_w = get(c.scratch_w, row), get(w, place)
            if other < group and not any_less(0.0, abs(new_w) + abs(get(c.scratch_v, row))):
                continue
            for k in range(WIDTH):
                add(inner, GROUPS * (WIDTH * other + k) + group, v[place, k] * new_w)
            for k in range(WIDTH if other < group else 0):
                add(inner, GROUPS * (WIDTH * group + k) + other, c.scratch_v[row, k] * old_w)
    for place in range(start, end):
        for part in range(2):
            put(c.scratch_w, 2 * path[place] + part, 0.0)
            put(c.scratch_v, 2 * path[place] + part, 0.0)
    c.groups[lane] += 1


@kernel
def _find_gain(c: Compensation, lane: int) -> None:
    """Gauss-Jordan elimination of [I + D V' W | D], with partial pivoting."""
    groups, unknown, d, system = c.groups[lane], c.unknown[lane], c.d[lane], c.system
    size, wide = WIDTH * groups, 2 * groups
    for i in range(size):
        for group in range(groups):
            put(system, wide * i + group, 0.0)
            put(system, wide * i + groups + group, get(d, GROUPS * i + group))
        system[wide * i + i // WIDTH, i % WIDTH] = 1.0
        for k in range(max(i - 3, 0), min(i + 4, size)):  # D's blocks are at most four wide
            weight = d[GROUPS * i + k // WIDTH, k % WIDTH]
            if weight != 0:
                for group in range(groups):
                    add(system, wide * i + group, weight * get(c.inner[lane], GROUPS * k + group))
    for i in range(size):
        if unknown[i] < 0:
            continue
        first, place, best = i // WIDTH, i % WIDTH, i
        for k in range(i + 1, size):
            if abs(system[wide * k + first, place]) > abs(system[wide * best + first, place]):
                best = k
        scale = 1.0 / system[wide * best + first, place]
        for group in range(first, wide):
            pivot = get(system, wide * best + group) * scale
            put(system, wide * best + group, get(system, wide * i + group))
            put(system, wide * i + group, pivot)
        for k in range(size):
            weight = system[wide * k + first, place]
            if k != i and weight != 0:
                for group in range(first, wide):
                    add(system, wide * k + group, -weight * get(system, wide * i + group))
    for i in range(size):
        for k in range(size):
            value = system[wide * i + groups + k // WIDTH, k % WIDTH]
            c.gain[lane, GROUPS * k + i // WIDTH, i % WIDTH] = value


@kernel
def compensate(
    symbolic: SymbolicFactor, factors: Floats, c: Compensation, lane: int, y: Floats
) -> None:
    """Takes W C V' y from one lane of y."""
    if c.columns[lane] > WIDTH * c.groups[lane]:
        while c.columns[lane] % WIDTH:
            _new_column(c, lane, -1)
        while c.columns[lane] > WIDTH * c.groups[lane]:
            _find_group(symbolic, factors, c, lane)
        _find_gain(c, lane)
    groups, path, w, v, gain = c.groups[lane], c.path[lane], c.w[lane], c.v[lane], c.gain[lane]
    for group in range(groups):
        first = second = spread(0.0)
        for place in range(c.path_start[lane, group], c.path_start[lane, group + 1]):
            first += get(v, 2 * place) * y[2 * path[place], lane]
            second += get(v, 2 * place + 1) * y[2 * path[place] + 1, lane]
        put(c.small, group, first + second)
    for group in range(groups):
        weights = spread(0.0)
        for k in range(WIDTH * groups):
            weights += get(gain, GROUPS * k + group) * c.small[k // WIDTH, k % WIDTH]
        for place in range(c.path_start[lane, group], c.path_start[lane, group + 1]):
            y[2 * path[place], lane] -= total(get(w, 2 * place) * weights)
            y[2 * path[place] + 1, lane] -= total(get(w, 2 * place + 1) * weights)
