"""Gradient steps on datasets: the loop that pretraining, fine-tuning and the study share."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from lumina_engine.surrogate.hgt.features import estimate_of
from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.hgt.model import Model, solution_error
from lumina_engine.surrogate.ops import Array, Arrays, under
from lumina_engine.surrogate.torch_ops import TorchOps
from lumina_engine.surrogate.trainable import Trainable, run
from lumina_engine.surrogate.training.dataset import GridDataset
from lumina_engine.surrogate.training.objectives import OBJECTIVES, Duals, Objective
from lumina_engine.surrogate.training.optimiser import Optimiser
from lumina_engine.surrogate.training.physics import FAMILIES, Physics

PRECISIONS = ("auto", "fp32", "bf16")
LEAST_ERROR, LEAST_COST_GAP = 1e-6, 1e-5  # the labels are no more exact than this
RISK_WEIGHT = 0.5


@dataclass(frozen=True)
class Method:
    objective: str = "al"
    penalty: float = 0.02
    cost_weight: float = 0.15  # of the cost gap, beside the squared error
    learning_rate: float = 5e-3
    precision: str = "auto"

    def __post_init__(self) -> None:
        for name, allowed in (("objective", OBJECTIVES), ("precision", PRECISIONS)):
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}")
        if not (0 < self.learning_rate <= 1 and 0 < self.penalty <= 1e3):
            raise ValueError("learning_rate must be above 0 and at most 1, and penalty above 0")
        if not 0 <= self.cost_weight <= 1e3:
            raise ValueError("cost_weight must be from 0 to 1000")


class Score(NamedTuple):
    """Means over the scenarios that have an optimum."""

    mse: float
    violation: float  # the sum over families of each one's norm, divided by sqrt(buses)


class DeviceDataset:
    """A dataset on a device, with the sizes that normalise its objective."""

    def __init__(self, dataset: GridDataset, ops: TorchOps) -> None:
        self.dataset, self.ops = dataset, ops
        self.graph, self.physics = Graph.of(dataset.network, ops), Physics(dataset.network, ops)
        errors, gaps, squares = [], [], []
        for batch in map(ops.load, dataset.batches[:16]):
            start, weight = estimate_of(batch), _weight(batch)
            errors.append(float(solution_error(start, under("label", batch)) @ weight))
            gaps.append(float(_cost_gap(batch, start) @ weight))
            residuals = self.physics.residuals(batch, start).values()
            squares.append([float((r.square() @ weight).sum()) / max(len(r), 1) for r in residuals])
        self.error_scale = float(np.mean(errors)) + LEAST_ERROR
        self.gap_scale = float(np.mean(gaps)) + LEAST_COST_GAP
        # Correcting an error upsets the balances by about as much, however well they were met.
        sizes = np.sqrt(np.mean(squares, axis=0) + self.error_scale)
        self.duals = Duals(dict(zip(FAMILIES, sizes.tolist(), strict=True)))

    @torch.no_grad()
    def score(self, trainable: Trainable | None) -> Score:
        """Without a model, that of the estimate."""
        model, batches = trainable and trainable.model(), map(self.ops.load, self.dataset.batches)
        return self.score_of(
            run(model, self.graph, b)[0] if model else estimate_of(b) for b in batches
        )

    def score_of(self, answers: Iterable[Arrays]) -> Score:
        """Of these operating points for its batches."""
        total, count = np.zeros(2), 0.0
        for stored, answer in zip(self.dataset.batches, answers, strict=True):
            batch, values = self.ops.load(stored), self.ops.load(answer)
            residuals = self.physics.residuals(batch, values).values()
            norms = sum(r.square().sum(0).sqrt() for r in residuals) / len(values["bus"]) ** 0.5
            errors = solution_error(values, under("label", batch))
            total += [float(part @ batch["solved"]) for part in (errors, norms)]
            count += float(batch["solved"].sum())
        return Score(*(total / max(count, 1)).tolist())


class Trainer:
    def __init__(self, trainable: Trainable, method: Method) -> None:
        self.trainable, self.method, self.samples = trainable, method, 0
        self.objective = Objective(method.objective, method.penalty)
        self.optimiser = Optimiser(trainable.parameters(), method.learning_rate)
        self.bf16: bool | None = None if method.precision == "auto" else method.precision == "bf16"

    def step(self, batches: list[tuple[DeviceDataset, int]], done: float) -> tuple[float, float]:
        """One update, `done` of the way through the run. Gives the relative MSE and risk loss."""
        if self.bf16 is None:
            graph, batch = (
                batches[0][0].graph,
                self.trainable.ops.load(batches[0][0].dataset.batches[0]),
            )
            self.bf16 = bf16_is_faster(
                lambda bf16: run(self.trainable.model(), graph, batch, bf16)[0]["bus"].sum()
            )
        model = self.trainable.model()
        losses = [self._losses(model, on_device, index) for on_device, index in batches]
        loss, error, risk = torch.stack(losses).mean(0)
        self.optimiser.step(loss, done, across_ranks=True)
        return float(error.detach()), float(risk.detach())

    def state(self) -> Arrays:
        """What a resumed run needs beside the weights."""
        return {"counts": np.array([self.samples, self.objective.penalty])} | self.optimiser.state()

    def restore(self, arrays: Arrays) -> None:
        self.samples, self.objective.penalty = int(arrays["counts"][0]), float(arrays["counts"][1])
        self.optimiser.restore(arrays)

    def _losses(self, model: Model, on_device: DeviceDataset, index: int) -> Array:
        batch = on_device.ops.load(on_device.dataset.batches[index])
        values, logits = run(model, on_device.graph, batch, bool(self.bf16))
        labels, flagged = under("label", batch), batch["flagged"].expand_as(logits)
        # The few scenarios whose estimate is far off would otherwise rule the gradient.
        unlearned = solution_error(estimate_of(batch), labels) / on_device.error_scale
        weight = _weight(batch) * 2 / (1 + unlearned)
        error = solution_error(values, labels) @ weight / on_device.error_scale
        risk = binary_cross_entropy_with_logits(logits, flagged.relu(), (flagged >= 0).float())
        gap = _cost_gap(batch, values) @ weight / on_device.gap_scale
        loss = error + self.method.cost_weight * gap + RISK_WEIGHT * risk
        if self.method.objective != "mse":
            residuals = on_device.physics.residuals(batch, values)
            loss = loss + self.objective.constraint_terms(on_device.duals, residuals, weight)
        self.samples += len(weight)
        return torch.stack([loss, error, risk])


def bf16_is_faster(loss: Callable[[bool], Array]) -> bool:
    """Times a loss and its gradient without BF16 and with it."""
    best = {False: math.inf, True: math.inf}
    for bf16 in (False, True) * 3:
        began = time.perf_counter()
        try:
            (value := loss(bf16)).backward()
        except RuntimeError:
            if not bf16:
                raise
            return False  # this device has no BF16
        float(value.detach())  # waits for the device
        best[bf16] = min(best[bf16], time.perf_counter() - began)
    return best[True] < 0.85 * best[False]


def _cost_gap(batch: Arrays, values: Arrays) -> Array:
    """To first order, as a share of the cost, once a power flow has restored the balance."""
    return (batch["cost_slopes"] * (values["gen"] - batch["label.gen"])[:, 0]).sum(0).abs()


def _weight(batch: Arrays) -> Array:
    return batch["solved"] / batch["solved"].sum().clamp(min=1)
