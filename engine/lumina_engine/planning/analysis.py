"""A hosting or transfer run in progress: the study is screened, and then pushed to its limits."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Ints
from lumina_engine.folders import expanded
from lumina_engine.planning.answers import find_answers
from lumina_engine.planning.capacity_run import CapacityRun
from lumina_engine.planning.questions import Hosting, Question, question_to_json
from lumina_engine.results import folder
from lumina_engine.screening.pipeline import Screening
from lumina_engine.screening.progress import Update
from lumina_engine.screening.workers import Workers
from lumina_engine.study.definition import LANES, Study

_BATCHES_A_CHUNK = 8


class CapacityAnalysis(Screening):
    """Iterating it does the work. An unfinished run of the same question is carried on."""

    def __init__(
        self,
        study: Study,
        question: Question,
        out: str | Path | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        prune: bool = True,
    ) -> None:
        """Without `prune` every combination is solved, which only takes longer."""
        study = replace(study, options=replace(study.options, model="none", confirm="all"))
        if isinstance(question, Hosting):
            study = replace(study, input_names=(*study.input_names, *question.input_names))
        super().__init__(study, out, overwrite, jobs, scheduler=scheduler)
        self.question, self._prune = question, prune
        self._answers, size = len(question) * len(study.sweep), _batch_answers(study)
        self._planning = question_to_json(question) | {
            "batch_answers": size,
            "chunks": -(-self._answers // (size * _BATCHES_A_CHUNK)),
        }
        self.record = self.record.with_planning(self._planning)
        self.folder = folder.default_folder(self.record) if out is None else expanded(out)
        self._done = 0
        self._first: tuple[float, int] | None = None  # when answers began, and the count then

    def run(self, on_update: Callable[[Update], object] | None = None) -> CapacityRun:
        return CapacityRun(super().run(on_update).folder)

    def _update(self) -> Update:
        update = super()._update()
        if self._first is None:
            return update
        (began, before), left = self._first, None
        if self._done > before:
            left = (self._answers - self._done) * (time.monotonic() - began) / (self._done - before)
        return replace(
            update,
            stage="Finding the capacity",
            done=self._done,
            total=self._answers,
            seconds_left=left,
        )

    def _after_screening(self, workers: Callable[[], Workers]) -> None:
        self.record = replace(self.record, planning=self._planning)  # the size may be a new one
        self.record.write(self.folder)
        run = CapacityRun(self.folder)
        left = sorted(set(range(self._planning["chunks"])) - set(run.answered))
        self._done = self._answers - sum(len(b) for chunk in left for b in self._batches(chunk))
        self._first = time.monotonic(), self._done
        apart, waiting = run.rows_apart, deque[tuple[int, list[Future[pl.DataFrame]]]]()
        for chunk in left:
            pool = workers()
            batches = [
                pool.submit(self._answer, pool, answers, self._counted(answers, apart))
                for answers in self._batches(chunk)
            ]
            waiting.append((chunk, batches))
            while waiting and (chunk == left[-1] or all(one.done() for one in waiting[0][1])):
                self._save(*waiting.popleft())

    def _batches(self, chunk: int) -> list[Ints]:
        size = self._planning["batch_answers"]
        starts = range(0, self._answers, size)[chunk * _BATCHES_A_CHUNK :][:_BATCHES_A_CHUNK]
        return [np.arange(start, min(start + size, self._answers)) for start in starts]

    def _counted(self, answers: Ints, apart: Ints) -> Bools:
        width = self.study.width
        rows = (answers % len(self.study.sweep))[:, None] * width + np.arange(width)
        return np.asarray(np.searchsorted(apart, rows) == np.searchsorted(apart, rows, "right"))

    def _answer(self, workers: Workers, answers: Ints, counted: Bools) -> pl.DataFrame:
        table: pl.DataFrame = workers.ask(
            find_answers, self.question, answers, counted, self._prune
        )
        self._done += len(table)
        return table

    def _save(self, chunk: int, batches: list[Future[pl.DataFrame]]) -> None:
        table = pl.concat(batch.result() for batch in batches)
        folder.save_table(folder.chunk_file(self.folder, folder.CAPACITY, chunk), table)
        replace(self.record, seconds=round(time.monotonic() - self._began, 3)).write(self.folder)


def _batch_answers(study: Study) -> int:
    """About a second's work, and no more scenarios than fit the cache."""
    buses = len(study.case.buses)
    return max(min(max(200_000 // buses, 64), 8_000_000 // (buses * study.width), 4096), LANES)
