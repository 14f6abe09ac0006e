"""From scenarios to predictions. A prediction is never a proof."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lumina_engine.arrays import Bools, Floats, Ints, stack, take
from lumina_engine.grid.fingerprint import grid_fingerprint
from lumina_engine.grid.network import Network
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.results import Flow
from lumina_engine.surrogate.checkpoint import Checkpoint, reading
from lumina_engine.surrogate.features import estimate_of, point_of, scenarios_of
from lumina_engine.surrogate.graph import Graph, hubs
from lumina_engine.surrogate.labels import MARGIN_PCT
from lumina_engine.surrogate.model import Architecture
from lumina_engine.surrogate.ops import Arrays, Ops, under
from lumina_engine.surrogate.registry import ModelRef
from lumina_engine.surrogate.runner import Runner, choose_ops
from lumina_engine.surrogate.setting import Landmarks, Setting, departure, flow_rows
from lumina_engine.surrogate.signals import Signs
from lumina_engine.surrogate.tuning import Tuning

PASS_NODES = 8192  # buses times scenarios in one pass: more would leave the cache
PASSES_A_BATCH = 8
FLAGGED_RISK = 0.5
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
        """`typical`, a few dozen scenarios like those to come, sets where the estimates start."""
        card, arrays, circuit = checkpoint.card, checkpoint.arrays, Circuit(network)
        architecture = Architecture(**card.architecture)
        ops = choose_ops(device, architecture, network) if isinstance(device, str) else device
        graph, self._tuning = Graph(network, ops), None
        self._general = self._tuned = Runner(architecture, under("general", arrays), graph)
        if card.grid == grid_fingerprint(network):
            tuning = Tuning.from_arrays(arrays, network)
            if typical is None or tuning.envelope.holds(typical).mean() > 0.5:
                self._tuning, self._tuned = tuning, Runner(architecture, tuning.weights, graph)
        landmarks = self._tuning.landmarks if self._tuning else Landmarks.find(circuit, typical)
        self.setting = Setting(circuit, landmarks, architecture.steps)
        self._margin_pct, self._reach, self._hubs = margin_pct, card.reach, hubs(network)
        self._pass_rows = pass_rows(network)
        self.batch_rows = PASSES_A_BATCH * self._pass_rows

    def predict(self, conditions: Conditions, intact: Flow | None = None) -> Prediction:
        """With `intact`, each row's power flow before its outage, the rows are outages."""
        return stack([
            self.answer(take(conditions, rows), intact and flow_rows(intact, rows))[1]
            for rows in self.passes(len(conditions))
        ])  # fmt: skip

    def operating_point(self, conditions: Conditions) -> Flow:
        """The predicted set points, closed by a power flow."""
        points = [self.answer(take(conditions, rows))[0] for rows in self.passes(len(conditions))]
        return self.setting.close(conditions, stack(points))

    def passes(self, count: int) -> list[slice]:
        return [slice(first, first + self._pass_rows) for first in range(0, count, self._pass_rows)]

    def answer(
        self, conditions: Conditions, intact: Flow | None = None
    ) -> tuple[Point, Prediction]:
        """For one pass. The point is the model's own, before any power flow."""
        setting = self.setting
        estimate, inputs = setting.read(conditions)
        signs = setting.signs(conditions, self._margin_pct, intact)
        if self._tuning and intact is None:
            familiar = seen = self._tuning.envelope.holds(conditions)
        else:
            familiar = np.zeros(len(conditions), dtype=bool)
            seen = (departure(conditions, estimate) <= self._reach) & setting.is_anchored
        values, logit = self._run(inputs, signs, familiar)
        point = point_of(setting.network, values, estimate.final.point)
        return point, Prediction(
            risk=expit(np.nan_to_num(logit, nan=np.inf)),
            cost=setting.balanced_cost(conditions, point, estimate),
            bus=signs.bus,
            family=signs.family,
            verdict=signs.verdict,
            out_of_range=~seen,
            near_hub=(signs.slack < NEAR_LIMIT) & np.isin(signs.bus, self._hubs),
        )

    def _run(self, inputs: Arrays, signs: Signs, familiar: Bools) -> tuple[Arrays, Floats]:
        values = {kind: np.empty_like(x) for kind, x in estimate_of(inputs).items()}
        logits = np.empty(len(familiar))
        for rows, runner, tuning in (
            (~familiar, self._general, None),
            (familiar, self._tuned, self._tuning),
        ):
            if not rows.any():
                continue
            chosen = scenarios_of(inputs, rows)
            found, overview = runner(chosen)
            logit = runner.risk_logit(overview, signs.signals[..., rows])
            if tuning:
                found = tuning.adapter.refine(chosen, found)
                logit = tuning.calibration.logit(logit, signs.slack[rows])
            logits[rows] = logit
            for kind, x in found.items():
                values[kind][..., slice(None) if rows.all() else rows] = x
        return values, logits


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
