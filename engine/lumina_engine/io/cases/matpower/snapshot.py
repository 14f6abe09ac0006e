"""One scenario as a case of its own."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, take
from lumina_engine.network.islands import islands, slack_buses
from lumina_engine.network.model import ALMOST_ZERO_MW, BusKind, Network
from lumina_engine.network.physics import bus_shunts, load_q_per_p
from lumina_engine.network.state import Conditions, Point


def snapshot(
    network: Network, conditions: Conditions, point: Point | None = None, row: int = 0
) -> Network:
    """The network with that row's loads, statuses and available output, and its point if any.

    Buses that are cut off become isolated, and each island has one reference bus.
    """
    rows = np.array([row])
    conditions = take(conditions, rows)
    point = None if point is None or np.isnan(point.vm[row]).any() else take(point, rows)
    case = _with_references(_with_conditions(_with_shunts(network, conditions, point), conditions))
    return _with_fixed_power_factors(case if point is None else _with_point(case, point))


def _with_shunts(network: Network, conditions: Conditions, point: Point | None) -> Network:
    total, shunts = bus_shunts(network, conditions, point)[0], network.listed_shunts
    if shunts is not None and conditions.shunt_on is not None:
        shunts = replace(shunts, status=shunts.status & conditions.shunt_on[0])
    if shunts is not None and point is not None and point.bs is not None:
        is_set = shunts.status & shunts.is_switched & np.isfinite(point.bs[0])
        shunts = replace(shunts, bs=np.where(is_set, point.bs[0], shunts.bs))
    buses = replace(network.buses, gs=total.real, bs=total.imag)
    return replace(network, buses=buses, listed_shunts=shunts)


def _with_conditions(network: Network, conditions: Conditions) -> Network:
    buses, gens, branches = network.buses, network.gens, network.branches
    buses = replace(buses, pd=conditions.pd[0], qd=conditions.qd[0])
    if conditions.bus_on is not None:
        buses = replace(buses, kind=np.where(conditions.bus_on[0], buses.kind, BusKind.ISOLATED))
    if conditions.gen_on is not None:
        gens = replace(gens, status=conditions.gen_on[0])
    for name in ("pmin", "pg", "vg"):
        if (values := getattr(conditions, name)) is not None:
            gens = replace(gens, **{name: values[0]})
    if conditions.pmax is not None:
        capped = replace(
            gens, pmax=conditions.pmax[0], pmin=np.minimum(gens.pmin, conditions.pmax[0])
        )
        gens = replace(
            capped, pmax=np.where(capped.is_load & ~gens.is_load, ALMOST_ZERO_MW, capped.pmax)
        )
    if conditions.branch_on is not None:
        branches = replace(branches, status=branches.status & conditions.branch_on[0])
    if conditions.rating is not None:
        factor = conditions.rating[0]
        branches = replace(
            branches,
            rate_a=branches.rate_a * factor,
            rate_b=branches.rate_b * factor,
            rate_c=branches.rate_c * factor,
        )
    case = replace(network, buses=buses, gens=gens, branches=branches)
    # MATPOWER cannot run a DC line that is left switched on at an isolated bus.
    return replace(case, dc_lines=replace(case.dc_lines, status=case.dc_line_on))


def _with_references(network: Network) -> Network:
    kind, island = network.buses.kind, islands(network)
    stated = np.flatnonzero(kind == BusKind.REFERENCE)
    first = stated[np.unique(island[stated], return_index=True)[1]]
    kind = np.where(kind == BusKind.REFERENCE, BusKind.GENERATOR, kind)
    kind[first] = BusKind.REFERENCE
    if (lacking := ~np.isin(island, island[first]) & network.bus_on).any():
        kind[lacking & slack_buses(network, Conditions.of(network))[0]] = BusKind.REFERENCE
    return replace(network, buses=replace(network.buses, kind=kind))


def _with_point(network: Network, point: Point) -> Network:
    buses, gens, dc = network.buses, network.gens, network.dc_lines
    vm: Floats = np.where(network.bus_on, point.vm[0], buses.vm)
    return replace(
        network,
        buses=replace(buses, vm=vm, va=np.where(network.bus_on, point.va[0], buses.va)),
        gens=replace(gens, pg=point.pg[0], qg=point.qg[0], vg=vm[gens.bus]),
        dc_lines=replace(
            dc,
            pf=point.dc_pf[0],
            qf=point.dc_qf[0],
            qt=point.dc_qt[0],
            vf=vm[dc.from_bus],
            vt=vm[dc.to_bus],
        ),
    )


def _with_fixed_power_factors(network: Network) -> Network:
    """MATPOWER refuses a dispatchable load whose stored output is off its power factor."""
    gens = network.gens
    if not gens.is_load.any():
        return network
    qg = np.where(gens.is_load & network.gen_on, gens.pg * load_q_per_p(network), gens.qg)
    return replace(network, gens=replace(gens, qg=qg))
