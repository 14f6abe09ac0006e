"""What changed between two runs: how a planner judges an upgrade.

Rows are matched by scenario label and outage, and branches and generators by their buses.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.network.labels import counted
from lumina_engine.results import rankings
from lumina_engine.results.case_differences import edits, element_keys
from lumina_engine.results.run import Run
from lumina_engine.study.base_cases import WORSE_BY
from lumina_engine.study.columns import KIND

_SIDES = ("before", "after")
_MEASURES = (
    "row",
    "verdict",
    "evidence",
    "cause",
    "load_mw",
    "cost",
    "shed_mw",
    "headroom_pct",
    "lost_load_mw",
)
# Of the power flow before any action. Here `before` would be taken for the first run.
_FLOW_MEASURES = {"loading_pct": "before_loading_pct", "voltage_excess_pu": "before_excess_pu"}
_NOISE_MW, _NOISE_PCT, _NOISE_PU = 0.01, 0.5, 0.001
_FINDINGS = {
    "upper thermal": "rating",
    **{f"{side} gen_p": f"{side} MW limit" for side in ("lower", "upper")},
    **{f"{side} gen_q": f"{side} MVAr limit" for side in ("lower", "upper")},
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Columns that differ between the runs end in `_before` and `_after`."""

    matched: int
    verdicts: pl.DataFrame  # the count of each verdict, over the matched rows
    changed: pl.DataFrame  # `effect` is flagged, cured, worse, eased or unresolved
    elements: pl.DataFrame  # problems and binding limits whose count of rows differs
    totals: pl.DataFrame  # each `measure`, `before` and `after`, over the matched rows
    edits: tuple[str, ...]  # how the second case differs from the first
    notes: tuple[str, ...]

    @property
    def headline(self) -> str:
        effects = Counter(self.changed["effect"])
        return "Of {} in both: {:,} newly flagged, {:,} worse, {:,} cured, {:,} eased.".format(
            counted(self.matched, "row"),
            *(effects[name] for name in ("flagged", "worse", "cured", "eased")),
        )

    @property
    def newly_flagged(self) -> pl.DataFrame:
        return self.changed.filter(effect="flagged")

    @property
    def cured(self) -> pl.DataFrame:
        return self.changed.filter(effect="cured")


def compare(before: Run, after: Run) -> Comparison:
    runs = dict(zip(_SIDES, (before, after), strict=True))
    keys = {side: element_keys(run.network) for side, run in runs.items()}
    first, second = (_rows(run, keys[side], side) for side, run in runs.items())
    both = first.join(second, on=["scenario", "taken"], maintain_order="right").collect()
    if both.is_empty():
        raise InputError(
            "The runs have no scenario in common.", "Screen the same sweep on both cases."
        )
    return Comparison(
        matched=len(both),
        verdicts=_verdicts(both),
        changed=_changed(runs, both),
        elements=_elements(runs, keys),
        totals=_totals(runs, both),
        edits=edits(before.network, after.network, after.record.dispatch == "scheduled"),
        notes=_notes(before, after, both),
    )


def unserved_mw(side: str) -> pl.Expr:
    """Load that is shed or cut off, `before` or `after`."""
    return pl.sum_horizontal(f"shed_mw_{side}", f"lost_load_mw_{side}")


def _totals(runs: dict[str, Run], both: pl.DataFrame) -> pl.DataFrame:
    """A measure is left out unless both runs have it."""
    hours = runs["after"].record.hours_per_row
    intact, priced = pl.col("taken") == "", pl.all_horizontal(pl.col("^cost_.*$").is_not_null())

    def measures(side: str) -> pl.DataFrame:
        verdict, cause, load, cost, shed, headroom = (
            pl.col(f"{name}_{side}")
            for name in ("verdict", "cause", "load_mw", "cost", "shed_mw", "headroom_pct")
        )
        stressed = intact & (verdict != "ok") & cause.ne_missing("surplus")
        short = (stressed & (verdict != "tight")).any()
        # A row that is only predicted to be flagged has no amounts, which is not none.
        known = ~((pl.col(f"evidence_{side}") == "predicted") & (verdict != "ok")).any()
        # Nor has one that breaks a limit, if no cure was sought.
        uncured = verdict.is_in(["needs_action", "collapse"])
        uncured &= not runs[side].record.options.redispatch
        energy, after_outages = (
            pl.when(known & ~uncured.filter(rows).any()).then(shed.filter(rows).sum())
            for rows in (intact, ~intact)
        )
        columns = {
            "lightest flagged load, MW": load.filter(stressed).min(),
            "least headroom, %": pl.when(~short).then(headroom.filter(intact).min()),
            f"load shed, {'MWh' if hours else 'MW summed over scenarios'}": energy * (hours or 1),
            "load shed after outages, MW summed": after_outages,
            "load cut off, MW summed": pl.col(f"lost_load_mw_{side}").sum(),
            "mean cost where both have one, $/h": cost.filter(intact & priced).mean(),
        }
        return both.select(**columns).unpivot(variable_name="measure", value_name=side)

    first, second = map(measures, _SIDES)
    table = first.join(second, on="measure", maintain_order="left").drop_nulls()
    return table.filter(pl.any_horizontal(pl.col(_SIDES) != 0))


def _rows(run: Run, keys: pl.DataFrame, side: str) -> pl.LazyFrame:
    names = keys.select(pl.format("{}:{}", "kind", "element")).to_series()
    key_of = dict(zip(names, keys["key"], strict=True))
    keyed = {
        one.name: "+".join(key_of.get(part, part) for part in one.name.split("+"))
        for one in run.study.contingencies
    }
    taken = pl.col("outage").replace(keyed).fill_null("")
    stored = {name: name for name in _MEASURES} | _FLOW_MEASURES
    measures = (pl.col(column).alias(f"{name}_{side}") for name, column in stored.items())
    return run.scan().select("scenario", taken.alias("taken"), *measures)


