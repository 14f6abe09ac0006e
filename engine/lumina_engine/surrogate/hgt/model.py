"""The whole network: encode, pass messages, then correct the estimate and rate the risk.

A correction is a learned mix of the estimate's own moves. It therefore shrinks as the estimate
converges and scales with the grid, which is what lets it carry over to grids it has never seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from lumina_engine.surrogate.checkpoint import Card, Checkpoint
from lumina_engine.surrogate.hgt.features import (
    EDGE_FEATURES,
    MOVES,
    NODE_FEATURES,
    PROGRESS_FEATURES,
)
from lumina_engine.surrogate.hgt.graph import NODE_TYPES, Graph
from lumina_engine.surrogate.hgt.layer import HgtLayer, layer_shapes
from lumina_engine.surrogate.ops import (
    Array,
    Arrays,
    Ops,
    affine_shapes,
    initial_weights,
    perceptron_shapes,
    prefixed,
    under,
)
from lumina_engine.surrogate.risk.indicators import SIGNALS

# From the graph, the inputs and the nodes' states to their next states.
Layer = Callable[[Graph, Arrays, Arrays], Arrays]
BACKBONES = ("hgt", "gcn", "gat", "gin", "transformer", "rgat", "heterognn", "heat")
LARGEST = {"width": 512, "layers": 16, "heads": 16, "steps": 16}
LAST_LAYERS = ("bus.correct.1", "gen.correct.1", "risk_mlp.1", "risk_mlp.direct", "risk.1")


@dataclass(frozen=True)
class Architecture:
    backbone: str = "hgt"
    width: int = 16
    layers: int = 2
    heads: int = 2
    steps: int = 4  # Newton steps in the estimate

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise ValueError(f"the backbone must be one of {', '.join(BACKBONES)}")
        for name, most in LARGEST.items():
            if type(getattr(self, name)) is not int or not 1 <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be a whole number from 1 to {most}")
        if self.steps < 2:
            raise ValueError("steps must be at least 2")
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of all weights but those of another library's layers."""
        width, summary = self.width, 2 * self.width + PROGRESS_FEATURES
        found: dict[str, tuple[int, ...]] = {}
        for kind in NODE_TYPES:
            found |= perceptron_shapes(f"{kind}.encode", NODE_FEATURES[kind], width, width)
            found |= perceptron_shapes(f"{kind}.correct", width, width, 2 * MOVES)
        for index in range(self.layers):
            found |= perceptron_shapes(f"context{index}", summary, 2 * width, 2 * width)
            if self.backbone == "hgt":
                found |= prefixed(f"layer{index}", layer_shapes(width, self.heads, EDGE_FEATURES))
        found |= perceptron_shapes("risk", summary + SIGNALS, 2 * width, 1)
        found |= perceptron_shapes("risk_mlp", SIGNALS, 2 * width, 1)
        return found | affine_shapes("risk_mlp.direct", SIGNALS, 1)

    def initial_weights(self, seed: int) -> Arrays:
        """Untrained, it corrects nothing and rates every risk alike."""
        return initial_weights(self.shapes(), LAST_LAYERS, seed)

    def untrained(self) -> Checkpoint:
        """The baseline for what learning adds."""
        arrays = prefixed("general", self.initial_weights(0))
        return Checkpoint(Card("An untrained model.", asdict(self), reach=0.0), arrays)


class Model:
    """Its weights are arrays of the library that `ops` stands for. `layers` replaces the HGT's."""

    def __init__(
        self, architecture: Architecture, weights: Arrays, ops: Ops, layers: Sequence[Layer] = ()
    ) -> None:
        self.weights, self.ops = weights, ops
        self._layers = layers or [
            HgtLayer(ops, under(f"layer{index}", weights)) for index in range(architecture.layers)
        ]

    def embed(self, graph: Graph, inputs: Arrays) -> list[Arrays]:
        """The nodes' states after the encoder and after each layer."""
        ops, weights = self.ops, self.weights
        states = [{k: ops.perceptron(weights, f"{k}.encode", inputs[k]) for k in NODE_TYPES}]
        for index, layer in enumerate(self._layers):
            # Dispatch couples the whole grid, farther than a few layers of messages reach.
            context = ops.perceptron(weights, f"context{index}", self.overview(inputs, states[-1]))
            context = context.reshape(2, -1, context.shape[-1])
            x = {kind: states[-1][kind] + context[k] for k, kind in enumerate(NODE_TYPES)}
            states.append(layer(graph, inputs, x))
        return states

    def overview(self, inputs: Arrays, x: Arrays) -> Array:
        means = [x[kind].sum(0)[None] / max(len(x[kind]), 1) for kind in NODE_TYPES]
        return self.ops.concat([*means, inputs["progress"]], 1)

    def correct(self, inputs: Arrays, x: Arrays) -> Arrays:
        """The predicted (va, vm) and (pg, qg), not yet held within their limits."""
        values = {}
        for kind in NODE_TYPES:
            moves = inputs[f"{kind}.moves"]
            mix = self.ops.perceptron(self.weights, f"{kind}.correct", x[kind])
            values[kind] = inputs[f"{kind}.start"] + self.ops.dot(mix.reshape(moves.shape), moves)
        return values

    def risk_mlp(self, signals: Array) -> Array:
        """The logit of the risk, from the whole-grid signals alone."""
        learned = self.ops.perceptron(self.weights, "risk_mlp", signals)
        return (learned + self.ops.affine(self.weights, "risk_mlp.direct", signals))[0, 0]

    def risk_head(self, overview: Array, signals: Array) -> Array:
        """What reading the graph adds to that logit."""
        both = self.ops.concat([overview, signals], 1)
        return self.ops.perceptron(self.weights, "risk", both)[0, 0]


def bounded(ops: Ops, inputs: Arrays, values: Arrays) -> Arrays:
    return {
        kind: ops.clamp(x, inputs[f"{kind}.lower"], inputs[f"{kind}.upper"])
        for kind, x in values.items()
    }


def solution_error(values: Arrays, labels: Arrays) -> Array:
    """Each scenario's MSE(va, vm) + MSE(pg, qg), in per unit and radians."""
    squares = [(values[kind] - labels[kind]) ** 2 for kind in NODE_TYPES]
    return sum(x.sum((0, 1)) / max(2 * len(x), 1) for x in squares)
