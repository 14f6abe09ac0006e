"""The program that `matfile` starts: a MAT-file on stdin, its variables pickled on stdout."""

import io
import pickle
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.sparse import issparse

from lumina_engine.io.cases.matpower.matlab.values import MAX_NESTING, Matrix, Struct, Value

_MOST_MEMORY = 4 * 2**30
_OPAQUE = "?"  # stands for what no case needs, such as a function handle or a solved model


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    variables = loadmat(io.BytesIO(sys.stdin.buffer.read()))
    values = {name: _value(item, 0) for name, item in variables.items() if name[:1] != "_"}
    pickle.dump(Struct(values), sys.stdout.buffer)


def _value(item: Any, depth: int) -> Value:
    if issparse(item):
        return Matrix.of(item.data)  # only user constraints are sparse, and any entry refuses them
    if type(item) is not np.ndarray or item.ndim > 2 or depth > MAX_NESTING:
        return _OPAQUE
    if not item.size:
        return Matrix(np.zeros((0, 0)))
    if item.dtype.names:
        record = item.flat[0]
        fields = {name: _value(record[name], depth + 1) for name in item.dtype.names}
        return Struct(fields) if item.size == 1 else _OPAQUE
    if item.dtype.kind == "U":
        return str(item.item()) if item.size == 1 else Matrix(item.astype(object).reshape(-1, 1))
    if item.dtype.kind == "O":
        return Matrix(np.atleast_2d(np.vectorize(_cell, otypes=[object])(item)))
    if item.dtype.kind == "c" and item.imag.any():
        return _OPAQUE
    return Matrix.of(item.real)


def _cell(item: Any) -> str | float:
    if type(item) is not np.ndarray or item.size != 1 or item.dtype.kind not in "Uiuf":
        return ""
    return str(item.item()) if item.dtype.kind == "U" else float(item.item())


if __name__ == "__main__":
    main()
