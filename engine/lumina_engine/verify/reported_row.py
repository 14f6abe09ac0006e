"""A stored row, with the operating points that the solver offers as its evidence."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.network.model import Network
from lumina_engine.network.state import Point

Line = dict[str, Any]  # one line of a run's table, by column


class Raised(NamedTuple):
    """A dispatch with all loads this much higher; None if the solver found none."""

    pct: float
    point: Point | None


@dataclass(frozen=True, eq=False)
class ReportedRow:
    """Each point has one row, and is None where the solver has no such point."""

    case: Network  # with the row's loads, statuses and limits
    stored: Line
    violations: list[Line]
    relief: list[Line]
    predicted_cost: float | None
    optimum: Point | None
    raised: Raised | None
    held: Point | None  # every limit held, after the relief
    served: Point | None  # all load served, whatever breaks
    intact: Point | None  # outage rows: the dispatch before it
    allowance: dict[str, float]  # what an outage may pass a limit by, by family
    headroom_ceiling_pct: float
    optimise: bool


def with_loads(case: Network, pd: Floats, qd: Floats) -> Network:
    return replace(case, buses=replace(case.buses, pd=pd, qd=qd))


def with_loads_raised(case: Network, pct: float) -> Network:
    level = 1 + pct / 100
    return with_loads(case, case.buses.pd * level, case.buses.qd * level)
