import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.labels import label
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext


@pytest.fixture(scope="session")
def sample():
    return lambda name: read_case(find_case(name))


@pytest.fixture(scope="session")
def case57(sample):
    return sample("case57")


@pytest.fixture(scope="session")
def labelled57(case57):
    conditions = random_sweep(case57, 256, seed=1).conditions(np.arange(256))
    return label(OpfSolver(case57, conditions), conditions)


@pytest.fixture(scope="session")
def context57(case57, labelled57):
    circuit = OpfSolver(case57).circuit
    return GridContext(
        circuit, BasePointsAndCuts.find(circuit, labelled57.conditions), Architecture().steps
    )


@pytest.fixture(scope="session")
def dataset57(case57, context57, labelled57):
    from lumina_engine.surrogate.training.dataset import GridDataset

    dataset = GridDataset(case57)
    for first in range(0, 64, 16):
        dataset.add(context57, labelled57.at(slice(first, first + 16)))
    return dataset


@pytest.fixture(scope="session")
def torch_ops():
    import torch

    from lumina_engine.surrogate.torch_ops import TorchOps

    torch.set_num_threads(1)
    return TorchOps(torch.device("cpu"))


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    Architecture().untrained().save(path := tmp_path_factory.mktemp("m") / "untrained.safetensors")
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For tests that leave models among the user's."""
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def outage_examples57(case57, labelled57):
    from lumina_engine.surrogate.outages.setup import OutageSetup
    from lumina_engine.surrogate.outages.study import OutageExamples

    source = OutageExamples(case57, OutageSetup(case57), labelled57.conditions)
    source.scenarios_each = 4
    return source(labelled57.at(slice(16)).conditions, 1000, np.random.default_rng(0))
