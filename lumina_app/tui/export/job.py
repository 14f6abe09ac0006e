"""Asks, then exports in the background. If that is refused, it asks again."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from textual.widget import Widget

from lumina_app.tui.background import Job, Stopped
from lumina_app.tui.export.dialog import ExportDialog, Formats, Order
from lumina_app.tui.messages import note_here, refusal_here
from lumina_app.tui.widgets.dialog import Confirm
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.words import lines, plain_name
from lumina_engine.errors import InputError
from lumina_engine.export import AlreadyExists

if TYPE_CHECKING:
    from lumina_engine.export import Exported

# It takes the path, `overwrite`, `progress` and the format's arguments.
Writer = Callable[..., "Exported"]


class Export:
    def __init__(
        self, owner: Widget, name: str, choices: Mapping[str, Writer], formats: Formats
    ) -> None:
        """`owner` keeps the job going, and `name` begins the file's."""
        self._owner, self._choices, self._formats = owner, choices, formats
        self._stem = re.sub(r"\W+", "_", plain_name(name))

    def ask(self, order: Order | None = None, problem: str = "") -> None:
        dialog = ExportDialog(list(self._choices), self._formats, self._stem, order, problem)
        self._owner.app.push_screen(dialog, self._start)

    def _start(self, order: Order | None, overwrite: bool = False) -> None:
        if order:
            work, done = partial(self._write, order, overwrite), partial(self._done, order)
            app_of(self._owner).jobs.start("Exporting", self._owner, work, done)

    def _write(self, order: Order, overwrite: bool, job: Job) -> str | InputError:
        write, arguments = self._choices[order.rows], self._formats[order.format].arguments
        try:
            result = write(order.place, overwrite=overwrite, progress=job.advance, **arguments)
        except InputError as refusal:
            return refusal
        except Stopped:
            return "Stopped. Nothing was written."
        return "\n".join([result.message, *map(note_here, result.notes)])

    def _done(self, order: Order, news: str | InputError) -> None:
        if isinstance(news, AlreadyExists):
            again = partial(self._start, order, overwrite=True)
            self._owner.app.push_screen(Confirm(f"{order.place} exists.", "Replace it", again))
        elif isinstance(news, InputError):
            self.ask(order, refusal_here(news, with_place=False))
        else:
            self._owner.notify(lines(news), title="Export", timeout=10, markup=False)
