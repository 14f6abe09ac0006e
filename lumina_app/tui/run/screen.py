"""A run: its scenarios as they stream in, its rankings, and its model."""

from functools import partial
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from lumina_app.tui.background import Lane, ahead
from lumina_app.tui.export.choices import EVERYTHING, FLAGGED, Offer
from lumina_app.tui.keys import KeyBar
from lumina_app.tui.messages import unusual_options
from lumina_app.tui.planning.comparison import Compared, ComparisonScreen
from lumina_app.tui.planning.other_run import OtherRunDialog
from lumina_app.tui.planning.question import QuestionForm
from lumina_app.tui.planning.remedies import FINDING_REMEDIES, remedied
from lumina_app.tui.run import rankings
from lumina_app.tui.run.capacity import CapacityPane
from lumina_app.tui.run.map import RunMapPane
from lumina_app.tui.run.model import FINE_TUNE_HELP, ModelPane
from lumina_app.tui.run.ranking_pane import RankingPane
from lumina_app.tui.run.scenarios import ScenariosPane
from lumina_app.tui.run.search import Drilled
from lumina_app.tui.scenario.screen import ScenarioScreen
from lumina_app.tui.session import Session
from lumina_app.tui.study_screen import StudyScreen
from lumina_app.tui.widgets.dialog import Confirm, Reader, Section
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.widgets.frame import Pane, TopBar, app_of
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import DISPATCH, duration, lines, toned
from lumina_engine.network import summarise_case
from lumina_engine.results import summarise

SCREENING = "Screening"


