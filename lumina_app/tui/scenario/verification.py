"""Checks of one scenario: the model's prediction, and pandapower's check."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.message import Message

from lumina_app.tui.background import Lane
from lumina_app.tui.scenario.panes import ScenarioPane
from lumina_app.tui.scenario.subject import Subject
from lumina_app.tui.scenario.views import View
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.dialog import Section, Sections, aligned
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.words import CHECKS, VERDICTS, number, toned
from lumina_engine.study import Study

if TYPE_CHECKING:
    from lumina_engine.surrogate import Predictor

_MODEL = "The model's prediction beside the solution"
_LARGEST_UNITS = 5


class VerificationPane(ScenarioPane):
    HELP = (
        "What the model expected before it was solved, and what pandapower finds. A gap "
        "between prediction and solution is the model's error, not a risk to the grid."
    )

    class ValuesWanted(Message):
        """A run keeps pandapower's outcome, but not its values."""

    def __init__(self, session: Session) -> None:
        super().__init__("Checks")
        self._session = session
        self.stored: Row = {}
        self._predicted: Subject | None = None
        self._model = Section(_MODEL)
        self._predicting = Lane(self, lambda problem: self._take(Section(_MODEL, text=problem)))

    def contents(self) -> ComposeResult:
        yield VerticalScroll(Sections())

    def fill(self) -> None:
        subject, stored = self.subject, self.stored
        if subject and subject is not self._predicted:
            self._predicted, self._model = subject, Section(_MODEL, text="Predicting…")
            self._predicting.submit(lambda: _compare(self._session, stored, subject), self._take)
        self._take(self._model)

    def _take(self, model: Section) -> None:
        self._model = model
        if self.subject and self.subject.changed:
            note = "These are for the saved scenario: press u to undo the changes."
            self.query_one(Sections).show([Section("Checks", text=note)])
        elif self.subject:
            self.query_one(Sections).show([model, *self._pandapower()])

    def _pandapower(self) -> list[Section]:
        if (mark := CHECKS.get(self.stored["verification"])) is None:
            return [
                Section("pandapower", text="Press v for an independent check of this scenario.")
            ]
        checked_row = self._session.checked_rows.get(self.stored["row"])
        if checked_row is None:
            self.post_message(self.ValuesWanted())
            detail = f"{self.stored['verification_detail']}\nFetching pandapower's values…"
            return [Section(f"pandapower: {mark}", text=detail)]
        checks = [(toned(m := CHECKS[c.outcome], m.tone), c.detail) for c in checked_row.checks]
        values = [value.cells() for value in checked_row.values if value.pandapower is not None]
        table = aligned(("solved", "pandapower"), ((name, *rest[1:]) for name, *rest in values))
        return [Section(f"pandapower: {mark}", checks), Section("Side by side", table)]


def _compare(session: Session, stored: Row, subject: Subject) -> Section:
    if session.record.model is None or subject.changed:
        return Section(_MODEL, text="This run was screened without the model.")
    row = subject.row
    rows: list[tuple[str, ...]] = []
    if stored["risk"] is not None:
        flagged = "no" if row["verdict"] == "ok" else VERDICTS[row["verdict"]].word
        rows.append(("Flagged", f"{100 * stored['risk']:.0f} % risk", flagged))
    if stored["predicted_family"] and row["verdict"] != "ok":
        rows.append(("Because of", stored["predicted_family"], row["cause"] or ""))
    if stored["predicted_bus"] and row["verdict"] != "ok":
        rows.append(("Near bus", str(stored["predicted_bus"]), str(row["worst_bus"] or "")))
    if stored["predicted_cost"] is not None and row["cost"] is not None:
        rows.append(("Cost ($/h)", number(stored["predicted_cost"]), number(row["cost"])))
    notes = ["The model has seen nothing like this scenario."] if stored["out_of_range"] else []
    solved = next((view for view in subject.views if view.price is not None), None)
    if solved and stored["outage"] is None:
        choice = session.record.options.model or session.record.model
        predictor = _predictor(session.study, choice)
        flow = predictor.operating_point(solved.conditions)
        if flow.solved[0]:
            rows += _beside(replace(solved, point=flow.point, price=None), solved)
        else:
            notes.append("No power flow exists at the predicted dispatch.")
    return Section(_MODEL, aligned(("predicted", "solved"), rows), " ".join(notes))


@lru_cache(maxsize=2)
def _predictor(study: Study, choice: str) -> "Predictor":
    from lumina_engine.surrogate import load_predictor, resolve_model

    network = study.intact
    return load_predictor(
        resolve_model(study.intact, choice), network, "cpu", typical=study.typical()
    )


def _beside(predicted: View, solved: View) -> list[tuple[str, ...]]:
    measures = [
        ("Highest loading (%)", "branches", pl.max("loading"), 1),
        ("Lowest voltage (p.u.)", "buses", pl.min("vm"), 4),
        ("Highest voltage (p.u.)", "buses", pl.max("vm"), 4),
        ("Losses (MW)", "branches", pl.sum("losses"), 1),
    ]
    for unit in np.argsort(-solved.point.pg[0], kind="stable")[:_LARGEST_UNITS].tolist():
        measures.append((f"Generator {unit + 1} (MW)", "gens", pl.col("pg").get(unit), 1))
    rows = []
    for label, table, measure, digits in measures:
        values = [getattr(view, table).select(measure).item() for view in (predicted, solved)]
        if None not in values:
            rows.append((label, *(number(value, digits) for value in values)))
    return rows
