"""The report: one HTML file with no scripts, which fetches nothing."""

from collections.abc import Iterator

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from lumina_engine.export import charts, listings
from lumina_engine.export.selection import Selection
from lumina_engine.export.words import TINTS, problem_text, row_label, verdict_label
from lumina_engine.grid.labels import counted, printable
from lumina_engine.grid.summary import summarise
from lumina_engine.screening.columns import VERDICT_MEANING
from lumina_engine.screening.summary import Summary, count

_FEWEST_FOR_BANDS = 100
_CAUSES = {
    "capacity": "too little generation",
    "surplus": "too much generation",
    "thermal": "branch ratings",
    "voltage": "voltage limits",
    "angle": "angle limits",
    "reactive": "reactive power",
}


def report_html(selection: Selection) -> str:
    summary, record = selection.summary, selection.run.record
    environment = Environment(
        loader=PackageLoader("lumina_engine.export"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"verdict_label": verdict_label, "printable": printable}
    predicted = pl.col("evidence") == "predicted"
    verdicts = [
        (verdict, rows, count(summary.tally, pl.col("verdict") == verdict, predicted))
        for verdict, rows in summary.counts.items()
        if rows
    ]
    return environment.get_template("report.html").render(
        summary=summary,
        record=record,
        verdicts=verdicts,
        meanings=VERDICT_MEANING,
        tints=TINTS,
        findings=list(_findings(selection)),
        cautions=[note for note in summary.notes if note not in summary.method],
        charts=list(_charts(summary)),
        box=charts,
        rankings=list(listings.rankings(summary)),
        scenarios=listings.scenarios(selection),
        shown=listings.SHOWN,
        grid=summarise(selection.run.network).facts(),
        provenance=selection.provenance(),
    )


def _findings(selection: Selection) -> Iterator[tuple[str, str]]:
    """What someone who reads nothing else should know."""
    summary = selection.summary
    noun = "case" if summary.run.record.contingencies else "scenario"
    if summary.causes:
        causes = ", ".join(f"{_CAUSES[cause]} in {n:,}" for cause, n in summary.causes.items())
        yield "Cause", f"Where no dispatch works, the cause is {causes}."
    if hours := summary.run.record.hours_per_row:
        short = summary.run.scan().filter(pl.col("outage").is_null(), pl.col("shed_mw") > 0)
        rows, mw = short.select(pl.len(), pl.sum("shed_mw")).collect().row(0)
        if rows:
            energy = f"{mw * hours:,.1f} MWh over {rows * hours:,g} h"
            yield "Energy at risk", f"Holding every limit of the intact grid sheds {energy}."
    for line in summary.problems.head(1).to_dicts():
        worst = problem_text(line)
        where = (
            f"{line['name'][0].upper()}{line['name'][1:]}, in {counted(line['scenarios'], noun)}"
        )
        yield "Main problem", f"{where}. At its worst: {worst[0].lower()}{worst[1:]}."
    label, lines = ("Worst", summary.worst) if len(summary.worst) else ("Closest", summary.closest)
    for line in lines.head(1).to_dicts():
        yield (
            f"{label} {noun}",
            f"{row_label(line)}, at {line['load_mw']:,.0f} MW. {line['reason']}",
        )
    yield "Second opinion", selection.verification


def _charts(summary: Summary) -> Iterator[charts.Chart]:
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
        noun = "cases" if summary.run.record.contingencies else "scenarios"
        yield charts.verdicts_by_load(rows, load.min(), load.max(), noun)
