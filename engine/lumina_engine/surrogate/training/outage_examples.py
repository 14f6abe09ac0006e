"""Endless N-1 studies for pretraining: varied grids, dispatches and limits, solver-labelled."""

import os
from dataclasses import replace
from functools import cached_property
from itertools import count
from multiprocessing import parent_process
from pathlib import Path

import numpy as np
from numpy.random import Generator
from safetensors.numpy import save

from lumina_engine.arrays import take
from lumina_engine.atomic import replacing
from lumina_engine.network.islands import slack_buses
from lumina_engine.network.model import Network, Shunts
from lumina_engine.network.physics import monitored_flows, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.limits import with_relaxed_pmin
from lumina_engine.scenarios.outages import Outages, n_minus_one
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.problems.outage_estimate import OutageEstimator
from lumina_engine.solver.problems.power_flow import PowerFlow, schedule
from lumina_engine.solver.solution import solve
from lumina_engine.solver.starts.cold import fresh_start
from lumina_engine.surrogate.checkpoint import SUFFIX
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.outages.labels import OutageLabeller, mostly_near_limits
from lumina_engine.surrogate.training.augmentation import random_scenarios, varied
from lumina_engine.surrogate.training.recipe import Recipe

OUTAGES = 600  # in one example, over as many scenarios as that takes
CHOSEN_SHARE = 0.4  # of a scenario's outages, at most
EXAMPLES = 4  # of one variation of a grid
MUCH_CHARGING = 0.25  # the share of the variations
IMPATIENT = Settings(iterations=60, max_short_steps=12, max_gap=1e3)


def write_examples(recipe: Recipe, folder: Path, first: int, every: int) -> None:
    """A process's whole work. Each file is a function of the seed and its name."""
    if hasattr(os, "nice"):
        os.nice(2)  # the process that feeds the GPU comes first
    cases, parent = recipe.outages.cases, parent_process()
    grids = [_Grid(recipe, name) for name in cases]
    odds = np.array(list(cases.values())) / sum(cases.values())
    for number in count(first, every):
        if parent and not parent.is_alive():
            return
        if (folder / f"{number}-0{SUFFIX}").exists():
            continue
        rng = np.random.default_rng([recipe.run.seed, 2, number])
        for index, example in enumerate(grids[rng.choice(len(odds), p=odds)].examples(rng)):
            with replacing(folder / f"{number}-{index}{SUFFIX}") as draft:
                draft.write_bytes(save({k: np.ascontiguousarray(x) for k, x in example.items()}))


class _Grid:
    def __init__(self, recipe: Recipe, name: str) -> None:
        self._recipe, self._name = recipe, name

    @cached_property
    def _prepared(self) -> tuple[Outages, OutageEstimator]:
        case = self._recipe.read_case(self._name)
        outages = Outages(case, n_minus_one(case))
        return outages, OutageEstimator(outages)

    def examples(self, rng: Generator) -> list[Arrays]:
        (outages, estimator), variety = self._prepared, self._recipe.variety
        covered = np.flatnonzero(estimator.covers)
        network = _with_other_controls(varied(outages.network, variety, rng), rng)
        if rng.random() < MUCH_CHARGING:
            network = _with_more_charging(network, rng)
        chosen = min(int(np.ceil(CHOSEN_SHARE * len(covered))), OUTAGES)
        each = OUTAGES // chosen
        conditions = random_scenarios(network, variety, each * EXAMPLES, rng)
        conditions = conditions.at_level(level := rng.uniform(0.7, 1.05))
        if level < 0.9:
            network = with_relaxed_pmin(network)
        scheduled = rng.random() < self._recipe.outages.scheduled
        if scheduled and rng.random() < 0.8:
            network = _with_roomy_reference(network, rng)
        settings = FlowSettings(
            limits_reference=not scheduled,
            slack="single" if rng.random() < 0.2 else "shared",
            q_limits=rng.random() > 0.1,
            tolerance_pct=float(rng.choice([0.1, 0.1, 0.1, 1, 3])),
            max_voltage_change_pct=rng.uniform(2, 8) if rng.random() < 0.15 else None,
        )
        circuit = Circuit(network)
        if scheduled and not self._name.startswith("pglib"):  # whose dispatches are placeholders
            set_points = _own_schedule(network, conditions)
        else:
            set_points = _optimum(circuit, conditions)
        rows = np.flatnonzero(np.isfinite(set_points.vm).all(axis=1))
        conditions, point = take(conditions, rows), (set_points := take(set_points, rows))
        if scheduled and len(rows):
            set_points = _disturbed(network, conditions, set_points, rng)
            point = PowerFlow(circuit, settings).solve(conditions, set_points).point
        if not np.isfinite(point.vm).any():
            return []
        emergency = _emergency(network, conditions, point, scheduled, rng)
        labeller, found = OutageLabeller(emergency, outages, estimator, settings), []
        for first in range(0, len(point), each):
            part, choose = slice(first, first + each), mostly_near_limits(chosen, rng)
            given = take(conditions, part), take(set_points, part)
            found.append(labeller.example(*given, covered, choose))
        return [example for example in found if example and example["label.applies"].any()]


