"""AdamW with a schedule and clipped gradients, on any device."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import distributed

from lumina_engine.surrogate.ops import Array, Arrays, under

WARM_UP = 0.03  # of the run


class Optimiser:
    def __init__(
        self, parameters: Iterable[Array], learning_rate: float, decay: float = 0.01
    ) -> None:
        self._parameters, self._learning_rate = list(parameters), learning_rate
        fused = self._parameters[0].device.type in ("cpu", "cuda")
        self._adam = torch.optim.AdamW(
            self._parameters, betas=(0.9, 0.99), weight_decay=decay, fused=fused
        )

    def step(self, loss: Array, done: float, across_ranks: bool = False) -> None:
        """One update, `done` of the way through the run. A gradient that overflows is skipped."""
        self._adam.zero_grad()
        loss.backward()
        if across_ranks and distributed.is_available() and distributed.is_initialized():
            self._average_gradients()
        if torch.nn.utils.clip_grad_norm_(self._parameters, 1.0).isfinite():
            self._adam.param_groups[0]["lr"] = self._learning_rate * schedule(done)
            self._adam.step()

    def state(self) -> Arrays:
        return {
            f"{index}.{name}": x.cpu().numpy()
            for index, moments in self._adam.state_dict()["state"].items()
            for name, x in moments.items()
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        saved = self._adam.state_dict()
        for index in saved["param_groups"][0]["params"]:
            if moments := {name: torch.tensor(x) for name, x in under(str(index), arrays).items()}:
                saved["state"][index] = moments | {"step": moments["step"].reshape(())}
        self._adam.load_state_dict(saved)

    def _average_gradients(self) -> None:
        """By hand, because a rank whose grid has no transformers leaves those weights unused."""
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        flat = torch.cat([grad.flatten() for grad in grads])
        distributed.all_reduce(flat)
        flat /= distributed.get_world_size()
        for parameter, grad in zip(
            self._parameters, flat.split([g.numel() for g in grads]), strict=True
        ):
            parameter.grad = grad.view_as(parameter)


def schedule(done: float) -> float:
    """A share of the learning rate: it rises briefly, then falls in a straight line."""
    return max(min((done + 1e-3) / WARM_UP, 1 - done), 0.005)
