"""The report: one HTML file with no scripts, which fetches nothing."""

from collections.abc import Iterator

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from lumina_engine.export import charts, executive_summary, listings
from lumina_engine.export.grid_map import grid_map
from lumina_engine.export.selection import Selection
from lumina_engine.export.words import TINTS, verdict_label
from lumina_engine.network.labels import printable
from lumina_engine.network.summary import summarise_case
from lumina_engine.remedy import finding_of
from lumina_engine.results.summary import count

_FEWEST_FOR_BANDS, _FINGERPRINT_DIGITS = 100, 16


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("lumina_engine.export"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "verdict_label": verdict_label,
        "printable": printable,
        "finding_of": finding_of,
    }
    environment.globals |= {"tints": TINTS, "box": charts}
    return environment.get_template(name)


def report_html(selection: Selection) -> str:
    summary, record = selection.summary, selection.run.record
    predicted = pl.col("evidence") == "predicted"
    verdicts = [
        (verdict, rows, count(summary.tally, pl.col("verdict") == verdict, predicted))
        for verdict, rows in summary.counts.items()
        if rows
    ]
    return template("report.html").render(
        summary=summary,
        record=record,
        verdicts=verdicts,
        meanings=executive_summary.meanings(record),
        findings=list(executive_summary.findings(selection)),
        cautions=[finding_of(n) for n in selection.notes[:-1] if n not in summary.method],
        charts=list(_sweep_charts(selection)),
        map=grid_map(summary, selection.noun),
        rankings=list(listings.rankings(selection)),
        scenarios=listings.scenarios(selection),
        shown=listings.SHOWN,
        grid=summarise_case(selection.run.network).facts(),
        provenance=selection.provenance(_FINGERPRINT_DIGITS),
    )


def _sweep_charts(selection: Selection) -> Iterator[charts.Chart]:
    summary = selection.summary
    rows, outage = summary.run.scan(), pl.col("outage").is_not_null()
    shown = ("scenario_index", "scenario", "time", "load_mw", "verdict")
    intact = rows.filter(~outage).select(shown).collect()
    if len(intact) < 2:
        return
    yield charts.load_through_the_sweep(intact)
    flagged = pl.col("verdict") != "ok"
    if count(summary.tally, pl.col("outage"), flagged):
        yield charts.outages_through_the_sweep(rows.filter(outage, flagged), intact)
    load = intact["load_mw"].to_numpy()
    if len(intact) >= _FEWEST_FOR_BANDS and load.max() > load.min() + 1e-6 and len(summary.worst):
        yield charts.verdicts_by_load(rows, load.min(), load.max(), f"{selection.noun}s")
