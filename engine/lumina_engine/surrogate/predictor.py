"""From scenarios to predictions. A prediction is never a proof.

Every row gets a glance: a risk from whole-grid signals, and a cost from its anchor's prices. A read
of the graph refines both and gives an operating point, but on a CPU takes longer than solving a
small case exactly. So a long run reads only the rows that a glance leaves in doubt.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.grid.fingerprint import grid_fingerprint
from lumina_engine.grid.network import Network
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.results import Flow
from lumina_engine.surrogate.checkpoint import Checkpoint, reading
from lumina_engine.surrogate.features import point_of
from lumina_engine.surrogate.graph import Graph, hubs
from lumina_engine.surrogate.guide import Guide
from lumina_engine.surrogate.labels import MARGIN_PCT
from lumina_engine.surrogate.model import Architecture
from lumina_engine.surrogate.ops import Ops, under
from lumina_engine.surrogate.registry import ModelRef
from lumina_engine.surrogate.runner import Runner, choose_ops
from lumina_engine.surrogate.setting import Landmarks, Setting, departure
from lumina_engine.surrogate.signals import Signs
from lumina_engine.surrogate.tuning import Calibration, Tuning

PASS_NODES = 8192  # buses times scenarios in one pass: more would leave the cache
PASSES_A_BATCH = 16
SURE_LOGIT = 1.5  # a glance at a risk below 18 % or above 82 % stands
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


class _Expert(NamedTuple):
    """The general part of a model, or its part for one grid."""

    runner: Runner
    guide: Guide | None = None
    calibration: Calibration | None = None

    def calibrated(self, logit: Floats, slack: Floats, looked: bool) -> Floats:
        return self.calibration.logit(logit, slack, looked) if self.calibration else logit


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
        ops = choose_ops(device, architecture) if isinstance(device, str) else device
        graph, self._tuning = Graph(network, ops), None
        if card.grid == grid_fingerprint(network):
            tuning = Tuning.from_arrays(arrays, network)
            if typical is None or tuning.envelope.holds(typical).mean() > 0.5:
                self._tuning = tuning
        landmarks = self._tuning.landmarks if self._tuning else Landmarks.find(circuit, typical)
        self.setting, self.guide = Setting(circuit, landmarks, architecture.steps), None
        self._experts = [_Expert(Runner(architecture, under("general", arrays), graph))]
        if self._tuning:
            if tuning.guide:
                self.guide = Guide.read(network, tuning.guide, self.setting.sensitivity.guess_sizes)
            runner = Runner(architecture, tuning.weights, graph)
            self._experts.append(_Expert(runner, self.guide, tuning.calibration))
        self._margin_pct, self._reach, self._hubs = margin_pct, card.reach, hubs(network)
        self.is_tuned, self._pass_rows = self._tuning is not None, pass_rows(network)
        self.batch_rows = PASSES_A_BATCH * self._pass_rows

    def operating_point(self, conditions: Conditions) -> Flow:
        """The predicted set points, closed by a power flow."""
        return self.setting.close(conditions, self.answer(conditions)[0])

    def answer(
        self, conditions: Conditions, intact: Flow | None = None, read_all: bool = True
    ) -> tuple[Point, Prediction]:
        """With `intact`, each row's power flow before its outage, the rows are outages.

        The point is the model's own, before any power flow; NaN in rows that only get a glance.
        """
        setting, count = self.setting, len(conditions)
        signs = setting.signs(conditions, self._margin_pct, intact)
        anchor = setting.sensitivity.anchor(conditions)
        if self._tuning and intact is None:
            familiar = seen = self._tuning.envelope.holds(conditions)
        else:
            familiar = np.zeros(count, dtype=bool)
            seen = (departure(conditions, anchor.conditions) <= self._reach) & setting.is_anchored
        points, logit = Point.unknown(setting.network, count), np.empty(count)
        cost = setting.first_order_cost(conditions, anchor)
        for expert, its in zip(self._experts, (~familiar, familiar), strict=False):
            glance = expert.runner.glance(signs.signals)
            logit[its] = expert.calibrated(glance, signs.slack, looked=False)[its]
            read = np.flatnonzero(its & (read_all | ~(np.abs(logit) > SURE_LOGIT)))
            for rows in self.passes(read):
                point, cost[rows], added = self._read(expert, conditions, signs, rows)
                logit[rows] = expert.calibrated(glance[rows] + added, signs.slack[rows], True)
                overwrite(points, rows, point)
        return points, Prediction(
            risk=expit(np.nan_to_num(logit, nan=np.inf)),
            cost=cost,
            bus=signs.bus,
            family=signs.family,
            verdict=signs.verdict,
            out_of_range=~seen,
            near_hub=(signs.slack < NEAR_LIMIT) & np.isin(signs.bus, self._hubs),
        )

    def passes(self, rows: Ints) -> list[Ints]:
        return [rows[i : i + self._pass_rows] for i in range(0, len(rows), self._pass_rows)]

    def _read(
        self, expert: _Expert, conditions: Conditions, signs: Signs, rows: Ints
    ) -> tuple[Point, Floats, Floats]:
        setting, conditions = self.setting, take(conditions, rows)
        estimate, inputs = setting.read(conditions, expert.guide)
        values, added = expert.runner(inputs, signs.signals[..., rows])
        point = point_of(setting.network, values, estimate.final.point)
        return point, setting.balanced_cost(conditions, point, estimate.final), added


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
