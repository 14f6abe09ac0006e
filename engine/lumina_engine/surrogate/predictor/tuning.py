"""What fine-tuning adds to a model for one grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions
from lumina_engine.solver.problems.feasibility_cuts import FeasibilityCuts
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.ops import Arrays, prefixed, under
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts
from lumina_engine.surrogate.predictor.primal_dual import scenario_features
from lumina_engine.surrogate.risk.indicators import NEAR

LEEWAY = 0.1  # of each range that was seen


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """The range of each load, of their total and of what each unit offers, on the intact grid."""

    network: Network
    least: Floats
    most: Floats

    @classmethod
    def around(cls, network: Network, seen: Conditions) -> "TrainingRange":
        measures = scenario_features(network, seen)
        return cls(network, measures.min(axis=0), measures.max(axis=0))

    def joined(self, other: "TrainingRange") -> "TrainingRange":
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return TrainingRange(self.network, least, most)

    def holds(self, conditions: Conditions) -> Bools:
        measures = scenario_features(self.network, conditions)
        leeway = LEEWAY * (self.most - self.least) + 1e-3 * np.abs(self.most) + 1e-6
        inside = (measures >= self.least - leeway) & (measures <= self.most + leeway)
        intact = in_service(self.network, conditions).branches == self.network.branch_on
        return np.asarray(inside.all(axis=1) & intact.all(axis=1))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Two logistic models on the network's logit and the slack: of the risk MLP, and of the HGT."""

    coefficients: Floats  # [2, 3]

    @staticmethod
    def terms(logit: Floats, slack: Floats) -> Floats:
        return np.c_[logit, np.clip(slack / NEAR, -10, 10), np.ones(len(logit))]

    def logit(self, logit: Floats, slack: Floats, with_hgt: bool) -> Floats:
        return np.asarray(self.terms(logit, slack) @ self.coefficients[int(with_hgt)])


@dataclass(frozen=True, eq=False)
class Tuning:
    weights: Arrays
    primal_dual: Arrays  # as stored; empty where the base points are the better start
    precomputed: BasePointsAndCuts
    training_range: TrainingRange
    calibration: Calibration

    def to_arrays(self) -> Arrays:
        base_points, cuts = vars(self.precomputed.base_points), dict(vars(self.precomputed.cuts))
        # A cut's weights are kept in half precision, scaled to make the most of it.
        cuts["scale"] = np.abs(np.c_[cuts["lam_p"], cuts["lam_q"]]).max(axis=1, keepdims=True)
        for name in ("lam_p", "lam_q"):
            cuts[name] = (cuts[name] / cuts["scale"]).astype(np.float16)
        return {
            **prefixed("tuned", self.weights),
            **prefixed("primal_dual", self.primal_dual),
            **prefixed(
                "base_points", {name: x for name, x in base_points.items() if x is not None}
            ),
            **prefixed("cuts", cuts),
            "training_range": np.array(
                [self.training_range.least, self.training_range.most], np.float32
            ),
            "calibration": self.calibration.coefficients,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, network: Network) -> "Tuning":
        buses, gens = len(network.buses), len(network.gens)
        base_points, cuts = under("base_points", arrays), under("cuts", arrays)
        widths = {"pd": buses, "qd": buses, "pmax": gens, "gen_on": gens}
        count = len(cuts["offset"])
        shapes: dict[str, Any] = {
            **{
                f"base_points.{name}": (max(len(base_points["pd"]), 1), widths[name])
                for name in base_points
            },
            **{f"cuts.{name}": (count, buses) for name in ("lam_p", "lam_q")},
            **{f"cuts.{name}": (count,) for name in ("offset", "bus", "family")},
            "cuts.scale": (count, 1),
            "training_range": (2, 2 * (buses + gens) + 1),
            "calibration": (2, 3),
        }
        checked({name: arrays[name] for name in shapes}, shapes)
        if not np.isin(cuts["bus"], np.arange(-1, buses)).all():
            raise ValueError("a feasibility cut names a bus that the case lacks")
        scale = cuts.pop("scale")
        cuts["lam_p"], cuts["lam_q"] = cuts["lam_p"] * scale, cuts["lam_q"] * scale
        return cls(
            under("tuned", arrays),
            under("primal_dual", arrays),
            BasePointsAndCuts(Conditions(**base_points), FeasibilityCuts(**cuts)),
            TrainingRange(network, *arrays["training_range"]),
            Calibration(arrays["calibration"]),
        )
