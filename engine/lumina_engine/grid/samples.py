"""Finds a user's file, or the bundled sample that goes by that name."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from lumina_engine.bundled import bundled
from lumina_engine.errors import InputError


def sample_cases() -> dict[str, Path]:
    """Short name (`case118`) to file, smallest grid first."""
    return _samples("*.m")


def sample_sweeps() -> dict[str, Path]:
    """Short name (`case118_year`) to file."""
    return _samples("*.csv") | _samples("*.parquet")


def find_case(name: Path | str) -> Path:
    return _find(Path(name), sample_cases(), (".m", ".mat"), "case")


def find_sweep(name: Path | str) -> Path:
    return _find(Path(name), sample_sweeps(), (".csv", ".parquet", ".xlsx"), "sweep")


def _samples(pattern: str) -> dict[str, Path]:
    found = {
        re.sub(r"^pglib_opf_(case\d+).*", r"\1", path.stem): path
        for path in bundled("sample_cases").glob(pattern)
    }
    return dict(sorted(found.items(), key=lambda item: (_bus_count(item[0]), item[0])))


def _bus_count(name: str) -> int:
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 0


def _find(path: Path, samples: dict[str, Path], suffixes: Sequence[str], kind: str) -> Path:
    """A real file always wins, also when its suffix was left off, as MATPOWER allows."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on `~draft.m`)
    for candidate in (str(path), *(f"{path}{suffix}" for suffix in suffixes)):
        if os.path.exists(candidate) and not os.path.isdir(candidate):  # noqa: PTH110, PTH112
            return Path(candidate)
    if len(path.parts) == 1:
        for short, sample in samples.items():
            stems = (short, sample.stem, sample.stem.removeprefix("pglib_opf_"))
            if path.name.lower() in {s + end for s in stems for end in ("", sample.suffix)}:
                return sample
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"This is a folder, not a {kind} file.", "Name a file in it.", path)
    neighbours = [near.name for suffix in suffixes for near in path.parent.glob(f"*{suffix}")]
    close = difflib.get_close_matches(path.name, neighbours, n=1, cutoff=0.8)
    remedy = f"Did you mean {path.with_name(close[0])}?" if close else "Check the path."
    listing = f" The bundled samples are {', '.join(samples)}." if samples else ""
    raise InputError(f"There is no such {kind} file.", remedy + listing, path)
