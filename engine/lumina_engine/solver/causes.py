"""Why a scenario has no dispatch, or no more headroom: read from the multipliers of a solution."""

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.kernels.program import LAM_Q
from lumina_engine.solver.limits import NO_LIMITS, Operation, by_row, listed
from lumina_engine.solver.results import Cause, Family, Limits
from lumina_engine.solver.solution import NETWORK_FAMILIES, Solution

LEAST_SHARE = 0.01
_CAUSES = {
    Family.THERMAL: Cause.THERMAL,
    Family.VOLTAGE: Cause.VOLTAGE,
    Family.ANGLE: Cause.ANGLE,
    Family.GEN_Q: Cause.REACTIVE,
}


def find_cause(solution: Solution, operation: Operation, wanting_mw: Floats) -> tuple[Ints, Limits]:
    """Each row's cause, and the limits behind it with their shares, those of its family first.

    `wanting_mw` is the output that the units would have to add, or if negative to drop, were the
    grid no obstacle. If they cannot, that is the cause. Otherwise it is the family whose binding
    limits would help most if each were eased by the same fraction of its range.
    """
    rows, network = len(wanting_mw), operation.network
    limits = by_row(
        solution.binding_limits(operation, (*NETWORK_FAMILIES, Family.GEN_Q, Family.GEN_P))
    )
    limits.price[:] *= _range(limits, operation)
    limits = by_row([limits, _fixed_q_limits(solution, operation)])
    weight = np.zeros((rows, len(Family)))
    np.add.at(weight, (limits.row, limits.family), limits.price)
    in_grid = weight[:, list(_CAUSES)]
    cause = np.array(list(_CAUSES.values()))[in_grid.argmax(axis=1)]

    lower, upper = (
        b[:, : len(network.gens)] for b in solution.circuit.equipment.bounds(operation.conditions)
    )
    wanted = operation.point.pg.sum(axis=1) + wanting_mw
    slack = 1e-4 * solution.circuit.base
    short = (wanting_mw >= 0) & (wanted > upper.sum(axis=1) - slack)
    long = (wanting_mw < 0) & (wanted < lower.sum(axis=1) + slack)
    # One island can run out of units, or have none, while the system as a whole has plenty.
    unhindered = in_grid.sum(axis=1) <= 1e-3 * weight[:, Family.GEN_P]
    units = short | long | unhindered
    cause[units] = np.where(wanting_mw < 0, Cause.SURPLUS, Cause.CAPACITY)[units]

    limits = take(limits, (limits.family == Family.GEN_P) == units[limits.row])
    total = np.bincount(limits.row, limits.price, rows)
    limits.price[:] /= np.maximum(total, 1e-300)[limits.row]
    heaviest = np.zeros(rows)
    np.maximum.at(heaviest, limits.row, limits.price)
    limits = take(limits, limits.price >= LEAST_SHARE * heaviest[limits.row])
    is_aside = limits.family != np.array(list(_CAUSES))[in_grid.argmax(axis=1)][limits.row]
    return cause, take(limits, np.lexsort((-limits.price, is_aside, limits.row)))


def regulating(network: Network, conditions: Conditions) -> Bools:
    """[1 or scenario, unit]: running, with a reactive range."""
    gens = network.gens
    return np.asarray(
        in_service(network, conditions).gens & ~gens.is_load & (gens.qmax > gens.qmin)
    )


def lone_fixed_q(circuit: Circuit, conditions: Conditions) -> Bools:
    """[1 or scenario, unit]: running in an island where no unit has a reactive range."""
    network, island = circuit.network, circuit.island[circuit.network.gens.bus]
    rows, units = np.nonzero(ranged := regulating(network, conditions))
    has_range = np.zeros((len(ranged), circuit.island.max() + 1), dtype=bool)
    has_range[rows, island[units]] = True
    return in_service(network, conditions).gens & ~network.gens.is_load & ~has_range[:, island]


def _fixed_q_limits(solution: Solution, operation: Operation) -> Limits:
    """Equal limits have no multipliers, so the bus's price stands in, and the load for a range."""
    lone = lone_fixed_q(solution.circuit, operation.conditions)
    if not lone.any():
        return NO_LIMITS
    price = solution.by_bus(LAM_Q)[:, operation.network.gens.bus] / solution.circuit.base
    row, unit = np.nonzero(lone & (np.abs(price) > 1e-6))
    mvar = np.maximum(np.abs(operation.conditions.qd).sum(axis=1), 1.0)
    price = price[row, unit] * mvar[row]
    return listed(operation, Family.GEN_Q, row, unit, price > 0, np.abs(price))


def _range(limits: Limits, operation: Operation) -> Floats:
    buses, ranges = operation.network.buses, np.abs(limits.limit)
    voltage = limits.family == Family.VOLTAGE
    ranges[voltage] = np.clip(buses.vmax - buses.vmin, 0.02, 0.2)[limits.element[voltage]]
    reactive, gens = limits.family == Family.GEN_Q, operation.network.gens
    half = (gens.qmax - gens.qmin)[limits.element[reactive]] / 2
    ranges[reactive] = np.where(np.isfinite(half), half, ranges[reactive])
    return np.clip(ranges, 1e-3, 1e6)  # a limit that the case leaves open is infinite
