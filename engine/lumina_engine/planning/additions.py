"""Additions to a case, as a vector of amounts by site: in words, and built into the network."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.labels import branch_label, bus_label
from lumina_engine.network.model import BusKind, Generators, Network, Polynomial
from lumina_engine.solver.problems.reinforcement import Addition, sites

# What each MVAr, MW or MVA costs beside the others. Only the order of magnitude matters.
RELATIVE_COST = {
    Addition.SUPPLY_MVAR: 1.0,
    Addition.ABSORB_MVAR: 1.0,
    Addition.SUPPLY_MW: 20.0,
    Addition.ABSORB_MW: 20.0,
    Addition.UPRATE: 3.0,
}
LAST_RESORT_PRICE = 1000.0  # $/MWh of added generation or storage, so that it runs only if it must

_WORDS = {
    Addition.SUPPLY_MVAR: ("capacitor", "MVAr"),
    Addition.ABSORB_MVAR: ("reactor", "MVAr"),
    Addition.SUPPLY_MW: ("generation", "MW"),
    Addition.ABSORB_MW: ("storage", "MW"),
    Addition.UPRATE: ("uprating", "MVA"),
}


def listed(network: Network, chosen: Ints, amounts: Floats) -> pl.DataFrame:
    """The `remedy`, `name`, `amount`, `unit`, `kind` and `element` of these sites."""
    lines = []
    for addition, place, amount in zip(*(s[chosen] for s in sites(network)), amounts, strict=True):
        remedy, unit = _WORDS[addition]
        if addition == Addition.UPRATE:
            name, kind, element = branch_label(network, place), "branch", place + 1
        else:
            name, kind, element = bus_label(network, place), "bus", network.buses.number[place]
        lines.append((remedy, name, float(amount), unit, kind, int(element)))
    schema = {"remedy": str, "name": str, "amount": float, "unit": str, "kind": str, "element": int}
    return pl.DataFrame(lines, schema, orient="row")


def in_words(line: dict[str, Any]) -> str:
    """`a 50 MVAr reactor at bus 106`, for a line of `listed`."""
    size = f"{line['amount']:,g} {line['unit']}"
    if line["kind"] == "branch":
        return f"{size} more rating on {line['name']}"
    if line["unit"] == "MW":
        return f"{size} of {line['remedy']} at {line['name']}"
    return f"{size} {line['remedy']} at {line['name']}"


def upgraded(network: Network, amounts: Floats) -> Network:
    """Every rating of an uprated branch rises alike. Anything at a bus becomes one more unit.

    So a capacitor or reactor is controlled over its whole range, as an SVC is.
    """
    kind, place = sites(network)
    more, branches = amounts[kind == Addition.UPRATE], network.branches
    ratings = {name: getattr(branches, name) + more for name in ("rate_a", "rate_b", "rate_c")}
    network = replace(network, branches=replace(branches, **ratings))
    new = np.flatnonzero((amounts > 0) & (kind != Addition.UPRATE))
    if not len(new):
        return network
    buses, kinds = network.buses, network.buses.kind.copy()
    regulated = place[new[kind[new] <= Addition.ABSORB_MVAR]]
    kinds[regulated] = np.maximum(kinds[regulated], BusKind.GENERATOR)
    gens = _with_units(network, kind[new], place[new], amounts[new])
    return replace(network, buses=replace(buses, kind=kinds), gens=gens)


def _with_units(network: Network, kind: Ints, bus: Ints, amount: Floats) -> Generators:
    gens, buses, count = network.gens, network.buses, len(bus)
    set_point = np.clip(buses.vm, buses.vmin, buses.vmax)
    set_point[gens.bus[network.gen_on]] = gens.vg[network.gen_on]
    price = LAST_RESORT_PRICE * (1.0 * (kind == Addition.SUPPLY_MW) - (kind == Addition.ABSORB_MW))
    new: dict[str, Any] = {
        "bus": bus,
        "qmax": amount * (kind == Addition.SUPPLY_MVAR),
        "qmin": -amount * (kind == Addition.ABSORB_MVAR),
        "pmax": amount * (kind == Addition.SUPPLY_MW),
        "pmin": -amount * (kind == Addition.ABSORB_MW),
        "vg": set_point[bus],
        "mbase": np.full(count, network.base_mva),
        "status": np.ones(count, dtype=bool),
        "p_cost": tuple(Polynomial((0.0, one)) for one in price.tolist()),
        "q_cost": (Polynomial((0.0,)),) * count,
        "name": tuple(f"new {_WORDS[one][0]}" for one in kind),
        "id": tuple(f"N{one + 1}" for one in kind),
    }

    def extended(name: str) -> Any:
        old = getattr(gens, name) if name != "name" else gens.name or ("",) * len(gens)
        if isinstance(old, np.ndarray):
            return np.concatenate([old, new.get(name, np.zeros(count, old.dtype))])
        return old and old + new[name]

    return Generators(**{one.name: extended(one.name) for one in fields(gens)})
