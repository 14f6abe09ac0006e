"""Reduces a batch's assessment to a few numbers a row, and lists of limits and relief.

This runs beside the solver for every batch, so it is plain NumPy. Codes stay integers, a missing
integer is -1 and a missing real is NaN; `tables` turns a chunk of findings into words.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.islands import islands_by_row
from lumina_engine.network.loop_flow import loop_driver
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.results import Assessment, Cause, Family, Limits, Relief, Verdict

Columns = dict[str, NDArray[Any]]

_AT_GEN = np.isin(list(Family), [Family.GEN_P, Family.GEN_Q])
_AT_BRANCH = np.isin(list(Family), [Family.THERMAL, Family.ANGLE])
_AT_BUS = ~_AT_GEN & ~_AT_BRANCH
KIND_OF_FAMILY = _AT_BRANCH + 2 * _AT_GEN  # bus, branch, gen
NO_LINES: Columns = {"row": np.empty(0, np.int64)}


class Stage(IntEnum):
    SERVING_LOAD = 0
    BEFORE_REDISPATCH = 1
    ENDS_HEADROOM = 2
    FORCES_RELIEF = 3
    BINDING = 4


class ChangeFromIntact(IntEnum):
    NEW = 0
    WORSE = 1
    SAME = 2


class Findings(NamedTuple):
    """A table may lack the columns that apply to none of its rows."""

    scenarios: Columns
    limits: Columns
    relief: Columns = NO_LINES
    actions: Columns = NO_LINES
    curtailment: Columns = NO_LINES

    @classmethod
    def joined(cls, parts: Sequence["Findings"]) -> "Findings":
        return cls(*(stacked(tables) for tables in zip(*parts, strict=True)))

    def without(self, rows: Ints) -> "Findings":
        if not len(rows):
            return self
        return Findings(
            *(kept(table, ~np.isin(table["row"], rows, kind="table")) for table in self)
        )


def stacked(tables: Sequence[Columns]) -> Columns:
    """A column that only some of the tables have is missing in the others."""
    kinds = {name: values.dtype for table in tables for name, values in table.items()}
    return {
        name: np.concatenate([column(table, name, kind) for table in tables])
        for name, kind in kinds.items()
    }


def column(table: Columns, name: str, kind: DTypeLike = np.float64) -> NDArray[Any]:
    if name in table:
        return table[name]
    missing = {"f": np.nan, "b": False}.get(np.dtype(kind).kind, -1)
    return np.full(len(table["row"]), missing, kind)


def name_offsets(network: Network) -> Ints:
    """Where the buses, branches and generators begin among the elements' names."""
    return np.cumsum([0, len(network.buses), len(network.branches)])


def total_load(network: Network, conditions: Conditions) -> Floats:
    pd = conditions.pd if network.bus_on.all() else conditions.pd * network.bus_on
    return np.asarray(pd.sum(axis=1))


def opf_findings(
    rows: Ints, network: Network, conditions: Conditions, assessment: Assessment
) -> Findings:
    """The verdicts, with what the optima, the margin and the load shedding show."""
    infeasible, relief = assessment.verdict == Verdict.INFEASIBLE, assessment.relief
    optimum = assessment.optimum
    at_optimum = extremes(network, optimum.point, optimum.loading_pct, optimum.solved)
    stressed = extremes(network, assessment.stressed, assessment.stressed_loading_pct, infeasible)
    scenarios = {
        "row": rows,
        "verdict": assessment.verdict,
        "cause": np.where(assessment.cause == Cause.NONE, -1, assessment.cause),
        "failure": assessment.failure,
        "has_optimum": optimum.solved & (assessment.verdict != Verdict.UNRESOLVED),
        "cost": optimum.cost,
        "shed_mw": np.where(infeasible, _by_row(assessment, relief.shed_mw), np.nan),
        "surplus_mw": np.where(infeasible, _by_row(assessment, relief.spill_mw), np.nan),
        "relief_mvar": np.where(infeasible, _by_row(assessment, np.abs(relief.added_mvar)), np.nan),
        "absorbs": _by_row(assessment, relief.added_mvar) < 0,
        **_support(assessment),
        "switched_off_mw": switched_off_mw(network, conditions, assessment.cause == Cause.CAPACITY),
        "stranded_mw": _stranded(network, conditions, assessment),
        "has_islands": _has_islands(network, conditions, infeasible),
        "headroom_pct": assessment.headroom_pct,
        "nearest_limit": _nearest_limit(network, assessment),
        **{name: np.where(infeasible, stressed[name], at_optimum[name]) for name in stressed},
        **(_prices(network, conditions, assessment) if optimum.solved.any() else {}),
    }
    if optimum.attempt is not None:
        scenarios["settled_by"] = np.where(optimum.attempt > 0, optimum.attempt, -1)
    served = take(assessment.violated, infeasible[assessment.violated.row])
    if (beyond_relief := infeasible & np.isnan(assessment.after_relief.vm[:, 0])).any():
        scenarios["loop_driver"] = _loop_drivers(network, served, beyond_relief)
    stage = np.where(infeasible, Stage.FORCES_RELIEF, Stage.ENDS_HEADROOM)
    limits = [
        broken_limits(rows, network, served, Stage.SERVING_LOAD),
        listed(rows, network, assessment.limiting, stage[assessment.limiting.row]),
        listed(rows, network, _telling(optimum.binding), Stage.BINDING),
    ]
    return Findings(scenarios, stacked(limits), _relief(rows, network, relief))


