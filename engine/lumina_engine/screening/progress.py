"""What the screening threads have done, gathered into updates for whoever is watching."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Ints
from lumina_engine.study.columns import COLUMNS, VERDICT
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Columns, Findings, kept, stacked
from lumina_engine.study.lines import frame
from lumina_engine.study.tables import tabulate
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK

_OF_ALARMS = "row", "risk", "predicted_bus", "predicted_family"


@dataclass(frozen=True, eq=False)
class Update:
    stage: str
    done: int
    total: int
    counts: dict[str, int]  # of each verdict, so far
    seconds_left: float | None
    notes: tuple[str, ...]  # news for the user, each given once
    _tabulate: Callable[[], pl.DataFrame] = field(repr=False)
    _awaited: list[Columns] = field(repr=False, default_factory=list)

    @cached_property
    def scenarios(self) -> pl.DataFrame:
        """The rows judged since the last update. They cost nothing unless they are asked for."""
        return self._tabulate()

    @cached_property
    def awaited(self) -> pl.DataFrame:
        """The rows that the model flags and that the solver has yet to reach."""
        if not self._awaited:
            return pl.DataFrame(schema={name: COLUMNS[name].dtype for name in _OF_ALARMS})
        return frame(stacked(self._awaited))


class _Alarms(NamedTuple):
    """A chunk's rows that the model flags."""

    columns: Columns
    places: Ints
    is_judged: Bools  # of all its rows

    def are_awaited(self) -> Bools:
        return ~self.is_judged[self.places]


class Tracker:
    def __init__(self, study: Study, names: pl.DataFrame) -> None:
        self.stage = "Starting"
        self.backlog = 0  # rows that no update has carried yet
        self._study, self._names, self._lock = study, names, Lock()
        self._counts = np.zeros(len(VERDICT.categories), np.int64)
        self._findings: list[Findings] = []
        self._predicted: list[Columns] = []
        self._alarms: list[_Alarms] = []
        self._notes: list[str] = []
        self._told = 0
        self._first: tuple[float, int] | None = None  # when results began, and the count then

    def note(self, text: str) -> None:
        with self._lock:
            if text not in self._notes:
                self._notes.append(text)

    def count(self, verdicts: Ints) -> None:
        with self._lock:
            self._counts += np.bincount(verdicts, minlength=len(self._counts))

    def add(self, findings: Findings | None, predictions: Columns | None) -> None:
        """Solved rows, with any predictions so far; or rows that are only predicted."""
        verdicts = (findings.scenarios if findings else predictions or {})["verdict"]
        self.count(verdicts)
        with self._lock:
            self.stage = "Screening"
            self._first = self._first or (time.monotonic(), int(self._counts.sum()))
            self.backlog += len(verdicts)
            self._findings += [findings] if findings else []
            self._predicted += [predictions] if predictions else []

    def expect(self, predictions: Columns, is_judged: Bools) -> None:
        """A chunk's predictions. It goes on marking its rows in `is_judged`."""
        places = np.flatnonzero(predictions["risk"] >= FLAGGED_RISK)
        alarms = {name: predictions[name][places] for name in _OF_ALARMS}
        with self._lock:
            self._alarms.append(_Alarms(alarms, places, is_judged))

    def update(self) -> Update:
        with self._lock:
            findings, predicted, notes = self._findings, self._predicted, self._notes[self._told :]
            self._findings, self._predicted, self._told, self.backlog = [], [], len(self._notes), 0
            counts = dict(zip(VERDICT.categories, self._counts.tolist(), strict=True))
            self._alarms = [one for one in self._alarms if one.are_awaited().any()]
            awaited = [kept(one.columns, one.are_awaited()) for one in self._alarms]
        done, total, left = sum(counts.values()), len(self._study), None
        if self._first and done > self._first[1]:
            left = (total - done) * (time.monotonic() - self._first[0]) / (done - self._first[1])
        rows = partial(self._tabulate, findings, predicted)
        return Update(self.stage, done, total, counts, left, tuple(notes), rows, awaited)

    def _tabulate(self, findings: list[Findings], predicted: list[Columns]) -> pl.DataFrame:
        solved = Findings.joined(findings) if findings else None
        predictions = stacked(predicted) if predicted else None
        return tabulate(self._study, self._names, solved, predictions).scenarios
