"""Which models there are, and which is best for a case."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lumina_engine.atomic import replacing
from lumina_engine.bundled import bundled
from lumina_engine.errors import InputError
from lumina_engine.folders import user_folder
from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.labels import printable
from lumina_engine.network.model import Network
from lumina_engine.surrogate.checkpoint import SUFFIX, Card, read_card

FOUNDATION = "foundation"


@dataclass(frozen=True)
class ModelRef:
    path: Path
    card: Card

    @classmethod
    def at(cls, path: Path) -> "ModelRef":
        return cls(path.resolve(), read_card(path))

    @property
    def name(self) -> str:
        return printable(self.path.stem)

    @property
    def description(self) -> str:
        return printable(self.card.description)

    @property
    def bundled(self) -> bool:
        return self.path.parent == bundled("assets").resolve()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()

    def fits(self, network: Network) -> bool:
        return self.card.grid in (None, grid_fingerprint(network))


def foundation_path() -> Path:
    return bundled("assets") / f"{FOUNDATION}{SUFFIX}"


def model_files() -> list[Path]:
    """The user's, newest first, and then the bundled ones."""
    own = sorted(user_folder("models").glob(f"*{SUFFIX}"), key=lambda p: -p.stat().st_mtime)
    return [*own, *sorted(bundled("assets").glob(f"*{SUFFIX}"))]


def list_models() -> list[ModelRef]:
    """Those that can be read: a damaged file must not stop work on other cases."""
    models = []
    for path in model_files():
        with suppress(InputError):
            models.append(ModelRef.at(path))
    return models


def resolve_model(network: Network, choice: str | None = None) -> ModelRef:
    """By name or path. Left to choose: the model tuned for this very grid, else the foundation."""
    if choice is None:
        grid = grid_fingerprint(network)
        tuned = [model for model in list_models() if model.card.grid == grid]
        return tuned[0] if tuned else ModelRef.at(foundation_path())
    model = find_model(choice)
    if not model.fits(network):
        raise InputError(
            f"The model {model.name} was tuned for a grid with other equipment, limits or costs.",
            f"Run `lumina-app finetune` on this case, or use --model {FOUNDATION}.",
        )
    return model


def find_model(choice: str) -> ModelRef:
    files = model_files()
    for path in (Path(choice), *(path for path in files if path.stem.lower() == choice.lower())):
        if path.is_file():
            return ModelRef.at(path)
    names = ", ".join(printable(path.stem) for path in files)
    raise InputError(f"There is no model {choice!r}.", f"Give a file's path, or one of: {names}.")


def tuned_path(network: Network) -> Path:
    """Where `resolve_model` will find a model tuned for this grid."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", network.name)[:60]
    return user_folder("models") / f"{stem}-{grid_fingerprint(network)[:8]}{SUFFIX}"


def set_aside(path: Path) -> Path:
    """Copies a model that is about to be replaced to where it is never chosen unasked."""
    content = path.read_bytes()
    name = f"{path.stem}-{hashlib.sha256(content).hexdigest()[:8]}{SUFFIX}"
    with replacing(copy := user_folder("models") / "earlier" / name) as draft:
        draft.write_bytes(content)
    return copy
