"""Choosing a file: walk the folders, or type to narrow them or to give a path."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.widgets.dialog import Dialog
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.words import toned
from lumina_engine.folders import expanded
from lumina_engine.network import printable

_MOST_LISTED, _MOST_RECENT = 300, 4
Entries = list[tuple[Content, Path]]


class FilePicker(Dialog[Path]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "list('cursor_up')"),
        Binding("down", "list('cursor_down')"),
        Binding("pageup", "list('page_up')"),
        Binding("pagedown", "list('page_down')"),
    ]
    hint = "↑↓ and enter choose · esc cancels"

    def __init__(
        self, title: str, suffixes: Sequence[str], folder: Path, runs: bool = False
    ) -> None:
        """With `runs`, a run's folder is a choice rather than a place to go into."""
        super().__init__(title)
        self._suffixes, self._folder, self._runs = tuple(suffixes), folder, runs
        self._entries: Entries = []
        self._listing = Lane(self, self.say)
        self._recent: list[Path] = []

    def body(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow the list, or give a path", compact=True)
        yield Static(id="message")
        yield OptionList(compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).can_focus = False
        recent = map(Path, app_of(self).settings.recent_files)
        self._recent = [path for path in recent if self._wanted(path.name)][:_MOST_RECENT]
        self._list()

    async def action_list(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)

    @on(Input.Changed)
    def _list(self) -> None:
        typed = self.query_one(Input).value
        self._listing.submit(lambda: self._read(typed), self._show)

    @on(Input.Submitted)
    def _submit(self, event: Input.Submitted) -> None:
        typed = self._folder / expanded(event.value)
        if os.path.isfile(typed):  # noqa: PTH113 (it never raises)
            self.dismiss(typed)
        elif self._listing.busy:
            self._listing.submit(lambda: self._read(event.value), self._show_and_choose)
        else:
            self.query_one(OptionList).action_select()

    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionSelected) -> None:
        path = self._entries[event.option_index][1]
        if path.is_dir() and not self._is_run(path):
            self._folder, self._recent = path, []
            self.query_one(Input).clear()
            self._list()
        else:
            self.dismiss(path)

    def _wanted(self, name: str) -> bool:
        return name.lower().endswith(self._suffixes)

    def _is_run(self, path: Path) -> bool:
        from lumina_engine.results import is_run

        return self._runs and is_run(path)

    def _read(self, typed: str) -> tuple[Path, Entries]:
        place, part = os.path.split(os.path.expanduser(typed))  # noqa: PTH111
        folder = (self._folder / place).resolve()
        with os.scandir(folder) as found:
            names = sorted(
                (not entry.is_dir(), entry.name.lower(), entry.name)
                for entry in found
                if part.lower() in entry.name.lower() and (part or entry.name[0] != ".")
            )
        entries = [
            (
                toned(printable(name) + ("" if file else "/"), "" if file else "primary"),
                folder / name,
            )
            for file, _, name in names
            if not file or self._wanted(name)
        ]
        if "..".startswith(part):
            entries.insert(0, (toned("../", "primary"), folder.parent))
        recent = [path for path in self._recent if path.is_file() and not typed]
        return folder, [(toned("recent  ", "muted") + toned(p), p) for p in recent] + entries

    def _show(self, listing: tuple[Path, Entries]) -> None:
        folder, entries = listing
        self._entries = entries[:_MOST_LISTED]
        more = len(entries) - len(self._entries)
        self.say(
            f"{folder}" + (f"  ({more:,} more: type to narrow)" if more else ""), problem=False
        )
        options = self.query_one(OptionList).set_options(label for label, _ in self._entries)
        options.highlighted = 0 if entries else None

    def _show_and_choose(self, listing: tuple[Path, Entries]) -> None:
        self._show(listing)
        self.query_one(OptionList).action_select()
