"""Reduces a batch's assessment to a few numbers a row, and lists of limits and relief.

This runs beside the solver for every batch, so it is plain NumPy. Codes stay integers, a missing
integer is -1 and a missing real is NaN; `tables` turns a chunk of findings into words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Floats, Ints, stack, take
from lumina_engine.network.islands import islands
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.results import Assessment, Cause, Family, Limits, Relief, Verdict

Columns = dict[str, NDArray[Any]]

# An outage worsens a problem if it adds this share to it, and more than solver noise.
WORSE_BY = 0.05
_NOISE = 1e-3

_AT_GEN = np.isin(list(Family), [Family.GEN_P, Family.GEN_Q])
_AT_BRANCH = np.isin(list(Family), [Family.THERMAL, Family.ANGLE])
_AT_BUS = ~_AT_GEN & ~_AT_BRANCH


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
    scenarios: Columns
    limits: Columns
    relief: Columns

    @classmethod
    def joined(cls, parts: Sequence["Findings"]) -> "Findings":
        return cls(*(stacked(tables) for tables in zip(*parts, strict=True)))

    def from_row(self, first: int) -> "Findings":
        return Findings(*(kept(table, table["row"] >= first) for table in self))


@dataclass(frozen=True, eq=False)
class BaseCases:
    """Intact scenarios, which their outage rows start from and are compared with."""

    rows: Ints  # ascending
    point: Point
    verdict: Ints
    relief: Floats
    broken: dict[str, NDArray[Any]]  # `key` and `excess` of each limit that is already broken

    @classmethod
    def of(cls, rows: Ints, assessment: Assessment) -> "BaseCases":
        """Where there is no optimum, outages start from the point that serves the load."""
        solved, violated = assessment.optimum.solved[:, None], assessment.violated
        point = {
            name: np.where(solved, values, getattr(assessment.stressed, name))
            for name, values in vars(assessment.optimum.point).items()
            if values is not None
        }
        broken = {"key": _key(rows[violated.row], violated), "excess": _excess(violated)}
        return cls(rows, Point(**point), assessment.verdict, _relief_total(assessment), broken)

    @classmethod
    def joined(cls, parts: Sequence["BaseCases"]) -> "BaseCases":
        own = stacked([{"rows": p.rows, "verdict": p.verdict, "relief": p.relief} for p in parts])
        order = np.argsort(own["rows"])
        point = take(stack([part.point for part in parts]), order)
        return cls(point=point, broken=stacked([p.broken for p in parts]), **kept(own, order))

    def places(self, outage_rows: Ints) -> Ints:
        return np.searchsorted(self.rows, outage_rows, side="right") - 1


def stacked(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def total_load(network: Network, conditions: Conditions) -> Floats:
    pd = conditions.pd if network.bus_on.all() else conditions.pd * network.bus_on
    return np.asarray(pd.sum(axis=1))


def findings_of(
    rows: Ints,
    network: Network,
    conditions: Conditions,
    assessment: Assessment,
    lost_load_mw: Floats,
    baseline: BaseCases | None,
) -> Findings:
    """`baseline` is given for outage rows."""
    infeasible, relief = assessment.verdict == Verdict.INFEASIBLE, assessment.relief
    redispatched = ~infeasible & (baseline is not None)
    optimum = _extremes(assessment.optimum.point, assessment.optimum.loading_pct)
    stressed = _extremes(
        assessment.stressed, assessment.stressed_loading_pct, infeasible | redispatched
    )
    scenarios = {
        "row": rows,
        "verdict": assessment.verdict,
        "cause": np.where(assessment.cause == Cause.NONE, -1, assessment.cause),
        "failure": assessment.failure,
        "load_mw": total_load(network, conditions),
        "cost": assessment.optimum.cost,
        "shed_mw": np.where(infeasible, _by_row(assessment, relief.shed_mw), np.nan),
        "surplus_mw": np.where(infeasible, _by_row(assessment, relief.spill_mw), np.nan),
        "relief_mvar": np.where(infeasible, _by_row(assessment, np.abs(relief.added_mvar)), np.nan),
        "switched_off_mw": _switched_off(network, conditions, assessment.cause == Cause.CAPACITY),
        "stranded_mw": _stranded(network, conditions, assessment),
        "has_islands": np.full(len(rows), infeasible.any() and _has_islands(network)),
        "headroom_pct": assessment.headroom_pct,
        "lost_load_mw": lost_load_mw,
        "moved_mw": assessment.moved_mw,
        "before_loading_pct": np.where(redispatched, stressed["max_loading_pct"], np.nan),
        "before_min_vm": np.where(redispatched, stressed["min_vm"], np.nan),
        "before_max_vm": np.where(redispatched, stressed["max_vm"], np.nan),
        "before_excess_pu": np.where(redispatched, _voltage_excess(assessment), np.nan),
        "nearest_limit": _nearest_limit(network, assessment),
        **{name: np.where(infeasible, stressed[name], optimum[name]) for name in optimum},
        **_prices(network, conditions, assessment),
        **_beside_intact(rows, assessment, baseline),
    }
    stage = np.where(infeasible, Stage.SERVING_LOAD, Stage.BEFORE_REDISPATCH)
    violated = listed(rows, network, assessment.violated, stage[assessment.violated.row])
    violated["excess"] = _excess(assessment.violated)
    if baseline is not None:
        violated["change"] = _changed_limits(rows, assessment.violated, baseline)
    stage = np.where(infeasible, Stage.FORCES_RELIEF, Stage.ENDS_HEADROOM)
    limiting = listed(rows, network, assessment.limiting, stage[assessment.limiting.row])
    binding = listed(rows, network, _telling(assessment.optimum.binding), Stage.BINDING)
    return Findings(
        scenarios, stacked([violated, limiting, binding]), _relief(rows, network, relief)
    )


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
        "change": np.full(count, -1),
    }


def _telling(binding: Limits) -> Limits:
    """Ratings first, dearest first. An optimum always presses on some upper voltage limits."""
    keep = np.flatnonzero((binding.family != Family.VOLTAGE) | ~binding.upper)
    order = np.lexsort((-np.abs(binding.price[keep]), binding.family[keep] != Family.THERMAL))
    return take(binding, keep[order])


def _relief(rows: Ints, network: Network, relief: Relief) -> Columns:
    table = vars(relief) | {"row": rows[relief.row], "bus": network.buses.number[relief.bus]}
    return kept(table, np.argsort(-_amount(relief), kind="stable"))


def _extremes(point: Point, loading_pct: Floats, wanted: NDArray[Any] | None = None) -> Columns:
    count = len(point)
    rows = slice(None) if wanted is None or wanted.all() else np.flatnonzero(wanted)
    vm, loading_pct = point.vm[rows], loading_pct[rows]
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


def _voltage_excess(assessment: Assessment) -> Floats:
    violated, furthest = assessment.violated, np.full(len(assessment.verdict), np.nan)
    voltage = violated.family == Family.VOLTAGE
    np.fmax.at(furthest, violated.row[voltage], _excess(violated)[voltage])
    return furthest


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


def _has_islands(network: Network) -> bool:
    return len(np.unique(islands(network)[network.bus_on])) > 1


def _switched_off(network: Network, conditions: Conditions, short: NDArray[Any]) -> Floats:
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


def _beside_intact(rows: Ints, assessment: Assessment, baseline: BaseCases | None) -> Columns:
    if baseline is None:
        return {"intact_verdict": np.full(len(rows), -1), "change": np.full(len(rows), -1)}
    places, verdict = baseline.places(rows), assessment.verdict
    intact = baseline.verdict[places]
    change = np.select(
        [
            (verdict == Verdict.OK) | (verdict == Verdict.UNRESOLVED),
            intact == Verdict.UNRESOLVED,
            verdict > intact,
            _worse(_relief_total(assessment), baseline.relief[places]),
        ],
        [-1, -1, ChangeFromIntact.NEW, ChangeFromIntact.WORSE],
        ChangeFromIntact.SAME,
    )
    return {"intact_verdict": intact, "change": change}


def _changed_limits(rows: Ints, violated: Limits, baseline: BaseCases) -> Ints:
    known, excess = baseline.broken["key"], baseline.broken["excess"]
    if not len(known):
        return np.full(len(violated.row), ChangeFromIntact.NEW)
    keys = _key(baseline.rows[baseline.places(rows)][violated.row], violated)
    order = np.argsort(known)
    match = order[np.searchsorted(known, keys, sorter=order) % len(known)]
    worse = _worse(_excess(violated), excess[match])
    return np.select(
        [known[match] != keys, worse],
        [ChangeFromIntact.NEW, ChangeFromIntact.WORSE],
        ChangeFromIntact.SAME,
    )


def _key(intact_rows: Ints, limits: Limits) -> Ints:
    return (intact_rows << 26) | (limits.element << 4) | (limits.family << 1) | limits.upper


def _worse(after: Floats, before: Floats) -> NDArray[Any]:
    return after > before * (1 + WORSE_BY) + _NOISE


def _excess(limits: Limits) -> Floats:
    return np.abs(limits.value - limits.limit)


def _amount(relief: Relief) -> Floats:
    return relief.shed_mw + relief.spill_mw + np.abs(relief.added_mvar)


def _relief_total(assessment: Assessment) -> Floats:
    return _by_row(assessment, _amount(assessment.relief))


def _by_row(assessment: Assessment, amounts: Floats) -> Floats:
    return np.bincount(assessment.relief.row, amounts, len(assessment.verdict)).astype(np.float64)


def kept(table: Columns, which: NDArray[Any]) -> Columns:
    return {name: values[which] for name, values in table.items()}
