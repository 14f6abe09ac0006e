"""Training on many grids from a recipe. It can be stopped, and carries on where it was.

Under `torchrun` each rank makes its own grids, and gradients are averaged.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from torch import distributed

from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.solver.circuit import Circuit
from lumina_engine.surrogate.checkpoint import Card, Checkpoint
from lumina_engine.surrogate.ops import prefixed, under
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext
from lumina_engine.surrogate.registry import foundation_path
from lumina_engine.surrogate.torch_ops import TorchOps, choose_device
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.augmentation import make_dataset
from lumina_engine.surrogate.training.dataset import GridDataset, batch_rows
from lumina_engine.surrogate.training.keeping import Part
from lumina_engine.surrogate.training.opfdata import Solved, read_opfdata
from lumina_engine.surrogate.training.pretrain_outages import OutageReport, pretrain_outages
from lumina_engine.surrogate.training.recipe import Recipe
from lumina_engine.surrogate.training.trainer import DeviceDataset, Trainer

Result = TypeVar("Result")

LOOK_AHEAD = 400  # steps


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
        # Solved instances together are drawn as often as one case of weight 1.
        rows = np.array([len(labelled.conditions) for _, labelled in self._solved])
        odds = np.r_[list(data.cases.values()), rows / rows.sum()]
        self._odds = odds / odds.sum()
        self._on_devices: dict[int, DeviceDataset] = {}
        self._coming: dict[int, Future[GridDataset]] = {}
        self._drawn: dict[int, list[tuple[int, float]]] = {}
        self._labellers: Executor = ThreadPoolExecutor(usable_cores())
        if ops.device.type != "cpu":  # threads would keep the interpreter from feeding the GPU
            self._labellers = ProcessPoolExecutor(usable_cores(), get_context("spawn"))

    def batches(self, step: int) -> list[tuple[DeviceDataset, int]]:
        """Grids that the next steps will need are labelled meanwhile."""
        oldest = step // self._recipe.data.refresh
        for held in (self._on_devices, self._coming):
            held.pop(oldest - 1, None)
        for ahead in range(step, min(step + LOOK_AHEAD, self._recipe.run.steps)):
            if ahead not in self._drawn:
                self._drawn[ahead] = self._draw(ahead)
                for number in {number for number, _ in self._drawn[ahead]} - self._coming.keys():
                    self._coming[number] = self._label(number)
        chosen = []
        for number, place in self._drawn.pop(step):
            if number not in self._on_devices:
                self._on_devices[number] = DeviceDataset(self._coming[number].result(), self._ops)
            on_device = self._on_devices[number]
            self.reach = max(self.reach, on_device.dataset.reach)
            chosen.append((on_device, int(place * len(on_device.dataset.batches))))
        return chosen

    def close(self) -> None:
        self._labellers.shutdown(cancel_futures=True)

    def _draw(self, step: int) -> list[tuple[int, float]]:
        """Each grid's number, and how far through its batches to go."""
        run, data = self._recipe.run, self._recipe.data
        rng = np.random.default_rng([run.seed, self._rank, 0, step])
        numbers = step // data.refresh + rng.integers(data.pool, size=run.grids_a_step)
        return [(number, rng.random()) for number in numbers.tolist()]

    def _label(self, number: int) -> Future[GridDataset]:
        rng = np.random.default_rng([self._recipe.run.seed, self._rank, 1, number])
        sources: list[Network | Solved] = [*self._cases, *self._solved]
        source = sources[rng.choice(len(self._odds), p=self._odds)]
        return self._labellers.submit(_dataset, self._recipe, source, rng)


def _dataset(recipe: Recipe, source: Network | Solved, rng: Generator) -> GridDataset:
    batches, steps = recipe.data.batches_a_grid, recipe.model.steps
    if isinstance(source, Network):
        return make_dataset(source, recipe.variety, batches * batch_rows(source), steps, rng)
    network, labelled = source
    rows = rng.permutation(len(labelled.conditions))[: batches * batch_rows(network)]
    dataset, circuit = GridDataset(network), Circuit(network)
    context = GridContext(circuit, BasePointsAndCuts.find(circuit, None), steps)
    dataset.add(context, labelled.at(rows))
    return dataset


