"""One scenario: its finding in a sentence, then the evidence, and what a change would do."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Static

from lumina_app.tui.background import Lane, ahead, complain
from lumina_app.tui.export.choices import EVERYTHING, FLAGGED, Offer
from lumina_app.tui.keys import KeyBar
from lumina_app.tui.map.panel import MapPanel
from lumina_app.tui.scenario import panes
from lumina_app.tui.scenario.map import ScenarioMapPane
from lumina_app.tui.scenario.remedy import RemedyPane
from lumina_app.tui.scenario.subject import Subject, gather
from lumina_app.tui.scenario.verification import VerificationPane
from lumina_app.tui.scenario.views import View, bus_of
from lumina_app.tui.scenario.what_if import WhatIfBar, describe
from lumina_app.tui.session import Session
from lumina_app.tui.study_screen import VERIFYING, StudyScreen
from lumina_app.tui.widgets.dialog import Confirm
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.widgets.frame import TopBar, app_of
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import CHECKS, VERDICTS, dotted, quantity, row_name, toned
from lumina_engine.study import WhatIf

_PATIENCE_SECONDS = 0.3


class ScenarioScreen(StudyScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back", tooltip="To the list of scenarios."),
        Binding("w", "what_if", "What if", tooltip="Change a load or a rating, or open a branch."),
        Binding("u", "undo", "Undo", tooltip="Take back the last what-if change."),
        Binding(
            "o", "other_view", "Other view", tooltip="Before or after the cure, or at least cost."
        ),
        Binding("n", "step(1)", "Next", tooltip="The next scenario in the list."),
        Binding("p", "step(-1)", "Previous", show=False, tooltip="The one before it."),
        Binding("enter", "locate", "Diagram", show=False, tooltip="Draw the selected element."),
    ]

    def __init__(self, session: Session, listing: Table) -> None:
        """It shows the row under `listing`'s cursor, and steps through the others."""
        super().__init__(session)
        self._listing, self.stored = listing, listing.row or {}
        self.subject: Subject | None = None
        self._changes: list[WhatIf] = []  # as shown
        self._asked: list[WhatIf] = []  # as they will be, once the solver has caught up
        self._view = 0
        self._verified_again: set[int] = set()
        self._solving = Lane(self, self._refuse)
        self._bar: WhatIfBar | None = None  # made when it is first needed, which saves time
        self._diagram = panes.DiagramPane()
        self._checked_rows = VerificationPane(session)
        listings = panes.VOLTAGES, panes.LOADING, panes.DISPATCH, panes.PRICES
        self._details = [
            panes.LimitsPane(),
            ScenarioMapPane(session),
            self._diagram,
            *map(panes.ListingPane, listings),
            RemedyPane(),
            self._checked_rows,
        ]

    @property
    def view(self) -> View | None:
        views = self.subject.views if self.subject else []
        return views[self._view % len(views)] if views else None

    def compose(self) -> ComposeResult:
        yield TopBar(method=f"{self.session.record.dispatch} dispatch")
        yield VerticalGroup(Static(id="sentence"), Static(id="facts"), id="banner")
        yield self.tabs(*self._details)
        yield KeyBar()

    def on_mount(self) -> None:
        self._describe()
        self._solve([])

    def selected(self) -> Row | None:
        return None if self._changes else self.stored

    def export_choices(self) -> list[Offer]:
        this = Offer("This scenario, as it was screened", pl.Series([self.stored["row"]]))
        return [this, FLAGGED, EVERYTHING]

    def results_changed(self) -> None:
        if len(found := self.session.results.rows.filter(row=self.stored["row"])):
            self._checked_rows.stored = self.stored = found.row(0, named=True)
            self._describe()
            self._checked_rows.stale = True
            self.fill_if_stale()

    def action_back(self) -> None:
        self._leave_changes(self.app.pop_screen)

    def action_step(self, rows: int) -> None:
        self._leave_changes(partial(self._step, rows))

    def _leave_changes(self, then: Callable[[], object]) -> None:
        if self._asked:
            question = f"What-if changes are not saved: {describe(self._asked[-1])}."
            self.app.push_screen(Confirm(question, "Discard them", then))
        else:
            then()

    def _step(self, rows: int) -> None:
        self._listing.action_move(rows)
        if (row := self._listing.row) and row["row"] != self.stored["row"]:
            self.stored, self.subject, self._changes = row, None, []
            self._diagram.centre = None
            self._describe()
            self._solve([])

    async def action_what_if(self) -> None:
        if self._bar is None:
            await self.mount(bar := WhatIfBar())
            self._bar = bar
            self._brief_the_bar()
        self._bar.begin(self._element())
        ahead(self, lambda: self.session.prepare(outage=True))

    def action_undo(self) -> None:
        self._solve(self._asked[:-1])

    def action_other_view(self) -> None:
        self._view += 1
        self._show()

    @on(Table.Chosen)
    @on(MapPanel.Opened)
    def action_locate(self) -> None:
        if self.view and (element := self._element()):
            self._diagram.centre, self._diagram.stale = bus_of(self.view.network, *element), True
            self.open_tab(self._diagram)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "undo":
            return bool(self._asked)
        if action == "other_view":
            return self.subject is not None and len(self.subject.views) > 1
        return super().check_action(action, parameters)

    @on(WhatIfBar.Asked)
    def _change(self, event: WhatIfBar.Asked) -> None:
        self._solve([*self._asked, event.change])

    @on(WhatIfBar.Closed)
    def _back_to_the_tab(self) -> None:
        self.pane.take_focus()

    @on(VerificationPane.ValuesWanted)
    def _verify_again(self) -> None:
        row, in_view = self.stored["row"], self.pane is self._checked_rows
        if in_view and row not in self._verified_again and VERIFYING not in app_of(self).jobs:
            self._verified_again.add(row)
            self.verify([row])

    def _element(self) -> tuple[str, int] | None:
        return self._details[self.panes.index(self.pane)].element()

    def _solve(self, changes: list[WhatIf]) -> None:
        stored, change = self.stored, changes[-1] if changes else None
        self._asked = changes
        self._brief_the_bar()

        def take(subject: Subject) -> None:
            if stored["row"] == self.stored["row"]:
                if not self.subject or self.subject.row["verdict"] != subject.row["verdict"]:
                    self._view = 0
                self.subject, self._changes = subject, changes
                self._show()

        self._solving.submit(lambda: gather(self.session, stored, change), take)
        self.set_timer(_PATIENCE_SECONDS, self._mark_wait)

    def _mark_wait(self) -> None:
        """While a solve takes long, what the tabs still show is out of date."""
        if self._solving.busy:
            self._tabs.add_class("-stale")
            self.query_one("#facts", Static).update(toned("Solving…", "primary"))

    def _refuse(self, problem: str) -> None:
        refused, self._asked = len(self._asked) > len(self._changes), self._changes
        self._show()
        if refused and self._bar:
            self._bar.refuse(problem)
        else:
            complain(self, problem)

    def _show(self) -> None:
        self._tabs.remove_class("-stale")
        for pane in self._details:
            pane.subject, pane.view = self.subject, self.view
        self._checked_rows.stored = self.stored
        self._brief_the_bar()
        self._describe()
        self.refill()
        self.refresh_bindings()

    def _brief_the_bar(self) -> None:
        if bar := self._bar:
            bar.change = self._asked[-1] if self._asked else WhatIf()
            bar.view = self.subject.views[0] if self.subject and self.view else None
            bar.tell_present_value()

    def _describe(self) -> None:
        stored, subject = self.stored, self.subject
        row = subject.row if subject else stored
        mark, was = VERDICTS[row["verdict"]], VERDICTS[stored["verdict"]]
        sentence = Content.assemble(toned(mark, mark.tone, bold=True), "  ", toned(row["reason"]))
        check = CHECKS.get(stored["verification"])
        evidence = toned(row["evidence"], "muted" if row["evidence"] == "solved" else "warning")
        if self._changes:
            asked = toned(f"What if: {describe(self._changes[-1])}", "primary", bold=True)
            sentence = Content.assemble(
                dotted(asked, toned(f"was {was}", was.tone)), "\n", sentence
            )
            evidence, check = toned("solved, not saved", "muted"), None
        elif row["evidence"] != stored["evidence"]:
            evidence = toned(f"solved just now; the run only predicted {was.word}", "warning")
        self.query_one("#sentence", Static).update(sentence)
        self.query_one("#banner").set_classes(f"-{mark.tone}")
        standing = dotted(evidence, check and toned(f"pandapower {check}", check.tone))
        name = subject.name if subject else row_name(stored["scenario"], stored["outage"])
        self.query_one(TopBar).show(name, standing)
        view = self.view
        viewing = toned("Showing ", "muted") + toned(view.name, "primary") if view else None
        facts = _facts(row, stored if self._changes else row)
        self.query_one("#facts", Static).update(dotted(viewing, *facts))


def _facts(row: Row, before: Row) -> list[Content]:
    """Each with how much a what-if has moved it."""
    facts = []
    for name, label, unit, digits in (
        ("load_mw", "load", "MW", 0),
        ("cost", "least cost" if row["outage"] else "cost", "$/h", 0),
        ("shed_mw", "short", "MW", 1),
        ("moved_mw", "moved", "MW", 1),
        ("lost_load_mw", "cut off", "MW", 1),
    ):
        if value := row[name] and round(row[name], 3):
            fact = toned(f"{label} ", "muted") + f"{quantity(value, digits)} {unit}"
            if before[name] is not None and (moved := round(value - before[name], digits)):
                fact += toned(f" ({moved:+,.{digits}f})", "primary")
            facts.append(fact)
    return facts
