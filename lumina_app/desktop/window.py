"""Opening a browser window on an address that other accounts must not learn."""

import html
import shutil
import subprocess
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from lumina_engine.processes import DETACHED

# These can show a page in a window with no tabs or address bar.
_APP_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge", "brave-browser")


@contextmanager
def opened_window(address: str) -> Iterator[None]:
    """Anyone can read a command line, so the browser is given a private file that leads on."""
    home = Path.home()
    # A browser that is a snap can read neither the temporary folder nor hidden ones.
    with TemporaryDirectory(
        prefix="lumina-", dir=home if (home / "snap").is_dir() else None
    ) as folder:
        page = Path(folder) / "lumina.html"
        page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
        if program := next(filter(None, map(shutil.which, _APP_BROWSERS)), None):
            quiet = subprocess.DEVNULL
            command = [program, f"--app={page.as_uri()}", "--window-size=1400,900"]
            subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, **DETACHED)
        else:
            Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
