"""Rankings over the whole run, each with a diagram of its worst scenario."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from lumina_app.tui.background import Lane
from lumina_app.tui.run.overview import flags_along_sweep
from lumina_app.tui.run.search import Scope, among
from lumina_app.tui.scenario.diagram import Diagram
from lumina_app.tui.scenario.views import View, bus_of, views_of
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.chart import Canvas, Chart
from lumina_app.tui.widgets.fields import Field, Row, amount, count, mixed
from lumina_app.tui.widgets.frame import Pane, Remark
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import FAMILIES, row_name, toned
from lumina_engine.results import Run, rankings


@dataclass(frozen=True)
class Ranking:
    name: str
    rank: Callable[[Run], pl.DataFrame]
    fields: Sequence[Field]
    key: Sequence[str]
    subject: Callable[[Row], dict[str, Any]] | None  # the arguments of `rows_with`
    about: str
    empty: str
    remark: Callable[[Row], str] | None = None  # written under the table, in place of a diagram


_NEW = count("new", "New or", "worse", tone="error")
_BREAKS = count("violations", "Breaks", "times", tone="error")
_LIMITS = count("limiting", "Limits load", "times", tone="warning")
_BINDS = count("binding", "Binds", "times")

PROBLEMS = Ranking(
    "Problems",
    rankings.problems,
    [
        Field("name", "Element", order="element"),
        Field("family", "Family"),
        _NEW,
        count("infeasible", "Infeasible", tone="error"),
        count("needs_action", "Needs", "action", tone="accent"),
        count("tight", "Tight", tone="warning"),
        mixed("value", "Worst"),
        mixed("limit", "Limit"),
        Field("unit", "", tone="muted"),
        amount("hours", "Lasts", "h", 0, optional=True),
        count("shed_mwh", "Shed", "MWh", 1, optional=True),
        Field("worst_scenario", "Worst in", optional=True),
        Field("worst_outage", "Without", optional=True),
    ],
    ["name", "family", "side"],
    lambda row: {name: row[name] for name in ("kind", "element", "family", "side")},
    "One line for each limit that breaks, or that ends a tight scenario's headroom.",
    "No limit breaks, and no scenario is tight.",
)
BUSES = Ranking(
    "Buses",
    rankings.buses,
    [
        Field("name", "Bus", order="bus"),
        _BREAKS,
        _NEW,
        count("relieves", "Relief helps", "times", tone="accent"),
        amount("max_shed_mw", "Most shed", "MW"),
        _LIMITS,
        count("price_spikes", "Price spikes", "times"),
        amount("max_excess_pu", "Voltage off", "p.u.", 4, optional=True),
        amount("max_relief_mvar", "Most relief", "MVAr", optional=True),
        amount("max_price", "Top price", "$/MWh", 0, optional=True),
        _BINDS,
    ],
    ["bus"],
    lambda row: {"kind": "bus", "element": row["bus"]},
    "High-risk buses: where limits break, and where shedding load helps. They are often far apart.",
    "No bus stands out.",
)
BRANCHES = Ranking(
    "Branches",
    rankings.branches,
    [
        Field("name", "Branch", order="branch"),
        _BREAKS,
        _NEW,
        amount("max_loading_pct", "Worst", "% loading"),
        _LIMITS,
        _BINDS,
        amount("mean_shadow_price", "Worth", "$/MVAh"),
    ],
    ["branch"],
    lambda row: {"kind": "branch", "element": row["branch"]},
    "Branches whose limits break, then those that hold loads back, then those that are congested.",
    "No branch reaches a limit.",
)
FAMILY = Ranking(
    "Families",
    rankings.families,
    [
        Field("name", "Family"),
        count("scenarios", "Scenarios", tone="error"),
        count("elements", "Elements"),
        mixed("excess", "Worst excess"),
        Field("unit", "", tone="muted"),
    ],
    ["name"],
    lambda row: {"family": row["family"]},
    "The kinds of limit that break when all load is served, or before re-dispatch.",
    "No limit breaks.",
    lambda row: FAMILIES[row["family"]],
)
OUTAGES = Ranking(
    "Outages",
    rankings.contingencies,
    [
        Field("name", "Outage", order="worst_row", widest=24),
        _NEW,
        count("infeasible", "Infeasible", tone="error"),
        count("needs_action", "Needs", "action", tone="accent"),
        count("unresolved", "Unresolved", tone="secondary"),
        count("predicted", "Only", "predicted", tone="warning"),
        amount("before_loading_pct", "Loading", "before, %", 0),
        amount("before_excess_pu", "Voltage", "past, p.u.", 3),
        amount("moved_mw", "Moved", "MW", optional=True),
        amount("shed_mw", "Short", "MW"),
        count("lost_load_mw", "Cut off", "MW", 1),
        Field("worst_scenario", "Worst in", optional=True),
    ],
    ["outage"],
    None,
    "Each contingency over all the scenarios. Those that make new trouble come first.",
    "No outage has been screened.",
    lambda row: row["reason"],
)


class RankingPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "drill", "Its scenarios", tooltip="List the scenarios behind this line."),
    ]

    @dataclass
    class Drilled(Message):
        scope: Scope

    def __init__(self, session: Session, ranking: Ranking) -> None:
        super().__init__(ranking.name)
        self.session, self.ranking = session, ranking
        self.HELP = ranking.about  # type: ignore[misc]
        self.table = Table(ranking.fields, ranking.key)
        self._ranking, self._drawing, self._drilling = Lane(self), Lane(self), Lane(self)
        self._ranked_rows = -1

    def compose(self) -> ComposeResult:
        yield Static(id="coverage")
        yield self.table
        yield Remark() if self.ranking.remark else Diagram()
        yield Chart()

    def on_mount(self) -> None:
        self.set_class(self.session.record.scenarios > 1, "-sweep")

    def fill(self) -> None:
        session, gap = self.session, self._gap()
        coverage = self.query_one("#coverage", Static)
        coverage.display = bool(gap)
        coverage.update(toned(gap, "warning"))
        if session.saved_rows and session.saved_rows != self._ranked_rows:
            self._ranked_rows, empty = session.saved_rows, "" if gap else self.ranking.empty
            if self.table.row is None:
                self.table.show(pl.DataFrame(), "Ranking…")
            self._ranking.submit(self._rank, lambda frame: self.table.show(frame, empty))

    @on(Table.Chosen)
    def action_drill(self, event: Table.Chosen | None = None) -> None:
        if event:
            event.stop()
        if row := self.table.row:
            self._drilling.submit(
                lambda: Scope(self._line(row), self._condition(row)),
                lambda scope: self.post_message(self.Drilled(scope)),
            )

    @on(Table.Highlighted)
    def _highlighted(self, event: Table.Highlighted) -> None:
        if (row := event.row) is None:
            return
        self.query_one(Chart).draw(partial(self._when, row))
        if remark := self.ranking.remark:
            self.query_one(Remark).text = remark(row)
        else:
            self._drawing.submit(
                lambda: self._worst(row), lambda at: self.query_one(Diagram).show(*at)
            )

    def _gap(self) -> str:
        """What the ranking leaves out. Only with no gap may it say that all is well."""
        session = self.session
        if not session.saved_rows:
            return "Rankings appear when the first results are saved."
        if not session.complete:
            return f"Only the {session.saved_rows:,} saved of {session.record.rows:,} are ranked."
        if (predicted := session.results.predicted) and self.ranking.subject:
            return (
                f"The {predicted:,} that are only predicted are not ranked. Press r to prove all."
            )
        return ""

    def _line(self, row: Row) -> str:
        return str(row["name"]) + (f", {row['family']}" if "side" in row else "")

    def _when(self, row: Row, canvas: Canvas) -> Content | str:
        session, name = self.session, self._line(row)
        clean, title = f"{name}: none of its scenarios is flagged", f"{name}: flagged"
        return flags_along_sweep(
            session.results.rows, session.record, clean, canvas, title, self._condition(row)
        )

    def _rank(self) -> pl.DataFrame:
        """Counts and peaks that are zero on every line are left out."""
        frame = self.ranking.rank(self.session.run())
        counts = [n for n, dtype in frame.schema.items() if dtype.is_integer() or "max_" in n]
        kept = {*self.ranking.key, "element", "worst_row"}
        return frame.drop(name for name in counts if name not in kept and not frame[name].sum())

    def _condition(self, row: Row) -> pl.Expr:
        if self.ranking.subject is None:
            return pl.col("outage") == row["outage"]
        return among(rankings.rows_with(self.session.run(), **self.ranking.subject(row)))

    def _worst(self, row: Row) -> tuple[View | None, int, str]:
        """The line's element, at the worst of its scenarios."""
        condition = (
            pl.col("row") == row["worst_row"] if "worst_row" in row else self._condition(row)
        )
        worst = self.session.results.rows.lazy().filter(condition).head(1).collect()
        if worst.is_empty() or self.ranking.subject is None:
            return None, 0, ""
        solved = self.session.run(solvable=True).solve_one(worst["row"][0])
        subject, views = self.ranking.subject(row), views_of(solved)
        bus = bus_of(solved.network, subject["kind"], subject["element"])
        return views[0] if views else None, bus, row_name(worst["scenario"][0], worst["outage"][0])
