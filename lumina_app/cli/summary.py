"""The one-screen summary of a run."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from lumina_app.cli.terminal import stdout, table
from lumina_engine.grid.labels import counted, printable
from lumina_engine.screening.run import Run
from lumina_engine.screening.summary import Summary, count, summarise

SHOWN = 3
WIDEST = 110
BAR = 20
STYLES = {
    "ok": "green",
    "tight": "yellow",
    "needs_action": "dark_orange",
    "infeasible": "red",
    "unresolved": "magenta",
}


def show_summary(run: Run) -> None:
    summary, console = summarise(run), stdout()
    width = min(console.width, WIDEST)
    console.print(summary.title, style="bold", width=width)
    console.print(summary.headline, width=width)
    for section in _sections(summary):
        console.print()
        console.print(section, width=width)
    console.print()
    if summary.agreement:
        console.print(summary.agreement, width=width)
    for note in summary.notes:
        console.print(note, style="" if note in run.record.notes[-1:] else "yellow", width=width)
    took = f"{counted(summary.rows, 'row')} in {run.record.seconds:,.1f} s"
    console.print(printable(f"Saved {took} to {run.folder}"), style="dim", soft_wrap=True)


def row_name(row: dict[str, Any]) -> str:
    return printable("\n".join(filter(None, (row["scenario"], row["outage"]))).replace("\n", " / "))


def _sections(summary: Summary) -> Iterator[RenderableType]:
    if not summary.rows:
        return
    yield _verdicts(summary)
    outages = bool(summary.run.record.contingencies)
    worst = summary.worst
    if outages and (serious := summary.contingencies.filter(pl.col("new") > 0)).height:
        yield _outages(summary, serious)
    elif len(worst):
        yield _scenarios("Worst", worst.head(SHOWN))
    if len(summary.closest) and len(worst) < SHOWN:
        yield _scenarios("Closest to trouble", summary.closest.head(SHOWN - len(worst)))
    if lines := list(_where(summary)):
        grid = table("", "")
        grid.columns[0].style, grid.columns[0].no_wrap = "bold", True
        for line in lines:
            grid.add_row(*line)
        yield grid


def _verdicts(summary: Summary) -> Table:
    record, tally = summary.run.record, summary.tally
    grid = table(
        *(("", ">intact", ">outages", "", "") if record.contingencies else ("", ">", "", ""))
    )
    grid.show_header = bool(record.contingencies)
    for verdict, rows in summary.counts.items():
        if not rows and verdict != "ok":
            continue
        this, outage = pl.col("verdict") == verdict, pl.col("outage")
        counts = (
            [count(tally, this, ~outage), count(tally, this, outage)]
            if record.contingencies
            else [rows]
        )
        bar = "█" * round(BAR * rows / summary.rows) or ("▏" if rows else "")
        grid.add_row(
            Text(verdict, STYLES[verdict]),
            *(f"{number:,}" for number in counts),
            Text(bar, STYLES[verdict]),
            _gloss(summary, verdict),
        )
    return grid


def _gloss(summary: Summary, verdict: str) -> str:
    options, tally = summary.run.record.options, summary.tally
    guessed = count(tally, pl.col("verdict") == verdict, pl.col("evidence") == "predicted")
    if guessed:
        return (
            "predicted, not solved"
            if guessed == summary.counts[verdict]
            else f"{guessed:,} only predicted"
        )
    margin = f"{options.intact_margin:g} % more load"
    return {
        "ok": f"even with {margin}" if options.intact_margin and not options.outages else "",
        "tight": f"cannot take {margin}",
        "needs_action": "re-dispatch cures it",
        "infeasible": ", ".join(f"{rows:,} {cause}" for cause, rows in summary.causes.items()),
        "unresolved": "the solver reached no conclusion",
    }[verdict]


def _scenarios(title: str, rows: pl.DataFrame) -> Table:
    grid = _titled(title)
    for row in rows.to_dicts():
        grid.add_row(Text(row_name(row), STYLES[row["verdict"]]), row["reason"])
    return grid


def _outages(summary: Summary, serious: pl.DataFrame) -> Table:
    grid = _titled(f"Worst of {counted(len(serious), 'outage')} with new or worse problems")
    study = summary.run.record
    names = {f"{kind}:{element}": name for kind, element, name in summary.run.names.iter_rows()}
    for row in serious.head(SHOWN).to_dicts():
        verdict = next(v for v in ("infeasible", "needs_action", "tight") if row[v])
        reason = row["reason"]
        if study.scenarios > 1:
            worst = printable(row["worst_scenario"])
            reason = f"In {counted(row['new'], 'scenario')}; worst in {worst}: {reason}"
        name = names.get(row["outage"], printable(row["outage"]))
        grid.add_row(Text(name, STYLES[verdict]), reason)
    return grid


def _titled(title: str) -> Table:
    grid = table("", "")
    grid.title, grid.title_justify, grid.title_style = title, "left", "bold"
    grid.columns[0].max_width, grid.min_width = 24, len(title)
    return grid


def _where(summary: Summary) -> Iterator[tuple[str, str]]:
    """One line a ranking: each element with the number of rows in which it shows."""
    buses, branches = summary.buses, summary.branches
    relief = pl.format("{} MW", pl.col("max_shed_mw").round(1))
    for label, ranking, measure, extent in (
        ("Limits broken", summary.families, "scenarios", None),
        (
            "Overloads",
            branches,
            "violations",
            pl.format("{} %", pl.col("max_loading_pct").round().cast(pl.Int64)),
        ),
        (
            "Bus violations",
            buses,
            "violations",
            pl.format("{} p.u. out", pl.col("max_excess_pu").round(3)),
        ),
        ("Relief helps at", buses, "relieves", pl.when(pl.col("max_shed_mw") > 0).then(relief)),
        ("Congestion", branches, "binding", None),
        ("Price spikes", buses, "price_spikes", None),
    ):
        top = ranking.filter(pl.col(measure) > 0).sort(
            measure, descending=True, maintain_order=True
        )
        top = top.select("name", measure, extent=pl.lit(None) if extent is None else extent)
        if len(top):
            items = [
                f"{name} ×{rows:,}" + (f" to {most}" if most else "")
                for name, rows, most in top.head(SHOWN).iter_rows()
            ]
            yield (
                label,
                ", ".join(items) + (f", {len(top) - SHOWN:,} more" if len(top) > SHOWN else ""),
            )
    if summary.run.record.contingencies:
        losing = summary.contingencies.filter(pl.col("lost_load_mw") > 0)
        top = losing.sort("lost_load_mw", descending=True, maintain_order=True).head(SHOWN)
        items = [
            f"{printable(name)} {mw:,.1f} MW"
            for name, mw in top.select("outage", "lost_load_mw").iter_rows()
        ]
        if items:
            yield (
                "Load cut off by",
                ", ".join(items)
                + (f", {len(losing) - SHOWN:,} more" if len(losing) > SHOWN else ""),
            )
