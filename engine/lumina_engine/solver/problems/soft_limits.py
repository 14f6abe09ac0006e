"""Serve the load: which limits break if every load is supplied regardless.

Limits give way in the order of their prices below, and only as far as they must: the penalty is
linear, so a dear limit is not bent to ease a cheap one. The balances give way only where no
power flow exists with the running units' voltages within their limits.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.physics import by_bus, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.causes import lone_fixed_q, regulating
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import (
    Formulation,
    InjectionSource,
    MonitoredLimits,
    Softness,
    at_buses,
)
from lumina_engine.solver.kernels.program import STALLED, VM, Iterate, Settings
from lumina_engine.solver.limits import broken, moved_to, worst_first
from lumina_engine.solver.results import Family, Limits
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start, solve_with_retries
from lumina_engine.solver.starts.intact import IntactStarts

# Per unit of power or voltage, or per radian.
PRICE = {
    Family.GEN_Q: 0.5,
    Family.THERMAL: 1.0,
    Family.GEN_P: 5.0,
    Family.ANGLE: 10.0,
    Family.VOLTAGE: 50.0,
    Family.P_BALANCE: 500.0,
}
REGULATED_VOLTAGE_PRICE = 1e4
FIXED_Q_PRICE = 100.0  # of MVAr from a unit whose range is nil, where no other unit has any
NEGLIGIBLE = 1e-5  # per unit
LEAST = Settings(relative_gap=0.0, mean_gap=1e-7, dual_tolerance=1e-3)


@dataclass(frozen=True, eq=False)
class SoftLimitPoint:
    found: Bools
    point: Point
    loading_pct: Floats
    violated: Limits


class _SoftFormulation(Formulation):
    def __init__(self, circuit: Circuit, extras: tuple[InjectionSource, ...]) -> None:
        voltage = np.full(len(circuit), PRICE[Family.VOLTAGE])
        softness = Softness(voltage, PRICE[Family.THERMAL], PRICE[Family.ANGLE])
        monitor = MonitoredLimits.everything(circuit, soft_ratings=True)
        super().__init__(circuit, circuit.equipment.unpriced, monitor, extras, softness)

    def excess_prices(self, conditions: Conditions) -> Floats:
        held = self.circuit.by_node(_is_regulated(self.circuit, conditions)).repeat(2, axis=1) > 0
        prices = np.tile(self.excess_price, (len(held), 1))
        prices[:, : held.shape[1]][held] = REGULATED_VOLTAGE_PRICE
        return prices


class SoftLimitOpf:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        units = [
            partial(_past_limit, family, sign)
            for family in (Family.GEN_P, Family.GEN_Q)
            for sign in (1, -1)
        ]
        balances = [partial(_unbalanced, sign) for sign in (1, -1)]
        self.balanced, self.unbalanced = (
            _SoftFormulation(circuit, tuple(extras)) for extras in (units, units + balances)
        )

    def solve(
        self, conditions: Conditions, held: Point, intact: IntactStarts | None = None
    ) -> SoftLimitPoint:
        """`held` meets every limit, with some relief. It may be NaN, unless there is `intact`."""
        network, count = self.circuit.network, len(conditions)
        found, point = np.zeros(count, dtype=bool), Point.unknown(network, count)
        loading = np.full((count, len(network.branches)), np.nan)
        violated: list[Limits] = []

        def keep(rows: Ints, solution: Solution) -> None:
            new, loading[rows], tables = _read(solution)
            found[rows] = solution.solved
            overwrite(point, rows, new)
            violated.extend(moved_to(table, rows) for table in tables)

        if intact is None:
            solution = solve(self.balanced, conditions, LEAST, self._start(conditions, held))
        else:
            solution = intact.solve(
                SoftLimitPoint, self.balanced, conditions, LEAST, held, 0.1, 0.1
            )
        vm, buses = solution.by_bus(VM), network.buses
        outside = (vm > buses.vmax + NEGLIGIBLE) | ((vm > 0) & (vm < buses.vmin - NEGLIGIBLE))
        solution.out.status[(outside & _is_regulated(self.circuit, conditions)).any(axis=1)] = (
            STALLED
        )
        keep(np.arange(count), replace(solution))
        rows = np.flatnonzero(~found)
        for tried, solution in solve_with_retries(
            self.unbalanced, take(conditions, rows), LEAST, take(held, rows)
        ):
            keep(rows[tried], solution)
        return SoftLimitPoint(found, point, loading, worst_first(violated, network.base_mva))

    def _start(self, conditions: Conditions, held: Point) -> Iterate:
        start = fresh_start(self.balanced, conditions, held, 0.1, 0.1)
        if not (unknown := np.isnan(held.vm[:, :1])).any():
            return start
        flat = fresh_start(self.balanced, conditions, None, 0.1, 0.1)
        return Iterate._make(np.where(unknown, *parts) for parts in zip(flat, start, strict=True))


def _is_regulated(circuit: Circuit, conditions: Conditions) -> Bools:
    """[1 or scenario, bus]."""
    network = circuit.network
    return by_bus(network, network.gens.bus, regulating(network, conditions)) > 0


def _past_limit(
    family: Family, sign: int, circuit: Circuit, conditions: Conditions
) -> InjectionGroup:
    """Output beyond a unit's range. None is asked of a unit that has no such output to give."""
    network, unbounded = circuit.network, circuit.equipment.unbounded(conditions) / circuit.base
    gens = network.gens
    if family == Family.GEN_Q:
        able = regulating(network, conditions) | lone_fixed_q(circuit, conditions)
        group = at_buses(2 * gens.bus + 1, sign, np.where(able, unbounded, 0.0), PRICE[family])
        group.cost[gens.qmax <= gens.qmin, 1] = FIXED_Q_PRICE
        return group
    least, most = output_limits(network, conditions)
    extent = np.where(most > 0, unbounded, 0.0) if sign > 0 else np.maximum(least, 0) / circuit.base
    return at_buses(2 * gens.bus, sign, extent, PRICE[family])


def _unbalanced(sign: int, circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    unbounded = circuit.equipment.unbounded(conditions) / circuit.base
    return at_buses(np.arange(2 * len(circuit.node)), sign, unbounded, PRICE[Family.P_BALANCE])


def _read(solution: Solution) -> tuple[Point, Floats, list[Limits]]:
    operation, base = solution.operation(), solution.circuit.base
    net = [
        base * (solution.injected(group) - solution.injected(group + 1))
        for group in range(1, len(solution.formulation.columns), 2)
    ]
    operation.point.pg[:] += net[0]
    operation.point.qg[:] += net[1]
    power = NEGLIGIBLE * base
    allowance = {Family.VOLTAGE: NEGLIGIBLE, Family.THERMAL: 1e-4, Family.ANGLE: 1e-4}
    tables = broken(operation, allowance | {Family.GEN_P: power, Family.GEN_Q: power})
    for lacking in net[2:]:
        row, balance = np.nonzero(np.abs(lacking) > power)
        value, family = (
            lacking[row, balance],
            np.where(balance % 2, Family.Q_BALANCE, Family.P_BALANCE),
        )
        tables.append(
            Limits(row, family, balance // 2, value > 0, value, 0 * value, np.nan * value)
        )
    return operation.point, operation.loading_pct, tables
