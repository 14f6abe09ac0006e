"""What changed between two runs: how a planner judges an upgrade.

Rows are matched by scenario label and outage. Branches and generators are matched by their buses,
so a line added in the middle of the file does not pass for a change to all those after it.
"""

from dataclasses import dataclass

import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.grid.labels import counted
from lumina_engine.screening import rankings
from lumina_engine.screening.columns import KIND
from lumina_engine.screening.run import Run

_SIDES = ("before", "after")
_MEASURES = ("row", "verdict", "evidence", "cost", "shed_mw")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Columns that differ between the runs end in `_before` and `_after`."""

    matched: int
    verdicts: pl.DataFrame  # the count of each verdict, over the matched rows
    changed: pl.DataFrame  # rows whose verdict differs; `effect` is flagged, cured or changed
    elements: pl.DataFrame  # problems and binding limits whose count of rows differs
    cost: tuple[float, float] | None  # mean $/h over the rows that have a cost in both
    shed_mw: tuple[float, float]  # summed over the matched rows
    notes: tuple[str, ...]

    @property
    def newly_flagged(self) -> pl.DataFrame:
        return self.changed.filter(effect="flagged")

    @property
    def cured(self) -> pl.DataFrame:
        return self.changed.filter(effect="cured")


def compare(before: Run, after: Run) -> Comparison:
    runs = dict(zip(_SIDES, (before, after), strict=True))
    keys = {side: _element_keys(run) for side, run in runs.items()}
    first, second = (_rows(run, keys[side], side) for side, run in runs.items())
    both = first.join(second, on=["scenario", "taken"], maintain_order="right").collect()
    if both.is_empty():
        raise InputError(
            "The runs have no scenario in common.", "Screen the same sweep on both cases."
        )
    priced = both.drop_nulls(["cost_before", "cost_after"])
    return Comparison(
        matched=len(both),
        verdicts=_verdicts(both),
        changed=_changed(runs, both),
        elements=_elements(runs, keys),
        cost=priced.select(pl.mean("cost_before", "cost_after")).row(0) if len(priced) else None,
        shed_mw=both.select(pl.sum("shed_mw_before", "shed_mw_after")).row(0),
        notes=_notes(before, after, both),
    )


def _element_keys(run: Run) -> pl.DataFrame:
    """A `key` for each element that survives adding or removing others."""
    network = run.network
    number, branches = network.buses.number, network.branches
    places = {
        "bus": (number, number),
        "branch": (number[branches.from_bus], number[branches.to_bus]),
        "gen": (number[network.gens.bus], number[network.gens.bus]),
    }
    ends = pl.format("{}-{}", pl.min_horizontal("a", "b"), pl.max_horizontal("a", "b"))
    return pl.concat(
        pl.DataFrame({"a": a, "b": b}).select(
            kind=pl.lit(kind, KIND),
            element="a" if kind == "bus" else pl.int_range(1, pl.len() + 1),
            key=pl.format(kind + " {} #{}", ends, pl.int_range(pl.len()).over(ends)),
        )
        for kind, (a, b) in places.items()
    )


def _rows(run: Run, keys: pl.DataFrame, side: str) -> pl.LazyFrame:
    names = keys.select(pl.format("{}:{}", "kind", "element")).to_series()
    key_of = dict(zip(names, keys["key"], strict=True))
    keyed = {
        one.name: "+".join(key_of.get(part, part) for part in one.name.split("+"))
        for one in run.study.contingencies
    }
    taken = pl.col("outage").replace(keyed).fill_null("")
    measures = (pl.col(name).alias(f"{name}_{side}") for name in _MEASURES)
    return run.scan().select("scenario", taken.alias("taken"), *measures)


def _verdicts(both: pl.DataFrame) -> pl.DataFrame:
    first, second = (
        both.group_by(verdict=f"verdict_{side}").len(f"rows_{side}") for side in _SIDES
    )
    table = first.join(second, on="verdict", how="full", coalesce=True)
    return table.fill_null(0).sort("verdict")


def _changed(runs: dict[str, Run], both: pl.DataFrame) -> pl.DataFrame:
    was, now = pl.col("verdict_before"), pl.col("verdict_after")
    effect = (
        pl.when((was == "unresolved") | (now == "unresolved"))
        .then(pl.lit("changed"))
        .when(was == "ok")
        .then(pl.lit("flagged"))
        .when(now == "ok")
        .then(pl.lit("cured"))
        .otherwise(pl.lit("changed"))
    )
    table = both.filter(was != now).with_columns(effect=effect)
    for side, run in runs.items():
        words = run.scan(table[f"row_{side}"]).select("row", "reason", "outage").collect()
        words = words.select(pl.all().name.suffix(f"_{side}"))
        table = table.join(words, on=f"row_{side}", maintain_order="left")
    paired = (f"{name}_{side}" for name in (*_MEASURES[1:], "reason", "row") for side in _SIDES)
    return table.select("scenario", pl.col("outage_after").alias("outage"), "effect", *paired)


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
            finding=pl.lit("binding"),
        )
        table = pl.concat([problems, binding]).join(keys[side], on=["kind", "element"])
        finding = pl.col("finding").replace({"upper thermal": "thermal"})
        return table.select("key", finding, pl.col("name", "scenarios").name.suffix(f"_{side}"))

    first, second = map(findings, _SIDES)
    table = first.join(second, on=["key", "finding"], how="full", coalesce=True).select(
        pl.coalesce("name_after", "name_before").alias("name"),
        "finding",
        pl.col("scenarios_before", "scenarios_after").fill_null(0),
    )
    moved = (pl.col("scenarios_after") - pl.col("scenarios_before")).abs()
    return table.filter(moved > 0).sort(pl.col("finding") == "binding", -moved, "name", "finding")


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
    first, second = before.record.options.to_json(), after.record.options.to_json()
    if differing := [name for name in first if first[name] != second[name] and name != "model"]:
        notes.append("The options differ: " + ", ".join(differing).replace("_", "-") + ".")
    guessed = both.filter(pl.any_horizontal(pl.col("^evidence_.*$") == "predicted"))
    if len(guessed):
        notes.append(f"Predicted, not solved, in one run or both: {counted(len(guessed), 'row')}.")
    return tuple(notes)
