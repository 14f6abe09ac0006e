"""Finds a user's file, or the bundled sample that goes by that name."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from lumina_engine.bundled import bundled
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded

CASE_SUFFIXES = (".m", ".mat", ".raw", ".rawx", ".json", ".aux", ".epc")


def sample_cases() -> dict[str, Path]:
    """Short name (`case118`) to file, smallest grid first."""
    return _samples("*.m")


def sample_sweeps() -> dict[str, Path]:
    """Short name (`case118_year`) to file."""
    return _samples("*.csv") | _samples("*.parquet")


def find_case(name: Path | str) -> Path:
    return _find(name, sample_cases(), CASE_SUFFIXES, "case")


def find_sweep(name: Path | str) -> Path:
    return _find(name, sample_sweeps(), (".csv", ".parquet", ".xlsx"), "sweep")


def _samples(pattern: str) -> dict[str, Path]:
    found = {
        re.sub(r"^pglib_opf_(case\d+).*", r"\1", path.stem): path
        for path in bundled("sample_cases").glob(pattern)
    }
    return dict(sorted(found.items(), key=lambda item: (_bus_count(item[0]), item[0])))


def _bus_count(name: str) -> int:
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 0


def _find(name: Path | str, samples: dict[str, Path], suffixes: Sequence[str], kind: str) -> Path:
    """A real file always wins, also when its suffix was left off, as MATPOWER allows."""
    path = expanded(name)
    try:
        for candidate in (path, *(Path(f"{path}{suffix}") for suffix in suffixes)):
            if candidate.exists() and not candidate.is_dir():
                return candidate
    except OSError as error:
        raise InputError(f"Cannot open this {kind}: {error.strerror}.", file=path) from error
    for short, sample in samples.items():
        stems = (short, sample.stem, sample.stem.removeprefix("pglib_opf_"))
        if str(name).lower() in {stem + end for stem in stems for end in ("", sample.suffix)}:
            return sample
    if path.is_dir():
        raise InputError(f"This is a folder, not a {kind} file.", "Name a file in it.", path)
    neighbours = [near.name for suffix in suffixes for near in path.parent.glob(f"*{suffix}")]
    close = difflib.get_close_matches(path.name, neighbours, n=1, cutoff=0.8)
    remedy = f"Did you mean {path.with_name(close[0])}?" if close else "Check the path."
    listing = f" The bundled samples are {', '.join(samples)}." if samples else ""
    raise InputError(f"There is no such {kind} file.", remedy + listing, path)
