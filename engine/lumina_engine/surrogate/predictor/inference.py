"""From scenarios to predictions. A prediction is never a solution.

Every row gets a risk from a small MLP, and a cost from its base point's LMPs. A forward pass
of the HGT refines both and gives an operating point, but on a CPU takes longer than solving a
small case exactly. So a screening uses it only for rows that will not be solved at all.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.model import Network
from lumina_engine.network.physics import branch_ratings, in_service
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.results import Flow
from lumina_engine.surrogate.checkpoint import Checkpoint, reading
from lumina_engine.surrogate.devices import choose_ops
from lumina_engine.surrogate.hgt.features import point_of
from lumina_engine.surrogate.hgt.graph import Graph, hubs
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.labels import MARGIN_PCT
from lumina_engine.surrogate.ops import Ops, under
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext, departure
from lumina_engine.surrogate.predictor.primal_dual import PrimalDualPredictor
from lumina_engine.surrogate.predictor.runner import Runner
from lumina_engine.surrogate.predictor.tuning import Calibration, Tuning
from lumina_engine.surrogate.registry import ModelRef
from lumina_engine.surrogate.risk.indicators import RiskIndicators
from lumina_engine.surrogate.risk.prediction import Prediction

PASS_NODES = 8192  # buses times scenarios in one pass: more would leave the cache
PASSES_A_BATCH = 16
NEAR_LIMIT = 0.005  # of the load


class _Submodel(NamedTuple):
    """The general part of a model, or its part for one grid."""

    runner: Runner
    primal_dual: PrimalDualPredictor | None = None
    calibration: Calibration | None = None

    def calibrated(self, logit: Floats, slack: Floats, with_hgt: bool) -> Floats:
        return self.calibration.logit(logit, slack, with_hgt) if self.calibration else logit


class Predictor:
    """Thread-safe. A tuned model answers what is unlike its training as its general part does."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        network: Network,
        device: Ops | str = "auto",
        margin_pct: float = MARGIN_PCT,
        typical: Conditions | None = None,
    ) -> None:
        """`typical`, scenarios like those to come, set the base points and feasibility cuts."""
        card, arrays, circuit = checkpoint.card, checkpoint.arrays, Circuit(network)
        architecture = Architecture(**card.architecture)
        ops = choose_ops(device, architecture.backbone) if isinstance(device, str) else device
        graph, self._tuning = Graph.of(network, ops), None
        if card.grid == grid_fingerprint(network) and "calibration" in arrays:
            tuning = Tuning.from_arrays(arrays, network)
            if typical is None or tuning.training_range.holds(typical).mean() > 0.5:
                self._tuning = tuning
        precomputed = (
            self._tuning.precomputed if self._tuning else BasePointsAndCuts.find(circuit, typical)
        )
        self.context, self.primal_dual = GridContext(circuit, precomputed, architecture.steps), None
        self._submodels = [_Submodel(Runner(architecture, under("general", arrays), graph))]
        if self._tuning:
            if tuning.primal_dual:
                self.primal_dual = PrimalDualPredictor.read(
                    network, tuning.primal_dual, self.context.sensitivity.guess_sizes
                )
            runner = Runner(architecture, tuning.weights, graph)
            self._submodels.append(_Submodel(runner, self.primal_dual, tuning.calibration))
        self._margin_pct, self._reach, self._hubs = margin_pct, card.reach, hubs(network)
        self.is_tuned, self._pass_rows = self._tuning is not None, pass_rows(network)
        self.batch_rows = PASSES_A_BATCH * self._pass_rows

    def operating_point(self, conditions: Conditions) -> Flow:
        """The predicted set points, closed by a power flow."""
        return self.context.close(conditions, self.answer(conditions)[0])

    def answer(self, conditions: Conditions, use_hgt: bool = True) -> tuple[Point, Prediction]:
        """The point is the model's own, before any power flow; NaN without the HGT."""
        context, count = self.context, len(conditions)
        indicators = context.indicators(conditions, self._margin_pct)
        base_point = context.sensitivity.base_point(conditions)
        if self._tuning:
            familiar = seen = self._tuning.training_range.holds(conditions)
        else:
            familiar = np.zeros(count, dtype=bool)
            seen = (
                departure(conditions, base_point.conditions) <= self._reach
            ) & context.has_base_points
        seen = seen & _as_built(context.network, conditions)
        points, logit = Point.unknown(context.network, count), np.empty(count)
        cost = context.first_order_cost(conditions, base_point)
        for submodel, its in zip(self._submodels, (~familiar, familiar), strict=False):
            risk_mlp = submodel.runner.risk_mlp(indicators.signals)
            logit[its] = submodel.calibrated(risk_mlp, indicators.slack, with_hgt=False)[its]
            read = np.flatnonzero(its & use_hgt)
            for rows in self.passes(read):
                point, cost[rows], added = self._read(submodel, conditions, indicators, rows)
                logit[rows] = submodel.calibrated(
                    risk_mlp[rows] + added, indicators.slack[rows], True
                )
                overwrite(points, rows, point)
        return points, Prediction(
            risk=expit(np.nan_to_num(logit, nan=np.inf)),
            cost=cost,
            bus=indicators.bus,
            family=indicators.family,
            verdict=indicators.verdict,
            out_of_range=~seen,
            near_hub=(indicators.slack < NEAR_LIMIT) & np.isin(indicators.bus, self._hubs),
        )

    def passes(self, rows: Ints) -> list[Ints]:
        return [rows[i : i + self._pass_rows] for i in range(0, len(rows), self._pass_rows)]

    def _read(
        self, submodel: _Submodel, conditions: Conditions, indicators: RiskIndicators, rows: Ints
    ) -> tuple[Point, Floats, Floats]:
        context, conditions = self.context, take(conditions, rows)
        estimate, inputs = context.read(conditions, submodel.primal_dual)
        values, added = submodel.runner(inputs, indicators.signals[..., rows])
        point = point_of(context.network, values, estimate.final.point)
        return point, context.balanced_cost(conditions, point, estimate.final), added


def _as_built(network: Network, conditions: Conditions) -> Bools:
    """The feasibility cuts know nothing of a branch that is out, or derated."""
    same = in_service(network, conditions).branches == network.branch_on
    return np.asarray(
        (same & (branch_ratings(network, conditions) >= network.branches.rate_a)).all(axis=1)
    )


def pass_rows(network: Network) -> int:
    return int(np.clip(PASS_NODES // len(network.buses) // 16, 1, 16)) * 16


def load_predictor(
    model: ModelRef,
    network: Network,
    device: str = "auto",
    margin_pct: float = MARGIN_PCT,
    typical: Conditions | None = None,
) -> Predictor:
    checkpoint = Checkpoint.read(model.path)
    with reading(model.path):
        return Predictor(checkpoint, network, device, margin_pct, typical)
