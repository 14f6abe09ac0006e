"""Findings over a whole run, worst first: by problem, bus, branch, family and contingency.

Surplus rows say nothing about any one element, so they count only by family. What an outage leaves
as it was on the intact grid is counted, but ranks after what is new or worse.
"""

import polars as pl

from lumina_engine.results.run import Run
from lumina_engine.results.tallies import named, ranked, tally, with_worst_labels
from lumina_engine.study.columns import BROKEN, FAMILY_NAME, LIMITING, VERDICT, unit_of_family

# A bus's price spikes when it is the highest, and this many times the load-weighted mean.
PRICE_SPIKE = 2.0
_PU_A_PERCENT, _MW_A_PERCENT = 0.002, 2.0  # the excesses that rank with an overload of 1 %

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
    table = tally(run, "limits", measure, _PROBLEM, sums, worst=worst)
    table = table.with_columns(
        pl.col("hours", "shed_mwh") * pl.lit(hours, pl.Float64), unit=unit_of_family()
    )
    breaks = pl.col("excess").is_not_null()
    table = ranked(named(run, table), [pl.col("fresh") > 0, breaks, "fresh"], _PROBLEM)
    shown = ["name", *_PROBLEM, *counts, "hours", "shed_mwh", *worst[:-1], "unit", "worst_row"]
    return with_worst_labels(run, table.select(shown))


