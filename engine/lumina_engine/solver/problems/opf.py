"""The least-cost dispatch of each scenario, or else its least load shedding.

The AC-OPF is not convex, so where a solve ends can depend on where it starts. `ATTEMPTS` lists the
starts in order, each with the rows that get it. Only the warm starts know of other scenarios, and
a solution that shows signs of several optima is replaced by the best from starts that do not.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.blank import no_optimum
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import UNMONITORED_VIOLATION, Settings
from lumina_engine.solver.limits import NO_LIMITS, by_row, moved_to
from lumina_engine.solver.nonconvexity import (
    CONVEX,
    FALSE_EDGE,
    MANY_OPTIMA,
    SEVERAL_OPTIMA,
    concave_share,
)
from lumina_engine.solver.problems.load_shedding import (
    MARGINAL_RELIEF,
    LoadShedding,
    MinimumLoadShedding,
)
from lumina_engine.solver.results import Optimum
from lumina_engine.solver.solution import NETWORK_FAMILIES, Solution, solve
from lumina_engine.solver.starts.cold import COLD, fresh_start, retries
from lumina_engine.solver.starts.multistart import FIRST_STARTS, best_of, further_starts, is_lower
from lumina_engine.solver.starts.warm import prepare_warm_starts

LEAST_EARNINGS = 1e-3  # of the cost: losses that earn less cannot make another optimum much cheaper
SLIGHT_RELIEF = 0.1  # of the load


class Settled(NamedTuple):
    optimum: Optimum
    unsolved: Ints  # the rows for which the least load shedding was sought
    shedding: LoadShedding | None  # of those rows; `is_needed` marks the infeasible ones


class LeastCostOpf:
    def __init__(self, circuit: Circuit, typical: Conditions | None) -> None:
        """`typical` scenarios give the warm starts."""
        self.circuit = circuit
        self.full = Formulation(
            circuit, circuit.equipment.priced, MonitoredLimits.everything(circuit)
        )
        self.warm_starts = None if typical is None else prepare_warm_starts(self.full, typical)

    def settle(self, conditions: Conditions, near: Point | None = None) -> Settled:
        """`near` offers a start for each row, or NaN."""
        batch = _Batch(self, conditions, near)
        for wanting, attempt in ATTEMPTS:
            if len(rows := np.flatnonzero(wanting(batch))):
                attempt(batch, rows)
        return batch.settled()

    def is_short_in_total(self, conditions: Conditions) -> Bools:
        """Load above all the capacity, on a grid that cannot make power out of losses."""
        network, dc = self.circuit.network, self.circuit.network.dc_lines
        passive = network.branches.r[network.branch_on], network.buses.gs, dc.loss0
        if any((values < 0).any() for values in passive) or dc.loss1.any():
            return np.zeros(len(conditions), dtype=bool)
        load = conditions.pd.sum(axis=1, where=in_service(network, conditions).buses)
        capacity = output_limits(network, conditions)[1].sum(axis=1)
        return np.asarray(load > capacity + 1e-4 * network.base_mva)

    @cached_property
    def load_shedding(self) -> MinimumLoadShedding:
        return MinimumLoadShedding(self.circuit)


class _Batch:
    """Some scenarios, and what the attempts have found of them so far."""

    def __init__(self, opf: LeastCostOpf, conditions: Conditions, near: Point | None) -> None:
        self._opf, self._conditions, self._near, count = opf, conditions, near, len(conditions)
        self._hopeless = opf.is_short_in_total(conditions)
        self._optimum: Optimum | None = None
        self._objective: Floats = np.full(count, np.nan)
        self._attempt, self._iterations = np.zeros((2, count), dtype=np.int64)
        self._concave_share = np.zeros(count)  # of the optimum, or else of the load shedding
        self._is_doubtful, self._is_infeasible = np.zeros((2, count), dtype=bool)
        network = opf.circuit.network
        opened = network.branch_on & ~in_service(network, conditions).branches
        self._is_outage = np.broadcast_to(opened.any(axis=1), count)
        self._wants_all_limits = self._is_outage.copy()
        self._shed_rows: Ints = np.empty(0, dtype=np.int64)
        self._shedding: LoadShedding | None = None

    def settled(self) -> Settled:
        optimum = self._optimum or no_optimum(self._opf.circuit.network, len(self._conditions))
        optimum = replace(optimum, iterations=self._iterations, attempt=self._attempt)
        if (shedding := self._shedding) is not None:
            shedding = shedding.without(optimum.solved[self._shed_rows])
            infeasible = self._shed_rows[shedding.is_needed]
            self._attempt[infeasible] = shedding.attempt[shedding.is_needed]
        return Settled(optimum, self._shed_rows, shedding)

    # Which rows get an attempt.

    def unsolved(self) -> Bools:
        return np.isnan(self._objective)

    def possible(self) -> Bools:
        return self.unsolved() & ~self._hopeless

    def like_the_typical(self) -> Bools:
        return self.possible() & ~self._wants_all_limits

    def outage_or_past_an_unmonitored_limit(self) -> Bools:
        return self.possible() & self._wants_all_limits

    def without_a_warm_start_of_its_grid(self) -> Bools:
        return self.possible() & (self._is_outage | (self._opf.warm_starts is None))

    def not_plainly_infeasible(self) -> Bools:
        is_plain = self._is_infeasible & (self._concave_share < CONVEX)
        return self.possible() & ~self.without_a_warm_start_of_its_grid() & ~is_plain

    def infeasible_but_nonconvex_or_marginal(self) -> Bools:
        is_uncertain = (self._concave_share > FALSE_EDGE) | (self._relief() < MARGINAL_RELIEF)
        return self.possible() & self._is_infeasible & is_uncertain

    def nonconvex_or_undecided(self) -> Bools:
        is_nonconvex = ~self.unsolved() & (self._concave_share > SEVERAL_OPTIMA)
        return (is_nonconvex | self._is_doubtful | self.undecided()) & ~self._hopeless

    def still_in_doubt(self) -> Bools:
        return self._is_doubtful

    def barely_infeasible_among_many_optima(self) -> Bools:
        load_mw = np.abs(self._conditions.pd).sum(axis=1)
        is_slight = self._relief() * self._opf.circuit.base < SLIGHT_RELIEF * load_mw
        has_many_optima = self._concave_share > MANY_OPTIMA
        return self.possible() & self._is_infeasible & is_slight & has_many_optima

    def undecided(self) -> Bools:
        return self.unsolved() & ~self._is_infeasible

    # The attempts.

    def from_warm_start(self, rows: Ints) -> None:
        if warm_starts := self._opf.warm_starts:
            solution = warm_starts.fastest.solve(self._rows(rows))
            self._wants_all_limits[rows] = solution.out.status == UNMONITORED_VIOLATION
            self._keep(rows, solution, Attempt.WARM)

    def from_warm_start_with_all_limits(self, rows: Ints) -> None:
        if warm_starts := self._opf.warm_starts:
            self._keep(rows, warm_starts.robust.solve(self._rows(rows)), Attempt.WARM_ALL_LIMITS)

    def from_given_point(self, rows: Ints) -> None:
        if self._near is not None and len(rows := rows[np.isfinite(self._near.vm[rows]).all(1)]):
            full, chosen = self._opf.full, self._rows(rows)
            start = fresh_start(full, chosen, take(self._near, rows), gap=0.01, room=0.01)
            self._keep(rows, solve(full, chosen, COLD, start), Attempt.GIVEN)

    def from_flat_start(self, rows: Ints) -> None:
        full, chosen = self._opf.full, self._rows(rows)
        self._keep(rows, solve(full, chosen, COLD, fresh_start(full, chosen)), Attempt.FLAT)

    def shed_least_load(self, rows: Ints) -> None:
        self._shed_rows, self._shedding = rows, self._opf.load_shedding.solve(self._rows(rows))
        self._is_infeasible[rows] = self._shedding.is_needed
        self._concave_share[rows] = self._shedding.concave_share

    def shed_least_load_from_other_starts(self, rows: Ints) -> None:
        assert self._shedding
        places, search = np.searchsorted(self._shed_rows, rows), self._opf.load_shedding.search
        self._shedding, is_confirmed = search(self._rows(rows), places, self._shedding)
        self._is_infeasible[self._shed_rows] = self._shedding.is_needed
        self._is_doubtful[rows] = ~is_confirmed & (self._concave_share[rows] > FALSE_EDGE)

    def from_three_starts(self, rows: Ints) -> None:
        """What an earlier attempt found is dropped, unless the search finds nothing."""
        best = best_of(self._opf.full, self._rows(rows), COLD, FIRST_STARTS)
        earlier, self._objective[rows] = self._objective[rows], np.inf
        self._keep(rows, best.solution, best.attempt)
        self._objective[rows[np.isnan(earlier) & ~best.solution.solved]] = np.nan
        self._is_doubtful[rows] = ~best.is_confirmed | (self._concave_share[rows] > MANY_OPTIMA)
        self._is_doubtful[rows] |= is_lower(earlier, best.solution.out.objective)
        self.from_given_point(rows)

    def from_many_starts(self, rows: Ints) -> None:
        starts = further_starts(len(self._opf.circuit))
        best = best_of(self._opf.full, self._rows(rows), COLD, starts)
        self._keep(rows, best.solution, best.attempt)

    def shed_least_load_from_many_starts(self, rows: Ints) -> None:
        assert self._shedding
        places, search = (
            np.searchsorted(self._shed_rows, rows),
            self._opf.load_shedding.search_further,
        )
        self._shedding = search(self._rows(rows), places, self._shedding)
        self._is_infeasible[self._shed_rows] = self._shedding.is_needed

    def with_shorter_steps(self, rows: Ints) -> None:
        """First from the feasible point that the load shedding found, if it found one."""
        assert self._shedding
        feasible = take(self._shedding.point, np.searchsorted(self._shed_rows, rows))
        for start, tried, solution in retries(
            self._opf.full, self._rows(rows), Settings(), feasible
        ):
            attempt = Attempt.FEASIBLE_POINT if start == Attempt.GIVEN else start
            self._keep(rows[tried], solution, attempt)

    def with_soft_limits(self, rows: Ints) -> None:
        assert self._shedding
        places = np.searchsorted(self._shed_rows, rows)
        if (lacking := ~self._shedding.found[places]).any():
            chosen, places = self._rows(rows[lacking]), places[lacking]
            self._shedding = self._opf.load_shedding.beyond_relief(chosen, places, self._shedding)

    def _relief(self) -> Floats:
        """The load shedding's objective in per unit, or NaN for a row that has none."""
        relief = np.full(len(self._conditions), np.nan)
        if self._shedding is not None:
            relief[self._shed_rows] = self._shedding.objective
        return relief

    def _rows(self, rows: Ints) -> Conditions:
        return (
            self._conditions if len(rows) == len(self._conditions) else take(self._conditions, rows)
        )

    def _keep(self, rows: Ints, solution: Solution, attempt: Attempt | Ints) -> None:
        """Takes the rows where this solution is the first, or is cheaper than the one before."""
        self._iterations[rows] += solution.out.iterations
        better = is_lower(solution.out.objective, self._objective[rows])
        if not better.any():
            return
        new, taken = _optimum(solution), rows[better]
        self._objective[taken] = solution.out.objective[better]
        self._attempt[taken] = np.broadcast_to(attempt, len(rows))[better]
        self._concave_share[taken] = concave_share(solution, LEAST_EARNINGS)[better]
        if self._optimum is None and len(rows) == len(self._conditions):
            self._optimum = new
            return
        old = self._optimum or no_optimum(self._opf.circuit.network, len(self._conditions))
        overwrite(old, taken, take(new, better))
        overwrite(old.point, taken, take(new.point, better))
        others = take(old.binding, ~np.isin(old.binding.row, taken))
        self._optimum = replace(old, binding=by_row([others, moved_to(new.binding, rows, better)]))


