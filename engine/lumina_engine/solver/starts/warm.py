"""Warm starts, and the branch limits worth monitoring, both from a few typical scenarios."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.state import Conditions
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.chord import run_projections
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.kernels.program import SOLVED, VA, VM, Iterate, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import COLD, fresh_start
from lumina_engine.solver.starts.cost_cuts import CostCuts

WARM = Settings(
    mean_gap=COLD.mean_gap,
    iterations=40,
    max_short_steps=6,
    max_gap=10.0,
    inertia_correction=False,
    corrector_weight=5.0,
)
# An iterate at one of these gaps is still central enough to lead to a neighbour's optimum. The
# closer the scenarios are to one another, the smaller the gap that serves best.
START_GAPS = 3e-3, 3e-4, 3e-5, 3e-6
ROBUST_GAPS = 3  # the first few serve for scenarios unlike the typical ones, such as outages
# Without costs, and at a steady gap, the barrier leads to a point deep inside the limits.
CENTRED = Settings(objective_cutoff=np.inf, min_centring=1.0, max_short_steps=12, max_gap=1e3)
LEVEL_SPACING = 0.02  # of total load
MONITOR_FROM = 0.8  # of a limit
PILOT_NODES = 16_000  # scenarios times nodes
FEWEST_BY_CUTS, BY_CUTS_NODES = 32, 64_000  # typical scenarios, and those times nodes


@dataclass(frozen=True, eq=False)
class WarmStarts:
    """Interior iterates of some scenarios. A row takes the nearest in total load, or by cuts."""

    formulation: Formulation
    scenarios: Conditions  # in rising order of load
    iterates: Iterate
    cuts: CostCuts | None = None

    def solve(self, conditions: Conditions, settings: Settings = WARM) -> Solution:
        if self.cuts:
            start_of = self.cuts.highest(conditions)
        else:
            start_of = nearest_in_load(self.scenarios, conditions.pd.sum(axis=1))
        return solve(self.formulation, conditions, settings, self.iterates, start_of)

    def project(self, conditions: Conditions, level: float) -> Bools:
        """Whether a few cheap steps reach a feasible point with the loads at this level."""
        start_of = nearest_in_load(self.scenarios, level * conditions.pd.sum(axis=1))
        order = np.argsort(start_of, kind="stable")
        if len(self.scenarios) > 1:
            conditions = take(conditions, order)
        arguments = self.formulation.prepare(conditions, self.iterates, start_of[order])
        run_projections(self.formulation.program, level, *arguments)
        return np.asarray(arguments[2].status == SOLVED)[np.argsort(order)]

    def advanced(self, settings: Settings) -> "WarmStarts | None":
        """Follows the path until these settings stop it, dropping the scenarios that fail."""
        found = solve(self.formulation, self.scenarios, settings, self.iterates, keep_iterate=True)
        if not found.solved.any():
            return None
        iterates = Iterate(
            *(part[found.solved] for part in (found.out.x, found.out.s, found.out.z))
        )
        return WarmStarts(self.formulation, take(self.scenarios, found.solved), iterates)

    def reduced_to(self, reduced: Formulation, monitor: MonitoredLimits) -> "WarmStarts":
        wide, (x, s, z) = self.formulation.program.monitored, self.iterates
        kept = np.r_[monitor.thermal[wide.thermal_lines], monitor.angle[wide.angle_lines]]
        rows = np.r_[np.ones(wide.thermal_start, dtype=bool), np.repeat(kept, 2)]
        return replace(self, formulation=reduced, iterates=Iterate(x, s[:, rows], z[:, rows]))


@dataclass(frozen=True, eq=False)
class WarmStartSets:
    fastest: WarmStarts  # of a program without the limits that the pilot stayed far from
    robust: WarmStarts  # of the full program


def prepare_warm_starts(full: Formulation, typical: Conditions) -> WarmStartSets | None:
    """A pilot sample tries each kind of start. None where no typical load has a dispatch."""
    if not (by_load := _along_the_path(full, load_levels(typical))):
        return None
    if len(typical) == 1:  # which says nothing of how its outages will differ
        by_load = by_load[:1]
    typical = _spread(typical, len(typical))
    count = max(WIDTH, PILOT_NODES // len(full.circuit) // WIDTH * WIDTH)
    pilot, seen = _spread(typical, count), [by_load[0].iterates.x]

    def effort(trial: Solution) -> float:
        seen.append(trial.out.x[trial.solved])
        return float(np.where(trial.solved, trial.out.iterations, WARM.iterations).mean())

    efforts = _until_worse((effort(starts.solve(pilot)), starts) for starts in by_load)
    robust = min(efforts[:ROBUST_GAPS], key=itemgetter(0))[1]
    if len(typical) >= FEWEST_BY_CUTS:
        by_cuts = _by_cuts(by_load[0], typical, count)
        efforts += _until_worse((effort(trial), starts) for trial, starts in by_cuts)
    fastest, monitor = min(efforts, key=itemgetter(0))[1], _near_limits(np.vstack(seen), full)
    reduced = Formulation(full.circuit, full.pieces, monitor)
    return WarmStartSets(fastest.reduced_to(reduced, monitor), robust)


def analytic_centres(full: Formulation, scenarios: Conditions) -> WarmStarts | None:
    """Points far from every limit, of those scenarios that are feasible."""
    circuit = full.circuit
    unpriced = Formulation(circuit, circuit.equipment.unpriced, MonitoredLimits.everything(circuit))
    return WarmStarts(unpriced, scenarios, fresh_start(unpriced, scenarios)).advanced(CENTRED)


def nearest_in_load(scenarios: Conditions, total_mw: Floats) -> Ints:
    """For each total, the nearest of these scenarios, which are in rising order of load."""
    totals = scenarios.pd.sum(axis=1)
    return np.searchsorted((totals[1:] + totals[:-1]) / 2, total_mw)


def _along_the_path(full: Formulation, scenarios: Conditions) -> list[WarmStarts]:
    """Starts at each gap of the central path."""
    path = [WarmStarts(full, scenarios, fresh_start(full, scenarios))]
    for gap in START_GAPS:
        if further := path[-1].advanced(COLD._replace(target_gap=gap)):
            path.append(further)
        elif len(path) == 1:
            break
    return path[1:]


def _by_cuts(
    by_load: WarmStarts, typical: Conditions, pilot_rows: int
) -> Iterator[tuple[Solution, WarmStarts]]:
    """Starts from the typical scenarios themselves, each with a trial on one another."""
    full = by_load.formulation
    count = min(len(typical), max(2 * WIDTH, BY_CUTS_NODES // len(full.circuit))) // WIDTH * WIDTH
    scenarios, path, iterates = _spread(typical, count), [], by_load.iterates
    start_of: Ints | None = nearest_in_load(by_load.scenarios, scenarios.pd.sum(axis=1))
    for gap in START_GAPS[1:]:
        paused = solve(full, scenarios, WARM._replace(target_gap=gap), iterates, start_of, True)
        iterates, start_of = Iterate(paused.out.x, paused.out.s, paused.out.z), None
        path.append(iterates)
    cuts, pilot = CostCuts.of(paused), _places(count, pilot_rows)
    others = np.where(np.eye(count, dtype=bool), -np.inf, cuts.at(scenarios)).argmax(axis=1)
    for iterates in path:
        trial = solve(full, take(scenarios, pilot), WARM, iterates, others[pilot])
        yield trial, WarmStarts(full, scenarios, iterates, cuts)


def _until_worse(trials: Iterable[tuple[float, WarmStarts]]) -> list[tuple[float, WarmStarts]]:
    made: list[tuple[float, WarmStarts]] = []
    for trial in trials:
        if made and trial[0] > made[-1][0]:
            break
        made.append(trial)
    return made


def _spread(scenarios: Conditions, count: int) -> Conditions:
    """At most `count` of them, evenly from the lightest to the heaviest."""
    order = np.argsort(scenarios.pd.sum(axis=1), kind="stable")
    return take(scenarios, order[_places(len(order), count)])


def _places(among: int, count: int) -> Ints:
    count = min(among, count)
    return ((np.arange(count) + 0.5) * among / count).astype(np.int64)


def load_levels(typical: Conditions) -> Conditions:
    """The loads to expect at several totals: a straight line through the typical ones."""
    total = typical.pd.sum(axis=1)
    offset = total - total.mean()
    steps = np.quantile(offset, (np.arange(WIDTH) + 0.5) / WIDTH)
    spacing = LEVEL_SPACING * np.abs(total).mean() + 1e-9
    steps = np.unique(np.round(steps / spacing)) * spacing

    def expected(values: Floats) -> Floats:
        slope = (offset[:, None] * values).sum(axis=0) / ((offset**2).sum() + 1e-9)
        return np.asarray(values.mean(axis=0) + steps[:, None] * slope)

    def usual(values: Floats | None) -> Floats | None:
        return None if values is None else np.tile(np.median(values, axis=0), (len(steps), 1))

    gen_on = typical.gen_on
    if gen_on is not None:
        gen_on = expected(gen_on.astype(float)) > 0.5
    return Conditions(
        expected(typical.pd),
        expected(typical.qd),
        usual(typical.pmax),
        gen_on,
        pmin=usual(typical.pmin),
        rating=usual(typical.rating),
    )


def _near_limits(x: Floats, full: Formulation) -> MonitoredLimits:
    circuit, everything = full.circuit, MonitoredLimits.everything(full.circuit)
    va, vm = (x[:, part : 4 * len(circuit) : 4] for part in (VA, VM))
    lead, (most, least) = (
        va[:, circuit.lines.near] - va[:, circuit.lines.far],
        circuit.lines.angle.T,
    )
    turn = np.abs(2 * lead - most - least) / np.maximum(most - least, 1e-9)
    flow = circuit.flows(va, vm) / circuit.lines.rating
    thermal, angle = (use.max(axis=0) + use.std(axis=0) > MONITOR_FROM for use in (flow, turn))
    return MonitoredLimits(thermal & everything.thermal, angle & everything.angle)
