"""Endless new grids and sweeps for pretraining, made from a few real ones and solver-labelled."""

from collections.abc import Sized
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from lumina_engine.arrays import Bools, Floats, take
from lumina_engine.network.model import Cost, Network, Polynomial
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.feasibility_cuts import find_cuts
from lumina_engine.surrogate.hgt.graph import hubs
from lumina_engine.surrogate.labels import label
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext
from lumina_engine.surrogate.training.dataset import GridDataset

TYPICAL_ROWS = 48, 768  # of a short sweep, and of a long one


@dataclass(frozen=True)
class Variety:
    """Spreads are standard deviations of a logarithm; the rest are shares of the grids made."""

    cost_spread: float = 0.3
    rating_spread: float = 0.15
    equipment_spread: float = 0.1
    extreme: float = 0.3  # loads near the most that can be served
    profile: float = 0.25  # loads that rise and fall together, as over a year
    hubs: float = 0.3  # loads that vary most around the hubs
    availability: float = 0.3

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be from 0 to 1")


def make_dataset(
    case: Network, variety: Variety, rows: int, steps: int, rng: Generator
) -> GridDataset:
    network = _loaded(varied(case, variety, rng), rng.random() < variety.extreme, rng) or case
    drawn = random_scenarios(network, variety, rows + TYPICAL_ROWS[int(rng.random() < 0.7)], rng)
    conditions, typical = take(drawn, slice(rows)), take(drawn, slice(rows, None))
    solver = OpfSolver(network, take(typical, slice(TYPICAL_ROWS[0])))
    context = GridContext(solver.circuit, BasePointsAndCuts.find(solver.circuit, typical), steps)
    margin_pct = float(rng.choice([0, 3, 3, 3, 6]))
    dataset = GridDataset(network)
    dataset.add(context, label(solver, conditions, margin_pct))
    return dataset


def varied(case: Network, variety: Variety, rng: Generator) -> Network:
    buses, gens, branches = case.buses, case.gens, case.branches

    def factors(spread: float, table: Sized) -> Floats:
        return rng.lognormal(0, spread * rng.uniform(0, 2), len(table))

    size, reactive = (factors(variety.equipment_spread, gens) for _ in range(2))
    costs = gens.p_cost
    if costs is not None and variety.cost_spread:
        curved = rng.uniform(0, 1) * (rng.random() < 0.4) / np.maximum(gens.pmax, 1)
        costs = tuple(map(_repriced, costs, factors(variety.cost_spread, gens), curved))
    length, load = (factors(variety.equipment_spread, table) for table in (branches, buses))
    rating = factors(variety.rating_spread, branches) * rng.lognormal(0, variety.rating_spread)
    return replace(
        case,
        buses=replace(buses, pd=buses.pd * load, qd=buses.qd * load),
        gens=replace(
            gens,
            pmin=gens.pmin * size,
            pmax=gens.pmax * size,
            qmin=gens.qmin * reactive,
            qmax=gens.qmax * reactive,
            p_cost=costs,
        ),
        branches=replace(
            branches, r=branches.r * length, x=branches.x * length, rate_a=branches.rate_a * rating
        ),
    )


def _repriced(cost: Cost, factor: float, curvature: float) -> Cost:
    if not isinstance(cost, Polynomial):
        return replace(cost, cost=tuple(factor * value for value in cost.cost))
    terms = np.pad(cost.coefficients, (0, 3))[: max(len(cost.coefficients), 3)] * factor
    terms[2] += curvature * abs(terms[1])
    return Polynomial(tuple(terms.tolist()))


def _loaded(network: Network, extreme: bool, rng: Generator) -> Network | None:
    """With its loads at a chosen share of the most that it can serve; None if that is not found."""
    base = Conditions.of(network)
    cuts = find_cuts(Circuit(network), base)
    if not len(cuts):
        return None
    demand, offer = cuts.balance(network, base)
    edge = float(offer[0, 0] / demand[0, 0])
    floor = 1.1 * network.gens.pmin[network.gen_on].sum() / base.pd.sum()
    share = rng.uniform(0.88, 0.99) if extreme else rng.uniform(0.65, 0.92)
    level, buses = max(edge * share, min(floor, 0.95 * edge)), network.buses
    return replace(network, buses=replace(buses, pd=buses.pd * level, qd=buses.qd * level))


def random_scenarios(network: Network, variety: Variety, rows: int, rng: Generator) -> Conditions:
    buses, gens, branches = network.buses, network.gens, network.branches
    spread = np.full(len(buses), rng.choice([0.05, 0.1, 0.2, 0.2, 0.2, 0.3]))
    if rng.random() < variety.hubs:
        at_hub = _at_hubs(network)
        spread[np.r_[branches.from_bus[at_hub], branches.to_bus[at_hub]]] *= 1.75
    factor = 1 + spread * rng.uniform(-1, 1, (rows, len(buses)))
    if rng.random() < variety.profile:
        areas = np.unique(buses.area, return_inverse=True)[1]
        by_area = rng.uniform(0.95, 1.05, (rows, areas.max() + 1))[:, areas]
        factor = (1 + (factor - 1) * rng.random()) * by_area * rng.uniform(0.6, 1.15, (rows, 1))
    conditions = scaled_loads(network, factor)
    if rng.random() < 0.2:
        conditions = replace(conditions, qd=conditions.qd * rng.uniform(0.8, 1.2, factor.shape))
    if rng.random() < variety.availability:
        varies, shape = rng.random(len(gens)) < 0.15, (rows, len(gens))
        pmax = gens.pmax * np.where(varies & (gens.pmax > 0), rng.uniform(0.1, 1, shape), 1)
        tripped = rng.random(shape) < np.where(varies, rng.uniform(0, 0.1), 0.005)
        conditions = replace(conditions, pmax=pmax, gen_on=gens.status & ~tripped)
    return conditions


def _at_hubs(network: Network) -> Bools:
    ends = np.c_[network.branches.from_bus, network.branches.to_bus]
    return np.asarray(np.isin(ends, hubs(network)).any(axis=1))
