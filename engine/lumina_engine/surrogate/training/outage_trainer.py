"""Gradient steps for the outage network, on examples that stay on the device."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from lumina_engine.surrogate.ops import Array, Arrays, prefixed, under
from lumina_engine.surrogate.outages.features import INDICES
from lumina_engine.surrogate.outages.model import (
    ENDS,
    LIMITS,
    PARTS,
    OutageArchitecture,
    OutageModel,
    Outputs,
)
from lumina_engine.surrogate.torch_ops import TorchOps, in_bf16
from lumina_engine.surrogate.training.optimiser import Optimiser

# Of whether the outage is flagged, the changes, the limits, no power flow, the worst limit,
# and the need to shed.
LOSS_WEIGHTS = 1.0, 0.1, 0.25, 0.5, 0.15, 1.0
GPU_SHARE = 0.4  # of its free memory, for the examples
GRAPH_PARTS = "bus.", "gen.", "layer", "mix", *ENDS
LEAST_ODDS = 0.02  # of drawing an outage that the model is sure of, beside one in doubt
OUTAGES_EACH = 48, 1024  # that a step takes of each example: on a CPU, and on a GPU
MEMORY_SPEED = 30  # times the heads' learning rate: each bus is in few of a step's outages


class OutageTrainer:
    """Trains the whole network."""

    def __init__(
        self,
        architecture: OutageArchitecture,
        weights: Arrays,
        ops: TorchOps,
        learning_rate: float,
        memory_gb: float = 1.0,
    ) -> None:
        self._architecture, self._ops, self._rng = architecture, ops, np.random.default_rng(0)
        self._weights = {name: x.clone() for name, x in ops.load(weights).items()}
        self.optimiser = Optimiser(
            [self._weights[name].requires_grad_() for name in self._trained()], learning_rate, 0.05
        )
        self.examples: deque[Arrays] = deque()
        self.labelled = 0  # outages
        self._bytes_left = memory_gb * 1e9
        self._bf16 = ops.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        if ops.device.type == "cuda":
            self._bytes_left = GPU_SHARE * torch.cuda.mem_get_info(ops.device)[0]

    def add(self, example: Arrays) -> None:
        """The oldest give way once the memory allowed is full."""
        on_device = {name: torch.as_tensor(x).to(self._ops.device) for name, x in example.items()}
        self.examples.append(self._kept(on_device))
        self.labelled += len(example["outage"])
        self._bytes_left -= _size(self.examples[-1])
        while self._bytes_left < 0 and len(self.examples) > 1:
            self._bytes_left += _size(self.examples.popleft())

    def step(self, count: int, done: float) -> Array:
        """On `count` examples drawn at random. Gives the losses, still on the device."""
        chosen = self._rng.integers(len(self.examples), size=count)
        losses = self.losses([self.examples[index] for index in chosen])
        self.optimiser.step(sum(w * x for w, x in zip(LOSS_WEIGHTS, losses, strict=True)), done)
        return torch.stack(losses).detach()

    def losses(self, examples: Sequence[Arrays]) -> list[Array]:
        batch = self._batch(examples)
        model = OutageModel(self._architecture, self._model_weights(), self._ops)
        with in_bf16(self._ops.device, self._bf16):
            heard = under("heard", batch) or model.at_ends(batch, model.embed(batch))
            out = model.rate(batch, heard)
        return _losses(out, batch)

    def arrays(self) -> Arrays:
        return {name: self._ops.unload(w).copy() for name, w in self._model_weights().items()}

    def _trained(self) -> list[str]:
        """The optimiser's saved state goes by their order."""
        return list(self._architecture.shapes())

    def _model_weights(self) -> Arrays:
        return {name: self._weights[name] for name in self._architecture.shapes()}

    def _kept(self, example: Arrays) -> Arrays:
        return example

    def _batch(self, examples: Sequence[Arrays]) -> Arrays:
        return joined(examples)


