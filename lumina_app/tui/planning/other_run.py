"""Choosing the run to compare with."""

from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Button, OptionList, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.planning.comparison import Compared
from lumina_app.tui.recent import recent_entries
from lumina_app.tui.widgets.dialog import Dialog, buttons
from lumina_app.tui.widgets.file_picker import FilePicker
from lumina_engine.results import Run


class OtherRunDialog(Dialog[Compared]):
    HELP = (
        "To judge a change to the grid, screen the same loads on the case before and after it. "
        "Open the second run, and choose the first here."
    )
    AUTO_FOCUS = "OptionList"
    hint = "↑↓ and enter choose · esc cancels"

    def __init__(self, folder: Path) -> None:
        super().__init__("Compare with an earlier run")
        self._folder, self._reading = folder, Lane(self, self.say)
        self._others: list[Path] = []

    def body(self) -> ComposeResult:
        yield OptionList(compact=True)
        yield Static(id="message")
        yield buttons("Browse…")

    def on_mount(self) -> None:
        self._reading.submit(recent_entries, self._list)

    def _list(self, recent: list[tuple[Content, Path]]) -> None:
        others = [one for one in recent if one[1].resolve() != self._folder.resolve()]
        self._others = [folder for _, folder in others]
        self.query_one(OptionList).set_options(label for label, _ in others).highlighted = 0
        self.say("" if others else "There is no other recent run.", problem=False)

    @on(OptionList.OptionSelected)
    def _chosen(self, event: OptionList.OptionSelected) -> None:
        self._compare(self._others[event.option_index])

    @on(Button.Pressed, "#go")
    def _browse(self) -> None:
        self._reading.drop()
        picker = FilePicker("Choose a saved run", (), Path.cwd(), runs=True)
        self.app.push_screen(picker, self._compare)

    def _compare(self, other: Path | None) -> None:
        if other:
            self.say("Comparing…", problem=False)
            self._reading.submit(lambda: Compared.of(Run(other), Run(self._folder)), self.answer)
