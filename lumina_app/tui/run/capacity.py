"""The answer to a hosting or transfer question: a ranking, and each line's duration curve."""

from contextlib import suppress
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from lumina_app.tui.background import Job, Lane, Stopped
from lumina_app.tui.export.choices import export_capacity
from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.map.layer import Layer, bands
from lumina_app.tui.messages import note_here
from lumina_app.tui.run.search import Drilled, Scope
from lumina_app.tui.session import Session
from lumina_app.tui.study_screen import VERIFYING
from lumina_app.tui.widgets.chart import Canvas, Chart
from lumina_app.tui.widgets.fields import Field, Row, count, marked, outage
from lumina_app.tui.widgets.frame import Pane, Remark, app_of
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import CHECKS, number, row_name, toned
from lumina_engine.planning import CapacityRun, shown_mw


def _mw(name: str, title: str, about: str, optional: bool = False) -> Field:
    return Field(name, title, shown_mw, unit="MW", numeric=True, optional=optional, about=about)


def _fields(session: Session) -> list[Field]:
    spread = [
        _mw("p99_mw", "99 %", "Taken in 99 % of the scenarios."),
        _mw("median_mw", "Median", "Taken in half of the scenarios.", optional=True),
    ]
    return [
        Field("name", "Where", order="bus", widest=22),
        _mw("firm_mw", "Firm", "Taken in every scenario and outage."),
        *(spread if session.record.scenarios > 1 else []),
        marked("verification", "pandapower", CHECKS),
        count("curtailed_hours", "Curtailed", "h", about="When less than the size is taken."),
        count("curtailed_mwh", "Curtailed", "MWh", optional=True, about="The energy not taken."),
        count("unresolved", "Unresolved", tone="secondary", about="It may take less in these."),
        Field("scenario", "Worst in", optional=True, about="It sets the firm value."),
        outage(
            "outage",
            "Without",
            session.outage_name,
            optional=True,
            widest=22,
            about="Its worst outage.",
        ),
        Field("limit", "Set by", widest=0, about="What stops it from taking more."),
    ]


class CapacityPane(Pane):
    HELP = (
        "How many more MW each candidate can take, the most first. The duration curve under the "
        "table sorts the selected line's scenarios from the one that takes most: where it falls "
        "steeply at the right, a connection that accepts a little curtailment can be much larger."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "drill", "Its scenario", tooltip="Go to what sets the firm value."),
        Binding("V", "verify", "Verify", tooltip="Check each firm value with pandapower."),
        Binding("e", "export", "Export", tooltip="Save the ranking, or the MW in each scenario."),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__("Capacity")
        self._session, self._ranking = session, Lane(self)
        self._several = session.record.scenarios > 1
        self._cautions, self._remark = Remark(id="cautions"), Remark()
        self.table = Table(_fields(session))

    def compose(self) -> ComposeResult:
        yield Static(id="headline")
        yield self._cautions
        yield self.table
        yield self._remark
        yield Chart()

    def on_mount(self) -> None:
        self.query_one(Chart).display = self._several

    def fill(self) -> None:
        if self._session.is_running or not self._session.saved_rows:
            self.table.show(pl.DataFrame(), self._session.waiting_for_capacity)
        else:
            self._ranking.submit(self._rank, self._show)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.table.row is not None

    def action_export(self) -> None:
        export_capacity(self.screen, self._session)

    def action_verify(self) -> None:
        def verify(job: Job) -> None:
            from lumina_engine.planning import verify_capacity

            with suppress(Stopped):  # what was checked is kept
                verify_capacity(CapacityRun(self._session.folder), progress=job.advance)

        app_of(self).jobs.start(VERIFYING, self.screen, verify, lambda _: self.fill())

    @on(Table.Chosen)
    def action_drill(self, event: Table.Chosen | None = None) -> None:
        if event:
            event.stop()
        if (line := self.table.row) and (scope := firm_scope(line)):
            self.post_message(Drilled(scope))

    @on(Table.Highlighted)
    def _highlighted(self) -> None:
        if line := self.table.row:
            self._remark.text = _finding(line, self._session.outage_name(line["outage"]))
            self.query_one(Chart).draw(partial(self._duration_curve, line))

    def _rank(self) -> tuple[str, str, pl.DataFrame]:
        run = CapacityRun(self._session.folder)
        notes = " ".join(note_here(note) for note in run.notes if note not in run.record.notes)
        ranking = run.ranking()
        ranking = ranking if ranking["unresolved"].sum() else ranking.drop("unresolved")
        return f"{run.question.title}. {run.headline}", notes, ranking

    def _show(self, answer: tuple[str, str, pl.DataFrame]) -> None:
        headline, self._cautions.text, ranking = answer
        self.query_one("#headline", Static).update(toned(headline, bold=True))
        self.table.show(ranking)
        self.refresh_bindings()

    def _duration_curve(self, line: Row, canvas: Canvas) -> Content | str:
        run = CapacityRun(self._session.folder)
        mw = run.by_scenario(line["bus"])["mw"].drop_nulls().sort(descending=True).to_numpy()
        if not len(mw := mw[np.isfinite(mw)]):
            return "No scenario is counted"
        share = np.linspace(0, 100, 2 * canvas.columns)
        places = np.minimum(share * len(mw) // 100, len(mw) - 1).astype(int)
        title = toned(f"{line['name']}: MW taken in at least this share of scenarios", bold=True)
        if size := run.question.size:
            canvas.points(share, np.full(len(share), size), "┄", "warning")
            title += toned(f"  ┄ {size:g} MW", "warning")
        canvas.line(share, mw[places], "primary")
        canvas.x_axis(0, 100, "{:.0f} %".format, round_ticks=True)
        canvas.y_axis(0, max(mw[0], size or 0), number)
        return title


def _finding(line: Row, outage: str | None) -> str:
    if line["firm_mw"] is None:
        return f"There is no answer for {line['name']}."
    where, firm = row_name(line["scenario"], outage), shown_mw(line["firm_mw"])
    return f"{line['name']}: {firm} MW. Limit: {line['limit']}. Worst in: {where}."


def firm_scope(line: Row) -> Scope | None:
    if line["row"] is None:
        return None
    return Scope(f"Limits {line['name']}, before any MW is added", pl.col("row") == line["row"])


def hosting_layer(session: Session, geometry: Geometry) -> Layer:
    rounded_down = (pl.col("firm_mw") * 10 + 1e-6).floor() / 10
    ranking = CapacityRun(session.folder).ranking().with_columns(rounded_down)
    return Layer.of(geometry, bands(ranking, "firm_mw", "MW", 1, "low"), "No bus has an answer.")
