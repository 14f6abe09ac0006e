"""How a helper process is started."""

import os
import subprocess
import sys
from typing import Any, BinaryIO

# For `Popen`: keeps the terminal's Ctrl-C from a child, so that the parent decides when it stops.
if sys.platform == "win32":
    DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
else:
    DETACHED: dict[str, Any] = {"start_new_session": True}


def module_command(module: str) -> list[str]:
    """With -P, a file in the working folder is never imported in place of a library."""
    return [sys.executable, "-P", "-m", module]


def child_environment(**settings: str) -> dict[str, str]:
    """For a child that uses one core, and finds the libraries that this process does."""
    search_path = os.pathsep.join(filter(None, sys.path))  # "" is the working folder
    one_core = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return os.environ | one_core | {"PYTHONPATH": search_path} | settings


def private_stdin() -> BinaryIO:
    """Standard input under another descriptor, for a thread to wait on.

    On Windows, a library that loads looks at standard input, and hangs while a read waits there.
    """
    private = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return private
