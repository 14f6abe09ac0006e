"""Gradient steps for the outage network, on examples that stay on the device."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from lumina_engine.surrogate.ops import Array, Arrays
from lumina_engine.surrogate.outages.features import INDICES
from lumina_engine.surrogate.outages.model import LIMITS, OutageArchitecture, OutageModel
from lumina_engine.surrogate.torch_ops import TorchOps, in_bf16
from lumina_engine.surrogate.training.optimiser import Optimiser

# Of each loss, beside that of whether the outage is flagged.
CHANGE_WEIGHT, LIMIT_WEIGHT, NO_FLOW_WEIGHT, WORST_WEIGHT = 0.1, 0.25, 0.5, 0.15
MOST_BYTES, GPU_SHARE = 1e9, 0.4  # for the examples: on CUDA, a share of its free memory


class OutageTrainer:
    def __init__(
        self, architecture: OutageArchitecture, weights: Arrays, ops: TorchOps, learning_rate: float
    ) -> None:
        self._architecture, self._ops, self._rng = architecture, ops, np.random.default_rng(0)
        loaded = ops.load(weights)  # the optimiser's saved state goes by their order
        self._weights = {
            name: loaded[name].clone().requires_grad_() for name in architecture.shapes()
        }
        self.optimiser = Optimiser(self._weights.values(), learning_rate, decay=0.05)
        self.examples: deque[Arrays] = deque()
        self.labelled = 0  # outages
        self._bytes_left = MOST_BYTES
        self._bf16 = ops.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        if ops.device.type == "cuda":
            self._bytes_left = GPU_SHARE * torch.cuda.mem_get_info(ops.device)[0]

    def add(self, example: Arrays) -> None:
        """The oldest give way once the memory allowed is full."""
        self.examples.append(
            {name: torch.as_tensor(x).to(self._ops.device) for name, x in example.items()}
        )
        self.labelled += len(example["outage"])
        self._bytes_left -= _size(self.examples[-1])
        while self._bytes_left < 0 and len(self.examples) > 1:
            self._bytes_left += _size(self.examples.popleft())

    def step(self, count: int, done: float) -> Array:
        """On `count` examples drawn at random. Gives the losses, still on the device."""
        chosen = self._rng.integers(len(self.examples), size=count)
        losses = self.losses([self.examples[index] for index in chosen])
        weights = 1.0, CHANGE_WEIGHT, LIMIT_WEIGHT, NO_FLOW_WEIGHT, WORST_WEIGHT
        self.optimiser.step(sum(w * loss for w, loss in zip(weights, losses, strict=True)), done)
        return torch.stack(losses).detach()

    def losses(self, examples: Sequence[Arrays]) -> list[Array]:
        """By outage: of being flagged, the changes, the limits, no power flow, and the worst."""
        batch = joined(examples)
        model = OutageModel(self._architecture, self._weights, self._ops)
        with in_bf16(self._ops.device, self._bf16):
            out = model.rate(batch, model.embed(batch))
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
        ]

    def arrays(self) -> Arrays:
        return {name: self._ops.unload(w).copy() for name, w in self._weights.items()}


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
