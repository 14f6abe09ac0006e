"""The run folder: where each thing lies, and who may write there.

run.json          the record
inputs/           the case file as given, the sweep and the contingencies
elements.parquet  the elements' names; written last of the inputs
limits/, relief/, actions/, curtailment/, audits/, checksums/, scenarios/
                  a file a chunk; the one in scenarios/ commits it
scenarios/*.partial  marks a chunk that holds only the rows solved before a stop
capacity/         a hosting or transfer run's answers, a file a chunk
verification.parquet
"""

import io
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import polars as pl
from filelock import FileLock, Timeout

from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.folders import user_folder
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.cases.storage import as_version_1, network_bytes, network_from_bytes
from lumina_engine.io.sweeps.storage import open_sweep, save_sweep
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.model import Network
from lumina_engine.results.record import FORMAT, Record, is_run
from lumina_engine.scenarios.monitor import Monitor
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.study.definition import CaseFile, Study
from lumina_engine.study.tables import Tables

Part = TypeVar("Part")

ELEMENTS, VERIFICATION = "elements.parquet", "verification.parquet"
CAPACITY = "capacity"
_NETWORK, _MONITOR = "network.npz", "monitor.json"
_CHECKSUMS = "checksums"
_LOCK = ".screening.lock"
# In the order of removal, so that a crash part-way leaves an empty run rather than a broken one.
_CONTENT = (
    VERIFICATION,
    CAPACITY,
    "scenarios",
    "limits",
    "relief",
    "actions",
    "curtailment",
    "audits",
    _CHECKSUMS,
    ELEMENTS,
    "inputs",
)


def chunk_file(folder: Path, table: str, chunk: int) -> Path:
    return (
        folder / table / f"{chunk:06d}.{'json' if table in ('audits', _CHECKSUMS) else 'parquet'}"
    )


def stored_chunks(folder: Path, table: str = "scenarios") -> list[int]:
    files = (folder / table).glob("*.parquet")
    return sorted(int(file.stem) for file in files if file.stem.isdecimal())


def partial_chunks(folder: Path) -> set[int]:
    marked = {mark.stem for mark in (folder / "scenarios").glob("*.partial")}
    return {chunk for chunk in stored_chunks(folder) if f"{chunk:06d}" in marked}


def is_sound(file: Path) -> bool:
    """Parquet itself misses most damage, so a chunk's file is checked against its checksum."""
    try:
        content, checksums = (
            file.read_bytes(),
            file.parent.with_name(_CHECKSUMS) / f"{file.stem}.json",
        )
        if checksums.exists() and file.parent.name in Tables._fields:
            return bool(json.loads(checksums.read_bytes())[file.parent.name] == zlib.crc32(content))
        pl.read_parquet(content)
    except (
        OSError,
        ValueError,
        LookupError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ):
        return False
    return True


def sound_chunks(folder: Path) -> list[int]:
    """Those that need no screening: whole, and undamaged."""
    whole = sorted(set(stored_chunks(folder)) - partial_chunks(folder))
    return [c for c in whole if all(is_sound(chunk_file(folder, t, c)) for t in Tables._fields)]


def default_folder(record: Record) -> Path:
    """An unfinished run of the same inputs if there is one, else a new folder."""
    stem = "".join(c if c.isalnum() else "_" for c in record.case[:48]) + "-" + record.digest[:8]
    folders = (user_folder("runs") / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    return next(folder for folder in folders if _can_take(folder))


@contextmanager
def claimed(folder: Path, record: Record, overwrite: bool) -> Iterator[Record]:
    """Holds the folder for one writer. Yields the record that it has, if the run carries on."""
    if not is_run(folder) and not _is_empty(folder):
        raise InputError(
            "This exists and is not a run folder, so it is left alone.",
            "Give --out a new or empty folder.",
            folder,
        )
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / _LOCK, timeout=0, thread_local=False))
        except Timeout:
            raise InputError(
                "Another process is writing this run.", "Wait, or choose another --out.", folder
            ) from None
        except (PermissionError, NotADirectoryError, FileNotFoundError, FileExistsError) as error:
            raise InputError(
                f"The run cannot be saved here ({error.strerror}).", "Choose another --out.", folder
            ) from None
        if is_run(folder) and not overwrite:
            record = _same_as(Record.read(folder), record, folder)
        else:
            _clear(folder)
            record.write(folder)
        for table in (*Tables._fields, CAPACITY):
            for draft in (folder / table).glob(".*.draft"):
                draft.unlink()
        _remember(folder)
        yield record


def save_inputs(folder: Path, study: Study, names: pl.DataFrame) -> None:
    if (folder / ELEMENTS).exists():
        return
    inputs = folder / "inputs"
    _write(inputs / "case" / study.case_file.name, study.case_file.content)
    if not study.case_file.gives_the_network:
        _write(inputs / _NETWORK, network_bytes(study.case))
    if study.monitor:
        _write(inputs / _MONITOR, json.dumps(study.monitor.to_json()).encode())
    save_sweep(study.sweep, inputs)
    outages = [one.to_json() for one in study.contingencies]
    _write(inputs / "outages.json", json.dumps(outages).encode())
    save_table(folder / ELEMENTS, names)


