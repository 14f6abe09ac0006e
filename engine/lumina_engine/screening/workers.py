"""Where batches are solved: on this machine's threads, or through them on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event, Semaphore
from typing import Any, TypeVar

from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.study.batch_solver import BatchSolver

Result = TypeVar("Result")

# Calls one of a batch solver's methods, wherever that batch solver is.
Ask = Callable[..., Any]

CONNECT_SECONDS = 10
_KILLED = (
    "Each Dask worker that was given one of the batches died, most likely for lack of memory. "
    "Give the workers more memory or fewer threads; their logs have the cause."
)
# A task on a cluster takes milliseconds to arrange, so it carries several batches.
_BATCHES_A_TASK = 4
_POLL_SECONDS = 0.1


class Cancelled(Exception):
    pass


class Workers:
    """A thread pool with a short queue, so that the order of work can be decided late."""

    def __init__(self, ask: Ask, threads: int, cancel: Event, batches_a_task: int = 1) -> None:
        self.ask, self.threads, self._cancel = ask, threads, cancel
        self.batch_rows: int = ask(BatchSolver.batch_rows) * batches_a_task
        self._pool = ThreadPoolExecutor(threads, "screening")
        self._slots = Semaphore(2 * threads)
        self._failure: BaseException | None = None

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Waits for a place in the queue. Raises if the run was cancelled or any work failed."""
        while not self._slots.acquire(timeout=_POLL_SECONDS):
            self._check()
        try:
            self._check()
        except BaseException:
            self._slots.release()
            raise
        future = self._pool.submit(self._unless_stopped, work, *arguments)
        future.add_done_callback(self._finished)
        return future

    def result(self, future: Future[Result]) -> Result:
        """Compiled code cannot be interrupted, but waiting for it can."""
        while not wait([future], _POLL_SECONDS).done:
            self._check()
        return future.result()

    def close(self) -> None:
        self._pool.shutdown()

    def _check(self) -> None:
        if self._failure or self._cancel.is_set():
            raise self._failure or Cancelled

    def _unless_stopped(self, work: Callable[..., Result], *arguments: Any) -> Result:
        self._check()
        return work(*arguments)

    def _finished(self, future: Future[Any]) -> None:
        self._failure = self._failure or future.exception()
        self._slots.release()


@contextmanager
def local_workers(
    batch_solver: BatchSolver, jobs: int | None, cancel: Event, on_compile: Callable[[], None]
) -> Iterator[Workers]:
    from numba.core import event

    class Compiling(event.Listener):
        def on_start(self, _: Any) -> None:
            on_compile()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Compiling()):
        workers = Workers(
            lambda ask, *args: ask(batch_solver, *args), jobs or usable_cores(), cancel
        )
        try:
            yield workers
        finally:
            workers.close()


@contextmanager
def cluster_workers(
    batch_solver: BatchSolver, address: str, jobs: int | None, cancel: Event
) -> Iterator[Workers]:
    """Dask runs a lost worker's batches again elsewhere; results are stored only from here."""
    with _connect(address) as client:
        from distributed import KilledWorker

        def ask(method: Callable[..., Any], *arguments: Any) -> Any:
            future = client.submit(method, remote, *arguments, pure=False)
            # Not `result(timeout)`: running out there cancels a fetch that other threads share.
            done = Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(0.2):
                if cancel.is_set():
                    raise Cancelled
            try:
                return future.result()
            except KilledWorker:
                raise ChildProcessError(_KILLED) from None
            except CancelledError:
                raise ConnectionError(f"The Dask scheduler at {address} has gone.") from None

        # A task rather than scattered data, which would be lost with the worker that holds it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            remote = client.submit(BatchSolver, batch_solver.study, pure=False)
        ask(BatchSolver.batch_rows)  # waits for the first worker
        threads = jobs or 2 * max(sum(client.nthreads().values()), usable_cores())
        workers = Workers(ask, threads, cancel, _BATCHES_A_TASK)
        try:
            yield workers
        finally:
            workers.close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask.", "Install it with: pip install 'lumina-app[cluster]'"
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}).",
            "Start one with `dask scheduler`, and give the address that it prints.",
        ) from None
