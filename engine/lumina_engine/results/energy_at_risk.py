"""The hours and energy of a time series in which load is shed or cut off."""

import polars as pl

from lumina_engine.network.labels import printable
from lumina_engine.results.run import Run

_unserved_mw = pl.sum_horizontal("shed_mw", "lost_load_mw")


def energy_at_risk(run: Run, contingencies: pl.DataFrame | None) -> str | None:
    """In words. `contingencies` is that ranking, where the run has outages."""
    if not (hours := run.record.hours_per_row):
        return None
    intact = pl.col("row") % run.record.width == 0
    totals = pl.concat(
        span.filter(_unserved_mw > 0, pl.col("verdict") != "ok")
        .select(
            intact_rows=intact.sum(),
            intact_mw=_unserved_mw.filter(intact).sum(),
            outage_scenarios=pl.col("scenario_index").filter(~intact).n_unique(),
        )
        .collect()
        for span in run.spans("scenarios")
    ).sum()
    intact_rows, intact_mw, outage_scenarios = totals.row(0)
    sentences = []
    if intact_rows:
        energy = f"{intact_mw * hours:,.1f} MWh over {intact_rows * hours:,g} h"
        sentences.append(f"The intact grid cannot serve {energy}.")
    if outage_scenarios and contingencies is not None:
        name, mwh = contingencies.top_k(1, by="unserved_mwh")["name", "unserved_mwh"].row(0)
        sentences.append(
            f"In {outage_scenarios * hours:,g} h some outage would leave load unserved: "
            f"up to {mwh:,.1f} MWh in all, without {printable(name)}."
        )
    return " ".join(sentences) or None
