"""Reads MATLAB's binary files into the values that a script would give."""

import pickle
import struct
import subprocess
import zlib
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.octave import read_octave_text
from lumina_engine.io.cases.matpower.matlab.values import Struct
from lumina_engine.io.text import read_bytes, read_text
from lumina_engine.processes import child_environment, module_command

MAX_UNPACKED_MB = 512
MAX_SECONDS = 60

_HEADER_BYTES, _COMPRESSED = 128, 15
_SAVE_AGAIN = "Save it from MATLAB or Octave with save('case.mat', 'mpc', '-v7')."


def read_mat(path: Path) -> Struct:
    data = read_bytes(path)
    if data.startswith(b"MATLAB 7.3"):
        raise InputError("This is a version 7.3 MAT-file, which is HDF5.", _SAVE_AGAIN, path)
    try:
        if data.startswith(b"# Created by Octave"):
            return read_octave_text(read_text(path))
        if _unpacked_bytes(data) > MAX_UNPACKED_MB * 2**20:
            raise InputError(f"It unpacks to over {MAX_UNPACKED_MB} MB.", _SAVE_AGAIN, path)
        return _unpack_apart(data)
    except (subprocess.SubprocessError, struct.error, zlib.error, ValueError) as error:
        raise InputError("This is not a readable MAT-file.", _SAVE_AGAIN, path) from error


def _unpack_apart(data: bytes) -> Struct:
    """In a process of its own, because a damaged file can crash or hang SciPy's reader."""
    child = subprocess.run(
        module_command(f"{__package__}.unpack"),
        input=data,
        capture_output=True,
        check=True,
        timeout=MAX_SECONDS,
        env=child_environment(),
    )
    variables: Struct = pickle.loads(child.stdout)
    return variables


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
