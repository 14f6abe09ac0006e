"""The scenarios of a run: the verdict counts, two charts, and the table with its filter."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Input, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.run import overview
from lumina_app.tui.run.search import Scope, Search
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.chart import Chart
from lumina_app.tui.widgets.fields import Field, amount, count, marked, outage, trouble
from lumina_app.tui.widgets.frame import Chips, Pane, Remark, app_of
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import CHECKS, VERDICTS, Mark, number, toned
from lumina_engine.study import COLUMNS

_FLAGGED = Mark("⚑", "flagged", "primary")
_USUAL = {"infeasible", "tight", "ok"}  # shown even at zero, unless others need the room
_NO_MATCH = "No scenario matches. Esc clears the filter."


def _fields(session: Session) -> list[Field]:
    record = session.record
    outages = record.contingencies > 0
    label = Field("scenario", "Scenario", order="scenario_index", widest=20)
    short = count("shed_mw", "Short", "MW", 1, optional=True)
    from_a_flow = outages or record.dispatch == "scheduled"
    before = [
        amount("before_loading_pct", "Loading", "before, %", 0),
        short,
        trouble("before_excess_pu", "Voltage", "past, p.u.", 3, optional=True),
        amount("moved_mw", "Moved", "MW", optional=True),
        count("lost_load_mw", "Cut off", "MW", 1, optional=True),
        Field("change", "Change", optional=True),
    ]
    return [
        marked("verdict", "Verdict", VERDICTS),
        *([] if outages and record.scenarios == 1 else [label]),
        outage("outage", "Outage", session.outage_name, order="slot", widest=20),
        Field(
            "evidence",
            "Evidence",
            tone=lambda r: "muted" if r["evidence"] == "solved" else "warning",
        ),
        marked("verification", "pandapower", CHECKS),
        *(before if from_a_flow else []),
        amount("load_mw", "Load", "MW", 0, optional=outages),
        *([] if from_a_flow else [short]),
        trouble("spilt_mw", "Surplus", "MW", optional=True, about=COLUMNS["surplus_mw"].meaning),
        Field(
            "headroom_pct",
            "Headroom",
            lambda pct: number(int(10 * pct + 1e-8) / 10, 1),
            unit="%",
            numeric=True,
            optional=True,
        ),
        Field(
            "risk", "Risk", lambda risk: number(100 * risk), unit="%", numeric=True, optional=True
        ),
        amount("max_loading_pct", "Loading", "%", 0, optional=True),
        amount("min_vm", "Low V", "p.u.", 3, optional=True),
        amount("cost", "Cost", "$/h", 0, optional=True),
        Field("reason", "Finding", widest=0),
    ]


class ScenariosPane(Pane):
    HELP = (
        "Every scenario, worst first. The finding of the one under the cursor is written out "
        "below the table.\nThe filter takes verdicts (infeasible, tight), kinds of limit "
        "(thermal, voltage), elements (bus 44, branch 38, 110-112), an outage (branch:12), a "
        "month (July), and any other text."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.open_row", "Open", tooltip="Look into the selected scenario."),
        Binding("slash", "filter", "Filter", tooltip="By verdict, family, bus, branch or text."),
        Binding(
            "space",
            "next_verdict",
            "Next verdict",
            show=False,
            tooltip="Show one verdict at a time; or click its count.",
        ),
        Binding("c", "charts", "Charts", show=False, tooltip="Show or hide the charts."),
        Binding("escape", "clear", "Clear filter", tooltip="Show all the scenarios again."),
    ]

    class Widened(Message):
        """The scope that a ranking gave has been cleared."""

    def __init__(self, session: Session) -> None:
        super().__init__("Scenarios")
        self.session, self.search = session, Search()
        self.table = Table(_fields(session), key=["row"])
        self._searching = Lane(self)
        self._shown: Search | None = None

    def compose(self) -> ComposeResult:
        yield Chips()
        with HorizontalGroup(id="charts"):
            yield Chart("flags")
            yield Chart("stress")
        with HorizontalGroup(id="search"):
            yield Static(id="scope")
            yield Input(placeholder="infeasible, thermal, bus 44, 2030-07 …", compact=True)
            yield Static(id="matches")
        yield self.table
        yield Remark()
        yield Static(id="notes")

    def on_mount(self) -> None:
        self.query_one("#charts").display = app_of(self).settings.charts
        self.query_one("#search").display = False
        self._name_scope()

    def take_focus(self) -> None:
        self.table.focus()

    def fill(self) -> None:
        results, record = self.session.results, self.session.record
        self._count()
        self._find()
        notes = toned("i ", "primary", bold=True) + toned(" ".join(results.notes))
        self.query_one("#notes", Static).update(notes, layout=False)
        clean = "Nothing is flagged" + ("" if self.session.complete else " so far")
        stress = (
            overview.loading_against_cure
            if record.contingencies
            else overview.load_against_headroom
        )
        self.query_one("#flags", Chart).draw(
            partial(overview.flags_along_sweep, results.rows, record, clean)
        )
        self.query_one("#stress", Chart).draw(partial(stress, results.rows))

    def narrow_to(self, scope: Scope) -> None:
        self.query_one(Input).clear()
        self._narrow(Search(scope=scope))

    def action_filter(self) -> None:
        self.query_one("#search").display = True
        self.screen.set_focus(self.query_one(Input))

    def toggle_verdict(self, verdict: str) -> None:
        self._narrow(
            replace(self.search, verdict=None if verdict == self.search.verdict else verdict)
        )

    def action_next_verdict(self) -> None:
        choices = [*self._chips(), None]
        now = choices.index(self.search.verdict) if self.search.verdict in choices else -1
        self._narrow(replace(self.search, verdict=choices[(now + 1) % len(choices)]))

    def action_clear(self) -> None:
        self.query_one(Input).clear()
        self.screen.set_focus(self.table)
        if self.search.scope:
            self.post_message(self.Widened())
        self._narrow(Search())

    def action_charts(self) -> None:
        settings = app_of(self).settings
        settings.change(charts=not settings.charts)
        self.query_one("#charts").display = settings.charts

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        typing = self.query_one(Input).has_focus
        return {"clear": bool(self.search) or typing, "filter": not typing}.get(action, True)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        if event.value != self.search.text:
            self._narrow(replace(self.search, text=event.value))

    @on(Input.Submitted)
    def _leave_filter(self) -> None:
        self.screen.set_focus(self.table)
        self.query_one("#search").display = bool(self.search)

    @on(Table.Highlighted)
    def _highlighted(self, event: Table.Highlighted) -> None:
        remark = self.query_one(Remark)
        if bool(remark.text) != bool(event.row):
            self.refresh_bindings()
        remark.text = event.row["reason"] if event.row else ""

    def _narrow(self, search: Search) -> None:
        before, self.search = self.search, search
        typing = self.screen.focused is self.query_one(Input)
        self.query_one("#search").display = bool(search) or typing
        if search.scope is not before.scope:
            self._name_scope()
        if search.verdict != before.verdict:
            self._count()
        if bool(search) != bool(before):
            self.refresh_bindings()
        self._find()

    def _name_scope(self) -> None:
        name = toned(f"{scope.name} ", bold=True) if (scope := self.search.scope) else Content()
        self.query_one("#scope", Static).update(name + toned("/ ", "primary", bold=True))

    def _find(self) -> None:
        search, results = self.search, self.session.results

        def show(rows: pl.DataFrame) -> None:
            changed, self._shown = self._shown != search, search
            empty = _NO_MATCH if len(results.rows) else self.session.instead
            self.table.show(rows, empty, from_top=changed)
            matches = f" {len(rows):,} of {len(results.rows):,}"
            self.query_one("#matches", Static).update(toned(matches, "muted"), layout=False)

        self._searching.submit(lambda: search.apply(self.session, results.rows), show)

    def _chips(self) -> dict[str, tuple[Mark, int]]:
        counts = self.session.results.counts
        chips = {
            name: (mark, counts.get(name, 0))
            for name, mark in VERDICTS.items()
            if counts.get(name) or name == "ok" or (name in _USUAL and counts.keys() <= _USUAL)
        }
        flagged = sum(counts.values()) - counts.get("ok", 0)
        return {"flagged": (_FLAGGED, flagged)} | chips

    def _count(self) -> None:
        chips = []
        for name, (mark, total) in self._chips().items():
            chip = toned(
                f" {mark.sign} {total:,} {mark.word} ", mark.tone if total else "muted", True
            )
            click = Style.from_meta({"@click": f"screen.verdict({name!r})"})
            chips.append(chip.stylize(click + Style(reverse=name == self.search.verdict)))
        if predicted := self.session.results.predicted:
            chips.insert(0, toned(f" {predicted:,} only predicted:", "warning"))
        self.query_one(Chips).show(chips)
