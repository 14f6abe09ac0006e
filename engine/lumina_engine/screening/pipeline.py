"""A screening in progress: the one stream that the CLI, the TUI and the API all consume.

A driver hands each chunk's batches to the workers, while the model predicts that chunk and the
next, and a writer stores the one before. No more than those three are ever in memory.
"""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from threading import Event, Lock
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.remedy import WithRemedy
from lumina_engine.results import folder
from lumina_engine.results.record import Record
from lumina_engine.results.run import Run
from lumina_engine.screening.chunk import Chunk
from lumina_engine.screening.predictions import (
    ChunkPredictions,
    ChunkPredictor,
    SolvedIntact,
    choose_model,
    load_chunk_predictor,
)
from lumina_engine.screening.progress import Tracker, Update
from lumina_engine.screening.workers import Cancelled, Workers, cluster_workers, local_workers
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Columns, Findings
from lumina_engine.study.tables import element_names, tabulate
from lumina_engine.surrogate.risk.triage import Surprises

UPDATE_SECONDS = 0.1
MAX_JOBS = 1024

_MAX_BACKLOG_ROWS = 200_000
_GRACE_SECONDS = 2.0
_COMPILING = "Compiling the solver for this machine. This happens once, and can take a minute."


class _Executors(NamedTuple):
    workers: Workers
    model_thread: ThreadPoolExecutor
    loading: Future[ChunkPredictor] | None

    def predictions(self, rows: Ints, base: SolvedIntact) -> Future[ChunkPredictions] | None:
        if (loading := self.loading) is None:
            return None
        return self.model_thread.submit(lambda: loading.result()(rows, base, self.workers))