class HeadTrainer(OutageTrainer):
    """Trains the heads, and with `buses`, the memory of that one grid.

    The HGT layers stay as they are, so each example passes through them only once. A step takes a
    few of its outages, mostly those that the model was in doubt about.
    """

    def __init__(
        self,
        architecture: OutageArchitecture,
        weights: Arrays,
        ops: TorchOps,
        learning_rate: float,
        memory_gb: float = 1.0,
        buses: int = 0,
    ) -> None:
        self._start = OutageModel(architecture, ops.load(weights), ops)
        self._each = OUTAGES_EACH[ops.device.type != "cpu"]
        self._memory = architecture.memory_shapes(buses) if buses else {}
        memory = {name: weights.get(name, np.zeros(shape)) for name, shape in self._memory.items()}
        scaled = {name: x / MEMORY_SPEED for name, x in memory.items()}
        super().__init__(architecture, weights | scaled, ops, learning_rate, memory_gb)

    def _trained(self) -> list[str]:
        heads = (name for name in super()._trained() if not name.startswith(GRAPH_PARTS))
        return [*heads, *self._memory]

    def _model_weights(self) -> Arrays:
        memory = {name: self._weights[name] * MEMORY_SPEED for name in self._memory}
        return super()._model_weights() | memory

    def _kept(self, example: Arrays) -> Arrays:
        """Every array as [outage, its rows, ...]."""
        inputs, start = joined([example]), self._start
        with torch.no_grad():
            heard = start.at_ends(inputs, start.embed(inputs))
            risk = start.rate(inputs, heard).flagged.sigmoid()
        odds = (2 * (risk * (1 - risk)).sqrt() + LEAST_ODDS) * inputs["label.applies"] + 1e-9
        kept = {name: x for name, x in example.items() if name.startswith((*PARTS, "label"))}
        kept |= prefixed("heard", {part: x.half() for part, x in heard.items()}) | {"odds": odds}
        return {name: x.unflatten(0, (len(risk), -1)) for name, x in kept.items()}

    def _batch(self, examples: Sequence[Arrays]) -> Arrays:
        rows = [one["odds"].flatten().multinomial(self._each, True) for one in examples]
        batch = {}
        for name in examples[0]:
            drawn = [one[name].index_select(0, x) for one, x in zip(examples, rows, strict=True)]
            x = torch.cat(drawn).flatten(0, 1)
            batch[name] = x if name in ENDS else x.float()
        return batch


def _losses(out: Outputs, batch: Arrays) -> list[Array]:
    applies, count = batch["label.applies"], len(out.flagged)
    known = batch["label.known"] * applies[:, None]
    off = ((batch["label.change"] - out.change) * (-out.log_spread).exp()).abs()
    worst = torch.where(applies > 0, batch["label.worst"], -1).long()
    return [
        binary_cross_entropy_with_logits(out.flagged, batch["label.flagged"], applies),
        ((out.log_spread + off + 2 * softplus(-off)) * known).sum() / (count * LIMITS),
        LIMITS * binary_cross_entropy_with_logits(out.breaks, batch["label.breaks"], known),
        binary_cross_entropy_with_logits(out.no_flow, batch["label.no_flow"], applies),
        cross_entropy(out.worst, worst, ignore_index=-1, reduction="sum") / count,
        binary_cross_entropy_with_logits(
            out.infeasible, batch["label.infeasible"], batch["label.relieved"]
        ),
    ]


def joined(examples: Sequence[Arrays]) -> Arrays:
    """As one graph, each example's nodes numbered after those before it."""
    batch = {name: torch.cat([one[name] for one in examples]) for name in examples[0]}
    for name, x in batch.items():
        if name not in INDICES:
            batch[name] = x.float()
            continue
        sizes = np.array([[len(one[INDICES[name]]), len(one[name])] for one in examples]).T
        sizes[0] = np.cumsum(sizes[0]) - sizes[0]
        first, count = torch.as_tensor(sizes).to(x.device, non_blocking=x.is_cuda)
        batch[name] = x + first.repeat_interleave(count, output_size=len(x))
    return batch


def _size(example: Arrays) -> int:
    return sum(x.nbytes for x in example.values())
