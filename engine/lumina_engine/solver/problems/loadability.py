"""How far all loads can rise together: one solve that maximises their level. Costs play no part."""

from functools import partial

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.causes import find_cause
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.limits import by_row, moved_to
from lumina_engine.solver.results import Cause, Headroom
from lumina_engine.solver.starts.cold import solve_with_retries

ACCURACY = 1e-5  # of the level of load
BELOW_ZERO = 0.02  # room to approach a headroom of zero from inside


def find_headroom(
    circuit: Circuit, conditions: Conditions, feasible: Point, ceiling_pct: float
) -> tuple[Headroom, Ints]:
    """The headroom, NaN where none was found, and the cause that ends it below the ceiling."""
    ceiling, equipment = ceiling_pct / 100, circuit.equipment
    growing = Formulation(
        circuit,
        equipment.unpriced,
        MonitoredLimits.everything(circuit),
        (partial(load_growth, ceiling),),
    )
    mean_gap = ACCURACY * _worth(circuit) / len(growing.excess_price)
    most = Settings(relative_gap=0.0, mean_gap=mean_gap, dual_tolerance=1e-3)
    pct, cause = np.full(len(conditions), np.nan), np.zeros(len(conditions), dtype=np.int64)
    limiting = []
    for rows, solution in solve_with_retries(growing, conditions, most, feasible):
        growth = solution.injected(1)[:, 0]
        solution.solved &= growth > -2 * ACCURACY  # less is a poor local optimum: zero is feasible
        ends = solution.solved & (growth < ceiling - ACCURACY)
        why, limits = find_cause(solution, solution.operation(), np.zeros(len(rows)))
        pct[rows[solution.solved]] = np.where(ends, 100 * np.maximum(growth, 0), ceiling_pct)[
            solution.solved
        ]
        cause[rows] = np.where(ends, why, Cause.NONE)
        limiting.append(moved_to(limits, rows, ends))
    return Headroom(pct, by_row(limiting)), cause


def _worth(circuit: Circuit) -> float:
    """Of growth. It goes with the total load, which keeps the multipliers near one."""
    return float(max(0.3 * np.abs(circuit.network.buses.pd).sum() / circuit.base, 1.0))


def load_growth(ceiling: float, circuit: Circuit, _: Conditions) -> InjectionGroup:
    no_terms = np.empty(0, dtype=np.int64)
    bounds = np.array([[-BELOW_ZERO]]), np.array([[ceiling]])
    return InjectionGroup(
        *bounds, np.array([[0.0, -_worth(circuit)]]), no_terms, no_terms, np.empty((1, 0))
    )
