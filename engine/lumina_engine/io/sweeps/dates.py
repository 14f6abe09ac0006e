"""Dates and times of day, in the spellings that spreadsheets and market operators use."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.wording import quoted

DAY, HOUR = 86_400, 3_600

_TIME = (
    r"(?<hour>[0-9]{1,2})[ab]?:(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]\.?m\.?)? ?(?:[a-z]+/[a-z_]+|[a-z]{1,5}|\*)?"
    r" ?(?:(?<sign>[-+])(?<offset_h>[0-9]{1,2}):?(?<offset_m>[0-9]{2})?)?"
)
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<date>(?:[0-9]{1,4}|[a-z]{3,9})[-/. ] ?(?:[0-9]{1,2}|[a-z]{3,9})[-/., ]+[0-9]{1,4})"
)
_STAMP = rf"^(?:{_DATE})?(?:[t, _]*{_TIME})?$"
_COMPACT = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])"
# Each turns a rarer spelling into one that `_STAMP` matches.
_RESPELLINGS = (
    (r" ?(\([^)]*\)|\[[^\]]*\])", ""),  # (CET), and (2) for a repeated hour
    (r"(:[0-9]{2}[ .a-z]*?)( - | ?– ?| to ).*", "$1"),  # a range stands for its start
    (r"(^| )([0-9]{1,2}) ?([ap]\.?m\b)", "${1}${2}:00 ${3}"),
    (_COMPACT + "[t ]?([0-9]{2})$", "${1}-${2}-${3} ${4}:00"),
    (_COMPACT + "[t ]?([0-9]{2})([0-9]{2})(00)?z?$", "$1-$2-$3 $4:$5"),
    (_COMPACT + "($|[t ])", "${1}-${2}-${3}${4}"),
    ("^1899-12-3[01] ", ""),  # Excel's date for a time of day alone
)
_EXCEL_DAYS_TO_1970 = 25_569


@dataclass(frozen=True, eq=False)
class Stamps:
    """Seconds from 1970 on the file's clock; from midnight if the cells have no date."""

    seconds: Floats  # NaN where a cell is no date or time
    offset: Floats  # seconds ahead of UTC
    dated: bool
    doubt: str = ""  # why the calendar date is unknown, although the times of day are right


def read_stamps(sheet: Sheet, column: int, order: str = "") -> Stamps | None:
    """None if the column holds names or counts. A cell that is no date among dates is refused."""
    stamps = parse_stamps(sheet.filled_text(column), order)
    if stamps is not None:
        remedy = "Write it like 2030-07-21 17:00."
        sheet.refuse(np.isnan(stamps.seconds), column, "{cell} is not a date or time.", remedy)
    return stamps


def parse_stamps(cells: pl.Series, order: str = "") -> Stamps | None:
    """`order` is `day first` or `month first`, if the user has said."""
    return _from_iso(cells) or _from_serials(cells) or _from_text(cells, order)


def midnights(dates: pl.Series, order: str) -> tuple[Floats, int | None]:
    """NaN where there is no such date.

    Also a row whose day and month could be swapped, if nothing in the column settles it.
    """
    dotted = dates.str.contains(r"^[0-9]+\.").fill_null(False).to_numpy()
    dates = dates.str.replace_all(r"[-/., ]+", "-").str.replace(r"(?i)([a-z]{3})[a-z]+", "$1")
    year_first = pl.col("date").str.contains("^([0-9]{4}|3[2-9]|[4-9][0-9])-")

    def read(*spellings: str) -> pl.Expr:
        # A two-digit year is tried first, since %Y would take it for the first century.
        formats = [spelling.replace("Y", year) for spelling in spellings for year in "yY"]
        return pl.coalesce(pl.col("date").str.to_date(one, strict=False) for one in formats)

    def seconds(by_numbers: str) -> Floats:
        year_last = read(by_numbers, "%d-%b-%Y", "%b-%d-%Y")
        date = pl.when(year_first).then(read("%Y-%m-%d", "%Y-%b-%d")).otherwise(year_last)
        days = dates.to_frame("date").select(date.cast(pl.Int64).cast(pl.Float64))
        return days.to_series().to_numpy() * DAY

    day_first, month_first = seconds("%d-%m-%Y"), seconds("%m-%d-%Y")
    if order:
        return (day_first if order == "day first" else month_first), None
    month_first = np.where(dotted, day_first, month_first)
    failures = np.isnan(day_first).sum(), np.isnan(month_first).sum()
    if failures[0] != failures[1]:
        return (day_first if failures[0] < failures[1] else month_first), None
    differing = np.flatnonzero(np.abs(day_first - month_first) > 0)
    return day_first, int(differing[0]) if differing.size else None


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


def _from_text(cells: pl.Series, order: str) -> Stamps | None:
    text = cells.str.normalize("NFKC").str.to_lowercase()
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace_all(pattern, replacement)
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    has_date, has_time = (parts[name].is_not_null().to_numpy() for name in ("date", "hour"))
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
    if len(np.unique(offset)) > 1 and len(np.unique((seconds + offset) % DAY)) == 1:
        offset = np.zeros(len(cells))  # 17:00-18:00 is a range, and no offset
    if not has_date.any():
        return Stamps(np.where(has_time, seconds, np.nan), offset, dated=False)
    midnight, doubtful = midnights(parts["date"], order)
    doubt = ""
    if doubtful is not None:
        doubt = f"{quoted(cells[doubtful])} could have the day or the month first"
    return Stamps(midnight + seconds, offset, True, doubt)
