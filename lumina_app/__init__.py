"""Screen AC-OPF scenarios: predict, then solve.

The API loads on first use, so that the command line starts without it.
"""

from typing import TYPE_CHECKING, Any

from lumina_engine import __version__
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from lumina_app.api import (
        CapacityResults,
        Results,
        compare,
        hosting,
        open_run,
        screen,
        transfer,
    )

__all__ = [
    "CapacityResults",
    "InputError",
    "Results",
    "__version__",
    "compare",
    "hosting",
    "open_run",
    "screen",
    "transfer",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lumina_app import api

    return getattr(api, name)
