"""Runs a model from NumPy arrays to NumPy arrays. On a CPU the HGT never imports torch."""

from lumina_engine.arrays import Floats
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.hgt.model import Architecture, Model, bounded
from lumina_engine.surrogate.ops import Array, Arrays


class Runner:
    def __init__(self, architecture: Architecture, weights: Arrays, graph: Graph) -> None:
        weights, self._graph, self._ops = checked(weights, architecture.shapes()), graph, graph.ops
        if architecture.backbone == "hgt":
            self._model = Model(architecture, self._ops.load(weights), self._ops)
        else:
            from lumina_engine.surrogate.trainable import Trainable

            self._model = Trainable(architecture, weights, self._ops).requires_grad_(False).model()

    def risk_mlp(self, signals: Array) -> Floats:
        with self._ops.turn:
            loaded = self._ops.load({"signals": signals})
            return self._ops.unload(self._model.risk_mlp(**loaded)).astype(float)

    def __call__(self, inputs: Arrays, signals: Array) -> tuple[Arrays, Floats]:
        """The operating points, within their limits, and what to add to the logit of the risk."""
        model, ops = self._model, self._ops
        with ops.turn:
            inputs = ops.load(inputs | {"signals": signals})
            x = model.embed(self._graph, inputs)[-1]
            values = bounded(ops, inputs, model.correct(inputs, x))
            added = ops.unload(model.risk_head(model.overview(inputs, x), inputs["signals"]))
            return {kind: ops.unload(y) for kind, y in values.items()}, added.astype(float)
