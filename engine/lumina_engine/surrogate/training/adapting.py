"""Fitting an adapter: principal components, then ridge regression, then gradient steps."""

import numpy as np
import torch

from lumina_engine.surrogate.adapter import VIEWS, Adapter, code, code_shapes, projected
from lumina_engine.surrogate.ops import Array, Arrays, Ops
from lumina_engine.surrogate.training.trainer import bf16_is_faster, schedule

MOST_RANK, MOST_BASIS_NUMBERS = 128, 1_250_000
HIDDEN, BATCH, LEARNING_RATE, DECAY = 256, 512, 3e-3, 0.1
RIDGES = 10.0 ** np.arange(-3, 5)
COMPONENT_ROWS, CHECK_ROWS = 6000, 2000


class AdapterFit:
    """`seen` holds the views and the `error` that is left, each as [variable, scenario].

    The last tenth of the scenarios only choose the ridge's strength and the best weights.
    """

    def __init__(self, seen: Arrays, ops: Ops) -> None:
        error, self._ops = seen["error"], ops
        size, count = error.shape
        self._count = count = count - min(max(count // 10, 1), CHECK_ROWS)
        rank = max(min(MOST_RANK, MOST_BASIS_NUMBERS * 2 // (5 * size), size, count // 8), 1)
        self._fixed = fixed = {"shift": error.mean(axis=1, keepdims=True)}
        for view, source, width in zip(
            VIEWS, (error, seen["aim"], seen["step"]), (rank, rank, -(-rank // 2)), strict=True
        ):
            fixed[f"{view}.centre"] = seen[view].mean(axis=1, keepdims=True)
            fixed[f"{view}.basis"] = _components(source[:, : min(count, COMPONENT_ROWS)], width)
        x, wanted = projected(fixed, seen)[0], fixed["values.basis"] @ (error - fixed["shift"])

        # Half way to whitening: the faint directions come up, but their noise does not take over.
        variance, axes = np.linalg.eigh(np.atleast_2d(np.cov(x)))
        top = max(variance[-1], 1e-20)
        self._mix = (2 * axes / (np.maximum(variance, 1e-6 * top) * top) ** 0.25).T
        x = self._mix.astype(np.float32) @ x
        self._ridge = _ridge(x, wanted, count)
        left = wanted - self._ridge.astype(np.float32) @ x
        self._scale = 3 * float(left.std()) + 1e-12
        self._data = ops.load({"x": x.T.copy(), "y": left.T.copy() / self._scale})

        weights = {
            name: np.zeros(shape) for name, shape in code_shapes(len(x), HIDDEN, rank).items()
        }
        for name in ("first.weight", "rest.0.weight"):
            shape = weights[name].shape
            weights[name] = np.random.default_rng(0).normal(0, (3 * shape[1]) ** -0.5, shape)
        self._weights = {name: w.requires_grad_() for name, w in ops.load(weights).items()}
        self._optimiser = torch.optim.AdamW(
            self._weights.values(), betas=(0.9, 0.99), weight_decay=DECAY, fused=True
        )
        self._bf16 = bf16_is_faster(lambda bf16: self._errors(slice(BATCH), bf16).sum())
        self._least, self._best = np.inf, weights
        self.check()

    def step(self, done: float) -> None:
        rows = torch.randint(self._count, (BATCH,), device=self._data["x"].device)
        self._optimiser.zero_grad()
        # The root keeps a few very hard scenarios from ruling the gradient.
        (self._errors(rows, self._bf16) + 1e-3).sqrt().mean().backward()
        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * schedule(done)
        self._optimiser.step()

    @torch.no_grad()
    def check(self) -> None:
        """Keeps the weights if they are the best yet."""
        if (error := float(self._errors(slice(self._count, None), False).mean())) < self._least:
            self._least = error
            self._best = {name: self._ops.unload(w).copy() for name, w in self._weights.items()}

    def adapter(self) -> Adapter:
        """With the scalings and the ridge multiplied into the weights."""
        weights = dict(self._best)
        for name in ("rest.1.weight", "rest.1.bias", "direct.weight", "direct.bias"):
            weights[name] = weights[name] * self._scale
        weights["direct.weight"] = (weights["direct.weight"] + self._ridge) @ self._mix
        weights["first.weight"] = weights["first.weight"] @ self._mix
        return Adapter(self._fixed | {name: w.astype(np.float32) for name, w in weights.items()})

    def _errors(self, rows: Array, bf16: bool) -> Array:
        x, y = self._data["x"][rows], self._data["y"][rows]
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bf16):
            amounts = code(self._ops, self._weights, x.T[None])[0]
        return (amounts.float() - y.T).square().sum(0)


def _components(x: Array, rank: int) -> Array:
    """Rounded to the half precision in which they are stored."""
    centred = torch.as_tensor(x - x.mean(axis=1, keepdims=True))
    axes = torch.svd_lowrank(centred, q=min(rank + 8, *x.shape), niter=2)[0]
    return axes[:, :rank].T.half().float().numpy()


def _ridge(x: Array, y: Array, count: int) -> Array:
    known, later = x[:, :count].astype(float), x[:, count:]
    gram, moment = known @ known.T, known @ y[:, :count].T
    fits = [np.linalg.solve(gram + strength * np.eye(len(x)), moment).T for strength in RIDGES]
    return min([*fits, 0 * moment.T], key=lambda fit: np.square(fit @ later - y[:, count:]).sum())
