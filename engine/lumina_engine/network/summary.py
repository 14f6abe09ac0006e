"""What a case holds, for a first look at it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.network.islands import islands
from lumina_engine.network.labels import bus_label, counted
from lumina_engine.network.model import BusKind, Network, Piecewise


class Count(NamedTuple):
    in_service: int
    total: int

    @classmethod
    def of(cls, on: Bools) -> "Count":
        return cls(int(on.sum()), len(on))

    def __str__(self) -> str:
        off = self.total - self.in_service
        return f"{self.in_service:,}" + (f" in service, {off:,} out" if off else "")


@dataclass(frozen=True)
class CaseSummary:
    """Totals are over the elements in service."""

    name: str
    base_mva: float
    buses: Count
    generators: Count
    branches: Count
    dc_lines: Count
    transformers: int
    rated_branches: int
    islands: int
    areas: int
    zones: int
    voltage_levels_kv: tuple[float, ...]
    load_mw: float
    load_mvar: float
    minimum_mw: float
    capacity_mw: float
    switched_off_mw: float
    costs: str
    features: tuple[str, ...]
    notes: tuple[str, ...]  # what to know before trusting a result, in sentences

    def facts(self) -> list[tuple[str, str]]:
        """Label and text, leaving out what the case does not have."""
        levels = [f"{kv:.4g}" for kv in self.voltage_levels_kv]
        if len(levels) > 8:
            levels = [f"{len(levels)} levels from {levels[0]} to {levels[-1]}"]
        generation = f"{_amount(self.minimum_mw)} to {_amount(self.capacity_mw)} MW"
        if self.switched_off_mw:
            generation += f", and {_amount(self.switched_off_mw)} MW switched off"
        regions = (self.islands, "island"), (self.areas, "area"), (self.zones, "zone")
        facts = {
            "Buses": str(self.buses),
            "Generators": str(self.generators),
            "Branches": f"{self.branches} ({counted(self.transformers, 'transformer')})",
            "Rated branches": f"{self.rated_branches:,}",
            "DC lines": str(self.dc_lines) if self.dc_lines.total else "",
            "Regions": ", ".join(counted(*region) for region in regions),
            "Voltages": f"{', '.join(levels)} kV" if levels else "",
            "Load": f"{_amount(self.load_mw)} MW, {_amount(self.load_mvar)} MVAr",
            "Generation": generation,
            "Costs": self.costs,
            "Also has": ", ".join(self.features),
            "Base": f"{self.base_mva:g} MVA",
        }
        return [(label, text) for label, text in facts.items() if text]


def summarise_case(network: Network) -> CaseSummary:
    buses, gens, branches = network.buses, network.gens, network.branches
    live, closed, island = network.bus_on & ~network.is_star, network.branch_on, islands(network)
    running = network.gen_on & ~gens.is_load
    is_transformer = (branches.ratio != 0) | (branches.shift != 0)
    rated = int((closed & np.isfinite(branches.rate_a)).sum())
    return CaseSummary(
        name=network.name,
        base_mva=network.base_mva,
        buses=Count.of(live[~network.is_star]),
        generators=Count.of(network.gen_on),
        branches=Count.of(closed),
        dc_lines=Count.of(network.dc_line_on),
        transformers=len(
            {network.whole(row) for row in np.flatnonzero(closed & is_transformer).tolist()}
        ),
        rated_branches=rated,
        islands=len(np.unique(island[live])),
        areas=len(np.unique(buses.area[live])),
        zones=len(np.unique(buses.zone[live])),
        voltage_levels_kv=tuple(np.unique(buses.base_kv[live & (buses.base_kv > 0)]).tolist()),
        load_mw=float(buses.pd[live].sum()),
        load_mvar=float(buses.qd[live].sum()),
        minimum_mw=float(gens.pmin[running].sum()),
        capacity_mw=float(gens.pmax[running].sum()),
        switched_off_mw=float(gens.pmax[~network.gen_on].clip(min=0).sum()),
        costs=_costs(network),
        features=_features(network),
        notes=(*_limit_notes(network, rated), *_island_notes(network, island), *network.notes),
    )


def _amount(value: float) -> str:
    if np.isinf(value):
        return "unlimited"
    return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 100 else f"{value:.4g}"


def _costs(network: Network) -> str:
    gens = network.gens
    kinds = {
        "piecewise linear" if isinstance(c, Piecewise) else "polynomial" for c in gens.p_cost or ()
    }
    return (" and ".join(sorted(kinds)) or "none") + (
        ", with reactive costs" if gens.q_cost else ""
    )


def _features(network: Network) -> tuple[str, ...]:
    gens, branches, shunts = network.gens, network.branches, network.shunts
    stars = branches.to_bus[list(network.windings)]
    angle_limited = np.isfinite(branches.angmin) | np.isfinite(branches.angmax)
    masks = {
        "shunt": network.shunt_on & ~shunts.is_switched,
        "switched shunt": network.shunt_on & shunts.is_switched,
        "three-winding transformer": network.bus_on[np.unique(stars)],
        "switch": network.branch_on & branches.is_tie,
        "phase shifter": network.branch_on & (branches.shift != 0),
        "angle limit": network.branch_on & angle_limited,
        "capability curve": network.gen_on & (gens.pc1 < gens.pc2),
        "dispatchable load": network.gen_on & gens.is_load,
    }
    return tuple(counted(int(mask.sum()), noun) for noun, mask in masks.items() if mask.any())


def _limit_notes(network: Network, rated: int) -> list[str]:
    notes, closed = [], int(network.branch_on.sum())
    if closed and not rated:
        notes.append("No branch has a rating, so overloads and congestion cannot be found.")
    elif rated < closed:
        notes.append(
            f"No overload can be found on the {counted(closed - rated, 'branch')} without a rating."
        )
    if currents := int((network.branch_on & network.branches.is_rated_by_current).sum()):
        notes.append(
            f"Ratings limit the current on {counted(currents, 'branch')}, as the case states."
            " Such a rating, and the flow set against it, are given as MVA at rated voltage."
        )
    if network.gens.p_cost is None:
        notes.append(
            "The case has no costs, so its limits are checked but no cost or price is given."
        )
    return notes


def _island_notes(network: Network, island: Ints) -> list[str]:
    buses, dc, notes = network.buses, network.dc_lines, []
    if stranded := buses.pd[~network.bus_on].sum():
        notes.append(f"{_amount(stranded)} MW of load is at isolated buses (type 4), and left out.")
    dc_ends = dc.from_bus[network.dc_line_on], dc.to_bus[network.dc_line_on]
    sources = np.concatenate([network.gens.bus[network.gen_on], *dc_ends])
    supplied = np.isin(island, island[sources])
    referenced = np.isin(island, island[buses.kind == BusKind.REFERENCE])
    references = np.flatnonzero(buses.kind == BusKind.REFERENCE)
    first = np.unique(island[references], return_index=True)[1]
    if len(further := np.delete(references, first)):
        notes.append(
            "An island has one reference bus, the first in the case. Further ones count as"
            f" generator buses: {len(further):,}, first {bus_label(network, further[0])}."
        )
    for lacking, what in (
        (~supplied, "no path to a generator in service"),
        (supplied & ~referenced, "no reference bus in their island, so one is chosen"),
    ):
        if len(rows := np.flatnonzero(network.bus_on & lacking)):
            notes.append(f"Buses with {what}: {len(rows):,}, first {bus_label(network, rows[0])}.")
    return notes
