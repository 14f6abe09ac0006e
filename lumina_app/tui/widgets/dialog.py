"""Boxes that open over a screen."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from textwrap import wrap
from typing import ClassVar, NamedTuple, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Label, Static

from lumina_app.tui.widgets.sized import StyledOnce
from lumina_app.tui.words import toned

Answer = TypeVar("Answer")


class Dialog(StyledOnce[Answer | None], ModalScreen[Answer | None]):
    """A titled box. Escape closes it with no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close"),
        Binding("f1", "app.help", "Help"),
    ]
    hint = "esc cancels"

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self._answers: list[Answer | None] = []

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as box:
            box.border_title, box.border_subtitle = toned(self._title, bold=True), self.hint
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def say(self, text: str, problem: bool = True) -> None:
        """Fills the dialog's `#message`."""
        self.query_one("#message", Static).update(toned(text, "error" if problem else "muted"))

    def answer(self, answer: Answer | None) -> None:
        """Closes it once, and only when it is on top: `dismiss` would close whatever is."""
        self._answers.append(answer)
        self._close_if_answered()

    @on(Button.Pressed, "#cancel")
    def action_close(self) -> None:
        self.answer(None)

    @on(events.ScreenResume)
    def _close_if_answered(self) -> None:
        if self._answers and self.is_active:
            self.dismiss(self._answers[0])


def buttons(go: str | None, cancel: str = "Cancel") -> Widget:
    first = [Button(go, "primary", id="go", compact=True)] if go else []
    return HorizontalGroup(*first, Button(cancel, id="cancel", compact=True), classes="buttons")


def labelled(label: str, *inputs: Widget, id: str | None = None) -> Widget:
    return HorizontalGroup(Label(label, classes="caption"), *inputs, id=id, classes="field")


class Confirm(Dialog[None]):
    AUTO_FOCUS = "#go"

    def __init__(self, question: str, go: str, then: Callable[[], object]) -> None:
        super().__init__("Are you sure?")
        self._question, self._go, self._then = question, go, then

    @classmethod
    def stopping(cls, jobs: Iterable[str], verb: str, then: Callable[[], object]) -> "Confirm":
        question = f"Still under way: {', '.join(jobs).lower()}. What is saved so far is kept."
        return cls(question, f"Stop and {verb}", then)

    def body(self) -> ComposeResult:
        yield Static(toned(self._question))
        yield buttons(self._go)

    @on(Button.Pressed, "#go")
    def _agree(self) -> None:
        if self.is_active:
            self.answer(None)
            self._then()


class Section(NamedTuple):
    title: str
    entries: Sequence[tuple[Content | str, str]] = ()
    text: str = ""


def aligned(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[tuple[str, str]]:
    """A section's entries as a small table, each row led by its name."""
    table = [("", *headings), *rows]
    entries = [(name, "".join(cell.rjust(14) for cell in cells)) for name, *cells in table]
    return entries if len(entries) > 1 else []


class Reader(Dialog[None]):
    """Sections of text and of terms with their meanings."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q,i,enter", "close", "Close")]
    hint = "↑↓ scroll · esc closes"

    def __init__(self, title: str, *sections: Section) -> None:
        super().__init__(title)
        self._sections = sections

    def body(self) -> ComposeResult:
        yield VerticalScroll(Sections(self._sections))
        yield buttons(None, "Close")


class Sections(Widget):
    """One widget for them all, since mounting one for each entry would be slow."""

    def __init__(self, sections: Sequence[Section] = ()) -> None:
        super().__init__()
        self._sections = sections
        self._lines = cache(self._wrapped)

    def show(self, sections: Sequence[Section]) -> None:
        self._sections = sections
        self._lines.cache_clear()
        self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _wrapped(self, width: int) -> list[Content]:
        result: list[Content] = []
        for title, entries, text in self._sections:
            if not (entries or text):
                continue
            result += [Content(), toned(title, "primary", bold=True)]
            for paragraph in text.splitlines():
                result += map(toned, wrap(paragraph, max(width, 20)))
            terms = [toned(t, bold=True) if isinstance(t, str) else t for t, _ in entries]
            indent = max((term.cell_length + 2 for term in terms), default=0)
            for term, (_, meaning) in zip(terms, entries, strict=True):
                for line in wrap(meaning, max(width - indent, 20)) or [""]:
                    result.append(term.pad_right(indent - term.cell_length) + toned(line))
                    term = Content()
        return result[1:]
