"""`run.json`: what a run was asked to do, and how its rows are cut into chunks."""

import json
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from lumina_engine import __version__
from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.labels import counted, printable
from lumina_engine.results import migration
from lumina_engine.study.definition import Study
from lumina_engine.study.notes import input_notes
from lumina_engine.study.options import BY_CONTENT, Dispatch, Options

FILE_NAME = "run.json"
_SIGNS_OF_A_RUN = (FILE_NAME, "elements.parquet", "inputs/outages.json")
KIND, FORMAT = "lumina-app run", 2

# A chunk is some seconds of work, whatever the grid: the most that a crash can lose.
_CHUNK_BUS_ROWS, _CHUNK_ROWS = 4_000_000, (128, 32_768)
_OUTAGES_A_SCENARIO = 16  # most outage rows are only a power flow, so many take an OPF's time
_FLOWS_A_ROW = 4  # where every one is, a longer chunk spreads its fixed cost
_RATED_A_SOLVED = 20  # where the model spares most of those flows


@dataclass(frozen=True)
class Record:
    case: str
    case_file: str
    sweep: str
    inputs: tuple[str, ...]  # the names of the files that it was made from
    scenarios: int
    contingencies: int
    hours_per_row: float | None
    options: Options
    dispatch: Dispatch  # the one that was used, whether or not the options name it
    model: str | None
    notes: tuple[str, ...]
    chunk_rows: int
    identity: dict[str, str]  # a digest of each input: a run carries on only with the same ones
    version: str
    created: str
    seconds: float = 0.0  # spent screening, over all attempts
    format: int = FORMAT
    planning: dict[str, Any] | None = None  # a hosting or transfer run's question and chunks

    @classmethod
    def of(cls, study: Study, model: str | None, model_digest: str | None) -> "Record":
        options = study.options
        settings = options.to_json() | dict.fromkeys(BY_CONTENT)
        if study.monitor:
            settings["monitor"] = study.monitor.to_json()
        return cls(
            case=study.case.name,
            case_file=study.case_file.name,
            sweep=study.sweep.name,
            inputs=tuple(dict.fromkeys((study.case_file.name, *study.input_names))),
            scenarios=len(study.sweep),
            contingencies=len(study.contingencies),
            hours_per_row=study.sweep.hours_per_row,
            options=options,
            dispatch=study.dispatch,
            model=model,
            notes=input_notes(study),
            chunk_rows=_chunk_rows(study),
            identity={
                "case": fingerprint(study.case),
                "sweep": study.sweep.digest,
                "outages": _digest([vars(one) for one in study.contingencies]),
                "options": _digest(settings),
                "model": model_digest or "",
                "version of lumina-app": __version__,
            },
            version=__version__,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
        )

    def with_planning(self, planning: dict[str, Any]) -> "Record":
        identity = self.identity | {"question": _digest(planning["question"])}
        return replace(self, planning=planning, identity=identity)

    @property
    def title(self) -> str:
        outages = [counted(self.contingencies, "outage")] if self.contingencies else []
        return printable(" · ".join([self.case, self.sweep, *outages]))

    @property
    def width(self) -> int:
        return 1 + self.contingencies

    @property
    def rows(self) -> int:
        return self.scenarios * self.width

    @property
    def chunks(self) -> int:
        return -(-self.rows // self.chunk_rows)

    @property
    def digest(self) -> str:
        return _digest(self.identity)

    def rows_of(self, chunk: int) -> range:
        return range(chunk * self.chunk_rows, min((chunk + 1) * self.chunk_rows, self.rows))

    def write(self, folder: Path) -> None:
        content = {"kind": KIND, **vars(self), "options": self.options.to_json()}
        with replacing(folder / FILE_NAME) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Record":
        content = _content(folder)
        if content is None and is_run(folder):
            raise _damaged(folder, "it is cut short, or is not JSON")
        if content is None:
            problem = "This is not a run folder." if folder.exists() else "There is no such run."
            raise InputError(problem, "Give the folder that `lumina-app screen` saved.", folder)
        if content.get("format") not in (1, FORMAT):
            raise InputError(
                f"The run has format {content.get('format')}; this version reads up to {FORMAT}.",
                "Upgrade lumina-app, or screen again into another folder.",
                folder,
            )
        try:
            if content["format"] == 1:
                content = migration.record_of_format_1(content)
            content["options"] = Options.from_json(content["options"])
            content |= {name: tuple(content[name]) for name in ("inputs", "notes")}
            return cls(
                **{one.name: content[one.name] for one in fields(cls) if one.name in content}
            )
        except (KeyError, TypeError, ValueError) as error:
            raise _damaged(folder, str(error)) from None


def is_run(folder: str | Path) -> bool:
    """Also one whose record is damaged, if the other things that only a run has are there."""
    folder = Path(folder)
    with suppress(OSError):
        if all((folder / name).is_file() for name in _SIGNS_OF_A_RUN):
            return True
    return _content(folder) is not None


def _damaged(folder: Path, how: str) -> InputError:
    problem = f"The run's record is damaged ({how})."
    return InputError(problem, "Screen again with --overwrite.", folder / FILE_NAME)


def _chunk_rows(study: Study) -> int:
    """Whole scenarios, unless one is several chunks' worth."""
    (fewest, most), options = _CHUNK_ROWS, study.options
    bus_rows = _CHUNK_BUS_ROWS * (_OUTAGES_A_SCENARIO if study.contingencies else 1)
    if study.contingencies and not options.redispatch:
        most *= _FLOWS_A_ROW
        bus_rows *= 1 if options.confirm == "all" else _RATED_A_SOLVED
    rows = min(max(bus_rows // len(study.case.buses), fewest), most)
    return rows if study.width > 4 * rows else max(rows // study.width, 1) * study.width


def _content(folder: Path) -> dict[str, Any] | None:
    try:
        content = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) and content.get("kind") == KIND else None


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
