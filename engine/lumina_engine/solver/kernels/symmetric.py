"""L D L' of one sparse symmetric matrix, with a right side in each lane.

The columns are in a postorder of the elimination tree, so each subtree is a run of columns that
ends at its root. The rows of that root's column are the subtree's *boundary*: all that it touches.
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
    kernel,
    larger,
    put,
    smaller,
    spread,
)


class Factor(NamedTuple):
    start: Any
    row: Any
    lower: Floats
    inverse_pivot: Floats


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
def over_subtrees(factor: Factor, least: Floats, summed: Floats) -> None:
    """In place, [column, item]: the least and the sum of each column's and its descendants'."""
    for k in range(len(least)):
        above = parent(factor, k)
        if above >= 0:
            for item in range(least.shape[1]):
                least[above, item] = min(least[above, item], least[k, item])
            for item in range(summed.shape[1]):
                summed[above, item] += summed[k, item]


@entry
def eliminated(factor: Factor, x: Floats, every_column: Ints) -> None:
    forward(factor, x, every_column)


@entry
def solve(factor: Factor, x: Floats, every_column: Ints) -> None:
    forward(factor, x, every_column)
    for k in every_column:
        put(x, k, substituted(factor, x, k)[0])


@entry
def inverse_among(factor: Factor, chosen: Ints, every_column: Ints, x: Floats, out: Floats) -> None:
    """The inverse's entries between the chosen columns. `x` is zero, and is left so."""
    for first in range(0, len(chosen), WIDTH):
        lanes = min(WIDTH, len(chosen) - first)
        for lane in range(lanes):
            x[chosen[first + lane], lane] = 1.0
        solve(factor, x, every_column)
        for lane in range(lanes):
            for other in range(len(chosen)):
                out[first + lane, other] = x[chosen[other], lane]
        for k in every_column:
            put(x, k, 0.0)


@formula
def parent(factor: Factor, k: int) -> Any:
    start = factor.start
    above: Any = np.int64(factor.row[start[k]]) if start[k] < start[k + 1] else np.int64(-1)
    return above


@kernel
def forward(factor: Factor, x: Floats, columns: Ints) -> None:
    """x = L^-1 x. `columns` descend, and include all where x is not zero, with their ancestors."""
    for place in range(len(columns) - 1, -1, -1):
        k = columns[place]
        value = get(x, k)
        for a in range(factor.start[k], factor.start[k + 1]):
            add(x, factor.row[a], value * -factor.lower[a])


@formula
def substituted(factor: Factor, x: Floats, k: int) -> tuple[Lanes, Lanes, Lanes]:
    """A step of back substitution: the solution at k, and its least and most on k's boundary."""
    value, least, most = get(x, k) * factor.inverse_pivot[k], spread(np.inf), spread(-np.inf)
    for a in range(factor.start[k + 1] - 1, np.int64(factor.start[k]) - 1, -1):
        known = get(x, factor.row[a])
        value -= known * factor.lower[a]
        least, most = smaller(known, least), larger(known, most)
    return value, least, most


@kernel
def product(factor: Factor, x: Floats, y: Floats, columns: Ints) -> Lanes:
    """a' B^-1 b, from x = L^-1 a and y = L^-1 b."""
    total = spread(0.0)
    for k in columns:
        total += get(x, k) * get(y, k) * factor.inverse_pivot[k]
    return total
