"""A line for each row and element, with its dispatch, flow, voltage or price.

Runs store findings and not operating points, so the rows are solved again, a batch at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Floats
from lumina_engine.export.selection import Selection
from lumina_engine.network.physics import (
    branch_flows,
    branch_ratings,
    in_service,
    monitored_flows,
    output_limits,
)
from lumina_engine.network.state import Point
from lumina_engine.study.batch_solver import Solved

_PIECE_LINES = 400_000


class _Values(NamedTuple):
    """[row, element] arrays, and which of those cells have a line."""

    kind: str
    shown: Bools
    columns: dict[str, np.ndarray]


def in_pieces(selection: Selection, table: str) -> Iterator[pl.DataFrame]:
    """In the selection's order, and of bounded size."""
    run, rows = selection.run, selection.rows
    size = max(_PIECE_LINES // elements_of(selection, table), 8)
    for start in range(0, len(rows), size):
        selection.report(start)
        piece = rows.slice(start, size)
        lines = pl.concat(_lines(solved, table, run.names) for solved in run.solve(piece))
        labels = run.scenarios(piece).select("row", "scenario", "outage", "time")
        labels = piece.to_frame().join(labels, on="row", maintain_order="left")
        lines = labels.join(lines, on="row", maintain_order="left_right")
        yield lines.select(pl.exclude("row"), "row")


def elements_of(selection: Selection, table: str) -> int:
    network = selection.run.network
    counts = {"dispatch": len(network.gens), "flows": len(network.branches)}
    return counts.get(table, len(network.buses)) or 1


def _lines(solved: Solved, table: str, names: pl.DataFrame) -> pl.DataFrame:
    kind, shown, columns = _TABLES[table](solved, solved.operating_point)
    shape = len(solved.rows), shown.shape[1]
    row, element = np.nonzero(np.broadcast_to(shown, shape))
    own = names.filter(kind=kind)[element]
    points = {"optimum": solved.proof.optimum.point}
    if table != "prices":
        points = {
            "power_flow": solved.proof.before.point,
            **points,
            "load_shed": solved.proof.after_relief,
        }
    states = pl.Series(
        np.select([np.isfinite(p.vm[:, 0]) for p in points.values()], list(points), "")
    )
    return pl.DataFrame(
        {
            "row": solved.rows[row],
            "verdict": solved.tables.scenarios["verdict"].gather(row),  # never a predicted one
            kind: own["element"],
            "name": own["name"],
            **{
                name: np.broadcast_to(cells, shape)[row, element] for name, cells in columns.items()
            },
            "state": states.replace("", None).gather(row),
        },
        nan_to_null=True,
    )


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _dispatch(solved: Solved, point: Point) -> _Values:
    network, conditions = solved.network, solved.conditions
    gens, (least, most) = network.gens, output_limits(network, conditions)
    columns = {
        "bus": network.buses.number[gens.bus],
        "pg_mw": point.pg,
        "qg_mvar": point.qg,
        "min_mw": _finite(least),
        "available_mw": _finite(most),
        "curtailed_mw": np.where(solved.study.sweep.has_availability, most - point.pg, np.nan).clip(
            0
        ),
        "corrected_mw": solved.proof.corrected.pg,
    }
    return _Values("gen", in_service(network, conditions).gens, columns)


def _flows(solved: Solved, point: Point) -> _Values:
    network, conditions = solved.network, solved.conditions
    at_from, at_to = branch_flows(network, conditions, point)
    rating = _finite(branch_ratings(network, conditions))
    columns = {
        "from_bus": network.buses.number[network.branches.from_bus],
        "to_bus": network.buses.number[network.branches.to_bus],
        "from_mw": at_from.real,
        "from_mvar": at_from.imag,
        "to_mw": at_to.real,
        "to_mvar": at_to.imag,
        "loss_mw": (at_from + at_to).real,
        "rating_mva": rating,
        "loading_pct": 100 * monitored_flows(network, conditions, point) / rating,
    }
    return _Values("branch", in_service(network, conditions).branches, columns)


def _live_buses(solved: Solved) -> Bools:
    return in_service(solved.network, solved.conditions).buses & ~solved.network.is_star


def _voltages(solved: Solved, point: Point) -> _Values:
    base_kv = solved.network.buses.base_kv
    is_shed = np.isnan(solved.proof.before.point.vm[:, :1])  # else the power flow serves it all
    columns = {
        "vm_pu": point.vm,
        "va_deg": point.va,
        "kv": point.vm * np.where(base_kv > 0, base_kv, np.nan),
        "load_mw": np.where(is_shed, solved.relieved.pd, solved.conditions.pd),
        "load_mvar": np.where(is_shed, solved.relieved.qd, solved.conditions.qd),
    }
    return _Values("bus", _live_buses(solved), columns)


def _prices(solved: Solved, _: Point) -> _Values:
    columns = {"price": solved.proof.optimum.price, "load_mw": solved.conditions.pd}
    return _Values("bus", _live_buses(solved), columns)


_TABLES = {"dispatch": _dispatch, "flows": _flows, "voltages": _voltages, "prices": _prices}