ATTEMPTS: tuple[tuple[Callable[[_Batch], Bools], Callable[[_Batch, Ints], None]], ...] = (
    (_Batch.like_the_typical, _Batch.from_warm_start),
    (_Batch.outage_or_past_an_unmonitored_limit, _Batch.from_warm_start_with_all_limits),
    (_Batch.possible, _Batch.from_given_point),
    (_Batch.without_a_warm_start_of_its_grid, _Batch.from_flat_start),
    (_Batch.unsolved, _Batch.shed_least_load),
    (_Batch.not_plainly_infeasible, _Batch.from_flat_start),
    (_Batch.infeasible_but_nonconvex_or_marginal, _Batch.shed_least_load_from_other_starts),
    (_Batch.nonconvex_or_undecided, _Batch.from_three_starts),
    (_Batch.still_in_doubt, _Batch.from_many_starts),
    (_Batch.barely_infeasible_among_many_optima, _Batch.shed_least_load_from_many_starts),
    (_Batch.undecided, _Batch.with_shorter_steps),
    (_Batch.undecided, _Batch.with_soft_limits),
)


def _optimum(solution: Solution) -> Optimum:
    operation, equipment = solution.operation(), solution.circuit.equipment
    cost, price, binding = solution.cost(), solution.prices(), NO_LIMITS
    if operation.network.gens.p_cost is None:
        cost[:], price[:] = np.nan, np.nan
    else:
        binding = by_row(solution.binding_limits(operation, NETWORK_FAMILIES))
        binding.price[:] *= equipment.base * equipment.price
    point, loading = operation.point, operation.loading_pct
    counts = solution.out.iterations, np.zeros(len(cost), dtype=np.int64)
    return Optimum(solution.solved, cost, point, price, loading, binding, *counts)
