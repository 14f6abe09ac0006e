"""A hosting or transfer run's ranking, for people and for programs."""

import json
import sys

import polars as pl
from rich.console import Group
from rich.table import Table
from rich.text import Text

from lumina_app.cli.output import DECIMALS
from lumina_app.cli.summary import row_name
from lumina_app.cli.terminal import note, show, stdout, table
from lumina_engine.network import counted, printable
from lumina_engine.planning import CapacityRun, shown_mw
from lumina_engine.results import csv_text
from lumina_engine.verify import tally

SHOWN = 20


def show_capacity(run: CapacityRun) -> None:
    ranking, notes = run.ranking().drop_nulls("firm_mw"), list(run.notes)
    if len(ranking) > SHOWN:
        notes.insert(0, f"The best {SHOWN} of {len(ranking):,}; --format csv lists them all.")
    heading = Group(Text(run.question.title, "bold"), run.record.title, run.headline)
    listing = [_listing(run, ranking.head(SHOWN))] if len(ranking) else []
    show(heading, *listing, Text("\n".join(notes), "dim"))
    saved = f"Took {run.record.seconds:,.1f} s, saved to {run.folder}"
    stdout().print(printable(saved), style="dim", soft_wrap=True)


def write_ranking(run: CapacityRun, format: str) -> None:
    ranking = run.ranking().with_columns(pl.col(pl.Float64).round(DECIMALS))
    if format == "csv":
        sys.stdout.write(csv_text(ranking))
    else:
        sys.stdout.write(json.dumps(ranking.to_dicts(), indent=1) + "\n")
    sys.stdout.flush()
    for text in (run.headline, *run.notes, printable(f"Saved to {run.folder}")):
        note(text)


def show_checks(checked: pl.DataFrame, format: str) -> None:
    lines = checked.select("bus", "name", "firm_mw", "verification", "verification_detail")
    if format == "json":
        sys.stdout.write(json.dumps(lines.to_dicts(), indent=1) + "\n")
        return
    listing = table("", ">firm MW", "pandapower", "")
    doubted = lines.sort(pl.col("verification") == "confirmed", maintain_order=True)
    for _, name, mw, outcome, detail in doubted.head(SHOWN).iter_rows():
        listing.add_row(name, shown_mw(mw), outcome, printable(detail))
    closing = f"{counted(len(lines), 'firm value')} verified: {tally(lines['verification'])}."
    show(*([listing] if len(lines) else []), Text(closing, "bold"))


def _listing(run: CapacityRun, ranking: pl.DataFrame) -> Table:
    """Columns that would say nothing are left out."""
    lines, several = ranking.to_dicts(), run.record.scenarios > 1
    columns = {"": list(ranking["name"]), ">firm MW": list(map(shown_mw, ranking["firm_mw"]))}
    if several:
        columns[">99 %"] = list(map(shown_mw, ranking["p99_mw"]))
    if several and len(ranking) == 1:
        columns[">median"] = list(map(shown_mw, ranking["median_mw"]))
    if size := run.question.size:
        columns[f">h under {size:g}"] = [f"{h:,.0f}" for h in ranking["curtailed_hours"]]
        columns[">MWh"] = [f"{mwh:,.0f}" for mwh in ranking["curtailed_mwh"]]
    columns["set by"] = list(ranking["limit"])
    if several or run.record.contingencies:
        columns["in"] = [row_name(one) if several else one["outage"] or "intact" for one in lines]
    if ranking["unresolved"].sum():
        columns[">unresolved"] = [f"{rows:,}" for rows in ranking["unresolved"]]
    listing = table(*columns)
    for cells in zip(*columns.values(), strict=True):
        listing.add_row(*map(printable, cells))
    return listing