class Screening:
    """Iterating it does the work. An unfinished run of the same inputs is carried on."""

    def __init__(
        self,
        study: Study,
        out: str | Path | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        device: str = "auto",
        scheduler: str | None = None,
    ) -> None:
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {jobs}.")
        self.study, self.model = study, choose_model(study)
        if self.model is None and study.options.confirm != "all":
            raise InputError(f"--confirm {study.options.confirm} needs a model.", "Give --model.")
        name, digest = (self.model.name, self.model.digest) if self.model else (None, None)
        self.record = Record.of(study, name, digest)
        self.folder = folder.default_folder(self.record) if out is None else expanded(out)
        self._overwrite, self._jobs, self._device = overwrite, jobs, device
        self._scheduler = scheduler
        self._names = element_names(study.case)
        self._tracker, self._cancel = Tracker(study, self._names), Event()
        self._saving, self._surprises = Lock(), Surprises(study.width)

    def cancel(self) -> None:
        """Ends the iteration soon, from any thread. The rows solved so far are saved."""
        self._cancel.set()

    def __iter__(self) -> Generator[Update, None, None]:
        driver = ThreadPoolExecutor(1, "driver")
        work = driver.submit(self._drive)
        driver.shutdown(wait=False)
        try:
            while not wait([work], UPDATE_SECONDS).done:
                yield self._update()
            with suppress(Cancelled):
                work.result()
            yield self._update()
        except OSError as error:
            safe = f"What is stored in {self.folder} is safe."
            error.add_note(WithRemedy(safe, "The same command carries on."))
            raise
        finally:
            self.cancel()
            wait([work], _GRACE_SECONDS)
            with self._saving:  # a batch may be left running, but not a save
                pass

    def run(self, on_update: Callable[[Update], object] | None = None) -> Run:
        """Screens to the end. If `on_update` raises, the work stops with it."""
        with closing(iter(self)) as updates:
            for update in updates:
                if on_update:
                    on_update(update)
        return Run(self.folder)

    def _drive(self) -> None:
        began = time.monotonic()
        with ExitStack() as stack:
            executors = cache(lambda: self._assemble(stack))
            if self._overwrite and (loading := executors().loading):
                loading.result()  # a bad model, device or cluster must not cost the old run
            with folder.claimed(self.folder, self.record, self._overwrite) as self.record:
                self._began = began - self.record.seconds
                folder.save_inputs(self.folder, self.study, self._names)
                if chunks := self._chunks_left():
                    self._screen(chunks, executors())
                self._after_screening(lambda: executors().workers)

    def _after_screening(self, workers: Callable[[], Workers]) -> None:
        """Further work on the stored rows, for a subclass. The folder is still held."""

    def _update(self) -> Update:
        return self._tracker.update()

    def _chunks_left(self) -> list[int]:
        """Also those that are partial or damaged."""
        record, done = self.record, folder.sound_chunks(self.folder)
        for chunk in done:
            content = folder.chunk_file(self.folder, "scenarios", chunk).read_bytes()
            row, risk, verdict = pl.read_parquet(content, columns=["row", "risk", "verdict"])
            self._tracker.count(verdict.to_physical().to_numpy())
            self._surprises.learn(row.to_numpy(), risk.to_numpy(), (verdict != "ok").to_numpy())
        if rows := sum(len(record.rows_of(chunk)) for chunk in done):
            self._tracker.note(
                WithRemedy("This run is already complete.", "--overwrite screens it again.")
                if rows == record.rows and not record.planning
                else f"Carrying on from {rows:,} of {record.rows:,} rows."
            )
        return sorted(set(range(record.chunks)) - set(done))

    def _assemble(self, stack: ExitStack) -> _Executors:
        """The model loads while the solver is prepared."""
        model_thread = ThreadPoolExecutor(1, "model")
        stack.callback(model_thread.shutdown, wait=False, cancel_futures=True)
        loading = None
        if self.model:
            loading = model_thread.submit(
                load_chunk_predictor, self.study, self.model, self._device
            )
        return _Executors(stack.enter_context(self._workers()), model_thread, loading)

    def _screen(self, chunks: list[int], executors: _Executors) -> None:
        with ThreadPoolExecutor(1, "writer") as writer, ExitStack() as stack:
            stack.callback(self.cancel)  # after a failure, so that nothing more is begun
            made = (
                Chunk(self.study, rows, executors.workers, self._tracker, executors.predictions)
                for rows in map(self._rows, chunks)
            )
            storing = None
            # Each is made while the one before has yet to start, so that the model works ahead.
            for index, (chunk, _) in zip(chunks, pairwise(chain(made, [None])), strict=True):
                assert chunk is not None
                try:
                    chunk.start(self._surprises)
                    if storing:
                        storing.result()
                except Exception:
                    writer.submit(self._store_so_far, index, chunk)
                    raise
                storing = writer.submit(self._store, index, chunk)
                while self._tracker.backlog > _MAX_BACKLOG_ROWS and not self._cancel.is_set():
                    self._cancel.wait(UPDATE_SECONDS)
            if storing:
                storing.result()
            stack.pop_all()

    def _store(self, index: int, chunk: Chunk) -> None:
        try:
            findings, predictions = chunk.finish()
        except Exception:
            self._store_so_far(index, chunk)
            raise
        self._save_chunk(index, findings, predictions, chunk.audit)

    def _store_so_far(self, index: int, chunk: Chunk) -> None:
        """After a stop or a failure, unless an earlier attempt got further."""
        if findings := chunk.solved_so_far():
            with suppress(OSError, InputError):  # the first failure is the one to report
                stored = Run(self.folder).scenarios(self._rows(index))
                if len(findings.scenarios["row"]) > len(stored):
                    self._save_chunk(index, findings, whole=False)

    def _save_chunk(
        self,
        index: int,
        findings: Findings | None,
        predictions: Columns | None = None,
        audit: dict[str, Any] | None = None,
        whole: bool = True,
    ) -> None:
        with self._saving:
            tables = tabulate(self.study, self._names, findings, predictions)
            folder.save_chunk(self.folder, index, tables, audit, whole)
            seconds = round(time.monotonic() - self._began, 3)
            replace(self.record, seconds=seconds).write(self.folder)

    def _workers(self) -> AbstractContextManager[Workers]:
        batch_solver, tracker = BatchSolver(self.study), self._tracker
        if self._scheduler:
            tracker.stage = "Waiting for the cluster"
            return cluster_workers(batch_solver, self._scheduler, self._jobs, self._cancel)
        tracker.stage = "Preparing the solver"
        return local_workers(
            batch_solver, self._jobs, self._cancel, lambda: tracker.note(_COMPILING)
        )

    def _rows(self, chunk: int) -> Ints:
        rows = self.record.rows_of(chunk)
        return np.arange(rows.start, rows.stop)
