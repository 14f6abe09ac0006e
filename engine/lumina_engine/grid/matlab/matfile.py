"""Reads MATLAB's binary files into the values that a script would give."""

import io
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.sparse import issparse

from lumina_engine.errors import InputError
from lumina_engine.grid.matlab.values import MAX_NESTING, Matrix, Struct, Value
from lumina_engine.grid.text import read_bytes

MAX_UNPACKED_MB = 512

_HEADER_BYTES, _COMPRESSED = 128, 15
_SAVE_AGAIN = "Save it from MATLAB or Octave with save('case.mat', 'mpc', '-v7')."
_OPAQUE = "?"  # stands for what no case needs, such as a function handle or a solved model


def read_mat(path: Path) -> Struct:
    data = read_bytes(path)
    if data.startswith(b"MATLAB 7.3"):
        raise InputError("This is a version 7.3 MAT-file, which is HDF5.", _SAVE_AGAIN, path)
    try:
        if _unpacked_bytes(data) > MAX_UNPACKED_MB * 2**20:
            raise InputError(f"It unpacks to over {MAX_UNPACKED_MB} MB.", _SAVE_AGAIN, path)
        with warnings.catch_warnings(action="ignore"):
            variables = loadmat(io.BytesIO(data))
    except InputError:
        raise
    except Exception as error:  # SciPy raises a dozen kinds for a damaged file
        raise InputError("This is not a readable MAT-file.", _SAVE_AGAIN, path) from error
    return Struct({name: _value(v, 0) for name, v in variables.items() if name[:1] != "_"})


def _unpacked_bytes(data: bytes) -> int:
    """Each compressed variable states its size in its first eight bytes."""
    if 0 in data[:4]:  # version 4, which has no compression
        return len(data)
    tag = struct.Struct("<II" if data[126:128] == b"IM" else ">II")
    at, total = _HEADER_BYTES, 0
    while at + tag.size <= len(data):
        kind, size = tag.unpack_from(data, at)
        at += tag.size
        if kind == _COMPRESSED:
            start = zlib.decompressobj().decompress(data[at : at + 4096], tag.size)
            total += tag.unpack(start)[1]
        at += size
    return total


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
