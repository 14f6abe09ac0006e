"""Choosing what to export, in which form, and where to."""

import os
import re
from functools import partial
from pathlib import Path

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Button, Input, Select, Static

from lumina_app.tui.background import Job
from lumina_app.tui.run.session import Session
from lumina_app.tui.widgets.dialog import Confirm, Dialog, buttons, labelled
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import choice
from lumina_app.tui.words import lines

_LOADS = "loads"
_FORMATS = {
    ".html": "Report with charts (.html)",
    ".xlsx": "Excel workbook (.xlsx)",
    ".csv": "Table (.csv)",
    ".parquet": "Table (.parquet)",
    ".json": "JSON (.json)",
    "": "A folder of MATPOWER cases",
    _LOADS: "Their loads, as a sweep to screen again (.csv)",
}


class _Stopped(Exception):
    pass


class ExportDialog(Dialog[None]):
    AUTO_FOCUS = "#path"
    hint = "tab moves · enter exports · esc cancels"

    def __init__(self, session: Session, choices: dict[str, pl.Series], owner: Widget) -> None:
        """`owner` keeps the job going once the dialog has closed."""
        super().__init__("Export")
        self._session, self._owner = session, owner
        rows = session.results.rows
        flagged = rows.select("row", "verdict").filter(pl.col("verdict") != "ok")["row"]
        self._choices = dict(choices)
        if len(flagged):
            self._choices[f"The flagged scenarios ({len(flagged):,})"] = flagged
        self._choices[f"All the scenarios ({len(rows):,})"] = rows["row"]

    def body(self) -> ComposeResult:
        stem = re.sub(r"\W+", "_", self._session.record.case.removeprefix("pglib_opf_"))
        yield labelled("What", choice("rows", {name: name for name in self._choices}))
        yield labelled("As", choice("format", _FORMATS))
        yield labelled("To", Input(f"{stem}.html", id="path", classes="path", compact=True))
        yield Static(id="message")
        yield buttons("Export")

    def on_mount(self) -> None:
        self._follow_path()

    @on(Select.Changed, "#format")
    def _follow_format(self, event: Select.Changed) -> None:
        entry, suffix = self.query_one(Input), ".csv" if event.value == _LOADS else str(event.value)
        now = self._suffix()
        if now != suffix and now in _FORMATS:
            entry.value = entry.value[: len(entry.value) - len(now)] + suffix

    @on(Input.Changed)
    def _follow_path(self) -> None:
        formats, suffix = self.query_one("#format", Select), self._suffix()
        if suffix in _FORMATS and formats.value != _LOADS:
            with formats.prevent(Select.Changed):
                formats.value = suffix
        self.say(f"In {self._path().parent}", problem=False)

    @on(Input.Submitted)
    @on(Button.Pressed, "#go")
    def _export(self) -> None:
        if not self.query_one(Input).value.strip():
            self.say("Give it a name.")
            return
        rows = self._choices[str(self.query_one("#rows", Select).value)]
        loads = self.query_one("#format", Select).value == _LOADS
        _start(self._owner, self._session, self._path(), rows, loads, overwrite=False)
        self.dismiss(None)

    def _suffix(self) -> str:
        return Path(self.query_one(Input).value).suffix.lower()

    def _path(self) -> Path:
        return Path(os.path.expanduser(self.query_one(Input).value.strip())).absolute()  # noqa: PTH111


def _start(
    owner: Widget, session: Session, path: Path, rows: pl.Series, loads: bool, overwrite: bool
) -> None:
    def work(job: Job) -> str | None:
        """The news, or None if the path is taken."""
        from lumina_engine.export.exporter import export
        from lumina_engine.export.formats import AlreadyExists

        def progress(done: int, total: int) -> None:
            if job.cancelled:
                raise _Stopped
            job.fraction, job.status = done / max(total, 1), f"{done:,}/{total:,}"

        run = session.run(solvable=True)
        try:
            result = export(run, path, rows, loads=loads, overwrite=overwrite, progress=progress)
        except AlreadyExists:
            return None
        except _Stopped:
            return "Stopped. Nothing was written."
        return "\n".join([result.message, *result.notes])

    def done(news: str | None) -> None:
        if news is None:
            again = partial(_start, owner, session, path, rows, loads, overwrite=True)
            owner.app.push_screen(Confirm(f"{path} exists already.", "Replace it", again))
        else:
            owner.notify(lines(news), title="Export", timeout=10, markup=False)

    app_of(owner).jobs.start("Exporting", owner, work, done)
