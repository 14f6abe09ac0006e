"""How an optimum moves as the scenario changes. An estimate, never a proof.

It takes a fixed few Newton steps from the nearest *anchor*, a scenario solved beforehand. One step
is the first-order sensitivity; in further steps, limits can begin or cease to bind. Trained models
read these estimates, so a change in the constants or the steps calls for training them again.
"""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.formulation import Formulation, Watch
from lumina_engine.solver.kernels.program import LP, LQ, SOLVED, Iterate, Outputs, Settings
from lumina_engine.solver.kernels.tangent import run_steps
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts import fresh_start

# This far from its optimum, an anchor still feels the limits that its neighbours reach.
ANCHOR_GAP = 3e-3
SHRINK = 0.3  # of the gap, in each step but the last, which aims to close it
KEPT = 0.03  # the least share of a slack or multiplier that a step leaves


@dataclass(frozen=True, eq=False)
class Stage:
    """Where the estimate stands. Prices are in units of the case's typical price."""

    point: Point
    loading_pct: Floats
    p_price: Floats
    q_price: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays are [scenario, element]. A stiffness z / s is large at a limit that binds."""

    anchor: Conditions  # each scenario's
    start: Point  # the anchor's optimum
    unmoved: Point  # what these steps make of the anchor itself: it differs by the barrier's bias
    stepped: Stage  # before the last step
    final: Stage  # it may pass limits; NaN where the steps diverged
    voltage_stiffness: Floats
    thermal_stiffness: Floats
    p_compliance: Floats  # how freely each unit moves: near zero at a limit
    q_compliance: Floats
    gap: Floats  # the mean s * z that is left


class Sensitivity:
    def __init__(self, circuit: Circuit, anchors: Conditions, steps: int) -> None:
        """Anchors that have no optimum are dropped; if none has one, it starts flat."""
        self._circuit = circuit
        self._full = full = Formulation(
            circuit, circuit.equipment.priced, Watch.everything(circuit)
        )
        self._gaps = np.r_[ANCHOR_GAP * SHRINK ** np.arange(1, steps), 0.0]
        flat = fresh_start(full, anchors)
        paused = solve(full, anchors, Settings(pause_gap=ANCHOR_GAP), flat, keep_iterate=True)
        # Holding the gap puts an anchor on the central path, however the solver came near it.
        centred = self._steps(anchors, _iterate(paused), None, np.full(4, ANCHOR_GAP))[0]
        exact = solve(full, anchors, Settings(), _iterate(paused))
        usable = paused.solved & exact.solved & np.isfinite(centred.out.x).all(axis=1)
        self.is_anchored = bool(usable.any())
        if not self.is_anchored:
            exact = centred = self._steps(anchors, flat, None, np.ones(1))[0]
        rows = np.flatnonzero(usable | (not self.is_anchored))
        rows = rows[np.argsort(anchors.pd[rows].sum(axis=1), kind="stable")]
        self._anchors, self._optima = take(anchors, rows), take(exact.operation().point, rows)
        self._iterates = Iterate(*(part[rows] for part in _iterate(centred)))
        unmoved = self._steps(self._anchors, self._iterates, None, self._gaps)[1]
        self._unmoved = unmoved.operation().point if self.is_anchored else self._optima

    def estimate(self, conditions: Conditions) -> Estimate:
        totals = self._anchors.pd.sum(axis=1)
        nearest = np.searchsorted((totals[1:] + totals[:-1]) / 2, conditions.pd.sum(axis=1))
        stepped, final = self._steps(conditions, self._iterates, nearest, self._gaps)
        with np.errstate(all="ignore"):
            return Estimate(
                take(self._anchors, nearest),
                take(self._optima, nearest),
                take(self._unmoved, nearest),
                _stage(stepped),
                _stage(final),
                *self._stiffnesses(stepped),
                np.einsum("ij,ij->i", stepped.out.s, stepped.out.z) / stepped.out.s.shape[1],
            )

    def _steps(
        self, conditions: Conditions, starts: Iterate, start_of: Ints | None, gaps: Floats
    ) -> tuple[Solution, Solution]:
        """Before the last step, and after it."""
        batch, lanes, before = self._full.prepare(conditions, starts, start_of, keep_iterate=True)
        before.status[:] = SOLVED  # so that both are read as they stand
        none = np.empty((len(conditions), 0))
        after = Outputs(*map(np.empty_like, before))._replace(status=before.status, s=none, z=none)
        run_steps(self._full.program, batch, lanes, gaps, KEPT, before, after)
        return (
            Solution(self._full, conditions, batch.inputs, before),
            Solution(self._full, conditions, batch.inputs, after),
        )

    def _stiffnesses(self, at: Solution) -> tuple[Floats, Floats, Floats, Floats]:
        circuit, watched = self._circuit, self._full.program.watched
        ratio = at.out.z / at.out.s
        pair = ratio[:, ::2] + ratio[:, 1::2]
        first, last = watched.thermal_start // 2, watched.angle_start // 2
        thermal = np.zeros((len(pair), len(circuit.network.branches)))
        thermal[:, circuit.branch[watched.thermal_lines]] = pair[:, first:last]
        compliance = at.inputs.span**2 / pair[:, len(circuit) : first] / circuit.base
        p, q, *_ = circuit.equipment.totals(compliance, self._full.pieces)
        return pair[:, circuit.node], thermal, p, q


def _iterate(solution: Solution) -> Iterate:
    return Iterate(solution.out.x, solution.out.s, solution.out.z)


def _stage(solution: Solution) -> Stage:
    operation = solution.operation()
    return Stage(operation.point, operation.loading_pct, solution.by_bus(LP), solution.by_bus(LQ))
