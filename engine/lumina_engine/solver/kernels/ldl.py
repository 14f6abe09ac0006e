"""Sparse LDL' of a symmetric matrix of 4x4 blocks, in place and in a fixed order.

A diagonal block is taken as two 2x2 pivots, (va, lam_p) and (vm, lam_q). Each pairs a voltage with
the balance that it governs, so it stays well away from singular even where the Hessian vanishes:

    [A  C']   [I   ] [A   ] [I  L']
    [C  E ] = [L  I] [   B] [   I ],    L = C inv(A),   B = E - L C'

The block then keeps inv(A), L and inv(B), and each block M below it keeps W = M inv([I L'; 0 I]).
"""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import (
    Lanes,
    Quad,
    formula,
    get,
    get4,
    if_less,
    kernel,
    plus_times,
    put,
    put4,
    spread,
)
from lumina_engine.solver.kernels.program import BLOCK, DIAGONAL, SymbolicFactor

Symmetric = tuple[Lanes, Lanes, Lanes]


class Pivot(NamedTuple):
    a_inverse: Symmetric
    lower: Quad
    b_inverse: Symmetric


@formula
def _pivot(matrix: Floats, node: int) -> Pivot:
    at = DIAGONAL * node
    return Pivot(
        (get(matrix, at), get(matrix, at + 1), get(matrix, at + 2)),
        get4(matrix, at + 3),
        (get(matrix, at + 7), get(matrix, at + 8), get(matrix, at + 9)),
    )


@formula
def _invert(a: Lanes, b: Lanes, c: Lanes) -> tuple[Symmetric, Lanes]:
    """The inverse of [a b; b c], and how many of its eigenvalues are negative."""
    determinant = a * c - b * b
    scale = 1.0 / determinant
    negative = if_less(determinant, 0.0, 1.0, if_less(a, 0.0, 2.0, 0.0))
    return (c * scale, -b * scale, a * scale), negative


@formula
def _times(m: Symmetric, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    return m[0] * x + m[1] * y, m[1] * x + m[2] * y


@formula
def _forward(pivot: Pivot, b: Quad) -> Quad:
    low = pivot.lower
    return b[0], b[1], b[2] - low[0] * b[0] - low[1] * b[1], b[3] - low[2] * b[0] - low[3] * b[1]


@formula
def _backward(pivot: Pivot, y: Quad) -> Quad:
    low = pivot.lower
    return y[0] - low[0] * y[2] - low[2] * y[3], y[1] - low[1] * y[2] - low[3] * y[3], y[2], y[3]


@formula
def _divide(pivot: Pivot, y: Quad) -> Quad:
    return _times(pivot.a_inverse, y[0], y[1]) + _times(pivot.b_inverse, y[2], y[3])


@formula
def _subtract_dot(array: Floats, at: int, a: Quad, b: Quad) -> None:
    put(array, at, get(array, at) - a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3])


@formula
def _factor_diagonal(matrix: Floats, node: int) -> Lanes:
    at = DIAGONAL * node
    a_inverse, negative_a = _invert(get(matrix, at), get(matrix, at + 1), get(matrix, at + 2))
    c00, c01, e00 = get(matrix, at + 3), get(matrix, at + 4), get(matrix, at + 5)
    c10, c11, e10, e11 = get4(matrix, at + 6)
    low = _times(a_inverse, c00, c01) + _times(a_inverse, c10, c11)
    b_inverse, negative_b = _invert(
        e00 - low[0] * c00 - low[1] * c01,
        e10 - low[2] * c00 - low[3] * c01,
        e11 - low[2] * c10 - low[3] * c11,
    )
    for k in range(3):
        put(matrix, at + k, a_inverse[k])
        put(matrix, at + 7 + k, b_inverse[k])
    put4(matrix, at + 3, low)
    return negative_a + negative_b


@kernel
def factor(symbolic: SymbolicFactor, matrix: Floats, scaled: Floats, b: Floats) -> Lanes:
    """Returns the number of negative eigenvalues. Does `forward` on b while each column is cached.

    Left-looking: a panel of columns gathers every update from earlier ones while it is cached.
    `scaled` is room for a block from each column of a supernode.
    """
    nodes = len(symbolic.column_start) - 1
    below, update, negative = DIAGONAL * nodes, 0, spread(0.0)
    for j in range(nodes):
        for block in range(symbolic.cleared[j], symbolic.cleared[j + 1]):
            if symbolic.is_fill[block]:
                for k in range(BLOCK):
                    put(matrix, below + BLOCK * block + k, 0.0)
        for entry in range(symbolic.source_start[j], symbolic.source_start[j + 1]):
            update += _update(symbolic, matrix, scaled, symbolic.source[entry], update)
        negative += _factor_diagonal(matrix, j)
        pivot = _pivot(matrix, j)
        for block in range(symbolic.column_start[j], symbolic.column_start[j + 1]):
            for r in range(0, BLOCK, 4):
                at = below + BLOCK * block + r
                _, _, third, fourth = _forward(pivot, get4(matrix, at))
                put(matrix, at + 2, third)
                put(matrix, at + 3, fourth)
        _eliminate(symbolic, matrix, b, j)
    return negative


