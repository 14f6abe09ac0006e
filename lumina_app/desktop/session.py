"""What each window runs: the interactive application, talking to the server over its pipes."""

import os
import sys
from contextlib import suppress

from textual.drivers.web_driver import WebDriver

from lumina_app.tui import launch
from lumina_engine.processes import private_stdin


class WindowDriver(WebDriver):
    def run_input_thread(self) -> None:
        super().run_input_thread()
        if not self.exit_event.is_set():
            os._exit(1)  # the server was killed, so nobody can see or stop this any more


if __name__ == "__main__":
    sys.__stdin__ = private_stdin()  # type: ignore[misc, assignment]  # Textual reads keys from it
    with suppress(SystemExit):  # the server does not read the status
        launch(driver=WindowDriver)
    if sys.platform == "win32":
        # There Textual's wait for keys cannot be ended, and Python would wait for that thread.
        os._exit(0)
