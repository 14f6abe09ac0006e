"""The two layouts of a sweep: wide, with a row per scenario, and long, with a row per load."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.errors import InputError
from lumina_engine.io.sweeps import plausibility
from lumina_engine.io.sweeps.headings import Heading
from lumina_engine.io.sweeps.scenario_labels import Identity, identify
from lumina_engine.io.tables.numbers import read_numbers, read_whole_numbers
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.network.labels import counted, printable
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import Grouping
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.scenarios.table import GROUPS, Column, Dense, Sparse, Table
from lumina_engine.wording import quoted

_SWITCHES = {"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}


def read_wide(
    sheet: Sheet,
    network: Network,
    keys: dict[int, str],
    headings: dict[int, Heading],
    grouping: Grouping | None,
) -> Sweep:
    """`keys` and `headings` describe the naming columns and the value columns, by position."""
    by_column, notes = _wide_columns(sheet, network, headings, grouping)
    # A fixed order, so that the same content has the same digest.
    columns = sorted(by_column)
    places = [by_column[column] for column in columns]
    units = [headings[place].unit for place in places]
    error_at = _blaming(sheet, places)
    in_case = plausibility.case_values(network, columns, error_at)
    sheet = _with_switches_as_numbers(
        sheet, [by_column[c] for c in columns if c.role in ("status", "branch")]
    )
    roles = [column.role for column in columns]
    values, units = _read_values(sheet, network, places, roles, units, in_case, notes)
    _check_ranges(sheet, columns, places, values)

    loads = [i for i, role in enumerate(roles) if role in ("pd", "area", "zone")]
    if "total" in roles and loads:
        total = roles.index("total")
        differs = ~np.isclose(values[:, total], values[:, loads].sum(axis=1), rtol=2e-3, atol=0.5)
        problem = "{cell} is not the sum of the other loads in its row."
        sheet.refuse(differs, places[total], problem, "Keep either the total or its parts.")
        notes.append(f"Column {quoted(sheet.headings[places[total]])} only adds up the others.")
        values, in_case = np.delete(values, total, axis=1), np.delete(in_case, total)
        del columns[total], places[total], units[total]
    _check_remainders(sheet, network, columns, places, values)
    identity = identify(sheet, keys)
    return _sweep(sheet, network, columns, Dense(values), in_case, units, error_at, identity, notes)


def read_long(
    sheet: Sheet,
    network: Network,
    keys: dict[int, str],
    headings: dict[int, Heading],
    element_column: int,
    grouping: str,
) -> Sweep:
    """`element_column` says which bus, area or zone each row is about."""
    allowed = ("pd", "qd") if grouping == "bus" else ("pd",)
    by_role: dict[str, int] = {}
    for place, heading in headings.items():
        role = "pd" if heading.role == "total" else heading.role
        if role not in allowed or heading.number is not None or role in by_role:
            raise sheet.error(
                f"A table with a {grouping} column has one {' and one '.join(allowed)} column.",
                f"Remove this one, or use the wide layout, which has no {grouping} column.",
                column=place,
            )
        by_role[role] = place
    roles = sorted(by_role)
    places = [by_role[role] for role in roles]
    numbers, first_row, element = np.unique(
        read_whole_numbers(sheet, element_column), return_index=True, return_inverse=True
    )
    columns = [
        Column(role if grouping == "bus" else grouping, number)
        for role in roles
        for number in numbers.tolist()
    ]

    def error_at(problem: str, remedy: str, index: int) -> InputError:
        which, member = divmod(index, len(numbers))
        remedy = remedy.replace(f"'{columns[index].name} (", f"'{roles[which]} (")
        return sheet.error(problem, remedy, int(first_row[member]), element_column)

    in_case = plausibility.case_values(network, columns, error_at)
    cell_columns = element[:, None] + len(numbers) * np.arange(len(roles))
    notes: list[str] = []
    units = [headings[place].unit for place in places]
    values, units = _read_values(sheet, network, places, roles, units, in_case[cell_columns], notes)
    identity = identify(sheet, keys, element)
    if short := int((np.bincount(identity.scenario) < len(numbers)).sum()):
        notes.append(
            f"In {counted(short, 'scenario')}, a {grouping} that others name has no row, "
            "and keeps the case's load."
        )
    rows = np.repeat(identity.scenario, len(roles))
    cells: Dense | Sparse = Sparse.of(in_case, rows, cell_columns.ravel(), values.ravel())
    if 3 * values.size >= len(cells) * len(columns):  # then the matrix is the smaller form
        cells = Dense(cells.block(np.arange(len(cells))))
    units = [unit for unit in units for _ in numbers]
    return _sweep(sheet, network, columns, cells, in_case, units, error_at, identity, notes)


def _sweep(
    sheet: Sheet,
    network: Network,
    columns: list[Column],
    cells: Dense | Sparse,
    in_case: Floats,
    units: list[str],
    error_at: plausibility.ErrorMaker,
    identity: Identity,
    notes: list[str],
) -> Sweep:
    peaks = cells.peaks
    plausibility.check_groups(network, columns, peaks, error_at)
    plausibility.question_sizes(network, columns, cells, in_case, units, error_at)
    table = Table(network, columns, cells)
    return Sweep(
        table.equipped(network),
        table,
        printable(sheet.path.name),
        identity.names,
        identity.times,
        identity.hours_per_row,
        (*sheet.notes, *notes, *identity.notes, *plausibility.remarks(network, columns, peaks)),
    )


def _blaming(sheet: Sheet, places: list[int]) -> plausibility.ErrorMaker:
    return lambda problem, remedy, index: sheet.error(problem, remedy, column=places[index])


def _wide_columns(
    sheet: Sheet, network: Network, headings: dict[int, Heading], grouping: Grouping | None
) -> tuple[dict[Column, int], list[str]]:
    notes = []
    bare = [place for place, heading in headings.items() if heading.role == "number"]
    if bare and grouping is None:
        numbers = [headings[place].number or 0 for place in bare]
        grouping = plausibility.grouping_of(network, numbers, _blaming(sheet, bare))
        notes.append(f"The numbered columns are read as MW by {grouping}.")
    found: dict[Column, int] = {}
    for place, heading in headings.items():
        column = Column(heading.role, heading.number or 0)
        if heading.role == "number":
            column = plausibility.column_for(grouping or "bus", column.number)
        elif heading.number is None and heading.role == "pd":
            column = Column("total")
        elif heading.number is None and heading.role == "qd":
            remedy = "Name it like qd_5, or add a bus column."
            raise sheet.error("This column does not say which bus it is for.", remedy, column=place)
        if column in found:
            problem = f"Columns {found[column] + 1} and {place + 1} both give {column.name}."
            raise sheet.error(problem, "Delete one of them.", column=place)
        found[column] = place
    return found, notes


def _with_switches_as_numbers(sheet: Sheet, places: list[int]) -> Sheet:
    columns = list(sheet.columns)
    for place in places:
        if columns[place].dtype == pl.String:
            columns[place] = sheet.text(place).str.to_lowercase().replace(_SWITCHES)
    return replace(sheet, columns=columns)


def _read_values(
    sheet: Sheet,
    network: Network,
    places: list[int],
    roles: list[str],
    units: list[str],
    in_case: Floats,
    notes: list[str],
) -> tuple[Floats, list[str]]:
    """Values in MW and MVAr, and the unit that each column's heading or first cell states."""
    units = [unit or _unit_in_cell(sheet, at) for unit, at in zip(units, places, strict=True)]
    divisors = plausibility.divisors(network, roles, units, _blaming(sheet, places))
    values, remarks = read_numbers(sheet, places, units, in_case * divisors)
    notes += remarks
    if (divisors != 1).any():
        values /= divisors
    if "pu" in (
        unit for unit, role in zip(units, roles, strict=True) if role not in ("scale", "vg")
    ):
        notes.append(f"Per-unit loads are on the case's base of {network.base_mva:g} MVA.")
    return values, units


