"""The dialog that asks what to export, in which form, and where to."""

import os
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.widgets import Input, Select, Static

from lumina_app.tui.widgets.dialog import buttons, labelled
from lumina_app.tui.widgets.form import Form
from lumina_app.tui.widgets.inputs import choice, is_folder
from lumina_engine.export import FOLDER
from lumina_engine.folders import expanded


class Format(NamedTuple):
    label: str
    suffix: str
    arguments: Mapping[str, Any] = {}  # for the engine, where the suffix does not say it all
    tag: str = ""  # ends the suggested name


Formats = Mapping[str, Format]  # a plain one is under its suffix


class Order(NamedTuple):
    """What the dialog was told."""

    rows: str
    format: str
    place: Path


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

    def __init__(
        self, choices: list[str], formats: Formats, stem: str, order: Order | None, problem: str
    ) -> None:
        super().__init__("Export")
        self._choices, self._stem, self._refused, self._problem = choices, stem, order, problem
        self._formats = formats
        self._suggested = self._suggestion(".html", Path.cwd())

    def body(self) -> ComposeResult:
        rows, format, path = self._refused or (self._choices[0], ".html", self._suggested)
        labels = {name: one.label for name, one in self._formats.items()}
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
        elif ending and ending.lower() in self._formats and not is_folder(name):
            entry.value = name.removesuffix(ending) + self._formats[format].suffix
        self._tell()

    @on(Input.Changed)
    def _follow_path(self) -> None:
        ending, format = Path(self.text("path")).suffix.lower(), self._formats[self.text("format")]
        if ending and ending in self._formats and not format.arguments:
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
        return free_name(
            self._stem + self._formats[format].tag, self._formats[format].suffix, folder
        )

    def _order(self) -> Order:
        """The engine goes by a name's ending, so the name is given that of the chosen format."""
        name, format = self.text("path"), self.text("format")
        place, suffix = expanded(name).absolute(), self._formats[format].suffix
        names_a_folder = is_folder(name) or name.endswith(("/", os.sep))
        if not name or (suffix != FOLDER and names_a_folder):
            place /= self._suggestion(format, place)
        elif not re.fullmatch(r"\.[A-Za-z]+", place.suffix):
            place = place.with_name(place.name + suffix) if suffix else place
        return Order(self.text("rows"), format, place)
