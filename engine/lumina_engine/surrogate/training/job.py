"""What the fine-tuning process is given, and what it sends back."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.registry import ModelRef


@dataclass(frozen=True)
class Job:
    network: Network
    sweeps: Sequence[Sweep | None]  # None stands for the case's loads, each varied ±20 %
    model: ModelRef  # to start from
    incumbent: ModelRef  # to beat: the one whose place it would take
    deadline: float  # on the wall clock, which both processes share
    device: str = "auto"
    outages: OutageSetup | None = None  # with these it tunes the outage network, and that alone


@dataclass(frozen=True)
class Outcome:
    checkpoint: Checkpoint | None  # None unless it is better
    message: str
    comparison: list[tuple[str, str, str]]


def send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
