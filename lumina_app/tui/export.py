"""Choosing what to export, in which form, and where to."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Button, Input, Select, Static

from lumina_app.tui.background import Job
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.dialog import Confirm, Dialog, buttons, labelled
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import choice
from lumina_app.tui.words import lines, without_options
from lumina_engine.errors import InputError
from lumina_engine.export import FORMATS, AlreadyExists
from lumina_engine.folders import expanded

_LOADS = "loads"
_FORMATS = FORMATS | {_LOADS: "Their loads, as a sweep to screen again (.csv)"}


class _Stopped(Exception):
    pass


class Order(NamedTuple):
    """What the dialog was told."""

    rows: str
    format: str
    path: str

    @property
    def place(self) -> Path:
        return expanded(self.path.strip()).absolute()


class Export:
    """Asks, then exports in the background. If that is refused, it asks again."""

    def __init__(self, session: Session, owner: Widget, offers: dict[str, pl.Series]) -> None:
        """`offers` are sets of rows to list first. `owner` keeps the job going."""
        self._session, self._owner = session, owner
        rows = session.results.rows.select("row", "verdict")
        flagged = rows.filter(pl.col("verdict") != "ok")["row"]
        sets: list[tuple[str, pl.Series, dict[str, Any]]] = [
            *((name, places, {"rows": self._saved(places)}) for name, places in offers.items()),
            ("The flagged scenarios", flagged, {}),
            ("All the scenarios", rows["row"], {"everything": True}),
        ]
        self._choices: dict[str, dict[str, Any]] = {}  # the arguments of `export`
        for name, places, arguments in sets:
            if count := len(self._saved(places)):
                of = "" if count == len(places) else f" saved of {len(places):,}"
                self._choices[f"{name} ({count:,}{of})"] = arguments

    def ask(self, order: Order | None = None, problem: str = "") -> None:
        if not self._choices:
            self._owner.notify("Nothing is saved yet. Let the screening get further first.")
            return
        stem = re.sub(r"\W+", "_", self._session.record.case.removeprefix("pglib_opf_"))
        order = order or Order(next(iter(self._choices)), ".html", f"{stem}.html")
        self._owner.app.push_screen(ExportDialog(list(self._choices), order, problem), self._start)

    def _saved(self, places: pl.Series) -> pl.Series:
        return places.filter(places < self._session.saved_rows)

    def _start(self, order: Order | None, overwrite: bool = False) -> None:
        if order:
            work, done = partial(self._write, order, overwrite), partial(self._done, order)
            app_of(self._owner).jobs.start("Exporting", self._owner, work, done)

    def _write(self, order: Order, overwrite: bool, job: Job) -> str | InputError:
        from lumina_engine.export import export_run

        def progress(done: int, total: int) -> None:
            if job.cancelled:
                raise _Stopped
            job.fraction, job.status = done / max(total, 1), f"{done:,}/{total:,}"

        try:
            result = export_run(
                self._session.run(solvable=True),
                order.place,
                **self._choices[order.rows],
                loads=order.format == _LOADS,
                overwrite=overwrite,
                progress=progress,
            )
        except InputError as refusal:
            return refusal
        except _Stopped:
            return "Stopped. Nothing was written."
        return "\n".join([result.message, *result.notes])

    def _done(self, order: Order, news: str | InputError) -> None:
        if isinstance(news, AlreadyExists):
            again = partial(self._start, order, overwrite=True)
            self._owner.app.push_screen(Confirm(f"{order.place} exists.", "Replace it", again))
        elif isinstance(news, InputError):
            self.ask(order, without_options(f"{news.problem} {news.remedy}"))
        else:
            text = lines(without_options(news))
            self._owner.notify(text, title="Export", timeout=10, markup=False)


class ExportDialog(Dialog[Order]):
    AUTO_FOCUS = "#path"
    hint = "tab moves · enter exports · esc cancels"

    def __init__(self, choices: list[str], order: Order, problem: str) -> None:
        super().__init__("Export")
        self._choices, self._given, self._problem = choices, order, problem

    def body(self) -> ComposeResult:
        rows, format, path = self._given
        yield labelled("What", choice("rows", {name: name for name in self._choices}, rows))
        yield labelled("As", choice("format", _FORMATS, format))
        yield labelled("To", Input(path, id="path", classes="path", compact=True))
        yield Static(id="message")
        yield buttons("Export")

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
        if self._problem and self._order().path == self._given.path:
            self.say(self._problem)
        else:
            self.say(f"In {self._order().place.parent}", problem=False)

    @on(Input.Submitted)
    @on(Button.Pressed, "#go")
    def _export(self) -> None:
        if not self.query_one(Input).value.strip():
            self.say("Give it a name.")
            return
        self.dismiss(self._order())

    def _suffix(self) -> str:
        return Path(self.query_one(Input).value).suffix.lower()

    def _order(self) -> Order:
        rows, format = (str(select.value) for select in self.query(Select))
        return Order(rows, format, self.query_one(Input).value)