def open_inputs(folder: Path, record: Record) -> Study:
    inputs = folder / "inputs"
    path = inputs / "case" / Path(record.case_file).name
    if not (folder / ELEMENTS).exists() or not path.exists():
        raise InputError("The run's inputs are missing.", "Screen again with --overwrite.", folder)
    case = _stored_case(inputs, path, record)
    sweep = open_sweep(inputs, case)
    for name, digest in (("case", fingerprint(case)), ("sweep", sweep.digest)):
        if digest != record.identity[name]:
            raise InputError(
                f"The run's copy of the {name} has changed since it was screened.",
                "Screen it again into another folder.",
                inputs,
            )
    contingencies = stored_contingencies(folder)
    monitor = None
    if record.options.monitor:
        monitor = read_part(inputs / _MONITOR, lambda data: Monitor.from_json(json.loads(data)))
    is_approximate = path.suffix.lower() == ".m" and (inputs / _NETWORK).exists()
    source = CaseFile(path.name, path.read_bytes(), is_approximate)
    return Study(case, source, sweep, contingencies, record.options, monitor, record.inputs)


def stored_contingencies(folder: Path) -> tuple[Contingency, ...]:
    path = folder / "inputs" / "outages.json"
    return read_part(path, lambda data: tuple(map(Contingency.from_json, json.loads(data))))


def read_part(path: Path, decode: Callable[[bytes], Part]) -> Part:
    try:
        return decode(path.read_bytes())
    except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile, zlib.error):
        raise damaged(path) from None


def damaged(file: Path) -> InputError:
    is_chunk = file.parent.name in Tables._fields
    if is_chunk and _is_being_written(file.parents[1]):
        return InputError("A screening is replacing this part of the run.", "Try again.", file)
    again = "Screen again with the same --out." if is_chunk else "Screen again with --overwrite."
    return InputError("This part of the run is missing or damaged.", again, file)


def _is_being_written(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:  # a folder that is read-only has no writer
        return isinstance(error, Timeout)


def _stored_case(inputs: Path, path: Path, record: Record) -> Network:
    if (inputs / _NETWORK).exists():
        return read_part(inputs / _NETWORK, network_from_bytes)
    case = read_case(path)
    return as_version_1(case) if was_read_as_version_1(inputs.parent, record) else case


def was_read_as_version_1(folder: Path, record: Record) -> bool:
    """Whether release 0.1 dropped limits from this run's `.mat` file of loose variables."""
    path = folder / "inputs" / "case" / Path(record.case_file).name
    if record.format != 1 or path.suffix.lower() != ".mat" or not path.exists():
        return False
    return fingerprint(read_case(path)) != record.identity["case"]


def save_chunk(
    folder: Path, chunk: int, tables: Tables, audit: dict[str, Any] | None, whole: bool = True
) -> None:
    commit = chunk_file(folder, "scenarios", chunk)
    commit.unlink(missing_ok=True)  # of a partial or damaged chunk
    if whole:
        commit.with_suffix(".partial").unlink(missing_ok=True)
    else:
        _write(commit.with_suffix(".partial"), b"")
    if audit is not None:
        _write(chunk_file(folder, "audits", chunk), json.dumps(audit).encode())
    contents = {name: _parquet(table) for name, table in tables._asdict().items()}
    checksums = {name: zlib.crc32(content) for name, content in contents.items()}
    _write(chunk_file(folder, _CHECKSUMS, chunk), json.dumps(checksums).encode())
    for name in sorted(contents, key=lambda name: name == "scenarios"):
        _write(chunk_file(folder, name, chunk), contents[name])


def save_table(path: Path, table: pl.DataFrame) -> None:
    _write(path, _parquet(table))


def _parquet(table: pl.DataFrame) -> bytes:
    """In memory first, so that a full disk is Python's own OSError."""
    content = io.BytesIO()
    table.write_parquet(content, compression="zstd", compression_level=1)
    return content.getvalue()


def known_folders() -> list[Path]:
    """The user's own runs, and those saved elsewhere."""
    home = user_folder("runs")
    folders = list(home.glob("*"))
    for pointer in (home / "elsewhere").glob("*.json"):
        with suppress(InputError):
            folders.append(read_part(pointer, lambda data: Path(json.loads(data))))
    return folders


def _remember(folder: Path) -> None:
    home, place = user_folder("runs"), folder.resolve()
    if place.parent != home.resolve():
        pointer = json.dumps(str(place)).encode()
        with suppress(OSError):  # a run on a cluster need not have a home to write to
            _write(home / "elsewhere" / f"{sha256(pointer).hexdigest()[:16]}.json", pointer)


def _same_as(stored: Record, wanted: Record, folder: Path) -> Record:
    if stored.format != wanted.format:
        raise InputError(
            f"This holds a run of lumina-app {stored.version}, which opens but cannot carry on.",
            "Choose another --out, or replace it with --overwrite.",
            folder,
        )
    names = wanted.identity | stored.identity
    changed = [name for name in names if stored.identity.get(name) != wanted.identity.get(name)]
    if "options" in changed:
        options = ", ".join(stored.options.differences(wanted.options))
        changed[changed.index("options")] = f"options ({options})"
    if changed:
        raise InputError(
            f"This holds another run: it differs in its {' and '.join(changed)}.",
            "Choose another --out, or replace it with --overwrite.",
            folder,
        )
    return stored


def _can_take(folder: Path) -> bool:
    with suppress(InputError):
        record = Record.read(folder)
        if record.planning:
            return len(stored_chunks(folder, CAPACITY)) < record.planning["chunks"]
        whole = len(stored_chunks(folder)) - len(partial_chunks(folder))
        return record.format == FORMAT and whole < record.chunks
    return _is_empty(folder)


def _is_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(entry.name == _LOCK or entry.match(".*.draft") for entry in folder.iterdir())


def _clear(folder: Path) -> None:
    """Removes only what a run writes: an export or a note kept beside it stays."""
    for path in (folder / name for name in _CONTENT):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
        with draft.open("r+b") as file:  # or a power cut could leave the name without the content
            os.fsync(file.fileno())
