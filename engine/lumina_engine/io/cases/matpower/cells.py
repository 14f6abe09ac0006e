"""What must hold of MATPOWER's tables before they can be typed as a network."""

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.io.cases.matpower.columns import (
    BRANCH,
    BUS,
    BUS_REFERENCES,
    DC_LINE,
    GEN,
    RATINGS,
)
from lumina_engine.io.cases.validation import CaseErrors, is_usable

Table = dict[str, Floats]

_LARGEST_NUMBER = 2**53


def check_cells(errors: CaseErrors, tables: dict[str, Table]) -> None:
    numbers = tables[BUS.table]["number"]
    for layout in (BUS, GEN, BRANCH, DC_LINE):
        who = "the bus in row {row}" if layout is BUS else f"{layout.element} {{row}}"
        for name, column in tables[layout.table].items():
            has = f"{who} has {layout.heading(name)} = {{0}}"
            allowed = is_usable(name, column)
            errors.add(layout.table, ~allowed, f"{has}.", "Give it a finite value.", column)
            if rule := _rule(name, column, numbers):
                errors.add(layout.table, allowed & ~rule[0], has + rule[1], rule[2], column)
    _, first, which = np.unique(numbers, return_index=True, return_inverse=True)
    errors.add(
        BUS.table,
        (first[which] != np.arange(len(numbers))) & np.isfinite(numbers),
        "bus {0} is in both row {1} and row {row}.",
        "Give each bus its own number.",
        numbers,
        first[which] + 1,
    )


def _rule(name: str, column: Floats, numbers: Floats) -> tuple[Bools, str, str] | None:
    """Where a column's own rule holds, how the problem's sentence ends, and the remedy."""
    if name in BUS_REFERENCES:
        return (
            np.isin(column, numbers),
            ", which is not in the bus table.",
            "Add or correct the bus.",
        )
    if name in RATINGS:
        return column >= 0, ".", "A rating is positive, or 0 for no limit."
    if name == "kind":
        return (
            np.isin(column, (1, 2, 3, 4)),
            ".",
            "Use 1 (PQ), 2 (PV), 3 (reference) or 4 (isolated).",
        )
    if name not in ("number", "area", "zone"):
        return None
    whole = (column == np.trunc(column)) & (np.abs(column) < _LARGEST_NUMBER)
    if name == "number":
        return whole & (column >= 1), ".", "Number buses with whole numbers from 1."
    return whole, ".", "Number areas and zones with whole numbers."
