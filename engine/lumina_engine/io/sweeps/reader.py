"""Reads a sweep from a file: CSV, Excel, Parquet or a MATPOWER change table."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from lumina_engine.io.samples import find_sweep
from lumina_engine.io.sweeps.headings import (
    KEY_ROLES,
    UNIT,
    Heading,
    parse_heading,
    plain,
    unit_name,
)
from lumina_engine.io.sweeps.layouts import read_long, read_wide
from lumina_engine.io.tables.formats import read_sheet
from lumina_engine.io.tables.sheet import MAX_COLUMNS, Sheet, Vocabulary
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import Grouping
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.wording import quoted, some

SWEEP_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".m")

_COLUMNS_HELP = (
    "A sweep has a scenario label or time columns, then any of scale, pd_<bus>, qd_<bus>, "
    "area_<n>, zone_<n>, pmax_<gen> and status_<gen>; or else scenario, bus, pd and qd."
)
_UNIT_CELL = re.compile(rf"[(\[]?(?:({UNIT})|-)[)\]]?")

_heading = lru_cache(maxsize=MAX_COLUMNS)(parse_heading)
_VOCABULARY = Vocabulary(
    knows=lambda text: _heading(text) is not None,
    numeric=lambda text: (heading := _heading(text)) is not None and heading.holds_values,
)


def read_sweep(path: Path | str, network: Network, columns: Grouping | None = None) -> Sweep:
    """`path` may name a bundled sample. `columns` says what bare numbers as headings stand for."""
    path = find_sweep(path)
    if path.suffix.lower() == ".m":
        from lumina_engine.io.sweeps.change_table import read_load_changes

        return read_load_changes(path, network, columns)
    sheet = _without_total_row(_with_units_row_merged(read_sheet(path, _VOCABULARY)))
    headings = _understood(sheet)
    keys = {place: h.role for place, h in headings.items() if h.role in KEY_ROLES}
    values = {place: h for place, h in headings.items() if h.holds_values}
    elements = {h.role: place for place, h in headings.items() if h.names_elements}
    if not values:
        raise sheet.error("No column gives a load.", _COLUMNS_HELP)
    if not (keys and elements):  # in a long table, a name or id beside the scenario is the load's
        keys |= {place: "label" for place, h in headings.items() if h.role == "name"}
        keys = dict(sorted(keys.items()))
    if not keys and not elements:
        keys = {place: "timestamp" for place, h in headings.items() if h.role == "index"}
    grouping = next((by for by in ("bus", "zone", "area") if by in elements), None)
    used = {*keys, *values, *([elements[grouping]] if grouping else [])}
    if unused := [quoted(sheet.headings[p] or f"{p + 1}") for p in headings if p not in used]:
        sheet = replace(sheet, notes=(*sheet.notes, f"Column {some(unused)} is not used."))
    if grouping:
        return read_long(sheet, network, keys, values, elements[grouping], grouping)
    return read_wide(sheet, network, keys, values, columns)


def _understood(sheet: Sheet) -> dict[int, Heading]:
    """A first column with no heading is an index, as pandas writes one."""
    found = [_heading(text) for text in sheet.headings]
    if not sheet.headings[0]:
        found[0] = Heading("index")
    unknown = [place for place, heading in enumerate(found) if heading is None]
    for place in unknown:
        if not sheet.headings[place]:
            sheet.refuse(
                sheet.text(place).is_not_null().to_numpy(),
                place,
                "{cell} has no heading above it.",
                "Name the column, or look for a stray separator or decimal comma in this row.",
            )
    if unknown:
        names = some([quoted(sheet.headings[place]) for place in unknown])
        problem = f"{names} {'are not columns' if unknown[1:] else 'is not a column'} of a sweep."
        raise sheet.error(problem, _COLUMNS_HELP, column=unknown[0])
    return {place: heading for place, heading in enumerate(found) if heading}


def _with_units_row_merged(sheet: Sheet) -> Sheet:
    """Units on a row of their own, below the headings, join the headings."""
    headings, is_units_row = list(sheet.headings), False
    unlabelled = not _VOCABULARY.numeric(headings[0]) and sheet.columns[0][0] in (None, "", "-")
    for place, text in enumerate(sheet.headings):
        heading, cell = _heading(text), sheet.columns[place][0]
        if heading is None or not heading.holds_values or cell is None:
            continue
        if not (unit := _UNIT_CELL.fullmatch(plain(str(cell)))):
            return sheet
        is_units_row |= bool(unit[1]) or unlabelled  # else dashes are data that is missing
        if unit[1] and unit_name(unit[1]) != heading.unit:
            headings[place] = f"{text} ({unit[1]})"
    if not is_units_row or len(sheet) == 1:
        return sheet
    return replace(sheet.keeping(np.arange(len(sheet)) > 0), headings=headings)


def _without_total_row(sheet: Sheet) -> Sheet:
    if not sheet.ends_with_total:
        return sheet
    note = f"Row {sheet.row_numbers[-1]} is a total, not a scenario, and is left out."
    kept = sheet.keeping(np.arange(len(sheet)) < len(sheet) - 1)
    return replace(kept, notes=(*sheet.notes, note))
