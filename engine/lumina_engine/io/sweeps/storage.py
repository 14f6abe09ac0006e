"""Sweeps written out again: exactly, into a run's folder, or as a table for the user."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats, Ints
from lumina_engine.atomic import replacing
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import Ramp, RandomLoads
from lumina_engine.scenarios.sweep import Source, Sweep
from lumina_engine.scenarios.table import Column, Dense, Sparse, Table, natural_unit

# Format 1 lacks these columns. A sweep without them is still stored in that format.
_SINCE_FORMAT_2 = {"add", "pmin", "pg", "vg", "branch", "rating"}
_RECORD, _CELLS, _SCENARIOS = "sweep.json", "sweep-cells.parquet", "sweep-scenarios.parquet"


def save_sweep(sweep: Sweep, folder: Path) -> None:
    """The record goes last, so a folder that has one has the whole sweep."""
    scenarios = {}
    if sweep.names is not None:
        scenarios["name"] = pl.Series(sweep.names, dtype=pl.String)
    if sweep.times is not None:
        scenarios["time"] = pl.Series(sweep.times.astype("M8[ms]"))
    tables = {_CELLS: pl.DataFrame(sweep.source.arrays()), _SCENARIOS: pl.DataFrame(scenarios)}
    tables = {name: table for name, table in tables.items() if table.width}
    for name, table in tables.items():
        with replacing(folder / name) as draft:
            table.write_parquet(draft, compression="lz4", statistics=False)
    columns = sweep.source.columns if isinstance(sweep.source, Table) else ()
    record = {
        "format_version": 2 if _SINCE_FORMAT_2 & {column.role for column in columns} else 1,
        "name": sweep.name,
        "kind": type(sweep.source).__name__,
        "settings": sweep.source.settings(),
        "tables": list(tables),
        "hours_per_row": sweep.hours_per_row,
        "notes": sweep.notes,
        "digest": sweep.digest,
    }
    with replacing(folder / _RECORD) as draft:
        draft.write_text(json.dumps(record), encoding="utf-8")


def open_sweep(folder: Path, network: Network) -> Sweep:
    damaged = InputError("The sweep stored in this run is damaged.", "Screen it again.", folder)
    try:
        record = json.loads((folder / _RECORD).read_text(encoding="utf-8"))
        if record["format_version"] not in (1, 2):
            problem = "This run's sweep was stored by another version of lumina-app."
            raise InputError(problem, "Upgrade lumina-app, or screen it again.", folder)
        cells, scenarios = (
            pl.read_parquet(folder / name, glob=False)
            if name in record["tables"]
            else pl.DataFrame()
            for name in (_CELLS, _SCENARIOS)
        )
        source = _source(network, record["kind"], record["settings"], cells)
        sweep = Sweep(
            source.equipped(network) if isinstance(source, Table) else network,
            source,
            record["name"],
            tuple(scenarios["name"].to_list()) if "name" in scenarios else None,
            scenarios["time"].to_numpy().astype("M8[s]") if "time" in scenarios else None,
            record["hours_per_row"],
            tuple(record["notes"]),
        )
        if sweep.digest != record["digest"]:
            raise damaged
    except (OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        raise damaged from error
    return sweep


def sweep_table(sweep: Sweep, rows: Ints) -> pl.DataFrame:
    """These rows in the wide layout. Read again, they give exactly the same conditions."""
    rows = np.asarray(rows, dtype=np.int64)
    source = sweep.source
    if isinstance(source, Table) and not any(column.keeps_q for column in source.columns):
        values = dict(zip(source.columns, source.cells.block(rows).T, strict=True))
    elif isinstance(source, Ramp):
        values = {Column("scale"): source.factors(rows)}
    else:
        values = _by_element(sweep, rows)
    # With the units stated, the reader does not question even a very light or heavy selection.
    named = {
        f"{column.name} ({unit})" if (unit := natural_unit(column.role)) else column.name: cells
        for column, cells in values.items()
    }
    return pl.DataFrame({"scenario": pl.Series(sweep.labels(rows), dtype=pl.String), **named})


def _by_element(sweep: Sweep, rows: Ints) -> dict[Column, Floats]:
    buses, gens = sweep.network.buses, sweep.network.gens
    conditions = sweep.conditions(rows)
    loaded = (buses.pd != 0) | (buses.qd != 0)
    loaded |= conditions.pd.any(axis=0) | conditions.qd.any(axis=0)
    values = {
        Column(role, int(buses.number[bus])): loads[:, bus]
        for role, loads in (("pd", conditions.pd), ("qd", conditions.qd))
        for bus in np.flatnonzero(loaded)
    }
    for role, given, in_case in (
        ("pmax", conditions.pmax, gens.pmax),
        ("status", conditions.gen_on, sweep.network.gen_on),
    ):
        if given is not None:
            for gen in np.flatnonzero((given != in_case).any(axis=0)).tolist():
                values[Column(role, gen + 1)] = given[:, gen].astype(np.float64)
    return values


def _source(network: Network, kind: str, settings: dict[str, Any], cells: pl.DataFrame) -> Source:
    if kind != Table.__name__:
        return {Ramp.__name__: Ramp, RandomLoads.__name__: RandomLoads}[kind](**settings)
    columns = [Column(*fields) for fields in settings["columns"]]
    arrays = {series.name: series.to_numpy() for series in cells}
    if settings["defaults"] is None:
        return Table(network, columns, Dense(arrays["value"].reshape(-1, len(columns))))
    return Table(network, columns, Sparse(np.array(settings["defaults"]), **arrays))
