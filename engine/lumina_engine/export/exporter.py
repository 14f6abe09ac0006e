"""Writes a run out for others. An export appears whole or not at all."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from errno import EACCES, EEXIST, EINVAL, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM, EROFS
from functools import partial
from pathlib import Path
from typing import BinaryIO, get_args

import polars as pl

from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.export import cases, tables
from lumina_engine.export.formats import (
    DOCUMENT_FORMATS,
    FOLDER,
    FORMATS,
    TABLE_FORMATS,
    AlreadyExists,
    Table,
)
from lumina_engine.export.selection import Progress, Selection
from lumina_engine.folders import expanded
from lumina_engine.io.cases.matpower.writer import function_name
from lumina_engine.network.labels import counted
from lumina_engine.results.comparison import Comparison, compare
from lumina_engine.results.own_files import refuse_inputs
from lumina_engine.results.run import Run
from lumina_engine.results.spreadsheet import csv_text

MAX_CASE_FILES = 100_000
_ONE_CASE = ".m"
_BAD_PLACE = (EACCES, EEXIST, EINVAL, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM, EROFS)

Writer = Callable[[BinaryIO], object]


@dataclass(frozen=True)
class Exported:
    path: Path
    rows: int
    message: str
    notes: tuple[str, ...]  # for whoever reads it; a CSV file has no place for them


def export_run(
    run: Run,
    path: str | Path,
    rows: Iterable[int] | None = None,
    everything: bool = False,
    loads: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    chosen_by: str = "",
    table: Table | None = None,
) -> Exported:
    """The format is the path's suffix; a path with none is a folder of cases.

    The flagged rows go, unless `rows` or `everything` is given; `chosen_by` says what picked
    those rows. With `loads`, it is their loads that go, as a sweep. A `table` of values covers
    every intact row unless told otherwise. Of a hosting or transfer run, the ranking goes unless
    any of these is given. To cancel, raise from `progress`.
    """
    path = expanded(path)
    if table not in (None, *get_args(Table)):
        raise InputError(f"There is no table {table!r}.", f"Use {', '.join(get_args(Table))}.")
    if table and loads:
        raise InputError("--table and --loads each say what is exported.", "Give only one.")
    with _writing(path):
        what = "Loads" if loads else "A table" if table else "A run"
        suffix = _format(path, TABLE_FORMATS if loads or table else (*FORMATS, _ONE_CASE), what)
        refuse_inputs(run, [path])
        _refuse_existing(path, suffix, overwrite)
        is_plain = rows is None and not (everything or loads or table)
        if table == "capacity" or (run.record.planning and is_plain):
            if rows is not None:
                raise InputError("The capacity table has every scenario.", "Leave out --scenario.")
            return _export_capacity(run, path, suffix, bool(table), overwrite)
        if table and rows is None and not everything:
            rows = run.scan().filter(pl.col("outage").is_null()).select("row").collect()["row"]
        selection = Selection(run, rows, everything, progress, chosen_by)
        if table:
            return _export_element_values(selection, table, path, suffix, overwrite)
        return _write(selection, path, suffix, loads, overwrite)


def export_comparison(
    before: Run,
    after: Run,
    path: str | Path,
    overwrite: bool = False,
    comparison: Comparison | None = None,
) -> Exported:
    """A before-and-after report or workbook. `comparison` saves comparing the runs again."""
    from lumina_engine.export.comparison import comparison_document

    path = expanded(path)
    with _writing(path):
        suffix = _format(path, DOCUMENT_FORMATS, "A comparison")
        for run in (before, after):
            refuse_inputs(run, [path])
        _refuse_existing(path, suffix, overwrite)
        comparison = comparison or compare(before, after)
        document = comparison_document(before, after, comparison)
        _write_file(path, overwrite, partial(document.write, suffix))
    return Exported(
        path, comparison.matched, f"Exported the comparison to {path}", comparison.notes
    )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _BAD_PLACE:
            raise
        remedy = "Close it if it is open, or choose another place."
        raise InputError(f"This cannot be written ({error.strerror}).", remedy, path) from None


def _write_file(
    path: Path, overwrite: bool, write: Writer, last: Callable[[], None] | None = None
) -> None:
    """`last` is a last chance to cancel."""
    with replacing(path) as draft:
        with draft.open("wb") as file:
            write(file)
        if last:
            last()
        _refuse_existing(path, path.suffix, overwrite)


def _write(selection: Selection, path: Path, suffix: str, loads: bool, overwrite: bool) -> Exported:
    if not len(selection) and (loads or suffix in (FOLDER, _ONE_CASE)):
        raise InputError("Nothing is flagged, so there is nothing to export.", "Add --all.")
    what, count = selection.scope, len(selection)
    if loads:
        count = len(tables.scenario_indices(selection))
        what = f"the loads of {counted(count, 'scenario')}"
    if suffix == FOLDER:
        _write_folder(selection, path, overwrite)
        what += ", as MATPOWER cases,"
    else:
        write = _loads_writer(selection, suffix) if loads else _writer(selection, path, suffix)
        _write_file(path, overwrite, write, partial(selection.report, len(selection)))
    return Exported(path, count, f"Exported {what} to {path}", selection.notes)


def _export_element_values(
    selection: Selection, table: str, path: Path, suffix: str, overwrite: bool
) -> Exported:
    from lumina_engine.export import element_values

    run = selection.run
    if not len(selection):
        raise InputError("The run has no results yet.", file=run.folder)
    if table == "prices" and run.network.gens.p_cost is None:
        raise InputError("The case has no costs, so there are no prices.", file=run.folder)
    lines = len(selection) * element_values.elements_of(selection, table)
    write = _pieces_writer(table, element_values.in_pieces(selection, table), lines, suffix)
    _write_file(path, overwrite, write, partial(selection.report, len(selection)))
    message = f"Exported the {table} of {counted(len(selection), selection.noun)} to {path}"
    return Exported(path, len(selection), message, selection.notes)


def _export_capacity(
    stored: Run, path: Path, suffix: str, by_scenario: bool, overwrite: bool
) -> Exported:
    from lumina_engine.export import capacity
    from lumina_engine.planning.capacity_run import CapacityRun

    run = CapacityRun(stored.folder)
    if suffix in (FOLDER, _ONE_CASE):
        remedy = "End the name in .html, .xlsx or .csv; or choose rows with --scenario or --all."
        raise InputError("A ranking cannot be exported as cases.", remedy, path)
    what, lines = "the ranking", len(run.question)
    if by_scenario:
        what, lines = "each scenario's capacity", lines * run.record.scenarios
        write = _pieces_writer("capacity", run.by_scenario_in_pieces(), lines, suffix)
    else:
        write = partial(capacity.write_ranking, run, suffix)
    _write_file(path, overwrite, write)
    return Exported(path, lines, f"Exported {what} to {path}", run.notes)


def _pieces_writer(name: str, pieces: Iterator[pl.DataFrame], lines: int, suffix: str) -> Writer:
    if suffix == ".xlsx":
        from lumina_engine.export.workbook import write_sheet

        _check_fits_a_sheet(lines, 1)
        return lambda file: write_sheet(name.capitalize(), pl.concat(pieces), file)
    return partial(tables.write_pieces, pieces, suffix)


def _format(path: Path, known: tuple[str, ...], what: str) -> str:
    suffix = path.suffix.lower()
    if str(path) == "-":
        remedy = "Name a file; `lumina-app screen --format csv` prints the rows."
        raise InputError("An export cannot go to standard output.", remedy)
    if path.is_dir():
        if FOLDER not in known or (suffix and suffix in known):
            raise InputError("This is a folder.", "Give a file name.", path)
        return FOLDER
    if suffix not in known:
        remedy = "End the name in " + ", ".join(
            name for name in known if name not in (FOLDER, _ONE_CASE)
        )
        remedy += "; or give it no ending, for a folder of cases." if FOLDER in known else "."
        raise InputError(f"{what} cannot be exported as {suffix or 'a folder'}.", remedy, path)
    return suffix


def _refuse_existing(path: Path, suffix: str, overwrite: bool, draft: Path | None = None) -> None:
    if suffix == FOLDER and path.exists() and not path.is_dir():
        raise InputError("This is a file, not a folder.", "Choose another name.", path)
    taken = any(entry != draft for entry in path.iterdir()) if path.is_dir() else path.exists()
    if taken and not overwrite:
        problem = "This folder is not empty." if suffix == FOLDER else "This file exists."
        raise AlreadyExists(problem, "Choose another name, or add --overwrite.", path)


def _writer(selection: Selection, path: Path, suffix: str) -> Writer:
    if suffix == _ONE_CASE:
        if len(selection) > 1:
            problem = f"A .m file holds one case, not {len(selection):,}."
            raise InputError(problem, "Give a folder, or choose one with --scenario.", path)
        if (name := function_name(path.stem)) != path.stem:
            raise InputError("MATLAB cannot run a file of this name.", f"Try {name}.m.", path)
        return lambda file: file.write(cases.one_case(selection, name).encode())
    if suffix == ".html":
        from lumina_engine.export.report import report_html

        return lambda file: file.write(report_html(selection).encode())
    if suffix == ".xlsx":
        from lumina_engine.export.workbook import write_workbook

        _check_fits_a_sheet(len(selection), 1)
        return lambda file: write_workbook(selection, file)
    write = {".csv": tables.write_csv, ".parquet": tables.write_parquet, ".json": tables.write_json}
    return lambda file: write[suffix](selection, file)


def _loads_writer(selection: Selection, suffix: str) -> Writer:
    table = tables.loads(selection)
    if suffix == ".xlsx":
        from lumina_engine.export.workbook import write_sheet

        _check_fits_a_sheet(*table.shape)
        return lambda file: write_sheet("Loads", table, file)
    if suffix == ".csv":
        return lambda file: file.write(csv_text(table).encode())
    return lambda file: file.write(tables.parquet_bytes(table.lazy()))


def _check_fits_a_sheet(lines: int, columns: int) -> None:
    from lumina_engine.export import sheets

    for count, most, noun in (
        (lines, sheets.MAX_LINES, "rows"),
        (columns, sheets.MAX_COLUMNS, "columns"),
    ):
        if count > most:
            problem = f"An Excel sheet holds {most:,} {noun}, and this needs {count:,}."
            raise InputError(problem, "Export to .csv or .parquet.")


def _write_folder(selection: Selection, folder: Path, overwrite: bool) -> None:
    """An earlier export's cases give way to the new ones; any other file there stays."""
    if len(selection) > MAX_CASE_FILES:
        problem = f"That is {len(selection):,} case files; the limit is {MAX_CASE_FILES:,}."
        raise InputError(problem, "Choose some with --scenario, or export their --loads.")
    draft = (folder if folder.is_dir() else folder.parent) / f".{uuid.uuid4().hex}.draft"
    draft.mkdir(parents=True)
    try:
        cases.write_cases(selection, draft)
        _refuse_existing(folder, FOLDER, overwrite, draft)
        if not folder.exists():
            draft.rename(folder)
            return
        earlier = cases.earlier_export(folder)
        replaced = [folder / file.name for file in draft.iterdir()]
        refuse_inputs(selection.run, [*earlier, *replaced])
        for file in sorted(set(replaced) - set(earlier)):
            if file.exists():
                problem = "The export would replace this file, which no earlier export wrote."
                raise InputError(problem, "Move it, or choose another folder.", file)
        for file in earlier:
            file.unlink()
        for file in sorted(draft.iterdir(), key=lambda file: file.name != cases.INDEX):
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
