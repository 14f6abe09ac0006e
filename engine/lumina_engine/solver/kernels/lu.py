"""Sparse LU of a matrix of 2x2 blocks with a symmetric pattern, in place and in a fixed order.

    A = L U,   with identity blocks on the diagonal of L

The matrix holds the diagonal blocks, then those below them, then their mirror images above, each
row by row. A factor keeps the inverses of U's diagonal blocks. It is [entry, lane], or [entry]
where all the lanes share it.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import Lanes, Quad, add, formula, get, kernel, put, put4
from lumina_engine.solver.kernels.program import SymbolicFactor


def _element(matrix: Floats, at: int) -> Lanes:
    raise NotImplementedError("Only kernels can call this.")


@overload(_element, jit_options={"forceinline": True})
def _compiled_element(matrix: Any, at: Any) -> Any:
    def shared(matrix: Any, at: Any) -> Any:
        return matrix[at]

    def of_each_lane(matrix: Any, at: Any) -> Any:
        return get(matrix, at)

    return shared if matrix.ndim == 1 else of_each_lane


@formula
def block(matrix: Floats, at: int) -> Quad:
    return (
        _element(matrix, at),
        _element(matrix, at + 1),
        _element(matrix, at + 2),
        _element(matrix, at + 3),
    )


@formula
def triangles(symbolic: SymbolicFactor) -> tuple[int, int]:
    """Where the blocks below the diagonal start, and those above it."""
    lower = 4 * (len(symbolic.column_start) - 1)
    return lower, lower + 4 * len(symbolic.row)


@formula
def add_block(matrix: Floats, at: int, values: Quad) -> None:
    add(matrix, at, values[0])
    add(matrix, at + 1, values[1])
    add(matrix, at + 2, values[2])
    add(matrix, at + 3, values[3])


@formula
def _product(a: Quad, b: Quad) -> Quad:
    return (
        a[0] * b[0] + a[1] * b[2],
        a[0] * b[1] + a[1] * b[3],
        a[2] * b[0] + a[3] * b[2],
        a[2] * b[1] + a[3] * b[3],
    )


@formula
def subtract_times(b: Floats, at: int, m: Quad, x: Lanes, y: Lanes) -> None:
    """Two rows of `b` lose m [x; y]."""
    put(b, at, get(b, at) - m[0] * x - m[1] * y)
    put(b, at + 1, get(b, at + 1) - m[2] * x - m[3] * y)


@formula
def _subtract_product(matrix: Floats, at: int, a: Quad, b: Quad) -> None:
    transposed = b[0], b[2], b[1], b[3]
    subtract_times(matrix, at, transposed, a[0], a[1])
    subtract_times(matrix, at + 2, transposed, a[2], a[3])


@kernel
def factor(symbolic: SymbolicFactor, matrix: Floats) -> None:
    """Left-looking, by the same schedule as the LDL' factorisation."""
    lower, upper = triangles(symbolic)
    update = 0
    for j in range(len(symbolic.column_start) - 1):
        for entry in range(symbolic.source_start[j], symbolic.source_start[j + 1]):
            source = symbolic.source[entry]
            left, top = block(matrix, lower + 4 * source), block(matrix, upper + 4 * source)
            _subtract_product(matrix, 4 * symbolic.row[source], left, top)
            for other in range(source + 1, symbolic.column_start[symbolic.column[source] + 1]):
                target = 4 * symbolic.target[update]
                _subtract_product(matrix, lower + target, block(matrix, lower + 4 * other), top)
                _subtract_product(matrix, upper + target, left, block(matrix, upper + 4 * other))
                update += 1
        a, b, c, d = block(matrix, 4 * j)
        scale = 1.0 / (a * d - b * c)
        inverse = d * scale, -b * scale, -c * scale, a * scale
        put4(matrix, 4 * j, inverse)
        for below in range(symbolic.column_start[j], symbolic.column_start[j + 1]):
            put4(matrix, lower + 4 * below, _product(block(matrix, lower + 4 * below), inverse))


@formula
def eliminate(symbolic: SymbolicFactor, factors: Floats, b: Floats, j: int) -> None:
    """Node j's step of solving L y = b."""
    lower, x, y = triangles(symbolic)[0], get(b, 2 * j), get(b, 2 * j + 1)
    for below in range(symbolic.column_start[j], symbolic.column_start[j + 1]):
        subtract_times(b, 2 * symbolic.row[below], block(factors, lower + 4 * below), x, y)


@formula
def eliminate_transposed(symbolic: SymbolicFactor, factors: Floats, b: Floats, j: int) -> None:
    """Node j's step of solving U' y = b."""
    upper, m = triangles(symbolic)[1], block(factors, 4 * j)
    first, second = get(b, 2 * j), get(b, 2 * j + 1)
    x, y = m[0] * first + m[2] * second, m[1] * first + m[3] * second
    put(b, 2 * j, x)
    put(b, 2 * j + 1, y)
    for right in range(symbolic.column_start[j], symbolic.column_start[j + 1]):
        m = block(factors, upper + 4 * right)
        subtract_times(b, 2 * symbolic.row[right], (m[0], m[2], m[1], m[3]), x, y)


@kernel
def forward(symbolic: SymbolicFactor, factors: Floats, b: Floats) -> None:
    """Overwrites b with inv(L) b."""
    for j in range(len(symbolic.column_start) - 1):
        eliminate(symbolic, factors, b, j)


@kernel
def backward(symbolic: SymbolicFactor, factors: Floats, b: Floats) -> None:
    """Overwrites b with inv(U) b."""
    upper = triangles(symbolic)[1]
    for j in range(len(symbolic.column_start) - 2, -1, -1):
        x, y = get(b, 2 * j), get(b, 2 * j + 1)
        first, last = np.int64(symbolic.column_start[j]), np.int64(symbolic.column_start[j + 1])
        for right in range(last - 1, first - 1, -1):
            m, i = block(factors, upper + 4 * right), 2 * symbolic.row[right]
            angle, magnitude = get(b, i), get(b, i + 1)
            x, y = x - (m[0] * angle + m[1] * magnitude), y - (m[2] * angle + m[3] * magnitude)
        m = block(factors, 4 * j)
        put(b, 2 * j, m[0] * x + m[1] * y)
        put(b, 2 * j + 1, m[2] * x + m[3] * y)
