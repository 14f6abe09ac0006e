"""A ranking's tab: the table, and under it the selected element in its worst scenario."""

from functools import partial
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from lumina_app.tui.background import Lane
from lumina_app.tui.run.overview import flags_along_sweep
from lumina_app.tui.run.rankings import Ranking
from lumina_app.tui.run.search import Drilled, Scope
from lumina_app.tui.scenario.diagram import Diagram
from lumina_app.tui.scenario.views import View, bus_of, views_of
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.chart import Canvas, Chart
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.widgets.frame import Pane, Remark
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import dotted, row_name, toned

_IDENTITIES = {"element", "worst_row", "place", "bus", "branch"}


class RankingPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "drill", "Its scenarios", tooltip="List the scenarios behind this line."),
        Binding("o", "other", "Other view", tooltip="The tab's other ranking."),
    ]

    def __init__(self, session: Session, *rankings: Ranking) -> None:
        super().__init__(rankings[0].name)
        self.session, self._rankings = session, rankings
        only_predicted = session.record.options.confirm == "none"
        self.ranking = next(
            (r for r in rankings if only_predicted and r.counts_predicted), rankings[0]
        )
        self.table = Table(self.ranking.fields, self.ranking.key)
        self._ranking, self._drawing, self._drilling = Lane(self), Lane(self), Lane(self)
        self._ranked_rows = 0, 0

    @property
    def HELP(self) -> str:  # type: ignore[override]
        return self.ranking.about

    def contents(self) -> ComposeResult:
        yield Static(id="coverage")
        yield self.table
        yield Remark()
        yield Diagram()
        yield Chart()

    def on_mount(self) -> None:
        self.set_class(self.session.record.scenarios > 1, "-sweep")

    def fill(self) -> None:
        session, ranking = self.session, self.ranking
        rows, gap = session.rows_to_rank(ranking.rank), session.left_out(ranking.counts_predicted)
        if awaited := rows[1]:
            gap = f"This counts {awaited:,} that the solver has yet to reach."
        others = [
            f"Press o for {other.name.lower()}" for other in self._rankings if other is not ranking
        ]
        coverage = self.query_one("#coverage", Static)
        coverage.display = bool(gap or others)
        coverage.update(dotted(toned(gap, "warning"), *(toned(one, "muted") for one in others)))
        self.query_one(Remark).display = ranking.remark is not None
        self.query_one(Diagram).display = ranking.element is not None
        if rows != self._ranked_rows:
            self._ranked_rows, empty = rows, "" if gap else ranking.empty
            if self.table.row is None:
                self.table.show(pl.DataFrame(), "Ranking…")
            self._ranking.submit(partial(self._rank, ranking), partial(self._show, empty))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "other" or len(self._rankings) > 1

    def action_other(self) -> None:
        self.ranking = self._rankings[self._rankings.index(self.ranking) - 1]
        self._ranked_rows = 0, 0
        self._ranking.drop()
        self.table.reset(self.ranking.fields, self.ranking.key)
        self.fill()

    @on(Table.Chosen)
    def action_drill(self, event: Table.Chosen | None = None) -> None:
        if event:
            event.stop()
        if line := self.table.row:
            behind = partial(self._behind, self.ranking, line)
            self._drilling.submit(behind, lambda scope: self.post_message(Drilled(scope)))

    @on(Table.Highlighted)
    def _highlighted(self) -> None:
        if (line := self.table.row) is None:
            return
        ranking = self.ranking
        self.query_one(Chart).draw(partial(self._when, ranking, line))
        if ranking.remark:
            self.query_one(Remark).text = ranking.remark(line)
        if ranking.element:
            worst = partial(self._worst, ranking, line, *ranking.element(line))
            self._drawing.submit(worst, lambda at: self.query_one(Diagram).show(*at))

    def _show(self, empty: str, frame: pl.DataFrame) -> None:
        self.table.show(frame, empty)
        if frame.is_empty():  # as when the solver has reached every row that the model flagged
            self.query_one(Remark).text = ""
            self.query_one(Chart).draw(lambda _: "")

    def _rank(self, ranking: Ranking) -> pl.DataFrame:
        """Counts and peaks that are zero on every line are left out."""
        frame = self.session.ranked(ranking.rank)
        counts = [n for n, dtype in frame.schema.items() if dtype.is_integer() or "max_" in n]
        return frame.drop(n for n in counts if n not in _IDENTITIES and not frame[n].sum())

    def _behind(self, ranking: Ranking, line: Row) -> Scope:
        return ranking.behind(self.session.run(), line)

    def _when(self, ranking: Ranking, line: Row, canvas: Canvas) -> Content | str:
        session, scope = self.session, self._behind(ranking, line)
        clean, title = f"{scope.name}: none of its scenarios is flagged", f"{scope.name}: flagged"
        return flags_along_sweep(
            session.results.rows, session.record, clean, canvas, title, scope.condition
        )

    def _worst(
        self, ranking: Ranking, line: Row, kind: str, element: int
    ) -> tuple[View | None, int, str]:
        """The line's element, in the scenario and at the operating point where it is worst."""
        row = line.get("worst_row")
        if (row := self._behind(ranking, line).worst_row if row is None else row) is None:
            return None, 0, ""
        solved = self.session.run(solvable=True).solve_one(row)
        view = min(views_of(solved), key=lambda view: view.room(kind, element), default=None)
        labels = solved.tables[0].row(0, named=True)
        bus = bus_of(solved.network, kind, element)
        return view, bus, row_name(labels["scenario"], self.session.outage_name(labels["outage"]))
