"""The model's array operations in torch."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any

import numpy as np
import torch

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.surrogate.attention import WIDEST_SCORE
from lumina_engine.surrogate.ops import Array, Arrays, Attention, Ops

_MPS_TURN = Lock()


def choose_device(name: str, backbone: str = "hgt") -> torch.device:
    """`auto` takes the first of CUDA, MPS and the CPU that works, and says why if one does not."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available() and backbone != "heat",  # MPS lacks one of its ops
        "cpu": True,
    }
    if name != "auto" and not present.get(name):
        remedy = "Use --device cpu or auto."
        if name == "cuda" and torch.version.cuda is None:
            remedy += (
                " This PyTorch is built without CUDA: pytorch.org/get-started has one with it."
            )
        raise InputError(f"PyTorch finds no {name} device here that runs this model.", remedy)
    for kind in [kind for kind in ("cuda", "mps") if present[kind] and name in (kind, "auto")]:
        try:
            trial = torch.ones(8, 8, device=kind)
            float((trial @ trial).sum())
            return torch.device(kind)
        except RuntimeError as error:
            failure = f"The GPU failed ({first_line(error)})"
            if name != "auto":
                raise InputError(f"{failure}.", "Use --device cpu.") from error
            warnings.warn(f"{failure}, so the CPU is used.", GpuWarning, stacklevel=2)
    return torch.device("cpu")


def in_bf16(device: torch.device, wanted: bool) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16) if wanted else nullcontext()


def first_line(error: Exception) -> str:
    """CUDA gives the cause first, and then lines of advice on debugging."""
    return str(error).strip().partition("\n")[0][:200].rstrip(".")


class GpuWarning(UserWarning):
    pass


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
        if device.type == "mps":
            self.turn = _MPS_TURN

    def load(self, arrays: Arrays) -> Arrays:
        return {
            name: torch.as_tensor(x).to(self.device, torch.float32) for name, x in arrays.items()
        }

    def indices(self, rows: Ints) -> Array:
        return torch.as_tensor(rows, device=self.device)

    def unload(self, x: Array) -> np.ndarray:
        return np.asarray(x.detach().float().cpu().numpy())

    def linear(self, weight: Array, x: Array) -> Array:
        if x.shape[-1] == 1:
            return (x.squeeze(-1) @ weight.T).unsqueeze(-1)
        return torch.bmm(weight.expand(len(x), -1, -1), x)

    def affine(self, weights: Arrays, name: str, x: Array) -> Array:
        if x.shape[-1] > 1:
            return super().affine(weights, name, x)
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return torch.nn.functional.linear(x.squeeze(-1), weight, bias.squeeze(-1)).unsqueeze(-1)

    def gather(self, x: Array, rows: Array) -> Array:
        return x.index_select(0, rows)

    def largest(self, x: Array, axis: int) -> Array:
        return x.max(axis).values

    def exact(self, x: Array) -> Array:
        return x.float()

    def concat(self, parts: Sequence[Array], axis: int) -> Array:
        return torch.cat(list(parts), axis)

    def gatherer(self, index: Ints) -> Callable[[Array], Array]:
        rows = self.indices(index)
        return lambda x: x.index_select(0, rows)

    def adder(self, index: Ints, size: int) -> Callable[[Array], Array]:
        """A function that sums the rows that have the same index."""
        rows = self.indices(index)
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
