"""A short list of additions that cures a run's infeasible rows, checked by screening again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats, Ints
from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.cases.matpower.writer import case_text, function_name
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.sweeps.storage import open_sweep
from lumina_engine.network.labels import counted, printable
from lumina_engine.network.model import Network
from lumina_engine.planning.additions import in_words, listed, upgraded
from lumina_engine.planning.sizing import Sizing
from lumina_engine.results.own_files import refuse_inputs
from lumina_engine.results.run import Run
from lumina_engine.screening.pipeline import Screening
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.study.definition import CaseFile, Study

# What is being done, and how many of how many steps are finished. To cancel, raise from it.
Progress = Callable[[str, int, int], None]

_ROWS_A_ROUND = 48  # are sized at once; the others are then checked against that list
_BATCH_BUS_ROWS = 200_000
_infeasible = pl.col("verdict") == "infeasible"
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
        was = _count(self.before, _infeasible)
        if not was:
            return f"No {noun} is infeasible, so nothing has to be built."
        if self.after is None:
            return f"No addition was found that cures the {counted(was, f'infeasible {noun}')}."
        left = _count(self.after, _infeasible)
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
    is_open = not (run.complete and run.record.options.redispatch)
    if is_open or _count(run, pl.col("evidence") == "predicted"):
        run = Screening(_on(run, run.study.case), jobs=jobs).run(
            lambda update: report("Solving every row first", update.done, update.total)
        )
    search = _Search(run, report)
    amounts = search.size()
    table = search.credit(amounts)
    if table.is_empty():
        return Remedies(table, run, None, None)

    comments = [f"{run.record.case} with:", *(f"  {in_words(one)}" for one in table.to_dicts())]
    case = replace(upgraded(run.study.case, amounts), name=function_name(path.stem))
    content = case_text(case, path.stem, comments).encode()
    if path.exists() and not overwrite and path.read_bytes() != content:
        raise InputError("This file exists.", "Choose another --to, or add --overwrite.", path)
    with replacing(path) as draft:
        draft.write_bytes(content)

    # A .m file has no bus 0, switched shunts or star buses, which a study may refer to.
    file = CaseFile(path.name, content, not run.study.case_file.gives_the_network)
    study = replace(_on(run, case if file.is_approximate else read_case(path)), case_file=file)
    after = Screening(study, out, overwrite, jobs).run(
        lambda update: report("Screening the upgraded case", update.done, update.total)
    )
    return Remedies(table, run, after, path)


class _Search:
    def __init__(self, run: Run, report: Progress) -> None:
        self._run, self._report = run, report
        worst = run.scan().filter(_infeasible).select("row", "shed_mw", "worst_bus", "worst_branch")
        self._table = worst.sort("row").collect()
        self._rows = self._table["row"].to_numpy()

    def size(self) -> Floats:
        sizing = Sizing(self._run.study, self._study_with)
        waiting, sized = self._rows, np.empty(0, dtype=np.int64)
        while len(waiting):
            self._report("Sizing the additions", len(self._rows) - len(waiting), len(self._rows))
            chosen = self._varied(waiting)
            sizing.cover(chosen)
            sizing.shorten()
            sized = np.union1d(sized, chosen)
            others = np.setdiff1d(self._rows, sized)
            waiting = others[np.isfinite(self._shortfall(sizing.amounts, others))]
        return sizing.amounts

    def credit(self, amounts: Floats) -> pl.DataFrame:
        """Leaves each addition out in turn. One that is not missed is set to zero in `amounts`."""
        run, chosen = self._run, np.flatnonzero(amounts)
        cured = self._rows[np.isnan(self._shortfall(amounts, self._rows))]
        hours, lines = run.record.hours_per_row, []
        for done, site in enumerate(chosen):
            self._report("Leaving out each addition", done, len(chosen))
            shed = self._shortfall(np.where(np.arange(len(amounts)) == site, 0.0, amounts), cured)
            if np.isnan(shed).all():
                amounts[site] = 0.0
                return self.credit(amounts)
            # A scenario's outages exclude one another, so it counts by its worst.
            worst = np.zeros(run.record.scenarios)
            np.fmax.at(worst, cured // run.record.width, shed)
            energy = worst.sum() * hours if hours else None
            lines.append((int(np.isfinite(shed).sum()), np.nanmax(shed), energy))
        order = np.argsort([-line[0] for line in lines], kind="stable")
        left = self._left_in_turn(amounts, chosen[order], cured) + len(self._rows) - len(cured)
        schema = {"rows_cured": int, "max_shed_mw": float, "shed_mwh": float}
        table = listed(run.study.case, chosen, amounts[chosen])
        table = table.hstack(pl.DataFrame(lines, schema, orient="row"))[order]
        shown = "remedy", "name", "amount", "unit", *schema, "rows_left", "kind", "element"
        return table.with_columns(rows_left=pl.Series(left)).select(shown)

    def _left_in_turn(self, amounts: Floats, order: Ints, rows: Ints) -> Ints:
        """How many of the rows are still infeasible as each addition is built after the last."""
        built, left = np.zeros_like(amounts), np.zeros_like(order)
        for done, site in enumerate(order[:-1]):
            self._report("Building them one by one", done, len(order))
            built[site] = amounts[site]
            rows = rows[np.isfinite(self._shortfall(built, rows))]
            left[done] = len(rows)
        return left

    def _varied(self, rows: Ints) -> Ints:
        """The worst row of each kind of trouble first, then the second worst of each, and so on."""
        table = self._table.filter(pl.col("row").is_in(rows)).sort("shed_mw", descending=True)
        turn = pl.int_range(pl.len()).over("worst_bus", "worst_branch")
        return np.sort(table.sort(turn, maintain_order=True)["row"].to_numpy()[:_ROWS_A_ROUND])

    def _study_with(self, amounts: Floats) -> Study:
        return _on(self._run, upgraded(self._run.study.case, amounts))

    def _shortfall(self, amounts: Floats, rows: Ints) -> Floats:
        """The MW that each row must still shed; NaN where it has a dispatch."""
        study, shed = self._study_with(amounts), np.full(len(rows), np.nan)
        is_outage, size = study.is_outage(rows), max(_BATCH_BUS_ROWS // len(study.case.buses), 64)
        for network, which in ((study.intact, ~is_outage), (study.emergency, is_outage)):
            opf, places = None, np.flatnonzero(which)
            for start in range(0, len(places), size):
                batch = places[start : start + size]
                conditions = study.conditions(rows[batch])
                opf = opf or LeastCostOpf(Circuit(network, conditions.rating is not None), None)
                _, unsolved, shedding = opf.settle(conditions)
                if shedding is not None:
                    mw = np.bincount(shedding.relief.row, shedding.relief.shed_mw, len(unsolved))
                    short = shedding.is_needed | ~shedding.found
                    shed[batch[unsolved[short]]] = mw[short]
        return shed


def _on(run: Run, case: Network) -> Study:
    """The run's own sweep, outages and options on another case, with every row solved."""
    options = replace(run.record.options, model="none", confirm="all", redispatch=True)
    return replace(
        run.study, case=case, sweep=open_sweep(run.folder / "inputs", case), options=options
    )


def _count(run: Run, which: pl.Expr) -> int:
    return int(run.scan().select(which.sum()).collect().item())


def _check_places(run: Run, case: Path, out: str | Path | None) -> None:
    if case.suffix.lower() != ".m" or case.is_dir():
        raise InputError("The upgraded case is a MATPOWER file.", "End its name in .m.", case)
    refuse_inputs(run, [case])
    if out is not None and expanded(out).resolve() == run.folder.resolve():
        problem = "The upgraded case's run cannot take the place of the one that it cures."
        raise InputError(problem, "Choose another --out.", printable(str(out)))
