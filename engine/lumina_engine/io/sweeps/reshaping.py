"""Tables that are not yet a row of headings over rows of values, made so."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lumina_engine.io.sweeps.assignment import Assignment
from lumina_engine.io.sweeps.clock import could_be_skipped, read_clock
from lumina_engine.io.sweeps.dates import DAY, parse_stamps
from lumina_engine.io.sweeps.headings import (
    UNIT,
    Heading,
    parse_heading,
    plain,
    unit_name,
    whole_number,
)
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.wording import some

HOURLY = "hourly"  # the one column that a day-by-hour table's values become

_UNIT_CELL = re.compile(rf"[(\[]?(?:({UNIT})|-)[)\]]?")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
_HOUR_HEADING = re.compile(r"^(?:h|he|hr|hour|hour ending)?[ _]?([0-9]{1,2})(?::00)?$")
_DAYS = {(0, 23): "hour", (1, 24): "hour", (1, 25): "hour", (1, 48): "period", (1, 96): "period"}
_FOOTNOTE = re.compile(r"(?i)\s*((source|notes?):|\*|©|(\S*[^\W\d]\S*\s+){7})")
_BLANK = r"(?i)^\s*(-|n/?a|nan)?\s*$"


def with_headings(sheet: Sheet) -> Sheet:
    """A file that starts with its data is given headings."""
    first = pl.Series(sheet.headings)
    is_number = [bool(_NUMBER.fullmatch(text)) for text in sheet.headings]
    times = [place for place, number in enumerate(is_number) if not number]
    if times[2:] or not all(parse_stamps(first[place : place + 1]) for place in times):
        return sheet
    if not times and all(whole_number(text) is not None for text in sheet.headings):
        return sheet
    single = is_number.count(True) == 1
    headings = [
        "time" if not number else "total" if single else f"column {place + 1}"
        for place, number in enumerate(is_number)
    ]
    columns = [
        pl.concat([first[place : place + 1], cells.cast(pl.String)])
        for place, cells in enumerate(sheet.columns)
    ]
    row_numbers = np.r_[max(sheet.row_numbers[0] - 1, 1), sheet.row_numbers]
    note = f"The file has no headings, so its columns are taken as {some(headings)}."
    return Sheet(sheet.path, headings, columns, row_numbers, (*sheet.notes, note))


def without_footnotes(sheet: Sheet) -> Sheet:
    """Publishers end a table with its source or a disclaimer: a sentence alone in its row."""
    end = len(sheet)
    while end > 1 and _is_footnote([column[end - 1] for column in sheet.columns]):
        end -= 1
    if end == len(sheet):
        return sheet
    rows = sheet.row_numbers[end:]
    note = f"Footnotes are left out: row{'s' * (len(rows) > 1)} {some(rows)}."
    return replace(sheet.keeping(np.arange(len(sheet)) < end), notes=(*sheet.notes, note))


def _is_footnote(cells: list[object]) -> bool:
    is_alone = all(cell in (None, "") for cell in cells[1:])
    return is_alone and bool(_FOOTNOTE.match(str(cells[0])))


def without_total_row(sheet: Sheet) -> Sheet:
    if not sheet.ends_with_total:
        return sheet
    note = f"Row {sheet.row_numbers[-1]} is a total, not a scenario, and is left out."
    kept = sheet.keeping(np.arange(len(sheet)) < len(sheet) - 1)
    return replace(kept, notes=(*sheet.notes, note))


def hour_columns(sheet: Sheet) -> dict[int, int]:
    """In a table with a row for each day, the number of the hour in each such column."""
    if not 24 < len(sheet.headings) < 120:
        return {}
    found = [_HOUR_HEADING.sub(r"\1", plain(text)) for text in sheet.headings]
    hours = {p: hour for p, text in enumerate(found) if (hour := whole_number(text)) is not None}
    numbers = sorted(hours.values())
    if not any(numbers == list(range(first, last + 1)) for first, last in _DAYS):
        return {}
    others = [place for place in range(len(found)) if place not in hours]
    roles = {one.role for place in others if (one := parse_heading(sheet.headings[place]))}
    stamps = list(filter(None, (parse_stamps(sheet.text(p).fill_null("")) for p in others)))
    has_time = roles & {"hour", "hour_ending", "period"} or any(
        np.nansum(one.seconds % DAY) for one in stamps
    )
    return hours if (stamps or "day" in roles) and not has_time else {}


def by_hour(sheet: Sheet, hours: dict[int, int]) -> Sheet:
    """With a row for each hour of each day. A 25th hour counts where it is filled in."""
    day, hour = np.divmod(np.arange(len(sheet) * len(hours)), len(hours))
    others = [place for place in range(len(sheet.columns)) if place not in hours]
    numbers = np.array(list(hours.values()))
    cells = [sheet.columns[place] for place in hours]
    if len({one.dtype for one in cells}) > 1:
        cells = [one.cast(pl.String) for one in cells]
    values = pl.concat(cells).gather(hour * len(sheet) + day)
    hourly = Sheet(
        sheet.path,
        [*(sheet.headings[p] for p in others), _DAYS[numbers.min(), numbers.max()], HOURLY],
        [
            *(sheet.columns[place].gather(day) for place in others),
            pl.Series(numbers[hour]).cast(pl.String),
            values,
        ],
        sheet.row_numbers[day],
        (
            *sheet.notes,
            f"Each row is read as a day, and columns {numbers.min()} to "
            f"{numbers.max()} as its times, in one column named '{HOURLY}'.",
        ),
    )
    return hourly.keeping(~((numbers[hour] == 25) & (len(hours) == 25) & _is_blank(values)))


def with_units_row_merged(assignment: Assignment) -> Assignment:
    """Units on a row of their own, below the headings, join the headings."""
    sheet, headings, is_units_row = assignment.sheet, dict(assignment.headings), False
    is_labelled = not (0 in headings and headings[0].holds_values)
    lacks_label = is_labelled and sheet.columns[0][0] in (None, "", "-")
    for place, heading in assignment.headings.items():
        if not heading.holds_values or (cell := sheet.columns[place][0]) is None:
            continue
        if not (unit := _UNIT_CELL.fullmatch(plain(str(cell)))):
            return assignment
        is_units_row |= bool(unit[1]) or lacks_label  # else dashes are data that is missing
        if unit[1] and not (heading.shape or heading.confirmed):
            headings[place] = replace(heading, unit=unit_name(unit[1]))
    if not is_units_row or len(sheet) == 1:
        return assignment
    return replace(assignment, sheet=sheet.keeping(np.arange(len(sheet)) > 0), headings=headings)


def without_skipped_hour(assignment: Assignment, keys: dict[int, Heading]) -> Assignment:
    """Some sources keep an empty row for the hour that daylight saving skips."""
    sheet = assignment.sheet
    blank = np.ones(len(sheet), dtype=bool)
    for place, heading in assignment.headings.items():
        if heading.holds_values and not (blank := blank & _is_blank(sheet.columns[place])).any():
            return assignment
    clock = read_clock(sheet, keys)
    if blank.all() or not (clock and could_be_skipped(clock.stamps.seconds[blank])):
        return assignment
    return replace(assignment, sheet=sheet.keeping(~blank)).with_note(
        f"The empty cells of row {some(np.unique(sheet.row_numbers[blank]))} are taken as the "
        "hour that is skipped when daylight saving starts."
    )


def _is_blank(cells: pl.Series) -> np.ndarray:
    if cells.dtype == pl.String:
        return cells.str.contains(_BLANK).fill_null(True).to_numpy()
    return cells.is_null().to_numpy()
