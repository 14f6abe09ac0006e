"""A hosting or transfer run: its ranking as a table, a report or a workbook."""

import json
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import polars as pl

from lumina_engine.export import charts
from lumina_engine.export.document import Document, Section
from lumina_engine.export.selection import Selection
from lumina_engine.export.tables import JSON_FORMAT, in_ascii, parquet_bytes
from lumina_engine.network.labels import printable
from lumina_engine.planning.capacity_run import CapacityRun
from lumina_engine.planning.columns import RANKING
from lumina_engine.results.spreadsheet import csv_text

_CURVES, _CORNERS = 6, 400
_HEADINGS = {
    "name": "Candidate",
    "firm_mw": "Firm (MW)",
    "p99_mw": "99 % (MW)",
    "median_mw": "Median (MW)",
    "curtailed_hours": "Curtailed (h)",
    "curtailed_mwh": "Curtailed (MWh)",
    "limit": "Firm value set by",
    "scenario": "In scenario",
    "outage": "With outage",
    "verification": "pandapower",
}


def write_ranking(run: CapacityRun, suffix: str, file: BinaryIO) -> None:
    ranking, facts = run.ranking(), Selection(run, [], False, None).provenance(16)
    del facts["Exported"]
    about = {
        "format": JSON_FORMAT,
        "title": run.question.title,
        "headline": run.headline,
        "complete": run.is_answered,
        "notes": run.notes,
        "provenance": facts,
        "units": {name: RANKING[name].unit for name in ranking.columns if RANKING[name].unit},
    }
    if suffix == ".csv":
        file.write(csv_text(in_ascii(ranking)).encode())
    elif suffix == ".parquet":
        file.write(parquet_bytes(ranking.lazy(), {"lumina-app": json.dumps(about)}))
    elif suffix == ".json":
        file.write(json.dumps(about | {"ranking": ranking.to_dicts()}, indent=1).encode())
    else:
        _document(run, ranking, facts).write(suffix, file)


def _document(run: CapacityRun, ranking: pl.DataFrame, facts: dict[str, str]) -> Document:
    caption = "The firm value is taken in every scenario and outage that is counted."
    if size := run.question.size:
        caption += f" Curtailment is that of a flexible connection of {size:g} MW."
    shown = {name: heading for name, heading in _HEADINGS.items() if name in ranking}
    if ranking["unresolved"].sum():
        shown["unresolved"] = "Unresolved"
    # Rounded down, so that what is shown is taken.
    table = (
        ranking.with_columns((pl.col("^.*_mw$") + 1e-7).truncate(1)).select(*shown).rename(shown)
    )
    return Document(
        run.question.title,
        run.headline,
        run.record.title,
        run.notes,
        [Section("Ranking", caption, table)],
        facts,
        list(_duration_curves(run, ranking)),
    )


def _duration_curves(run: CapacityRun, ranking: pl.DataFrame) -> Iterator[charts.Chart]:
    for bus, name in ranking.filter(pl.col("scenarios") > 1).head(_CURVES)["bus", "name"].rows():
        mw = run.by_scenario(bus)["mw"].drop_nulls().sort(descending=True).to_numpy()
        x, y = charts.Scale(0, 100, charts.LEFT, charts.RIGHT), charts.rounded_out(0, mw[0])
        # The last hours are the ones that matter, so each of them is drawn.
        places = np.union1d(
            np.linspace(0, len(mw) - 1, _CORNERS).astype(int), np.arange(len(mw))[-_CORNERS:]
        )
        corners = zip(x.at(100 * places / (len(mw) - 1)), y.at(mw[places]), strict=True)
        foot = f"{charts.RIGHT},{charts.BOTTOM} {charts.LEFT},{charts.BOTTOM}"
        yield charts.Chart(
            f"Duration curve: {printable(name)}",
            "The MW that are taken in at least this share of the scenarios.",
            "Share of the scenarios that are counted",
            "MW",
            x.ticks(10, " %"),
            y.ticks(7),
            band=" ".join([*(f"{left},{top}" for left, top in corners), foot]),
        )
