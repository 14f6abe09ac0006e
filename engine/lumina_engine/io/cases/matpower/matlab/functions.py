"""The operators and functions that a case file may use. All of them only compute."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.constants import IDX_DCLINE
from lumina_engine.io.cases.matpower.matlab.statements import excerpt
from lumina_engine.io.cases.matpower.matlab.values import (
    MAX_NUMBERS,
    SAVE_PLAIN,
    Allowance,
    Grid,
    Matrix,
    Struct,
    Value,
    numbers,
    scalar,
    shape_of,
)

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "==": np.equal,
    "~=": np.not_equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_OF_ONE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "log10", "deg2rad", "rad2deg")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "ceil")},
    **{name: getattr(np, name) for name in ("isinf", "isnan", "isfinite")},
    "sind": lambda x: np.sin(np.radians(x)),
    "cosd": lambda x: np.cos(np.radians(x)),
    "tand": lambda x: np.tan(np.radians(x)),
    "fix": np.trunc,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),  # halves go away from zero
    "double": lambda x: x,
    "logical": lambda x: x != 0,
}
_OF_TWO: dict[str, Callable[..., Any]] = {
    "min": np.fmin,
    "max": np.fmax,
    "hypot": np.hypot,
    "mod": lambda x, y: np.where(y == 0, x, np.mod(x, y)),
}
_DOWN_COLUMNS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "min": np.fmin.reduce,
    "max": np.fmax.reduce,
    "any": np.any,
    "all": np.all,
}
_OF_SHAPE: dict[str, Callable[[tuple[int, ...]], Any]] = {
    "size": lambda shape: shape,
    "numel": math.prod,
    "length": lambda shape: max(shape) if all(shape) else 0,
    "isempty": lambda shape: not all(shape),
}
_FILLED = {
    "pi": math.pi,
    **dict.fromkeys(("Inf", "inf"), math.inf),
    **dict.fromkeys(("NaN", "nan"), math.nan),
    "zeros": 0.0,
    "ones": 1.0,
    "true": True,
    "false": False,
}


def operate(operator: str, left: Value, right: Value, allowance: Allowance) -> Matrix:
    a, b = numbers(left), numbers(right)
    if operator == "*" and 1 not in (a.size, b.size):
        if a.shape[1] != b.shape[0]:
            raise InputError(f"{shape_of(a)} cannot be multiplied by {shape_of(b)}.", "Use .*")
        allowance.spend(max(a.size, len(a)) * b.shape[1])
        return Matrix(a @ b)
    if (operator in "/^" and b.size != 1) or (operator == "^" and a.size != 1):
        raise InputError(f"{operator} is read for single numbers only.", f"Use .{operator}")
    return _pairwise(_OPERATORS[operator.lstrip(".")], a, b, allowance)


def span(start: float, step: float, stop: float, allowance: Allowance) -> Matrix:
    """`start:step:stop`."""
    steps = (stop - start) / step if step else -1.0
    count = math.floor(min(steps + 1e-10, MAX_NUMBERS)) + 1 if steps >= 0 else 0
    allowance.spend(count)
    return Matrix.of(start + step * np.arange(count))


def call(name: str, arguments: list[Value], allowance: Allowance) -> Value:
    allowance.spend(sum(each.data.size for each in arguments if isinstance(each, Matrix)))
    match name, arguments:
        case _, [x] if name in _OF_ONE:
            return Matrix.of(_OF_ONE[name](numbers(x)))
        case _, [x, y] if name in _OF_TWO:
            return _pairwise(_OF_TWO[name], numbers(x), numbers(y), allowance)
        case _, [x, *along] if name in _DOWN_COLUMNS and len(along) < 2:
            return _reduce(name, numbers(x), along)
        case _, [Matrix() as x] if name in _OF_SHAPE:
            return Matrix.of(_OF_SHAPE[name](x.data.shape))
        case "size", [Matrix() as x, along]:
            return Matrix.of(x.data.shape[_axis(along)])
        case _ if name in _FILLED:
            return Matrix(np.full(_shape(arguments, allowance), _FILLED[name]))
        case "repmat", [Matrix() as x, *times] if times:
            return Matrix(np.tile(x.data, _shape(times, allowance, each=max(x.data.size, 1))))
        case "find", [x, *most] if len(most) < 2:
            places = np.flatnonzero(numbers(x).T) + 1
            if most:
                places = places[np.arange(len(places)) < scalar(most[0])]
            return Matrix.of(places if len(numbers(x)) == 1 else places[:, None])
        case "ismember", [x, among]:
            return Matrix(np.isin(numbers(x), numbers(among)))
        case "sparse", [*entries, rows, columns] if len(entries) in (0, 3):
            return _sparse(entries, _shape([rows, columns], allowance))
        case "struct", []:
            return Struct()
        case "idx_dcline", []:
            return Struct({key: Matrix.of(column) for key, column in IDX_DCLINE.items()})
        case "toggle_dcline", [Struct() as case, str(state)] if state.lower() == "on":
            return case  # DC lines always count here
    if not arguments:
        raise InputError(
            f"{excerpt(name)} is not defined in this file, and no other file is run.",
            "Type its value, or call define_constants first if it names a column.",
        )
    raise InputError(f"This call of {excerpt(name)} is not one that can be read.", SAVE_PLAIN)


def _pairwise(function: Callable[..., Any], a: Grid, b: Grid, allowance: Allowance) -> Matrix:
    try:
        allowance.spend(math.prod(np.broadcast_shapes(a.shape, b.shape)))
    except ValueError:
        raise InputError(f"The sizes {shape_of(a)} and {shape_of(b)} do not match.") from None
    return Matrix.of(function(a, b))


def _axis(dimension: Value) -> int:
    if scalar(dimension) not in (1, 2):
        raise InputError("A table has dimensions 1 and 2 only.")
    return int(scalar(dimension)) - 1


def _reduce(name: str, data: Grid, along: list[Value]) -> Matrix:
    if not data.size:
        return Matrix.of({"sum": 0.0, "any": False, "all": True}.get(name, np.zeros((0, 0))))
    axis = _axis(along[0]) if along else int(len(data) == 1)
    return Matrix.of(_DOWN_COLUMNS[name](data, axis=axis, keepdims=True))


def _shape(arguments: list[Value], allowance: Allowance, each: int = 1) -> tuple[int, int]:
    sizes = np.concatenate([numbers(size).ravel()[:3] for size in arguments] or [np.ones(1)])
    if len(sizes) not in (1, 2) or (sizes != sizes.round()).any():
        raise InputError("A table's size is one or two whole numbers.")
    rows, columns = float(sizes[0]), float(sizes[-1])
    allowance.spend(max(rows, 1) * max(columns, 1) * each)
    return int(max(rows, 0)), int(max(columns, 0))


def _sparse(entries: list[Value], shape: tuple[int, int]) -> Matrix:
    """What savecase writes for user constraints, read so that they can be refused by name."""
    data = np.zeros(shape)
    if entries:
        rows, columns, values = (numbers(entry).ravel() for entry in entries)
        try:
            places = np.ravel_multi_index((rows.astype(int) - 1, columns.astype(int) - 1), shape)
            np.add.at(data.ravel(), places, values)
        except ValueError:
            raise InputError("The entries of this sparse matrix do not fit it.") from None
    return Matrix(data)
