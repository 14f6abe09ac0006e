"""Puts a run's rows to pandapower, side by side, and saves the outcomes in the run."""

import math
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from queue import SimpleQueue
from threading import Event
from time import monotonic

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.results.run import Run
from lumina_engine.results.summary import worst_first
from lumina_engine.verify.pandapower_process import PandapowerProcess
from lumina_engine.verify.reported_row import ReportedRow
from lumina_engine.verify.result import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, VerificationResult

_SAVE_SECONDS = 5.0
# Rows are solved again in blocks: small ones give the worst rows first, and large ones are faster.
_BLOCK_ENDS = 8 * 4 ** np.arange(12)
_ROWS_A_PROCESS = 4  # fewer do not repay the loading of pandapower


def _spread(ranked: Ints, count: int | None) -> Ints:
    if count is None or count >= len(ranked):
        return ranked
    return ranked[np.linspace(0, len(ranked) - 1, count).astype(int)]


class Verification:
    """Iterate it for each row's result as it comes, roughly the worst first.

    `rows` are the flagged ones unless given. Every row gets power flows. pandapower's optimiser is
    some twenty times slower, so it takes `optimise` rows, spread from the worst to the mildest;
    None is all of them. A `sample` of the rows is spread in the same way. `time_limit` is in
    seconds, for each row.
    """

    def __init__(
        self,
        run: Run,
        rows: Iterable[int] | None = None,
        jobs: int | None = None,
        time_limit: float = TIME_LIMIT_SECONDS,
        optimise: int | None = OPTIMISED_ROWS,
        sample: int | None = None,
    ) -> None:
        if not 0 < time_limit < math.inf:
            raise InputError("The time limit must be above zero.", "Give it in seconds.")
        if any(n is not None and n < least for n, least in ((jobs, 1), (sample, 1), (optimise, 0))):
            raise InputError("jobs and sample must be at least 1, and optimise at least 0.")
        chosen = run.flagged() if rows is None else run.scenarios(run.held(rows))
        ranked = _spread(worst_first(chosen)["row"].to_numpy(), sample)
        self.run, self.ranked, self.time_limit = run, ranked, min(time_limit, 1e6)
        self.left_out = len(chosen) - len(ranked)
        self.optimised = set(_spread(ranked, optimise).tolist())
        self._jobs = min(jobs or usable_cores(), -(-len(ranked) // _ROWS_A_PROCESS))
        self._processes: list[PandapowerProcess] = []
        self._cancelled = Event()

    def __len__(self) -> int:
        return len(self.ranked)

    def cancel(self) -> None:
        """From any thread. What is finished is kept."""
        self._cancelled.set()
        for process in self._processes:
            process.stop()

    def __iter__(self) -> Generator[VerificationResult, None, None]:
        if not len(self):
            return
        unsaved: list[VerificationResult] = []
        saved_at, checked_rows = monotonic(), self._checked_rows()
        try:
            for checked_row in checked_rows:
                unsaved.append(checked_row)
                if monotonic() - saved_at > _SAVE_SECONDS:
                    self._save(unsaved)
                    unsaved, saved_at = [], monotonic()
                yield checked_row
        finally:
            checked_rows.close()
            self._save(unsaved)

    def _checked_rows(self) -> Generator[VerificationResult, None, None]:
        self._processes = [PandapowerProcess(self.run.network) for _ in range(self._jobs)]
        idle: SimpleQueue[PandapowerProcess] = SimpleQueue()
        for process in self._processes:
            idle.put(process)

        def examine(
            checked_row: VerificationResult, reported: ReportedRow
        ) -> VerificationResult | None:
            process = idle.get()
            try:
                if not self._cancelled.is_set():
                    checks = process.examine(reported, self.time_limit)
                    checked_row = replace(checked_row, checks=[*checked_row.checks, *checks])
            finally:
                idle.put(process)
            return None if self._cancelled.is_set() else checked_row

        pool = ThreadPoolExecutor(self._jobs, "verification")
        pending: set[Future[VerificationResult | None]] = set()
        try:
            from lumina_engine.verify.evidence import (
                reported_rows,  # loads the solver, as they start
            )

            blocks = filter(len, np.split(self.ranked, _BLOCK_ENDS))
            waiting = (
                row for block in blocks for row in reported_rows(self.run, block, self.optimised)
            )
            while not self._cancelled.is_set():
                more = islice(waiting, 2 * self._jobs - len(pending))
                pending |= {pool.submit(examine, *row) for row in more}
                if not pending:
                    break
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                yield from filter(None, (future.result() for future in done))
        finally:
            self.cancel()
            pool.shutdown()
            for process in self._processes:
                process.close()

    def _save(self, checked_rows: list[VerificationResult]) -> None:
        if checked_rows:
            lines = [
                (checked_row.row, checked_row.outcome, checked_row.detail)
                for checked_row in checked_rows
            ]
            names = ["row", "verification", "verification_detail"]
            self.run.save_verification(pl.DataFrame(lines, names, orient="row"))
