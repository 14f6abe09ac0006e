"""A run's rows on stdout, a span at a time so that memory does not grow with the run."""

import sys

from lumina_engine.screening.run import Run
from lumina_engine.screening.spreadsheet import csv_text


def write_rows(run: Run, format: str) -> None:
    opening = "["
    for number, span in enumerate(run.spans("scenarios")):
        table = span.collect()
        if format == "csv":
            sys.stdout.write(csv_text(table, header=number == 0))
        elif len(table):
            sys.stdout.write(opening + "\n" + table.write_ndjson().rstrip().replace("\n", ",\n"))
            opening = ","
    if format == "json":
        sys.stdout.write("\n]\n")
    sys.stdout.flush()
