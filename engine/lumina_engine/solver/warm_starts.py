"""What a few typical scenarios teach: where to start, and which branch limits can matter."""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.grid.state import Conditions
from lumina_engine.solver.formulation import Formulation, Watch
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.kernels.program import VA, Iterate, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts import fresh_start

# An iterate this far from its optimum is still central enough to lead to a neighbour's.
PAUSED = Settings(iterations=80, patience=12, pause_gap=1e-3)
PILOT = Settings(iterations=40, patience=4, pause_gap=1e-4)
WATCH_FROM = 0.8  # of a limit
PILOT_NODES = 64_000  # scenarios times nodes


@dataclass(frozen=True, eq=False)
class WarmStarts:
    """Interior iterates at several levels of total load."""

    formulation: Formulation
    total_mw: Floats
    iterates: Iterate

    def nearest(self, conditions: Conditions) -> Ints:
        return np.searchsorted(
            (self.total_mw[1:] + self.total_mw[:-1]) / 2, conditions.pd.sum(axis=1)
        )

    def solve(self, conditions: Conditions, settings: Settings) -> Solution:
        return solve(
            self.formulation, conditions, settings, self.iterates, self.nearest(conditions)
        )


def learn(full: Formulation, typical: Conditions) -> list[WarmStarts]:
    """Starts for a program of the limits that come near to binding, then for the full one."""
    levels = _levels(typical)
    found = solve(full, levels, PAUSED, fresh_start(full, levels), keep_iterate=True)
    if not found.solved.any():
        return []
    iterates = Iterate(*(part[found.solved] for part in (found.out.x, found.out.s, found.out.z)))
    wide = WarmStarts(full, levels.pd.sum(axis=1)[found.solved], iterates)

    count = min(len(typical), max(WIDTH, PILOT_NODES // len(full.circuit)))
    spread = np.argsort(typical.pd.sum(axis=1))[np.linspace(0, len(typical) - 1, count).astype(int)]
    watch = _near_limits([found, wide.solve(take(typical, spread), PILOT)])
    narrow = Formulation(full.circuit, full.pieces, watch)
    all_limits = full.program.watched
    kept = np.r_[watch.thermal[all_limits.thermal_lines], watch.angle[all_limits.angle_lines]]
    rows = np.r_[np.ones(all_limits.thermal_start, dtype=bool), np.repeat(kept, 2)]
    iterates = Iterate(iterates.x, iterates.s[:, rows], iterates.z[:, rows])
    return [WarmStarts(narrow, wide.total_mw, iterates), wide]


def _levels(typical: Conditions) -> Conditions:
    """The loads to expect at evenly spaced totals: a straight line through the typical ones."""
    total = typical.pd.sum(axis=1)
    offset = total - total.mean()
    steps = np.unique(np.quantile(offset, (np.arange(WIDTH) + 0.5) / WIDTH))

    def expected(values: Floats) -> Floats:
        slope = (offset[:, None] * values).sum(axis=0) / ((offset**2).sum() + 1e-9)
        return np.asarray(values.mean(axis=0) + steps[:, None] * slope)

    pmax, gen_on = typical.pmax, typical.gen_on
    if pmax is not None:
        pmax = np.tile(np.median(pmax, axis=0), (len(steps), 1))
    if gen_on is not None:
        gen_on = expected(gen_on.astype(float)) > 0.5
    return Conditions(expected(typical.pd), expected(typical.qd), pmax, gen_on)


def _near_limits(solutions: list[Solution]) -> Watch:
    circuit = solutions[0].circuit
    lines, everything = circuit.lines, Watch.everything(circuit)
    flow = np.vstack([s.out.flow_squared[s.solved] for s in solutions]) ** 0.5 / lines.rating
    va = np.vstack([s.out.x[s.solved, VA : 4 * len(circuit) : 4] for s in solutions])
    lead, (most, least) = va[:, lines.near] - va[:, lines.far], lines.angle.T
    turn = np.abs(2 * lead - most - least) / np.maximum(most - least, 1e-9)
    thermal, angle = (use.max(axis=0) + use.std(axis=0) > WATCH_FROM for use in (flow, turn))
    return Watch(thermal & everything.thermal, angle & everything.angle)
