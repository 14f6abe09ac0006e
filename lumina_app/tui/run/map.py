"""The map of a run: where trouble is, over all its scenarios."""

from functools import partial

import polars as pl
from textual import on
from textual.app import ComposeResult

from lumina_app.tui.background import Lane
from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.map.layer import COLLAPSE, PREDICTED, Grade, Layer, elements, written
from lumina_app.tui.map.panel import MAP_HELP, MapPanel
from lumina_app.tui.run.capacity import firm_scope, hosting_layer
from lumina_app.tui.run.rankings import element_scope, predicted_scope
from lumina_app.tui.run.search import Drilled, Scope
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.widgets.frame import Pane
from lumina_app.tui.words import VERDICTS, Mark
from lumina_engine.planning import CapacityRun
from lumina_engine.results import rankings

_HOSTING = "Hosting capacity"
_OFTEN_SHARE = 0.25  # of the count of the element that breaks most often
_FAR_PU, _FAR_PCT = 0.02, 120
_RELIEF, _LIMITS = Mark("◆", "needs relief", "primary"), Mark("▲", "limits load", "warning")
_WORDS = {
    "violations": "breaks",
    "relieves": "relief",
    "limiting": "limits load",
    "price_spikes": "spikes",
    "binding": "binds",
    "collapse": "collapses",
    "predicted": "predicted",
}
_COLLAPSES = (pl.col("verdict") == "collapse") & (pl.col("evidence") == "solved")
_violations = pl.col("violations")


class RunMapPane(Pane):
    HELP = (
        "The whole grid, over all the scenarios. Trouble marks how often a limit breaks. Voltage, "
        "Loading and Price mark how badly, at the worst. Outages marks each branch, or each "
        "unit's bus, with the worst verdict of losing it. Enter lists the selected element's "
        f"scenarios.\n{MAP_HELP}"
    )

    def __init__(self, session: Session) -> None:
        super().__init__("Map")
        self._session, self._drilling = session, Lane(self)
        self.panel = MapPanel(session.geometry)

    def contents(self) -> ComposeResult:
        yield self.panel

    def fill(self) -> None:
        session = self._session
        layers = {"Trouble": _trouble, "Voltage": _voltage, "Loading": _loading, "Price": _price}
        if session.saved_rows and "buses" in (session.record.planning or {}).get("question", ()):
            layers = {_HOSTING: hosting_layer} | layers
        if session.record.contingencies:
            layers["Outages"] = _outages
        self.panel.show(
            {name: partial(layer, session) for name, layer in layers.items()},
            session.left_out(counts_predicted=True)
            or "Scenarios that are only predicted show as ○ alone."
            * bool(session.results.predicted),
        )

    @on(MapPanel.Opened)
    def _open(self, event: MapPanel.Opened) -> None:
        def take(scope: Scope | None) -> None:
            if scope:
                self.post_message(Drilled(scope))
            else:
                self.notify(f"No scenario singles out {event.line['name']}.", markup=False)

        self._drilling.submit(partial(self._scope, self.panel.chosen, event.line), take)

    def _scope(self, layer: str, line: Row) -> Scope | None:
        session, kind, element = self._session, line["kind"], line["element"]
        if layer == _HOSTING:
            answers = CapacityRun(session.folder).ranking().filter(bus=element).to_dicts()
            return firm_scope(answers[0]) if answers and kind == "bus" else None
        if layer == "Outages":
            names = _outage_elements(session).filter(kind=kind, element=element)["outage"]
            taken_out = pl.col("outage").is_in(names.implode())
            return Scope(f"Outages at {line['name']}", taken_out) if len(names) else None
        if line["sign"] == COLLAPSE.sign:
            return Scope(
                f"Collapse near {line['name']}", _COLLAPSES & (pl.col("worst_bus") == element)
            )
        if line["sign"] == PREDICTED.sign:
            return predicted_scope(session.run(), line | {"bus": element})
        ranking = session.ranked(rankings.buses if kind == "bus" else rankings.branches)
        for counts in ranking.filter(pl.col(kind) == element).to_dicts():
            if layer == "Price" and line["sign"]:
                counts = {name: counts.get(name) for name in ("name", "price_spikes", "binding")}
            return element_scope(session.run(), kind, element, counts)
        return None


def _having(frame: pl.DataFrame, kind: str, count: str, *extent: str | pl.Expr) -> pl.DataFrame:
    """The lines with that count, each read as the count and then the pieces of `extent`."""
    pieces = [pl.lit(piece) if isinstance(piece, str) else piece for piece in extent]
    reading = pl.concat_str(
        pl.format(f"{_WORDS[count]} ×{{}}", count),
        pl.concat_str(*pieces, pl.lit("")),
        ignore_nulls=True,
    )
    return elements(frame.filter(pl.col(count) > 0), kind, reading)


def _broken_buses(frame: pl.DataFrame) -> pl.DataFrame:
    return _having(frame, "bus", "violations", ", by ", written("max_excess_pu", 4), " p.u.")


def _broken_branches(frame: pl.DataFrame) -> pl.DataFrame:
    return _having(frame, "branch", "violations", ", to ", written("max_loading_pct", 1), " %")


