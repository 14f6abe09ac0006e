"""Dates and times of day, in the spellings that spreadsheets and market operators use."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.wording import quoted

DAY, HOUR = 86_400, 3_600
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_TIME = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]\.?m\.?)? ?(?:[a-z]{1,5})?"
    r" ?(?:(?<sign>[-+])(?<offset_h>[0-9]{1,2}):?(?<offset_m>[0-9]{2})?)?"
)
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?<mark>[-/. ]) ?"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})[-/., ]+(?<c>[0-9]{1,4})"
)
_STAMP = rf"^(?:{_DATE})?(?:[t, _]*{_TIME})?(?: \(2\))?$"
_COMPACT = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])"
_EXCEL_DAYS_TO_1970 = 25_569


@dataclass(frozen=True, eq=False)
class Stamps:
    """Seconds from 1970 on the file's clock; from midnight if the cells have no date."""

    seconds: Floats  # NaN where a cell is no date or time
    offset: Floats  # seconds ahead of UTC
    dated: bool
    doubt: str = ""  # why the calendar date is unknown, although the times of day are right


def calendar_seconds(year: Floats, month: Floats, day: Floats) -> Floats:
    """Midnight on each date; NaN where there is no such date."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, following = (
        (months + later).astype("M8[M]").astype("M8[D]").astype(np.int64) for later in (0, 1)
    )
    return np.where(valid & (day <= following - first), (first + day - 1) * DAY, np.nan)


def month_numbers(cells: pl.Series) -> Floats:
    """Months by number or by English name; NaN for anything else."""
    names = {name: float(number) for number, name in enumerate(MONTHS, 1)}
    named = cells.str.to_lowercase().str.head(3).replace_strict(names, default=None)
    return cells.cast(pl.Float64, strict=False).fill_null(named.cast(pl.Float64)).to_numpy()


def read_stamps(sheet: Sheet, column: int) -> Stamps | None:
    """None if the column holds names or counts. A cell that is no date among dates is refused."""
    stamps = parse_stamps(sheet.filled_text(column))
    if stamps is not None:
        remedy = "Write it like 2030-07-21 17:00."
        sheet.refuse(np.isnan(stamps.seconds), column, "{cell} is not a date or time.", remedy)
    return stamps


def parse_stamps(cells: pl.Series) -> Stamps | None:
    return _from_iso(cells) or _from_serials(cells) or _from_text(cells)


def _from_iso(cells: pl.Series) -> Stamps | None:
    """The commonest spellings, which polars parses much faster than the general pattern."""
    found = re.fullmatch(r"[0-9]{4}-..-..([T ])..:..(:[0-9.]+)?", cells[0])
    if not found or not cells.str.contains("^[0-9]{4}-").all():
        return None
    spelling = f"%Y-%m-%d{found[1]}%H:%M{':%S%.f' if found[2] else ''}"
    times = cells.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False)
    if times.has_nulls():
        return None
    seconds = np.round(times.cast(pl.Int64).to_numpy() / 1000)
    return Stamps(seconds, np.zeros(len(cells)), dated=True)


def _from_serials(cells: pl.Series) -> Stamps | None:
    """Excel's day numbers and Unix times, known by falling between 1980 and 2100."""
    if cells.str.contains(_COMPACT + "([0-9]{2}){0,3}$").all():
        return None
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    excel = np.round((numbers - _EXCEL_DAYS_TO_1970) * 1440) * 60
    for seconds in (excel, numbers, numbers / 1e3):
        if ((seconds > 3.2e8) & (seconds < 4.1e9)).all():
            return Stamps(np.round(seconds), np.zeros(len(cells)), dated=True)
    return None


def _from_text(cells: pl.Series) -> Stamps | None:
    text = cells.str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace(_COMPACT + "[t ]?([0-9]{2})$", "${1}-${2}-${3} ${4}:00")
    text = text.str.replace(_COMPACT + "[t ]?([0-9]{2})([0-9]{2})(00)?z?$", "$1-$2-$3 $4:$5")
    text = text.str.replace(_COMPACT + "($|[t ])", "${1}-${2}-${3}${4}")
    text = text.str.replace("^1899-12-3[01] ", "")  # Excel's date for a time of day alone
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    has_date, has_time = (parts[name].is_not_null().to_numpy() for name in ("a", "hour"))
    if not (has_date | has_time).any():
        return None

    def number(name: str) -> Floats:
        return parts[name].cast(pl.Float64).fill_null(0).to_numpy()

    hour, half = number("hour"), parts["half"].str.head(1).fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    seconds = np.round(hour * HOUR + number("minute") * 60 + number("second"))
    seconds[seconds > DAY] = np.nan
    offset = number("offset_h") * HOUR + number("offset_m") * 60
    offset = np.where((parts["sign"] == "-").fill_null(False).to_numpy(), -offset, offset)
    if not has_date.any():
        return Stamps(np.where(has_time, seconds, np.nan), offset, dated=False)
    midnight, doubtful = _midnights(parts)
    doubt = ""
    if doubtful is not None:
        doubt = f"{quoted(cells[doubtful])} could have the day or the month first"
    return Stamps(midnight + seconds, offset, True, doubt)


def _midnights(parts: pl.DataFrame) -> tuple[Floats, int | None]:
    """Also a row whose day and month could be swapped, if nothing in the column settles it."""
    a, b, c = (month_numbers(parts[name]) for name in "abc")
    year_first = a > 31
    year = np.where(year_first, a, np.where(c < 100, c + np.where(c < 70, 2000, 1900), c))
    named_a, named_b = (parts[name].str.contains("^[a-z]").fill_null(False) for name in "ab")
    dotted = (parts["mark"] == ".").fill_null(False)
    day_first = np.where(year_first, calendar_seconds(year, b, c), calendar_seconds(year, b, a))
    month_first = np.where(
        year_first | (named_b | dotted).to_numpy(), day_first, calendar_seconds(year, a, b)
    )
    day_first = np.where(named_a.to_numpy(), month_first, day_first)
    failures = np.isnan(day_first).sum(), np.isnan(month_first).sum()
    if failures[0] != failures[1]:
        return (day_first if failures[0] < failures[1] else month_first), None
    differing = np.flatnonzero(np.abs(day_first - month_first) > 0)
    return day_first, int(differing[0]) if differing.size else None
