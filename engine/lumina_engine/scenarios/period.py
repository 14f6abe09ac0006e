"""A part of a time series, such as one day of a published year."""

import re
from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep, Times
from lumina_engine.scenarios.table import Dense, Table
from lumina_engine.wording import quoted

_MOMENT = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9]{2}:[0-9]{2})?)?)?")


@dataclass(frozen=True)
class Period:
    """Each end is as coarse as it was written, so `last + 1` is the first moment after it."""

    first: np.datetime64
    last: np.datetime64

    @classmethod
    def parse(cls, text: str) -> "Period":
        """`FIRST[..LAST]`. Each is a year, a month, a day or a minute."""
        ends = [end.strip() for end in text.split("..")]
        try:
            if len(ends) > 2 or not all(map(_MOMENT.fullmatch, ends)):
                raise ValueError
            return cls(np.datetime64(ends[0]), np.datetime64(ends[-1]))
        except ValueError:
            remedy = "Write a day, 2030-07-21, or a range, 2030-07-21..2030-07-27."
            raise InputError(f"{quoted(text)} is not a period.", remedy) from None

    def __str__(self) -> str:
        ends = (str(end).replace("T", " ") for end in (self.first, self.last))
        return " to ".join(dict.fromkeys(ends))

    def contains(self, times: Times) -> Bools:
        return (times >= self.first) & (times < self.last + 1)


def within_period(sweep: Sweep, case: Network, period: Period) -> Sweep:
    """The rows that start within it."""
    if sweep.times is None or not isinstance(sweep.source, Table):
        doubts = [note for note in sweep.notes if "only labels" in note]
        remedy = doubts[0] if doubts else "Give --loads a file with a column of times."
        raise InputError("--period needs a sweep with dates, and this one has none.", remedy)
    rows = np.flatnonzero(period.contains(sweep.times))
    if not rows.size:
        start, end = (str(time)[:16].replace("T", " ") for time in np.sort(sweep.times)[[0, -1]])
        problem = f"No scenario starts within {period}."
        raise InputError(problem, f"The sweep runs from {start} to {end}.")
    table = Table(case, list(sweep.source.columns), Dense(sweep.source.cells.block(rows)))
    return replace(
        sweep,
        network=table.equipped(case),
        source=table,
        name=f"{sweep.name}, {period}",
        names=tuple(sweep.labels(rows)),
        times=sweep.times[rows],
    )
