"""Prints pinned requirements: the `lowest` that pyproject.toml allows, or those for `windows`.

Linux wheels of an old torch bring gigabytes of CUDA, so its lowest version is tried on Windows.
"""

import sys
import tomllib
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
NEEDED = [Requirement(text) for text in PROJECT["dependencies"]]
TEST_TOOLS = ("pytest", "hypothesis", "psutil", "syrupy")
WINDOWS = {
    "os_name": "nt",
    "platform_machine": "AMD64",
    "platform_system": "Windows",
    "sys_platform": "win32",
}


def lowest() -> dict[str, str]:
    floors = {
        needed.name: next(bound.version for bound in needed.specifier if bound.operator == ">=")
        for needed in NEEDED
    }
    return {name: f"{name}=={version}" for name, version in floors.items()}


def for_windows() -> dict[str, str]:
    """What is installed here, as Windows would need it: pip judges markers by its own host."""
    pins: dict[str, str] = {}
    seen, queue = set(), [*NEEDED, *map(Requirement, TEST_TOOLS)]
    while queue:
        needed = queue.pop()
        name, extras = canonicalize_name(needed.name), ("", *needed.extras)
        if (name, extras) in seen:
            continue
        seen.add((name, extras))
        try:
            found = distribution(name)
        except PackageNotFoundError:  # only Windows needs it
            pins[name] = name
            continue
        pins[name] = f"{name}=={found.version.partition('+')[0]}"
        queue += [
            own
            for own in map(Requirement, found.requires or [])
            if not own.marker or any(own.marker.evaluate(WINDOWS | {"extra": e}) for e in extras)
        ]
    return pins


if sys.argv[1] == "windows":
    pins = for_windows() | {"torch": lowest()["torch"]}
else:
    pins = {name: pin for name, pin in lowest().items() if name != "torch"}
print(*sorted(pins.values()), sep="\n")
