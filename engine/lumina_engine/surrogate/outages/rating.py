"""Rates every outage of solved scenarios, in one pass over each. A rating is never a solution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, softmax

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.intact_state import IntactState
from lumina_engine.solver.problems.outage_estimate import KINDS, OutageEstimator
from lumina_engine.solver.results import Family
from lumina_engine.surrogate.checkpoint import Checkpoint, checked, reading
from lumina_engine.surrogate.devices import choose_ops
from lumina_engine.surrogate.ops import Arrays, Ops, under
from lumina_engine.surrogate.outages.features import INDICES, RESOLUTION, features
from lumina_engine.surrogate.outages.model import (
    LIMITS,
    WIDEST_LOGIT,
    OutageArchitecture,
    OutageModel,
    Outputs,
)
from lumina_engine.surrogate.registry import ModelRef, foundation_path

FAMILIES = np.array([Family.THERMAL, Family.ANGLE, Family.VOLTAGE, Family.VOLTAGE])[KINDS]
# The odds that the network is much further off than it thinks, and the spread of its error then.
DOUBT, DOUBTED_SPREAD = 0.1, 0.08
# Whether re-dispatch cures an outage does not carry over to a new grid. It is predicted only by a
# model whose tuning tested this many outages for a cure.
FEWEST_RELIEVED = 1000
BLOCK = 256  # outages whose limits stay in a CPU's cache together


@dataclass(frozen=True, eq=False)
class OutageRatings:
    """Scenario by scenario, each one's outages in turn. The limits are those most threatened."""

    applies: Bools  # if not, the rest means nothing, and the row must be solved
    lost_load_mw: Floats  # exact
    risk: Floats  # that a limit breaks, or there is no power flow
    collapse_risk: Floats
    infeasible_risk: Floats  # if it is flagged: that no re-dispatch cures it
    element: Ints  # [outage, limit]: a branch or a bus, by `FAMILIES`; -1 for none
    value: Floats  # [outage, limit]: a loading as a share, an angle in radians, or a voltage
    limit_risk: Floats  # [outage, limit]: that it breaks
    worst: Floats  # [outage, limit]: the chance that it is the worst, if any breaks

    @property
    def family(self) -> Ints:
        return likeliest_family(self.worst)

    def likeliest(self) -> tuple[Ints, Floats]:
        """The element and value of the limit of that family that is likeliest to be the worst."""
        place = np.where(self.family[:, None] == FAMILIES, self.worst, -1).argmax(axis=1)
        row = np.arange(len(place))
        return self.element[row, place], self.value[row, place]


def likeliest_family(worst: Floats) -> Ints:
    families = np.unique(FAMILIES)
    return np.asarray(families[(worst @ (FAMILIES[:, None] == families)).argmax(axis=1)])


class OutageNetwork:
    """From NumPy arrays to NumPy arrays, on any device."""

    def __init__(self, checkpoint: Checkpoint, ops: Ops) -> None:
        self.architecture = OutageArchitecture(**checkpoint.card.outage_architecture or {})
        weights, shapes = under("outages", checkpoint.arrays), self.architecture.shapes()
        if memory := under("memory", weights):
            shapes |= self.architecture.memory_shapes(len(memory["outage"]) or 1)
        made = checkpoint.card.details.get("outages", {})
        self._knows_cures = made.get("relieved", 0) >= FEWEST_RELIEVED
        self.weights = checked(weights, shapes)
        self._model, self._ops = OutageModel(self.architecture, ops.load(self.weights), ops), ops

    @classmethod
    def read(cls, model: ModelRef, ops: Ops) -> "OutageNetwork":
        path = model.path if model.card.outage_architecture else foundation_path()
        checkpoint = Checkpoint.read(path)
        with reading(path):
            return cls(checkpoint, ops)

    def __call__(self, arrays: Arrays) -> Outputs:
        with self._ops.turn:
            out = _doubted(self._in_blocks(arrays), arrays)
        never = np.full_like(out.flagged, -WIDEST_LOGIT)
        return out if self._knows_cures else out._replace(infeasible=never)

    def _in_blocks(self, arrays: Arrays) -> Outputs:
        ops, count, parts = self._ops, len(arrays["outage"]), []
        inputs = {name: ops.indices(arrays[name]) for name in INDICES}
        real = (name for name in arrays if name not in INDICES and not name.startswith("label."))
        inputs |= ops.load({name: np.asarray(arrays[name], np.float32) for name in real})
        at_buses, size = self._model.embed(inputs), BLOCK if type(ops) is Ops else count
        for first in range(0, count, size):
            block = {
                name: x[first * (each := len(x) // count) : (first + size) * each]
                for name, x in inputs.items()
                if name.startswith(("outage", "limit"))
            }
            out = self._model.rate(block, self._model.at_ends(block, at_buses))
            parts.append([ops.unload(x) for x in out])
        return Outputs(*map(np.concatenate, zip(*parts, strict=True)))


def _doubted(out: Outputs, arrays: Arrays) -> Outputs:
    """On a new grid the network can be too sure. So no outage is safe while its own change, or the
    estimate's once amplified, comes near a limit."""
    changes = np.array([out.change, arrays["limit.amplified"]])
    past = np.maximum(changes - arrays["limit.rise"], -changes - arrays["limit.fall"])
    doubt = np.log(DOUBT) + log_expit(past.max(axis=0).max(axis=1) / DOUBTED_SPREAD)
    return out._replace(flagged=np.logaddexp(out.flagged, doubt))


class OutageRater:
    """Thread-safe. `network` has the limits that hold after an outage."""

    def __init__(
        self,
        model: OutageNetwork,
        estimator: OutageEstimator,
        network: Network,
        settings: FlowSettings,
    ) -> None:
        self._model, self._network, self._settings = model, network, settings
        self.estimator = estimator

    def breaks_already(self, conditions: Conditions, point: Point) -> Bools:
        """The intact points that are past a limit, so that nearly every outage is flagged."""
        intact = IntactState(self._network, conditions, point, self._settings, point)
        return np.asarray((np.minimum(intact.rise, intact.fall) < 0).any(axis=1))

    def __call__(
        self, conditions: Conditions, point: Point, set_points: Point | None, which: Ints
    ) -> OutageRatings:
        """Of contingencies that the estimator covers, at these solved intact points."""
        intact = IntactState(self._network, conditions, point, self._settings, set_points)
        estimate = self.estimator.estimate(intact, which)
        out, count = self._model(features(intact, estimate)), len(self._network.branches)
        before = intact.values[np.arange(len(point))[:, None, None], estimate.limit]
        limit, first = estimate.limit.reshape(-1, LIMITS), count * np.minimum(KINDS, 2)
        return OutageRatings(
            applies=estimate.applies.ravel() & np.isfinite(out.flagged),
            lost_load_mw=estimate.lost_load_mw.ravel(),
            risk=expit(out.flagged.astype(float)),
            collapse_risk=expit(out.no_flow),
            infeasible_risk=expit(out.infeasible),
            element=np.where(limit < 0, -1, limit - first),
            value=before.reshape(limit.shape) + np.sinh(out.change.clip(-20, 20)) * RESOLUTION,
            limit_risk=expit(out.breaks),
            worst=softmax(out.worst, axis=1)[:, :LIMITS] * (limit >= 0),
        )


def load_rater(
    model: ModelRef, network: Network, outages: Outages, settings: FlowSettings, device: str
) -> OutageRater:
    rating = OutageNetwork.read(model, choose_ops(device))
    return OutageRater(rating, OutageEstimator(outages), network, settings)
