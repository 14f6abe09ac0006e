"""A layer's public names load on first use, so that a command imports only what it runs."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_exports(package: str, file: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names that its `if TYPE_CHECKING` block imports."""

    def load(name: str) -> Any:
        for node in ast.walk(ast.parse(Path(file).read_bytes())):
            if isinstance(node, ast.ImportFrom) and any(one.name == name for one in node.names):
                return getattr(import_module(f".{node.module}", package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
