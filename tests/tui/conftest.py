import asyncio
import inspect
import shutil
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from textual import events
from textual.widgets import Collapsible

import lumina_app
from lumina_app.tui.app import LuminaApp

TOWN = Path(__file__).with_name("town.m")
PATIENCE_SECONDS = 180  # the solver may have to be compiled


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
        return "\n".join(note.message for note in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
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
        select = self.app.screen.query_one(f"#{menu}")
        select.value = next(value for text, value in select._options if label in str(text))
        await self.settle()

    async def fill(self, entry, text):
        field = self.app.screen.query_one(f"#{entry}")
        for fold in field.ancestors:
            if isinstance(fold, Collapsible):
                fold.collapsed = False
        await self.settle()
        field.focus().value = str(text)
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.screen + self.news)

    async def waits(self):
        """Until the top bar's jobs have ended."""
        await self.until(lambda: not self.app.jobs)

    async def until(self, condition, settle=True):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen + self.news
            await asyncio.sleep(0.01)
        if settle:
            await self.settle()

    async def settle(self):
        """Until nothing but those jobs is at work, and all of it has been drawn."""
        calm = 0
        while calm < 2:
            await self.pilot.pause(0.005)
            calm = calm + 1 if len(self.app.workers) <= len(self.app.jobs) else 0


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
def console(home):
    @asynccontextmanager
    async def start(*arguments, size=(80, 24)):
        async with LuminaApp(*map(str, arguments)).run_test(size=size) as pilot:
            operator = Operator(pilot)
            await operator.settle()
            yield operator
        assert not (fault := home / "settings" / "last-fault.txt").exists(), fault.read_text()

    return start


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
