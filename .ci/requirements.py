"""Prints pinned requirements: the `lowest` that pyproject.toml allows, or those for `windows`.

`windows dev` adds what the tests need.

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
EXTRAS = {
    extra: [Requirement(text) for text in texts if not text.startswith(PROJECT["name"])]
    for extra, texts in PROJECT["optional-dependencies"].items()
}
WINDOWS = {
    "os_name": "nt",
    "platform_machine": "AMD64",
    "platform_system": "Windows",
    "sys_platform": "win32",
}


def lowest() -> dict[str, str]:
    return {
        needed.name: str(needed).partition(">")[0].partition("<")[0] + f"=={bound.version}"
        for needed in NEEDED + EXTRAS["cluster"]
        for bound in needed.specifier
        if bound.operator == ">="
    }


def for_windows(wanted: list[Requirement]) -> dict[str, str]:
    """What is installed here, as Windows would need it: pip judges markers by its own host."""
    pins: dict[str, str] = {}
    seen, queue = set(), list(wanted)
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
    for_tests = EXTRAS["cluster"] + EXTRAS["dev"] if "dev" in sys.argv else []
    pins = for_windows(NEEDED + for_tests) | {"torch": lowest()["torch"]}
else:
    pins = {name: pin for name, pin in lowest().items() if name != "torch"}
print(*sorted(pins.values()), sep="\n")
