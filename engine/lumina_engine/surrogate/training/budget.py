"""A fine-tuning's time, and how often it reports."""

import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

from lumina_engine.surrogate.training.events import Progress

Result = TypeVar("Result")
Stage = Generator[Progress, None, Result]
Measures = tuple[float | None, float | None]  # a `Progress`'s loss and violation

SOLVING = "Solving scenarios to learn from"


class Budget:
    def __init__(self, deadline: float) -> None:
        self._began, self._due = time.time(), float("-inf")
        self.seconds, self.samples = max(deadline - self._began, 1e-3), 0
        self.measures: Measures = None, None

    def done(self) -> float:
        return min((time.time() - self._began) / self.seconds, 1.0)

    def is_past(self, end: float) -> bool:
        return self.done() >= end

    def until(self, end: float) -> Iterator[float]:
        """The share of the stage that is done: at least once, and then until its time is up."""
        first = self.done()
        yield 0.0
        while not self.is_past(end):
            yield (self.done() - first) / (end - first)

    def report(
        self, stage: str, measure: Callable[[], Measures] | None = None, now: bool = False
    ) -> Iterator[Progress]:
        """About once a second, unless measuring would then take over a twentieth of the time."""
        if (began := time.time()) >= self._due or now:
            self.measures = measure() if measure else self.measures
            self._due = began + max(min(self.seconds / 30, 1.0), 20 * (time.time() - began))
            yield Progress(stage, self.done(), self.samples, *self.measures)
