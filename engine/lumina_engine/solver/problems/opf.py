"""The least-cost dispatch: quick attempts first, patient ones for whatever is left."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Ints, overwrite, take
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import UNMONITORED_VIOLATION, Settings
from lumina_engine.solver.limits import NO_LIMITS, by_row, moved_to
from lumina_engine.solver.problems.load_shedding import LoadShedding, MinimumLoadShedding
from lumina_engine.solver.results import Cause, Optimum
from lumina_engine.solver.solution import NETWORK_FAMILIES, Solution, solve
from lumina_engine.solver.starts.cold import fresh_start, solve_with_retries
from lumina_engine.solver.starts.warm import WARM, prepare_warm_starts

COLD = Settings(max_short_steps=12, max_gap=1e3)
LONG_WAY = 60  # iterations; twenty to forty are usual
ANY_POINT = WARM._replace(objective_cutoff=np.inf, min_centring=1.0)


class Settled(NamedTuple):
    optimum: Optimum
    unsolved: Ints  # the rows for which the least load shedding was sought
    shedding: LoadShedding | None  # of those rows; `is_needed` marks the infeasible ones


class LeastCostOpf:
    def __init__(self, circuit: Circuit, typical: Conditions | None) -> None:
        self.circuit = circuit
        self.full = Formulation(
            circuit, circuit.equipment.priced, MonitoredLimits.everything(circuit)
        )
        self.warm_starts = None if typical is None else prepare_warm_starts(self.full, typical)
        self.flat = fresh_start(self.full, Conditions.of(circuit.network))

    def settle(self, conditions: Conditions, near: Point | None = None) -> Settled:
        """Each row's optimum, or else its least load shedding. `near` is a start for each row."""
        optimum = self.attempt(conditions, self.short_in_total(conditions))
        rows = np.flatnonzero(~optimum.solved)
        if not len(rows):
            return Settled(optimum, rows, None)
        shedding = self._load_shedding.solve(take(conditions, rows))
        # Losses can burn a small surplus in ways that the warm starts and the relief all miss.
        if self.warm_starts and (surplus := rows[shedding.cause == Cause.SURPLUS]).size:
            optimum = self.retry_from_flat(conditions, optimum, surplus)
            if optimum.solved[surplus].any():
                rows = np.flatnonzero(~optimum.solved)
                if not len(rows):
                    return Settled(optimum, rows, None)
                shedding = self._load_shedding.solve(take(conditions, rows))
        if (again := ~shedding.is_needed).any():
            optimum = self.persist(conditions, optimum, rows[again], take(shedding.point, again))
        return Settled(optimum, rows, shedding)

    def short_in_total(self, conditions: Conditions) -> Bools:
        """Load above all the capacity, on a grid that cannot make power out of losses."""
        network, dc = self.circuit.network, self.circuit.network.dc_lines
        passive = network.branches.r[network.branch_on], network.buses.gs, dc.loss0
        if any((values < 0).any() for values in passive) or dc.loss1.any():
            return np.zeros(len(conditions), dtype=bool)
        load = conditions.pd.sum(axis=1, where=in_service(network, conditions).buses)
        capacity = output_limits(network, conditions)[1].sum(axis=1)
        return np.asarray(load > capacity + 1e-4 * network.base_mva)

    @cached_property
    def _load_shedding(self) -> MinimumLoadShedding:
        return MinimumLoadShedding(self.circuit)

    def attempt(self, conditions: Conditions, hopeless: Bools) -> Optimum:
        """From a warm start; then from a flat one, unless there seems to be no feasible point."""
        found, rows = _Found(self.circuit, len(conditions)), np.flatnonzero(~hopeless)
        for starts in (self.warm_starts.reduced, self.warm_starts.wide) if self.warm_starts else ():
            if len(rows):
                solution = starts.solve(
                    conditions if len(rows) == len(conditions) else take(conditions, rows)
                )
                found.add(rows, solution)
                rows = rows[solution.out.status == UNMONITORED_VIOLATION]
        rows = np.flatnonzero(~(found.optimum().solved | hopeless))
        # The centre shows infeasibility far sooner than a flat start, but only of its own grid.
        changes = [v for name, v in vars(conditions).items() if name not in ("pd", "qd")]
        if len(rows) and self.warm_starts and all(change is None for change in changes):
            rows = rows[
                self.warm_starts.analytic_centre.solve(take(conditions, rows), ANY_POINT).solved
            ]
            if len(rows):  # with more care, since the warm starts may know a cheaper optimum
                solution = self.warm_starts.wide.solve(take(conditions, rows), COLD)
                found.add(rows, solution)
                rows = rows[~solution.solved]
        if len(rows):
            found.add(rows, self._from_flat(take(conditions, rows)))
        return found.optimum()

    def retry_from_flat(self, conditions: Conditions, optimum: Optimum, rows: Ints) -> Optimum:
        found = _Found(self.circuit, len(conditions), optimum)
        found.add(rows, self._from_flat(take(conditions, rows)))
        return found.optimum()

    def _from_flat(self, conditions: Conditions) -> Solution:
        """A long way there hints at several optima, so the case's own point is then tried too."""
        solution = solve(self.full, conditions, COLD, self.flat)
        rows = np.flatnonzero(solution.solved & (solution.out.iterations > LONG_WAY))
        if len(rows):
            chosen = take(conditions, rows)
            stated = take(Point.stated(self.circuit.network), np.zeros_like(rows))
            start = fresh_start(self.full, chosen, stated, room=0.1)
            other = solve(self.full, chosen, Settings(max_short_steps=60), start).out
            cheaper = other.objective < solution.out.objective[rows]
            for kept, offered in zip(solution.out, other, strict=True):
                kept[rows[cheaper]] = offered[cheaper]
        return solution

    def is_plainly_feasible(self, conditions: Conditions, level: float) -> Bools:
        """Whether a warm start soon reaches a feasible point, with the loads at this level."""
        if self.warm_starts is None:
            return np.zeros(len(conditions), dtype=bool)
        feasible = self.warm_starts.analytic_centre.project(conditions, level)
        if not feasible.all():
            rest = take(conditions, ~feasible).at_level(level)
            feasible[~feasible] = self.warm_starts.analytic_centre.solve(rest, ANY_POINT).solved
        return feasible

    def is_feasible_from_flat(self, conditions: Conditions) -> Bools:
        return solve(
            self.full, conditions, COLD._replace(objective_cutoff=np.inf), self.flat
        ).solved

    def persist(
        self, conditions: Conditions, optimum: Optimum, rows: Ints, feasible: Point
    ) -> Optimum:
        """Tries harder for rows that have a feasible point, or may have one."""
        found = _Found(self.circuit, len(conditions), optimum)
        for tried, solution in solve_with_retries(
            self.full, take(conditions, rows), Settings(), feasible
        ):
            found.add(rows[tried], solution)
        return found.optimum()