@formula
def _update(
    symbolic: SymbolicFactor, matrix: Floats, scaled: Floats, block: int, update: int
) -> int:
    """The column of this block's row loses W inv(D) W', summed over the block's supernode.

    Returns how many blocks lie below it. Each column of a supernode is one block longer than the
    next, so the same row is found by counting from the columns' ends.
    """
    below, last = DIAGONAL * (len(symbolic.column_start) - 1), symbolic.column[block]
    rest, width = symbolic.column_start[last + 1] - np.int64(block) - 1, symbolic.width[block]
    for k in range(width):
        column = np.uint32(last - k)
        at = below + BLOCK * (symbolic.column_start[column + 1] - rest - 1)
        pivot = _pivot(matrix, last - k)
        m = (
            _divide(pivot, get4(matrix, at)),
            _divide(pivot, get4(matrix, at + 4)),
            _divide(pivot, get4(matrix, at + 8)),
            _divide(pivot, get4(matrix, at + 12)),
        )
        _update_diagonal(matrix, DIAGONAL * symbolic.row[block], at, m)
        if rest:
            for c in range(4):
                put4(scaled, BLOCK * k + 4 * c, (m[0][c], m[1][c], m[2][c], m[3][c]))
    for other in range(rest if width else 0):
        target = below + BLOCK * symbolic.target[np.uint64(update + other)]
        t0, t1 = get4(matrix, target), get4(matrix, target + 4)
        t2, t3 = get4(matrix, target + 8), get4(matrix, target + 12)
        for k in range(width):
            at = below + BLOCK * (symbolic.column_start[np.uint32(last + 1 - k)] - rest + other)
            for c in range(4):
                row = get4(scaled, BLOCK * k + 4 * c)
                t0 = plus_times(t0, -get(matrix, at + c), row)
                t1 = plus_times(t1, -get(matrix, at + 4 + c), row)
                t2 = plus_times(t2, -get(matrix, at + 8 + c), row)
                t3 = plus_times(t3, -get(matrix, at + 12 + c), row)
        put4(matrix, target, t0)
        put4(matrix, target + 4, t1)
        put4(matrix, target + 8, t2)
        put4(matrix, target + 12, t3)
    return int(rest)


@formula
def _update_diagonal(matrix: Floats, at: int, w: int, m: tuple[Quad, Quad, Quad, Quad]) -> None:
    """The lower triangle loses W m'."""
    _subtract_dot(matrix, at, get4(matrix, w), m[0])
    row = get4(matrix, w + 4)
    _subtract_dot(matrix, at + 1, row, m[0])
    _subtract_dot(matrix, at + 2, row, m[1])
    row = get4(matrix, w + 8)
    _subtract_dot(matrix, at + 3, row, m[0])
    _subtract_dot(matrix, at + 4, row, m[1])
    _subtract_dot(matrix, at + 5, row, m[2])
    row = get4(matrix, w + 12)
    _subtract_dot(matrix, at + 6, row, m[0])
    _subtract_dot(matrix, at + 7, row, m[1])
    _subtract_dot(matrix, at + 8, row, m[2])
    _subtract_dot(matrix, at + 9, row, m[3])


@formula
def _eliminate(symbolic: SymbolicFactor, matrix: Floats, b: Floats, j: int) -> None:
    below, pivot = DIAGONAL * (len(symbolic.column_start) - 1), _pivot(matrix, j)
    y = _forward(pivot, get4(b, 4 * j))
    put4(b, 4 * j, y)
    scaled = _divide(pivot, y)
    for block in range(symbolic.column_start[j], symbolic.column_start[j + 1]):
        at, i = below + BLOCK * block, 4 * symbolic.row[block]
        for r in range(4):
            _subtract_dot(b, i + r, get4(matrix, at + 4 * r), scaled)


@kernel
def forward(symbolic: SymbolicFactor, matrix: Floats, b: Floats) -> None:
    """Forward substitution, on the first four rows per node of b."""
    for j in range(len(symbolic.column_start) - 1):
        _eliminate(symbolic, matrix, b, j)


@kernel
def backward(symbolic: SymbolicFactor, matrix: Floats, b: Floats) -> None:
    """Back substitution, which leaves the solution in b."""
    nodes = len(symbolic.column_start) - 1
    below = DIAGONAL * nodes
    for j in range(nodes - 1, -1, -1):
        y = get4(b, 4 * j)
        first, last = np.int64(symbolic.column_start[j]), np.int64(symbolic.column_start[j + 1])
        # Downwards throughout, which the prefetcher follows.
        for block in range(last - 1, first - 1, -1):
            at, i = below + BLOCK * block, 4 * symbolic.row[np.uint64(block)]
            for r in range(3, -1, -1):
                y = plus_times(y, -get(b, i + r), get4(matrix, at + 4 * r))
        pivot = _pivot(matrix, j)
        put4(b, 4 * j, _backward(pivot, _divide(pivot, y)))
