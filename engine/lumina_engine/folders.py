"""Where a user's runs, models and settings are kept."""

import os
from pathlib import Path
from typing import Literal


def user_folder(kind: Literal["runs", "models", "settings"]) -> Path:
    """Under `LUMINA_HOME` if that is set, else in the platform's usual place. It may not exist."""
    if home := os.environ.get("LUMINA_HOME"):
        return Path(home) / kind
    import platformdirs

    if kind == "settings":
        return platformdirs.user_config_path("lumina-app", appauthor=False)
    return platformdirs.user_data_path("lumina-app", appauthor=False) / kind