def buses(run: Run) -> pl.DataFrame:
    """Where limits break and where relief helps; then price spikes and binding voltage floors."""
    relief = tally(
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
    spikes = tally(
        run,
        "scenarios",
        lambda table: table.filter(_spikes()).select(
            "max_price", element="max_price_bus", price_spikes=True
        ),
        ["element"],
        ["price_spikes"],
        ["max_price"],
    )
    voltage, value = _broken & (_family == "voltage"), pl.col("value")
    table = _by_element(
        run,
        "bus",
        max_excess_pu=pl.when(voltage).then("excess"),
        min_vm=pl.when(voltage, side="lower").then(-value),
        max_vm=pl.when(voltage, side="upper").then(value),
    ).with_columns(-pl.col("min_vm"))
    for more in (relief, spikes):
        table = table.join(more, on="element", how="full", coalesce=True)
    counts = ["violations", "new", "fresh", "relieves", "limiting", "price_spikes", "binding"]
    table = named(run, table.with_columns(pl.col(counts).fill_null(0)), "bus")
    often = pl.col("fresh") + pl.col("relieves")
    order = (often, "total_shed_mw", "limiting", "price_spikes", "binding")
    return ranked(table, order, ["element"]).select(
        "name",
        pl.col("element").alias("bus"),
        *("violations", "new", "max_excess_pu", "relieves", "total_shed_mw", "max_shed_mw"),
        *("max_relief_mvar", "limiting", "price_spikes", "max_price", "binding"),
        *("min_vm", "max_vm"),
    )


def predicted_buses(run: Run) -> pl.DataFrame:
    """Where the model places the trouble, in the rows that it flags and that are not solved."""
    table = named(run, _by_prediction(run, "predicted_bus"), "bus")
    return ranked(table, ["predicted", "risk"], ["element"]).select(
        "name", pl.col("element").alias("bus"), "predicted", "risk"
    )


def predicted_families(run: Run) -> pl.DataFrame:
    """The kinds of limit that the model expects those rows to break."""
    table = (
        _by_prediction(run, "predicted_family").drop_nulls("element").rename({"element": "family"})
    )
    name = _family.replace_strict(FAMILY_NAME, return_dtype=pl.String)
    return ranked(table.select(name.alias("name"), pl.all()), ["predicted"], ["family"])


def _by_prediction(run: Run, column: str) -> pl.DataFrame:
    def flagged(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.filter(_verdict != "ok", evidence="predicted")
        return rows.select("risk", element=column, predicted=True)

    stored = tally(run, "scenarios", flagged, ["element"], ["predicted"], ["risk"])
    if run.awaited is None:
        return stored
    awaited = run.awaited.select(element=column, predicted=pl.lit(1, pl.Int64), risk="risk")
    return pl.concat([stored, awaited]).group_by("element").agg(pl.sum("predicted"), pl.max("risk"))


def branches(run: Run) -> pl.DataFrame:
    """Where ratings and angle limits break, then where they hold loads back, then congestion."""
    loading = pl.when(_broken, _family == "thermal").then(100 * pl.col("value") / pl.col("limit"))
    table = named(run, _by_element(run, "branch", max_loading_pct=loading), "branch")
    return ranked(table, ["fresh", "max_loading_pct", "limiting", "binding"], ["element"]).select(
        "name",
        pl.col("element").alias("branch"),
        *("violations", "new", "max_loading_pct", "limiting", "binding", "mean_shadow_price"),
    )


def families(run: Run) -> pl.DataFrame:
    table = tally(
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
    return ranked(table, ["scenarios"], ["family"])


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
            new_infeasible=_new & _verdict.is_in(["infeasible", "collapse"]),
            predicted=pl.col("evidence") == "predicted",
            hours=_verdict != "ok",
            unserved_mwh=pl.sum_horizontal("shed_mw", "lost_load_mw"),
            severity=grade + size / (1 + size),
            worst_row="row",
        )

    counts = ["scenarios", "new", *verdicts, "predicted"]
    in_time = ["hours", "unserved_mwh"]
    sums = [*counts, *in_time, "new_infeasible"]
    table = tally(run, "scenarios", measure, ["outage"], sums, highs, ["worst_row"])
    flagged = pl.col("scenarios") - pl.col("ok")
    order = ("new_infeasible", "new", "severity", flagged)
    table = ranked(table, order, ["worst_row"])
    timed = pl.col(in_time) * pl.lit(run.record.hours_per_row, pl.Float64)
    table = table.select("outage", *counts, *highs, timed, "worst_row")
    table = with_worst_labels(run, table, "reason").drop("worst_outage")
    table = table.join(run.outage_names, on="outage", how="left", maintain_order="left")
    return table.select(pl.col("outage_name").alias("name"), pl.exclude("outage_name"))


def contingency_violations(run: Run) -> pl.DataFrame:
    """Monitored element by contingency: each limit that a power flow breaks, before any action.

    What the intact grid breaks comes first, with no outage. An outage that leaves it as it is
    has no line for it.
    """
    record, slot = run.record, pl.col("row") % run.record.width
    of_flow = _stage == "before_redispatch"
    if record.format == 1:  # it stored those lines too
        of_flow &= _fresh
    # An intact row at its optimum has no power flow, and breaks limits only if it is infeasible.
    of_optimum = (_stage == "serving_load") & (slot == 0) & (record.dispatch == "optimal")

    def measure(limits: pl.LazyFrame) -> pl.LazyFrame:
        return limits.filter(of_flow | of_optimum).with_columns(
            slot=slot,
            scenarios=True,
            excess_mwh=pl.when(_family == "thermal").then("excess"),
            severity=_excess_as_loading(),
            worst_row="row",
        )

    values = ["intact_value", "value", "limit", "excess"]
    keys, sums = [*_PROBLEM, "slot"], ["scenarios", "excess_mwh"]
    table = tally(run, "limits", measure, keys, sums, worst=[*values, "verdict", "worst_row"])
    hours, thermal = pl.lit(record.hours_per_row, pl.Float64), _family == "thermal"
    table = named(run, table).with_columns(
        unit=unit_of_family(),
        loading_pct=pl.when(thermal).then(100 * pl.col("value") / pl.col("limit")),
        hours=pl.col("scenarios") * hours,
        excess_mwh=pl.when(thermal).then(pl.col("excess_mwh") * hours),
    )
    table = with_worst_labels(run, ranked(table, [pl.col("slot") == 0, "severity"], keys))
    table = table.rename({"worst_outage": "outage"})
    return table.join(run.outage_names, on="outage", how="left", maintain_order="left").select(
        *("name", "outage_name", "family", "side", *values, "unit", "loading_pct", "verdict"),
        *("worst_scenario", "scenarios", "hours", "excess_mwh"),
        *("kind", "element", "outage", "worst_row"),
    )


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


def _excess_as_loading() -> pl.Expr:
    """Puts limits of every family in one order: the percentage of a rating that ranks with each."""
    excess = pl.col("excess")
    return (
        pl.when(_family == "voltage")
        .then(excess / _PU_A_PERCENT)
        .when(_family == "voltage_change")
        .then(excess / 100 / _PU_A_PERCENT)
        .when(_family.is_in(["thermal", "angle"]))
        .then(100 * excess / pl.col("limit").abs().clip(1e-6))
        .otherwise(excess / _MW_A_PERCENT)
    )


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
    table = tally(run, "limits", measure, ["element"], sums, list(highs))
    return table.with_columns(mean_shadow_price=(pl.col("worth") / pl.col("priced")).fill_nan(None))
