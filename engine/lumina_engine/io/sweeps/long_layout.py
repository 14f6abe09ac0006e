"""The long layout of a sweep: a row for each scenario and bus, area, zone, unit or branch."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.errors import InputError
from lumina_engine.io.sweeps import plausibility
from lumina_engine.io.sweeps.assignment import Assignment, refuse_ambiguous, settled
from lumina_engine.io.sweeps.headings import ELEMENT_OF, Heading
from lumina_engine.io.sweeps.names import USUAL_ROLES, name_key
from lumina_engine.io.sweeps.readings import SUMMABLE_ROLES, Reading
from lumina_engine.io.sweeps.scenario_labels import Identity, codes, distinct, identify
from lumina_engine.io.sweeps.values import read_values
from lumina_engine.io.tables.numbers import read_whole_numbers
from lumina_engine.io.tables.sheet import MAX_COLUMNS
from lumina_engine.network.labels import counted
from lumina_engine.scenarios.table import Column, Dense, Sparse
from lumina_engine.wording import quoted, some

_ANY_LOAD = ("pd", "total")  # the MW of whatever the row is about


@dataclass(frozen=True, eq=False)
class _Elements:
    """What the rows of a long table are about."""

    headings: list[Heading]
    first_row: Ints
    of_row: Ints


def read_long(
    assignment: Assignment, keys: dict[int, Heading], element_column: int, parts: list[int]
) -> Reading:
    """Rows of one scenario and element that differ in the columns `parts` add up."""
    kind = assignment.headings[element_column].role
    places = [place for place, heading in assignment.headings.items() if heading.holds_values]
    assignment, elements = _elements(assignment, element_column, places)
    sheet = assignment.sheet
    targets = [
        [_target(assignment, place, element, kind) for place in places]
        for element in elements.headings
    ]
    given = [[Column(one.role, one.number or 0) for one in row] for row in targets]
    if len(set(given[0])) < len(places):
        problem = f"Two columns give the same value of each {kind}."
        raise assignment.error(problem, "Delete or ignore one of them.", column=places[-1])
    source = {column: (e, v) for e, row in enumerate(given) for v, column in enumerate(row)}
    columns = sorted(source)

    def error_at(problem: str, remedy: str, index: int, as_shapes: bool = False) -> InputError:
        element, value = source[columns[index]]
        role = assignment.headings[places[value]].role.replace("total", "pd")
        remedy = remedy.replace(f"'{columns[index].name} (", f"'{role} (")
        suggested = assignment.as_shapes() if as_shapes else None
        row = int(elements.first_row[element])
        return assignment.error(problem, remedy, row, element_column, suggested)

    in_case = plausibility.case_values(assignment.network, columns, error_at)
    position = {column: index for index, column in enumerate(columns)}
    of_element = np.array([[position[column] for column in row] for row in given])
    cell_columns = of_element[elements.of_row]
    roles = [column.role for column in given[0]]
    summable = all(column.role in SUMMABLE_ROLES for column in columns)
    within = [elements.of_row, *(codes(sheet.columns[part]) for part in parts if summable)]
    identity = identify(sheet, keys, within)
    values, units, notes = read_values(
        assignment, places, roles, in_case[cell_columns], identity.hours_per_row
    )
    notes += _gaps(assignment, identity, elements, of_element[:, 0], summable, element_column)
    rows, cell_columns = np.repeat(identity.scenario, len(places)), cell_columns.ravel()
    values = values.ravel()
    if within[1:] or len(columns) < of_element.size:
        cell, first = distinct([rows, cell_columns], len(rows))
        if not first.all():
            summed = [columns[index].name for index in np.unique(cell_columns[~first]).tolist()]
            notes.append(f"Several rows of a scenario add up to {some(summed)}.")
            rows, cell_columns = rows[first], cell_columns[first]
            values = np.bincount(cell, values).astype(np.float64)
    cells: Dense | Sparse = Sparse.of(in_case, rows, cell_columns, values)
    if 3 * values.size >= len(cells) * len(columns):  # then the matrix is the smaller form
        cells = Dense(cells.block(np.arange(len(cells))))
    headings = {
        column: replace(targets[e][v], unit=units[v]) for column, (e, v) in sorted(source.items())
    }
    notes = [*sheet.notes, *notes, *identity.notes]
    return Reading(sheet.path.name, headings, cells, in_case, identity, notes, error_at)


def _elements(
    assignment: Assignment, column: int, places: list[int]
) -> tuple[Assignment, _Elements]:
    """Rows about a name that is left out are dropped from the sheet."""
    sheet, kind = assignment.sheet, assignment.headings[column].role
    cells = sheet.columns[column].unique()
    is_number = cells.cast(pl.Float64, strict=False).is_not_null() | ~cells.str.contains(
        r"[\p{L}#]"
    )
    if kind != "name" and is_number.all():
        numbers, first_row, of_row = np.unique(
            read_whole_numbers(sheet, column), return_index=True, return_inverse=True
        )
        role = USUAL_ROLES.get(kind, kind)
        return assignment, _Elements(
            [Heading(role, n) for n in numbers.tolist()], first_row, of_row
        )
    if len(cells) > MAX_COLUMNS:
        problem = f"The column has {len(cells):,} different names; the limit is {MAX_COLUMNS:,}."
        raise assignment.error(problem, "Is it a label?", column=column)
    text = sheet.filled_text(column)
    same = {spelling: name_key(spelling) for spelling in text.unique()}
    of_row, first = distinct([codes(text.replace_strict(same))], len(sheet))
    names = text.filter(pl.Series(first)).to_list()
    assignment, headings = _resolved(assignment, column, places, names)
    kept = np.array([heading is not None for heading in headings])
    if not kept.all():
        assignment = replace(assignment, sheet=assignment.sheet.keeping(kept[of_row]))
        of_row, first = distinct([of_row[kept[of_row]]], len(assignment.sheet))
    return assignment, _Elements([one for one in headings if one], np.flatnonzero(first), of_row)


def _resolved(
    assignment: Assignment, column: int, places: list[int], names: list[str]
) -> tuple[Assignment, list[Heading | None]]:
    """Names that the case does not know add up, if the map makes their values the total."""
    sheet, kind = assignment.sheet, assignment.headings[column].role
    value = assignment.headings[places[0]]
    kinds: tuple[str, ...] = (kind,)
    if kind == "name":
        kinds = (
            ("bus", "area", "zone")
            if value.role in _ANY_LOAD
            else (ELEMENT_OF.get(value.role, "bus"),)
        )
    readings = settled([assignment.meanings.of_name(name, kinds) for name in names])
    for name, found in zip(names, readings, strict=True):
        refuse_ambiguous(assignment, name, found)
    is_used = [bool(found) and found[0].role != "ignore" for found in readings]
    unknown = [name for name, found in zip(names, readings, strict=True) if not found]
    if unknown and not any(is_used) and value.role == "total" and (value.mapped or value.shape):
        return assignment, [None if found else Heading("total") for found in readings]
    is_told = any(found and found[0].mapped for found in readings)
    if not any(is_used) or (unknown and not is_told):
        suggested = dict.fromkeys(unknown, "ignore")
        remedy = "Give each a meaning, such as area_1 or pd_5."
        if not any(is_used) and value.role in _ANY_LOAD:
            whole = assignment.total_or_shape(places[0], len(names))
            remedy = "Give each a meaning, such as area_1, or else add them all up."
            suggested = {sheet.headings[places[0]]: whole}
        listed = some([quoted(name) for name in unknown or names])
        problem = f"The case has no {' or '.join(kinds)} named {listed}."
        raise assignment.error(problem, remedy, None, column, suggested, unknown)
    if unknown:
        assignment = assignment.with_note(
            f"The rows of {some([quoted(n) for n in unknown])} are not used."
        )
    return assignment, [
        found[0] if used else None for found, used in zip(readings, is_used, strict=True)
    ]


def _target(assignment: Assignment, place: int, element: Heading, kind: str) -> Heading:
    """What one column of values gives for one element."""
    value, of_element = assignment.headings[place], ELEMENT_OF.get(element.role)
    role = "branch" if (value.role, of_element) == ("status", "branch") else value.role
    is_any = role in _ANY_LOAD and (element.mapped or of_element not in ("gen", "branch"))
    is_whole = element.number is not None or element.role == "total"
    if (
        value.number is not None
        or not is_whole
        or not (is_any or ELEMENT_OF.get(role, "") == of_element)
    ):
        allowed = " or ".join(role for role, of in ELEMENT_OF.items() if of == of_element)
        raise assignment.error(
            f"In a table with a {kind} column, the values are {allowed or 'MW'}.",
            f"Remove this column, or use the wide layout, which has no {kind} column.",
            column=place,
        )
    return replace(
        value,
        role=element.role if is_any else role,
        number=element.number,
        shape=value.shape or element.shape,
        named=element.named,
        mapped=value.mapped or element.mapped,
    )


def _gaps(
    assignment: Assignment,
    identity: Identity,
    elements: _Elements,
    column_of: Ints,
    summable: bool,
    element_column: int,
) -> list[str]:
    """An element with no row keeps the case's value, but a sum may not lack a part."""
    sheet, scenario = assignment.sheet, identity.scenario
    first = distinct([scenario, elements.of_row], len(sheet))[1]
    count = int(scenario.max()) + 1
    is_part = np.bincount(column_of)[column_of] > 1
    lacking = is_part & (np.bincount(elements.of_row[first]) < count)
    for element in np.flatnonzero(lacking | (is_part & (not summable))).tolist():
        row = int(elements.first_row[element])
        name = quoted(sheet.text(element_column)[row])
        if not summable:
            problem = f"{name} means the same as another name, and these values do not add up."
            raise assignment.error(problem, "Ignore one of them.", row, element_column)
        missing = np.setdiff1d(np.arange(count), scenario[elements.of_row == element])[0]
        label = quoted(identity.names[missing]) if identity.names else missing + 1
        problem = f"Scenario {label} has no row for {name}, so its sum would be too small."
        raise sheet.error(problem, "Add the row, or delete that scenario.", column=element_column)
    if short := int((np.bincount(scenario[first]) < len(elements.headings)).sum()):
        kind = assignment.headings[element_column].role
        return [
            f"In {counted(short, 'scenario')}, a {kind} that others name has no row, "
            "and keeps the case's value."
        ]
    return []
