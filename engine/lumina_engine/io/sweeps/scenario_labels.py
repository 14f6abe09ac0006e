"""Which scenario each row of a table belongs to: its label and, in a time series, its time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Ints
from lumina_engine.io.sweeps.clock import could_be_clock_change, read_clock, spelled, step_hours
from lumina_engine.io.sweeps.dates import Stamps, parse_stamps
from lumina_engine.io.sweeps.headings import TIME_ROLES, Heading
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.network.labels import printable
from lumina_engine.scenarios.sweep import Times
from lumina_engine.wording import also, quoted


@dataclass(frozen=True, eq=False)
class Identity:
    """`scenario` has an entry for each row of the table, the others for each scenario."""

    scenario: Ints
    names: tuple[str, ...] | None = None
    times: Times | None = None
    hours_per_row: float | None = None
    notes: tuple[str, ...] = ()


def identify(sheet: Sheet, keys: dict[int, Heading], within: Sequence[Ints] = ()) -> Identity:
    """`keys` are the naming columns. In a long table, `within` tells a scenario's rows apart."""
    if not keys and not within:
        return Identity(np.arange(len(sheet)))
    # A long table repeats each scenario's cells many times; they are read once.
    spelling, first_rows = distinct([codes(sheet.columns[column]) for column in keys], len(sheet))
    labels, stamps, notes = _labels(sheet.keeping(first_rows), keys)
    scenario = codes(labels)[spelling]

    again = ~distinct([scenario, *within], len(sheet))[1]
    already_marked = labels.str.ends_with(" (2)").any()
    if already_marked or not (stamps and could_be_clock_change(stamps.seconds[spelling[again]])):
        again[:] = False
    scenario, first = distinct([2 * scenario + again], len(sheet))
    names = labels.gather(spelling[first])
    if again.any():
        names = (names + " (2)").zip_with(pl.Series(again[first]), names)
        notes.append(
            f"{quoted(names[int(np.argmax(again[first]))])} is taken as the hour that is repeated "
            "when daylight saving ends."
        )
    _refuse_repeats(sheet, names, scenario, within, next(iter(keys), None))
    if within:
        _refuse_respellings(sheet, names, np.flatnonzero(first), next(iter(keys), None))

    identity = Identity(scenario, tuple(names.to_list()), notes=tuple(notes))
    if stamps is None:
        return identity
    identity = replace(identity, hours_per_row=step_hours(stamps.seconds - stamps.offset))
    if stamps.doubt or not stamps.dated:
        return identity
    return replace(identity, times=stamps.seconds[spelling[first]].astype(np.int64).astype("M8[s]"))


def _labels(sheet: Sheet, keys: dict[int, Heading]) -> tuple[pl.Series, Stamps | None, list[str]]:
    if not keys:
        return pl.Series(["1"]), None, []
    clock = read_clock(sheet, keys)
    notes = [
        f"Column {quoted(sheet.headings[column])} is not read as times, so its cells, such as "
        f"{quoted(sheet.filled_text(column)[0])}, are only labels."
        for column, key in keys.items()
        if key.role in TIME_ROLES and not (clock and column in clock.columns)
    ]
    if clock is None:
        labels = _joined([_label_part(sheet, column) for column in keys])
        # A label column may hold times, as that of an exported sweep does.
        stamps = parse_stamps(labels) if labels.str.contains(r"^[0-9]{4}-.*:").all() else None
        return labels, stamps if stamps and not np.isnan(stamps.seconds).any() else None, notes
    stamps = clock.stamps
    notes += [clock.note] if clock.note else []
    if stamps.doubt:
        heading = printable(sheet.headings[clock.columns[0]])
        notes.append(
            f"{stamps.doubt}, so dates are only labels. Settle it with "
            f'--map "{heading}=time (month first)", or day first.'
        )
    if stamps.dated and not stamps.doubt:
        parts = [_label_part(sheet, column) for column in keys if column not in clock.columns]
        labels = _joined([*parts, spelled(stamps)])
    else:
        labels = _joined([_label_part(sheet, column) for column in keys])
    if named := [_label_part(sheet, column) for column in keys if keys[column].role == "label"]:
        own = _joined(named)  # the user's own names suffice, if they tell the scenarios apart
        labels = own if own.n_unique() == labels.n_unique() else labels
    return labels, stamps, notes


def _label_part(sheet: Sheet, column: int) -> pl.Series:
    cells = sheet.filled_text(column)
    return cells.str.strip_suffix(".0") if cells.str.contains(r"^[0-9]+\.0$").all() else cells


def _joined(parts: list[pl.Series]) -> pl.Series:
    labels = parts[0]
    for part in parts[1:]:
        labels = labels + " " + part
    return labels


def codes(cells: pl.Series) -> Ints:
    """A number for each cell, the same for equal cells."""
    cells = cells.fill_null("")
    return cells.cast(pl.Enum(cells.unique())).to_physical().to_numpy().astype(np.int64)


def distinct(columns: list[Ints], height: int) -> tuple[Ints, Bools]:
    """Numbers the distinct rows in order of appearance, and marks the first of each."""
    rows, key = np.arange(height), np.zeros(height, dtype=np.int64)
    for codes in columns:
        key = key * (codes.max() + 1) + codes
        if key.max() > 4 * height:
            key = np.unique(key, return_inverse=True)[1]
    earliest = np.full(key.max() + 1, height)
    np.minimum.at(earliest, key, rows)
    first = earliest[key] == rows
    return (np.cumsum(first, dtype=np.int64) - 1)[earliest[key]], first


def _refuse_repeats(
    sheet: Sheet, names: pl.Series, scenario: Ints, within: Sequence[Ints], column: int | None
) -> None:
    entry, first = distinct([scenario, *within], len(sheet))
    if (again := np.flatnonzero(~first)).size:
        row = int(again[0])
        earlier = sheet.row_numbers[np.argmax(entry == entry[row])]
        what = "already has this value" if within else "is already"
        raise sheet.error(
            f"Scenario {quoted(names[int(scenario[row])])} {what} in row {earlier}."
            + also(sheet.row_numbers[again[1:]]),
            "Delete one of the rows, or give each scenario a name of its own.",
            row,
            column,
        )


def _refuse_respellings(sheet: Sheet, names: pl.Series, rows: Ints, column: int | None) -> None:
    """In a long table, `Peak` beside `peak` would give each only a part of the loads."""
    keys = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    for later in (~keys.is_first_distinct()).arg_true():
        earlier = names.filter(keys == keys[later])[0]
        problem = f"{quoted(names[later])} and {quoted(earlier)} could be one scenario, or two."
        raise sheet.error(problem, "Spell them alike, or rename one.", int(rows[later]), column)
