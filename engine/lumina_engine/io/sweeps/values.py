"""A file's cells as MW, MVAr, factors and statuses, whatever units it states."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.io.sweeps.assignment import Assignment
from lumina_engine.io.sweeps.headings import LOAD_ROLES
from lumina_engine.io.tables.numbers import read_numbers
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.scenarios.table import natural_unit

_SWITCHES = {"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}
_SWITCH_ROLES = ("status", "branch")
_PER_MEGA = {"m": 1.0, "k": 1000.0, "g": 0.001}
_SHARES = {"factor": 1.0, "%": 100.0}


def read_values(
    assignment: Assignment,
    places: list[int],
    roles: list[str],
    in_case: Floats,
    hours: float | None,
) -> tuple[Floats, list[str], list[str]]:
    """A [row, column] matrix, the unit that each column's heading or first cell states, and notes.

    `in_case` broadcasts to the matrix. `hours` is the length of a row, which turns MWh into MW.
    """
    sheet, base = assignment.sheet, assignment.network.base_mva
    columns = list(sheet.columns)
    for place, role in zip(places, roles, strict=True):
        if role in _SWITCH_ROLES and columns[place].dtype == pl.String:
            columns[place] = sheet.text(place).str.to_lowercase().replace(_SWITCHES)
    sheet = replace(sheet, columns=columns)
    units = [assignment.headings[place].unit or _unit_in_cell(columns[place]) for place in places]
    divisors = np.ones(len(places))
    for index, (role, unit) in enumerate(zip(roles, units, strict=True)):
        if unit and not assignment.headings[places[index]].shape:
            if unit not in (known := _divisors(role, base, hours)):
                remedy = f"Give it in {natural_unit(role)}." if known else "Remove the unit."
                why = ", since the rows have no duration" * (unit.endswith("wh") and not hours)
                problem = f"This column cannot be in {unit}{why}."
                raise assignment.error(problem, remedy, column=places[index])
            divisors[index] = known[unit]
    values, notes = read_numbers(sheet, places, units, in_case * divisors)
    if (divisors != 1).any():
        values /= divisors
    for index, (role, unit) in enumerate(zip(roles, units, strict=True)):
        if unit in _SHARES and role in ("pmax", "rating"):
            limit = np.broadcast_to(in_case, values.shape)[:, index]
            sheet.refuse(
                np.isinf(limit), places[index], "The case has no limit for {cell} to scale."
            )
            values[:, index] *= limit
        if role not in (*LOAD_ROLES, "qd"):
            _check_range(sheet, places[index], role, values[:, index])
    if any(u == "pu" and role not in ("scale", "vg") for u, role in zip(units, roles, strict=True)):
        notes.append(f"Per-unit loads are on the case's base of {base:g} MVA.")
    return values, units, notes


def _divisors(role: str, base_mva: float, hours: float | None) -> dict[str, float]:
    """For each unit that a role may come in, what to divide by."""
    if role in _SWITCH_ROLES:
        return {}
    if role in ("scale", "vg"):
        return _SHARES | {"pu": 1.0}
    if role == "rating":
        return _SHARES | {"mva": 1.0}
    stem = "var" if role == "qd" else "w"
    known = {prefix + stem: size for prefix, size in _PER_MEGA.items()}
    if hours:
        known |= {unit + "h": size * hours for unit, size in known.items()}
    if role in (*LOAD_ROLES, "qd", "add"):  # for a unit, pu could as well be a share of its rating
        known["pu"] = 1 / base_mva
    return known | _SHARES if role == "pmax" else known


def _unit_in_cell(cells: pl.Series) -> str:
    if cells.dtype != pl.String:
        return ""
    found = re.search(r"\d\s?([kmg]wh?|[km]var|mva|%)\s*$", (cells[0] or "").lower())
    return found[1] if found else ""


def _check_range(sheet: Sheet, place: int, role: str, values: Floats) -> None:
    if role in _SWITCH_ROLES:
        bad = ~np.isin(values, (0, 1))
        sheet.refuse(bad, place, "{cell} is not a status.", "Write 1 for on and 0 for off.")
    elif role == "rating":
        sheet.refuse(values <= 0, place, "{cell} is not a rating.", "Give it in MVA.")
    elif role == "vg":
        bad = np.abs(values - 1) > 0.5
        sheet.refuse(bad, place, "{cell} is not a voltage set point.", "Give it in per unit.")
    elif role in ("scale", "pmax"):
        sheet.refuse(values < 0, place, f"{{cell}} is negative, which a {role} cannot be.")
