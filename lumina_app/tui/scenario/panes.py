"""The tabs of one scenario: its limits, and its operating point by bus, branch and generator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from lumina_app.tui.scenario.diagram import Diagram
from lumina_app.tui.scenario.subject import Subject
from lumina_app.tui.scenario.views import View, bus_of
from lumina_app.tui.widgets.chart import Canvas, Chart
from lumina_app.tui.widgets.fields import (
    STATES,
    Field,
    Row,
    amount,
    family,
    limited,
    marked,
    mixed,
    span,
)
from lumina_app.tui.widgets.frame import Pane
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import Mark, Tone, bar, number, toned
from lumina_engine.study import LIMITING

NO_POINT = "The solver found no operating point to show."
NO_PRICES = "Only a least-cost dispatch has prices. If this scenario has one, o shows it."
_STAGES = {
    "serving_load": Mark("✗", "breaks", "error"),
    "before_redispatch": Mark("✗", "breaks at first", "accent"),
    "ends_headroom": Mark("▲", "ends headroom", "warning"),
    "forces_relief": Mark("▲", "forces relief", "warning"),
    "binding": Mark("·", "binds", "muted"),
}


class ScenarioPane(Pane):
    """The screen sets what it shows, and then has it filled."""

    subject: Subject | None = None
    view: View | None = None

    def element(self) -> tuple[str, int] | None:
        """The kind and number of what is selected."""
        tables = sorted(self.query(Table), key=lambda table: not table.has_focus)
        row = next((table.row for table in tables if table.row), {})
        if row.get("element") is not None:
            return row["kind"], row["element"]
        return next(((kind, row[kind]) for kind in ("bus", "branch", "gen") if kind in row), None)


class LimitsPane(ScenarioPane):
    HELP = (
        "The limits that matter here. One that breaks does so even at the best dispatch, with all "
        "load served. One that breaks at first does so in the power flow, before any action. One "
        "that forces relief or ends headroom holds the load back. One that binds only raises the "
        "least cost.\nBeside them are the high-risk buses, where the least relief lets every "
        "limit hold."
    )

    def __init__(self) -> None:
        super().__init__("Limits")
        self._limits = Table(
            [
                marked("stage", "What", _STAGES, about="How the limit shows."),
                family("family", "Kind"),
                Field("name", "Element", order="element"),
                mixed("intact_value", "Intact", tone="muted", optional=True),
                mixed("value", "Value"),
                mixed("limit", "Limit"),
                mixed("excess", "Excess", tone="error"),
                Field("unit", "Unit", tone="muted"),
                Field("change", "Change", optional=True),
                Field(
                    "share",
                    "Share",
                    lambda share: f"{number(100 * share)} %",
                    numeric=True,
                    optional=True,
                    about="Its part in holding the load back.",
                ),
                mixed(
                    "worth", "Worth", optional=True, about="$/h saved by one more unit of limit."
                ),
            ],
            key=["stage", "family", "name"],
        )
        self._relief = Table(
            [
                Field("name", "Relief helps at", order="bus"),
                mixed("shed_mw", "Shed MW", tone="error"),
                mixed("shed_mvar", "and MVAr"),
                mixed("spill_mw", "Spill MW", tone="accent"),
                mixed("added_mvar", "Add MVAr", tone="accent"),
            ],
            id="relief",
        )

    def compose(self) -> ComposeResult:
        yield Container(self._limits, self._relief, id="findings")
        yield Diagram()

    def fill(self) -> None:
        if subject := self.subject:
            worth = pl.when(stage="binding").then("price")
            share = pl.when(pl.col("stage").is_in(LIMITING)).then("price")
            limits = subject.limits.with_columns(worth=worth, share=share)
            self._limits.show(limits, subject.why_no_limits)
            amounts = pl.col(pl.Float64)
            self._relief.show(subject.relief.with_columns(pl.when(amounts != 0).then(amounts)))
            self._relief.display = len(subject.relief) > 0
            self._draw()

    @on(Table.Highlighted)
    def _draw(self) -> None:
        if self.subject:
            element = self.view and self.element()
            bus = bus_of(self.view.network, *element) if self.view and element else self.subject.bus
            self.query_one(Diagram).show(self.view, bus)


class DiagramPane(ScenarioPane):
    def __init__(self) -> None:
        super().__init__("Diagram")
        self.diagram = Diagram()
        self.centre: int | None = None  # left out, wherever the trouble is

    def contents(self) -> ComposeResult:
        yield self.diagram

    def element(self) -> tuple[str, int] | None:
        return ("bus", self.view.buses["bus"][self.diagram.bus]) if self.view else None

    def fill(self) -> None:
        if self.subject:
            self.diagram.show(self.view, self.subject.bus if self.centre is None else self.centre)

    @on(Diagram.Walked)
    def _stay_there(self) -> None:
        self.centre = self.diagram.bus


@dataclass(frozen=True)
class Listing:
    name: str
    about: str
    rows: Callable[[View], pl.DataFrame]  # in the case's order
    worst_first: pl.Expr  # rounded as it is shown, so that ties keep the case's order
    fields: Sequence[Field]
    chart: Callable[[pl.DataFrame, Canvas], Content | str] | None = None
    empty: str = ""
    family: str = ""  # of the limits that it shows


class ListingPane(ScenarioPane):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing.name)
        self._listing, self.table = listing, Table(listing.fields)
        self.HELP = listing.about  # type: ignore[misc]

    def contents(self) -> ComposeResult:
        if self._listing.chart:
            yield Chart()
        yield self.table

    def fill(self) -> None:
        if self.subject is None:
            return
        listing = self._listing
        rows = listing.rows(self.view) if self.view else pl.DataFrame()
        if listing.chart:
            self.query_one(Chart).display = len(rows) > 0
        if len(rows):
            if listing.chart:
                self.query_one(Chart).draw(partial(listing.chart, rows))
            order = [*_blamed_first(self.subject, listing.family), listing.worst_first]
            rows = rows.sort(order, nulls_last=True, maintain_order=True)
        self.table.show(rows, listing.empty if self.view else NO_POINT)


def _blamed_first(subject: Subject, family: str) -> list[pl.Expr]:
    """Many elements may sit on a limit. After any past theirs come those that cause the trouble."""
    if not family:
        return []
    kind, name = ("bus", "vm") if family == "voltage" else ("branch", "loading")
    blamed = subject.limits.filter(pl.col("stage") != "binding", family=family)["element"]
    places = {element: place for place, element in enumerate(blamed.unique(maintain_order=True))}
    past = pl.when(pl.col(f"{name}_state").abs() > 1).then(f"{name}_room")
    return [past, pl.col(kind).replace_strict(places, default=None, return_dtype=pl.Int64)]


def _profile(
    title: str,
    name: str,
    along: str,
    write: Callable[[float], str],
    rows: pl.DataFrame,
    canvas: Canvas,
) -> Content | str:
    """One value of every element, in the case's order, between its limits if it has any."""
    x, y = np.arange(len(rows), dtype=float), rows[name].to_numpy()
    if not np.isfinite(y).any():
        return "The case has no ratings"
    heights, state = [y], np.zeros(len(y))
    if f"{name}_state" in rows.columns:
        state = rows[f"{name}_state"].to_numpy()
        across = np.linspace(0, len(rows) - 1, canvas.columns)
        for side in ("min", "max"):
            heights.append(limit := rows[f"{name}_{side}"].cast(pl.Float64).to_numpy())
            canvas.points(across, limit[across.round().astype(int)], "┄", "muted")
    for code in (0, -1, 1, -2, 2):
        sign, _, tone = STATES[code]
        canvas.points(x[state == code], y[state == code], sign or "•", tone or "primary")
    low, high = np.nanmin(np.hstack(heights)), np.nanmax(np.hstack(heights))
    canvas.y_axis(0 if name == "loading" else low, high, write)
    canvas.x_axis(0, len(rows) - 1, lambda at: f"{along} {rows[along][round(at) % len(rows)]}")
    legend = "   ┄ limit   ▲▼ on it   ✗ past it" if len(heights) > 1 else ""
    return toned(title, bold=True) + toned(legend, "muted")


