"""MATLAB's rules for joining, indexing and assigning to matrices."""

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.values import (
    MAX_NUMBERS,
    Allowance,
    Grid,
    Matrix,
    Value,
    as_cell,
    numbers,
    shape_of,
)

Subscript = Value | None  # None is the bare colon


def stack(parts: list[Value], axis: int, allowance: Allowance) -> Value:
    """`[a; b]` along axis 0, and `[a, b]` along axis 1."""
    parts = [part for part in parts if not isinstance(part, Matrix) or part.data.size]
    if len(parts) < 2:
        return parts[0] if parts else Matrix(np.zeros((0, 0)))
    texts = [part for part in parts if isinstance(part, str)]
    if axis == 1 and len(texts) == len(parts):
        allowance.spend(sum(map(len, texts)))
        return "".join(texts)
    if len(texts) == len(parts) or any(isinstance(p, Matrix) and p.is_cell for p in parts):
        blocks = [as_cell(part) for part in parts]
    else:
        blocks = [part if isinstance(part, Matrix) else Matrix(numbers(part)) for part in parts]
    if len({block.data.shape[1 - axis] for block in blocks}) > 1:
        shapes = " and ".join(list(dict.fromkeys(shape_of(block.data) for block in blocks))[:4])
        raise InputError(
            f"Parts of {shapes} cannot be joined.",
            f"Give them the same number of {'rows' if axis else 'columns'}.",
        )
    allowance.spend(sum(block.data.size for block in blocks))
    lines = blocks[0].lines if axis else np.concatenate([block.row_lines() for block in blocks])
    return Matrix(np.concatenate([block.data for block in blocks], axis), lines)


def select(matrix: Matrix, subscripts: list[Subscript], allowance: Allowance) -> Matrix:
    """`matrix(rows, columns)` or `matrix(places)`."""
    data = matrix.data
    positions = _positions(data, subscripts, allowance)
    _check_within(data, positions)
    if len(positions) == 2:
        return Matrix(data[np.ix_(*positions)], matrix.row_lines()[positions[0]])
    picked, index = data.T.flat[positions[0]], subscripts[0]
    if not isinstance(index, Matrix):
        return Matrix(picked[:, None])
    if 1 in data.shape and data.size > 1 and 1 in index.data.shape:
        return Matrix(picked[None] if len(data) == 1 else picked[:, None])
    if index.data.dtype == bool:
        return Matrix(picked[None] if len(index.data) == 1 else picked[:, None])
    return Matrix(picked.reshape(index.data.shape, order="F"))


def assign(
    matrix: Matrix, subscripts: list[Subscript], value: Value, allowance: Allowance
) -> Matrix:
    """`matrix(subscripts) = value`, in place unless the matrix has to grow or change type."""
    if matrix.is_cell or (not matrix.data.size and isinstance(value, Matrix) and value.is_cell):
        new, kind = as_cell(value).data, np.dtype(object)
    else:
        new = value.data if isinstance(value, Matrix) and not value.is_cell else numbers(value)
        kind = matrix.data.dtype if matrix.data.size else new.dtype
    # A colon takes its length from the right-hand side while the matrix has none.
    unshaped = matrix.data.shape == (0, 0) and len(subscripts) == 2
    positions = _positions(new if unshaped else matrix.data, subscripts, allowance)
    counts = tuple(map(len, positions))
    if len(counts) == 2:
        fits = [n for n in counts if n != 1] == [n for n in new.shape if n != 1]
    else:
        fits = new.size == counts[0]
    if new.size != 1 and not fits and (new.size or all(counts)):
        raise InputError(
            f"{shape_of(new)} values do not fit {'×'.join(map(str, counts))} places.",
            "Make the two sides the same size.",
        )
    if not all(counts):
        return matrix
    matrix = _grown(matrix, positions, kind, allowance)
    if len(counts) == 1:
        matrix.data.T.flat[positions[0]] = new.ravel("F")
    else:
        matrix.data[np.ix_(*positions)] = new if new.size == 1 else new.reshape(counts)
    return matrix


def delete(matrix: Matrix, subscripts: list[Subscript], allowance: Allowance) -> Matrix:
    """`matrix(subscripts) = []`."""
    data = matrix.data
    positions = _positions(data, subscripts, allowance)
    _check_within(data, positions)
    allowance.spend(data.size)
    if len(subscripts) == 2 and subscripts[1] is None:
        axis, gone = 0, positions[0]
    elif len(subscripts) == 2 and subscripts[0] is None:
        axis, gone = 1, positions[1]
    elif len(subscripts) == 1 and 1 in data.shape:
        axis, gone = int(len(data) == 1), positions[0]
    else:
        raise InputError("Only whole rows or columns can be deleted.", "Write (rows, :) = [].")
    lines = matrix.lines if axis else np.delete(matrix.row_lines(), gone)
    return Matrix(np.delete(data, gone, axis), lines)


def extents(data: Grid, subscripts: int) -> tuple[int, ...]:
    """What `end` means in each subscript."""
    if subscripts not in (1, 2):
        raise InputError(f"A table takes one or two subscripts, not {subscripts}.")
    return data.shape if subscripts == 2 else (data.size,)


def _positions(data: Grid, subscripts: list[Subscript], allowance: Allowance) -> list[Ints]:
    positions = []
    for subscript, extent in zip(subscripts, extents(data, len(subscripts)), strict=True):
        if subscript is None:
            positions.append(np.arange(extent))
            continue
        index = numbers(subscript).ravel("F")
        if isinstance(subscript, Matrix) and subscript.data.dtype == bool:
            index = np.flatnonzero(index) + 1.0
        if not ((index >= 1) & (index <= MAX_NUMBERS) & (index == index.round())).all():
            raise InputError(f"Subscripts must be whole numbers from 1 to {MAX_NUMBERS:,}.")
        positions.append(index.astype(np.int64) - 1)
        allowance.spend(len(index))
    allowance.spend(np.prod([max(len(along), 1) for along in positions], dtype=float))
    return positions


def _check_within(data: Grid, positions: list[Ints]) -> None:
    for along, extent in zip(positions, extents(data, len(positions)), strict=True):
        if (last := along.max(initial=-1) + 1) > extent:
            raise InputError(f"Subscript {last} is past the end of a {shape_of(data)} table.")


def _grown(matrix: Matrix, positions: list[Ints], kind: np.dtype, allowance: Allowance) -> Matrix:
    rows, columns = matrix.data.shape
    needed = [int(along.max()) + 1 for along in positions]
    if len(needed) == 2:
        shape = (max(rows, needed[0]), max(columns, needed[1]))
    elif rows <= 1:
        shape = (1, max(columns, needed[0]))
    elif columns == 1:
        shape = (max(rows, needed[0]), 1)
    else:
        _check_within(matrix.data, positions)
        shape = (rows, columns)
    if shape == (rows, columns) and kind == matrix.data.dtype:
        return matrix
    allowance.spend(shape[0] * shape[1])
    data = np.full(shape, "", object) if kind.hasobject else np.zeros(shape, kind)
    data[:rows, :columns] = matrix.data
    return Matrix(data, np.pad(matrix.row_lines(), (0, shape[0] - rows)))
