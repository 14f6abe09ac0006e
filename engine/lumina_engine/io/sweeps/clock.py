"""The time of each row, put together from its date and time columns."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.io.sweeps.dates import (
    DAY,
    HOUR,
    Stamps,
    midnights,
    parse_stamps,
    read_stamps,
)
from lumina_engine.io.sweeps.headings import Heading
from lumina_engine.io.tables.numbers import read_whole_numbers
from lumina_engine.io.tables.sheet import Sheet

_HOUR_ROLES = ("hour", "hour_ending", "period")
# HE07, 00 - 01, and the marks for the hour that daylight saving repeats: 02X, 2*, 2B.
_MARKED_HOUR = r"(?i)^(?:he|h)? ?([0-9]{1,3})(?: ?[x*ab]| dst| ?[-–] ?[0-9]{1,2})?$"
_SUMMER_ZONE = r"(?i)[^a-z](?:[a-z]{1,2}dt|[cew]est|bst|mesz)\W*$"


@dataclass(frozen=True, eq=False)
class Clock:
    stamps: Stamps
    columns: list[int]
    note: str = ""


def read_clock(sheet: Sheet, keys: dict[int, Heading]) -> Clock | None:
    """Adds up a date, and a time of day from a clock time or a count of hours or periods."""
    starts = _stamped(sheet, keys, ("timestamp", "index"))
    ends = _stamped(sheet, keys, ("hour_ending", "time_ending"))
    for column in [c for c in ends if keys[c].role == "time_ending" and not _has_time(ends[c])]:
        starts[column] = ends.pop(column)
    if any(map(_has_time, starts.values())) or not ends:
        clock = _added_up(sheet, keys, starts)
        return clock and replace(clock, columns=[*clock.columns, *ends])
    if (clock := _added_up(sheet, keys, starts | ends)) is None:
        return None
    is_summer = np.any([sheet.text(column).str.contains(_SUMMER_ZONE) for column in ends], axis=0)
    ahead = np.where(clock.stamps.offset == 0, HOUR * is_summer, clock.stamps.offset)
    hours = step_hours(clock.stamps.seconds - ahead) or 0.0
    if any(keys[column].role == "hour_ending" for column in ends):
        hours = min(hours or 1.0, 1.0)
    note = f"Each time is the end of its row, which starts {60 * hours:g} minutes before."
    return Clock(_starts(clock.stamps, ahead, hours * HOUR), clock.columns, note * bool(hours))


def _has_time(stamps: Stamps) -> bool:
    return not stamps.dated or bool((stamps.seconds % DAY).any())


def _starts(ends: Stamps, ahead: Floats, step: float) -> Stamps:
    """A row starts on the clock on which the one before it ends, which may be `ahead` by less."""
    instants = ends.seconds - ahead
    order = np.argsort(instants)
    before = order[np.searchsorted(instants, instants - step, sorter=order)]
    before = np.where(instants[before] == instants - step, before, np.arange(len(order)))
    return replace(ends, seconds=instants - step + ahead[before], offset=ends.offset[before])


def _stamped(sheet: Sheet, keys: dict[int, Heading], roles: tuple[str, ...]) -> dict[int, Stamps]:
    read = {c: read_stamps(sheet, c, key.unit) for c, key in keys.items() if key.role in roles}
    return {column: stamps for column, stamps in read.items() if stamps}


def _added_up(sheet: Sheet, keys: dict[int, Heading], read: dict[int, Stamps]) -> Clock | None:
    by_role = {key.role: column for column, key in reversed(keys.items())}
    dates = [(column, stamps) for column, stamps in read.items() if stamps.dated]
    times = [(column, stamps) for column, stamps in read.items() if not stamps.dated]
    zeros = np.zeros(len(sheet))
    if dates:
        column, stamps = max(dates, key=lambda date: bool((date[1].seconds % DAY).any()))
        used = [c for c, _ in dates] + [by_role[r] for r in ("year", "month") if r in by_role]
        if (stamps.seconds % DAY).any():
            return Clock(stamps, [column, *(c for c, key in keys.items() if key.role != "label")])
    elif {"year", "month", "day"} <= by_role.keys():
        used = [by_role[role] for role in ("year", "month", "day")]
        year, day = (pl.Series(read_whole_numbers(sheet, c)).cast(pl.String) for c in used[::2])
        month = sheet.filled_text(used[1]).str.replace(r"[.,]0+$", "")
        midnight = midnights(year.str.zfill(4) + "-" + month + "-" + day, "")[0]
        problem = "The year, month and day of this row are not a date."
        sheet.refuse(np.isnan(midnight), used[2], problem)
        stamps = Stamps(midnight, zeros, dated=True)
    else:
        used, stamps = [], Stamps(zeros, zeros, dated=False)

    if times:
        column, time = times[0]
        stamps = replace(stamps, seconds=stamps.seconds + time.seconds, offset=time.offset)
        return Clock(stamps, [*used, column])
    role = next(
        (role for role in _HOUR_ROLES if role in by_role and by_role[role] not in read), None
    )
    if role is None:
        return Clock(stamps, used) if stamps.dated else None
    column = by_role[role]
    if (time_of_day := parse_stamps(sheet.filled_text(column))) and not time_of_day.dated:
        counts = time_of_day.seconds / HOUR
    else:
        cells = sheet.text(column).str.replace(_MARKED_HOUR, "$1")
        counts = cells.cast(pl.Float64, strict=False).to_numpy()
    if not (np.abs(counts) < 1e7).all() or (role == "period" and not stamps.dated):
        return None
    seconds, note = counts * HOUR, ""
    if stamps.dated:
        if (within := _within_day(role, counts, stamps.seconds)) is None:
            return None
        seconds, note = within
    if "minute" in by_role:
        used.append(by_role["minute"])
        minutes = read_whole_numbers(sheet, used[-1])
        sheet.refuse((minutes < 0) | (minutes > 60), used[-1], "{cell} is not a minute.")
        seconds = seconds + 60 * minutes
    return Clock(replace(stamps, seconds=stamps.seconds + seconds), [*used, column], note)


def _within_day(role: str, counts: Floats, midnight: Floats) -> tuple[Floats, str] | None:
    """When each numbered hour or period starts. None if the numbers do not divide a day."""
    from_one = counts.min() >= 1 and (role != "hour" or counts.max() >= 24)
    index = counts - from_one
    rates = (1, 2, 4, 6, 12) if role == "period" else (1,)
    fitting = [n for n in rates if (23 * n if n > 1 else 0) <= index.max() + 1 <= 25 * n]
    if not fitting or index.min() < 0:
        return None
    hours = index / fitting[0]
    long_day = np.isin(midnight, midnight[hours >= 24]) & from_one
    hours = np.where(long_day & (hours >= 2), hours - 1, hours)
    # A day of 23 hours that are counted without a gap has skipped 02:00; in Britain, which counts
    # half hours, 01:00.
    skipped = 1 if fitting[0] == 2 else 2
    days, day = np.unique(midnight, return_inverse=True)
    last = np.zeros(len(days))
    np.maximum.at(last, day, index)
    for short in np.flatnonzero(last[:-1] + 1 == 23 * fitting[0]) if from_one else ():
        if could_be_skipped(days[[short]] + skipped * HOUR):
            hours = hours + ((day == short) & (hours >= skipped))
    unit = "Period" if role == "period" else "Hour"
    note = f"{unit} 1 is read as the {60 // fitting[0]} minutes from 00:00."
    return np.round(hours * HOUR), note if from_one else ""


def spelled(stamps: Stamps) -> pl.Series:
    """Times in one spelling, as short as tells them apart."""
    seconds = stamps.seconds.astype(np.int64)
    clock = " %H:%M:%S" if (seconds % 60).any() else " %H:%M" if (seconds % DAY).any() else ""
    labels = pl.Series(seconds * 1000).cast(pl.Datetime("ms")).dt.strftime(f"%Y-%m-%d{clock}")
    if np.ptp(stamps.offset):
        minutes, order = np.unique(stamps.offset.astype(np.int64) // 60, return_inverse=True)
        spelled = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
        labels = labels + pl.Series(spelled).gather(order)
    return labels


def step_hours(seconds: Floats) -> float | None:
    """The step of a series that is mostly even. Daily rows are snapshots, with no duration."""
    gaps = np.diff(np.unique(seconds))
    if not gaps.size or gaps.min() >= DAY - HOUR or 2 * (gaps == gaps.min()).sum() <= gaps.size:
        return None
    return float(gaps.min() / HOUR)


def could_be_clock_change(repeated: Floats) -> bool:
    """Whether these times are one night hour a year, on a weekend in spring or autumn."""
    seconds = repeated.astype(np.int64)
    month = seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1
    at_night = (seconds + HOUR) % DAY < 5 * HOUR
    weekend = (seconds // DAY + 3) % 7 >= 5  # 1970 began on a Thursday
    hours_apart = np.diff(np.unique(seconds // HOUR))
    in_season = np.isin(month, (3, 4, 9, 10, 11))
    return bool((at_night & weekend & in_season).all() and (hours_apart > 300 * 24).all())


def could_be_skipped(times: Floats) -> bool:
    """Whether these are one night hour a year, in spring north or south of the equator."""
    dates = pl.Series(times.astype(np.int64) * 1000).cast(pl.Datetime("ms")).dt
    in_spring = dates.month().is_in([3, 9]) | ((dates.month() == 10) & (dates.day() <= 7))
    return in_spring.all() and could_be_clock_change(times)
