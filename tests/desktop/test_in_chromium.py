"""The desktop window in a real browser, from an empty form to an exported file."""

import re
import shutil
import time
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from lumina_engine.results.run import recent_runs

TOWN = Path(__file__).parents[1] / "tui" / "town.m"
PATIENCE_SECONDS = 180  # the solver may have to be compiled
CODES = re.compile(rb"\x1b\[[0-9;?<>=$]*[a-zA-Z]")
# Else Chromium calls its makers as it starts.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Window:
    """The terminal is painted on a canvas, so its text is read as it arrives."""

    def __init__(self, page, address):
        self.page, self.received, self.faults, self.requests = page, b"", [], []
        page.on("websocket", lambda socket: socket.on("framereceived", self._receive))
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(str(address))

    def press(self, key, answer):
        self.received = b""
        self.page.keyboard.press(key)
        self.sees(answer)

    def sees(self, text):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text.encode() not in (shown := CODES.sub(b"", self.received)):
            assert time.monotonic() < deadline, shown[-4000:].decode(errors="replace")
            self.page.wait_for_timeout(50)

    def _receive(self, frame):
        self.received += frame if isinstance(frame, bytes) else b""


@pytest.fixture
def window(launched, tmp_path, monkeypatch):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with launched() as (_, address), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(
            viewport={"width": 1000, "height": 605},
            permissions=["clipboard-read", "clipboard-write"],
        )
        yield (window := Window(page, address))
        browser.close()
    assert not window.faults
    assert all(url.startswith(str(address)) for url in window.requests)
    assert not (tmp_path / "home" / "settings" / "last-fault.txt").exists()


def test_screening_verifying_and_exporting(window):
    page = window.page
    window.sees("Try a sample")
    window.press("o", "More options")
    page.evaluate("path => navigator.clipboard.writeText(path)", str(TOWN))
    window.press("Control+v", "town.m")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.type("150")  # % of the case's load, at the top of the range
    window.press("Enter", "screened in")
    window.sees("▌✗ infeasible  150%")  # the table is filled after the top bar
    (run,) = recent_runs()
    assert "0.8 to 1.5" in run.record.sweep

    window.press("v", "150%: ✓ confirmed")  # a row is marked before its outcome is saved
    window.press("e", "enter exports")
    page.keyboard.type("flagged.csv")
    window.press("Enter", "Exported")
    exported = pl.read_csv("flagged.csv")
    assert sorted(exported["row"]) == run.flagged()["row"].to_list() != []
    assert exported["verification"].drop_nulls().to_list() == ["confirmed"]

    window.press("2", "Trouble")
    window.press("t", "LUMINA")
    around_the_cells = page.locator(".xterm-viewport")
    assert around_the_cells.bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
    expect(around_the_cells).to_have_css("background-color", "rgb(251, 252, 253)", timeout=30_000)
