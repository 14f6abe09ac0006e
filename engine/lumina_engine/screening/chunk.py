"""Screening one chunk: which of its rows go to the solver, and in what order.

A row's findings never depend on its batch, so the order is free to follow the timing.
"""

from concurrent.futures import Future
from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.screening.predictions import ChunkPredictions
from lumina_engine.screening.progress import Tracker
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import LANES, Study
from lumina_engine.study.findings import BaseCases, Columns, Findings, stacked


class Chunk:
    def __init__(
        self,
        study: Study,
        rows: Ints,
        workers: Workers,
        tracker: Tracker,
        predictions: Future[ChunkPredictions] | None,
    ) -> None:
        self.audit: dict[str, Any] | None = None
        self._study, self._rows, self._workers, self._tracker = study, rows, workers, tracker
        self._predictions = predictions
        self._baseline: BaseCases | None = None
        self._batches: list[Future[Findings]] = []
        self._intact: list[Findings] = []
        self._taken = np.zeros(len(rows), bool)
        self._flagged = np.zeros(len(rows), bool)

    def start(self) -> None:
        """Returns once all the work is handed out, so that the next chunk can follow closely."""
        options = self._study.options
        if options.confirm != "none" and self._study.contingencies:
            self._solve_intact()
        if options.confirm == "all":
            self._hand_out(self._rows[~self._taken])
        elif self._predictions is not None:
            predictions = self._predictions.result()
            if options.confirm == "flagged":
                from lumina_engine.surrogate.risk.triage import triage

                seed = options.seed + int(self._rows[0])
                loads = predictions.columns["load_mw"]
                self.audit = asdict(triage(predictions.prediction, loads, seed, self._confirm))
            self._tracker.add(None, predictions.of(self._rows[~self._taken]))

    def finish(self) -> tuple[Findings | None, Columns | None]:
        parts = [*self._intact, *(batch.result() for batch in self._batches)]
        findings = self._with_headroom(Findings.joined(parts)) if parts else None
        if self._predictions and not self._predictions.done():
            self._tracker.stage = "Waiting for the model"
        return findings, self._predictions.result().columns if self._predictions else None

    def _solve_intact(self) -> None:
        """The first scenario may have begun in the chunk before, which then stores its row."""
        rows, first, workers = self._rows, self._rows[0], self._workers
        intact = np.unique(rows - rows % self._study.width)
        size = self._batch_size(len(intact))
        batches = [
            workers.submit(workers.ask, BatchSolver.find_baseline, intact[start : start + size])
            for start in range(0, len(intact), size)
        ]
        findings, baselines = zip(*(batch.result() for batch in batches), strict=True)
        self._baseline = BaseCases.joined(baselines)
        self._taken = ~self._study.is_outage(rows)
        if self._taken.any():
            self._intact = [self._report(Findings.joined(findings).from_row(first))]

    def _confirm(self, places: Ints) -> Bools:
        first = len(self._batches)
        self._hand_out(self._rows[np.unique(places[~self._taken[places]])])
        for batch in self._batches[first:]:
            batch.result()
        return self._flagged[places]

    def _hand_out(self, rows: Ints) -> None:
        """In input order until the predictions arrive, and from then on riskiest first."""
        self._taken[rows - self._rows[0]] = True
        ordered, size = False, self._batch_size(len(rows))
        while len(rows):
            if not ordered and (predictions := self._ready_predictions()):
                risk = predictions.prediction.risk[rows - self._rows[0]]
                rows, ordered = rows[np.argsort(-risk, kind="stable")], True
            batch, rows = rows[:size], rows[size:]
            self._batches.append(self._workers.submit(self._solve, batch))

    def _batch_size(self, count: int) -> int:
        """Equal batches, the same number for every thread."""
        threads = self._workers.threads
        batches = ceil(count / (self._workers.batch_rows * threads)) * threads
        return ceil(count / (LANES * batches)) * LANES if count else LANES

    def _solve(self, rows: Ints) -> Findings:
        return self._report(self._workers.ask(BatchSolver.find, rows, self._baseline))

    def _report(self, findings: Findings) -> Findings:
        rows, predictions = findings.scenarios["row"], self._ready_predictions()
        self._flagged[rows - self._rows[0]] = findings.scenarios["verdict"] != Verdict.OK
        self._tracker.add(findings, predictions.of(rows) if predictions else None)
        return findings

    def _ready_predictions(self) -> ChunkPredictions | None:
        return (
            self._predictions.result() if self._predictions and self._predictions.done() else None
        )

    def _with_headroom(self, findings: Findings) -> Findings:
        """Measures the intact ok rows with the most load, and those with the highest price."""
        table = findings.scenarios
        ok = np.flatnonzero((table["verdict"] == Verdict.OK) & ~self._study.is_outage(table["row"]))
        if not len(ok):
            return findings
        ok = ok[np.argsort(table["row"][ok])]
        heaviest, dearest = (
            ok[np.argsort(-table[stress][ok], kind="stable")[: LANES // 2]]
            for stress in ("load_mw", "max_price")
        )
        chosen, workers = np.union1d(heaviest, dearest), self._workers
        measured = workers.submit(workers.ask, BatchSolver.find_headroom, table["row"][chosen])
        table["headroom_pct"][chosen], limiting = measured.result()
        return findings._replace(limits=stacked([findings.limits, limiting]))
