"""Work that runs off the interface's thread. When it fails, the user gets a message.

Textual's own thread workers are waited for at exit, and compiled code cannot be interrupted, so
these are daemon threads.
"""

import asyncio
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any, TypeVar

from textual.app import App
from textual.dom import DOMNode
from textual.widget import Widget

from lumina_app.tui.messages import note_here, refusal_here
from lumina_app.tui.words import lines
from lumina_engine.errors import InputError
from lumina_engine.folders import user_folder

Result = TypeVar("Result")
OnFailure = Callable[[str], object]

_threads: set[Thread] = set()


async def in_thread(work: Callable[[], Result]) -> Result:
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # polars' panics are not Exceptions
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(error))
        finally:
            _threads.discard(thread)

    thread = Thread(target=run, daemon=True)
    _threads.add(thread)
    thread.start()
    return await asyncio.wrap_future(future)


def finish(seconds: float) -> bool:
    """Waits for the threads that are still at work, and says whether they all ended."""
    deadline = time.monotonic() + seconds
    for thread in list(_threads):
        thread.join(max(deadline - time.monotonic(), 0))
    return not _threads


def ahead(owner: Widget, work: Callable[[], object]) -> None:
    """Work that only saves time later. If it fails, it is told when it is really needed."""
    Lane(owner, _ignore).submit(work, _ignore)


def explain(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        problem = refusal_here(error) if isinstance(error, InputError) else str(error)
        if isinstance(error, OSError) and error.strerror:
            problem = f"{error.filename}: " * bool(error.filename) + f"{error.strerror}."
        return lines(" ".join([problem, *map(note_here, getattr(error, "__notes__", ()))]))
    log = record_fault(error)
    return lines(f"Something went wrong: {error!r}." + f" The details are in {log}" * bool(log))


def record_fault(error: Exception) -> Path | None:
    log = user_folder("settings") / "last-fault.txt"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("".join(traceback.format_exception(error)), encoding="utf-8")
    except OSError:
        return None
    return log


def complain(owner: Widget | App[Any], message: str) -> None:
    owner.notify(message, severity="error", timeout=15, markup=False)


def _start(owner: DOMNode, task: Callable[[], Any]) -> None:
    """Textual makes the coroutine, so none is left unawaited if the owner closes first."""
    owner.run_worker(task)


def _ignore(result: object) -> None:
    pass


class Lane:
    """Runs one short task at a time. A newer request replaces one that is still waiting."""

    def __init__(self, owner: Widget, failed: OnFailure | None = None) -> None:
        self._owner = owner
        self._failed = failed or (lambda message: complain(owner, message))
        self._waiting: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._wanted = True
        self.busy = False

    def submit(self, work: Callable[[], Result], then: Callable[[Result], object]) -> None:
        """`work` runs on another thread; `then` gets its result on the interface's."""
        self._waiting = work, then
        if not self.busy:
            self.busy = True
            _start(self._owner, self._drain)

    def drop(self) -> None:
        """Whatever has been asked for so far gets no answer."""
        self._waiting, self._wanted = None, False

    async def _drain(self) -> None:
        while self._waiting:
            (work, then), self._waiting, self._wanted = self._waiting, None, True
            try:
                result = await in_thread(work)
            except Exception as error:
                if self._wanted and self._owner.is_running:
                    self._failed(explain(error))
            else:
                if self._wanted and self._owner.is_running:
                    then(result)
        self.busy = False


class Stopped(Exception):
    """Ends work that reports its progress."""


class Job:
    """Long work, shown in the top bar until it ends. Its thread sets `status` and `fraction`."""

    def __init__(self, name: str, owner: Widget) -> None:
        self.name, self._owner = name, owner
        self.status = ""
        self.fraction: float | None = None
        self._cancelled, self.ended = Event(), asyncio.Event()
        self._stops: list[Callable[[], object]] = []

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        self._cancelled.set()
        for stop in self._stops:
            stop()

    def on_cancel(self, stop: Callable[[], object]) -> None:
        self._stops.append(stop)
        if self.cancelled:
            stop()

    def advance(self, done: int, total: int, stage: str = "") -> None:
        if self.cancelled:
            raise Stopped
        self.fraction, self.status = done / max(total, 1), f"{stage} {done:,}/{total:,}".strip()

    def tell(self, news: str) -> None:
        self.post(lambda: self._owner.notify(lines(news), timeout=10, markup=False))

    def post(self, callback: Callable[..., object], *arguments: object) -> None:
        """Calls back on the interface's thread."""
        with suppress(RuntimeError):  # the application has closed
            self._owner.call_later(callback, *arguments)


class Jobs(dict[str, Job]):
    """What is running, by name, oldest first. A job stays listed until its thread has ended."""

    @property
    def at_work(self) -> list[str]:
        """Those that have not been told to stop."""
        return [name for name, job in self.items() if not job.cancelled]

    def start(
        self,
        name: str,
        owner: Widget,
        work: Callable[[Job], Result],
        then: Callable[[Result], object],
        failed: OnFailure | None = None,
    ) -> None:
        if name in self.at_work:
            owner.notify(f"{name} is under way already. Press x to stop it.", severity="warning")
            return
        app, stopping = owner.app, self.pop(name, None)
        job = self[name] = Job(name, owner)

        async def to_its_end() -> Result:
            try:
                if stopping:  # it may still hold the run's folder
                    await stopping.ended.wait()
                return await in_thread(lambda: work(job))
            except asyncio.CancelledError:
                job.cancel()
                raise
            finally:
                job.ended.set()
                if self.get(name) is job:
                    del self[name]
                if app.is_running:
                    app.refresh_bindings()

        async def supervise() -> None:
            try:
                result = await to_its_end()
            except Exception as error:
                message = explain(error)
                complain(app, message)
                if failed and owner.is_running:
                    failed(message)
            else:
                if owner.is_running:
                    then(result)

        _start(app, supervise)  # a job may outlast its screen

    def cancel(self) -> None:
        for job in self.values():
            job.cancel()
