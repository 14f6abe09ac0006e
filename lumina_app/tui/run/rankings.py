"""The rankings over a whole run: their columns, and the scenarios behind each line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from lumina_app.tui.run.search import Scope, among
from lumina_app.tui.widgets.fields import Field, Row, amount, count, family, mixed, trouble
from lumina_app.tui.words import FAMILIES, VERDICTS, number
from lumina_engine.results import Record, Run, rankings, summarise, top_elements
from lumina_engine.surrogate import FLAGGED_RISK

# A bus's or a branch's counts, the gravest first, and what each says of it.
COUNTS = {
    "violations": "breaks a limit",
    "relieves": "needs relief",
    "limiting": "limits the load",
    "price_spikes": "has a price spike",
    "binding": "binds",
}


@dataclass(frozen=True)
class Ranking:
    name: str
    rank: Callable[[Run], pl.DataFrame]
    fields: Sequence[Field]
    key: Sequence[str]
    behind: Callable[[Run, Row], Scope]
    about: str
    empty: str
    element: Callable[[Row], tuple[str, int]] | None = None  # drawn under the table, or else
    remark: Callable[[Row], str] | None = None  # written there
    counts_predicted: bool = False


def element_scope(run: Run, kind: str, element: int, line: Row) -> Scope:
    """The rows of the line's gravest count, so that the list is as long as that count says."""
    counted = next((name for name in COUNTS if line.get(name)), "violations")
    rows = rankings.rows_counted(run, kind, element, counted)
    return Scope(f"{line['name']} {COUNTS[counted]}", among(rows), rows[0] if len(rows) else None)


def predicted_scope(run: Run, line: Row) -> Scope:
    flagged = (pl.col("evidence") == "predicted") & (pl.col("verdict") != "ok")
    if run.awaited is not None:  # those rows are listed as they are solved
        flagged = pl.col("risk") >= FLAGGED_RISK
    kind = "bus" if "bus" in line else "family"
    return Scope(
        f"{line['name']}, predicted", flagged & (pl.col(f"predicted_{kind}") == line[kind])
    )


def outage_scope(run: Run, line: Row) -> Scope:
    return Scope(line["name"], pl.col("outage") == line["outage"])


def _problem_scope(run: Run, line: Row) -> Scope:
    rows = rankings.rows_with(run, *(line[name] for name in ("kind", "element", "family", "side")))
    return Scope(
        f"{line['name']}, {FAMILIES[line['family']].limit}", among(rows), line["worst_row"]
    )


def _by_outage_scope(run: Run, line: Row) -> Scope:
    of_limit = _problem_scope(run, line)
    name = f"{of_limit.name}, " + (f"without {line['outage_name']}" if line["outage"] else "intact")
    taken_out = pl.col("outage").eq_missing(line["outage"])
    return Scope(name, of_limit.condition & taken_out, line["worst_row"])


def _family_scope(run: Run, line: Row) -> Scope:
    return Scope(line["name"], among(rankings.rows_with(run, family=line["family"])))


def _as_in_the_report(*measures: top_elements.Measure) -> Callable[[Run], pl.DataFrame]:
    """The report's lists of one kind of element, one after the other, and then the rest."""

    def rank(run: Run) -> pl.DataFrame:
        summary = summarise(run)
        lists = [top_elements.top_elements(summary, measure) for measure in measures]
        lines = pl.concat([*lists, getattr(summary, measures[0].ranking)])
        return lines.unique("name", keep="first", maintain_order=True)

    return rank


def _problems(run: Run) -> pl.DataFrame:
    named = pl.col("worst_outage").cast(pl.String).replace(*run.outage_names)
    return rankings.problems(run).with_columns(named)


def _outages(run: Run) -> pl.DataFrame:
    return rankings.contingencies(run).with_columns(place=pl.col("worst_row") % run.record.width)


def _verdicts(*names: str) -> list[Field]:
    fields = []
    for name in names:
        title, _, rest = VERDICTS[name].word.capitalize().partition(" ")
        fields.append(count(name, title, rest, tone=VERDICTS[name].tone))
    return fields


_NEW = count("new", "New or", "worse", tone="error")
_BREAKS = count("violations", "Breaks", "times", tone="error")
_LIMITS = count("limiting", "Limits load", "times", tone="warning")
_BINDS = count("binding", "Binds", "times")

