"""Models on disk: safetensors, with a JSON card in the header. Nothing is ever unpickled."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.surrogate.migration import from_format_1, from_format_2

FORMAT = 3
SUFFIX = ".safetensors"
MAX_FILE_MB = 500


@dataclass(frozen=True)
class Card:
    description: str
    architecture: dict[str, Any]
    reach: float  # the farthest from a base point that pretraining went, as a share of the load
    grid: str | None = None  # the fingerprint of the one grid that a tuned model is for
    details: dict[str, Any] = field(default_factory=dict)  # how it was made, and what it scored
    outage_architecture: dict[str, Any] | None = None  # without one, the foundation's serves


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Arrays under `general.` predict any grid's optimum, and those under `outages.` its outages.

    A model that is tuned on intact scenarios has more: see `Tuning`.
    """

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
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            version = json.loads(file.metadata()["lumina"])["format"]
            for migrate in (from_format_1, from_format_2)[version - 1 :]:
                arrays = migrate(arrays)
            return cls(card, arrays)

    def with_outages(
        self, architecture: dict[str, Any], weights: dict[str, np.ndarray], details: dict[str, Any]
    ) -> "Checkpoint":
        """With this outage network in place of any that it has."""
        details = self.card.details | {"outages": details}
        card = replace(self.card, outage_architecture=architecture, details=details)
        kept = {name: x for name, x in self.arrays.items() if not name.startswith("outages.")}
        return Checkpoint(card, kept | {f"outages.{name}": x for name, x in weights.items()})

    def with_outages_of(self, other: "Checkpoint") -> "Checkpoint":
        if other.card.outage_architecture is None:
            return self
        details = other.card.details.get("outages", {})
        weights = {
            name.removeprefix("outages."): x
            for name, x in other.arrays.items()
            if name.startswith("outages.")
        }
        return self.with_outages(other.card.outage_architecture, weights, details)


def read_card(path: Path) -> Card:
    with _opened(path) as file:
        fields = json.loads(file.metadata()["lumina"])
        if (version := fields.pop("format")) not in range(1, FORMAT + 1):
            raise InputError(
                f"This model has format {version!r}, and this version reads up to {FORMAT}.",
                "Update lumina-app, or make the model again.",
                path,
            )
        card = Card(**fields)
        kinds = str, dict, int | float, str | None, dict, dict | None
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
