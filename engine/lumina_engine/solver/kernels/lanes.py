"""A Numba value type of eight doubles: the only module that speaks LLVM.

An array of shape [rows, WIDTH] holds one column per scenario. `get` reads a row as one value, on
which arithmetic acts lane by lane, so no scenario's numbers ever reach another's.
"""

import hashlib
import operator
import re
from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lumina_engine.arrays import Floats

WIDTH = 8
Lanes: TypeAlias = Any
Quad = tuple[Lanes, Lanes, Lanes, Lanes]
Function = TypeVar("Function", bound=Callable[..., Any])

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FUSED = ("contract",)
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _version(path: Path) -> str:
    """A digest of a module's source, and of the kernel modules that it imports."""
    source = path.read_bytes()
    used = re.findall(rb"^from lumina_engine.solver.kernels\.(\w+) ", source, re.MULTILINE)
    versions = (_version(Path(__file__).with_stem(name.decode())) for name in used)
    return hashlib.sha256(source + "".join(versions).encode()).hexdigest()[:12]


def entry(function: Function) -> Function:
    """A kernel that Python calls, cached on disk."""
    # Numba's cache misses edits to callees in other files, but it files entries by this name.
    function.__qualname__ += f"_{_version(Path(function.__code__.co_filename))}"
    return cast(Function, njit(function, cache=True, **_OPTIONS))


def kernel(function: Function) -> Function:
    """A loop that other kernels call."""
    return cast(Function, njit(function, no_cpython_wrapper=True, **_OPTIONS))


def formula(function: Function) -> Function:
    """A few operations, always inlined so that their values stay in registers."""
    return cast(Function, njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def lane_arrays(*rows: int) -> list[Floats]:
    """Cut from one allocation, which a large grid then gets in huge pages."""
    whole, ends = lane_array(sum(rows)), list(accumulate(rows, initial=0))
    return [whole[start:end] for start, end in pairwise(ends)]


def lane_array(rows: int) -> Floats:
    """Zeros, with each row on its own cache line."""
    raw = np.zeros((rows + 1) * WIDTH)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.Constant(_VECTOR, None), scalar, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
    return builder.shuffle_vector(first, first, everywhere)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [args[1]])


@intrinsic
def get(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _lanes(array, types.int64), emit


def _store(accumulate: bool) -> Any:
    @intrinsic
    def store(_: Any, array: Any, row: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            address = _address(context, builder, signature, args)
            new = _widen(context, builder, args[2], signature.args[2])
            if accumulate:
                new = builder.fadd(builder.load(address, align=8), new, flags=_FUSED)
            builder.store(new, address, align=8)

        return types.void(array, types.int64, types.unliteral(value)), emit

    return store


put, add = _store(accumulate=False), _store(accumulate=True)


def _lanewise(build: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return build(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return emit


def _binary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_lanes(a, b), _lanewise(build)))


def _arithmetic(instruction: str, *operators: Any) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))
    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


def _choose(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
# Both give their second argument where either is NaN.
larger = _binary(lambda builder, a, b: _choose(builder, b, a, a, b))
smaller = _binary(lambda builder, a, b: _choose(builder, a, b, a, b))
# if_less(a, b, x, y) is x where a < b, else y.
if_less = intrinsic(lambda _, a, b, x, y: (_lanes(a, b, x, y), _lanewise(_choose)))
spread = intrinsic(lambda _, a: (_lanes(a), _lanewise(lambda _, a: a)))
_negate = intrinsic(lambda _, a: (_lanes(a), _lanewise(lambda b, a: b.fneg(a, flags=_FUSED))))
overload(operator.neg)(lambda a: (lambda a: _negate(a)) if a == _lanes else None)
overload(abs)(lambda a: (lambda a: larger(a, -a)) if a == _lanes else None)


@intrinsic
def any_less(_: Any, a: Any, b: Any) -> Any:
    """Whether a < b in some lane."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, ir.IntType(WIDTH)(0))

    return types.boolean(a, b), _lanewise(build)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum across the lanes, for where they hold the parts of one scenario's vector."""

    def build(builder: Any, a: Any) -> Any:
        for half in (4, 2, 1):
            swap = ir.Constant(
                ir.VectorType(ir.IntType(32), WIDTH), [lane ^ half for lane in range(WIDTH)]
            )
            a = builder.fadd(a, builder.shuffle_vector(a, a, swap))
        return builder.extract_element(a, ir.IntType(32)(0))

    return types.float64(a), _lanewise(build)


@formula
def get4(array: Floats, row: int) -> Quad:
    return get(array, row), get(array, row + 1), get(array, row + 2), get(array, row + 3)


@formula
def put4(array: Floats, row: int, values: Quad) -> None:
    put(array, row, values[0])
    put(array, row + 1, values[1])
    put(array, row + 2, values[2])
    put(array, row + 3, values[3])


@formula
def plus_times(a: Quad, times: Lanes, b: Quad) -> Quad:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2], a[3] + times * b[3]


@formula
def sin_cos(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Taylor series of an eighth of the angle, doubled three times; good to 1e-14."""
    to_integer = 1.5 * 2.0**52
    turns = (angle * (0.5 / np.pi) + to_integer) - to_integer
    x = (angle - turns * (2.0 * np.pi)) * 0.125
    xx, sin, cos = x * x, spread(1.0), spread(1.0)
    for n in range(12, 0, -2):
        sin = 1.0 - sin * (xx * (1.0 / (n * (n + 1))))
        cos = 1.0 - cos * (xx * (1.0 / (n * (n - 1))))
    sin *= x
    for _ in range(3):
        sin, cos = 2.0 * sin * cos, 1.0 - 2.0 * sin * sin
    return sin, cos