class RunScreen(StudyScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back", tooltip="To the first screen. The run is kept."),
        Binding(
            "h", "capacity", "Capacity", show=False, tooltip="Hosting capacity, or a transfer."
        ),
        Binding(
            "u",
            "remedies",
            "Remedies",
            show=False,
            tooltip="What to build to cure the infeasible scenarios.",
        ),
        Binding("d", "compare", "Compare", show=False, tooltip="What differs from another run."),
        Binding("f", "fine_tune", "Fine-tune", show=False, tooltip=FINE_TUNE_HELP),
        Binding(
            "r",
            "again",
            "Screen again",
            show=False,
            tooltip="Carry a partial run on, or solve it all anew with the best model.",
        ),
        Binding("i", "about", "About this run", show=False, tooltip="Its case, notes and folder."),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.scenarios, self.model = ScenariosPane(session), ModelPane(session)
        self._came_from: Pane | None = None
        self._reading = Lane(self)
        self._remedied: Compared | None = None

    def compose(self) -> ComposeResult:
        session = self.session
        tabs = rankings.tabs_for(session.record, session.is_running)
        panes = [RankingPane(session, *kinds) for kinds in tabs]
        yield TopBar(session.title, f"{session.record.dispatch} dispatch")
        if session.record.planning:  # it is screened without the model
            yield self.tabs(CapacityPane(session), RunMapPane(session), self.scenarios, *panes)
        else:
            yield self.tabs(self.scenarios, RunMapPane(session), *panes, self.model)
        yield KeyBar()

    def on_mount(self) -> None:
        if self.session.screening:
            app_of(self).jobs.start(
                SCREENING,
                self,
                lambda job: self.session.screen(job, self.broadcast),
                self._screened,
                self._failed,
            )
        else:
            self.call_after_refresh(self._prepare)
        self._stand()

    def selected(self) -> Row | None:
        return self.scenarios.table.row if self.pane is self.scenarios else None

    def export_choices(self) -> list[Offer]:
        table, search = self.scenarios.table, self.scenarios.search
        if table.frame.width == 0:  # the first rows are still on their way
            return [FLAGGED, EVERYTHING]
        rows = table.frame.select("row", "verdict")
        chosen_by = ", ".join(filter(None, [search.description, table.sorting]))
        if search and rows.is_empty():
            self.notify("No scenario matches the filter, so there is nothing to export.")
            return []
        if search:
            return [Offer("The filtered scenarios", rows["row"], chosen_by), FLAGGED, EVERYTHING]
        if not table.sorting:
            return [FLAGGED, EVERYTHING]
        flagged = rows.filter(pl.col("verdict") != "ok")["row"]
        return [
            Offer(FLAGGED.name, flagged, f"being flagged, {chosen_by}"),
            Offer(EVERYTHING.name, rows["row"], f"no filter, {chosen_by}"),
        ]

    def results_changed(self) -> None:
        self._stand()
        self.refill()
        self.refresh_bindings()

    @on(Table.Chosen)
    def action_open_row(self) -> None:
        if self.scenarios.table.row and self.is_active:
            self.app.push_screen(ScenarioScreen(self.session, self.scenarios.table))

    def action_verdict(self, verdict: str) -> None:
        self.scenarios.toggle_verdict(verdict)

    def action_back(self) -> None:
        if jobs := app_of(self).jobs.at_work:
            self.app.push_screen(Confirm.stopping(jobs, "go back", self._leave))
        else:
            self._leave()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "fine_tune":
            return self.model in self.panes
        if action in ("remedies", "compare"):
            return self.session.saved_rows > 0 and not self.session.is_running
        return super().check_action(action, parameters)

    def action_capacity(self) -> None:
        if self._is_idle():
            remembered = app_of(self).forms.setdefault("capacity", {})
            self.app.push_screen(QuestionForm(self.session, remembered), self._replace)

    def action_remedies(self) -> None:
        if self._remedied:
            self._compare(self._remedied)
        else:
            work = partial(remedied, self.session)
            app_of(self).jobs.start(FINDING_REMEDIES, self, work, self._remedies_found)

    def action_compare(self) -> None:
        self.app.push_screen(OtherRunDialog(self.session.folder), self._compare)

    def action_fine_tune(self) -> None:
        self.open_tab(self.model)
        self.model.ask_to_fine_tune()

    def action_again(self) -> None:
        if self._is_idle() and not self._reading.busy:
            self._reading.submit(self.session.again, self._replace)

    def action_about(self) -> None:
        self._reading.submit(
            self._about, lambda sections: self.app.push_screen(Reader("This run", *sections))
        )

    @on(Drilled)
    def _drill(self, event: Drilled) -> None:
        self._came_from = self.pane
        self.scenarios.narrow_to(event.scope)
        self.open_tab(self.scenarios)

    @on(ScenariosPane.Widened)
    def _return_to_the_ranking(self) -> None:
        if self._came_from:
            self.open_tab(self._came_from)

    def _is_idle(self) -> bool:
        """Another run may take this one's place only when that stops no job."""
        if jobs := app_of(self).jobs.at_work:
            self.notify(f"Wait for {', '.join(jobs).lower()} to end, or press x to stop it.")
        return not jobs

    def _remedies_found(self, found: Compared | str) -> None:
        if isinstance(found, str):
            self.notify(lines(found), title="Remedies", timeout=10, markup=False)
            return
        self._remedied = found
        if self.is_active:
            self._compare(found)
        else:
            self.notify("The remedies are found. On the run, press u to see them.", timeout=10)

    def _compare(self, compared: Compared | None) -> None:
        if compared:
            self.app.push_screen(ComparisonScreen(compared))

    def _screened(self, _: None) -> None:
        self.broadcast()
        self._prepare()

    def _failed(self, problem: str) -> None:
        self.session.fail(problem)
        self.broadcast()

    def _prepare(self) -> None:
        ahead(self, lambda: self.session.prepare(outage=False))
        ahead(self, self.session.geometry)

    def _leave(self) -> None:
        app_of(self).jobs.cancel()
        self.app.pop_screen()

    def _replace(self, session: Session | None) -> None:
        if session and self.is_active:
            self.app.switch_screen(RunScreen(session))

    def _stand(self) -> None:
        session, record = self.session, self.session.record
        standing = toned(f"screened in {duration(record.seconds)}", "muted")
        if not session.complete:
            saved = f"{session.saved_rows:,} of {record.rows:,} saved"
            standing = toned(f"Partial: {saved} · r carries on", "warning")
        elif not session.is_answered:
            standing = toned("Partial · r carries on", "warning")
        self.query_one(TopBar).show(standing=standing)

    def _about(self) -> list[Section]:
        session, record = self.session, self.session.record
        margin = f"{record.options.intact_margin:g} % more load"
        if record.contingencies:
            margin += f" on the intact grid, {record.options.outage_margin:g} % after an outage"
        facts = [
            ("Case", record.case_file),
            ("Loads", record.sweep),
            ("Dispatch", DISPATCH[record.dispatch]),
            ("Margin", margin),
            ("Options", ", ".join(unusual_options(record.options)) or "the usual ones"),
            ("Model", record.model or "none"),
            ("Saved in", str(session.folder)),
        ]
        summary = summarise(session.run())
        findings = filter(None, [summary.headline, summary.energy_at_risk, summary.curtailed])
        return [
            Section("In brief", text=" ".join(findings)),
            Section("Worth knowing", text="\n".join(f"• {note}" for note in session.results.notes)),
            Section("The study", facts),
            Section("The case", summarise_case(session.study.case).facts()),
        ]
