"""Several files as one sweep: one after another, or side by side."""

from dataclasses import replace
from functools import reduce

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.sweeps.readings import Reading
from lumina_engine.io.sweeps.scenario_labels import Identity
from lumina_engine.io.tables.sheet import check_size
from lumina_engine.network.labels import counted, printable
from lumina_engine.scenarios.table import Column, Dense
from lumina_engine.wording import quoted, some


def joined(readings: list[Reading]) -> Reading:
    """Files with the same columns follow one another. The rest join the first, by scenario."""
    if len(readings) == 1:
        return readings[0]
    alike: dict[tuple[Column, ...], list[Reading]] = {}
    for reading in readings:
        alike.setdefault(tuple(reading.headings), []).append(replace(reading, notes=[]))
    whole = reduce(_beside, (reduce(_followed_by, files) for files in alike.values()))
    return replace(whole, notes=[*_notes_by_file(readings), *whole.notes])


def _notes_by_file(readings: list[Reading]) -> list[str]:
    """Each note once, with its files unless all have it."""
    files: dict[str, list[str]] = {}
    for reading in readings:
        for note in reading.notes:
            files.setdefault(note, []).append(printable(reading.name))
    return [
        note if len(names) == len(readings) else f"{some(names)}: {note}"
        for note, names in files.items()
    ]


def _followed_by(first: Reading, second: Reading) -> Reading:
    one, other = first.identity, second.identity
    _check_both_named(first, second)
    names = one.names + other.names if one.names and other.names else None
    if repeated := sorted(set(one.names or ()) & set(other.names or ())):
        raise InputError(
            f"{printable(first.name)} has the same columns, and also has scenario "
            f"{some([quoted(name) for name in repeated], 3)}.",
            "If the files are for different elements, say so with --map FILE:HEADING=MEANING.",
            second.name,
        )
    if any(heading.shape != second.headings[c].shape for c, heading in first.headings.items()):
        problem = f"This file and {printable(first.name)} have the same columns, but not as shapes."
        raise InputError(problem, "Map both alike.", second.name)
    if one.hours_per_row and other.hours_per_row and one.hours_per_row != other.hours_per_row:
        raise InputError(
            f"Its rows last {other.hours_per_row:g} h, and those of {printable(first.name)} "
            f"{one.hours_per_row:g} h.",
            "Screen the files one at a time.",
            second.name,
        )
    count = len(first.cells) + len(second.cells)
    check_size(second.name, count, len(first.headings))
    times = None if one.times is None or other.times is None else np.r_[one.times, other.times]
    hours = one.hours_per_row if other.hours_per_row else None
    return replace(
        first,
        name=f"{first.name} + {second.name}",
        cells=Dense(np.vstack([first.matrix(), second.matrix()])),
        identity=Identity(np.arange(count), names, times, hours),
    )


def _beside(first: Reading, second: Reading) -> Reading:
    for index, column in enumerate(second.headings):
        if column in first.headings:
            problem = f"{printable(first.name)} gives {column.name} too."
            raise second.error_at(problem, "Delete or ignore one of the two columns.", index)
    _check_both_named(first, second)
    wanted, offered = _keys(first, second), _keys(second, first)
    row_of = {key: row for row, key in enumerate(offered)}
    if missing := [row for row, key in enumerate(wanted) if key not in row_of]:
        raise InputError(
            f"The file lacks {counted(len(missing), 'scenario')} of {printable(first.name)}, "
            f"from {first.label(missing[0])}. Its own start at {second.label(0)}.",
            "The first file sets the scenarios, so give the shortest first.",
            second.name,
        )
    notes = []
    if extra := len(offered) - len(wanted):
        notes.append(
            f"{printable(second.name)} has {counted(extra, 'scenario')} that "
            f"{printable(first.name)} lacks, which are left out."
        )
    rows = np.array([row_of[key] for key in wanted])
    both = first.beside(replace(second, cells=Dense(second.matrix()[rows]), notes=notes))
    return replace(both, name=f"{first.name} + {second.name}")


def _keys(reading: Reading, other: Reading) -> list[object]:
    """Times if they tell the scenarios of both files apart; else labels, or positions."""
    times = [one.identity.times for one in (reading, other)]
    if all(one is not None and len(np.unique(one)) == len(one) for one in times):
        return list(np.asarray(times[0]).tolist())
    return list(reading.identity.names or range(len(reading.cells)))


def _check_both_named(first: Reading, second: Reading) -> None:
    if (first.identity.names is None) != (second.identity.names is None):
        lacking = first if first.identity.names is None else second
        problem = "This file has no label or time, so it cannot be joined to one that has."
        raise InputError(problem, "Add a scenario or time column.", lacking.name)
