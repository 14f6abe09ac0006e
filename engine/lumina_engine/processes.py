"""How a helper process is started."""

import os
import sys


def module_command(module: str) -> list[str]:
    """With -P, a file in the working folder is never imported in place of a library."""
    return [sys.executable, "-P", "-m", module]


def child_environment(**settings: str) -> dict[str, str]:
    """For a child that uses one core, and finds the libraries that this process does."""
    search_path = os.pathsep.join(filter(None, sys.path))  # "" is the working folder
    one_core = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return os.environ | one_core | {"PYTHONPATH": search_path} | settings
