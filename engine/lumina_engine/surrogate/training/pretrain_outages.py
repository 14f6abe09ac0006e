"""Pretraining the outage network, while other processes label new grids for it."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path

import torch
from safetensors.numpy import load_file

from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.surrogate.checkpoint import SUFFIX, Checkpoint
from lumina_engine.surrogate.ops import Arrays, Ops, prefixed, under
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.registry import find_model
from lumina_engine.surrogate.torch_ops import TorchOps
from lumina_engine.surrogate.training.outage_examples import write_examples
from lumina_engine.surrogate.training.outage_trainer import HeadTrainer, OutageTrainer
from lumina_engine.surrogate.training.recipe import Recipe

LOOK_EVERY = 2.0  # seconds, for new examples


@dataclass(frozen=True)
class OutageReport:
    """The losses are means since the last report."""

    outage_step: int
    minutes: float
    labelled_outages: int
    flagged_loss: float
    change_loss: float
    limit_loss: float
    no_flow_loss: float
    worst_loss: float
    infeasible_loss: float


def pretrain_outages(
    recipe: Recipe, start: Checkpoint, ops: TorchOps
) -> Iterator[tuple[OutageReport, Checkpoint]]:
    """Each checkpoint is `start` with the network so far, and all that carries it on."""
    wanted, architecture = recipe.outages, recipe.outage_model
    weights = under("outages", start.arrays) or _first_weights(recipe)
    kind = HeadTrainer if wanted.heads_only else OutageTrainer
    trainer = kind(architecture, weights, ops, wanted.learning_rate, wanted.memory_gb)
    trainer.optimiser.restore(under("optimiser", start.arrays))
    past = start.card.details.get("outages", {"step": 0, "minutes": 0.0})
    step, losses, done = past["step"], [], 0.0
    with _examples(recipe) as arriving:
        while len(trainer.examples) < wanted.examples_a_step:
            _take(arriving, trainer)
            time.sleep(0.1)
        began = looked = time.monotonic()
        while done < 1:
            minutes = past["minutes"] + (time.monotonic() - began) / 60
            step, done = step + 1, minutes / wanted.minutes
            losses.append(trainer.step(wanted.examples_a_step, done))
            if time.monotonic() > looked + LOOK_EVERY:
                _take(arriving, trainer)
                looked = time.monotonic()
            if step % recipe.run.save_every and done < 1:
                continue
            means = torch.stack(losses).mean(0).tolist()
            report = OutageReport(step, minutes, trainer.labelled, *means)
            losses.clear()
            made = {"recipe_digest": recipe.outage_digest, "step": step, "minutes": minutes}
            made |= {"labelled": trainer.labelled, "device": ops.device.type}
            checkpoint = start.with_outages(asdict(architecture), trainer.arrays(), made)
            checkpoint.arrays.update(prefixed("optimiser", trainer.optimiser.state()))
            yield report, checkpoint


def _first_weights(recipe: Recipe) -> Arrays:
    if not recipe.outages.start:
        return recipe.outage_model.initial_weights(recipe.run.seed)
    network = OutageNetwork.read(find_model(recipe.beside(recipe.outages.start)), Ops())
    if network.architecture != recipe.outage_model:
        problem = f"The model to start from has other sizes: {asdict(network.architecture)}."
        raise InputError(problem, "Give those in [outage_model].", recipe.path)
    return network.weights


def _take(arriving: Iterator[list[Path]], trainer: OutageTrainer) -> None:
    for path in next(arriving):
        trainer.add(load_file(path))


@contextmanager
def _examples(recipe: Recipe) -> Iterator[Iterator[list[Path]]]:
    """The files that are new at each look. A stopped run keeps them, to carry on with."""
    wanted = recipe.outages
    for name in wanted.cases:
        recipe.case_path(name)
    folder = recipe.path.parent / (wanted.labels or f"{recipe.out.name}.labels")
    folder.mkdir(exist_ok=True)
    count = max(usable_cores() - 2, 1) if wanted.labellers < 0 else wanted.labellers
    labellers = [
        get_context("spawn").Process(target=write_examples, args=(recipe, folder, first, count))
        for first in range(count)
    ]

    def arriving() -> Iterator[list[Path]]:
        seen: set[Path] = set()
        while True:
            if labellers and not any(labeller.is_alive() for labeller in labellers):
                raise InputError("Labelling stopped, as is said above.", file=recipe.path)
            new = sorted(set(folder.glob(f"[0-9]*{SUFFIX}")) - seen)
            seen.update(new)
            yield new

    for labeller in labellers:
        labeller.start()
    try:
        yield arriving()
    finally:
        for labeller in labellers:
            labeller.kill()
            labeller.join()
    if not wanted.labels:
        shutil.rmtree(folder)
