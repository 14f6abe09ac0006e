"""The data and the short training runs that the study's tables are made from."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import pglib_case
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.evaluation.report import TYPICAL_ROWS
from lumina_engine.surrogate.hgt.features import MOVES, stacked
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.labels import Labelled
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext
from lumina_engine.surrogate.torch_ops import TorchOps
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.dataset import GridDataset
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Trainer

CASES = {30: "30_ieee", 57: "57_ieee", 118: "118_ieee", 500: "500_goc"}
TRAINING_ROWS, TEST_ROWS, BATCH, STEPS = 2400, 320, 8, 600
PENALTY = 0.2
STATIC_EDGE_FEATURES = 5
OPS = TorchOps(torch.device("cpu"))


class Split(NamedTuple):
    training: GridDataset
    test: GridDataset


@cache
def datasets(case: int, bare: bool) -> Split:
    """Scenarios that have an optimum. `bare` takes the estimate away, as the paper has none."""
    if bare:
        return Split(*map(_bare, datasets(case, False)))
    network = read_case(pglib_case(CASES[case]))
    sweep = random_sweep(network, 2 * (TRAINING_ROWS + TEST_ROWS), seed=case)
    typical = sweep.conditions(np.arange(len(sweep) - TYPICAL_ROWS, len(sweep)))
    solver, conditions = (
        OpfSolver(network, typical),
        sweep.conditions(np.arange(len(sweep) * 3 // 4)),
    )
    context = GridContext(
        solver.circuit, BasePointsAndCuts.find(solver.circuit, typical), Architecture().steps
    )
    labelled, dataset = (
        Labelled(conditions, solver.optimise(conditions).point),
        GridDataset(network),
    )
    for rows in np.flatnonzero(labelled.solved)[: TRAINING_ROWS + TEST_ROWS].reshape(-1, BATCH):
        dataset.add(context, labelled.at(rows))
    first = TEST_ROWS // BATCH
    return Split(
        GridDataset(network, dataset.batches[first:]), GridDataset(network, dataset.batches[:first])
    )


@cache
def held_out(case: int, bare: bool) -> DeviceDataset:
    return DeviceDataset(datasets(case, bare).test, OPS)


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
    on_devices = [DeviceDataset(datasets(case, bare).training, OPS) for case in cases]
    for step in range(steps):
        on_device = on_devices[step % len(on_devices)]
        trainer.step(
            [(on_device, step // len(on_devices) % len(on_device.dataset.batches))], step / steps
        )
    return model


def _bare(dataset: GridDataset) -> GridDataset:
    return GridDataset(
        dataset.network, [_case_data_only(dataset.network, b) for b in dataset.batches]
    )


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
