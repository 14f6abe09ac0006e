"""A run's rows on stdout, a span at a time so that memory does not grow with the run."""

import sys

import polars as pl

from lumina_app.cli.terminal import note
from lumina_engine.network import printable
from lumina_engine.results import Run, csv_text, summarise

DECIMALS = 6  # the solver's tolerance; the run's own tables keep every digit


def write_rows(run: Run, format: str) -> None:
    opening = "["
    for number, span in enumerate(run.spans("scenarios")):
        table = span.with_columns(pl.col(pl.Float64).round(DECIMALS)).collect()
        if format == "csv":
            sys.stdout.write(csv_text(table, header=number == 0))
        elif len(table):
            sys.stdout.write(opening + "\n" + table.write_ndjson().rstrip().replace("\n", ",\n"))
            opening = ","
    if format == "json":
        sys.stdout.write("\n]\n")
    sys.stdout.flush()
    summary = summarise(run)
    for text in (summary.headline, *summary.notes, printable(f"Saved to {run.folder}")):
        note(text)