def broken_limits(rows: Ints, network: Network, limits: Limits, stage: Stage) -> Columns:
    return listed(rows, network, limits, stage) | {"excess": np.abs(limits.value - limits.limit)}


def listed(rows: Ints, network: Network, limits: Limits, stage: Ints | Stage) -> Columns:
    """Limits with the run's rows and the user's element numbers, each row's in their order."""
    count, family = len(limits.row), limits.family
    at_bus, at_gen = _AT_BUS[family], _AT_GEN[family]
    bus, element = np.full(count, -1), limits.element + 1
    element[at_bus] = bus[at_bus] = network.buses.number[limits.element[at_bus]]
    bus[at_gen] = network.buses.number[network.gens.bus[limits.element[at_gen]]]
    return {
        "row": rows[limits.row],
        "stage": np.full(count, stage),
        "family": family,
        "element": element,
        "bus": bus,
        "side": limits.upper.astype(np.int64),
        "value": limits.value,
        "limit": limits.limit,
        "excess": np.full(count, np.nan),
        "price": limits.price,
        "position": limits.element,
        "name_index": name_offsets(network)[KIND_OF_FAMILY[family]] + limits.element,
    }


def _support(assessment: Assessment) -> Columns:
    """Its total, and its largest part with that part's bus."""
    support, count = assessment.support, len(assessment.verdict)
    if not len(support.row):
        return {}
    size = np.abs(support.added_mvar)
    order, buses = np.argsort(size, kind="stable"), np.bincount(support.row, minlength=count)
    bus, largest = np.full(count, -1), np.zeros(count)
    bus[support.row[order]], largest[support.row[order]] = (
        support.bus[order],
        support.added_mvar[order],
    )
    return {
        "support_mvar": np.where(buses > 0, np.bincount(support.row, size, count), np.nan),
        "support_buses": buses,
        "support_name_index": bus,
        "support_absorbs": largest < 0,
    }


def _telling(binding: Limits) -> Limits:
    """Ratings first, dearest first. An optimum always presses on some upper voltage limits."""
    keep = np.flatnonzero((binding.family != Family.VOLTAGE) | ~binding.upper)
    order = np.lexsort((-np.abs(binding.price[keep]), binding.family[keep] != Family.THERMAL))
    return take(binding, keep[order])


def _relief(rows: Ints, network: Network, relief: Relief) -> Columns:
    table = vars(relief) | {"row": rows[relief.row], "bus": network.buses.number[relief.bus]}
    table["name_index"] = relief.bus
    return kept(table, np.argsort(-_amount(relief), kind="stable"))


def extremes(network: Network, point: Point, loading_pct: Floats, wanted: NDArray[Any]) -> Columns:
    count = len(point)
    rows = slice(None) if wanted.all() else np.flatnonzero(wanted)
    vm, loading_pct = point.vm[rows], loading_pct[rows]
    if network.is_star.any():
        vm = vm[:, ~network.is_star]
    result: Columns = {name: np.full(count, np.nan) for name in ("min_vm", "max_vm")}
    lowest = vm.min(axis=1)
    dead = lowest == 0
    lowest[dead] = np.where(vm[dead] == 0, np.inf, vm[dead]).min(axis=1)
    result["min_vm"][rows], result["max_vm"][rows] = lowest, vm.max(axis=1)
    result["max_loading_pct"], result["most_loaded"] = np.full(count, np.nan), np.full(count, -1)
    if loading_pct.shape[1]:
        branch = loading_pct.argmax(axis=1)
        highest = loading_pct[np.arange(len(branch)), branch]
        result["max_loading_pct"][rows] = np.where(highest > 0, highest, np.nan)
        result["most_loaded"][rows] = np.where(highest > 0, branch + 1, -1)
    return result


