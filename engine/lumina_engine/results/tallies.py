"""Sums over a stored run, of which the rankings are made."""

from collections.abc import Callable, Sequence

import polars as pl

from lumina_engine.results.run import Run


def tally(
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


def named(run: Run, table: pl.DataFrame, kind: str | None = None) -> pl.DataFrame:
    if kind is None:
        return table.join(run.names, on=["kind", "element"])
    return table.join(run.names.filter(pl.col("kind") == kind), on="element")


def ranked(table: pl.DataFrame, most: Sequence[str | pl.Expr], ties: list[str]) -> pl.DataFrame:
    descending = [True] * len(most) + [False] * len(ties)
    return table.sort([*most, *ties], descending=descending, nulls_last=True)


def with_worst_labels(run: Run, table: pl.DataFrame, *more: str) -> pl.DataFrame:
    wanted = pl.col("row").is_in(table["worst_row"].implode())
    labels = pl.concat(
        span.filter(wanted)
        .select(*more, worst_row="row", worst_scenario="scenario", worst_outage="outage")
        .collect()
        for span in run.spans("scenarios")
    ).select(pl.exclude(more), *more)
    return table.join(labels, on="worst_row", how="left", maintain_order="left")
