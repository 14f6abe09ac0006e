"""What fine-tuning reports: any number of `Progress`, then one of the other three."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float
    samples: int  # scenarios labelled so far
    loss: float | None = None  # on held-out scenarios: the solution's MSE, or outages' log loss
    violation: float | None = None  # their AC residuals, per unit


@dataclass(frozen=True)
class Finished:
    kept: bool
    path: Path | None
    message: str
    comparison: list[tuple[str, str, str]]  # label, before, after


@dataclass(frozen=True)
class Failed:
    message: str
    bad_input: bool = False


@dataclass(frozen=True)
class Cancelled:
    pass


Event = Progress | Finished | Failed | Cancelled