PROBLEMS = Ranking(
    "Problems",
    _problems,
    [
        Field("name", "Element", order="element"),
        family("family", "Kind"),
        _NEW,
        *_verdicts("infeasible", "collapse", "load_lost", "needs_action", "tight"),
        mixed("value", "Worst"),
        mixed("limit", "Limit"),
        Field("unit", "", tone="muted"),
        Field("worst_outage", "Without", optional=True, widest=22),
        amount("hours", "Lasts", "h", 0, optional=True),
        count("shed_mwh", "Shed", "MWh", 1, optional=True),
        Field("worst_scenario", "Worst in", optional=True),
    ],
    ["name", "family", "side"],
    _problem_scope,
    "One line for each limit that breaks, or that ends a tight scenario's headroom.",
    "No limit breaks, and no scenario is tight.",
    lambda line: (line["kind"], line["element"]),
)
BY_OUTAGE = Ranking(
    "Each limit by outage",
    rankings.contingency_violations,
    [
        Field("name", "Element", order="element", widest=22),
        Field("outage_name", "Without", order="worst_row", widest=22),
        family("family", "Kind", optional=True),
        mixed("intact_value", "Intact", tone="muted"),
        mixed("value", "Worst"),
        mixed("limit", "Limit"),
        Field("unit", "", tone="muted"),
        amount("loading_pct", "Loading", "%", 1, tone="error", optional=True),
        count("scenarios", "Breaks", "times", optional=True),
        Field("worst_scenario", "Worst in", optional=True),
    ],
    ["name", "family", "side", "outage"],
    _by_outage_scope,
    "Each monitored element by contingency: what the power flow breaks before any action, at its "
    "worst, beside its value on the intact grid. What the intact grid breaks comes first.",
    "No power flow breaks a limit.",
    lambda line: (line["kind"], line["element"]),
)
BUSES = Ranking(
    "Buses",
    _as_in_the_report(top_elements.VOLTAGES, top_elements.SHEDDING, top_elements.REACTIVE_RELIEF),
    [
        Field("name", "Bus", order="bus"),
        _BREAKS,
        _NEW,
        count("relieves", "Relief helps", "times", tone="accent"),
        trouble("max_shed_mw", "Most shed", "MW"),
        _LIMITS,
        count("price_spikes", "Price spikes", "times"),
        amount("min_vm", "Down to", "p.u.", 3, optional=True),
        amount("max_vm", "Up to", "p.u.", 3, optional=True),
        trouble("max_relief_mvar", "Most relief", "MVAr", optional=True),
        amount("max_price", "Top price", "$/MWh", 0, optional=True),
        _BINDS,
    ],
    ["bus"],
    lambda run, line: element_scope(run, "bus", line["bus"], line),
    "High-risk buses: where limits break, and where shedding load helps. They are often far "
    "apart. Enter lists the scenarios of a line's first count.",
    "No bus stands out.",
    lambda line: ("bus", line["bus"]),
)
PREDICTED_BUSES = Ranking(
    "Predicted buses",
    rankings.predicted_buses,
    [
        Field("name", "Bus", order="bus"),
        count("predicted", "Predicted", "times", tone="warning"),
        Field("risk", "Highest risk", lambda risk: number(100 * risk), unit="%", numeric=True),
    ],
    ["bus"],
    predicted_scope,
    "Where the model places the trouble, in the scenarios that it flags and that are not solved.",
    "The model flags none of the scenarios that are not solved.",
    remark=lambda line: (
        "The model's estimate: nothing here is solved. After the run, r solves it all."
    ),
    counts_predicted=True,
)
PREDICTED_FAMILIES = replace(
    PREDICTED_BUSES,
    name="Predicted families",
    rank=rankings.predicted_families,
    fields=[Field("name", "Kind of limit"), *PREDICTED_BUSES.fields[1:]],
    key=["family"],
    about="What the model expects to break, in the flagged scenarios that are not solved.",
)
BRANCHES = Ranking(
    "Branches",
    _as_in_the_report(top_elements.OVERLOADS),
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
    lambda run, line: element_scope(run, "branch", line["branch"], line),
    "Branches whose limits break, then those that hold loads back, then those that are congested. "
    "Enter lists the scenarios of a line's first count.",
    "No branch reaches a limit.",
    lambda line: ("branch", line["branch"]),
)
FAMILY = Ranking(
    "Families",
    rankings.families,
    [
        Field("name", "Kind of limit"),
        count("scenarios", "Scenarios", tone="error"),
        count("elements", "Elements"),
        mixed("excess", "Worst excess"),
        Field("unit", "", tone="muted"),
    ],
    ["family"],
    _family_scope,
    "The kinds of limit that break when all load is served, or before re-dispatch.",
    "No limit breaks.",
    remark=lambda line: FAMILIES[line["family"]].meaning,
)
OUTAGES = Ranking(
    "Outages",
    _outages,
    [
        Field("name", "Outage", order="place", widest=24),
        _NEW,
        *_verdicts("infeasible", "collapse", "load_lost", "needs_action", "unresolved"),
        count("predicted", "Only", "predicted", tone="warning"),
        amount("before_loading_pct", "Loading", "before, %", 0),
        trouble("before_excess_pu", "Voltage", "past, p.u.", 3, optional=True),
        trouble("shed_mw", "Short", "MW"),
        count("lost_load_mw", "Cut off", "MW", 1),
        amount("moved_mw", "Moved", "MW", optional=True),
        count("unserved_mwh", "Unserved", "MWh", optional=True),
        Field("worst_scenario", "Worst in", optional=True),
    ],
    ["outage"],
    outage_scope,
    "Each contingency over all the scenarios. Those that make new trouble come first.",
    "No outage has been screened.",
    remark=lambda line: line["reason"],
    counts_predicted=True,
)


def tabs_for(record: Record, is_running: bool) -> list[list[Ranking]]:
    """Each tab's rankings: it is named after the first, and `o` shows the other."""
    predicts = record.options.confirm != "all" or (is_running and record.model is not None)
    buses = [BUSES, PREDICTED_BUSES] if predicts else [BUSES]
    families = [FAMILY, PREDICTED_FAMILIES] if predicts else [FAMILY]
    first = [[OUTAGES], [PROBLEMS, BY_OUTAGE]] if record.contingencies else [[PROBLEMS]]
    return [*first, buses, [BRANCHES], families]
