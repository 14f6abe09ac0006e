"""Reads a run of format 1 (release 0.1) as today's format. Its files are never rewritten."""

from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from lumina_engine.study import columns
from lumina_engine.study.options import Options

TABLES_OF_FORMAT_1 = ("scenarios", "limits", "relief")


def record_of_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """With the options that say what release 0.1 always did, so that its rows solve as they did."""
    always: dict[str, Any] = {"dispatch": "optimal"}
    if content["options"]["outages"]:
        always |= {"outage_costs": True, "allow_lost_load": None}
    options = Options().to_json() | content["options"] | always
    # A Windows path is split at either slash, so this suits a run from any platform.
    paths = content["case_file"], content["sweep"], options["outages"], options["model"]
    inputs = [PureWindowsPath(path).name for path in paths if path]
    return content | {"options": options, "dispatch": "optimal", "inputs": inputs}


def in_todays_columns(table: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """Verdicts and families are matched by name, and the columns that came later are empty."""
    stored, today = table.collect_schema(), columns.empty(name).schema
    if stored == today:
        return table

    def upgraded(column: str, dtype: pl.DataType) -> pl.Expr:
        if column not in stored:
            return pl.lit("optimal" if column == "dispatch" else None, dtype).alias(column)
        same = stored[column] == dtype
        return pl.col(column) if same else pl.col(column).cast(pl.String).cast(dtype)

    return table.select(upgraded(*one) for one in today.items())
