"""Tuning a model to one grid, within a time budget, on the best device that works."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

import torch

from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.surrogate.torch_ops import GpuWarning, TorchOps, choose_device, first_line
from lumina_engine.surrogate.training.events import Progress
from lumina_engine.surrogate.training.finetune_optimum import OptimumTuner
from lumina_engine.surrogate.training.finetune_outages import OutageTuner
from lumina_engine.surrogate.training.job import Job, Outcome


def finetune(job: Job) -> Iterator[Progress | Outcome]:
    """The outcome comes last. Nothing is written."""
    torch.set_num_threads(usable_cores())
    seconds = job.deadline - time.time()
    with warnings.catch_warnings(record=True, action="always", category=GpuWarning) as warned:
        device = choose_device(job.device, job.model.card.architecture.get("backbone", "hgt"))
    try:
        note = "".join(f"{one.message} " for one in warned if one.category is GpuWarning)
        yield from _tuned(job, device, note)
        return
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        failure = f"The GPU failed ({first_line(error)})"
    if job.device != "auto":
        raise InputError(f"{failure}.", "Use --device cpu.")
    yield Progress(f"{failure}. Starting again on the CPU", 0.0, 0)
    again = replace(job, device="cpu", deadline=time.time() + seconds)
    yield from _tuned(again, torch.device("cpu"), f"{failure}, so the CPU was used. ")


def _tuned(job: Job, device: torch.device, note: str) -> Iterator[Progress | Outcome]:
    tuner = OutageTuner if job.outages else OptimumTuner
    for event in tuner(job, TorchOps(device)).run():
        yield replace(event, message=note + event.message) if isinstance(event, Outcome) else event
