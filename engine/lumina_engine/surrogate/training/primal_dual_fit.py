"""Fitting a primal-dual predictor: principal components, ridge regression, then gradient steps."""

import numpy as np
import torch

from lumina_engine.arrays import Floats
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.solver.problems.sensitivity import PrimalDualGuess
from lumina_engine.surrogate.ops import Array, Ops
from lumina_engine.surrogate.predictor.primal_dual import (
    PARTS,
    PrimalDualPredictor,
    corrected,
    correction_shapes,
    scenario_features,
    standardised,
)
from lumina_engine.surrogate.torch_ops import in_bf16
from lumina_engine.surrogate.training.optimiser import Optimiser
from lumina_engine.surrogate.training.ridge import ridge
from lumina_engine.surrogate.training.trainer import bf16_is_faster

MOST_RANK = {"x": 48, "log_ratio": 160}
MOST_NUMBERS = 1_400_000  # in the bases and the linear map: it bounds the file's size
HIDDEN, BATCH, LEARNING_RATE, DECAY = 384, 512, 4e-3, 0.05
CHECK_ROWS, CHECK_EVERY = 1000, 50


class Examples:
    """Scenarios with their best guesses, kept small: the first ones fix the patterns."""

    def __init__(self, network: Network, conditions: Conditions, guess: PrimalDualGuess) -> None:
        self.network, measures = network, scenario_features(network, conditions)
        spread, middle = measures.std(axis=0), measures.mean(axis=0)
        varies = spread > 1e-6 * (np.abs(middle) + 1)
        self.fixed = {"middle": middle, "gain": varies / (spread + 1e-30)}
        numbers = sum(
            MOST_RANK[part] * (getattr(guess, part).shape[1] + len(middle)) for part in PARTS
        )
        for part in PARTS:
            values = getattr(guess, part)
            rank = min(MOST_RANK[part] * min(MOST_NUMBERS / numbers, 1), *values.shape)
            self.fixed[f"{part}.centre"] = centre = values.mean(axis=0)
            self.fixed[f"{part}.basis"] = _components(values - centre, max(int(rank), 1))
        self.fixed = {name: x.astype(np.float32) for name, x in self.fixed.items()}
        self.varies = varies
        self.parts = [self.coded(conditions, guess)]

    def __len__(self) -> int:
        return sum(len(inputs) for inputs, _ in self.parts)

    def coded(self, conditions: Conditions, guess: PrimalDualGuess) -> tuple[Array, Array]:
        """The measures that vary, and how much there is of each pattern."""
        fixed, amounts = self.fixed, []
        for part in PARTS:
            centred = getattr(guess, part).astype(np.float32) - fixed[f"{part}.centre"]
            amounts.append(centred @ fixed[f"{part}.basis"].T)
        inputs = standardised(fixed, scenario_features(self.network, conditions))[:, self.varies]
        return inputs.clip(-1e3, 1e3).astype(np.float16), np.hstack(amounts)


class PrimalDualFit:
    """The last tenth of the examples only choose the ridge's strength and the best weights."""

    def __init__(self, examples: Examples, ops: Ops) -> None:
        inputs, amounts = map(np.concatenate, zip(*examples.parts, strict=True))
        self._network, self._ops, self._fixed = examples.network, ops, dict(examples.fixed)
        self._count = len(inputs) - min(max(len(inputs) // 10, 1), CHECK_ROWS)
        inputs = inputs.astype(np.float32)
        slopes, offset = ridge(inputs, amounts, self._count)
        slopes = slopes.astype(np.float16).astype(np.float32)  # as they are stored
        linear = np.zeros((len(offset), len(examples.varies)), np.float32)
        linear[:, examples.varies] = slopes.T
        self._fixed |= {"linear": linear, "offset": offset[:, None]}

        # Half way to whitening: faint patterns come up, but their noise does not take over.
        rough = inputs @ slopes + offset
        spread, left = rough.std(axis=0) + 1e-9, amounts - rough
        self._gain = 1 / np.sqrt(spread * np.sqrt(np.mean(spread**2)))
        self._scale = float(left.std()) + 1e-9
        self._data = ops.load({"rough": rough * self._gain, "left": left / self._scale})

        weights = {
            name: np.zeros(shape) for name, shape in correction_shapes(len(offset), HIDDEN).items()
        }
        for name in ("first.weight", "rest.0.weight"):
            shape = weights[name].shape
            weights[name] = np.random.default_rng(0).normal(0, shape[1] ** -0.5, shape)
        self._weights = {name: w.requires_grad_() for name, w in ops.load(weights).items()}
        self._optimiser = Optimiser(self._weights.values(), LEARNING_RATE, DECAY)
        self._bf16 = bf16_is_faster(lambda bf16: self._error(slice(BATCH), bf16))
        self._least, self._best = np.inf, weights
        self._steps = 0
        self._check()

    def step(self, done: float) -> None:
        rows = torch.randint(self._count, (BATCH,), device=self._data["left"].device)
        self._optimiser.step(self._error(rows, self._bf16), done)
        self._steps += 1
        if self._steps % CHECK_EVERY == 0:
            self._check()

    @torch.no_grad()
    def _check(self) -> None:
        """Keeps the weights if they are the best yet."""
        if (error := float(self._error(slice(self._count, None), False))) < self._least:
            self._least = error
            self._best = {name: self._ops.unload(w).copy() for name, w in self._weights.items()}

    def primal_dual(self) -> PrimalDualPredictor:
        """With the scalings multiplied into the weights."""
        weights = dict(self._best)
        weights["first.weight"] = weights["first.weight"] * self._gain
        for name in ("rest.1.weight", "rest.1.bias"):
            weights[name] = weights[name] * self._scale
        weights = {name: w.astype(np.float32) for name, w in weights.items()}
        return PrimalDualPredictor(self._network, self._fixed | weights)

    def _error(self, rows: Array, bf16: bool) -> Array:
        rough, left = self._data["rough"][rows].T[None], self._data["left"][rows].T
        with in_bf16(rough.device, bf16):
            found = corrected(self._ops, self._weights, rough)
        # The root keeps a few very hard scenarios from ruling the fit.
        return (((found - rough)[0] - left).square().mean(0) + 0.01).sqrt().mean()


def _components(centred: Floats, rank: int) -> Array:
    """Rounded to the half precision in which they are stored."""
    rows = torch.as_tensor(centred, dtype=torch.float32)
    axes = torch.svd_lowrank(rows, q=min(rank + 8, *rows.shape), niter=2)[2]
    return axes[:, :rank].T.half().float().numpy()
