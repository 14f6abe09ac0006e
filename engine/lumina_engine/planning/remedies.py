"""A short list of additions that cures a run's infeasible rows, checked by screening again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from lumina_engine.atomic import replacing
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.cases.matpower.writer import case_text, function_name
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.labels import counted, printable
from lumina_engine.planning.additions import in_words, upgraded
from lumina_engine.planning.remedy_search import INFEASIBLE, Progress, find_additions, study_on
from lumina_engine.results.own_files import refuse_inputs
from lumina_engine.results.run import Run
from lumina_engine.screening.pipeline import Screening
from lumina_engine.study.definition import CaseFile

_NOT_SIZED = {
    "load_lost": "in which load is cut off, which takes a new branch",
    "unresolved": "on which the solver reached no conclusion",
}


@dataclass(frozen=True, eq=False)
class Remedies:
    table: pl.DataFrame  # an addition a line, with what is infeasible if it alone is left out
    before: Run  # the run itself, or its study screened in full if the run left rows open
    after: Run | None  # the upgraded case screened in the same way; None if nothing is added
    case: Path | None  # the upgraded case

    @property
    def headline(self) -> str:
        noun = "row" if self.before.record.contingencies else "scenario"
        was = _count(self.before, INFEASIBLE)
        if not was:
            return f"No {noun} is infeasible, so nothing has to be built."
        if self.after is None:
            return f"No addition was found that cures the {counted(was, f'infeasible {noun}')}."
        left = _count(self.after, INFEASIBLE)
        cure = f"{counted(len(self.table), 'addition')} cure{'s' * (len(self.table) == 1)}"
        if left:
            return f"{cure} all but {left:,} of {counted(was, f'infeasible {noun}')}."
        return f"{cure} {'all' if was > 1 else 'the'} {counted(was, f'infeasible {noun}')}."

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [
            f"Nothing is sized for {counted(rows, 'row')} {which}."
            for verdict, which in _NOT_SIZED.items()
            if (rows := _count(self.before, pl.col("verdict") == verdict))
        ]
        if self.after:
            counts = self.after.scan().group_by("verdict").len().sort("verdict").collect()
            verdicts = ", ".join(f"{rows:,} {verdict}" for verdict, rows in counts.iter_rows())
            notes.append(f"Screened again with them: {verdicts}.")
            if self.after.study.case_file.is_approximate:
                notes.append(
                    "That screening is of the original case with the additions. The .m file is "
                    "as near as MATPOWER's format allows; its first lines say what differs."
                )
        return tuple(notes)


def find_remedies(
    run: Run,
    to: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Remedies:
    """Writes the upgraded case `to` a .m file, or in the run's folder, and its run to `out`."""
    report = progress or (lambda *_: None)
    name = function_name(f"{Path(run.record.case_file).stem[:50]}_upgraded")
    path = run.folder / f"{name}.m" if to is None else expanded(to)
    _check_places(run, path, out)
    title = f"{run.record.case} with:"
    _refuse_to_replace(path, overwrite, lambda held: printable(title).encode() in held)
    is_open = not (run.complete and run.record.options.redispatch)
    if is_open or _count(run, pl.col("evidence") == "predicted"):
        run = Screening(study_on(run, run.study.case), jobs=jobs).run(
            lambda update: report("Solving every row first", update.done, update.total)
        )
    amounts, table = find_additions(run, jobs or usable_cores(), report)
    if table.is_empty():
        return Remedies(table, run, None, None)

    comments = [title, *(f"  {in_words(one)}" for one in table.to_dicts())]
    case = replace(upgraded(run.study.case, amounts), name=function_name(path.stem))
    content = case_text(case, path.stem, comments).encode()
    _refuse_to_replace(path, overwrite, lambda held: held == content)
    with replacing(path) as draft:
        draft.write_bytes(content)

    # A .m file has no bus 0, switched shunts or star buses, which a study may refer to.
    file = CaseFile(path.name, content, not run.study.case_file.gives_the_network)
    study = replace(study_on(run, case if file.is_approximate else read_case(path)), case_file=file)
    after = Screening(study, out, overwrite, jobs).run(
        lambda update: report("Screening the upgraded case", update.done, update.total)
    )
    return Remedies(table, run, after, path)


def _count(run: Run, which: pl.Expr) -> int:
    return int(run.scan().select(which.sum()).collect().item())


def _check_places(run: Run, case: Path, out: str | Path | None) -> None:
    if case.suffix.lower() != ".m" or case.is_dir():
        raise InputError("The upgraded case is a MATPOWER file.", "End its name in .m.", case)
    refuse_inputs(run, [case])
    if out is not None and expanded(out).resolve() == run.folder.resolve():
        problem = "The upgraded case's run cannot take the place of the one that it cures."
        raise InputError(problem, "Choose another --out.", printable(str(out)))
    _refuse_unwritable(case, case.parent, "Choose another --to.")
    if out is not None:
        _refuse_unwritable(expanded(out), expanded(out), "Choose another --out.")


def _refuse_unwritable(place: Path, folder: Path, remedy: str) -> None:
    try:
        nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"This cannot be written ({error.strerror}).", remedy, place) from None


def _refuse_to_replace(path: Path, overwrite: bool, is_ours: Callable[[bytes], bool]) -> None:
    """The same upgraded case may be there, from a command that was interrupted."""
    if path.exists() and not overwrite and not is_ours(path.read_bytes()):
        raise InputError("This file exists.", "Choose another --to, or add --overwrite.", path)
