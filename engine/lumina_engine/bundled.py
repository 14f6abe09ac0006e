"""Finds the folders that ship with the product, in a wheel or in a checkout."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["assets", "sample_cases"]) -> Path:
    package = Path(__file__).parent
    in_wheel = package / folder
    return in_wheel if in_wheel.is_dir() else package.parents[1] / folder
