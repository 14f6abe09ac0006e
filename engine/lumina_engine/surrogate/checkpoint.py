"""Models on disk: safetensors, with a JSON card in the header. Nothing is ever unpickled."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError

FORMAT = 1
SUFFIX = ".safetensors"
MAX_FILE_MB = 500


@dataclass(frozen=True)
class Card:
    description: str
    architecture: dict[str, Any]
    reach: float  # the farthest from a base point that pretraining went, as a share of the load
    grid: str | None = None  # the fingerprint of the one grid that a tuned model is for
    details: dict[str, Any] = field(default_factory=dict)  # how it was made, and what it scored


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Arrays under `general.` serve any grid; a tuned model has more."""

    card: Card
    arrays: dict[str, np.ndarray]

    def save(self, path: Path) -> None:
        header = {"lumina": json.dumps({"format": FORMAT, **asdict(self.card)})}
        arrays = {name: np.ascontiguousarray(x) for name, x in self.arrays.items()}
        with replacing(path) as draft:
            draft.write_bytes(save(arrays, header))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        card = read_card(path)
        with _opened(path) as file:
            return cls(card, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118


def read_card(path: Path) -> Card:
    with _opened(path) as file:
        fields = json.loads(file.metadata()["lumina"])
        if (version := fields.pop("format")) != FORMAT:
            raise InputError(
                f"This model has format {version!r}, and this version reads format {FORMAT}.",
                "Update lumina-app, or make the model again.",
                path,
            )
        card = Card(**fields)
        kinds = str, dict, int | float, str | None, dict
        if not all(map(isinstance, vars(card).values(), kinds)):
            raise ValueError("its card is malformed")
        return card


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of a model's file is that file's fault."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read this model: {error}.", file=path) from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"This is not a lumina-app model, or it is damaged ({error}).",
            "Models are .safetensors files made by `finetune` or `pretrain`. If this is one, "
            "delete it and make it again.",
            path,
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with reading(path):
        if path.stat().st_size > MAX_FILE_MB * 1e6:
            raise InputError(f"A model is at most {MAX_FILE_MB} MB.", file=path)
        with safe_open(path, "numpy") as file:
            yield file


def checked(arrays: dict[str, np.ndarray], shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    """As float32, once those that have a stated shape are seen to have it."""
    for name, shape in shapes.items():
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} should be {shape} finite numbers")
    return {name: x.astype(np.float32) for name, x in arrays.items()}
