"""Where a model runs when it predicts."""

from lumina_engine.errors import InputError
from lumina_engine.surrogate.ops import Ops

DEVICES = ("auto", "cpu", "cuda", "mps")


def choose_ops(device: str, backbone: str = "hgt") -> Ops:
    """The solver's estimates that an HGT reads are made on the CPU, so a GPU must be asked for."""
    if device not in DEVICES:
        raise InputError(f"--device cannot be {device!r}.", f"Use one of {', '.join(DEVICES)}.")
    if device in ("auto", "cpu") and backbone == "hgt":
        return Ops()
    from lumina_engine.surrogate.torch_ops import TorchOps, choose_device

    return TorchOps(choose_device(device, backbone))
