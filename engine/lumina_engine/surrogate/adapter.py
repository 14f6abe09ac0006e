"""A low-rank path, learned for one grid, from the whole prediction to a correction of all of it.

What the HGT leaves is mostly a few patterns, each the grid's answer to one limit that begins or
ceases to bind. A small perceptron reads how much of each pattern to add.
"""

from dataclasses import dataclass

import numpy as np

from lumina_engine.grid.network import Network
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.features import LAST_STEP, OVERSHOOT
from lumina_engine.surrogate.graph import NODE_TYPES
from lumina_engine.surrogate.model import bounded
from lumina_engine.surrogate.ops import Array, Arrays, Ops, affine_shapes, perceptron_shapes

VIEWS = ("values", "aim", "step")


@dataclass(frozen=True, eq=False)
class Adapter:
    """Each view has a `centre` and a `basis`. The basis of `values` is also that of the correction."""

    arrays: Arrays

    @classmethod
    def read(cls, arrays: Arrays, network: Network) -> "Adapter":
        size = 2 * (len(network.buses) + len(network.gens))
        ranks = {view: len(arrays[f"{view}.basis"]) for view in VIEWS}
        shapes = code_shapes(sum(ranks.values()), len(arrays["first.bias"]), ranks["values"])
        for view, rank in ranks.items():
            shapes |= {f"{view}.basis": (rank, size), f"{view}.centre": (size, 1)}
        return cls(checked(arrays, shapes | {"shift": (size, 1)}))

    def stored(self) -> Arrays:
        halved = {f"{view}.basis" for view in VIEWS} | {"rest.0.weight"}
        return self.arrays | {name: self.arrays[name].astype(np.float16) for name in halved}

    def refine(self, inputs: Arrays, values: Arrays) -> Arrays:
        ops, arrays = Ops(), self.arrays
        amounts = code(ops, arrays, projected(arrays, views(inputs, values)))[0]
        change = arrays["values.basis"].T @ amounts + arrays["shift"]
        parts = np.split(change, [2 * len(values["bus"])])
        refined = {
            kind: values[kind] + part.reshape(values[kind].shape) / _weight(values[kind])
            for kind, part in zip(NODE_TYPES, parts, strict=True)
        }
        return bounded(ops, inputs, refined)


def views(inputs: Arrays, values: Arrays) -> Arrays:
    """The prediction; the same before limits held it; and the estimate's last step."""
    flat = flattened(values)
    overshoot, step = (
        flattened({kind: inputs[f"{kind}.moves"][:, :, move] for kind in NODE_TYPES})
        for move in (OVERSHOOT, LAST_STEP)
    )
    return {"values": flat, "aim": flat + overshoot, "step": step}


def flattened(values: Arrays) -> Array:
    """[variable, scenario], scaled so that a column's squared length is its solution error."""
    parts = [values[kind] for kind in NODE_TYPES]
    return np.concatenate([x.reshape(-1, x.shape[-1]) * _weight(x) for x in parts])


def projected(arrays: Arrays, seen: Arrays) -> Array:
    parts = [arrays[f"{view}.basis"] @ (seen[view] - arrays[f"{view}.centre"]) for view in VIEWS]
    return np.concatenate(parts)[None]


def code(ops: Ops, weights: Arrays, x: Array) -> Array:
    hidden = ops.relu(ops.affine(weights, "first", x))
    return ops.perceptron(weights, "rest", hidden) + ops.affine(weights, "direct", x)


def code_shapes(inputs: int, hidden: int, rank: int) -> dict[str, tuple[int, ...]]:
    return (
        affine_shapes("first", inputs, hidden)
        | perceptron_shapes("rest", hidden, hidden, rank)
        | affine_shapes("direct", inputs, rank)
    )


def _weight(x: Array) -> float:
    return float(max(2 * len(x), 1) ** -0.5)
