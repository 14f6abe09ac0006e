"""The data and the short training runs that the study's tables are made from."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import pglib_case
from lumina_engine.grid.network import Network
from lumina_engine.grid.reader import read_case
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.solver.prover import Prover
from lumina_engine.surrogate.evaluation import TYPICAL_ROWS
from lumina_engine.surrogate.features import MOVES, stacked
from lumina_engine.surrogate.labels import Labelled
from lumina_engine.surrogate.model import Architecture
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.setting import Landmarks, Setting
from lumina_engine.surrogate.training.lessons import Lesson
from lumina_engine.surrogate.training.torch_ops import TorchOps
from lumina_engine.surrogate.training.trainable import Trainable
from lumina_engine.surrogate.training.trainer import Course, Method, Trainer

CASES = {30: "30_ieee", 57: "57_ieee", 118: "118_ieee", 500: "500_goc"}
TRAINING_ROWS, TEST_ROWS, BATCH, STEPS = 2400, 320, 8, 600
PENALTY = 0.2
STATIC_EDGE_FEATURES = 5
OPS = TorchOps(torch.device("cpu"))


class Split(NamedTuple):
    training: Lesson
    test: Lesson


@cache
def lessons(case: int, bare: bool) -> Split:
    """Scenarios that have an optimum. `bare` takes the estimate away, as the paper has none."""
    if bare:
        return Split(*map(_bare, lessons(case, False)))
    network = read_case(pglib_case(CASES[case]))
    sweep = random_sweep(network, 2 * (TRAINING_ROWS + TEST_ROWS), seed=case)
    typical = sweep.conditions(np.arange(len(sweep) - TYPICAL_ROWS, len(sweep)))
    prover, conditions = Prover(network, typical), sweep.conditions(np.arange(len(sweep) * 3 // 4))
    setting = Setting(prover.circuit, Landmarks.find(prover.circuit, typical), Architecture().steps)
    labelled, lesson = Labelled(conditions, prover.optimise(conditions).point), Lesson(network)
    for rows in np.flatnonzero(labelled.solved)[: TRAINING_ROWS + TEST_ROWS].reshape(-1, BATCH):
        lesson.add(setting, labelled.at(rows))
    first = TEST_ROWS // BATCH
    return Split(Lesson(network, lesson.batches[first:]), Lesson(network, lesson.batches[:first]))


@cache
def exam(case: int, bare: bool) -> Course:
    return Course(lessons(case, bare).test, OPS)


@cache
def trained(backbone: str, objective: str, cases: tuple[int, ...], bare: bool) -> Trainable:
    architecture = Architecture(backbone)
    torch.manual_seed(0)
    model = Trainable(architecture, architecture.initial_weights(0), OPS)
    return train(model, objective, cases, bare, STEPS)


def train(
    model: Trainable, objective: str, cases: tuple[int, ...], bare: bool, steps: int
) -> Trainable:
    """The cases take turns, so every run sees the same number of scenarios."""
    method = Method(objective, PENALTY, cost_weight=0.0, precision="fp32")
    trainer = Trainer(model, method)
    courses = [Course(lessons(case, bare).training, OPS) for case in cases]
    for step in range(steps):
        course = courses[step % len(courses)]
        trainer.step([(course, step // len(courses) % len(course.lesson.batches))], step / steps)
    return model


def _bare(lesson: Lesson) -> Lesson:
    return Lesson(lesson.network, [_case_data_only(lesson.network, b) for b in lesson.batches])


def _case_data_only(network: Network, batch: Arrays) -> Arrays:
    """Loads, limits, costs and impedances in; each output is the middle of its range, moved."""
    batch, buses = dict(batch), network.buses
    costs = np.array([np.pad(cost.coefficients, (0, 3))[1:3] for cost in network.gens.p_cost])
    own = {
        "bus": [buses.kind == 3, buses.kind == 2, buses.gs / 100, buses.bs / 100],
        "gen": list((costs / (costs.mean(axis=0) + 1e-9)).T),
    }
    for kind in ("bus", "gen"):
        lower, upper = batch[f"{kind}.lower"].copy(), batch[f"{kind}.upper"].copy()
        if kind == "bus":
            lower[:, 0], upper[:, 0] = -0.5, 0.5
        given = [batch["demand"]] if kind == "bus" else [lower, upper]
        features, first = np.zeros_like(batch[kind]), 0
        for part in (*given, stacked([column[None] for column in own[kind]])):
            features[:, first : first + part.shape[1]] = np.arcsinh(2 * part)
            first += part.shape[1]
        moves = np.zeros((len(lower), 2, MOVES, BATCH), np.float32)
        moves[:, :, 0] = (upper - lower) / 2
        start = np.repeat((lower + upper) / 2, BATCH, axis=2)
        batch |= {kind: features, f"{kind}.moves": moves, f"{kind}.start": start}
    for relation in {"line", "transformer"} & batch.keys():
        batch[relation] = batch[relation].copy()
        batch[relation][:, STATIC_EDGE_FEATURES : batch["line"].shape[1]] = 0
    return batch | {"progress": np.zeros_like(batch["progress"])}
