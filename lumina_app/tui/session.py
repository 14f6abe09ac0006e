"""A run as the screens see it, whether it is still streaming in or was saved long ago.

The methods that read or solve are slow: call them from a thread.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import polars as pl

from lumina_app.tui.background import Job
from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.messages import note_here, with_fields
from lumina_app.tui.words import duration, plain_name
from lumina_engine.errors import InputError
from lumina_engine.planning import CapacityRun
from lumina_engine.results import Record, Run, is_run, rankings, summarise, worst_first
from lumina_engine.screening import Screening
from lumina_engine.study import (
    SCENARIOS,
    VERIFICATION,
    Study,
    batch_solver_of,
    method_notes,
    schema,
)

if TYPE_CHECKING:
    from lumina_engine.verify import VerificationResult

# Sorting what has streamed in takes at most about this share of one core.
_SORTING_SHARE, _QUICKEST_SECONDS = 0.1, 0.3
# Every column that is kept makes filtering and sorting a million rows slower.
_UNSEEN = (
    *("before_max_vm", "switched_off_mw", "mean_price", "max_price", "max_price_bus", "max_vm"),
    *("intact_verdict", "binding_branches", "dispatch", "moved_vm_pu", "voltage_change_pct"),
    *("settled_by", "support_mvar", "curtailed_mw"),
    *("predicted_branch", "predicted_loading_pct", "predicted_vm"),
)
_OF_PREDICTIONS = rankings.predicted_buses, rankings.predicted_families
Rank = Callable[[Run], pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Results:
    rows: pl.DataFrame  # worst first
    counts: dict[str, int]
    predicted: int
    notes: tuple[str, ...]
    agreement: str | None = None


class Session:
    def __init__(self, folder: Path, record: Record, screening: Screening | None) -> None:
        self.folder, self.record = folder, record
        self.screening = screening  # waiting to be started
        self.is_running = screening is not None
        self.saved_rows, self.complete, self.is_answered = 0, False, record.planning is None
        self.whole_chunks: list[int] = []
        self._awaited: pl.DataFrame | None = None  # flagged by the model, and not yet solved
        # What to say while there are no rows.
        self.instead = "Preparing the solver…" if screening else "Nothing has been screened."
        self.checked_rows: dict[int, VerificationResult] = {}
        nothing = pl.DataFrame(schema=schema(SCENARIOS | VERIFICATION))
        notes = (*record.notes, *method_notes(record.options, record.dispatch))
        self.results = Results(nothing.drop(_UNSEEN), {}, 0, notes)
        self._study = screening and screening.study
        self._outage_names: dict[str | None, str] = {}
        self._rankings: dict[Rank, tuple[tuple[int, int], pl.DataFrame]] = {}
        self._geometry: Geometry | None = None
        self._changing, self._opening, self._laying_out = RLock(), RLock(), RLock()

    @classmethod
    def of_screening(cls, screening: Screening) -> "Session":
        session = cls(screening.folder, screening.record, screening)
        if is_run(screening.folder):
            session.reload()
        return session

    @classmethod
    def of_run(cls, run: Run) -> "Session":
        session = cls(run.folder, run.record, None)
        session.reload()
        return session

    @property
    def title(self) -> str:
        return plain_name(self.record.title)

    @property
    def waiting_for_capacity(self) -> str:
        working = "The scenarios are screened first, and then MW are added to each. Working…"
        return working if self.is_running else self.instead

    @property
    def study(self) -> Study:
        with self._opening:
            self._study = self._study or Run(self.folder).study
            return self._study

    def geometry(self) -> Geometry:
        with self._laying_out:
            self._geometry = self._geometry or Geometry.of(self.study.case)
            return self._geometry

    def run(self, solvable: bool = False) -> Run:
        """What is saved now. Sharing one study keeps its solver ready."""
        run = Run(self.folder, under_way=self.is_running)
        run.awaited = self._awaited
        if solvable:
            run.study = self.study
        return run

    def outage_name(self, outage: str | None) -> str | None:
        """`branch 9 (9–10)` for `branch:9`, once anything is saved."""
        return self._outage_names.get(outage, outage)

    def saved(self, rows: pl.Series) -> pl.Series:
        """Rows are shown before their chunk is saved, but only while it is being screened."""
        if not self.is_running:
            return rows
        return rows.filter((rows // self.record.chunk_rows).is_in(self.whole_chunks))

    def rows_to_rank(self, rank: Rank) -> tuple[int, int]:
        """How many are saved, and how many more it counts while they await the solver."""
        awaited = self._awaited if rank in _OF_PREDICTIONS else None
        return self.saved_rows, 0 if awaited is None else len(awaited)

    def ranked(self, rank: Rank) -> pl.DataFrame:
        """The tabs and the map share it."""
        rows, (ranked_rows, frame) = self.rows_to_rank(rank), self._rankings.get(rank, (None, None))
        if frame is None or ranked_rows != rows:
            self._rankings[rank] = rows, (frame := rank(self.run()))
        return frame

    def left_out(self, counts_predicted: bool) -> str:
        """What a ranking or a map leaves out. Only if that is nothing may it say all is well."""
        if not self.saved_rows:
            return "This fills in when the first results are saved."
        if not self.complete:
            return f"Only the {self.saved_rows:,} saved of {self.record.rows:,} are counted."
        if self.results.predicted and not counts_predicted:
            return f"The {self.results.predicted:,} only predicted are left out: r solves them."
        unsolved = sum(self.results.counts.get(name, 0) for name in ("collapse", "unresolved"))
        if unsolved and not counts_predicted:
            return f"The {unsolved:,} with no power flow have no limits to count."
        return ""

    def prepare(self, outage: bool) -> None:
        """Gets a solver ready before it is needed."""
        batch_solver_of(self.study).solver(outage)

    def again(self) -> "Session":
        """Carries a partial run on with its own model, or solves a new one with the best."""
        study, record = self.study, self.record
        if record.planning:
            from lumina_engine.planning import CapacityAnalysis

            question = CapacityRun(self.folder).question
            return Session.of_screening(CapacityAnalysis(study, question, self.folder))
        if not self.complete:
            for model in (study.options.model, record.model):
                with suppress(InputError):  # its model may be gone
                    same = replace(study, options=replace(study.options, model=model))
                    if (screening := Screening(same, self.folder)).record.digest == record.digest:
                        return Session.of_screening(screening)
        afresh = replace(study.options, model=None, confirm="all")
        return Session.of_screening(Screening(replace(study, options=afresh)))

    def screen(self, job: Job, changed: Callable[[], object]) -> None:
        screening, self.screening = self.screening, None
        if screening is None:
            return
        job.on_cancel(screening.cancel)
        try:
            self._follow(screening, job, changed)
        finally:
            self.instead = "Stopped before the first result."
            self.is_running, self._awaited = False, None
            if is_run(self.folder):
                self.reload()

    def _follow(self, screening: Screening, job: Job, changed: Callable[[], object]) -> None:
        waiting, due = [], 0.0
        for update in screening:
            job.fraction = update.done / update.total if update.done else None
            left = f", {duration(update.seconds_left)} left" if update.seconds_left else ""
            job.status = f"{update.done:,}/{update.total:,}{left}" if update.done else ""
            for note in (with_fields(note_here(note)) for note in update.notes):
                if len(self.results.rows):
                    job.tell(note)
                else:
                    self.instead = note
                    job.post(changed)
            waiting.append(update)
            awaited = update.awaited if len(update.awaited) else None
            alarms_came_or_went = (awaited is None) != (self._awaited is None)
            is_news = alarms_came_or_went or any(len(one.scenarios) for one in waiting)
            if is_news and (began := time.monotonic()) > due:
                self._awaited = awaited
                self._add(one.scenarios for one in waiting)
                self._note_what_is_saved(self.run())
                job.post(changed)
                waiting, cost = [], time.monotonic() - began
                due = began + max(cost / _SORTING_SHARE, _QUICKEST_SECONDS)

    def fail(self, problem: str) -> None:
        """The message outlasts its toast."""
        self.instead = problem
        self.results = replace(self.results, notes=(problem, *self.results.notes))

    def reload(self) -> None:
        with self._changing:
            run = self.run()
            summary = summarise(run)
            self._set(run.scan().drop(_UNSEEN).collect())
            notes = summary.notes
            if run.record.planning:
                answers = CapacityRun(self.folder)
                notes, self.is_answered = (*answers.notes, *notes), answers.is_answered
            notes = tuple(dict.fromkeys(map(note_here, notes)))
            self.results = replace(self.results, notes=notes, agreement=summary.agreement)
            self.record = run.record
            self._note_what_is_saved(run)

    def mark(self, checked_rows: list["VerificationResult"]) -> None:
        """Shows outcomes at once; the verification saves them itself."""
        self.checked_rows |= {checked_row.row: checked_row for checked_row in checked_rows}
        marks = pl.DataFrame(
            [
                (checked_row.row, checked_row.outcome, checked_row.detail)
                for checked_row in checked_rows
            ],
            schema(VERIFICATION),
            orient="row",
        )
        with self._changing:
            self.results = replace(self.results, rows=self.results.rows.update(marks, on="row"))

    def _note_what_is_saved(self, run: Run) -> None:
        self._outage_names = self._outage_names or dict(run.outage_names.iter_rows())
        self.whole_chunks = sorted(set(run.chunks) - run.partial_chunks)
        self.saved_rows, self.complete = len(run), run.complete

    def _add(self, frames: Iterable[pl.DataFrame]) -> None:
        with self._changing:
            parts = [self.results.rows, *(frame.drop(_UNSEEN) for frame in frames)]
            self._set(pl.concat(parts, how="diagonal"))

    def _set(self, rows: pl.DataFrame) -> None:
        rows = rows.with_columns(
            spilt_mw=pl.when(pl.col("surplus_mw") > 0).then("surplus_mw"),
            slot=pl.col("row") % self.record.width,  # the outage's place in its list
        )
        # A column of one literal costs nothing to filter or to sort.
        blank = (column for column in rows if column.null_count() == len(rows) > 0)
        rows = worst_first(rows.with_columns(pl.lit(None, c.dtype).alias(c.name) for c in blank))
        counts = dict(rows["verdict"].value_counts().iter_rows())
        predicted = int((rows["evidence"] == "predicted").sum())
        self.results = replace(self.results, rows=rows, counts=counts, predicted=predicted)