def pretrain(
    recipe: Recipe, solved: Sequence[Solved] = (), only: Part | None = None
) -> Iterator[Report | OutageReport]:
    """Trains each network that the recipe has data for, and writes it into `recipe.out`.

    `solved` is more data, as from `opfdata.from_dataset`. A network that is not trained is kept
    from the file, or else is the foundation model's.
    """
    data, wants_outages = recipe.data, bool(recipe.outages.cases) and only != "optimum"
    wants_optimum = only != "outages" and bool(solved or data.cases or data.opfdata)
    if not (wants_optimum or wants_outages):
        raise InputError(
            "It names no data.", "Give cases or opfdata in [data], or [outages].", recipe.path
        )
    with _ranks(choose_device(recipe.run.device, recipe.model.backbone)) as (rank, device):
        ops = TorchOps(device)
        is_done = wants_outages and unfinished(recipe, "outages").exists()
        if wants_optimum and not _of_first_rank(lambda: is_done):
            with closing(Pool(recipe, solved, ops, rank)) as pool:
                yield from _optimum(recipe, pool, ops, rank)
    if wants_outages and rank == 0:  # it waits for labels, which more GPUs would not hasten
        yield from _outages(recipe, ops)


def unfinished(recipe: Recipe, part: Part = "optimum") -> Path:
    ending = ".unfinished" if part == "optimum" else ".outages.unfinished"
    return recipe.out.with_name(recipe.out.name + ending)


def _optimum(recipe: Recipe, pool: Pool, ops: TorchOps, rank: int) -> Iterator[Report]:
    run, state = recipe.run, _of_first_rank(lambda: _read_state(recipe, "optimum"))
    torch.manual_seed(run.seed)
    weights = under("general", state.arrays) if state else recipe.model.initial_weights(run.seed)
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


def _outages(recipe: Recipe, ops: TorchOps) -> Iterator[OutageReport]:
    path = unfinished(recipe, "outages")
    start = _read_state(recipe, "outages") or recipe.model.untrained()
    for report, state in pretrain_outages(recipe, start, ops):
        state.save(path)
        yield report
    other = _finished(recipe) or Checkpoint.read(foundation_path())
    other = replace(other, card=replace(other.card, description=recipe.run.description))
    other.with_outages_of(state).save(recipe.out)
    path.unlink()


def _finished(recipe: Recipe) -> Checkpoint | None:
    with suppress(InputError):
        if (model := Checkpoint.read(recipe.out)).card.grid is None:
            return model
    return None


def _read_state(recipe: Recipe, part: Part) -> Checkpoint | None:
    if not (path := unfinished(recipe, part)).exists():
        return None
    state = Checkpoint.read(path)
    details, digest = state.card.details, recipe.digest
    if part == "outages":
        details, digest = details.get("outages", {}), recipe.outage_digest
    if details.get("recipe_digest") != digest:
        raise InputError(
            "This unfinished run is of a different recipe.",
            "Restore the recipe to carry on, or delete this file to start again.",
            path,
        )
    return state


def _save(recipe: Recipe, trainer: Trainer, reach: float, step: int) -> None:
    details = {"recipe_digest": recipe.digest, "step": step, "samples": trainer.samples}
    card = Card(recipe.run.description, asdict(recipe.model), reach, details=details)
    arrays = prefixed("general", trainer.trainable.arrays())
    if step < recipe.run.steps:
        Checkpoint(card, arrays | prefixed("trainer", trainer.state())).save(unfinished(recipe))
        return
    model, other = Checkpoint(card, arrays), _finished(recipe)
    (model.with_outages_of(other) if other else model).save(recipe.out)
    unfinished(recipe).unlink(missing_ok=True)


def _of_first_rank(read: Callable[[], Result]) -> Result:
    """Only the first rank writes files, and the others may be on machines that lack them."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return read()
    shared: list[Any] = [read() if distributed.get_rank() == 0 else None]
    distributed.broadcast_object_list(shared)
    return shared[0]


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