def _trouble(session: Session, geometry: Geometry) -> Layer:
    buses, branches = session.ranked(rankings.buses), session.ranked(rankings.branches)
    units = _at_their_buses(session, session.ranked(rankings.problems))
    counts = pl.concat(frame["violations"].cast(pl.Int64) for frame in (buses, branches, units))
    often = max(round(_OFTEN_SHARE * counts.to_numpy().max(initial=0)), 1)
    broken = pl.concat(
        lines.with_columns(frame.filter(_violations > 0)["violations"])
        for frame, lines in (
            (branches, _broken_branches(branches)),
            (buses, _broken_buses(buses)),
            (units, _having(units, "bus", "violations", " at ", pl.col("name"))),
        )
    ).sort("violations", descending=True, maintain_order=True)
    weakest = session.results.rows.filter(_COLLAPSES).group_by(bus="worst_bus", maintain_order=True)
    frequent = "breaks" + f" {often:,}+ times" * (often > 1)
    grades: list[Grade] = [
        (
            COLLAPSE,
            _having(weakest.len("collapse").sort("collapse", descending=True), "bus", "collapse"),
        ),
        (Mark("✗", frequent, "error"), broken.filter(_violations >= often)),
        (Mark("■", "breaks less often", "accent"), broken),
        (_RELIEF, _having(buses, "bus", "relieves", ", to ", written("max_shed_mw", 2), " MW")),
        (
            _LIMITS,
            pl.concat([_having(branches, "branch", "limiting"), _having(buses, "bus", "limiting")]),
        ),
        (PREDICTED, _having(session.ranked(rankings.predicted_buses), "bus", "predicted")),
    ]
    return Layer.of(geometry, grades, "No limit breaks, and none holds the load back.")


def _at_their_buses(session: Session, problems: pl.DataFrame) -> pl.DataFrame:
    case, units = session.study.case, problems.filter(pl.col("excess").is_not_null(), kind="gen")
    buses = case.buses.number[case.gens.bus[units["element"].to_numpy() - 1]]
    return units.select("name", violations="scenarios").with_columns(
        bus=pl.Series(buses, dtype=pl.Int64)
    )


def _voltage(session: Session, geometry: Geometry) -> Layer:
    buses = session.ranked(rankings.buses)
    past = buses.drop_nulls("max_excess_pu").sort("max_excess_pu", descending=True)
    far = past.filter(pl.col("max_excess_pu") > _FAR_PU)
    grades: list[Grade] = [
        (Mark("✗", f"over {_FAR_PU:g} p.u. past a limit", "error"), _broken_buses(far)),
        (Mark("■", "past a limit", "accent"), _broken_buses(past)),
        (_LIMITS, _having(buses, "bus", "limiting")),
        (Mark("▽", "its floor binds", "primary"), _having(buses, "bus", "binding")),
    ]
    return Layer.of(geometry, grades, "No voltage passes a limit.")


def _loading(session: Session, geometry: Geometry) -> Layer:
    branches = session.ranked(rankings.branches)
    past = branches.drop_nulls("max_loading_pct").sort("max_loading_pct", descending=True)
    far = past.filter(pl.col("max_loading_pct") > _FAR_PCT)
    grades: list[Grade] = [
        (Mark("✗", f"over {_FAR_PCT} %", "error"), _broken_branches(far)),
        (Mark("■", "over 100 %", "accent"), _broken_branches(past)),
        (_LIMITS, _having(branches, "branch", "limiting")),
        (Mark("△", "binds", "primary"), _having(branches, "branch", "binding")),
    ]
    return Layer.of(geometry, grades, "No branch reaches its rating.")


def _price(session: Session, geometry: Geometry) -> Layer:
    priced = session.ranked(rankings.branches).filter(pl.col("mean_shadow_price") > 0)
    worth = ", worth ", written("mean_shadow_price", 1), " $/MVAh"
    congested = _having(
        priced.sort("mean_shadow_price", descending=True), "branch", "binding", *worth
    )
    spikes = session.ranked(rankings.buses).sort("max_price", descending=True)
    top = ", to ", written("max_price", 0), " $/MWh"
    grades: list[Grade] = [
        (Mark("$", "price spikes", "error"), _having(spikes, "bus", "price_spikes", *top)),
        (Mark("△", "congested", "warning"), congested),
    ]
    return Layer.of(geometry, grades, "No price spikes, and no congestion has a price.")


def _outage_elements(session: Session) -> pl.DataFrame:
    """Each contingency's branches, and the buses of its units."""
    case, lines = session.study.case, []
    for one in session.study.contingencies:
        lines += [(one.name, "branch", row + 1) for row in one.branches]
        lines += [(one.name, "bus", int(case.buses.number[case.gens.bus[g]])) for g in one.gens]
    schema = {"outage": pl.String, "kind": pl.String, "element": pl.Int64}
    return pl.DataFrame(lines, schema, orient="row")


def _outages(session: Session, geometry: Geometry) -> Layer:
    """What the intact grid already had is not the outage's doing."""
    flagged = session.results.rows.filter(
        pl.col("verdict") != "ok", pl.col("change").ne_missing("same")
    )
    counts = flagged.group_by("outage", "verdict", "evidence", maintain_order=True).len()
    lines = counts.join(_outage_elements(session), on="outage", maintain_order="left")
    word = pl.col("verdict").cast(pl.String).str.replace("_", " ")
    outage = pl.col("outage").cast(pl.String).replace(*session.run().outage_names)
    which = pl.when(~pl.col("outage").str.starts_with("branch:")).then(outage)
    reading = pl.concat_str(
        pl.format("{} ×{}", word, "len"), which, separator=" without ", ignore_nulls=True
    )
    lines = lines.with_columns(reading=reading)
    grades: list[Grade] = [
        (mark, lines.filter(verdict=name, evidence="solved")) for name, mark in VERDICTS.items()
    ]
    predicted = lines.filter(evidence="predicted")
    grades.append((PREDICTED, predicted.with_columns(pl.col("reading") + ", predicted")))
    return Layer.of(geometry, grades, "No outage adds any trouble.")