def _with_other_controls(network: Network, rng: Generator) -> Network:
    """Often with units of little MVAr range, as wind farms have, or with switched shunts."""
    gens, buses = network.gens, network.buses
    if rng.random() < 0.4:
        narrow = rng.random(len(gens)) < rng.uniform(0.1, 0.7)
        qmin, qmax = (
            q * np.where(narrow, rng.uniform(least, 1, len(gens)), 1)
            for q, least in ((gens.qmin, 0.01), (gens.qmax, 0.3))
        )
        network = replace(network, gens=replace(gens, qmin=np.minimum(qmin, qmax), qmax=qmax))
    if rng.random() < 0.15:
        bus = np.unique(rng.choice(len(buses), 1 + int(rng.uniform(0, 0.06) * len(buses))))
        size, middle = rng.uniform(5, 60, len(bus)), rng.uniform(1, 1.04, len(bus))
        zero, half = np.zeros(len(bus)), rng.uniform(0.002, 0.02, len(bus))
        ranges = -size * (rng.random(len(bus)) < 0.4), size, middle - half, middle + half
        network = replace(network, listed_shunts=Shunts(bus, zero, zero, zero == 0, *ranges))
    return network


def _with_more_charging(network: Network, rng: Generator) -> Network:
    """Near all that the units and loads can absorb, as on a long grid at light load."""
    buses, branches = network.buses, network.branches
    of_units = -network.gens.qmin[network.gen_on].clip(-1e3, 0).sum()
    absorbed = of_units + 0.8 * buses.qd.sum() - buses.bs.sum()
    charging = max(branches.b.clip(0).sum() * network.base_mva, 1)
    factor = max(rng.uniform(0.4, 1.2) * absorbed / charging, 1)
    return replace(network, branches=replace(branches, b=branches.b * factor))


def _with_roomy_reference(network: Network, rng: Generator) -> Network:
    """Under a schedule its MVAr limits are only checked. If broken already, they teach little."""
    gens = network.gens
    more = slack_buses(network, Conditions.of(network))[0, gens.bus] * rng.uniform(1, 30)
    more *= network.base_mva
    return replace(network, gens=replace(gens, qmin=gens.qmin - more, qmax=gens.qmax + more))


def _optimum(circuit: Circuit, conditions: Conditions) -> Point:
    """One try, from a cold start: a scenario that fails is not worth a diagnosis."""
    opf = Formulation(circuit, circuit.equipment.priced, MonitoredLimits.everything(circuit))
    return solve(opf, conditions, IMPATIENT, fresh_start(opf, conditions)).operation().point


def _own_schedule(network: Network, conditions: Conditions) -> Point:
    """The case's dispatch, in step with the load."""
    point, level = schedule(network, conditions), conditions.pd.sum(axis=1) / network.buses.pd.sum()
    return replace(point, pg=point.pg * level[:, None])


def _disturbed(network: Network, conditions: Conditions, point: Point, rng: Generator) -> Point:
    """As an operator might set it: near that dispatch, with voltages clear of their ceilings."""
    pg = point.pg * rng.lognormal(0, rng.uniform(0, 0.1), point.pg.shape)
    vm = point.vm - rng.uniform(0, 0.5) * np.maximum(point.vm.mean() - 1, 0) * (point.vm > 0)
    return replace(point, pg=pg.clip(*output_limits(network, conditions)), vm=vm)


def _emergency(
    network: Network, conditions: Conditions, point: Point, scheduled: bool, rng: Generator
) -> Network:
    """With limits for after an outage. A schedule that broke them already would teach little."""
    buses, branches = network.buses, network.branches
    rating, vmin, vmax = branches.rate_a, buses.vmin, buses.vmax
    heaviest = np.fmax.reduce(monitored_flows(network, conditions, point))
    if np.isinf(rating).all():
        rating = (heaviest + np.median(heaviest)) * rng.uniform(1.2, 3, len(rating))
    if scheduled and rng.random() < 0.9:
        room = rng.uniform(0, 1) ** 2
        rating = np.maximum(rating, heaviest * (1 + room * rng.uniform(0, 0.4, len(rating))))
        vmin = np.minimum(vmin, np.fmin.reduce(point.vm) - 0.03 * room)
        vmax = np.maximum(vmax, np.fmax.reduce(point.vm) + 0.02 * room)
    wider = 0.0 if rng.random() < 0.35 else rng.uniform(0, 0.06)
    higher = 1.0 if rng.random() < 0.35 else rng.uniform(1, 1.5)
    if rng.random() < 0.15:  # the ratings are currents
        branches = replace(branches, rated_vm=np.ones((len(branches), 2)))
    return replace(
        network,
        buses=replace(buses, vmin=vmin - wider, vmax=vmax + wider),
        branches=replace(branches, rate_a=rating * higher),
    )
