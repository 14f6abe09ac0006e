"""Screening one chunk: which of its rows go to the solver, and in what order.

A row's findings never depend on its batch, so the order is free to follow the timing.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.screening.closest_calls import with_closest_calls
from lumina_engine.screening.predictions import ChunkPredictions, SolvedIntact
from lumina_engine.screening.progress import Tracker
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict
from lumina_engine.study.base_cases import BaseCases
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import LANES, Study
from lumina_engine.study.findings import Columns, Findings
from lumina_engine.surrogate.risk.triage import Surprises, triage

_FLOW_BUS_ROWS = 20_000_000  # a batch of power flows: about a second
_FIRST_BATCH_ROWS = 2 * LANES  # small, so that the first results are seen soon
_CORRECTED_BUS_ROWS = 300_000
_SLOW_BUS_ROWS = 10_000_000  # corrective actions for so many take about a minute
_SLOW = (
    "Most outages break a limit, as when the intact grid already does, and each needs its own "
    "corrective action. That is slow: --no-redispatch gives the power flows alone."
)


class Chunk:
    def __init__(
        self,
        study: Study,
        rows: Ints,
        workers: Workers,
        tracker: Tracker,
        predict: Callable[[Ints, SolvedIntact], Future[ChunkPredictions] | None],
    ) -> None:
        """The model works from now on. For outages, it waits for their scenarios to be solved."""
        self.audit: dict[str, Any] | None = None
        self._study, self._rows, self._workers, self._tracker = study, rows, workers, tracker
        # The first scenario may have begun in the chunk before, which then stores its row.
        self._intact = np.unique(rows - rows % study.width) if study.contingencies else rows[:0]
        self._solving_intact = [
            workers.submit(workers.ask, BatchSolver.find_baseline, batch)
            for batch in self._cut(self._intact, workers.batch_rows)
        ]
        self._predictions = predict(rows, self._base_cases)
        self._baseline: BaseCases | None = None
        self._batches: list[Future[Any]] = []
        self._found: list[Findings] = []
        self._taken = np.zeros(len(rows), bool)
        self._judged = np.zeros(len(rows), bool)
        self._flagged = np.zeros(len(rows), bool)
        if self._predictions:
            self._predictions.add_done_callback(self._announce)

    def start(self, surprises: Surprises) -> None:
        """Returns once all the work is handed out, so that the next chunk can follow closely."""
        options = self._study.options
        if self._study.contingencies:
            self._report_intact()
        if options.confirm == "all" or self._predictions is None:
            self._hand_out(self._rows[~self._taken])
            return
        predictions = self._workers.result(self._predictions)
        risk = predictions.columns["risk"]
        if options.confirm == "flagged":
            rows, seed = self._rows, options.seed + int(self._rows[0])
            given = surprises.trusted(rows, risk), predictions.doubtful, len(self._study), seed
            self.audit = asdict(triage(*given, self._confirm, self._baseline is not None))
            surprises.learn(rows, risk, self._flagged)
        else:
            self._hand_out(self._rows[np.isnan(risk) & ~self._taken])
        self._judged[~self._taken] = True
        self._tracker.add(None, predictions.of(self._rows[~self._taken]))

    def finish(self) -> tuple[Findings | None, Columns | None]:
        for batch in self._batches:
            self._workers.result(batch)
        findings = None
        if self._found:
            findings = with_closest_calls(self._study, Findings.joined(self._found), self._workers)
        if self._predictions is None:
            return findings, None
        if not self._predictions.done():
            self._tracker.stage = "Waiting for the model"
        return findings, self._workers.result(self._predictions).columns

    def solved_so_far(self) -> Findings | None:
        found = self._found.copy()  # batches that are under way may still add to it
        return Findings.joined(found) if found else None

    def _announce(self, predictions: Future[ChunkPredictions]) -> None:
        if not predictions.cancelled() and not predictions.exception():
            self._tracker.expect(predictions.result().columns, self._judged)

    def _base_cases(self) -> BaseCases:
        return BaseCases.joined([self._workers.result(x)[1] for x in self._solving_intact])

    def _report_intact(self) -> None:
        self._baseline, self._taken = self._base_cases(), ~self._study.is_outage(self._rows)
        if self._taken.any():
            findings = Findings.joined([batch.result()[0] for batch in self._solving_intact])
            self._report(findings.without(self._intact[self._intact < self._rows[0]]))

    def _confirm(self, places: Ints) -> Bools:
        first = len(self._batches)
        self._hand_out(self._rows[np.unique(places[~self._taken[places]])])
        for batch in self._batches[first:]:
            self._workers.result(batch)
        return self._flagged[places]

    def _hand_out(self, rows: Ints) -> None:
        """In input order until the predictions arrive, and from then on riskiest first."""
        self._taken[rows - self._rows[0]] = True
        rows = self._left_by_power_flows(rows)
        ordered, size = False, self._batch_size(len(rows), self._most_rows())
        while len(rows):
            if not ordered and (predictions := self._ready_predictions()):
                rows, ordered = predictions.riskiest_first(rows), True
            is_first = self._rows[0] == 0 and not self._batches
            taken = min(size, _FIRST_BATCH_ROWS) if is_first else size
            batch, rows = rows[:taken], rows[taken:]
            self._batches.append(self._workers.submit(self._solve, batch))

    def _most_rows(self) -> int:
        """A corrective action holds several operating points a row, so its batches are smaller."""
        study, most = self._study, self._workers.batch_rows
        if self._baseline is None and study.dispatch == "optimal":
            return most
        return min(most, max(_CORRECTED_BUS_ROWS // len(study.case.buses), 3 * LANES))

    def _left_by_power_flows(self, rows: Ints) -> Ints:
        """Most outage rows need nothing more, and those that do then fill whole batches."""
        options, workers = self._study.options, self._workers
        if self._baseline is None or options.outage_costs or options.outage_margin:
            return rows
        size = max(_FLOW_BUS_ROWS // len(self._study.case.buses), workers.batch_rows)
        if options.confirm != "all" and (predictions := self._ready_predictions()):
            # The few slow rows, such as collapses, then share a batch and fill its lanes.
            rows = predictions.riskiest_first(rows)
        batches = [workers.submit(self._screen, np.sort(batch)) for batch in self._cut(rows, size)]
        self._batches += batches
        if not options.redispatch:
            return rows[:0]
        left = np.concatenate([rows[:0], *map(workers.result, batches)])
        if 2 * len(left) > len(rows) and len(left) * len(self._study.case.buses) > _SLOW_BUS_ROWS:
            self._tracker.note(_SLOW)
        return left

    def _cut(self, rows: Ints, most: int) -> list[Ints]:
        size = self._batch_size(len(rows), most)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _batch_size(self, count: int, most: int) -> int:
        """Equal batches, the same number for every thread."""
        threads = self._workers.threads
        batches = ceil(count / (most * threads)) * threads
        return ceil(count / (LANES * batches)) * LANES if count else LANES

    def _screen(self, rows: Ints) -> Ints:
        assert self._baseline is not None
        findings, left = self._workers.ask(BatchSolver.screen, rows, self._baseline.only_for(rows))
        self._report(findings)
        return np.asarray(left)

    def _solve(self, rows: Ints) -> None:
        baseline = self._baseline and self._baseline.only_for(rows)
        self._report(self._workers.ask(BatchSolver.find, rows, baseline))

    def _report(self, findings: Findings) -> None:
        rows, predictions = findings.scenarios["row"], self._ready_predictions()
        if len(rows):
            self._found.append(findings)
            self._judged[rows - self._rows[0]] = True
            self._flagged[rows - self._rows[0]] = findings.scenarios["verdict"] != Verdict.OK
            self._tracker.add(findings, predictions.of(rows) if predictions else None)

    def _ready_predictions(self) -> ChunkPredictions | None:
        return (
            self._predictions.result() if self._predictions and self._predictions.done() else None
        )
