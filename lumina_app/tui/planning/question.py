"""The form that asks how much more a run's grid can take."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.widgets import Input, Label, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.dialog import buttons, labelled
from lumina_app.tui.widgets.file_picker import FilePicker
from lumina_app.tui.widgets.form import Form, file_row
from lumina_app.tui.widgets.inputs import Number, choice
from lumina_engine.io import SWEEP_SUFFIXES
from lumina_engine.planning import Hosting, Question, Transfer
from lumina_engine.study import Study

_QUESTIONS = {
    "load": "New load at a bus (hosting capacity)",
    "generation": "New generation at a bus (hosting capacity)",
    "transfer": "A transfer from one part of the grid to another",
}


class QuestionForm(Form[Session]):
    HELP = (
        "The MW are added on top of every scenario and outage of this run, until a limit stops "
        "them. Each bus is studied alone.\nAt buses takes numbers or names with commas between "
        "them, a file of them, or all.\nA transfer raises the units in one part and lowers those "
        "in another. Write a part as area:1, zone:2 or bus:44.\nWith a size, you also get the "
        "hours and the energy that a connection of that size would be curtailed."
    )
    AUTO_FOCUS = "#at"
    hint = "tab moves · enter starts · f1 helps · esc cancels"

    def __init__(self, session: Session, remembered: dict[str, str]) -> None:
        super().__init__("How much more can the grid take?", remembered)
        self._session, self._asking = session, Lane(self, self.say)

    def body(self) -> ComposeResult:
        yield labelled("Of", choice("question", _QUESTIONS))
        yield file_row("At buses", "at", "44, 76 or a file of buses", "all")
        factor = Number("The power factor", id="factor")
        yield labelled(
            "Power factor", factor, Label("Blank: 0.98 for load, 1 for generation"), id="factor-row"
        )
        yield labelled(
            "From",
            *(Input("", "area:1", id="source", compact=True), Label(" to")),
            Input("", "area:2", id="sink", compact=True),
            id="parts-row",
        )
        size = Number("The size", id="size", blank="optional")
        yield labelled("Size", size, Label("MW, to count the hours that it is curtailed"))
        yield Static(id="message")
        yield buttons("Find out")

    def rows_that_apply(self) -> dict[str, bool]:
        transfer = self.text("question") == "transfer"
        return {"at": not transfer, "factor": not transfer, "parts": transfer}

    def picker(self, name: str, folder: Path) -> FilePicker:
        return FilePicker("Choose a file of buses", SWEEP_SUFFIXES, folder)

    def submit(self) -> None:
        self.say("Checking…", problem=False)
        self._asking.submit(partial(self._analysis, self._question()), self.answer)

    def _question(self) -> Callable[[Study], Question]:
        add: Any = self.text("question")
        size = self.real_or_blank("size")
        if add == "transfer":
            source, sink = self.text("source"), self.text("sink")
            return lambda study: Transfer.of(study.sweep, source, sink, size)
        at, factor = self.path("at", "the buses"), self.real_or_blank("factor")
        return lambda study: Hosting.of(study.case, at, add, size, factor)

    def _analysis(self, question: Callable[[Study], Question]) -> Session:
        from lumina_engine.planning import CapacityAnalysis

        study = self._session.study
        return Session.of_screening(CapacityAnalysis(study, question(study)))
