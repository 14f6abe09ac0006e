"""The interactive application. It presents what the engine finds and decides nothing itself."""

import os
import sys
from typing import TYPE_CHECKING

from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from textual.driver import Driver

_GRACE_SECONDS = 3.0


def launch(
    target: str | None = None, loads: str | None = None, driver: "type[Driver] | None" = None
) -> None:
    from lumina_app.tui import background, pacing
    from lumina_app.tui.app import LuminaApp

    if not (driver or sys.stdin.isatty()):
        raise InputError(
            "The interactive application needs a terminal.",
            "In a script, use `lumina-app screen`; for a window, `lumina-app desktop`.",
        )
    if sys.platform == "win32":
        # There polars' allocator crashes once the thread that loaded it has ended.
        import polars  # noqa: F401
    pacing.favour_keys()
    app = LuminaApp(target, loads, driver)
    app.run()
    if not background.finish(_GRACE_SECONDS):
        # Compiled code cannot be interrupted, and everything stored is written atomically.
        sys.stdout.flush()
        os._exit(app.return_code or 0)
    if app.return_code:
        sys.exit(app.return_code)
