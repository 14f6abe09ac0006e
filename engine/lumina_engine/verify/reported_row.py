"""A stored row, with the operating points that the solver offers as its evidence."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.network.model import Network
from lumina_engine.network.physics import bus_shunts
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow_results import FlowSettings

Line = dict[str, Any]  # one line of a run's table, by column


class Raised(NamedTuple):
    """A point with all loads this much higher; None if the solver found none."""

    pct: float
    point: Point | None


class ReportedFlow(NamedTuple):
    """The power flow that a row starts from: at its schedule, or after its outage."""

    settings: FlowSettings
    set_points: Point  # the MW before any are shared out, and the voltages to hold
    point: Point | None
    violations: list[Line]
    inherited: set[tuple[str, int]]  # broken limits that only the intact row lists
    intact_vm: Floats | None  # of an outage row
    below_nose: Raised | None  # collapse: a power flow with all load and generation lowered


@dataclass(frozen=True, eq=False)
class ReportedRow:
    """Each point has one row, and is None where the solver has no such point."""

    case: Network  # with the row's loads, statuses and limits
    stored: Line
    violations: list[Line]  # with all load served
    relief: list[Line]
    predicted_cost: float | None
    optimum: Point | None
    raised: Raised | None
    held: Point | None  # every limit held, after the relief
    served: Point | None  # all load served, whatever breaks
    flow: ReportedFlow | None
    corrected: Point | None  # after the least action
    actions: list[Line]
    starts: list[Point]  # dispatches at loads nearby, for the optimiser
    headroom_ceiling_pct: float
    optimise: bool


def with_loads(case: Network, pd: Floats, qd: Floats) -> Network:
    return replace(case, buses=replace(case.buses, pd=pd, qd=qd))


def with_loads_raised(case: Network, pct: float) -> Network:
    level = 1 + pct / 100
    return with_loads(case, case.buses.pd * level, case.buses.qd * level)


def at_point(case: Network, point: Point) -> Network:
    """With its switched shunts as the point has them."""
    if point.bs is None:
        return case
    bs = bus_shunts(case, Conditions.of(case), point)[0].imag
    return replace(case, buses=replace(case.buses, bs=bs))
