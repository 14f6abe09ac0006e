"""Screening one chunk: which of its rows go to the solver, and in what order.

A row's findings never depend on its batch, so the order is free to follow the timing.
"""

from concurrent.futures import Future
from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.screening.examiner import Examiner
from lumina_engine.screening.findings import Baseline, Columns, Findings, stacked
from lumina_engine.screening.forecast import Forecast
from lumina_engine.screening.progress import Tracker
from lumina_engine.screening.study import LANES, Study
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict


class Chunk:
    def __init__(
        self,
        study: Study,
        rows: Ints,
        workers: Workers,
        tracker: Tracker,
        forecast: Future[Forecast] | None,
    ) -> None:
        self.audit: dict[str, Any] | None = None
        self._study, self._rows, self._workers, self._tracker = study, rows, workers, tracker
        self._forecast = forecast
        self._baseline: Baseline | None = None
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
        elif self._forecast is not None:
            forecast = self._forecast.result()
            if options.confirm == "flagged":
                from lumina_engine.screening.triage import triage

                seed = options.seed + int(self._rows[0])
                loads = forecast.columns["load_mw"]
                self.audit = asdict(triage(forecast.prediction, loads, seed, self._confirm))
            self._tracker.add(None, forecast.of(self._rows[~self._taken]))

    def finish(self) -> tuple[Findings | None, Columns | None]:
        parts = [*self._intact, *(batch.result() for batch in self._batches)]
        findings = self._with_headroom(Findings.joined(parts)) if parts else None
        if self._forecast and not self._forecast.done():
            self._tracker.stage = "Waiting for the model"
        return findings, self._forecast.result().columns if self._forecast else None

    def _solve_intact(self) -> None:
        """The first scenario may have begun in the chunk before, which then stores its row."""
        rows, first, workers = self._rows, self._rows[0], self._workers
        intact = np.unique(rows - rows % self._study.width)
        size = self._batch_size(len(intact))
        batches = [
            workers.submit(workers.ask, Examiner.find_baseline, intact[start : start + size])
            for start in range(0, len(intact), size)
        ]
        findings, baselines = zip(*(batch.result() for batch in batches), strict=True)
        self._baseline = Baseline.joined(baselines)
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
        """In input order until the forecast arrives, and from then on riskiest first."""
        self._taken[rows - self._rows[0]] = True
        ordered, size = False, self._batch_size(len(rows))
        while len(rows):
            if not ordered and (forecast := self._ready_forecast()):
                risk = forecast.prediction.risk[rows - self._rows[0]]
                rows, ordered = rows[np.argsort(-risk, kind="stable")], True
            batch, rows = rows[:size], rows[size:]
            self._batches.append(self._workers.submit(self._solve, batch))

    def _batch_size(self, count: int) -> int:
        """Equal batches, the same number for every thread."""
        threads = self._workers.threads
        batches = ceil(count / (self._workers.batch_rows * threads)) * threads
        return ceil(count / (LANES * batches)) * LANES if count else LANES

    def _solve(self, rows: Ints) -> Findings:
        return self._report(self._workers.ask(Examiner.find, rows, self._baseline))

    def _report(self, findings: Findings) -> Findings:
        rows, forecast = findings.scenarios["row"], self._ready_forecast()
        self._flagged[rows - self._rows[0]] = findings.scenarios["verdict"] != Verdict.OK
        self._tracker.add(findings, forecast.of(rows) if forecast else None)
        return findings

    def _ready_forecast(self) -> Forecast | None:
        return self._forecast.result() if self._forecast and self._forecast.done() else None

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
        measured = workers.submit(workers.ask, Examiner.find_headroom, table["row"][chosen])
        table["headroom_pct"][chosen], limiting = measured.result()
        return findings._replace(limits=stacked([findings.limits, limiting]))
