"""The first screen: samples, the user's own files, and recent runs."""

from typing import TYPE_CHECKING, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from lumina_app.tui.background import Lane, ahead, complain
from lumina_app.tui.keys import KeyBar
from lumina_app.tui.start.request import Request, samples, warm_up
from lumina_app.tui.widgets.inputs import is_folder
from lumina_app.tui.widgets.sized import StyledOnce
from lumina_app.tui.words import toned
from lumina_engine.errors import InputError
from lumina_engine.io import find_case
from lumina_engine.network import printable

if TYPE_CHECKING:
    from lumina_app.tui.session import Session

_LOGO = """\
█    █  █ █▄ ▄█ █ █▄  █ ▄▀▀▄
█    █  █ █ ▀ █ █ █ ▀▄█ █▄▄█
▀▀▀▀  ▀▀  ▀   ▀ ▀ ▀   ▀ ▀  ▀"""
_PROMPT = "↑↓ to choose, enter to begin"

Entry = tuple[Content, Request | None]


class StartScreen(StyledOnce[None]):
    HELP = (
        "Lumina screens many load scenarios on one grid, and tells you which are trouble, where, "
        "why and by how much. Try a sample (its loads are synthetic), or open your own case."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "form", "Open your own", tooltip="Choose a case, its loads and outages."),
    ]

    def __init__(self, target: str | None, loads: str | None) -> None:
        super().__init__()
        self._target, self._loads = target, loads
        self._form = {"case": target or ""} | ({"loads": "file", "sweep": loads} if loads else {})
        self._requests: list[Request | None] = []
        self._opening, self._reading = Lane(self, self._refuse), Lane(self)
        self._asked: Request | None = None

    def compose(self) -> ComposeResult:
        with Vertical(id="welcome"):
            yield Static(_LOGO, id="logo")
            yield Static("Which scenarios are trouble, where, why and by how much?", id="motto")
            yield OptionList(compact=True)
            yield Static(_PROMPT, id="prompt")
        yield KeyBar()

    def on_mount(self) -> None:
        self._list([])
        self.call_after_refresh(self._begin)

    @on(events.ScreenResume)
    def _look_for_runs(self) -> None:
        if not self._asked:
            self.call_after_refresh(self._read_recent)

    def action_form(self, problem: str = "", at_once: bool = False) -> None:
        from lumina_app.tui.start.form import StudyForm

        if not self._asked and self.is_active:
            self.app.push_screen(StudyForm(self._form, problem, at_once), self._show)

    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionSelected) -> None:
        if request := self._requests[event.option_index]:
            self._open(request)
        else:
            self.action_form()

    def _begin(self) -> None:
        """Takes up the command line. A case alone still needs its loads chosen."""
        if self._target and is_folder(self._target):
            self._open(Request(self._target, self._loads))
        elif self._target and self._loads:
            self.action_form(at_once=True)
        elif self._target:
            try:
                find_case(self._target)
            except InputError as error:
                self.action_form(str(error))
            else:
                self.action_form()
        elif self._loads:
            self.action_form()

    def _read_recent(self) -> None:
        if not self._asked:
            self._reading.submit(_recent, self._list_and_warm_up)

    def _list_and_warm_up(self, recent: list[Entry]) -> None:
        self._list(recent)
        ahead(self, warm_up)  # while the user is still choosing

    def _open(self, request: Request) -> None:
        if not self._asked:
            self._asked = request
            self._prompt(f"Opening {request.target}…")
            self._opening.submit(request.open, self._show)

    def _show(self, session: "Session | None") -> None:
        self._asked = None
        self._prompt(_PROMPT)
        if session:
            from lumina_app.tui.run.screen import RunScreen

            self.app.push_screen(RunScreen(session))

    def _refuse(self, problem: str) -> None:
        asked = self._asked
        self._show(None)
        if asked and asked.target == self._target:
            self.action_form(problem)
        else:
            complain(self, problem)
        if asked:
            self._read_recent()

    def _prompt(self, text: str) -> None:
        self.query_one("#prompt", Static).update(toned(text))

    def _list(self, recent: list[Entry]) -> None:
        groups: dict[str, list[Entry]] = {
            "Try a sample": [(_line(case, text), request) for case, text, request in samples()],
            "Your own grid": [
                (
                    _line("Open…", "A MATPOWER, PSS/E or other case, and its loads"),
                    None,
                )
            ],
            "Recent runs": recent,
        }
        options: list[Option] = []
        self._requests = []
        for title, entries in groups.items():
            if entries:
                heading = ("\n" if options else "") + title
                options.append(Option(toned(heading, "primary", bold=True), disabled=True))
                options += [Option(label) for label, _ in entries]
                self._requests += [None, *(request for _, request in entries)]
        menu = self.query_one(OptionList)
        place = menu.highlighted or 1
        menu.set_options(options).highlighted = min(place, len(options) - 1)


def _line(name: str, text: Content | str) -> Content:
    shown = toned(printable(name), bold=True).truncate(14, ellipsis=True, pad=True)
    return Content.assemble("  ", shown, " ", text)


def _recent() -> list[Entry]:
    from lumina_app.tui.recent import recent_entries

    return [(label, Request(str(folder))) for label, folder in recent_entries()]
