"""Loadability: how far the grid can be pushed in one direction before no dispatch is left.

    maximise t   subject to every limit, with t more along the direction. Costs play no part.

The direction is a rise of all loads together (the headroom), a new load or generator at one bus
(the hosting capacity), or a shift of output between two groups of units (the transfer capability).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.causes import find_cause
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup, Pieces
from lumina_engine.solver.formulation import Formulation, InjectionSource, MonitoredLimits
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.limits import NO_LIMITS, by_row, moved_to
from lumina_engine.solver.nonconvexity import SEVERAL_OPTIMA, concave_share
from lumina_engine.solver.results import Cause, Headroom, Limits
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start, solve_with_retries
from lumina_engine.solver.starts.multistart import FIRST_STARTS, best_of, further_starts
from lumina_engine.solver.starts.neighbours import solve_from_neighbours

ACCURACY = 1e-5  # of the level of load, or in per unit of power
RELATIVE_ACCURACY = 2e-4  # of a hosting capacity
BELOW_ZERO = 0.02  # room to approach a maximum of zero from inside
SHARED_STARTS = 8  # local maxima that all doubtful rows are solved from


class Direction(NamedTuple):
    """Injections whose cost, the only one, is `-worth` for each unit of t."""

    pieces: Pieces
    extras: tuple[InjectionSource, ...] = ()
    worth: float = 1.0
    relative_accuracy: float = 0.0
    displaces: bool = False  # whether the units must make way for it, rather than supply it


class Maximum(NamedTuple):
    amount: Floats  # t; NaN where none was found
    cause: Ints
    limiting: Limits  # priced by their share in ending it, each row's heaviest first
    point: Point | None  # if it was asked for
    concave_share: Floats  # of the solution: where it is large, t may be a local maximum


@dataclass(frozen=True, eq=False)
class Connected(Conditions):
    """Scenarios that each have a new connection at one bus."""

    bus: Ints | None = None


def maximise(
    circuit: Circuit,
    direction: Direction,
    conditions: Conditions,
    feasible: Point | None = None,
    group: Ints | None = None,
    origin: Floats | None = None,
    keep_point: bool = False,
) -> Maximum:
    """For rows that are feasible at t = 0, where `feasible` has a point of each if one is at hand.

    Rows of one `group` differ only in their scenario, so they can start from one another.
    `origin` is each row's objective at t = 0, if that is not zero.
    """
    monitored = MonitoredLimits.everything(circuit)
    formulation = Formulation(circuit, direction.pieces, monitored, direction.extras)
    settings = Settings(
        relative_gap=direction.relative_accuracy,
        mean_gap=ACCURACY * direction.worth / len(formulation.excess_price),
        dual_tolerance=1e-3,
    )
    found = _Maxima(circuit, direction, len(conditions), origin, keep_point)
    if group is not None and (
        warm := solve_from_neighbours(formulation, conditions, settings, group)
    ):
        found.keep(*warm)
    left = np.flatnonzero(np.isnan(found.amount))
    near = None if feasible is None else take(feasible, left)
    for rows, solution in solve_with_retries(formulation, take(conditions, left), settings, near):
        found.keep(left[rows], solution)
    if direction.displaces and (doubtful := np.flatnonzero(found.share > SEVERAL_OPTIMA)).size:
        for rows, solution in _searched(
            formulation, take(conditions, doubtful), settings, found.amount[doubtful]
        ):
            found.keep(doubtful[rows], solution)
    return Maximum(found.amount, found.cause, found.limiting, found.point, found.share)


class _Maxima:
    """The greatest amount that each row has reached so far, and what ends it."""

    def __init__(
        self,
        circuit: Circuit,
        direction: Direction,
        count: int,
        origin: Floats | None,
        keep_point: bool,
    ) -> None:
        self._direction, self._origin = direction, np.zeros(count) if origin is None else origin
        self.amount, self.share = np.full(count, np.nan), np.zeros(count)
        self.cause, self.limiting = np.full(count, Cause.NONE), NO_LIMITS
        self.point = Point.unknown(circuit.network, count) if keep_point else None

    def keep(self, rows: Ints, solution: Solution) -> None:
        amount = (self._origin[rows] - solution.out.objective) / self._direction.worth
        # Less than zero is a poor local optimum, since zero is feasible.
        solution.solved &= amount > -2 * ACCURACY
        if not (better := solution.solved & ~(amount <= self.amount[rows])).any():
            return
        taken, operation = rows[better], solution.operation()
        wanting_mw = np.full(len(rows), -1e-9 * self._direction.displaces)
        cause, limiting = find_cause(solution, operation, wanting_mw)
        self.amount[taken], self.cause[taken] = np.maximum(amount[better], 0), cause[better]
        self.share[taken] = concave_share(solution, least_earnings=0.0)[better]
        others = take(self.limiting, ~np.isin(self.limiting.row, taken))
        self.limiting = by_row([others, moved_to(limiting, rows, better)])
        if self.point is not None:
            overwrite(self.point, taken, take(operation.point, better))


def _searched(
    formulation: Formulation, conditions: Conditions, settings: Settings, amount: Floats
) -> Iterator[tuple[Ints, Solution]]:
    """Where units can run no lower, losses take up more generation, in many locally best ways.

    Each bus's lowest row, and a few others, are solved from many starts. The best way is much the
    same from bus to bus, so every row is then solved from those few, and from its bus's lowest.
    """
    assert isinstance(conditions, Connected) and conditions.bus is not None
    order = np.argsort(amount, kind="stable")
    buses, first = np.unique(conditions.bus[order], return_index=True)
    spread = order[np.unique(np.linspace(0, len(order) - 1, SHARED_STARTS).astype(int))]
    searched = np.union1d(order[first], spread)
    starts = [*FIRST_STARTS, *further_starts(len(formulation.circuit))]
    best = best_of(formulation, take(conditions, searched), settings, starts).solution
    yield searched, best
    point, lowest = best.operation().point, order[first][np.searchsorted(buses, conditions.bus)]
    for source in (lowest, *(np.full(len(order), row) for row in spread)):
        place = np.searchsorted(searched, source)
        if (rows := np.flatnonzero(best.solved[place] & (source != np.arange(len(order))))).size:
            chosen, near = take(conditions, rows), take(point, place[rows])
            start = fresh_start(formulation, chosen, near, gap=1e-3, room=0.01)
            yield rows, solve(formulation, chosen, settings, start)


def find_headroom(
    circuit: Circuit, conditions: Conditions, feasible: Point, ceiling_pct: float
) -> tuple[Headroom, Ints]:
    """The headroom, NaN where none was found, and the cause that ends it below the ceiling."""
    ceiling = ceiling_pct / 100
    direction = Direction(
        circuit.equipment.unpriced, (partial(load_growth, ceiling),), _worth(circuit)
    )
    growth, cause, limiting, _, share = maximise(circuit, direction, conditions, feasible)
    reached = growth >= ceiling - ACCURACY
    pct = np.where(reached, ceiling_pct, 100 * growth)
    limiting = take(limiting, ~reached[limiting.row])
    return Headroom(pct, limiting, share), np.where(reached, Cause.NONE, cause)


def _worth(circuit: Circuit) -> float:
    """Of growth. It goes with the total load, which keeps the multipliers near one."""
    return float(max(0.3 * np.abs(circuit.network.buses.pd).sum() / circuit.base, 1.0))


def load_growth(ceiling: float, circuit: Circuit, _: Conditions) -> InjectionGroup:
    no_terms = np.empty(0, dtype=np.int64)
    bounds = np.array([[-BELOW_ZERO]]), np.array([[ceiling]])
    return InjectionGroup(
        *bounds, np.array([[0.0, -_worth(circuit)]]), no_terms, no_terms, np.empty((1, 0))
    )


def connection(circuit: Circuit, buses: Ints, drawn: complex, ceiling_mw: float) -> Direction:
    """Each `Connected` row's bus, one of `buses`, draws t times `drawn`: P + jQ in per unit."""

    def injections(_: Circuit, conditions: Conditions) -> InjectionGroup:
        bus = conditions.bus if isinstance(conditions, Connected) else None
        is_own = (
            np.ones((1, len(buses))) if bus is None or len(buses) == 1 else bus[:, None] == buses
        )
        return InjectionGroup(
            lower=-BELOW_ZERO * is_own,
            upper=ceiling_mw / circuit.base * is_own,
            cost=np.tile([0.0, -1.0], (len(buses), 1)),
            owner=np.repeat(np.arange(len(buses)), 2),
            balance=np.c_[2 * buses, 2 * buses + 1].ravel(),
            coefficient=np.tile([-drawn.real, -drawn.imag], (1, len(buses))),
        )

    return Direction(
        circuit.equipment.unpriced, (injections,), 1.0, RELATIVE_ACCURACY, drawn.real < 0
    )


def lowering(circuit: Circuit, units: Bools) -> Direction:
    """These units' total output falls by t, in per unit. Its `origin` is that total at first."""
    equipment = circuit.equipment
    cost = equipment.unpriced.cost.copy()
    cost[np.flatnonzero(units), 1] = equipment.price
    return Direction(equipment.unpriced._replace(cost=cost))
