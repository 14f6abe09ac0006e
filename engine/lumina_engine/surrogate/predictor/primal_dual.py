"""A low-rank path, learned for one grid, from all of a scenario's loads to a guess at its optimum.

Newton steps soon repair a guess's voltages and dispatch, but are slow to find which limits bind.
So those are predicted: a linear map, corrected by a small MLP, gives the principal components of
the scenario's primal-dual point.
"""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Floats, side_by_side
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.solver.problems.sensitivity import PrimalDualGuess
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.ops import Array, Arrays, Ops, affine_shapes, perceptron_shapes

GAP = 2e-5  # of the points that it learns
PARTS = ("x", "log_ratio")
_HALVED = ("x.basis", "log_ratio.basis", "linear", "rest.0.weight")


@dataclass(frozen=True, eq=False)
class PrimalDualPredictor:
    """Each part of a guess is its `centre` plus some of each row of its `basis`."""

    network: Network
    arrays: Arrays

    @classmethod
    def read(
        cls, network: Network, arrays: Arrays, sizes: tuple[int, int]
    ) -> "PrimalDualPredictor":
        count = scenario_features(network, Conditions.of(network)).shape[1]
        ranks = [len(arrays[f"{part}.basis"]) for part in PARTS]
        shapes = correction_shapes(sum(ranks), len(arrays["first.bias"]))
        for part, rank, size in zip(PARTS, ranks, sizes, strict=True):
            shapes |= {f"{part}.basis": (rank, size), f"{part}.centre": (size,)}
        shapes |= {"middle": (count,), "gain": (count,), "linear": (sum(ranks), count)}
        return cls(network, checked(arrays, shapes | {"offset": (sum(ranks), 1)}))

    def stored(self) -> Arrays:
        return self.arrays | {name: self.arrays[name].astype(np.float16) for name in _HALVED}

    def guess(self, conditions: Conditions) -> PrimalDualGuess:
        arrays, measures = self.arrays, scenario_features(self.network, conditions)
        rough = arrays["linear"] @ standardised(arrays, measures).T + arrays["offset"]
        amounts = np.split(corrected(Ops(), arrays, rough[None])[0], [len(arrays["x.basis"])])
        x, log_ratio = (
            (amount.T @ arrays[f"{part}.basis"] + arrays[f"{part}.centre"]).astype(float)
            for part, amount in zip(PARTS, amounts, strict=True)
        )
        return PrimalDualGuess(x, log_ratio, GAP)


def scenario_features(network: Network, conditions: Conditions) -> Floats:
    """[scenario, measure]: each load, their total, and each unit's capacity and status."""
    capacity = np.minimum(output_limits(network, conditions)[1], 1e9)
    total, running = conditions.pd.sum(axis=1)[:, None], in_service(network, conditions).gens
    return side_by_side([conditions.pd, conditions.qd, total, capacity, running])


def standardised(arrays: Arrays, measures: Floats) -> Array:
    return ((measures - arrays["middle"]) * arrays["gain"]).astype(np.float32)


def corrected(ops: Ops, weights: Arrays, rough: Array) -> Array:
    hidden = ops.relu(ops.affine(weights, "first", rough))
    return rough + ops.perceptron(weights, "rest", hidden)


def correction_shapes(rank: int, hidden: int) -> dict[str, tuple[int, ...]]:
    return affine_shapes("first", rank, hidden) | perceptron_shapes("rest", hidden, hidden, rank)
