"""Choosing what to export, in which form, and where to."""

import os
import re
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Input, Select, Static

from lumina_app.tui.background import Job, Stopped
from lumina_app.tui.messages import without_options
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.dialog import Confirm, buttons, labelled
from lumina_app.tui.widgets.form import Form
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import choice, is_folder
from lumina_app.tui.words import lines
from lumina_engine.errors import InputError
from lumina_engine.export import FOLDER, FORMATS, AlreadyExists
from lumina_engine.folders import expanded


class Format(NamedTuple):
    label: str
    suffix: str
    arguments: tuple[tuple[str, Any], ...] = ()  # of `export_run`
    tag: str = ""  # ends the suggested name


_FORMATS = {suffix: Format(label, suffix) for suffix, label in FORMATS.items()} | {
    "loads": Format(
        "Their loads, as a sweep to screen again (.csv)", ".csv", (("loads", True),), "_loads"
    )
}


class Offer(NamedTuple):
    """Rows to export, in their order. With no `rows`, they are the run's flagged ones, or all."""

    name: str
    rows: pl.Series | None = None
    chosen_by: str = ""


FLAGGED, EVERYTHING = Offer("The flagged scenarios"), Offer("All the scenarios")


class Order(NamedTuple):
    """What the dialog was told."""

    rows: str
    format: str
    place: Path


class Export:
    """Asks, then exports in the background. If that is refused, it asks again."""

    def __init__(self, session: Session, owner: Widget, offers: list[Offer]) -> None:
        """`owner` keeps the job going."""
        self._session, self._owner = session, owner
        self._stem = re.sub(r"\W+", "_", session.record.case.removeprefix("pglib_opf_"))
        self._choices: dict[str, dict[str, Any]] = {}  # the arguments of `export_run`
        rows = session.results.rows.select("row", "verdict")
        for name, places, chosen_by in offers:
            arguments: dict[str, Any] = {"everything": name == EVERYTHING.name}
            if places is None:
                places = rows.filter(arguments["everything"] | (pl.col("verdict") != "ok"))["row"]
            else:
                arguments = {"rows": session.saved(places), "chosen_by": chosen_by}
            if saved := len(session.saved(places)):
                of = "" if saved == len(places) else f" saved of {len(places):,}"
                self._choices[f"{name} ({saved:,}{of})"] = arguments

    def ask(self, order: Order | None = None, problem: str = "") -> None:
        if self._choices:
            dialog = ExportDialog(list(self._choices), self._stem, order, problem)
            self._owner.app.push_screen(dialog, self._start)
        else:
            self._owner.notify("Nothing is saved yet. Let the screening get further first.")

    def _start(self, order: Order | None, overwrite: bool = False) -> None:
        if order:
            work, done = partial(self._write, order, overwrite), partial(self._done, order)
            app_of(self._owner).jobs.start("Exporting", self._owner, work, done)

    def _write(self, order: Order, overwrite: bool, job: Job) -> str | InputError:
        from lumina_engine.export import export_run

        try:
            result = export_run(
                self._session.run(solvable=True),
                order.place,
                **self._choices[order.rows],
                **dict(_FORMATS[order.format].arguments),
                overwrite=overwrite,
                progress=job.advance,
            )
        except InputError as refusal:
            return refusal
        except Stopped:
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


def free_name(stem: str, suffix: str, folder: Path) -> str:
    """A name that nothing in the folder has, so that a suggestion never replaces a file."""
    names = (f"{stem}{f'_{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not os.path.lexists(folder / name))


class ExportDialog(Form[Order]):
    HELP = (
        "Choose the scenarios, the kind of file and its name. A name with no ending gets that of "
        "the kind chosen, and a folder gets a new file. Rows keep the order that you sorted them "
        "in. Nothing is replaced without asking, and a run's own inputs never are."
    )
    AUTO_FOCUS = "#path"
    hint = "tab moves · enter exports · esc cancels"

    def __init__(self, choices: list[str], stem: str, order: Order | None, problem: str) -> None:
        super().__init__("Export")
        self._choices, self._stem, self._refused, self._problem = choices, stem, order, problem
        self._suggested = self._suggestion(".html", Path.cwd())

    def body(self) -> ComposeResult:
        rows, format, path = self._refused or (self._choices[0], ".html", self._suggested)
        labels = {name: one.label for name, one in _FORMATS.items()}
        yield labelled("What", choice("rows", {name: name for name in self._choices}, rows))
        yield labelled("As", choice("format", labels, format))
        yield labelled("To", Input(str(path), id="path", classes="path", compact=True))
        yield Static(id="message")
        yield buttons("Export")

    def submit(self) -> None:
        self.answer(self._order())

    @on(Select.Changed, "#format")
    def _follow_format(self) -> None:
        entry, name, format = self.query_one(Input), self.text("path"), self.text("format")
        ending = Path(name).suffix
        if name == self._suggested:
            entry.value = self._suggested = self._suggestion(format, Path.cwd())
        elif ending and ending.lower() in _FORMATS and not is_folder(name):
            entry.value = name.removesuffix(ending) + _FORMATS[format].suffix
        self._tell()

    @on(Input.Changed)
    def _follow_path(self) -> None:
        ending, format = Path(self.text("path")).suffix.lower(), _FORMATS[self.text("format")]
        if ending and ending in _FORMATS and not format.arguments:
            formats = self.query_one("#format", Select)
            with formats.prevent(Select.Changed):
                formats.value = ending
        self._tell()

    def _tell(self) -> None:
        if (order := self._order()) == self._refused:
            self.say(self._problem)
        else:
            self.say(f"Writes {order.place}", problem=False)

    def _suggestion(self, format: str, folder: Path) -> str:
        return free_name(self._stem + _FORMATS[format].tag, _FORMATS[format].suffix, folder)

    def _order(self) -> Order:
        """The engine goes by a name's ending, so the name is given that of the chosen format."""
        name, format = self.text("path"), self.text("format")
        place, suffix = expanded(name).absolute(), _FORMATS[format].suffix
        names_a_folder = is_folder(name) or name.endswith(("/", os.sep))
        if not name or (suffix != FOLDER and names_a_folder):
            place /= self._suggestion(format, place)
        elif not re.fullmatch(r"\.[A-Za-z]+", place.suffix):
            place = place.with_name(place.name + suffix) if suffix else place
        return Order(self.text("rows"), format, place)
