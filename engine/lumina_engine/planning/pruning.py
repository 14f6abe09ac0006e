"""The least capacity over a scenario's outages, without maximising under each of them.

Whatever has been solved bounds an answer from above. An outage whose power flow holds every limit
at that bound takes at least as much, so it cannot lower the answer, and is not solved. The bound
is first brought down with the outages that are likeliest to set it.
"""

from typing import Protocol

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.planning.capacity import Batch, Capacity, EndedBy

_WORST_FIRST = 4  # outages solved for an answer before its bound is tested again
_FEW = 0.15  # of the outages
_LIKELY_SHARE = 0.05  # of a candidate's first answers, that an outage must set to be solved at once


class Method(Protocol):
    def capacity(self, answer: Ints, slot: Ints) -> Capacity:
        """Of rows that are all intact, or all outages."""

    def stress(self, answer: Ints, slot: Ints, mw: Floats) -> Floats:
        """For outage rows, with `mw[answer]` added: 0 if that is shown to hold, else how badly."""


class LeastCapacity:
    """`counted` is [answer, slot]: the rows that break no limit before anything is added."""

    def __init__(self, batch: Batch, method: Method, counted: Bools, batch_rows: int) -> None:
        self._batch, self._method, self._batch_rows = batch, method, batch_rows
        self._open = counted & counted[:, :1]
        self.capacity = Capacity.of(np.full(len(batch), np.inf), EndedBy.LIMIT)
        self.slot = np.zeros(len(batch), dtype=np.int64)
        self.unresolved = np.zeros(len(batch), dtype=np.int64)  # rows with no conclusion
        self.maximised = np.zeros(len(batch), dtype=np.int64)

    def find(self, prune: bool = True) -> "LeastCapacity":
        intact = np.flatnonzero(self._open[:, 0])
        self._solve(intact, np.zeros_like(intact))
        if prune and self._open.any():
            is_first = self._first_answers()
            self._settle(is_first)
            self._solve(*np.nonzero(self._open & self._likely(is_first)))
            self._settle(~is_first)
        self._solve(*np.nonzero(self._open))
        self.capacity.mw[np.isinf(self.capacity.mw)] = np.nan
        return self

    def _first_answers(self) -> Bools:
        """A few of each candidate's, picked at random, to learn which outages matter."""
        is_first, waiting = np.zeros(len(self._batch), dtype=bool), self._open.any(axis=1)
        for candidate in np.unique(self._batch.candidate[waiting]):
            own = np.flatnonzero(waiting & (self._batch.candidate == candidate))
            is_first[np.random.default_rng(0).permutation(own)[: 1 + len(own) // 16]] = True
        return is_first

    def _likely(self, is_first: Bools) -> Bools:
        """[answer, slot]: the outages that often set the first answers of the same candidate."""
        candidate = self._batch.candidate - self._batch.candidate.min()
        sets = np.zeros((candidate.max() + 1, self._open.shape[1]))
        np.add.at(sets, (candidate[is_first], self.slot[is_first]), 1)
        return np.asarray(sets > _LIKELY_SHARE * sets.sum(axis=1, keepdims=True))[candidate]

    def _settle(self, answers: Bools) -> None:
        """Where many outages fail the test, the worst are solved first: the bound may well fall."""
        while (failed := self._test(answers))[0].size:
            order = np.lexsort((-failed[2], failed[0]))
            answer, slot = failed[0][order], failed[1][order]
            rank = np.arange(len(answer)) - np.searchsorted(answer, answer)
            are_few = np.bincount(answer)[answer] <= _FEW * self._open.shape[1]
            chosen, before = are_few | (rank < _WORST_FIRST), self.capacity.mw.copy()
            self._solve(answer[chosen], slot[chosen])
            answers = self.capacity.mw < before

    def _test(self, answers: Bools) -> tuple[Ints, Ints, Floats]:
        """Closes the rows that hold at their bound; returns the rest, with their stress."""
        bound = self.capacity.mw
        self._open[bound == 0] = False
        answer, slot = np.nonzero(self._open & (answers & np.isfinite(bound))[:, None])
        stress = self._method.stress(answer, slot, bound) if len(answer) else np.empty(0)
        holds = stress == 0
        self._open[answer[holds], slot[holds]] = False
        return answer[~holds], slot[~holds], stress[~holds]

    def _solve(self, answer: Ints, slot: Ints) -> None:
        """Rows of one candidate and outage go together, since they start from one another."""
        order = np.lexsort((answer, slot, self._batch.candidate[answer]))
        for start in range(0, len(order), self._batch_rows):
            some = order[start : start + self._batch_rows]
            self._keep_least(
                answer[some], slot[some], self._method.capacity(answer[some], slot[some])
            )

    def _keep_least(self, answer: Ints, slot: Ints, found: Capacity) -> None:
        self._open[answer, slot] = False
        np.add.at(self.maximised, answer, 1)
        np.add.at(self.unresolved, answer, np.isnan(found.mw))
        order = np.lexsort((found.mw, answer))
        least = order[np.unique(answer[order], return_index=True)[1]]
        least = least[found.mw[least] < self.capacity.mw[answer[least]]]
        overwrite(self.capacity, answer[least], take(found, least))
        self.slot[answer[least]] = slot[least]
