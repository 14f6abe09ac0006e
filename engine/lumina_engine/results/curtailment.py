"""Energy that is available and not produced, by unit."""

import polars as pl

from lumina_engine.network.labels import counted
from lumina_engine.results.run import Run

_NAMED = 3


def curtailment(run: Run) -> pl.DataFrame:
    """The units whose availability the sweep gives, the most curtailed first.

    A scenario that is no part of a time series counts as one hour.
    """
    hours, amounts = run.record.hours_per_row or 1.0, ("available_mw", "curtailed_mw")
    sums = pl.concat(
        s.group_by("gen").agg(pl.sum(*amounts)).collect() for s in run.spans("curtailment")
    )
    energy = sums.group_by("gen").agg((pl.sum(*amounts) * hours).name.suffix("h"))
    names = run.names.filter(kind="gen").select("name", gen="element")
    share = 100 * pl.col("curtailed_mwh") / pl.col("available_mwh")
    table = names.join(energy, on="gen").with_columns(curtailed_pct=share)
    return table.sort("curtailed_mwh", "gen", descending=[True, False])


def curtailment_in_words(run: Run, by_unit: pl.DataFrame) -> str | None:
    if by_unit.is_empty():
        return None
    available, curtailed = (
        float(by_unit[name].sum()) for name in ("available_mwh", "curtailed_mwh")
    )
    text = f"Of {available:,.0f} MWh available"
    text += "" if run.record.hours_per_row else ", at one hour a scenario"
    units = by_unit.filter(pl.col("curtailed_mwh") >= 0.05)["name", "curtailed_mwh"].rows()
    if not units:
        return f"{text}, none is curtailed."
    named = [f"{name} {mwh:,.1f}" for name, mwh in units[:_NAMED]]
    named += [f"and {counted(len(units) - _NAMED, 'other unit')}"] * (len(units) > _NAMED)
    share = 100 * curtailed / available
    return f"{text}, {curtailed:,.1f} MWh ({share:.1f} %) are curtailed: {'; '.join(named)}."
