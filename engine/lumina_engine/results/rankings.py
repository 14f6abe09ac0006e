"""Findings over a whole run, worst first: by problem, bus, branch, family and contingency.

Surplus rows say nothing about any one element, so they count only by family. What an outage leaves
as it was on the intact grid is counted, but ranks after what is new or worse.
"""

from collections.abc import Callable, Sequence

import polars as pl

from lumina_engine.results.run import Run
from lumina_engine.study.columns import BROKEN, FAMILY_NAME, LIMITING, VERDICT, unit_of_family

# A bus's price spikes when it is the highest, and this many times the load-weighted mean.
PRICE_SPIKE = 2.0
_PU_A_PERCENT = 0.002  # the voltage excess that ranks with an overload of 1 %

_stage, _family, _verdict, _change = map(pl.col, ("stage", "family", "verdict", "change"))
_not_surplus = pl.col("cause").ne_missing("surplus")
_broken = _stage.is_in(BROKEN) & _not_surplus
_limiting = _stage.is_in(LIMITING) & (pl.col("rank") == 0) & (_verdict != "ok") & _not_surplus
_new = _change.is_in(["new", "worse"]).fill_null(False)
_fresh = _change.ne_missing("same")
_PROBLEM = ["family", "kind", "element", "side"]


def problems(run: Run) -> pl.DataFrame:
    """One line for each limit that breaks, or that is foremost in ending a tight row's headroom."""
    width, hours = run.record.width, run.record.hours_per_row
    scenarios = run.spans("scenarios")
    verdicts = ["infeasible", "needs_action", "tight", "load_lost", "collapse"]

    def measure(limits: pl.LazyFrame) -> pl.LazyFrame:
        rows = next(scenarios).select("row", "shed_mw", "headroom_pct")
        leads_intact = (pl.col("rank") == 0) & (pl.col("row") % width == 0)
        # An infeasible row can break a limit twice: in its power flow, and with all load served.
        once = pl.struct(*_PROBLEM, "row").is_first_distinct()
        return (
            limits.filter(_broken | (_limiting & (_verdict == "tight")))
            .join(rows, on="row")
            .with_columns(
                *((once & _verdict.eq(name)).alias(name) for name in verdicts),
                scenarios=once,
                new=once & _new,
                fresh=once & _fresh,
                hours=pl.struct(*_PROBLEM, pl.col("row") // width).is_first_distinct(),
                shed_mwh=pl.when(leads_intact, _stage == "serving_load").then("shed_mw"),
                severity=pl.coalesce("excess", -pl.col("headroom_pct")),
                worst_row="row",
            )
        )

    counts = ["scenarios", "new", *verdicts]
    worst = ["value", "limit", "excess", "worst_row"]
    sums = [*counts, "fresh", "hours", "shed_mwh"]
    table = _tally(run, "limits", measure, _PROBLEM, sums, worst=worst)
    table = table.with_columns(
        pl.col("hours", "shed_mwh") * pl.lit(hours, pl.Float64), unit=unit_of_family()
    )
    breaks = pl.col("excess").is_not_null()
    table = _ranked(_named(run, table), [pl.col("fresh") > 0, breaks, "fresh"], _PROBLEM)
    shown = ["name", *_PROBLEM, *counts, "hours", "shed_mwh", *worst[:-1], "unit", "worst_row"]
    return _with_worst_labels(run, table.select(shown))


def buses(run: Run) -> pl.DataFrame:
    """Where limits break and where relief helps; then price spikes and binding voltage floors."""
    relief = _tally(
        run,
        "relief",
        lambda table: table.filter(_not_surplus).select(
            element="bus",
            relieves=True,
            total_shed_mw="shed_mw",
            max_shed_mw="shed_mw",
            max_relief_mvar=pl.col("added_mvar").abs(),
        ),
        ["element"],
        ["relieves", "total_shed_mw"],
        ["max_shed_mw", "max_relief_mvar"],
    )
    spikes = _tally(
        run,
        "scenarios",
        lambda table: table.filter(_spikes()).select(
            "max_price", element="max_price_bus", price_spikes=True
        ),
        ["element"],
        ["price_spikes"],
        ["max_price"],
    )
    excess = pl.when(_broken, _family == "voltage").then("excess")
    table = _by_element(run, "bus", max_excess_pu=excess)
    for more in (relief, spikes):
        table = table.join(more, on="element", how="full", coalesce=True)
    counts = ["violations", "new", "fresh", "relieves", "limiting", "price_spikes", "binding"]
    table = _named(run, table.with_columns(pl.col(counts).fill_null(0)), "bus")
    often = pl.col("fresh") + pl.col("relieves")
    order = (often, "total_shed_mw", "limiting", "price_spikes", "binding")
    return _ranked(table, order, ["element"]).select(
        "name",
        pl.col("element").alias("bus"),
        *("violations", "new", "max_excess_pu", "relieves", "total_shed_mw", "max_shed_mw"),
        *("max_relief_mvar", "limiting", "price_spikes", "max_price", "binding"),
    )


def predicted_buses(run: Run) -> pl.DataFrame:
    """Where the model places the trouble, in the rows that it flags and that were not solved."""
    table = _tally(
        run,
        "scenarios",
        lambda rows: rows.filter(_verdict != "ok", evidence="predicted").select(
            "risk", element="predicted_bus", predicted=True
        ),
        ["element"],
        ["predicted"],
        ["risk"],
    )
    return _ranked(_named(run, table, "bus"), ["predicted", "risk"], ["element"]).select(
        "name", pl.col("element").alias("bus"), "predicted", "risk"
    )


def branches(run: Run) -> pl.DataFrame:
    """Where ratings and angle limits break, then where they hold loads back, then congestion."""
    loading = pl.when(_broken, _family == "thermal").then(100 * pl.col("value") / pl.col("limit"))
    table = _named(run, _by_element(run, "branch", max_loading_pct=loading), "branch")
    return _ranked(table, ["fresh", "max_loading_pct", "limiting", "binding"], ["element"]).select(
        "name",
        pl.col("element").alias("branch"),
        *("violations", "new", "max_loading_pct", "limiting", "binding", "mean_shadow_price"),
    )


def families(run: Run) -> pl.DataFrame:
    table = _tally(
        run,
        "limits",
        lambda limits: limits.filter(_stage.is_in(BROKEN)).with_columns(
            scenarios=pl.struct("row", "family").is_first_distinct()
        ),
        ["family", "element"],
        ["scenarios"],
        ["excess"],
    )
    table = table.group_by("family").agg(
        pl.sum("scenarios"), pl.len().cast(pl.Int64).alias("elements"), pl.max("excess")
    )
    table = table.select(
        _family.replace_strict(FAMILY_NAME, return_dtype=pl.String).alias("name"),
        pl.all(),
        unit=unit_of_family(),
    )
    return _ranked(table, ["scenarios"], ["family"])


def contingencies(run: Run) -> pl.DataFrame:
    """Each outage over all the scenarios, with the reason of its worst row."""
    verdicts = list(VERDICT.categories)
    highs = ["lost_load_mw", "shed_mw", "before_loading_pct", "before_excess_pu", "moved_mw"]
    size = trouble_size().fill_null(0.0)
    grade = _verdict.to_physical() % verdicts.index("unresolved") + len(verdicts) * _new

    def measure(table: pl.LazyFrame) -> pl.LazyFrame:
        return table.filter(pl.col("outage").is_not_null()).with_columns(
            *(_verdict.eq(name).alias(name) for name in verdicts),
            scenarios=True,
            new=_new,
            new_infeasible=_new & (_verdict == "infeasible"),
            predicted=pl.col("evidence") == "predicted",
            severity=grade + size / (1 + size),
            worst_row="row",
        )

    counts = ["scenarios", "new", *verdicts, "predicted"]
    sums = [*counts, "new_infeasible"]
    table = _tally(run, "scenarios", measure, ["outage"], sums, highs, ["worst_row"])
    flagged = pl.col("scenarios") - pl.col("ok")
    order = ("new_infeasible", "new", "severity", flagged)
    table = _ranked(table, order, ["worst_row"]).select("outage", *counts, *highs, "worst_row")
    codes = run.names.select(pl.format("{}:{}", "kind", "element")).to_series()
    name = pl.col("outage").replace(codes, run.names["name"]).alias("name")
    return _with_worst_labels(run, table, "reason").select(name, pl.exclude("worst_outage"))


def rows_with(
    run: Run,
    kind: str | None = None,
    element: int | None = None,
    family: str | None = None,
    side: str | None = None,
) -> pl.Series:
    """The rows behind one line of a ranking: give an element, a family, or all four."""
    given = {"kind": kind, "element": element, "family": family, "side": side}
    match = [pl.col(name) == value for name, value in given.items() if value is not None]
    if element is None:
        shown = _stage.is_in(BROKEN)
    elif family is None:
        shown = _broken | _limiting | (_stage == "binding")
    else:
        shown = _broken | (_limiting & (_verdict == "tight"))
    parts = [limits.filter(shown, *match) for limits in run.spans("limits")]
    if kind == "bus" and family is None:
        parts += [t.filter(_not_surplus, pl.col("bus") == element) for t in run.spans("relief")]
        parts += [t.filter(_spikes(), max_price_bus=element) for t in run.spans("scenarios")]
    return pl.concat(part.select("row") for part in parts).collect()["row"].unique().sort()


def rows_counted(run: Run, kind: str, element: int, count: str) -> pl.Series:
    """The rows that one count of a bus's or a branch's line counts, its worst first."""
    here = (pl.col("kind") == kind) & (pl.col("element") == element)
    past = pl.when(_family == "voltage").then("excess").when(_family == "thermal")
    table, counted, severity = {
        "violations": ("limits", here & _broken, past.then(pl.col("value") / pl.col("limit"))),
        "limiting": ("limits", here & _limiting, pl.col("price")),
        "binding": ("limits", here & (_stage == "binding"), pl.col("price")),
        "relieves": ("relief", _not_surplus & (pl.col("bus") == element), pl.col("shed_mw")),
        "price_spikes": (
            "scenarios",
            _spikes() & (pl.col("max_price_bus") == element),
            pl.col("max_price"),
        ),
    }[count]
    rows = pl.concat(s.filter(counted).select("row", severity=severity) for s in run.spans(table))
    worst_first = rows.sort("severity", "row", descending=[True, False], nulls_last=True)
    return worst_first.collect()["row"].unique(maintain_order=True)


def relief_total() -> pl.Expr:
    """MW and MVAr together: good only for putting infeasible rows in order."""
    return pl.col("shed_mw") + pl.col("surplus_mw") + pl.col("relief_mvar")


def trouble_size() -> pl.Expr:
    """Puts the rows of one verdict in order."""
    lost = pl.when(_verdict == "load_lost").then("lost_load_mw")
    return pl.coalesce(relief_total(), "collapse_pct", lost, before_redispatch())


def before_redispatch() -> pl.Expr:
    """How hard an outage hits, as a loading. Having no power flow is worse than any overload."""
    voltage = 100 + pl.col("before_excess_pu") / _PU_A_PERCENT
    no_flow = (_verdict == "needs_action") & pl.col("before_min_vm").is_null()  # format 1
    return pl.when(no_flow).then(1e9).otherwise(pl.max_horizontal("before_loading_pct", voltage))


def _spikes() -> pl.Expr:
    mean = pl.col("mean_price")
    return (mean > 0.01) & (pl.col("max_price") >= PRICE_SPIKE * mean)


def _by_element(run: Run, kind: str, **highs: pl.Expr) -> pl.DataFrame:
    binds = _stage == "binding"

    def once(condition: pl.Expr) -> pl.Expr:
        return condition & pl.struct("row", "element", condition.alias("met")).is_first_distinct()

    def measure(limits: pl.LazyFrame) -> pl.LazyFrame:
        priced = binds & (_family == "thermal")
        return limits.filter(pl.col("kind") == kind, _broken | _limiting | binds).select(
            "element",
            violations=once(_broken),
            new=once(_broken & _new),
            fresh=once(_broken & _fresh),
            limiting=_limiting,
            binding=binds,
            priced=priced,
            worth=pl.when(priced).then("price"),
            **highs,
        )

    sums = ["violations", "new", "fresh", "limiting", "binding", "priced", "worth"]
    table = _tally(run, "limits", measure, ["element"], sums, list(highs))
    return table.with_columns(mean_shadow_price=(pl.col("worth") / pl.col("priced")).fill_nan(None))


def _tally(
    run: Run,
    table: str,
    measure: Callable[[pl.LazyFrame], pl.LazyFrame],
    keys: Sequence[str],
    sums: Sequence[str],
    highs: Sequence[str] = (),
    worst: Sequence[str] = (),
) -> pl.DataFrame:
    """Groups a span at a time, so that memory does not grow with the run.

    `worst` columns come from the line with the greatest `severity`, the earliest of equals.
    """
    totals = [*(pl.sum(name) for name in sums), *(pl.max(name) for name in highs)]
    if worst:
        severity = pl.col("severity")
        place = pl.when(severity == severity.max()).then("worst_row").arg_min()
        totals += [severity.max(), *(pl.col(name).get(place.fill_null(0)) for name in worst)]
    parts: list[pl.DataFrame] = []
    for span in run.spans(table):
        counted = measure(span).with_columns(pl.col(pl.Boolean).cast(pl.Int64))
        parts.append(counted.group_by(keys).agg(totals).collect())
        if len(parts) > 1:
            parts = [pl.concat(parts).group_by(keys).agg(totals)]
    return parts[0]


def _named(run: Run, table: pl.DataFrame, kind: str | None = None) -> pl.DataFrame:
    if kind is None:
        return table.join(run.names, on=["kind", "element"])
    return table.join(run.names.filter(pl.col("kind") == kind), on="element")


def _ranked(table: pl.DataFrame, most: Sequence[str | pl.Expr], ties: list[str]) -> pl.DataFrame:
    descending = [True] * len(most) + [False] * len(ties)
    return table.sort([*most, *ties], descending=descending, nulls_last=True)


def _with_worst_labels(run: Run, table: pl.DataFrame, *more: str) -> pl.DataFrame:
    wanted = pl.col("row").is_in(table["worst_row"].implode())
    labels = pl.concat(
        span.filter(wanted)
        .select(*more, worst_row="row", worst_scenario="scenario", worst_outage="outage")
        .collect()
        for span in run.spans("scenarios")
    ).select(pl.exclude(more), *more)
    return table.join(labels, on="worst_row", how="left", maintain_order="left")
