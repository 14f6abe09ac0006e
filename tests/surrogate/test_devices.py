"""The device path: on torch's `meta` device, on a GPU that fails, and on any CUDA device."""

import time

import numpy as np
import pytest
import torch

from lumina_engine.errors import InputError
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.ops import Ops
from lumina_engine.surrogate.outages.model import OutageArchitecture
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.predictor.inference import load_predictor
from lumina_engine.surrogate.registry import find_model
from lumina_engine.surrogate.torch_ops import GpuWarning, TorchOps, choose_device
from lumina_engine.surrogate.trainable import Trainable, run
from lumina_engine.surrogate.training import finetune
from lumina_engine.surrogate.training.events import Finished
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.outage_trainer import HeadTrainer, OutageTrainer
from lumina_engine.surrogate.training.physics import Physics
from lumina_engine.surrogate.training.worker import FineTuning

CUDA_ERROR = "CUDA error: out of memory\nCompile with `TORCH_USE_CUDA_DSA` to enable assertions."
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def test_both_networks_and_their_gradients_stay_on_the_device(case57, dataset57, outage_examples57):
    """`meta` holds no numbers, and refuses to mix with a tensor that was left on the CPU."""
    ops, architecture = TorchOps(torch.device("meta")), Architecture()
    trainable = Trainable(architecture, architecture.initial_weights(0), ops)
    batch = ops.load(dataset57.batches[0])
    values, logits = run(trainable.model(), Graph.of(case57, ops), batch)
    residuals = Physics(case57, ops).residuals(batch, values)
    (logits.sum() + sum(r.sum() for r in residuals.values())).backward()
    assert {p.grad.device.type for p in trainable.parameters()} == {"meta"}

    given = OutageArchitecture(), OutageArchitecture().initial_weights(0), ops, 0.1
    for trainer in (OutageTrainer(*given), HeadTrainer(*given, buses=57)):
        for example in outage_examples57[:2]:
            trainer.add(example)
        (loss := sum(trainer.losses(trainer.examples))).backward()
        assert loss.device.type == "meta"


def test_auto_passes_over_a_gpu_that_fails_at_once(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(CUDA_ERROR)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(GpuWarning, match=r"\(CUDA error: out of memory\), so the CPU"):
        assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="out of memory"):
        choose_device("cuda")


def test_auto_begins_again_on_the_cpu_if_the_gpu_fails_midway(monkeypatch, case57):
    class Tuner:
        def __init__(self, _, ops):
            self.device = ops.device

        def run(self):
            if self.device.type != "cpu":
                raise RuntimeError(CUDA_ERROR)
            yield Outcome(None, "Done.", [])

    monkeypatch.setattr(finetune, "choose_device", lambda *_: torch.device("cuda"))
    monkeypatch.setattr(finetune, "OptimumTuner", Tuner)
    given = case57, [None], *[find_model("foundation")] * 2, time.time()
    *_, last = finetune.finetune(Job(*given, "auto"))
    assert last.message.startswith("The GPU failed (CUDA error: out of memory), so the CPU was")
    with pytest.raises(InputError, match="out of memory"):
        list(finetune.finetune(Job(*given, "cuda")))


def test_the_backbone_that_mps_cannot_run_stays_off_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto", "heat").type == "cpu"


@needs_cuda
def test_cuda_predicts_as_the_cpu_does(case57, labelled57, outage_examples57):
    model, conditions = find_model("foundation"), labelled57.conditions
    cpu, cuda = (load_predictor(model, case57, name).answer(conditions) for name in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda[0].vm, cpu[0].vm, atol=1e-4)
    np.testing.assert_allclose(cuda[1].risk, cpu[1].risk, atol=1e-3)
    cpu, cuda = (
        OutageNetwork(Checkpoint.read(model.path), ops)(outage_examples57[0])
        for ops in (Ops(), TorchOps(choose_device("cuda")))
    )
    np.testing.assert_allclose(cuda.flagged, cpu.flagged, atol=0.02)


@needs_cuda
@pytest.mark.parametrize("outages", [False, True])
def test_fine_tuning_on_cuda_gains(case57, tmp_path, outages):
    setup, out = OutageSetup(case57) if outages else None, tmp_path / "tuned.safetensors"
    *_, last = FineTuning(case57, None, 2.0, out, "cuda", "foundation", setup)
    assert isinstance(last, Finished)
    assert last.kept, last.message
