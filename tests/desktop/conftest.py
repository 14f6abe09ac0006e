import subprocess
import sys
from contextlib import contextmanager

import pytest
from yarl import URL

COMMAND = [sys.executable, "-c", "from lumina_app.cli import main; main()", "desktop"]


@pytest.fixture(scope="session")
def launched():
    @contextmanager
    def launch():
        command = [*COMMAND, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process, URL(process.stdout.readline().strip())
            finally:
                process.kill()

    return launch
