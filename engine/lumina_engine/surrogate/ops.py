"""The few array operations that the model is written in, and their NumPy form.

The model is defined once. Training runs it on torch tensors; screening on a CPU runs it on NumPy
arrays, which saves importing torch. Arrays are [node or edge, channel, scenario].
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.surrogate.attention import attend

Array: TypeAlias = Any
Arrays = dict[str, Array]
Attention = Callable[..., tuple[Array, Array]]


class Ops:
    """NumPy's. `training.torch_ops` has torch's."""

    def load(self, arrays: Arrays) -> Arrays:
        """From NumPy arrays."""
        return arrays

    def unload(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def linear(self, weight: Array, x: Array) -> Array:
        return weight @ x

    def concat(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis)

    def attention(self, source: Ints, target: Ints) -> Attention:
        """Along these edges. It takes the other arguments of `attention.attend`."""

        def along(
            sent: Array, of_edge: Array, features: Array, closed: Array, query: Array, heads: int
        ) -> tuple[Array, Array]:
            each = (np.broadcast_to(x, (*x.shape[:2], query.shape[2])) for x in (features, closed))
            arrays = (np.require(x, np.float32, ["C", "W"]) for x in (sent, of_edge, *each, query))
            return attend(source, target, *arrays, heads)

        return along

    def dot(self, a: Array, b: Array) -> Array:
        """[n, group, item, scenario] twice, to [n, group, scenario]."""
        return np.einsum("ngis,ngis->ngs", a, b)

    def clamp(self, x: Array, lower: Array, upper: Array) -> Array:
        return np.minimum(np.maximum(x, lower), upper)

    def exp(self, x: Array) -> Array:
        return np.exp(x)

    def relu(self, x: Array) -> Array:
        return np.maximum(x, 0, out=x)

    def gelu(self, x: Array) -> Array:
        """The tanh form."""
        y = x * x
        y *= 0.044715 * 0.7978845608
        y += 0.7978845608
        y *= x
        np.tanh(y, out=y)
        y += 1
        y *= x
        y *= 0.5
        return y

    def affine(self, weights: Arrays, name: str, x: Array) -> Array:
        y = self.linear(weights[f"{name}.weight"], x)
        y += weights[f"{name}.bias"]
        return y

    def perceptron(self, weights: Arrays, name: str, x: Array) -> Array:
        return self.affine(weights, f"{name}.1", self.relu(self.affine(weights, f"{name}.0", x)))


def affine_shapes(name: str, inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs, 1)}


def perceptron_shapes(
    name: str, inputs: int, hidden: int, outputs: int
) -> dict[str, tuple[int, ...]]:
    return affine_shapes(f"{name}.0", inputs, hidden) | affine_shapes(f"{name}.1", hidden, outputs)


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix.`, without it."""
    start = f"{prefix}."
    return {key.removeprefix(start): x for key, x in arrays.items() if key.startswith(start)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{key}": x for key, x in arrays.items()}