def _unit_in_cell(sheet: Sheet, place: int) -> str:
    cell = sheet.columns[place][0]
    found = isinstance(cell, str) and re.search(r"\d\s?([kmg]w|[km]var|%)\s*$", cell.lower())
    return found[1] if found else ""


def _check_ranges(sheet: Sheet, columns: list[Column], places: list[int], values: Floats) -> None:
    for index, (column, place) in enumerate(zip(columns, places, strict=True)):
        if column.role in ("status", "branch"):
            bad = ~np.isin(values[:, index], (0, 1))
            sheet.refuse(bad, place, "{cell} is not a status.", "Write 1 for on and 0 for off.")
        elif column.role == "rating":
            sheet.refuse(values[:, index] <= 0, place, "{cell} is not a rating.", "Give it in MVA.")
        elif column.role == "vg":
            bad = np.abs(values[:, index] - 1) > 0.5
            sheet.refuse(bad, place, "{cell} is not a voltage set point.", "Give it in per unit.")
        elif column.role in ("scale", "pmax"):
            problem = f"{{cell}} is negative, which a {column.role} cannot be."
            sheet.refuse(values[:, index] < 0, place, problem)


def _check_remainders(
    sheet: Sheet, network: Network, columns: list[Column], places: list[int], values: Floats
) -> None:
    """A total includes the buses that have columns of their own, so it must cover them."""
    for index, group in enumerate(columns):
        if group.role in GROUPS:
            inside = set(network.buses.number[group.members(network)].tolist())
            if named := [i for i, c in enumerate(columns) if c.role == "pd" and c.number in inside]:
                sheet.refuse(
                    values[:, index] < values[:, named].sum(axis=1) - 1e-6,
                    places[index],
                    "{cell} is less than the pd columns give to buses within it.",
                    "A total includes those buses.",
                )
