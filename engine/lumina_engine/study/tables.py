"""Turns findings and predictions into the tables that are stored and shown."""

from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.network import labels
from lumina_engine.network.model import Network
from lumina_engine.study import columns, reasons
from lumina_engine.study.columns import BROKEN, COLUMNS, KIND, LIMITING
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Columns, Findings, Stage

_PREDICTIONS = ("risk", "predicted_cost", "predicted_bus", "predicted_family", "out_of_range")
_KIND_OF_FAMILY = np.array([list(KIND.categories).index(k) for k in columns.FAMILY_KIND.values()])


class Tables(NamedTuple):
    scenarios: pl.DataFrame
    limits: pl.DataFrame
    relief: pl.DataFrame


def element_names(network: Network) -> pl.DataFrame:
    """The `kind`, `element` and `name` of everything that has limits."""
    kinds = (
        ("bus", network.buses.number, labels.bus_label),
        ("branch", np.arange(len(network.branches)) + 1, labels.branch_label),
        ("gen", np.arange(len(network.gens)) + 1, labels.gen_label),
    )
    return pl.concat(
        pl.DataFrame(
            {
                "kind": [kind] * len(numbers),
                "element": numbers,
                "name": [label(network, row) for row in range(len(numbers))],
            },
            schema={"kind": KIND, "element": pl.Int64, "name": pl.String},
        )
        for kind, numbers, label in kinds
    )


def tabulate(
    study: Study, names: pl.DataFrame, findings: Findings | None, predictions: Columns | None = None
) -> Tables:
    """Rows that the predictions cover and the findings do not are marked as predicted."""
    parts = {name: [columns.empty(name)] for name in columns.STORED}
    solved = np.empty(0, np.int64) if findings is None else findings.scenarios["row"]
    if findings is not None:
        for name, table in _solved(findings, names)._asdict().items():
            parts[name].append(table)
    if predictions is not None and (unsolved := ~np.isin(predictions["row"], solved)).any():
        parts["scenarios"].append(_predicted(predictions).filter(unsolved))
    scenarios, limits, relief = (
        pl.concat(parts[name], how="diagonal").select(*columns.STORED[name])
        for name in Tables._fields
    )
    scenarios = scenarios.sort("row")
    rows = scenarios["row"].to_numpy()
    scenarios = scenarios.with_columns(_identity(study, rows))
    if predictions is not None:
        estimates = _frame({name: predictions[name] for name in ("row", *_PREDICTIONS)})
        scenarios = (
            scenarios.drop(_PREDICTIONS)
            .join(estimates, on="row", how="left", maintain_order="left")
            .select(*columns.SCENARIOS)
        )
    return Tables(scenarios, limits, relief)


def _solved(findings: Findings, names: pl.DataFrame) -> Tables:
    scenarios = _frame(findings.scenarios)
    judged = scenarios.select("row", "verdict", "cause")
    limits = _frame(_ranked(findings.limits)).join(judged, on="row", maintain_order="left")
    relief = _frame(findings.relief).join(judged, on="row", maintain_order="left")
    relief = relief.sort("row", maintain_order=True)
    stage, family = pl.col("stage"), pl.col("family")
    telling = limits.lazy().filter(stage.is_in([*BROKEN, *LIMITING]))
    binding = limits.lazy().filter(stage == "binding", family == "thermal")
    families = (
        limits.lazy()
        .filter(stage.is_in(BROKEN))
        .unique(["row", "family"], keep="first", maintain_order=True)
        .group_by("row")
        .agg(families=family.cast(pl.String).str.join("+"))
    )
    details = (
        families,
        _first(relief.lazy(), "bus", "relief_bus"),
        _first(telling.drop_nulls("bus"), "bus", "limit_bus"),
        _first(telling.filter(pl.col("kind") == "branch"), "element", "limit_branch"),
        binding.group_by("row").agg(dearest=pl.col("element").first(), binding=pl.len()),
        reasons.explain(scenarios, limits, relief, names),
    )
    result = scenarios.lazy()
    for detail in details:
        result = result.join(detail, on="row", how="left")
    has_optimum = ~pl.col("verdict").is_in(["infeasible", "unresolved"])
    result = result.with_columns(
        evidence=pl.lit("solved", columns.EVIDENCE),
        worst_bus=pl.coalesce("relief_bus", "limit_bus"),
        worst_branch=pl.coalesce("limit_branch", "dearest", "most_loaded"),
        binding_branches=pl.when(has_optimum).then(pl.col("binding").fill_null(0).cast(pl.Int64)),
    )
    return Tables(result.collect(), limits, relief)


def _predicted(predictions: Columns) -> pl.DataFrame:
    frame = _frame(predictions)
    return frame.with_columns(
        evidence=pl.lit("predicted", columns.EVIDENCE), reason=reasons.predicted()
    )


def _first(table: pl.LazyFrame, column: str, name: str) -> pl.LazyFrame:
    return table.group_by("row").agg(pl.col(column).first().alias(name))


def _ranked(limits: Columns) -> Columns:
    """Sorted by row and stage, each group keeping its order, which `rank` then counts."""
    group = limits["row"] * len(Stage) + limits["stage"]
    order = np.argsort(group, kind="stable")
    limits, group = {name: values[order] for name, values in limits.items()}, group[order]
    place = np.arange(len(group))
    first = np.maximum.accumulate(np.where(np.diff(group, prepend=-1) != 0, place, 0))
    return limits | {"rank": place - first, "kind": _KIND_OF_FAMILY[limits["family"]]}


def _identity(study: Study, rows: np.ndarray) -> list[pl.Series]:
    index, slot = np.divmod(rows, study.width)
    distinct, inverse = np.unique(index, return_inverse=True)
    outages = pl.Series("outage", [None, *(one.name for one in study.contingencies)], pl.String)
    result = [
        pl.Series("scenario", study.sweep.labels(distinct), pl.String).gather(inverse),
        pl.Series("scenario_index", index),
        outages.gather(slot),
    ]
    if (times := study.sweep.timestamps(index)) is not None:
        result.append(pl.Series("time", times.astype("datetime64[ms]")))
    return result


def _frame(table: Columns) -> pl.DataFrame:
    """Codes become their names, and NaN and -1 become null."""
    whole = pl.col(pl.Int64)
    frame = pl.DataFrame([_series(name, values) for name, values in table.items()])
    return frame.with_columns(pl.when(whole >= 0).then(whole))


def _series(name: str, values: np.ndarray) -> pl.Series:
    dtype = COLUMNS[name].dtype if name in COLUMNS else None
    if isinstance(dtype, pl.Enum):
        names = pl.Series(name, [None, *dtype.categories], dtype)
        return names.gather(pl.Series((values + 1).astype(np.uint32)))
    return pl.Series(name, values, dtype, nan_to_null=True)
