"""Choosing a file: walk the folders, or type to narrow them or to give a path."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.widgets.dialog import Dialog, buttons
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import is_folder, unquoted
from lumina_app.tui.words import shortened, toned
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.network import printable

_MOST_LISTED, _MOST_RECENT = 300, 4
Entries = list[tuple[Content, Path]]


class _Listing(OptionList, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        """The second half of a double click would land in the folder that the first has opened."""
        if event.chain > 1:
            event.prevent_default()


class FilePicker(Dialog[Path]):
    HELP = (
        "Choose with the arrows and enter, or click. Type part of a name to narrow the list, or "
        "type or paste a path. Only files that can be used here are listed."
    )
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
        self._listing = Lane(self, self._refuse)
        self._recent: list[Path] = []

    def body(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow the list, or give a path", compact=True)
        yield Static(id="message")
        yield _Listing(compact=True)
        yield buttons(None)

    def on_mount(self) -> None:
        recent = map(Path, app_of(self).settings.recent_files)
        self._recent = [path for path in recent if self._wanted(path.name)][:_MOST_RECENT]
        self._list()

    async def action_list(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)

    @on(Input.Changed)
    def _list(self) -> None:
        typed = unquoted(self.query_one(Input).value)
        self._listing.submit(lambda: self._read(typed), self._show)

    @on(Input.Submitted)
    def _submit(self, event: Input.Submitted) -> None:
        typed = unquoted(event.value)
        path, listing = self._folder / expanded(typed), self.query_one(OptionList)
        unmoved = self._listing.busy or listing.highlighted is None
        if os.path.isfile(path) or (typed and unmoved and is_folder(path)):  # noqa: PTH113
            self._take(path.resolve())
        elif self._listing.busy:
            self._listing.submit(lambda: self._read(typed), self._show_and_choose)
        else:
            listing.action_select()

    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionSelected) -> None:
        self._take(self._entries[event.option_index][1])

    def _take(self, path: Path) -> None:
        if path.is_dir() and not self._is_run(path):
            self._folder, self._recent = path, []
            self.query_one(Input).clear()
            self._list()
        else:
            self.answer(path)

    def _refuse(self, problem: str) -> None:
        self.query_one(OptionList).clear_options()
        self.say(problem)

    def _wanted(self, name: str) -> bool:
        return name.lower().endswith(self._suffixes)

    def _is_run(self, path: Path) -> bool:
        from lumina_engine.results import is_run

        return self._runs and is_run(path)

    def _read(self, typed: str) -> tuple[Path, Entries]:
        place, part = os.path.split(os.path.expanduser(typed))  # noqa: PTH111
        folder = (self._folder / place).resolve()
        if not is_folder(folder):
            raise InputError("There is no such folder.", file=folder)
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
        recent = [
            (toned("recent  ", "muted") + toned(shortened(str(path), 62)), path)
            for path in self._recent
            if path.is_file() and not typed
        ]
        return folder, recent + entries

    def _show(self, listing: tuple[Path, Entries]) -> None:
        folder, entries = listing
        self._entries = entries[:_MOST_LISTED]
        more = len(entries) - len(self._entries)
        note = f"  ({more:,} more: type to narrow)" if more else ""
        self.say(f"{folder}{note}" if entries else f"Nothing in {folder} matches.", not entries)
        options = self.query_one(OptionList).set_options(label for label, _ in self._entries)
        names_a_folder = unquoted(self.query_one(Input).value).endswith(("/", os.sep))
        options.highlighted = 0 if entries and not names_a_folder else None

    def _show_and_choose(self, listing: tuple[Path, Entries]) -> None:
        self._show(listing)
        self.query_one(OptionList).action_select()
