"""Which scenario each row of a table belongs to: its label and, in a time series, its time."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.scenarios.dates import (
    DAY,
    HOUR,
    Stamps,
    calendar_seconds,
    month_numbers,
    parse_stamps,
    read_stamps,
)
from lumina_engine.scenarios.numbers import read_whole_numbers
from lumina_engine.scenarios.sheet import Sheet, also, quoted
from lumina_engine.scenarios.sweep import Times

_HOUR_ROLES = ("hour", "hour_ending", "period")


@dataclass(frozen=True, eq=False)
class Identity:
    """`scenario` has an entry for each row of the table, the others for each scenario."""

    scenario: Ints
    names: tuple[str, ...] | None = None
    times: Times | None = None
    hours_per_row: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Clock:
    stamps: Stamps
    columns: list[int]
    note: str = ""


def identify(sheet: Sheet, keys: dict[int, str], element: Ints | None = None) -> Identity:
    """`keys` gives the role of each naming column. A long table has rows for each `element`."""
    if not keys:
        rows = np.arange(len(sheet))
        if element is not None:
            _refuse_repeats(sheet, pl.Series(["1"] * len(sheet)), element, None)
        return Identity(rows if element is None else rows * 0)
    clock = _read_clock(sheet, keys)
    stamps = clock.stamps if clock else None
    notes = [clock.note] if clock and clock.note else []
    spelled = clock.columns if clock and clock.stamps.dated and not clock.stamps.doubt else []
    parts = [_label_part(sheet, column) for column in keys if column not in spelled]
    named = [column for column in keys if keys[column] == "label"]
    if stamps is not None and spelled:
        parts.append(_spelled(stamps))
    labels = _joined(parts)
    if clock and named:  # the user's own names suffice, if they tell the scenarios apart
        own = _joined([_label_part(sheet, column) for column in named])
        labels = own if own.n_unique() == labels.n_unique() else labels
    if stamps is None and len(keys) == 1 and labels.str.contains(r"^[0-9]{4}-.*:").all():
        stamps = parse_stamps(labels)
        stamps = stamps if stamps and not np.isnan(stamps.seconds).any() else None

    if stamps is not None and (again := _clocks_go_back(labels, element, stamps.seconds)).any():
        labels = (labels + " (2)").zip_with(pl.Series(again), labels)
        notes.append(
            f"{quoted(labels[int(np.argmax(again))])} is taken as the hour that is repeated "
            "when daylight saving ends."
        )
    _refuse_repeats(sheet, labels, element, next(iter(keys)))
    first = labels.is_first_distinct()
    names = labels.filter(first)
    scenario = np.arange(len(sheet))
    if element is not None:
        scenario = labels.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    identity = Identity(scenario, tuple(names.to_list()), notes=tuple(notes))
    if stamps is None:
        return identity
    identity = replace(identity, hours_per_row=_step_hours(stamps.seconds - stamps.offset))
    if stamps.doubt:
        note = f"{stamps.doubt}, so dates serve only as labels. Write 2030-07-21 to settle it."
        return replace(identity, notes=(*notes, note))
    if not stamps.dated:
        return identity
    times = stamps.seconds[first.to_numpy()].astype(np.int64).astype("M8[s]")
    return replace(identity, times=times)


def _read_clock(sheet: Sheet, keys: dict[int, str]) -> _Clock | None:
    """Adds up a date, and a time of day from a clock time or a count of hours or periods."""
    by_role = {role: column for column, role in reversed(keys.items())}
    read = {c: read_stamps(sheet, c) for c, role in keys.items() if role == "timestamp"}
    dates = [(c, stamps) for c, stamps in read.items() if stamps and stamps.dated]
    times = [(c, stamps) for c, stamps in read.items() if stamps and not stamps.dated]
    zeros = np.zeros(len(sheet))
    if dates:
        column, stamps = max(dates, key=lambda date: bool((date[1].seconds % DAY).any()))
        used = [c for c, _ in dates] + [by_role[r] for r in ("year", "month") if r in by_role]
        if (stamps.seconds % DAY).any():
            return _Clock(stamps, [c for c, role in keys.items() if role != "label"])
    elif {"year", "month", "day"} <= by_role.keys():
        used = [by_role[role] for role in ("year", "month", "day")]
        year, day = (read_whole_numbers(sheet, c).astype(float) for c in (used[0], used[2]))
        midnight = calendar_seconds(year, month_numbers(sheet.filled_text(used[1])), day)
        problem = "The year, month and day of this row are not a date."
        sheet.refuse(np.isnan(midnight), used[2], problem)
        stamps = Stamps(midnight, zeros, dated=True)
    else:
        used, stamps = [], Stamps(zeros, zeros, dated=False)

    if times:
        column, time = times[0]
        stamps = replace(stamps, seconds=stamps.seconds + time.seconds, offset=time.offset)
        return _Clock(stamps, [*used, column])
    role = next((role for role in _HOUR_ROLES if role in by_role), None)
    if role is None:
        return _Clock(stamps, used) if stamps.dated else None
    column = by_role[role]
    if (time_of_day := parse_stamps(sheet.filled_text(column))) and not time_of_day.dated:
        counts = time_of_day.seconds / HOUR
    else:
        counts = sheet.text(column).cast(pl.Float64, strict=False).to_numpy()
    if not (np.abs(counts) < 1e7).all() or (role == "period" and not stamps.dated):
        return None
    seconds, note = counts * HOUR, ""
    if stamps.dated:
        if (within := _within_day(role, counts, stamps.seconds)) is None:
            return None
        seconds, note = within
    if "minute" in by_role:
        used.append(by_role["minute"])
        seconds = seconds + 60 * read_whole_numbers(sheet, by_role["minute"])
    return _Clock(replace(stamps, seconds=stamps.seconds + seconds), [*used, column], note)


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
    note = f"Each day's {'period' if role == 'period' else 'hour'} 1 starts at 00:00."
    return np.round(hours * HOUR), note if from_one else ""


def _label_part(sheet: Sheet, column: int) -> pl.Series:
    cells = sheet.filled_text(column)
    return cells.str.strip_suffix(".0") if cells.str.contains(r"^[0-9]+\.0$").all() else cells


def _joined(parts: list[pl.Series]) -> pl.Series:
    labels = parts[0]
    for part in parts[1:]:
        labels = labels + " " + part
    return labels


def _spelled(stamps: Stamps) -> pl.Series:
    """Times in one spelling, as short as tells them apart."""
    seconds = stamps.seconds.astype(np.int64)
    clock = " %H:%M:%S" if (seconds % 60).any() else " %H:%M" if (seconds % DAY).any() else ""
    labels = pl.Series(seconds * 1000).cast(pl.Datetime("ms")).dt.strftime(f"%Y-%m-%d{clock}")
    if np.ptp(stamps.offset):
        minutes, order = np.unique(stamps.offset.astype(np.int64) // 60, return_inverse=True)
        spelled = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
        labels = labels + pl.Series(spelled).gather(order)
    return labels


def _rows(labels: pl.Series, element: Ints | None) -> pl.Series:
    if element is None:
        return labels
    order = labels.cast(pl.Enum(labels.unique())).to_physical().to_numpy().astype(np.int64)
    return pl.Series(order * (element.max() + 1) + element)


def _clocks_go_back(labels: pl.Series, element: Ints | None, seconds: Floats) -> Bools:
    """Repeated rows that are one night hour a year, on a weekend in spring or autumn."""
    again = ~_rows(labels, element).is_first_distinct().to_numpy()
    repeated = np.unique(seconds[again]).astype(np.int64)
    month = repeated.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1
    at_night = (repeated + HOUR) % DAY < 5 * HOUR
    weekend = (repeated // DAY + 3) % 7 >= 5
    gaps = np.diff(np.unique(repeated // HOUR))
    plausible = (at_night & weekend & np.isin(month, (3, 4, 9, 10, 11))).all()
    return np.asarray(again & plausible & (gaps > 300 * 24).all())


def _refuse_repeats(
    sheet: Sheet, labels: pl.Series, element: Ints | None, column: int | None
) -> None:
    rows = _rows(labels, element)
    if (again := np.flatnonzero(~rows.is_first_distinct().to_numpy())).size:
        row = int(again[0])
        earlier = sheet.row_numbers[(rows == rows[row]).arg_max()]
        what = "is already" if element is None else "already has this load"
        raise sheet.error(
            f"Scenario {quoted(labels[row])} {what} in row {earlier}."
            + also(sheet.row_numbers[again[1:]]),
            "Delete one of the rows, or give each scenario a name of its own.",
            row,
            column,
        )


def _step_hours(seconds: Floats) -> float | None:
    """The step of a series that is mostly even. Daily rows are snapshots, with no duration."""
    gaps = np.diff(np.unique(seconds))
    if not gaps.size or gaps.min() >= DAY - HOUR or 2 * (gaps == gaps.min()).sum() <= gaps.size:
        return None
    return float(gaps.min() / HOUR)
