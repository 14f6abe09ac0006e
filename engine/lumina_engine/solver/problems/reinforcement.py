"""The cheapest additions to the grid that let a scenario meet every limit with all its load served.

    minimise sum of price * amount   over MVAr and MW at each bus, and MVA of rating on each branch

With only one kind on offer, this is the least reactive support or the least uprating.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from functools import partial

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.physics import branch_ratings
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import Formulation, MonitoredLimits, Softness, at_buses
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start, solve_with_retries

NEGLIGIBLE = 2e-6  # per unit: the tolerance of a feasible point
_LEAST = Settings(relative_gap=0.0, mean_gap=1e-9, dual_tolerance=1e-3)


class Addition(IntEnum):
    SUPPLY_MVAR = 0
    ABSORB_MVAR = 1
    SUPPLY_MW = 2
    ABSORB_MW = 3
    UPRATE = 4


def sites(network: Network) -> tuple[Ints, Ints]:
    """The `Addition`, and the bus or branch, of each entry of a vector of prices or amounts."""
    counts = [len(network.branches if k == Addition.UPRATE else network.buses) for k in Addition]
    return np.repeat(list(Addition), counts), np.concatenate([np.arange(n) for n in counts])


def prices_of(network: Network, by_kind: Mapping[Addition, float]) -> Floats:
    """Infinite for the kinds that are not given, and where nothing can be built."""
    prices = np.array([by_kind.get(one, np.inf) for one in Addition])[sites(network)[0]]
    buses = network.bus_on & ~network.is_star
    return np.where(np.r_[np.tile(buses, Addition.UPRATE), network.branch_on], prices, np.inf)


class Reinforcement:
    def __init__(self, circuit: Circuit, prices: Floats) -> None:
        self.circuit, (kind, element) = circuit, sites(circuit.network)
        self._at_buses = np.flatnonzero(np.isfinite(prices) & (kind != Addition.UPRATE))
        self._uprated = kind == Addition.UPRATE
        self._may_uprate = np.isfinite(prices[self._uprated])
        # A higher rating may no longer keep a branch within its angle limit.
        monitored = MonitoredLimits.everything(circuit)._replace(
            angle=np.abs(circuit.lines.angle).min(axis=1) < 2 * np.pi
        )
        thermal = np.repeat(prices[self._uprated][circuit.branch[monitored.thermal]], 2)
        offered = self._at_buses
        sources = partial(_sources, kind[offered], element[offered], prices[offered])
        self._formulation = Formulation(
            circuit,
            circuit.equipment.unpriced,
            monitored,
            (sources,) if len(offered) else (),
            Softness(np.full(len(circuit), np.inf), thermal, np.inf),
        )

    def solve(
        self, conditions: Conditions, near: Point | None = None, persist: bool = True
    ) -> Floats:
        """[scenario, site], in MVAr, MW or MVA; NaN throughout where no cure was found.

        Without `persist` there is one attempt, which is quicker where there may be no cure.
        """
        amounts = np.full((len(conditions), len(self._uprated)), np.nan)
        for rows, solution in self._attempts(conditions, near, persist):
            amounts[rows[solution.solved]] = self._amounts(solution)[solution.solved]
        return amounts

    def _attempts(
        self, conditions: Conditions, near: Point | None, persist: bool
    ) -> Iterator[tuple[Ints, Solution]]:
        formulation = self._formulation
        if persist:
            yield from solve_with_retries(formulation, conditions, _LEAST, near)
        else:
            start = fresh_start(formulation, conditions)
            yield np.arange(len(conditions)), solve(formulation, conditions, _LEAST, start)

    def _amounts(self, solution: Solution) -> Floats:
        circuit, network = self.circuit, self.circuit.network
        amounts = np.zeros((len(solution.solved), len(self._uprated)))
        if len(self._at_buses):
            amounts[:, self._at_buses] = circuit.base * solution.injected(1)
        rating = np.nan_to_num(branch_ratings(network, solution.conditions), posinf=0.0)
        amounts[:, self._uprated] = (solution.loading_pct() / 100 - 1) * rating * self._may_uprate
        return np.where(amounts > NEGLIGIBLE * circuit.base, amounts, 0.0)


def _sources(
    kind: Ints, bus: Ints, price: Floats, circuit: Circuit, conditions: Conditions
) -> InjectionGroup:
    is_reactive = np.isin(kind, [Addition.SUPPLY_MVAR, Addition.ABSORB_MVAR])
    supplies = np.isin(kind, [Addition.SUPPLY_MVAR, Addition.SUPPLY_MW])
    unbounded = circuit.equipment.unbounded(conditions) / circuit.base
    return replace(
        at_buses(2 * bus + is_reactive, 1.0, unbounded, 0.0),
        cost=np.c_[np.zeros(len(bus)), price],
        coefficient=np.where(supplies, 1.0, -1.0)[None],
    )
