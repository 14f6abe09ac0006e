"""Exports that other programs read: CSV, Parquet, JSON, and loads as a sweep."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from lumina_engine.export.selection import Selection
from lumina_engine.io.sweeps.storage import sweep_table
from lumina_engine.results.spreadsheet import csv_text
from lumina_engine.study.columns import COLUMNS

JSON_FORMAT = 1
_SHARED = ("scenario", "outage", "verdict", "evidence", "verification", "row")


def in_ascii(table: pl.DataFrame) -> pl.DataFrame:
    """Excel reads a CSV file in the local code page, so our own words keep to ASCII."""
    own = [name for name in ("reason", "name", "limit") if table.schema.get(name) == pl.String]
    return table.with_columns(pl.col(own).str.replace_all("–", "-", literal=True))


def write_csv(selection: Selection, file: BinaryIO) -> None:
    for number, rows in enumerate(selection.pieces()):
        table = in_ascii(selection.scenarios(rows))
        file.write(csv_text(table, header=number == 0).encode())


def write_parquet(selection: Selection, file: BinaryIO) -> None:
    file.write(parquet_bytes(selection.table, {"lumina-app": json.dumps(_about(selection))}))


def parquet_bytes(table: pl.LazyFrame, metadata: dict[str, str] | None = None) -> bytes:
    """In memory first, since polars reports a full disk as a malformed file."""
    table.sink_parquet(content := io.BytesIO(), metadata=metadata)
    return content.getvalue()


def write_pieces(pieces: Iterator[pl.DataFrame], suffix: str, file: BinaryIO) -> None:
    """As CSV or Parquet, with one piece in memory at a time."""
    if suffix == ".csv":
        for number, piece in enumerate(pieces):
            file.write(csv_text(in_ascii(piece), header=number == 0).encode())
        return
    with TemporaryDirectory(dir=Path(file.name).parent, prefix=".") as folder:
        parts = []
        for number, piece in enumerate(pieces):
            parts.append(Path(folder) / f"{number}.parquet")
            piece.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False, low_memory=True).sink_parquet(file)


def write_json(selection: Selection, file: BinaryIO) -> None:
    """Written a piece at a time, with a scenario a line."""
    file.write(json.dumps(_about(selection), indent=1).removesuffix("\n}").encode())
    file.write(b',\n "scenarios": [')
    for number, rows in enumerate(selection.pieces()):
        table = selection.scenarios(rows).with_columns(pl.col("time").dt.to_string("%FT%T"))
        for name in ("violations", "relief", "actions"):
            table = _with_nested(table, name, getattr(selection, name)(rows))
        text = table.write_ndjson().rstrip().replace("\n", ",\n")
        file.write((",\n" if number else "\n").encode() + text.encode())
    file.write(b"\n]}\n")


def scenario_indices(selection: Selection) -> np.ndarray:
    """A scenario counts once, however many of its outages are chosen."""
    return np.unique(selection.rows.to_numpy() // selection.run.record.width)


def loads(selection: Selection) -> pl.DataFrame:
    return sweep_table(selection.run.study.sweep, scenario_indices(selection))


def _with_nested(table: pl.DataFrame, name: str, lines: pl.DataFrame) -> pl.DataFrame:
    own = [column for column in lines.columns if column not in _SHARED]
    nested = lines.group_by("row").agg(pl.struct(own).alias(name))
    table = table.join(nested, on="row", how="left", maintain_order="left")
    return table.with_columns(pl.col(name).fill_null([]))


def _about(selection: Selection) -> dict[str, Any]:
    summary, columns = selection.summary, selection.table.collect_schema()
    return {
        "format": JSON_FORMAT,
        "title": summary.title,
        "headline": summary.headline,
        "complete": summary.complete,
        "verdicts": summary.counts,
        "notes": selection.notes,
        "provenance": selection.provenance(),
        "units": {name: COLUMNS[name].unit for name in columns if COLUMNS[name].unit},
    }