def _verdicts(both: pl.DataFrame) -> pl.DataFrame:
    first, second = (
        both.group_by(verdict=f"verdict_{side}").len(f"rows_{side}") for side in _SIDES
    )
    table = first.join(second, on="verdict", how="full", coalesce=True)
    return table.fill_null(0).sort("verdict")


def _changed(runs: dict[str, Run], both: pl.DataFrame) -> pl.DataFrame:
    was, now = pl.col("verdict_before"), pl.col("verdict_after")
    # A row has no load shed, which is not none, if it is only predicted or no cure was sought.
    solved = (pl.col("evidence_before") == "solved") & (pl.col("evidence_after") == "solved")
    alike = len({run.record.options.redispatch for run in runs.values()}) == 1
    shed = pl.when(alike).then(_trend(unserved_mw, _NOISE_MW))
    same = was == now
    if not alike:  # then only one of the runs can find a row infeasible
        broken = (was > "tight") & (now > "tight") & (was != "unresolved") & (now != "unresolved")
        same |= broken & ((was == "infeasible") | (now == "infeasible"))
    overload = _trend(lambda side: (pl.col(f"loading_pct_{side}") - 100).clip(0), _NOISE_PCT)
    voltage = _trend(lambda side: pl.col(f"voltage_excess_pu_{side}"), _NOISE_PU)
    # Where the two go opposite ways, the row is worse.
    flow = pl.when(same).then(pl.max_horizontal(overload, voltage))
    trend = pl.when(solved).then(pl.coalesce(shed, flow))
    effect = (
        pl.when((was == "unresolved") | (now == "unresolved"))
        .then(pl.lit("unresolved"))
        .when(was == "ok")
        .then(pl.lit("flagged"))
        .when(now == "ok")
        .then(pl.lit("cured"))
        .when((~same & (now > was)) | (trend > 0))
        .then(pl.lit("worse"))
        .otherwise(pl.lit("eased"))
    )
    table = both.filter(~same | ((was != "ok") & trend.is_not_null()))
    table = table.with_columns(effect=effect)
    for side, run in runs.items():
        words = run.scan(table[f"row_{side}"]).select("row", "reason", "outage").collect()
        words = words.select(pl.all().name.suffix(f"_{side}"))
        table = table.join(words, on=f"row_{side}", maintain_order="left")
    names = (*_MEASURES[1:], "reason", "row", *_FLOW_MEASURES)
    paired = (f"{name}_{side}" for name in names for side in _SIDES)
    return table.select("scenario", pl.col("outage_after").alias("outage"), "effect", *paired)


def _trend(amount: Callable[[str], pl.Expr], noise: float) -> pl.Expr:
    """1 where the amount has grown, -1 where it has shrunk, and null where it is much the same."""
    before, after = map(amount, _SIDES)
    grown, shrunk = (a > b * (1 + WORSE_BY) + noise for a, b in ((after, before), (before, after)))
    return pl.when(grown).then(1).when(shrunk).then(-1)


def _elements(runs: dict[str, Run], keys: dict[str, pl.DataFrame]) -> pl.DataFrame:
    def findings(side: str) -> pl.DataFrame:
        problems = rankings.problems(runs[side]).select(
            "name", "kind", "element", "scenarios", finding=pl.format("{} {}", "side", "family")
        )
        binding = rankings.branches(runs[side]).select(
            "name",
            kind=pl.lit("branch", KIND),
            element="branch",
            scenarios="binding",
            finding=pl.lit("congestion"),
        )
        table = pl.concat([problems, binding]).join(keys[side], on=["kind", "element"])
        finding = pl.col("finding").replace(_FINDINGS)
        return table.select("key", finding, pl.col("name", "scenarios").name.suffix(f"_{side}"))

    first, second = map(findings, _SIDES)
    table = first.join(second, on=["key", "finding"], how="full", coalesce=True).select(
        pl.coalesce("name_after", "name_before").alias("name"),
        "finding",
        pl.col("scenarios_before", "scenarios_after").fill_null(0),
    )
    moved = (pl.col("scenarios_after") - pl.col("scenarios_before")).abs()
    return table.filter(moved > 0).sort(
        pl.col("finding") == "congestion", -moved, "name", "finding"
    )


def _notes(before: Run, after: Run, both: pl.DataFrame) -> tuple[str, ...]:
    notes = []
    for which, run in (("first", before), ("second", after)):
        if not run.complete:
            notes.append(f"The {which} run is partial.")
        if extra := len(run) - len(both):
            notes.append(
                f"Only in the {which} run: {counted(extra, 'row')}, counted only by element."
            )
    if before.record.identity["sweep"] != after.record.identity["sweep"]:
        notes.append("The sweeps differ: scenarios are matched by their labels.")
    first, second = (replace(r.record.options, dispatch=r.record.dispatch) for r in (before, after))
    if first.dispatch != second.dispatch:
        notes.append(
            f"The dispatch is {first.dispatch} in the first run, {second.dispatch} in the second."
        )
    if differing := first.differences(second):
        notes.append(f"The options differ: {', '.join(differing)}.")
    if before.record.identity["outages"] != after.record.identity["outages"]:
        notes.append("The outages differ: they are matched by their buses, or their names.")
    guessed = both.filter(pl.any_horizontal(pl.col("^evidence_.*$") == "predicted"))
    if len(guessed):
        notes.append(f"Predicted, not solved, in one run or both: {counted(len(guessed), 'row')}.")
    return tuple(notes)
