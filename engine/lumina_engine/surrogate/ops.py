"""The few array operations that the model is written in, and their NumPy form.

The model is defined once. Training runs it on torch tensors; screening on a CPU runs it on NumPy
arrays, which saves importing torch. Arrays are [node or edge, channel, scenario].
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.surrogate.attention import attend, attend_once

Array: TypeAlias = Any
Arrays = dict[str, Array]
Attention = Callable[..., tuple[Array, Array]]


class Ops:
    """NumPy's. `torch_ops` has torch's."""

    turn: AbstractContextManager[Any] = nullcontext()  # for a device that serves one thread at once

    def load(self, arrays: Arrays) -> Arrays:
        """From NumPy arrays."""
        return arrays

    def indices(self, rows: Ints) -> Array:
        return rows

    def unload(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def linear(self, weight: Array, x: Array) -> Array:
        return (x[..., 0] @ weight.T)[..., None] if x.shape[-1] == 1 else weight @ x

    def gather(self, x: Array, rows: Array) -> Array:
        return x.take(rows, axis=0)

    def largest(self, x: Array, axis: int) -> Array:
        return x.max(axis)

    def exact(self, x: Array) -> Array:
        """In single precision, where training keeps the hidden layers in less."""
        return x

    def concat(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis)

    def attention(self, source: Ints, target: Ints) -> Attention:
        """Along these edges. It takes the other arguments of `attention.attend`."""

        def along(
            sent: Array, of_edge: Array, features: Array, closed: Array, query: Array, heads: int
        ) -> tuple[Array, Array]:
            if query.shape[2] == 1:
                flat = (x[..., 0] for x in (sent, self.linear(of_edge, features), closed, query))
                arrays = (np.require(x, np.float32, ["C", "W"]) for x in flat)
                total, mass = attend_once(source, target, *arrays, heads)
                return total[..., None], mass[..., None]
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


def initial_weights(
    shapes: dict[str, tuple[int, ...]], last_layers: tuple[str, ...], seed: int
) -> Arrays:
    """The last layers start at zero, so that an untrained network corrects nothing."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        if name.endswith((".bias", ".gate")) or name.startswith(last_layers):
            values = np.zeros(shape)
        elif name.endswith(".prior"):
            values = np.ones(shape)
        else:
            values = rng.normal(0, shape[-1] ** -0.5, shape)
        weights[name] = values.astype(np.float32)
    return weights


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix.`, without it."""
    start = f"{prefix}."
    return {key.removeprefix(start): x for key, x in arrays.items() if key.startswith(start)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{key}": x for key, x in arrays.items()}