def _nearest_limit(network: Network, assessment: Assessment) -> Ints:
    """The rank of the first limit that forces relief at, or next to, the bus that needs most."""
    relief, limits, count = assessment.relief, assessment.limiting, len(assessment.verdict)
    order, neediest = np.argsort(_amount(relief), kind="stable"), np.full(count, -1)
    neediest[relief.row[order]] = relief.bus[order]
    ends = np.tile(limits.element, (2, 1))
    at_gen, at_branch = _AT_GEN[limits.family], _AT_BRANCH[limits.family]
    ends[:, at_gen] = network.gens.bus[limits.element[at_gen]]
    for end, bus in zip(ends, (network.branches.from_bus, network.branches.to_bus), strict=True):
        end[at_branch] = bus[limits.element[at_branch]]
    near, rank = np.flatnonzero((ends == neediest[limits.row]).any(axis=0)), np.full(count, -1)
    rows, first = np.unique(limits.row[near], return_index=True)
    rank[rows] = near[first] - np.searchsorted(limits.row, rows)
    return rank


def _prices(network: Network, conditions: Conditions, assessment: Assessment) -> Columns:
    price, priced = assessment.optimum.price, ~np.isnan(assessment.optimum.cost)
    weight = np.abs(conditions.pd)
    if conditions.bus_on is not None or not network.bus_on.all():
        live = in_service(network, conditions).buses
        price, weight = np.where(live, price, 0.0), weight * live
    bus, total = price.argmax(axis=1), weight.sum(axis=1)
    mean = np.einsum("rb,rb->r", price, weight) / np.where(total > 0, total, np.nan)
    return {
        "mean_price": np.where(priced, mean, np.nan),
        "max_price": np.where(priced, price[np.arange(len(bus)), bus], np.nan),
        "max_price_bus": np.where(priced, network.buses.number[bus], -1),
    }


def _has_islands(network: Network, conditions: Conditions, wanted: NDArray[Any]) -> NDArray[Any]:
    several = np.zeros(len(wanted), dtype=bool)
    if wanted.any():
        chosen = take(conditions, wanted)
        island, live = islands_by_row(network, chosen), in_service(network, chosen).buses
        island, live = np.broadcast_arrays(island, live)
        several[wanted] = island.min(1, where=live, initial=island.size) < island.max(
            1, where=live, initial=0
        )
    return several


def _loop_drivers(network: Network, served: Limits, wanted: NDArray[Any]) -> Ints:
    """Among the elements' names: the transformer that drives each row's worst overload, if any."""
    overloads = take(served, wanted[served.row] & _AT_BRANCH[served.family])
    rows, worst = np.unique(overloads.row, return_index=True)
    drivers = np.full(len(wanted), -1)
    for branch in np.unique(overloads.element[worst]).tolist():
        if (driver := loop_driver(network, branch)) is not None:
            drivers[rows[overloads.element[worst] == branch]] = name_offsets(network)[1] + driver
    return drivers


def switched_off_mw(network: Network, conditions: Conditions, short: NDArray[Any]) -> Floats:
    if not short.any():
        return np.full(len(short), np.nan)
    pmax = network.gens.pmax if conditions.pmax is None else conditions.pmax
    off = np.where(in_service(network, conditions).gens, 0.0, np.maximum(pmax, 0)).sum(axis=1)
    return np.where(short, off, np.nan)


def _stranded(network: Network, conditions: Conditions, assessment: Assessment) -> Floats:
    """Running capacity that the grid's limits keep idle, although load is shed for want of it."""
    if not (assessment.cause == Cause.CAPACITY).any():
        return np.full(len(conditions), np.nan)
    idle = output_limits(network, conditions)[1] - assessment.after_relief.pg
    return np.asarray(idle.sum(axis=1, where=~network.gens.is_load))


def _amount(relief: Relief) -> Floats:
    return relief.shed_mw + relief.spill_mw + np.abs(relief.added_mvar)


def _by_row(assessment: Assessment, amounts: Floats) -> Floats:
    return np.bincount(assessment.relief.row, amounts, len(assessment.verdict)).astype(np.float64)


def kept(table: Columns, which: NDArray[Any]) -> Columns:
    return {name: values[which] for name, values in table.items()}
