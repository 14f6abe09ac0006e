"""The model's array operations in torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.surrogate.attention import WIDEST_SCORE
from lumina_engine.surrogate.ops import Array, Arrays, Attention, Ops


def choose_device(name: str) -> torch.device:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present.get(name):
        raise InputError(f"PyTorch finds no {name} device here.", "Use --device cpu or auto.")
    return torch.device(name)


class _Clamp(torch.autograd.Function):
    """A value past a bound can be drawn back, but is never pushed farther out."""

    @staticmethod
    def forward(context: Any, x: Array, lower: Array, upper: Array) -> Array:
        held = x.clamp(lower, upper)
        context.save_for_backward(x - held)
        return held

    @staticmethod
    def backward(context: Any, slope: Array) -> tuple[Array, None, None]:
        return slope * (slope * context.saved_tensors[0] >= 0), None, None


class TorchOps(Ops):
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def load(self, arrays: Arrays) -> Arrays:
        return {
            name: torch.as_tensor(x).to(self.device, torch.float32) for name, x in arrays.items()
        }

    def unload(self, x: Array) -> np.ndarray:
        return np.asarray(x.detach().float().cpu().numpy())

    def linear(self, weight: Array, x: Array) -> Array:
        return torch.bmm(weight.expand(len(x), -1, -1), x)

    def concat(self, parts: Sequence[Array], axis: int) -> Array:
        return torch.cat(list(parts), axis)

    def gatherer(self, index: Ints) -> Callable[[Array], Array]:
        rows = torch.as_tensor(index, device=self.device)
        return lambda x: x.index_select(0, rows)

    def adder(self, index: Ints, size: int) -> Callable[[Array], Array]:
        """A function that sums the rows that have the same index."""
        rows = torch.as_tensor(index, device=self.device)
        return lambda x: x.new_zeros(size, *x.shape[1:]).index_add_(0, rows, x)

    def attention(self, source: Ints, target: Ints) -> Attention:
        at_source, at_target = self.gatherer(source), self.gatherer(target)

        def along(
            sent: Array, of_edge: Array, features: Array, closed: Array, query: Array, heads: int
        ) -> tuple[Array, Array]:
            both, into_target = at_source(sent), self.adder(target, len(query))
            both += self.linear(of_edge, features)
            key, message = both.reshape(len(both), 2, heads, -1, both.shape[-1]).swapaxes(0, 1)
            score = self.dot(at_target(query).reshape(key.shape), key)
            weight = score.clip(-WIDEST_SCORE, WIDEST_SCORE).exp() * closed
            return into_target(message * weight[:, :, None]), into_target(weight)

        return along

    def dot(self, a: Array, b: Array) -> Array:
        return (a * b).sum(2)

    def clamp(self, x: Array, lower: Array, upper: Array) -> Array:
        return _Clamp.apply(x, lower, upper)

    def exp(self, x: Array) -> Array:
        return x.exp()

    def relu(self, x: Array) -> Array:
        return x.relu_()

    def gelu(self, x: Array) -> Array:
        return torch.nn.functional.gelu(x, approximate="tanh")
