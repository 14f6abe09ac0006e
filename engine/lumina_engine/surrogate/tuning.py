"""What fine-tuning adds to a model for one grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import in_service
from lumina_engine.grid.state import Conditions
from lumina_engine.solver.frontier import Planes
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.guide import described
from lumina_engine.surrogate.ops import Arrays, prefixed, under
from lumina_engine.surrogate.setting import Landmarks
from lumina_engine.surrogate.signals import NEAR

LEEWAY = 0.1  # of each range that was seen


@dataclass(frozen=True, eq=False)
class Envelope:
    """The range of each load, of their total and of what each unit offers, on the intact grid."""

    network: Network
    least: Floats
    most: Floats

    @classmethod
    def around(cls, network: Network, seen: Conditions) -> "Envelope":
        measures = described(network, seen)
        return cls(network, measures.min(axis=0), measures.max(axis=0))

    def joined(self, other: "Envelope") -> "Envelope":
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return Envelope(self.network, least, most)

    def holds(self, conditions: Conditions) -> Bools:
        measures = described(self.network, conditions)
        leeway = LEEWAY * (self.most - self.least) + 1e-3 * np.abs(self.most) + 1e-6
        inside = (measures >= self.least - leeway) & (measures <= self.most + leeway)
        intact = in_service(self.network, conditions).branches == self.network.branch_on
        return np.asarray(inside.all(axis=1) & intact.all(axis=1))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Two logistic models on the network's logit and the slack: at a glance, and after a look."""

    coefficients: Floats  # [2, 3]

    @staticmethod
    def terms(logit: Floats, slack: Floats) -> Floats:
        return np.c_[logit, np.clip(slack / NEAR, -10, 10), np.ones(len(logit))]

    def logit(self, logit: Floats, slack: Floats, looked: bool) -> Floats:
        return np.asarray(self.terms(logit, slack) @ self.coefficients[int(looked)])


@dataclass(frozen=True, eq=False)
class Tuning:
    weights: Arrays
    guide: Arrays  # as stored; empty where the anchors are the better start
    landmarks: Landmarks
    envelope: Envelope
    calibration: Calibration

    def to_arrays(self) -> Arrays:
        anchors, planes = vars(self.landmarks.anchors), dict(vars(self.landmarks.planes))
        # A plane's weights are kept in half precision, scaled to make the most of it.
        planes["scale"] = np.abs(np.c_[planes["lp"], planes["lq"]]).max(axis=1, keepdims=True)
        for name in ("lp", "lq"):
            planes[name] = (planes[name] / planes["scale"]).astype(np.float16)
        return {
            **prefixed("tuned", self.weights),
            **prefixed("guide", self.guide),
            **prefixed("anchors", {name: x for name, x in anchors.items() if x is not None}),
            **prefixed("planes", planes),
            "envelope": np.array([self.envelope.least, self.envelope.most], np.float32),
            "calibration": self.calibration.coefficients,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, network: Network) -> "Tuning":
        buses, gens = len(network.buses), len(network.gens)
        anchors, planes = under("anchors", arrays), under("planes", arrays)
        widths = {"pd": buses, "qd": buses, "pmax": gens, "gen_on": gens}
        count = len(planes["offset"])
        shapes: dict[str, Any] = {
            **{f"anchors.{name}": (max(len(anchors["pd"]), 1), widths[name]) for name in anchors},
            **{f"planes.{name}": (count, buses) for name in ("lp", "lq")},
            **{f"planes.{name}": (count,) for name in ("offset", "bus", "family")},
            "planes.scale": (count, 1),
            "envelope": (2, 2 * (buses + gens) + 1),
            "calibration": (2, 3),
        }
        checked({name: arrays[name] for name in shapes}, shapes)
        if not np.isin(planes["bus"], np.arange(-1, buses)).all():
            raise ValueError("a plane names a bus that the case lacks")
        scale = planes.pop("scale")
        planes |= {name: planes[name] * scale for name in ("lp", "lq")}
        return cls(
            under("tuned", arrays),
            under("guide", arrays),
            Landmarks(Conditions(**anchors), Planes(**planes)),
            Envelope(network, *arrays["envelope"]),
            Calibration(arrays["calibration"]),
        )