@dataclass
class _Found:
    """Gathers the attempts at a batch."""

    circuit: Circuit
    count: int
    so_far: Optimum | None = None

    def add(self, rows: Ints, solution: Solution) -> None:
        new = _optimum(solution)
        if self.so_far is None and len(rows) == self.count:
            self.so_far = new
            return
        old = self.optimum()
        new.iterations[:] += old.iterations[rows]
        overwrite(old, rows, new)
        overwrite(old.point, rows, new.point)
        self.so_far = replace(old, binding=by_row([old.binding, moved_to(new.binding, rows)]))

    def optimum(self) -> Optimum:
        if self.so_far is None:
            network, count = self.circuit.network, self.count
            self.so_far = Optimum(
                solved=np.zeros(count, dtype=bool),
                cost=np.full(count, np.nan),
                point=Point.unknown(network, count),
                price=np.full((count, len(network.buses)), np.nan),
                loading_pct=np.full((count, len(network.branches)), np.nan),
                binding=NO_LIMITS,
                iterations=np.zeros(count, dtype=np.int64),
            )
        return self.so_far


def _optimum(solution: Solution) -> Optimum:
    operation, equipment = solution.operation(), solution.circuit.equipment
    cost, price, binding = solution.cost(), solution.prices(), NO_LIMITS
    if operation.network.gens.p_cost is None:
        cost[:], price[:] = np.nan, np.nan
    else:
        binding = by_row(solution.binding_limits(operation, NETWORK_FAMILIES))
        binding.price[:] *= equipment.base * equipment.price
    point, loading = operation.point, operation.loading_pct
    return Optimum(solution.solved, cost, point, price, loading, binding, solution.out.iterations)
