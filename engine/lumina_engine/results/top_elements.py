"""The short lists of elements that a summary shows, each cut from a ranking by one measure."""

from typing import NamedTuple

import polars as pl

from lumina_engine.results.summary import Summary


class Measure(NamedTuple):
    ranking: str
    often: str  # the column that counts rows; empty if there is none
    extent: str  # the column that says how far it goes
    first_by: str = ""  # the column that orders it before those two


OVERLOADS = Measure("branches", "violations", "max_loading_pct", "new")
VOLTAGES = Measure("buses", "violations", "max_excess_pu", "new")
# How often alone would put a trickle before the largest need.
SHEDDING = Measure("buses", "relieves", "max_shed_mw", "total_shed_mw")
REACTIVE_RELIEF = Measure("buses", "relieves", "max_relief_mvar")
CONGESTION = Measure("branches", "binding", "mean_shadow_price")
PRICE_SPIKES = Measure("buses", "price_spikes", "max_price")
PREDICTED = Measure("predicted_buses", "predicted", "risk")
LOAD_CUT_OFF = Measure("contingencies", "", "lost_load_mw")


def top_elements(summary: Summary, measure: Measure) -> pl.DataFrame:
    """The lines of its ranking that show the measure, the worst first."""
    # A case with no costs has congestion, but no worth for it.
    shown = measure.often if measure == CONGESTION else measure.extent
    table: pl.DataFrame = getattr(summary, measure.ranking).filter(pl.col(shown) > 0)
    order = [name for name in (measure.first_by, measure.often, measure.extent) if name]
    return table.sort(order, descending=True, nulls_last=True, maintain_order=True)
