"""`lumina-app compare`: what changed between two runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.terminal import stdout, table

if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

    from lumina_engine.screening.compare import Comparison

SHOWN = 5


def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The run before the change.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The run after it.")],
    csv: Annotated[
        bool, typer.Option("--csv", help="Print every row whose verdict changed.")
    ] = False,
) -> None:
    """Show what became flagged, what was cured and which elements moved."""
    from lumina_engine.grid.labels import printable
    from lumina_engine.screening.compare import compare as compare_runs
    from lumina_engine.screening.run import Run
    from lumina_engine.screening.spreadsheet import csv_text

    first, second = Run(before), Run(after)
    comparison = compare_runs(first, second)
    if csv:
        typer.echo(csv_text(comparison.changed), nl=False)
        return
    console = stdout()
    for side, run in (("Before", first), ("After ", second)):
        title = f"{side}  {run.record.case} · {run.record.sweep} · {run.folder}"
        console.print(printable(title), style="bold", soft_wrap=True)
    _totals(console, comparison)
    for effect, title, side in (
        ("flagged", "Newly flagged", "after"),
        ("cured", "Cured; the reason was", "before"),
        ("changed", "Flagged differently", "after"),
    ):
        _rows(console, title, comparison.changed.filter(effect=effect), side)
    if len(comparison.elements):
        moved = table("Elements that moved", "", ">before", ">after")
        for name, finding, was, now in comparison.elements.head(2 * SHOWN).iter_rows():
            moved.add_row(name, finding, f"{was:,}", f"{now:,}")
        console.print("", moved, sep="")
    for note in comparison.notes:
        console.print(note, style="yellow")


def _totals(console: "Console", comparison: "Comparison") -> None:
    totals = table(f"{comparison.matched:,} in both", ">before", ">after", ">change")
    lines = [(*line, 0) for line in comparison.verdicts.iter_rows()]
    if comparison.cost:
        lines.append(("mean cost, $/h", *comparison.cost, 2))
    if any(comparison.shed_mw):
        lines.append(("load shed, summed MW", *comparison.shed_mw, 1))
    for label, was, now, places in lines:
        change = f"{now - was:+,.{places}f}" if round(now - was, places) else ""
        totals.add_row(label, f"{was:,.{places}f}", f"{now:,.{places}f}", change)
    flagged, cured = len(comparison.newly_flagged), len(comparison.cured)
    console.print(f"{flagged:,} newly flagged, {cured:,} cured.\n")
    console.print(totals)


def _rows(console: "Console", title: str, rows: "pl.DataFrame", side: str) -> None:
    from lumina_app.cli.summary import row_name

    if rows.is_empty():
        return
    listing = table("", "", "")
    for row in rows.sort(f"verdict_{side}", descending=True, maintain_order=True)[
        :SHOWN
    ].to_dicts():
        was, now = (
            row[f"verdict_{end}"] + ("?" if row[f"evidence_{end}"] == "predicted" else "")
            for end in ("before", "after")
        )
        listing.add_row(row_name(row), f"{was} → {now}", row[f"reason_{side}"])
    more = f" ({SHOWN} of {len(rows):,}; --csv lists all)" if len(rows) > SHOWN else ""
    console.print(f"\n{title}{more}", style="bold")
    console.print(listing)
