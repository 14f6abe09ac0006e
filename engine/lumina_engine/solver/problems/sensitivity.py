"""How an optimum moves as the scenario changes. An estimate, never a solution.

It takes a fixed few Newton steps from a guess or from the nearest *base point*, a scenario solved
beforehand. One step is the first-order sensitivity; in further ones, limits begin or cease to bind.
Trained models read these estimates, so a change in the constants calls for training them again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, Rows, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.fixed_steps import run_steps
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q, SOLVED, Iterate, Outputs, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start
from lumina_engine.solver.starts.warm import nearest_in_load

# This far from its optimum, a base point still feels the limits that its neighbours reach.
BASE_POINT_GAP = 3e-4
SHRINK = 0.4  # of the gap, in each step but the last, which aims to close it
KEPT, KEPT_FROM_GUESS = 0.02, 0.08  # the least share of a slack or multiplier that a step leaves
IMPATIENT = Settings(max_short_steps=12, max_gap=1e3)
SETTLED = 1e-4
RUNAWAY_PRICE = 1e4  # of the typical one
WIDEST_LOGARITHM = 20.0


class PrimalDualGuess(NamedTuple):
    """Points on the central path s z = gap, laid out by bus, piece and branch, not by node."""

    x: Floats  # its arcsinh, since prices soar near the edge of what can be served
    log_ratio: (
        Floats  # log(s / z) / 2 of each voltage, injection and thermal limit: negative if it binds
    )
    gap: float


@dataclass(frozen=True, eq=False)
class PricedPoint:
    """Where the estimate stands. Prices are in units of the case's typical price."""

    point: Point
    loading_pct: Floats
    p_price: Floats
    q_price: Floats


