"""What can be done both to a whole run and to one of its scenarios: verify and export."""

import time
from collections import Counter
from typing import TYPE_CHECKING, ClassVar

import polars as pl
from textual.binding import Binding, BindingType

from lumina_app.tui.background import Job
from lumina_app.tui.export.choices import Offer, export_scenarios
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.widgets.frame import TabbedScreen, app_of
from lumina_app.tui.words import CHECKS, lines, row_name
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from lumina_engine.verify import VerificationResult

VERIFYING = "Verifying"
_MARK_SECONDS = 0.5


class StudyScreen(TabbedScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "verify", "Verify", tooltip="Check the selected scenario with pandapower."),
        Binding("V", "verify_flagged", "Verify flagged", show=False, tooltip="Check them all."),
        Binding("e", "export", "Export", tooltip="Save a report, a workbook, tables or cases."),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def selected(self) -> Row | None:
        """The stored scenario that a key is meant for."""
        raise NotImplementedError

    def export_choices(self) -> list[Offer]:
        """The sets of rows to offer, the likeliest first; or none, having said why."""
        raise NotImplementedError

    def results_changed(self) -> None:
        raise NotImplementedError

    @property
    def home(self) -> "StudyScreen":
        """The run's own screen. It owns the jobs, so that they outlast a look at one scenario."""
        return self._screens()[0]

    def broadcast(self) -> None:
        for screen in self._screens():
            screen.results_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "verify":
            return self.selected() is not None
        return super().check_action(action, parameters)

    def action_verify(self) -> None:
        if row := self.selected():
            self.verify([row["row"]])

    def action_verify_flagged(self) -> None:
        self.verify(None)

    def action_export(self) -> None:
        if offers := self.export_choices():
            export_scenarios(self.home, self.session, offers)

    def _screens(self) -> list["StudyScreen"]:
        return [screen for screen in self.app.screen_stack if isinstance(screen, StudyScreen)]

    def verify(self, rows: list[int] | None) -> None:
        home = self.home

        def done(message: str) -> None:
            home.broadcast()
            severe = str(CHECKS["disagrees"]) in message
            home.notify(
                lines(message),
                title="pandapower",
                severity="error" if severe else "information",
                timeout=10,
                markup=False,
            )

        app_of(self).jobs.start(VERIFYING, home, lambda job: _verify(home, rows, job), done)


def _verify(home: StudyScreen, rows: list[int] | None, job: Job) -> str:
    from lumina_engine.verify import Verification

    session = home.session
    saved = len(session.saved(pl.Series(rows))) == len(rows) if rows else session.saved_rows
    verification = Verification(session.run(solvable=True), rows) if saved else None
    if not verification:
        if not session.complete:
            raise InputError("That is not saved yet.", "Let the screening get further first.")
        return "Nothing is flagged. Press v to verify the selected scenario."
    job.on_cancel(verification.cancel)
    outcomes: Counter[str] = Counter()
    unmarked: list[VerificationResult] = []
    marked_at = time.monotonic()
    for checked_row in verification:
        outcomes[checked_row.outcome] += 1
        job.fraction = outcomes.total() / len(verification)
        job.status = f"{outcomes.total():,}/{len(verification):,}"
        unmarked.append(checked_row)
        if time.monotonic() - marked_at > _MARK_SECONDS:
            session.mark(unmarked)
            job.post(home.broadcast)
            unmarked, marked_at = [], time.monotonic()
    session.mark(unmarked)
    if len(verification) == outcomes.total() == 1:
        return (
            f"{row_name(checked_row.scenario, checked_row.outage)}: {CHECKS[checked_row.outcome]}"
        )
    told = ", ".join(f"{count:,} {CHECKS[outcome]}" for outcome, count in outcomes.items())
    return f"Stopped. {told}".strip() if job.cancelled else told