def _bar(name: str, full: float, state: str) -> Field:
    def tone(row: Row) -> Tone:
        return STATES[max(row[state], 0)].tone or "primary"

    return Field(name, "", lambda value: bar(value / full, 12), tone)


_BUS = Field("name", "Bus", order="bus")
_AT_BUS = [
    amount("pd", "Load", "MW"),
    amount("generated", "Generation", "MW"),
    amount("qd", "Load", "MVAr", optional=True),
    amount("va", "Angle", "degrees", 2, optional=True),
    Field("kv", "Level", "{:g}".format, unit="kV", numeric=True, optional=True),
    Field("area", "Area", numeric=True, optional=True),
]
_STATUS = Field("status", "", tone="muted")

VOLTAGES = Listing(
    "Voltages",
    "The voltage of every bus against its limits. Those past a limit come first, then those that "
    "cause the trouble, then those nearest a limit.",
    lambda view: view.buses,
    pl.col("vm_room").round(4),
    [
        _BUS,
        limited("vm", "Voltage", "p.u.", 4),
        amount("vm_min", "Floor", "p.u.", 3, tone="muted"),
        amount("vm_max", "Ceiling", "p.u.", 3, tone="muted"),
        *_AT_BUS,
    ],
    partial(_profile, "Voltage, p.u.", "vm", "bus", "{:.3f}".format),
    family="voltage",
)
LOADING = Listing(
    "Loading",
    "Every branch, the most heavily loaded first. MW and MVAr are what enters at its first bus.",
    lambda view: view.branches,
    -pl.col("loading").round(1),
    [
        Field("name", "Branch", order="branch"),
        limited("loading", "Loading", "%", 1),
        _bar("loading", 100, "loading_state"),
        amount("mva", "Flow", "MVA"),
        amount("rating", "Rating", "MVA", 0, tone="muted"),
        amount("mw", "Sends", "MW"),
        amount("mvar", "Sends", "MVAr", optional=True),
        amount("losses", "Losses", "MW", 2, optional=True),
        _STATUS,
    ],
    partial(_profile, "Loading", "loading", "branch", "{:.0f} %".format),
    "The case has no branches.",
    family="thermal",
)
DISPATCH = Listing(
    "Dispatch",
    "What each generator makes, the largest first.",
    lambda view: view.gens,
    -pl.col("pg").round(1),
    [
        Field("name", "Generator", order="gen"),
        limited("pg", "Output", "MW", 1),
        replace(_bar("used", 1, "pg_state"), optional=True),
        span("pg", "MW"),
        limited("qg", "Output", "MVAr", 1),
        span("qg", "MVAr"),
        _STATUS,
    ],
)
PRICES = Listing(
    "Prices",
    "What one more MW at each bus would cost. Prices differ because of losses and congestion.",
    lambda view: view.buses.drop_nulls("price"),
    -pl.col("price").round(2),
    [_BUS, amount("price", "Price", "$/MWh", 2), *_AT_BUS],
    partial(
        _profile, "Price, $/MWh", "price", "bus", lambda price: number(price, int(price < 100))
    ),
    NO_PRICES,
)
