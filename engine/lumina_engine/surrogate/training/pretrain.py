"""Training on many grids from a recipe. It can be stopped, and carries on where it was.

Under `torchrun` each rank makes its own grids, and gradients are averaged.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from lumina_engine.errors import InputError
from lumina_engine.solver.circuit import Circuit
from lumina_engine.surrogate.checkpoint import Card, Checkpoint
from lumina_engine.surrogate.ops import prefixed, under
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext
from lumina_engine.surrogate.torch_ops import TorchOps, choose_device
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.augmentation import make_dataset
from lumina_engine.surrogate.training.dataset import GridDataset, batch_rows
from lumina_engine.surrogate.training.opfdata import Solved, read_opfdata
from lumina_engine.surrogate.training.recipe import Recipe
from lumina_engine.surrogate.training.trainer import DeviceDataset, Trainer


@dataclass(frozen=True)
class Report:
    """Means since the last report."""

    step: int
    samples: int
    relative_mse: float  # weighted, and in units of the estimate's own: it starts near 0.6
    risk_loss: float
    penalty: float
    dual_norm: float  # the multipliers' root mean square
    dual_step: float  # that of their last change: it falls as they converge


class Pool:
    """Grid number i is a function of the seed, the rank and i, so a resumed run sees the same."""

    def __init__(self, recipe: Recipe, solved: Sequence[Solved], ops: TorchOps, rank: int) -> None:
        data = recipe.data
        self._recipe, self._ops, self._rank, self.reach = recipe, ops, rank, 0.0
        self._cases = [recipe.read_case(name) for name in data.cases]
        self._solved = [*solved, *read_opfdata(recipe.path.parent / p for p in data.opfdata)]
        if not (self._cases or self._solved):
            raise InputError("It names no data.", "Give cases or opfdata in [data].", recipe.path)
        # Solved instances together are drawn as often as one case of weight 1.
        rows = np.array([len(labelled.conditions) for _, labelled in self._solved])
        odds = np.r_[list(data.cases.values()), rows / rows.sum()]
        self._odds = odds / odds.sum()
        self._on_devices: dict[int, DeviceDataset] = {}

    def batches(self, step: int) -> list[tuple[DeviceDataset, int]]:
        run, data = self._recipe.run, self._recipe.data
        oldest, rng = step // data.refresh, np.random.default_rng([run.seed, self._rank, 0, step])
        self._on_devices.pop(oldest - 1, None)
        chosen = []
        for number in (oldest + rng.integers(data.pool, size=run.grids_a_step)).tolist():
            if number not in self._on_devices:
                self._on_devices[number] = DeviceDataset(self.dataset(number), self._ops)
            on_device = self._on_devices[number]
            self.reach = max(self.reach, on_device.dataset.reach)
            chosen.append((on_device, int(rng.integers(len(on_device.dataset.batches)))))
        return chosen

    def dataset(self, number: int) -> GridDataset:
        recipe, batches = self._recipe, self._recipe.data.batches_a_grid
        rng = np.random.default_rng([recipe.run.seed, self._rank, 1, number])
        source, steps = int(rng.choice(len(self._odds), p=self._odds)), recipe.model.steps
        if source < len(self._cases):
            case = self._cases[source]
            return make_dataset(case, recipe.variety, batches * batch_rows(case), steps, rng)
        network, labelled = self._solved[source - len(self._cases)]
        rows = rng.permutation(len(labelled.conditions))[: batches * batch_rows(network)]
        dataset, circuit = GridDataset(network), Circuit(network)
        context = GridContext(circuit, BasePointsAndCuts.find(circuit, None), steps)
        dataset.add(context, labelled.at(rows))
        return dataset


def pretrain(recipe: Recipe, solved: Sequence[Solved] = ()) -> Iterator[Report]:
    """Writes `recipe.out` at the end. `solved` is more data, as from `opfdata.from_dataset`."""
    run, device = recipe.run, choose_device(recipe.run.device)
    with _ranks(device) as (rank, device):
        torch.manual_seed(run.seed)
        ops = TorchOps(device)
        pool, state_path = Pool(recipe, solved, ops, rank), unfinished(recipe)
        state = _read_state(recipe) if state_path.exists() else None
        weights = (
            under("general", state.arrays) if state else recipe.model.initial_weights(run.seed)
        )
        trainer = Trainer(Trainable(recipe.model, weights, ops), recipe.method)
        first, losses = 0, []
        if state:
            first, pool.reach = state.card.details["step"], state.card.reach
            trainer.restore(under("trainer", state.arrays))
        for step in range(first, run.steps):
            losses.append(trainer.step(pool.batches(step), step / run.steps))
            if (step + 1) % run.save_every and step + 1 < run.steps:
                continue
            duals, (mse, risk) = trainer.objective, np.mean(losses, axis=0).tolist()
            losses.clear()
            if rank == 0:
                _save(recipe, trainer, pool.reach, step + 1)
                yield Report(
                    step + 1, trainer.samples, mse, risk, duals.penalty, duals.norm, duals.change
                )


def unfinished(recipe: Recipe) -> Path:
    return recipe.out.with_name(recipe.out.name + ".unfinished")


def _read_state(recipe: Recipe) -> Checkpoint:
    state = Checkpoint.read(unfinished(recipe))
    if state.card.details.get("recipe_digest") != recipe.digest:
        raise InputError(
            "This unfinished run is of a different recipe.",
            "Restore the recipe to carry on, or delete this file to start again.",
            unfinished(recipe),
        )
    return state


def _save(recipe: Recipe, trainer: Trainer, reach: float, step: int) -> None:
    details = {"recipe_digest": recipe.digest, "step": step, "samples": trainer.samples}
    card = Card(recipe.run.description, asdict(recipe.model), reach, details=details)
    arrays = prefixed("general", trainer.trainable.arrays())
    if step < recipe.run.steps:
        Checkpoint(card, arrays | prefixed("trainer", trainer.state())).save(unfinished(recipe))
    else:
        Checkpoint(card, arrays).save(recipe.out)
        unfinished(recipe).unlink(missing_ok=True)


@contextmanager
def _ranks(device: torch.device) -> Iterator[tuple[int, torch.device]]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield 0, device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), device
        distributed.barrier()  # a rank that exits while its last exchange is in flight aborts
    finally:
        distributed.destroy_process_group()
