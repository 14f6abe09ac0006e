"""Where the model runs. On a CPU the HGT needs only NumPy, and torch is never imported."""

import shutil

from lumina_engine.errors import InputError
from lumina_engine.surrogate.checkpoint import checked
from lumina_engine.surrogate.model import Architecture, Model
from lumina_engine.surrogate.ops import Arrays, Ops

DEVICES = ("auto", "cpu", "cuda", "mps")
GPU_BUSES = 1000  # on a smaller grid, starting a GPU takes longer than it saves


def choose_ops(device: str, architecture: Architecture, buses: int) -> Ops:
    if device not in DEVICES:
        raise InputError(f"--device cannot be {device!r}.", f"Use one of {', '.join(DEVICES)}.")
    if device == "auto" and not (buses >= GPU_BUSES and shutil.which("nvidia-smi")):
        device = "cpu"
    if device == "cpu" and architecture.backbone == "hgt":
        return Ops()
    from lumina_engine.surrogate.training.torch_ops import TorchOps, choose_device

    return TorchOps(choose_device(device))


def load_model(architecture: Architecture, weights: Arrays, ops: Ops) -> Model:
    weights = checked(weights, architecture.shapes())
    if architecture.backbone == "hgt":
        return Model(architecture, ops.load(weights), ops)
    from lumina_engine.surrogate.training.trainable import Trainable

    return Trainable(architecture, weights, ops).requires_grad_(False).eval().model
