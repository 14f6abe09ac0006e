"""Fine-tuning in a process of its own, which can be killed and which ends with its parent.

It is a plain subprocess, since `multiprocessing` cannot start inside Textual. The two exchange
pickles over their own pipes. Only the parent writes the model, so no crash can harm the old one.
"""

import pickle
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event as Signal
from typing import IO

from lumina_engine.errors import InputError
from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.labels import printable
from lumina_engine.network.model import Network
from lumina_engine.processes import DETACHED, child_environment, module_command
from lumina_engine.remedy import WithRemedy, finding_of
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.registry import ModelRef, resolve_model, set_aside, tuned_path
from lumina_engine.surrogate.training.events import Cancelled, Event, Failed, Finished, Progress
from lumina_engine.surrogate.training.job import Job, Outcome, send

MAX_MINUTES = 24 * 60
# Threads that spin while they wait make training crawl when something else has one of the cores.
THREADING = {"OMP_WAIT_POLICY": "PASSIVE"}
UNCHANGED = "The earlier model is as it was."


class FineTuning:
    """Iterating it does the work. Without `out`, the result becomes the case's default model."""

    def __init__(
        self,
        network: Network,
        sweep: Sweep | Sequence[Sweep | None] | None = None,
        minutes: float = 3.0,
        out: Path | None = None,
        device: str = "auto",
        model: str | None = None,
        outages: OutageSetup | None = None,
    ) -> None:
        """With `outages` it learns those; without, the optimum of the intact grid."""
        if not 0 < minutes <= MAX_MINUTES:
            raise InputError(f"Fine-tuning takes above 0 and up to {MAX_MINUTES} minutes.")
        self.path = out or tuned_path(network)
        start = incumbent = resolve_model(network, model)
        if out is None:
            incumbent = resolve_model(network)
        elif out.exists():
            incumbent = _earlier(network, out)
        sweeps = sweep if isinstance(sweep, Sequence) else [sweep]
        self._job = Job(
            network,
            sweeps,
            start if model else incumbent,
            incumbent,
            time.time() + 60 * minutes,
            device,
            outages,
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = Signal()
        try:  # now, rather than after the training
            self.path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(f"Cannot write here: {error.strerror}.", file=self.path) from error

    def cancel(self) -> None:
        """From any thread."""
        self._cancelled.set()
        if self._process:
            self._process.kill()

    def __iter__(self) -> Iterator[Event]:
        with tempfile.TemporaryFile() as errors:
            process = self._process = subprocess.Popen(
                module_command(f"{__name__}_process"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=child_environment(**THREADING),
                **DETACHED,  # Ctrl-C is for the parent to handle
            )
            assert process.stdin and process.stdout
            last = None
            try:
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    send(self._job, process.stdin)
                    while not self._cancelled.is_set():
                        if not isinstance(event := pickle.load(process.stdout), Progress):
                            last = event
                            break
                        yield event
            finally:
                process.kill()
                with suppress(OSError):
                    process.communicate()
            yield self._ending(last, errors)

    def _ending(self, last: Outcome | Failed | None, errors: IO[bytes]) -> Event:
        if self._cancelled.is_set():
            return Cancelled()
        if last is None:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()
            why = (
                printable(lines[-1])[:300] if lines else "it was killed, perhaps for lack of memory"
            )
            return Failed(f"Fine-tuning stopped: {why.rstrip('.')}. {UNCHANGED}")
        if isinstance(last, Failed):
            return last
        if last.checkpoint is None:
            finding, remedy = finding_of(last.message), getattr(last.message, "remedy", "")
            return Finished(
                False, None, WithRemedy(f"{finding} {UNCHANGED}", remedy), last.comparison
            )
        try:
            earlier = set_aside(self.path) if self.path.exists() else None
            last.checkpoint.save(self.path)
        except OSError as error:
            return Failed(f"Cannot save the model: {error}. {UNCHANGED}")
        kept = f" The earlier model is kept as {printable(str(earlier))}." if earlier else ""
        return Finished(True, self.path, last.message + kept, last.comparison)


def _earlier(network: Network, path: Path) -> ModelRef:
    with suppress(InputError):
        if (model := ModelRef.at(path)).card.grid == grid_fingerprint(network):
            return model
    raise InputError("This exists, and is no model tuned for this grid.", "Name a new file.", path)