@dataclass(frozen=True, eq=False)
class BasePoint:
    """Each scenario's nearest, and its optimum."""

    conditions: Conditions
    optimum: PricedPoint


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays are [scenario, element]. A barrier weight z / s is large at a limit that binds."""

    base_point: BasePoint
    unmoved: (
        Point  # what these steps make of the base point itself: it differs by the barrier's bias
    )
    earlier: Point  # before the last two steps
    stepped: PricedPoint  # before the last step
    final: PricedPoint  # it may pass limits; NaN where the steps diverged
    voltage_sigma: Floats
    thermal_sigma: Floats
    p_inverse_hessian: Floats  # how freely each unit moves: near zero at a limit
    q_inverse_hessian: Floats
    gap: Floats  # the mean s * z that is left


class Sensitivity:
    def __init__(self, circuit: Circuit, base_points: Conditions, steps: int) -> None:
        """Base points that have no optimum are dropped; if none has one, it starts flat."""
        self._circuit = circuit
        self._full = full = Formulation(
            circuit, circuit.equipment.priced, MonitoredLimits.everything(circuit)
        )
        self._shares = np.r_[SHRINK ** np.arange(1, steps), 0.0]
        flat = fresh_start(full, base_points)
        usable, centred = self._centred(base_points, flat, None, BASE_POINT_GAP)
        self.has_base_points = bool(usable.any())
        rows = np.flatnonzero(usable | (not self.has_base_points))
        rows = rows[np.argsort(base_points.pd[rows].sum(axis=1), kind="stable")]
        if not self.has_base_points:
            centred = _iterate(self._steps(base_points, flat, None, np.ones(2))[1])
        self._base_points, self._iterates = (
            take(base_points, rows),
            Iterate(*(x[rows] for x in centred)),
        )
        unmoved = self._from_base_points(self._base_points)[2]
        exact = solve(full, self._base_points, IMPATIENT, self._iterates)
        _adopt(exact, ~exact.solved, unmoved, ~exact.solved)
        with np.errstate(all="ignore"):
            self._optima, self._unmoved = _priced_point(exact), unmoved.operation().point

    def base_point(self, conditions: Conditions) -> BasePoint:
        rows, optima = self._nearest(conditions), self._optima
        parts = optima.loading_pct, optima.p_price, optima.q_price
        return BasePoint(
            take(self._base_points, rows),
            PricedPoint(take(optima.point, rows), *(x[rows] for x in parts)),
        )

    def estimate(self, conditions: Conditions, guess: PrimalDualGuess | None = None) -> Estimate:
        base_point = self.base_point(conditions)
        if guess is None:
            last_three = self._from_base_points(conditions)
            unmoved = take(self._unmoved, self._nearest(conditions))
        else:
            last_three, unmoved = self._from_guess(conditions, guess), base_point.optimum.point
        earlier, stepped, final = last_three
        with np.errstate(all="ignore"):
            return Estimate(
                base_point,
                unmoved,
                earlier.operation().point,
                _priced_point(stepped),
                _priced_point(final),
                *self._barrier_weights(stepped),
                np.einsum("ij,ij->i", stepped.out.s, stepped.out.z) / stepped.out.s.shape[1],
            )

    def best_guess(self, conditions: Conditions, gap: float) -> tuple[Bools, PrimalDualGuess]:
        """Which scenarios have a central point at this gap, and those points."""
        found, (x, s, z) = self._centred(conditions, self._iterates, self._nearest(conditions), gap)
        found &= np.abs(x).max(axis=1) < RUNAWAY_PRICE
        unknowns, limits = self._layout
        log_ratio = np.log(s[found] / z[found]).take(limits, axis=1) / 2
        return found, PrimalDualGuess(np.arcsinh(x[found].take(unknowns, axis=1)), log_ratio, gap)

    def iterations(self, conditions: Conditions, guess: PrimalDualGuess) -> Ints:
        """That the solver takes from these guesses; -1 where it fails."""
        starts = self._start_at(guess, self._nearest(conditions))
        found = solve(self._full, conditions, IMPATIENT, starts)
        return np.where(found.solved, found.out.iterations, -1)

    @property
    def guess_sizes(self) -> tuple[int, int]:
        return len(self._layout[0]), len(self._layout[1])

    def _nearest(self, conditions: Conditions) -> Ints:
        return nearest_in_load(self._base_points, conditions.pd.sum(axis=1))

    def _from_base_points(self, conditions: Conditions) -> list[Solution]:
        nearest = self._nearest(conditions)
        return self._steps(conditions, self._iterates, nearest, BASE_POINT_GAP * self._shares)

    def _from_guess(self, conditions: Conditions, guess: PrimalDualGuess) -> list[Solution]:
        """The few scenarios that do not settle get twice the steps, and then the base point's."""
        starts, gaps = self._start_at(guess, self._nearest(conditions)), guess.gap * self._shares
        last_three = self._steps(conditions, starts, None, gaps, KEPT_FROM_GUESS)

        def for_longer(rows: Ints) -> list[Solution]:
            longer = np.r_[np.full(len(gaps), guess.gap), gaps]
            return self._steps(take(conditions, rows), starts, rows, longer, KEPT_FROM_GUESS)

        for retry in (for_longer, lambda rows: self._from_base_points(take(conditions, rows))):
            last_step = self._last_step(last_three)
            if len(rows := np.flatnonzero(last_step > SETTLED)):
                is_nearer = self._last_step(others := retry(rows)) < last_step[rows]
                for solution, other in zip(last_three, others, strict=True):
                    _adopt(solution, rows[is_nearer], other, is_nearer)
        return last_three

    def _last_step(self, last_three: list[Solution]) -> Floats:
        """The mean square of the injections' last step, as shares of their ranges."""
        before, after = (solution.out.x[:, 4 * len(self._circuit) :] for solution in last_three[1:])
        with np.errstate(all="ignore"):
            return np.fmin(np.square(after - before).mean(axis=1), np.inf)

    def _centred(
        self, conditions: Conditions, starts: Iterate, start_of: Ints | None, gap: float
    ) -> tuple[Bools, Iterate]:
        pause = IMPATIENT._replace(target_gap=gap)
        paused = solve(self._full, conditions, pause, starts, start_of, keep_iterate=True)
        # Holding the gap puts it on the central path, however the solver came near it.
        centred = _iterate(self._steps(conditions, _iterate(paused), None, np.full(4, gap))[1])
        finite = [np.isfinite(part).all(axis=1) for part in centred]
        return np.all([paused.solved, *finite], axis=0), centred

    def _start_at(self, guess: PrimalDualGuess, nearest: Ints) -> Iterate:
        """Angle limits bind as the base point's do."""
        (x, s, z), (unknowns, limits) = self._iterates, self._layout
        x, ratio = x[nearest], np.sqrt(s / z)[nearest]
        x[:, unknowns] = np.sinh(guess.x.clip(-WIDEST_LOGARITHM, WIDEST_LOGARITHM))
        ratio[:, limits] = np.exp(guess.log_ratio.clip(-WIDEST_LOGARITHM, WIDEST_LOGARITHM))
        return Iterate(x, guess.gap**0.5 * ratio, guess.gap**0.5 / ratio)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """Where a guess's columns are in x, and in s and z."""
        circuit, monitored, nodes = self._circuit, self._full.program.monitored, len(self._circuit)
        place = circuit.place.astype(np.int64)[:, None]
        by_branch = np.argsort(circuit.branch[monitored.thermal_lines])
        turned = circuit.is_turned[monitored.thermal_lines][by_branch]
        thermal = monitored.thermal_start + 2 * by_branch[:, None] + np.c_[turned, ~turned]
        return (
            np.r_[(4 * place + range(4)).ravel(), 4 * nodes : self._iterates.x.shape[1]],
            np.r_[
                (2 * place + range(2)).ravel(), 2 * nodes : monitored.thermal_start, thermal.flat
            ],
        )

    def _steps(
        self,
        conditions: Conditions,
        starts: Iterate,
        start_of: Ints | None,
        gaps: Floats,
        kept: float = KEPT,
    ) -> list[Solution]:
        """The last three points of the way. Only the middle one has its s and z."""
        batch, lanes, middle = self._full.prepare(conditions, starts, start_of, keep_iterate=True)
        middle.status[:] = SOLVED  # so that all are read as they stand
        none = np.empty((len(conditions), 0))
        first, last = (
            Outputs._make(map(np.empty_like, middle))._replace(status=middle.status, s=none, z=none)
            for _ in range(2)
        )
        run_steps(self._full.program, batch, lanes, gaps, kept, (first, middle, last))
        return [Solution(self._full, conditions, batch.inputs, x) for x in (first, middle, last)]

    def _barrier_weights(self, at: Solution) -> tuple[Floats, Floats, Floats, Floats]:
        circuit, monitored = self._circuit, self._full.program.monitored
        ratio = at.out.z / at.out.s
        pair = ratio[:, ::2] + ratio[:, 1::2]
        first, last = monitored.thermal_start // 2, monitored.angle_start // 2
        thermal = np.zeros((len(pair), len(circuit.network.branches)))
        thermal[:, circuit.branch[monitored.thermal_lines]] = pair[:, first:last]
        inverse_hessian = at.inputs.span**2 / pair[:, len(circuit) : first] / circuit.base
        p, q, *_ = circuit.equipment.totals(inverse_hessian, self._full.pieces)
        return pair[:, circuit.node], thermal, p, q


def _adopt(solution: Solution, rows: Rows, other: Solution, its_rows: Rows) -> None:
    for mine, its in zip(solution.out, other.out, strict=True):
        if mine.shape[1:] == its.shape[1:]:
            mine[rows] = its[its_rows]


def _iterate(solution: Solution) -> Iterate:
    return Iterate(solution.out.x, solution.out.s, solution.out.z)


def _priced_point(solution: Solution) -> PricedPoint:
    operation = solution.operation()
    return PricedPoint(
        operation.point, operation.loading_pct, solution.by_bus(LAM_P), solution.by_bus(LAM_Q)
    )
