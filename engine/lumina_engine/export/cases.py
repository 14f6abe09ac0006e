"""One runnable MATPOWER case a row, with its loads, outage, limits and solution."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lumina_engine.export.selection import Selection
from lumina_engine.io.cases.matpower.snapshot import snapshot
from lumina_engine.io.cases.matpower.writer import case_text, function_name
from lumina_engine.network.islands import islands, slack_buses
from lumina_engine.network.model import BusKind, Network
from lumina_engine.network.state import Conditions
from lumina_engine.results.spreadsheet import csv_text
from lumina_engine.study.solved import Solved

INDEX = "index.csv"
_INDEXED = ("file", "scenario", "outage", "verdict", "evidence", "verification", "cost", "reason")


def write_cases(selection: Selection, folder: Path) -> None:
    index = []
    for line, solved, place in _solved_rows(selection):
        name = _file_stem(line, len(str(selection.run.record.rows)))
        (folder / f"{name}.m").write_bytes(_text(selection, name, line, solved, place).encode())
        index.append(line | {"file": f"{name}.m"})
        selection.report(len(index))
    table = pl.DataFrame(sorted(index, key=lambda line: line["row"]), infer_schema_length=None)
    (folder / INDEX).write_bytes(csv_text(table.select(_INDEXED)).encode())


def one_case(selection: Selection, name: str) -> str:
    return _text(selection, name, *next(_solved_rows(selection)))


def earlier_export(folder: Path) -> list[Path]:
    """The index that an earlier export left in this folder, and the cases that it lists."""
    try:
        index = pl.read_csv((folder / INDEX).read_bytes(), infer_schema=False)
    except (OSError, pl.exceptions.PolarsError):
        return []
    if tuple(index.columns) != _INDEXED:
        return []
    listed = set(index["file"])
    return [folder / INDEX, *(file for file in folder.glob("*.m") if file.name in listed)]


def _solved_rows(selection: Selection) -> Iterator[tuple[dict[str, Any], Solved, int]]:
    """Each row as it is solved now, so that even a predicted one holds a real solution."""
    run = selection.run
    for solved in run.solve(selection.rows):
        saved = run.scan(solved.rows).select("verification", "verification_detail").collect()
        for place, line in enumerate(solved.tables.scenarios.hstack(saved).to_dicts()):
            yield line, solved, place


def _file_stem(line: dict[str, Any], digits: int) -> str:
    """The row's number keeps names apart, whatever becomes of the labels and their case."""
    number = f"s{line['row'] + 1:0{digits}}"
    stem = function_name(f"{number} {line['scenario']}")[:40]
    return function_name(f"{stem} {line['outage'] or ''}")


def _text(selection: Selection, name: str, line: dict[str, Any], solved: Solved, place: int) -> str:
    assessment = solved.proof
    wants_optimum = solved.baseline is not None and solved.study.options.outage_costs
    if assessment.before.solved[place] and not wants_optimum:
        point, holds = assessment.before.point, "those of the power flow, before any action"
    elif assessment.optimum.solved[place]:
        point, holds = assessment.optimum.point, "the least-cost dispatch"
        if line["cost"] is not None:
            holds += f", at {line['cost']:.4f} $/h"
    elif solved.intact is not None and np.isfinite(solved.intact.vm[place]).all():
        point, holds = (
            solved.intact,
            "those from before the outage: there is no power flow from them",
        )
    elif np.isfinite(assessment.stressed.vm[place]).all():
        point, holds = assessment.stressed, "the point that serves all the load, and breaks limits"
    else:
        point, holds = None, "the case's own values: there is no solution"
    verification = " ".join(filter(None, (line["verification"], line["verification_detail"])))
    paragraphs = [
        selection.summary.title,
        f"Scenario: {line['scenario']}" + (f", outage: {line['outage']}" if line["outage"] else ""),
        f"Verdict: {line['verdict']} ({line['evidence']}). {line['reason']}",
        f"Verification: {verification.replace(' ', '. ', 1) or 'none'}",
        f"Voltages and outputs are {holds}. RATE_A is the rating that the row is judged by.",
        *_actions(solved, line["row"]),
        *_relief(solved, line["row"]),
        *selection.summary.notes,
    ]
    comments = [part for text in paragraphs for part in textwrap.wrap(text, 96)]
    case = snapshot(solved.network, solved.conditions, point, place)
    return case_text(_with_running_references(case), name, comments)


def _with_running_references(case: Network) -> Network:
    """`runpf` fails on a reference bus with no unit running, so the slack bus takes its place."""
    kind, island = case.buses.kind.copy(), islands(case)
    for slack in np.flatnonzero(slack_buses(case, Conditions.of(case))[0]):
        kind[(kind == BusKind.REFERENCE) & (island == island[slack])] = BusKind.GENERATOR
        kind[slack] = BusKind.REFERENCE
    return replace(case, buses=replace(case.buses, kind=kind))


def _actions(solved: Solved, row: int) -> Iterator[str]:
    for at in solved.tables.actions.filter(row=row).iter_rows(named=True):
        what = f"{at['control']} of {at['kind']} {at['element']} at bus {at['bus']}"
        yield f"Action, not applied: {what} from {at['before']:z.6f} to {at['after']:z.6f}."


def _relief(solved: Solved, row: int) -> Iterator[str]:
    for at in solved.tables.relief.filter(row=row).iter_rows(named=True):
        pd, qd = at["spill_mw"] - at["shed_mw"], -at["shed_mvar"] - at["added_mvar"]
        yield f"Relief, not applied: at bus {at['bus']}, PD {pd:+z.6f} MW and QD {qd:+z.6f} MVAr."
