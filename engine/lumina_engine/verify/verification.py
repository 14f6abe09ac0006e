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
from lumina_engine.screening.run import Run
from lumina_engine.screening.summary import worst_first
from lumina_engine.verify.claim import Claim
from lumina_engine.verify.opinion import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, Opinion
from lumina_engine.verify.referee import Referee

_SAVE_SECONDS = 5.0
# Rows are solved again in blocks: small ones give the worst rows first, and large ones are faster.
_BLOCK_ENDS = 8 * 4 ** np.arange(12)
_ROWS_A_PROCESS = 4  # fewer do not repay the loading of pandapower


def _spread(ranked: Ints, count: int | None) -> Ints:
    if count is None or count >= len(ranked):
        return ranked
    return ranked[np.linspace(0, len(ranked) - 1, count).astype(int)]


class Verification:
    """Iterate it for each row's opinion as it comes, roughly the worst first.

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
        self._referees: list[Referee] = []
        self._cancelled = Event()

    def __len__(self) -> int:
        return len(self.ranked)

    def cancel(self) -> None:
        """From any thread. What is finished is kept."""
        self._cancelled.set()
        for referee in self._referees:
            referee.stop()

    def __iter__(self) -> Generator[Opinion, None, None]:
        if not len(self):
            return
        unsaved: list[Opinion] = []
        saved_at, opinions = monotonic(), self._opinions()
        try:
            for opinion in opinions:
                unsaved.append(opinion)
                if monotonic() - saved_at > _SAVE_SECONDS:
                    self._save(unsaved)
                    unsaved, saved_at = [], monotonic()
                yield opinion
        finally:
            opinions.close()
            self._save(unsaved)

    def _opinions(self) -> Generator[Opinion, None, None]:
        self._referees = [Referee(self.run.network) for _ in range(self._jobs)]
        idle: SimpleQueue[Referee] = SimpleQueue()
        for referee in self._referees:
            idle.put(referee)

        def examine(opinion: Opinion, claim: Claim) -> Opinion | None:
            referee = idle.get()
            try:
                if not self._cancelled.is_set():
                    checks = referee.examine(claim, self.time_limit)
                    opinion = replace(opinion, checks=[*opinion.checks, *checks])
            finally:
                idle.put(referee)
            return None if self._cancelled.is_set() else opinion

        pool = ThreadPoolExecutor(self._jobs, "verification")
        pending: set[Future[Opinion | None]] = set()
        try:
            from lumina_engine.verify.evidence import claims  # loads the solver, as they start

            blocks = filter(len, np.split(self.ranked, _BLOCK_ENDS))
            waiting = (row for block in blocks for row in claims(self.run, block, self.optimised))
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
            for referee in self._referees:
                referee.close()

    def _save(self, opinions: list[Opinion]) -> None:
        if opinions:
            lines = [(opinion.row, opinion.outcome, opinion.detail) for opinion in opinions]
            names = ["row", "verification", "verification_detail"]
            self.run.save_verification(pl.DataFrame(lines, names, orient="row"))
