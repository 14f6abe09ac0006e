"""pandapower in a process of its own, which is the only way to stop it at a time limit.

A plain subprocess, not `multiprocessing`: that cannot start inside a terminal application, and it
runs the caller's script again. Run as a module, this file is the other end of the pipes.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Event, Timer
from typing import IO, Any

from lumina_engine.network.model import Network
from lumina_engine.processes import DETACHED, child_environment, module_command
from lumina_engine.verify.reported_row import ReportedRow
from lumina_engine.verify.result import Check

_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class PandapowerProcess:
    """Serves one thread at a time; `stop` may come from any."""

    def __init__(self, grid: Network) -> None:
        # A copy, since other threads fill the original's caches while this is being pickled.
        self.grid, self._stopped = replace(grid), False
        self._start()

    def examine(self, reported: ReportedRow, seconds: float) -> list[Check]:
        """The power flows' checks, then the optimiser's, as far as they get in this time."""
        if self._process.poll() is not None and not self._stopped:
            self.close()
            self._start()
        process, late = self._process, Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            late.set()
            process.kill()

        timer = Timer(seconds, give_up)
        stages: list[list[Check]] = []
        with suppress(*_BROKEN_PIPE):
            try:
                self._await_ready(process.stdin, process.stdout)
                timer.start()
                _send(process.stdin, reported)
                while len(stages) < 1 + reported.optimise:
                    stages.append(pickle.load(process.stdout))
            finally:
                timer.cancel()
        checks = [check for stage in stages for check in stage]
        if late.is_set() or len(stages) < 1 + reported.optimise:
            self.close()
        if len(stages) < 1 + reported.optimise:
            what = "Its optimiser" if stages else "pandapower"
            why = f"passed the time limit of {seconds:g} s" if late.is_set() else "stopped abruptly"
            checks.append(Check("time", "inconclusive", f"{what} {why}.", essential=not stages))
        return checks

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process as process:
            process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._ready = False
        self._process = subprocess.Popen(
            module_command(__name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # pandapower would spend longer compiling its helpers than it spends in them.
            env=child_environment(NUMBA_DISABLE_JIT="1"),
            **DETACHED,
        )
        if self._stopped:
            self._process.kill()

    def _await_ready(self, orders: IO[bytes], answers: IO[bytes]) -> None:
        """Loading pandapower and building the net do not count against a row's time."""
        if not self._ready:
            _send(orders, self.grid)
            if failure := pickle.load(answers):
                raise RuntimeError(f"pandapower could not be started:\n{failure}")
            self._ready = True


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    orders, answers = (
        os.fdopen(sys.stdin.fileno(), "rb"),
        os.fdopen(os.dup(sys.stdout.fileno()), "wb"),
    )
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints is no answer
    try:
        from lumina_engine.verify.flows import flow_checks
        from lumina_engine.verify.optima import optimum_checks
        from lumina_engine.verify.pandapower_net import PandapowerNet

        pandapower_net = PandapowerNet(pickle.load(orders))
    except Exception:
        _send(answers, traceback.format_exc())
        return
    _send(answers, None)
    while orders.peek(1):
        reported = pickle.load(orders)
        _send(answers, _survived(flow_checks(pandapower_net, reported), essential=True))
        if reported.optimise:
            _send(answers, _survived(optimum_checks(pandapower_net, reported), essential=False))


def _survived(checks: Iterator[Check], essential: bool) -> list[Check]:
    """A row that pandapower cannot handle fails alone."""
    done: list[Check] = []
    try:
        done.extend(checks)
    except Exception as error:
        detail = f"pandapower failed with {type(error).__name__}: {error}."
        done.append(Check("fault", "inconclusive", detail, essential=essential))
    return done


if __name__ == "__main__":
    _serve()
