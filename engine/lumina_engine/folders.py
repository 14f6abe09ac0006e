"""Where a user's runs, models and settings are kept, and the paths that a user types."""

import os
from pathlib import Path
from typing import Literal


def user_folder(kind: Literal["runs", "models", "settings"]) -> Path:
    """Under `LUMINA_HOME` if that is set, else in the platform's usual place. It may not exist."""
    if home := os.environ.get("LUMINA_HOME"):
        return expanded(home) / kind
    import platformdirs

    if kind == "settings":
        return platformdirs.user_config_path("lumina-app", appauthor=False)
    return platformdirs.user_data_path("lumina-app", appauthor=False) / kind


def expanded(path: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` would fail on a file called `~draft.m`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def file_names(*paths: str | Path | None) -> tuple[str, ...]:
    """The names of those that are files, and of the files that any of them link to."""
    files = [expanded(path) for path in paths if path and os.path.isfile(expanded(path))]  # noqa: PTH113
    return tuple(name for file in files for name in (file.name, file.resolve().name))
