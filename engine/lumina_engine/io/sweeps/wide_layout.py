"""The wide layout of a sweep: a row for each scenario, and a column for each value."""

from dataclasses import replace

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io.sweeps import plausibility
from lumina_engine.io.sweeps.assignment import Assignment
from lumina_engine.io.sweeps.headings import ELEMENT_OF, Heading
from lumina_engine.io.sweeps.readings import SUMMABLE_ROLES, Reading
from lumina_engine.io.sweeps.scenario_labels import identify
from lumina_engine.io.sweeps.values import read_values
from lumina_engine.scenarios.sampling import Grouping
from lumina_engine.scenarios.table import Column, Dense
from lumina_engine.wording import quoted, some


def read_wide(
    assignment: Assignment, keys: dict[int, Heading], numbered: Grouping | None
) -> Reading:
    """`keys` are the columns that name the scenarios. Bare numbers count `numbered`."""
    assignment = _with_numbers_resolved(assignment, numbered)
    sheet, network = assignment.sheet, assignment.network
    parts = _places_by_column(assignment)
    columns = sorted(parts)  # a fixed order, so that the same content has the same digest
    places = [place for column in columns for place in parts[column]]
    counts = np.array([len(parts[column]) for column in columns])
    firsts = np.cumsum(counts) - counts
    error_at = _blaming(assignment, [parts[column][0] for column in columns])
    in_case = plausibility.case_values(network, columns, error_at)
    identity = identify(sheet, keys)
    roles = [column.role for column in columns for _ in parts[column]]
    values, units, notes = read_values(
        assignment, places, roles, np.repeat(in_case, counts), identity.hours_per_row
    )
    if len(places) > len(columns):
        values = np.add.reduceat(values, firsts, axis=1)
        summed = [column.name for column in columns if parts[column][1:]]
        notes.append(f"Several columns add up to {some(summed)}.")
    headings = {
        column: replace(assignment.headings[places[first]], unit=units[first])
        if units[first]
        else assignment.headings[places[first]]
        for column, first in zip(columns, firsts.tolist(), strict=True)
    }
    notes = [*sheet.notes, *notes, *identity.notes]
    return Reading(sheet.path.name, headings, Dense(values), in_case, identity, notes, error_at)


def _blaming(assignment: Assignment, places: list[int]) -> plausibility.ErrorMaker:
    def error_at(problem: str, remedy: str, index: int, as_shapes: bool = False) -> InputError:
        suggested = assignment.as_shapes() if as_shapes else None
        return assignment.error(problem, remedy, column=places[index], suggested=suggested)

    return error_at


def _with_numbers_resolved(assignment: Assignment, numbered: Grouping | None) -> Assignment:
    headings = assignment.headings
    if not (bare := [place for place, heading in headings.items() if heading.role == "number"]):
        return assignment
    if numbered is None:
        numbers = [headings[place].number or 0 for place in bare]
        numbered = plausibility.grouping_of(assignment.network, numbers, _blaming(assignment, bare))
        assignment = assignment.with_note(f"The numbered columns are read as MW by {numbered}.")
    role = plausibility.column_for(numbered, 0).role
    return replace(
        assignment, headings=headings | {p: replace(headings[p], role=role) for p in bare}
    )


def _places_by_column(assignment: Assignment) -> dict[Column, list[int]]:
    found: dict[Column, dict[str, int]] = {}
    for place, heading in assignment.headings.items():
        if not heading.holds_values:
            continue
        column = Column(heading.role, heading.number or 0)
        if heading.number is None and heading.role == "pd":
            column = Column("total")
        elif heading.number is None and (element := ELEMENT_OF.get(heading.role)):
            problem = f"This column does not say which {element} it is for."
            remedy = f"Name it like {heading.role}_5, or add a {element} column."
            raise assignment.error(problem, remedy, column=place)
        parts = found.setdefault(column, {})
        other = parts.get(heading.part, next(iter(parts.values()), None))
        if other is not None and not (
            column.role in SUMMABLE_ROLES
            and heading.part
            and not {"", heading.part} & parts.keys()
            and heading.shape == assignment.headings[other].shape
        ):
            problem = f"Columns {other + 1} and {place + 1} both give {column.name}."
            unwanted = other if heading.mapped else place
            text = assignment.sheet.headings[unwanted]
            remedy = f"Delete or ignore one of them, such as {quoted(text)}."
            raise assignment.error(problem, remedy, column=place, suggested={text: "ignore"})
        parts[heading.part] = place
    return {column: list(parts.values()) for column, parts in found.items()}
