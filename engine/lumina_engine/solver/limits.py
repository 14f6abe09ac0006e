"""Tables of the limits that bind or break, in the case's units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, stack, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import branch_ratings, in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.results import Family, Limits

NO_LIMITS = Limits(*(np.empty(0, kind) for kind in (int, int, int, bool, float, float, float)))


class Operation(NamedTuple):
    """Operating points, with all that a limit can be about."""

    network: Network
    conditions: Conditions
    point: Point
    loading_pct: Floats


def listed(
    operation: Operation, family: Family, row: Ints, element: Ints, upper: Bools, price: Floats
) -> Limits:
    """The named limits of one family, with their values."""
    value, lower_limit, upper_limit = _values(operation, family, row, element)
    limit = np.where(upper, upper_limit, lower_limit)
    return Limits(row, np.full(len(row), family), element, upper, value, limit, price)


def broken(operation: Operation, allowance: Mapping[Family, float]) -> list[Limits]:
    """The limits that are exceeded by more than their family's allowance (thermal: in percent)."""
    network, tables = operation.network, []
    for family, allowed in allowance.items():
        if family == Family.THERMAL:
            row, element = np.nonzero(operation.loading_pct > 100 + allowed)
            upper = np.ones(len(row), dtype=bool)
        else:
            value, least, most = _values(operation, family, slice(None), slice(None))
            outside = (value > most + allowed) | (value < least - allowed)
            if family == Family.VOLTAGE:
                outside &= value != 0
            if family == Family.ANGLE:
                outside &= in_service(network, operation.conditions).branches
            row, element = np.nonzero(outside)
            upper = value[row, element] > np.broadcast_to(most, value.shape)[row, element]
        tables.append(listed(operation, family, row, element, upper, np.full(len(row), np.nan)))
    return tables


def worst_first(tables: Sequence[Limits], base_mva: float) -> Limits:
    """By row, then by excess. One percent of a rating counts as 0.002 p.u. of voltage."""
    limits = stack([NO_LIMITS, *tables])
    scale = np.select(
        [limits.family == family for family in (Family.VOLTAGE, Family.THERMAL, Family.ANGLE)],
        [0.2, limits.limit, np.maximum(np.abs(limits.limit), 1)],
        2 * base_mva,
    )
    return take(limits, np.lexsort((-np.abs(limits.value - limits.limit) / scale, limits.row)))


def by_row(tables: Sequence[Limits]) -> Limits:
    limits = stack([NO_LIMITS, *tables])
    return take(limits, np.argsort(limits.row, kind="stable"))


def moved_to(limits: Limits, rows: Ints, keep: Bools | None = None) -> Limits:
    """A table made for some rows of a batch, numbered as in the batch."""
    if keep is not None:
        limits = take(limits, keep[limits.row])
    return replace(limits, row=rows[limits.row])


def _values(
    operation: Operation, family: Family, row: Ints | slice, element: Ints | slice
) -> tuple[Floats, Floats, Floats]:
    """Value, lower limit and upper limit."""
    network, conditions, point, loading_pct = operation
    buses, gens, branches = network.buses, network.gens, network.branches
    if family == Family.VOLTAGE:
        return point.vm[row, element], buses.vmin[element], buses.vmax[element]
    if family == Family.THERMAL:
        rating = np.broadcast_to(branch_ratings(network, conditions), loading_pct.shape)[
            row, element
        ]
        return loading_pct[row, element] * rating / 100, -rating, rating
    if family == Family.ANGLE:
        lead = point.va[row, branches.from_bus[element]] - point.va[row, branches.to_bus[element]]
        return lead, branches.angmin[element], branches.angmax[element]
    if family == Family.GEN_P:
        value, bounds = point.pg, output_limits(network, conditions)
    else:
        on = in_service(network, conditions).gens
        value, bounds = point.qg, (np.where(on, gens.qmin, 0.0), np.where(on, gens.qmax, 0.0))
    least, most = (np.broadcast_to(bound, value.shape)[row, element] for bound in bounds)
    return value[row, element], least, most
