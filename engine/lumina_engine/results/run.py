"""A stored run, complete or not: its tables, and its rows solved again on demand."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.network.model import Network
from lumina_engine.results import folder, migration
from lumina_engine.results.record import FILE_NAME, Record
from lumina_engine.study import columns
from lumina_engine.study.batch_solver import batch_solver_of
from lumina_engine.study.definition import Study
from lumina_engine.study.solved import Solved

Rows = Sequence[int] | Ints | pl.Series | None

_SPAN_ROWS = 100_000


class Run:
    """The chunks that were stored when it was opened. Tables are read when asked for."""

    def __init__(self, path: str | Path, *, under_way: bool = False) -> None:
        """If a screening is `under_way`, partial chunks are left out: it replaces their files."""
        self.folder = expanded(path)
        self.record = Record.read(self.folder)
        marked_before = folder.partial_chunks(self.folder)  # a mark may come or go meanwhile
        self.chunks = folder.stored_chunks(self.folder)
        marked = marked_before | folder.partial_chunks(self.folder)
        if under_way:
            self.chunks = [chunk for chunk in self.chunks if chunk not in marked]
        self.partial_chunks = marked.intersection(self.chunks)
        self.awaited: pl.DataFrame | None = None  # as the screening's last update gave it
        self._readable: set[Path] = set()

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def __len__(self) -> int:
        whole = set(self.chunks) - self.partial_chunks
        return sum(len(self.record.rows_of(chunk)) for chunk in whole) + len(self._partial_rows)

    @property
    def complete(self) -> bool:
        return not self.partial_chunks and len(self) == self.record.rows

    @cached_property
    def study(self) -> Study:
        return folder.open_inputs(self.folder, self.record)

    @property
    def network(self) -> Network:
        return self.study.network

    @cached_property
    def names(self) -> pl.DataFrame:
        """The `kind`, `element` and `name` of each bus, branch and generator."""
        if not self.chunks and self.awaited is None:
            return pl.DataFrame(
                schema={n: columns.COLUMNS[n].dtype for n in ("kind", "element", "name")}
            )
        return self._scan_files([self.folder / folder.ELEMENTS]).collect()

    @cached_property
    def outage_names(self) -> pl.DataFrame:
        """Each `outage` with its `outage_name`, which says what goes out."""
        contingencies = folder.stored_contingencies(self.folder) if self.chunks else ()
        branches, gens = (
            self.names.filter(kind=kind)["name"].to_list() for kind in ("branch", "gen")
        )
        words = [one.in_words(branches, gens) for one in contingencies]
        table = {"outage": [one.name for one in contingencies], "outage_name": words}
        return pl.DataFrame(table, dict.fromkeys(table, pl.String))

    def scan(self, rows: Rows = None) -> pl.LazyFrame:
        """One line a row, in input order, with what verification has been saved."""
        return self._table("scenarios", rows).join(
            self.verification().lazy(), on="row", how="left", maintain_order="left"
        )

    def scenarios(self, rows: Rows = None) -> pl.DataFrame:
        return self.scan(rows).collect()

    def flagged(self) -> pl.DataFrame:
        return self.scan().filter(pl.col("verdict") != "ok").collect()

    def count_flagged(self) -> int:
        return int(
            self._table("scenarios").select((pl.col("verdict") != "ok").sum()).collect().item()
        )

    def limits(self, rows: Rows = None, stages: Iterable[str] | None = None) -> pl.DataFrame:
        """Limits that break, end the headroom, force relief or bind."""
        table = self._table("limits", rows)
        if stages is not None:
            table = table.filter(pl.col("stage").is_in(list(stages)))
        table = table.with_columns(unit=columns.unit_of_family())
        return self._labelled(table, rows, self.names, ["kind", "element"])

    def violations(self, rows: Rows = None) -> pl.DataFrame:
        return self.limits(rows, columns.BROKEN)

    def binding(self, rows: Rows = None) -> pl.DataFrame:
        return self.limits(rows, ["binding"])

    def relief(self, rows: Rows = None) -> pl.DataFrame:
        buses = self.names.filter(pl.col("kind") == "bus").select("name", bus="element")
        return self._labelled(self._table("relief", rows), rows, buses, ["bus"])

    def actions(self, rows: Rows = None) -> pl.DataFrame:
        """What each row's least corrective action changes."""
        return self._labelled(self._table("actions", rows), rows, self.names, ["kind", "element"])

    def find(self, scenario: str, outage: str | None = None) -> list[int]:
        """The rows of a scenario's label, or of an outage, or the one row of `label/outage`."""
        label, taken = pl.col("scenario"), pl.col("outage")
        match = (label == scenario) | (pl.format("{}/{}", label, taken) == scenario)
        if outage is not None:
            match &= taken == outage
        table = self._table("scenarios")
        for which in (match, (taken == scenario) & (outage is None)):
            if rows := table.filter(which).select("row").collect()["row"].to_list():
                return rows
        names = pl.concat_str(label, taken, separator="/", ignore_nulls=True)
        first = " and ".join(map(repr, table.head(2).select(names).collect().to_series()))
        raise InputError(
            f"The run has no scenario {scenario!r}" + (f" with {outage!r}." if outage else "."),
            f"It starts with {first}." if first else "It has no results yet.",
            self.folder,
        )

    def held(self, rows: Iterable[int]) -> list[int]:
        """Refuses a row that the run lacks, which a table would silently leave out."""
        wanted, stored = list(rows), set(self.chunks) - self.partial_chunks
        for row in wanted:
            is_whole = 0 <= row < self.record.rows and row // self.record.chunk_rows in stored
            if not is_whole and row not in self._partial_rows:
                remedy = "Use numbers from its `row` column."
                raise InputError(f"The run has no row {row:,}.", remedy, self.folder)
        return wanted

    def spans(self, table: str) -> Iterator[pl.LazyFrame]:
        """A stored table in pieces of bounded size, each of whole scenarios; at least one."""
        record = self.record
        step = max(_SPAN_ROWS // record.width, 1) * record.width
        end = record.rows_of(self.chunks[-1]).stop if self.chunks else 1
        for start in range(0, end, step):
            touched = range(start // record.chunk_rows, (start + step - 1) // record.chunk_rows + 1)
            inside = pl.col("row").is_between(start, start + step, closed="left")
            yield self._chunks(table, touched).filter(inside)

    def audits(self) -> list[dict[str, Any]]:
        files = (folder.chunk_file(self.folder, "audits", chunk) for chunk in self.chunks)
        return [folder.read_part(file, json.loads) for file in files if file.exists()]

    def verification(self) -> pl.DataFrame:
        path = self.folder / folder.VERIFICATION
        if not path.exists():
            return pl.DataFrame(schema=columns.schema(columns.VERIFICATION))
        if not folder.is_sound(path):
            raise InputError("This file is damaged.", "Delete it, and verify again.", path)
        return pl.read_parquet(path.read_bytes())

    def save_verification(self, outcomes: pl.DataFrame) -> None:
        """Adds these outcomes, in place of any that their rows had."""
        outcomes = outcomes.select(*columns.VERIFICATION).cast(columns.schema(columns.VERIFICATION))
        with FileLock(self.folder / ".verification.lock"):
            merged = pl.concat([self.verification(), outcomes]).unique("row", keep="last")
            folder.save_table(self.folder / folder.VERIFICATION, merged.sort("row"))

    def solve(self, rows: Iterable[int]) -> Iterator[Solved]:
        """The rows' operating points, just as screening found them, in ascending batches."""
        wanted, batch_solver = np.unique(np.fromiter(rows, np.int64)), batch_solver_of(self.study)
        outage = self.study.is_outage(wanted)
        for group, after_outage in ((wanted[~outage], False), (wanted[outage], True)):
            for start in range(0, len(group), size := batch_solver.batch_rows()):
                batch = group[start : start + size]
                yield batch_solver.solve(
                    batch, batch_solver.baseline_for(batch) if after_outage else None
                )

    def solve_one(self, row: int) -> Solved:
        return next(self.solve([row]))

    @cached_property
    def _partial_rows(self) -> set[int]:
        if not self.partial_chunks:
            return set()
        return set(self._chunks("scenarios", self.partial_chunks).select("row").collect()["row"])

    def _labelled(
        self, table: pl.LazyFrame, rows: Rows, names: pl.DataFrame, keys: list[str]
    ) -> pl.DataFrame:
        labels = self._table("scenarios", rows).select("row", "scenario", "outage")
        return (
            table.join(labels, on="row", how="left", maintain_order="left")
            .join(names.lazy(), on=keys, how="left", maintain_order="left")
            .select("scenario", "outage", "name", pl.exclude("scenario", "outage", "name"))
            .collect()
        )

    def _table(self, table: str, rows: Rows = None) -> pl.LazyFrame:
        if rows is None:
            return self._chunks(table, self.chunks)
        wanted = pl.Series(rows, dtype=pl.Int64)
        touched = (wanted // self.record.chunk_rows).unique()
        return self._chunks(table, touched).filter(pl.col("row").is_in(wanted.implode()))

    def _chunks(self, table: str, chunks: Iterable[int]) -> pl.LazyFrame:
        kept = self.record.format > 1 or table in migration.TABLES_OF_FORMAT_1
        if kept and (stored := sorted(set(chunks).intersection(self.chunks))):
            found = self._scan_files([folder.chunk_file(self.folder, table, c) for c in stored])
            return migration.in_todays_columns(found, table)
        return columns.empty(table).lazy()

    def _scan_files(self, files: list[Path]) -> pl.LazyFrame:
        for file in set(files) - self._readable:
            if not folder.is_sound(file):
                raise folder.damaged(file)
            self._readable.add(file)
        return pl.scan_parquet([file.absolute() for file in files], glob=False)


def recent_runs(limit: int = 20) -> list[Run]:
    """The latest first. Folders that are gone or cannot be read are left out."""
    dated = []
    for path in folder.known_folders():
        with suppress(OSError):
            dated.append(((path / FILE_NAME).stat().st_mtime, path))
    runs: list[Run] = []
    for _, path in sorted(dated, reverse=True):
        if len(runs) < limit:
            with suppress(InputError):
                runs.append(Run(path))
    return runs
