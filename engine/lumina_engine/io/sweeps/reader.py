"""Reads a sweep from files: CSV, Excel, Parquet or a MATPOWER change table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.io.samples import find_sweep
from lumina_engine.io.sweeps import reshaping
from lumina_engine.io.sweeps.assignment import Assignment, assign
from lumina_engine.io.sweeps.column_map import ColumnMap, MapEntries
from lumina_engine.io.sweeps.headings import (
    ELEMENTS,
    KEY_ROLES,
    TIME_ROLES,
    Heading,
    plain,
    whole_number,
)
from lumina_engine.io.sweeps.joining import joined
from lumina_engine.io.sweeps.long_layout import read_long
from lumina_engine.io.sweeps.meanings import Meanings
from lumina_engine.io.sweeps.names import Names
from lumina_engine.io.sweeps.readings import Reading, as_sweep
from lumina_engine.io.sweeps.wide_layout import read_wide
from lumina_engine.io.tables.formats import read_sheet
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.network.model import Network
from lumina_engine.scenarios.period import Period, within_period
from lumina_engine.scenarios.sampling import Grouping
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.wording import quoted, some

SWEEP_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".m")

SweepFiles = Path | str | Sequence[Path | str]


def read_sweep(
    path: SweepFiles,
    network: Network,
    columns: Grouping | None = None,
    column_map: MapEntries | None = None,
    period: str | None = None,
) -> Sweep:
    """`path` is a file, a bundled sample, or several to join.

    `columns` says what bare numbers as headings stand for, and `column_map` what any column does.
    `period` keeps a part of a time series, such as `2030-07-21..2030-07-27`.
    """
    paths = [find_sweep(one) for one in ([path] if isinstance(path, Path | str) else path)]
    mapping, names = ColumnMap(column_map), Names(network)
    kept = None if period is None else Period.parse(period)
    if not paths:
        raise InputError("No file of loads is given.", "Name at least one.")
    if tables := [one for one in paths if one.suffix.lower() == ".m"]:
        from lumina_engine.io.sweeps.change_table import read_load_changes

        if paths[1:] or mapping:
            problem = "A change table has no columns to join or to map."
            raise InputError(problem, "Give it alone to --loads.", tables[0])
        sweep = read_load_changes(tables[0], network, columns)
    else:
        readings = [_read(p, network, Meanings(names, mapping, p.name), columns) for p in paths]
        mapping.refuse_unused()
        sweep = as_sweep(joined(readings, kept), network)
    sweep = replace(sweep, files=(*paths, *mapping.files))
    return within_period(sweep, network, kept) if kept else sweep


def _read(path: Path, network: Network, meanings: Meanings, numbered: Grouping | None) -> Reading:
    sheet = reshaping.with_headings(read_sheet(path, meanings.vocabulary))
    sheet = reshaping.without_total_row(reshaping.without_footnotes(sheet))
    assignment = _assigned(sheet, network, meanings, numbered)
    assignment = reshaping.with_units_row_merged(assignment)
    element_column = _element_column(assignment)
    names = [place for place in assignment.places("name") if place != element_column]
    # In a long table, a name or id beside the scenario is the element's.
    are_labels = element_column is None or not assignment.places(*KEY_ROLES)
    headings = assignment.headings | dict.fromkeys(
        names, Heading("label" if are_labels else "ignore")
    )
    assignment = replace(assignment, headings=headings)
    keys = {place: headings[place] for place in assignment.places(*KEY_ROLES)}
    if element_column is None and not keys:
        keys = {place: headings[place] for place in assignment.places("index")}
    assignment = reshaping.without_skipped_hour(assignment, keys)
    assignment = _noting_unused(assignment, {*keys, element_column})
    if element_column is None:
        return read_wide(assignment, keys, numbered)
    # These tell apart the loads of one bus, or the parts of one zone.
    parts = [
        p for p in names if not are_labels and plain(assignment.sheet.headings[p]).endswith("id")
    ]
    parts += [place for place in assignment.places(*ELEMENTS) if place != element_column]
    return read_long(assignment, keys, element_column, parts)


def _noting_unused(assignment: Assignment, used: set[int | None]) -> Assignment:
    told = Heading("ignore", mapped=True)
    used |= {
        p for p, heading in assignment.headings.items() if heading.holds_values or heading == told
    }
    headings = enumerate(assignment.sheet.headings)
    unused = [quoted(text or str(place + 1)) for place, text in headings if place not in used]
    if not unused:
        return assignment
    return assignment.with_note(f"Not used: column{'s' * bool(unused[1:])} {some(unused)}.")


def _assigned(
    sheet: Sheet, network: Network, meanings: Meanings, numbered: Grouping | None
) -> Assignment:
    """A table of days by hours is first given a row for each hour."""
    hours = reshaping.hour_columns(sheet)
    bare = all(whole_number(sheet.headings[place]) is not None for place in hours)
    if not hours or (bare and numbered):
        return assign(sheet, network, meanings)
    sheet = reshaping.by_hour(sheet, hours)
    if meanings.of_heading(reshaping.HOURLY):
        return assign(sheet, network, meanings)
    meanings.assume(reshaping.HOURLY, Heading("total"))
    assignment = assign(sheet, network, meanings)
    if bare and np.isin(list(hours.values()), network.buses.number).all():
        raise assignment.error(
            f"The columns {some(list(hours.values()), 3)} could be the times of a day, or buses.",
            "For buses, add --columns bus. For times, say what the values are.",
            suggested={reshaping.HOURLY: assignment.total_or_shape(len(sheet.headings) - 1)},
        )
    return assignment


def _element_column(assignment: Assignment) -> int | None:
    """In a long table, the column that says which element each row is about."""
    sheet, headings = assignment.sheet, assignment.headings
    listing = [p for p, heading in headings.items() if heading.names_elements]
    if listing:
        return min(
            listing, key=lambda p: (not headings[p].mapped, ELEMENTS.index(headings[p].role))
        )
    names = assignment.places("name")
    is_wide = any(h.holds_values and h.number is not None for h in headings.values())
    if not names or is_wide or assignment.places("scale"):
        return None
    # A column headed Name holds zones, say, if each time recurs under other names.
    name = min(names, key=lambda place: not headings[place].mapped)
    distinct, is_mapped = sheet.text(name).drop_nulls().unique(), headings[name].mapped
    keys = pl.DataFrame({str(p): sheet.columns[p] for p in assignment.places(*KEY_ROLES)})
    is_series = keys.width and (is_mapped or assignment.places("label", *TIME_ROLES))
    recurs = is_series and (keys.is_duplicated().any() if len(distinct) > 1 else is_mapped)
    in_case = all(
        any(one.named or one.mapped for one in assignment.meanings.of_name(text, ELEMENTS))
        for text in distinct
    )
    return name if recurs or in_case else None
