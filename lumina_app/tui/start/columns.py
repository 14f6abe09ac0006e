"""Saying what each column of a file of loads is, when that could not be worked out."""

from pathlib import Path
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Select, Static

from lumina_app.tui.messages import refusal_here
from lumina_app.tui.widgets.dialog import buttons, labelled
from lumina_app.tui.widgets.fields import Field
from lumina_app.tui.widgets.form import Form
from lumina_app.tui.widgets.inputs import choice
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import toned
from lumina_engine.io import MEANINGS, ColumnError
from lumina_engine.network import printable


class ColumnsDialog(Form[dict[str, str]]):
    HELP = (
        "Each line is a column of your file, with its first values and what it is taken to mean. "
        "Choose a line with the arrows, then type its meaning or pick one from the list. In place "
        "of <n>, <bus> or <gen>, give the number or the name that the case uses.\n"
        + "\n".join(f"{word}: {meaning}." for word, meaning in MEANINGS.items())
    )
    AUTO_FOCUS = "#meaning"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "line(-1)"),
        Binding("down", "line(1)"),
    ]
    hint = "↑↓ choose a column · enter reads the file · f1 helps · esc cancels"

    def __init__(self, refusal: ColumnError, remembered: dict[str, str]) -> None:
        super().__init__(printable(f"What is in {Path(refusal.file or '').name}?"))
        self._refusal, self._is_remembered = refusal, bool(remembered)
        self._meanings = dict(zip(refusal.headings, refusal.meanings, strict=True)) | remembered
        self._editing: str | None = None
        self._table = Table(
            [
                Field("name", "Column", order="place", widest=22),
                Field(
                    "meaning",
                    "Means",
                    tone=lambda r: "muted" if r["meaning"] == "ignore" else "primary",
                    widest=20,
                ),
                Field("values", "First values", tone="muted", widest=0),
            ],
            key=["place"],
        )
        self._table.can_focus = False
        columns = zip(*refusal.rows, strict=True) if refusal.rows else [()] * len(refusal.headings)
        values = [" │ ".join(filter(None, cells)) for cells in columns]
        self._lines = pl.DataFrame({"name": refusal.headings, "values": values})

    def body(self) -> ComposeResult:
        problem = refusal_here(self._refusal, with_place=False)
        again = "A file with these columns was read before. They are set as you had them."
        yield Static(toned(again) if self._is_remembered else toned(problem, "warning"), id="why")
        yield self._table
        yield labelled("It means", Input(id="meaning", compact=True, select_on_focus=False))
        kinds = {word: f"{word}: {meaning}" for word, meaning in MEANINGS.items()}
        yield labelled("  or pick", choice("kind", {"": "…"} | kinds))
        yield buttons("Read it")

    def on_mount(self) -> None:
        self._list()

    def submit(self) -> None:
        self.answer({heading: given or "ignore" for heading, given in self._meanings.items()})

    def action_line(self, lines: int) -> None:
        self._table.action_move(lines)

    @on(Table.Highlighted)
    def _offer_its_meaning(self) -> None:
        entry = self.query_one("#meaning", Input)
        if (line := self._table.row) and line["name"] != self._editing:
            self._editing = line["name"]
            with entry.prevent(Input.Changed):
                entry.value = self._meanings[line["name"]]
            entry.select_all()

    @on(Input.Changed, "#meaning")
    def _typed(self, event: Input.Changed) -> None:
        if self._editing is not None:
            self._meanings[self._editing] = event.value.strip()
            self._list()

    @on(Select.Changed, "#kind")
    def _picked(self, event: Select.Changed) -> None:
        """What is left to type is the number or the name."""
        if event.value:
            entry = self.query_one("#meaning", Input)
            entry.value = str(event.value).partition("<")[0]
            self.query_one("#kind", Select).value = ""
            entry.focus().action_end()

    def _list(self) -> None:
        meaning = pl.col("name").replace_strict(self._meanings)
        self._table.show(self._lines.with_columns(meaning=meaning).with_row_index("place"))
