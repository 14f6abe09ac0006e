"""Several files as one sweep: one after another, or side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.sweeps.readings import Reading, with_shapes_scaled
from lumina_engine.io.sweeps.scenario_labels import Identity
from lumina_engine.io.tables.sheet import check_size
from lumina_engine.network.labels import counted, printable
from lumina_engine.scenarios.period import Period
from lumina_engine.scenarios.table import Column, Dense
from lumina_engine.wording import quoted, some


def joined(readings: list[Reading], period: Period | None) -> Reading:
    """Files with the same columns follow one another. The rest are set side by side."""
    if len(readings) == 1:
        return with_shapes_scaled(readings[0])
    alike: dict[tuple[Column, ...], list[Reading]] = {}
    for reading in readings:
        alike.setdefault(tuple(reading.headings), []).append(replace(reading, notes=[]))
    # A shape peaks where its whole series does, whichever rows are kept.
    parts = [with_shapes_scaled(reduce(_followed_by, files)) for files in alike.values()]
    whole = reduce(_beside, _aligned(parts, period)) if parts[1:] else parts[0]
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
    return replace(first.beside(second), name=f"{first.name} + {second.name}")


def _aligned(parts: list[Reading], period: Period | None) -> list[Reading]:
    """Each with the scenarios that all have. None may lack one of the shortest's in the period."""
    for part in parts[1:]:
        _check_both_named(parts[0], part)
    rows = [{key: row for row, key in enumerate(keys)} for keys in _keys(parts)]
    wanted = [
        list(compress(keys, period.contains(times)))
        if period and (times := part.identity.times) is not None
        else list(keys)
        for part, keys in zip(parts, rows, strict=True)
    ]
    # Rows with no label are matched by position, which only files of one length can be.
    choose = min if parts[0].identity.names else max
    leader = choose(range(len(parts)), key=lambda index: len(wanted[index]) or np.inf)
    for part, own in zip(parts, rows, strict=True):
        if missing := [key for key in wanted[leader] if key not in own]:
            raise InputError(
                f"The file lacks {counted(len(missing), 'scenario')} of "
                f"{printable(parts[leader].name)}, from "
                f"{parts[leader].label(rows[leader][missing[0]])}. Its own run from "
                f"{part.label(0)} to {part.label(len(own) - 1)}.",
                "Give files for the same scenarios, or a --period that they all cover.",
                part.name,
            )
    shared = [key for key in rows[0] if all(key in own for own in rows[1:])]
    if not shared:
        raise InputError(f"No scenario starts within {period}.", "Check the dates.")
    aligned = []
    for part, own, keys in zip(parts, rows, wanted, strict=True):
        if extra := len(keys) - len(wanted[leader]):
            note = (
                f"{printable(part.name)} has {counted(extra, 'scenario')} that "
                f"{printable(parts[leader].name)} lacks, which are left out."
            )
            part = replace(part, notes=[*part.notes, note])
        aligned.append(part.of_rows(np.array([own[key] for key in shared])))
    # The rows are as long as those of the file that sets them.
    hours = parts[leader].identity.hours_per_row
    return [replace(one, identity=replace(one.identity, hours_per_row=hours)) for one in aligned]


def _keys(parts: list[Reading]) -> list[Sequence[object]]:
    """Times if they tell the scenarios of every file apart; else labels, or positions."""
    times = [part.identity.times for part in parts]
    if all(one is not None and len(np.unique(one)) == len(one) for one in times):
        return [np.asarray(one).tolist() for one in times]
    return [part.identity.names or range(len(part.cells)) for part in parts]


def _check_both_named(first: Reading, second: Reading) -> None:
    if (first.identity.names is None) != (second.identity.names is None):
        lacking = first if first.identity.names is None else second
        problem = "This file has no label or time, so it cannot be joined to one that has."
        raise InputError(problem, "Add a scenario or time column.", lacking.name)
