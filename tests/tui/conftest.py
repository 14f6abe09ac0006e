import asyncio
import gc
import inspect
import shutil
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import pytest
from textual import events
from textual.widgets import Collapsible

import lumina_app
from lumina_app.tui.app import LuminaApp
from lumina_app.tui.widgets.frame import TopBar
from lumina_engine.results import layout
from lumina_engine.screening.workers import Cancelled
from lumina_engine.study.batch_solver import BatchSolver

TOWN = Path(__file__).with_name("town.m")
PATIENCE_SECONDS = 180  # the solver may have to be compiled


async def handled(*_):
    """Until every task is waiting, so that no message is on its way. It needs no clock."""
    await asyncio.sleep(0)
    while asyncio.get_running_loop()._ready:
        await asyncio.sleep(0)


class Operator:
    """Someone at the keyboard, who knows only what the screen shows."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    @property
    def selected(self):
        return self.line("▌")

    def line(self, text):
        lines = [line for line in self.screen.splitlines() if text in line]
        assert lines, self.screen
        return lines[0]

    @property
    def news(self):
        return "\n".join(call.args[0] for call in self.app.notify.call_args_list)

    async def press(self, *keys):
        for key in keys:
            await self.app._press_keys([key])
            await self.settle()

    async def type(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    @property
    def text(self):
        """The screen's words, however they are wrapped and boxed."""
        return " ".join(self.screen.replace("│", " ").split())

    async def click(self, text, times=1):
        line = self.line(text)
        place = line.index(text), self.screen.splitlines().index(line)
        await self.pilot.click(offset=place, times=times)
        await self.settle()

    async def tab(self, name):
        await self.press(str(1 + [pane.label for pane in self.app.screen.panes].index(name)))

    async def choose(self, menu, label):
        select = await self.field(menu)
        select.value = next(value for text, value in select._options if label in str(text))
        await self.settle()

    async def fill(self, entry, text):
        (await self.field(entry)).focus().value = str(text)
        await self.settle()

    async def field(self, name):
        """Unfolds the form's other options if it has to."""
        screen = self.app.screen
        if not screen.query(f"#{name}") or screen.query(f"Collapsible.-collapsed #{name}"):
            screen.query_one(Collapsible).collapsed = False
            await self.settle()
        return screen.query_one(f"#{name}")

    async def sees(self, text):
        await self.until(lambda: text in self.screen + self.news)

    async def waits(self):
        """Until the top bar's jobs have ended, and any that they led to."""
        await self.until(lambda: not self.app.jobs)

    async def until(self, condition, settle=True):
        """The condition holds on return: after settling too, which may begin something new."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (condition() and (not settle or (await self.settle() and condition()))):
            assert time.monotonic() < deadline, self.screen + self.news
            await asyncio.sleep(0.005)
            if settle:
                await self._draw()

    async def settle(self):
        """Until nothing but those jobs is at work, and all of it has been drawn."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while await self._draw() or any(one.node is not self.app for one in self.app.workers):
            assert time.monotonic() < deadline, self.screen + self.news
            await asyncio.sleep(0.001)
        return True

    async def _draw(self):
        """Does now what the timers would do soon, and says whether that left more to do."""
        await handled()
        screen = self.app.screen
        for bar in screen.children:
            if isinstance(bar, TopBar):
                bar._look()
        await handled()
        screen._on_timer_update()
        return bool(asyncio.get_running_loop()._ready or self.app._batch_count)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{n: pyfuncitem.funcargs[n] for n in inspect.signature(test).parameters}))
    return True


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test starts as a newcomer, in an empty folder."""
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path / "home"))
    (tmp_path / "desk").mkdir()
    monkeypatch.chdir(tmp_path / "desk")
    return tmp_path / "home"


@pytest.fixture
def cheap_collections():
    """The application puts full garbage collections off. Here they pass over what is loaded."""
    thresholds = gc.get_threshold()
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 3, 2**30)
    yield
    gc.set_threshold(*thresholds)


@pytest.fixture
def console(home, monkeypatch, cheap_collections, tmp_path_factory):
    # A layout starts a process, so the tests share theirs.
    monkeypatch.setattr(layout, "user_folder", lambda _: tmp_path_factory.getbasetemp())
    for module in ("app", "pilot"):  # Textual guesses that it is idle from the processor's time
        monkeypatch.setattr(f"textual.{module}.wait_for_idle", handled)

    @asynccontextmanager
    async def start(*arguments, size=(80, 24)):
        app = LuminaApp(*map(str, arguments))
        app.notify = Mock(wraps=app.notify)  # toasts expire by the clock
        async with app.run_test(size=size) as pilot:
            operator = Operator(pilot)
            await operator.settle()
            yield operator
        assert not (fault := home / "settings" / "last-fault.txt").exists(), fault.read_text()

    return start


class Gate:
    """The solver gets as far as `rows`, in batches of 8, and waits there to be stopped."""

    def __init__(self):
        self.rows, self._stopped = 0, Event()

    def let_through(self, rows):
        if rows[0] >= self.rows:
            self._stopped.wait(PATIENCE_SECONDS)
            raise Cancelled

    async def stop(self, operator):
        await operator.press("x")
        self._stopped.set()
        await operator.waits()
        self._stopped.clear()


@pytest.fixture
def gate(monkeypatch):
    gate, find = Gate(), BatchSolver.find

    def gated(solver, rows, *others):
        gate.let_through(rows)
        return find(solver, rows, *others)

    monkeypatch.setattr(BatchSolver, "find", gated)
    monkeypatch.setattr(BatchSolver, "batch_rows", lambda _: 8)
    yield gate
    gate._stopped.set()


@pytest.fixture
def town():
    return Path(shutil.copy(TOWN, "town.m"))


@pytest.fixture(scope="session")
def screened(tmp_path_factory):
    def screen(**options):
        run = lumina_app.screen(TOWN, model="none", out=tmp_path_factory.mktemp("run"), **options)
        replace(run.record, seconds=1).write(run.folder)
        return run.folder

    return {
        "ramp": screen(scale=(1, 1.48, 21)),
        "outages": screen(scale=(0.8, 1, 2), outages="n-1"),
    }


@pytest.fixture
def ramp(screened, tmp_path):
    return shutil.copytree(screened["ramp"], tmp_path / "ramp")


@pytest.fixture
def outages(screened, tmp_path):
    return shutil.copytree(screened["outages"], tmp_path / "outages")
