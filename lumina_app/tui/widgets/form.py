"""A dialog of labelled fields, each known by its id."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.cells import cell_len
from textual import events, on
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.widget import Widget
from textual.widgets import Button, Input, Select

from lumina_app.tui.background import explain
from lumina_app.tui.widgets.dialog import Dialog, labelled
from lumina_app.tui.widgets.file_picker import FilePicker
from lumina_app.tui.widgets.inputs import Number, is_folder, unquoted
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded

Answer = TypeVar("Answer")


def file_row(label: str, name: str, hint: str, value: str = "") -> Widget:
    entry = Input(value, hint, id=name, classes="path", compact=True, select_on_focus=bool(value))
    browse = Button("Browse…", name=name, classes="browse", compact=True)
    return labelled(label, entry, browse, id=f"{name}-row")


class Form(Dialog[Answer]):
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority the focus moves at once, so the next key cannot land in the field before.
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]

    def __init__(self, title: str, remembered: dict[str, str] | None = None) -> None:
        """It starts from the values in `remembered`, and leaves its own there."""
        super().__init__(title)
        self._remembered = {} if remembered is None else remembered
        self.defaults: dict[str, str] = {}

    def submit(self) -> None:
        """Acts on the fields. An `InputError` is shown under them."""
        raise NotImplementedError

    def rows_that_apply(self) -> Mapping[str, bool]:
        """Whether to show the row with each id, less its `-row`."""
        return {}

    def picker(self, name: str, folder: Path) -> FilePicker:
        raise NotImplementedError

    @property
    def values(self) -> dict[str, str]:
        return {name: str(entry.value) for name, entry in self._entries().items()}

    @on(events.ScreenSuspend)
    def _remember(self) -> None:
        self._remembered |= self.values

    @on(events.Mount)
    def fill_new_fields(self) -> None:
        new = {name: entry for name, entry in self._entries().items() if name not in self.defaults}
        for name, entry in new.items():
            self.defaults[name] = str(entry.value)
            if name in self._remembered:
                entry.value = self._remembered[name]
                if isinstance(entry, Input):
                    entry.cursor_position = len(entry.value)
        self.show_what_applies()

    def text(self, name: str) -> str:
        entry = self.get_widget_by_id(name)
        assert isinstance(entry, Input | Select)
        return unquoted(str(entry.value))

    def number(self, name: str) -> Number:
        return self.get_widget_by_id(name, Number)

    def real_or_blank(self, name: str) -> float | None:
        return self.number(name).real() if self.text(name) else None

    def path(self, name: str, what: str) -> str:
        if path := self.text(name):
            return path
        self.get_widget_by_id(name).focus()
        raise InputError(f"Choose {what}.", "Press enter to browse.")

    @on(Select.Changed)
    @on(Input.Changed, ".path")
    def show_what_applies(self) -> None:
        for name, shown in self.rows_that_apply().items():
            self.get_widget_by_id(f"{name}-row").display = shown

    @on(Input.Changed, ".path")
    def _keep_the_cursor_in_view(self, event: Input.Changed) -> None:
        """A pasted path is scrolled before its width is known, which would hide the file's name."""
        entry = event.input
        cursor = Region(cell_len(entry.value[: entry.cursor_position]), 0, 1, 1)
        entry.call_after_refresh(entry.scroll_to_region, cursor, animate=False, force=True)

    def browse(self, name: str) -> None:
        entry = self.get_widget_by_id(name, Input)

        def take(path: Path | None) -> None:
            if path:
                entry.value = str(path)
                entry.focus().action_end()

        given = filter(None, (self.text(str(one.id)) for one in (entry, *self.query(".path"))))
        folders = (expanded(path).absolute().parent for path in given)
        near = next((folder for folder in folders if is_folder(folder)), Path.cwd())
        self.app.push_screen(self.picker(name, near), take)

    @on(Button.Pressed, ".browse")
    def _browse_pressed(self, event: Button.Pressed) -> None:
        self.browse(str(event.button.name))

    @on(Input.Submitted)
    def _entered(self, event: Input.Submitted) -> None:
        if event.input.has_class("path") and not event.value.strip():
            self.browse(str(event.input.id))
        else:
            self.try_to_submit()

    @on(Button.Pressed, "#go")
    def try_to_submit(self) -> None:
        try:
            self.submit()
        except InputError as error:
            self.say(explain(error))

    def _entries(self) -> dict[str, Input | Select[str]]:
        entries = (one for one in self.query("Input, Select") if isinstance(one, Input | Select))
        return {entry.id: entry for entry in entries if entry.id}
