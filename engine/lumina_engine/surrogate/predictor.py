"""From scenarios to predictions. A prediction is never a proof."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lumina_engine.arrays import Bools, Floats, Ints, stack, take
from lumina_engine.grid.fingerprint import grid_fingerprint
from lumina_engine.grid.network import Network
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.results import Flow
from lumina_engine.solver.sensitivity import Estimate
from lumina_engine.surrogate.checkpoint import Checkpoint, reading
from lumina_engine.surrogate.devices import choose_ops, load_model
from lumina_engine.surrogate.features import point_of, scenarios_of
from lumina_engine.surrogate.graph import Graph, hubs
from lumina_engine.surrogate.model import Architecture, Model, bounded
from lumina_engine.surrogate.ops import Array, Arrays, Ops, under
from lumina_engine.surrogate.registry import ModelRef
from lumina_engine.surrogate.setting import Landmarks, Setting, departure, flow_rows
from lumina_engine.surrogate.tuning import Tuning

__all__ = ["Prediction", "Predictor", "flow_rows", "load_predictor"]

PASS_NODES = 8192  # buses times scenarios in one pass: more would leave the cache
PASSES_A_BATCH = 8
NEAR_LIMIT = 0.005  # of the load


@dataclass(frozen=True, eq=False)
class Prediction:
    risk: Floats  # the probability of being flagged
    cost: Floats
    bus: Ints  # where trouble would show; -1 for nowhere in particular
    family: Ints
    verdict: Ints  # the likeliest, if it is flagged
    out_of_range: Bools  # unlike what the model has seen
    near_hub: Bools  # near a limit at a bus of high degree


class Guess(NamedTuple):
    """The model's answer before any power flow."""

    point: Point
    estimate: Estimate
    inputs: Arrays
    overview: Array
    familiar: Bools  # the scenarios that the tuned part answered


class Predictor:
    """Thread-safe. A tuned model answers what is unlike its training as its general part does."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        network: Network,
        ops: Ops | str = "auto",
        margin_pct: float = 3.0,
        typical: Conditions | None = None,
    ) -> None:
        """`typical`, a few dozen scenarios like those to come, sets where the estimates start."""
        card, arrays, circuit = checkpoint.card, checkpoint.arrays, Circuit(network)
        architecture = Architecture(**card.architecture)
        if isinstance(ops, str):
            ops = choose_ops(ops, architecture, len(network.buses))
        self.network, self.margin_pct, self._reach = network, margin_pct, card.reach
        self._general = load_model(architecture, under("general", arrays), ops)
        self._tuning = None
        if card.grid == grid_fingerprint(network):
            self._tuning = Tuning.from_arrays(arrays, network)
            self._tuned = load_model(architecture, self._tuning.weights, ops)
        if self._tuning and (typical is None or self._tuning.envelope.holds(typical).mean() > 0.5):
            landmarks = self._tuning.landmarks
        else:
            self._tuning, landmarks = None, Landmarks.find(circuit, typical)
        self._is_tuned = card.grid == grid_fingerprint(network)
        self.setting = Setting(circuit, landmarks, architecture.steps)
        self._graph, self._hubs = Graph(network, ops), hubs(network)
        self.pass_rows = pass_rows(network)
        self.batch_rows = PASSES_A_BATCH * self.pass_rows

    def predict(self, conditions: Conditions, intact: Flow | None = None) -> Prediction:
        """With `intact`, each row's power flow before its outage, the rows are outages."""
        return stack([
            self._predict(take(conditions, rows), intact and flow_rows(intact, rows))
            for rows in self.passes(len(conditions))
        ])  # fmt: skip

    def operating_point(self, conditions: Conditions) -> Flow:
        """The predicted set points, closed by a power flow."""
        points = [self.guess(take(conditions, rows)).point for rows in self.passes(len(conditions))]
        return self.setting.close(conditions, stack(points))

    def passes(self, count: int) -> list[slice]:
        return [slice(first, first + self.pass_rows) for first in range(0, count, self.pass_rows)]

    def guess(self, conditions: Conditions) -> Guess:
        estimate, inputs = self.setting.read(conditions)
        familiar = np.zeros(len(conditions), dtype=bool)
        if self._tuning:
            familiar = self._tuning.envelope.holds(conditions)
        values, overview = self._run(self._tuned if familiar.all() else self._general, inputs)
        if self._tuning and familiar.any():
            some = scenarios_of(inputs, familiar)
            tuned = scenarios_of(values, familiar)
            if not familiar.all():
                tuned, overview[..., familiar] = self._run(self._tuned, some)
            for kind, x in self._tuning.adapter.refine(some, tuned).items():
                values[kind][..., familiar] = x
        point = point_of(self.network, bounded(Ops(), inputs, values), estimate.final.point)
        return Guess(point, estimate, inputs, overview, familiar)

    def _run(self, model: Model, inputs: Arrays) -> tuple[Arrays, Array]:
        ops, inputs = model.ops, model.ops.load(inputs)
        x = model.embed(self._graph, inputs)[-1]
        values = {kind: ops.unload(y) for kind, y in model.correct(inputs, x).items()}
        return values, ops.unload(model.overview(inputs, x))

    def _predict(self, conditions: Conditions, intact: Flow | None) -> Prediction:
        guess, setting = self.guess(conditions), self.setting
        signs = setting.signs(conditions, self.margin_pct, intact)
        logit = self._logit(self._general, guess.overview, signs.signals)
        seen = (departure(conditions, guess.estimate) <= self._reach) & setting.is_anchored
        if self._tuning:
            tuned = self._logit(self._tuned, guess.overview, signs.signals)
            tuned = self._tuning.calibration.logit(tuned, signs.slack)
            logit = np.where(guess.familiar, tuned, logit)
        if self._is_tuned and intact is None:
            seen = guess.familiar
        return Prediction(
            risk=expit(np.nan_to_num(logit, nan=np.inf)),
            cost=setting.balanced_cost(conditions, guess.point, guess.estimate),
            bus=signs.bus,
            family=signs.family,
            verdict=signs.verdict,
            out_of_range=~seen,
            near_hub=(signs.slack < NEAR_LIMIT) & np.isin(signs.bus, self._hubs),
        )

    @staticmethod
    def _logit(model: Model, overview: Array, signals: Array) -> Floats:
        loaded = model.ops.load({"overview": overview, "signals": signals})
        return model.ops.unload(model.risk_logit(**loaded)).astype(float)


def pass_rows(network: Network) -> int:
    return int(np.clip(PASS_NODES // len(network.buses) // 16, 1, 16)) * 16


def load_predictor(
    model: ModelRef,
    network: Network,
    device: str = "auto",
    margin_pct: float = 3.0,
    typical: Conditions | None = None,
) -> Predictor:
    checkpoint = Checkpoint.read(model.path)
    with reading(model.path):
        return Predictor(checkpoint, network, device, margin_pct, typical)
