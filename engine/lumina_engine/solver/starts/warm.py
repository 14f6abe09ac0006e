"""What a few typical scenarios teach: where to start, and which branch limits can matter."""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.state import Conditions
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.chord import run_projections
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.kernels.program import SOLVED, VA, VM, Iterate, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start

WARM = Settings(
    mean_gap=2e-9,
    iterations=40,
    max_short_steps=6,
    max_gap=10.0,
    inertia_correction=False,
    corrector_weight=5.0,
)
# An iterate at one of these gaps is still central enough to lead to a neighbour's optimum. The
# closer the scenarios are to one another, the smaller the gap that serves best.
PAUSE_GAPS = 3e-3, 3e-4, 3e-5
# Without costs, and at a steady gap, the barrier leads to a point deep inside the limits.
CENTRED = Settings(objective_cutoff=np.inf, min_centring=1.0, max_short_steps=12, max_gap=1e3)
LEVEL_SPACING = 0.02  # of total load
MONITOR_FROM = 0.8  # of a limit
PILOT_NODES = 32_000  # scenarios times nodes


@dataclass(frozen=True, eq=False)
class WarmStarts:
    """Interior iterates at several levels of total load."""

    formulation: Formulation
    levels: Conditions
    iterates: Iterate

    def nearest(self, total_mw: Floats) -> Ints:
        totals = self.levels.pd.sum(axis=1)
        return np.searchsorted((totals[1:] + totals[:-1]) / 2, total_mw)

    def solve(self, conditions: Conditions, settings: Settings = WARM) -> Solution:
        start_of = self.nearest(conditions.pd.sum(axis=1))
        return solve(self.formulation, conditions, settings, self.iterates, start_of)

    def project(self, conditions: Conditions, level: float) -> Bools:
        """Whether a few cheap steps reach a feasible point with the loads at this level."""
        start_of = self.nearest(level * conditions.pd.sum(axis=1))
        order = np.argsort(start_of, kind="stable")
        if len(self.levels) > 1:
            conditions = take(conditions, order)
        arguments = self.formulation.prepare(conditions, self.iterates, start_of[order])
        run_projections(self.formulation.program, level, *arguments)
        return np.asarray(arguments[2].status == SOLVED)[np.argsort(order)]

    def paused_at(self, gap: float) -> "WarmStarts | None":
        return self.advanced(Settings(target_gap=gap, max_short_steps=12, max_gap=1e3))

    def advanced(self, settings: Settings) -> "WarmStarts | None":
        """Follows the path until these settings stop it, dropping the levels that fail."""
        found = solve(self.formulation, self.levels, settings, self.iterates, keep_iterate=True)
        if not found.solved.any():
            return None
        iterates = Iterate(
            *(part[found.solved] for part in (found.out.x, found.out.s, found.out.z))
        )
        return WarmStarts(self.formulation, take(self.levels, found.solved), iterates)

    def reduced_to(self, reduced: Formulation, monitor: MonitoredLimits) -> "WarmStarts":
        wide, (x, s, z) = self.formulation.program.monitored, self.iterates
        kept = np.r_[monitor.thermal[wide.thermal_lines], monitor.angle[wide.angle_lines]]
        rows = np.r_[np.ones(wide.thermal_start, dtype=bool), np.repeat(kept, 2)]
        return WarmStarts(reduced, self.levels, Iterate(x, s[:, rows], z[:, rows]))


@dataclass(frozen=True, eq=False)
class WarmStartSets:
    analytic_centre: WarmStarts  # far from every limit
    reduced: WarmStarts  # near the optimum, of a program without the limits that stay far from it
    wide: WarmStarts  # near the optimum, of the full program


def prepare_warm_starts(full: Formulation, typical: Conditions) -> WarmStartSets | None:
    """None where no typical level of load has a dispatch."""
    levels = _levels(typical)
    unpriced = Formulation(
        full.circuit, full.circuit.equipment.unpriced, MonitoredLimits.everything(full.circuit)
    )
    analytic_centre = WarmStarts(unpriced, levels, fresh_start(unpriced, levels)).advanced(CENTRED)
    if analytic_centre is None:
        return None
    path = [WarmStarts(full, analytic_centre.levels, fresh_start(full, analytic_centre.levels))]
    for gap in PAUSE_GAPS:
        if further := path[-1].paused_at(gap):
            path.append(further)
    if not (candidates := path[1:]):
        return None

    count = min(len(typical), max(WIDTH, PILOT_NODES // len(full.circuit) // WIDTH * WIDTH))
    ranks = ((np.arange(count) + 0.5) * len(typical) / count).astype(int)
    pilot = take(typical, np.argsort(typical.pd.sum(axis=1))[ranks])
    # Scenarios that are all alike say nothing of how outages of them will differ.
    if len(typical) == 1:
        candidates = candidates[:1]
    trials = [candidate.solve(pilot) for candidate in candidates]
    effort = [np.where(t.solved, t.out.iterations, WARM.iterations).sum() for t in trials]
    wide = candidates[int(np.argmin(effort))]
    monitor = _near_limits(np.vstack([t.out.x[t.solved] for t in trials] + [wide.iterates.x]), full)
    reduced = Formulation(full.circuit, full.pieces, monitor)
    return WarmStartSets(analytic_centre, wide.reduced_to(reduced, monitor), wide)


def _levels(typical: Conditions) -> Conditions:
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
