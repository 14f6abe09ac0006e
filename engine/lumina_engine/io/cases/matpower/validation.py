"""Checks a case's tables, and reports every offending element in one error."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.casefile import CaseFile
from lumina_engine.io.cases.matpower.columns import (
    BRANCH,
    BUS,
    BUS_REFERENCES,
    DC_LINE,
    GEN,
    RATINGS,
    Layout,
)
from lumina_engine.network.labels import counted
from lumina_engine.network.model import Network
from lumina_engine.network.physics import load_q_per_p

SHOWN_OF_A_KIND = 20

Table = dict[str, Floats]

_LARGEST_NUMBER = 2**53
_UPPER_LIMITS = ("vmax", "pmax", "qmax", "qmaxf", "qmaxt", "angmax", *RATINGS)
_LOWER_LIMITS = ("vmin", "pmin", "qmin", "qminf", "qmint", "angmin")


class _CaseError(NamedTuple):
    line: int
    problem: str
    remedy: str


class CaseErrors:
    def __init__(self, case: CaseFile) -> None:
        self.case = case
        self._found: list[_CaseError] = []
        self._count = 0

    def add(
        self, table: str, bad: Bools, problem: str, remedy: str, *values: Floats | Ints
    ) -> None:
        """`problem` is formatted with the 1-based `row`, and each of `values` at that row."""
        rows = np.flatnonzero(bad)
        if not len(rows):
            return
        lines = self.case.matrix(table).row_lines()
        self._count += len(rows)
        for row in rows[:SHOWN_OF_A_KIND]:
            shown = [_spelt(column[row]) for column in values]
            text = problem.format(*shown, row=row + 1)
            self._found.append(_CaseError(int(lines[row]), text[0].upper() + text[1:], remedy))

    def raise_if_any(self) -> None:
        if self._count == 1:
            line, problem, remedy = self._found[0]
            raise InputError(problem, remedy, self.case.path, f"line {line}" if line else "")
        if not self._count:
            return
        text = [f"The case has {counted(self._count, 'problem')}."]
        for position, (line, problem, remedy) in enumerate(self._found, 1):
            text.append(f"  line {line}: {problem}" if line else f"  {problem}")
            if position == len(self._found) or self._found[position].remedy != remedy:
                text.append(f"    {remedy}")
        if hidden := self._count - len(self._found):
            text.append(f"  and {hidden:,} more of these kinds.")
        raise InputError("\n".join(text), file=self.case.path)


def _spelt(value: float) -> str:
    return f"{value:.15g}".replace("inf", "Inf").replace("nan", "NaN")


def check_cells(errors: CaseErrors, tables: dict[str, Table]) -> None:
    """What must hold before the tables can be typed at all."""
    numbers = tables[BUS.table]["number"]
    for layout in (BUS, GEN, BRANCH, DC_LINE):
        who = "the bus in row {row}" if layout is BUS else f"{layout.element} {{row}}"
        for name, column in tables[layout.table].items():
            has = f"{who} has {layout.heading(name)} = {{0}}"
            allowed = np.isfinite(column)
            if name in _UPPER_LIMITS + _LOWER_LIMITS:
                allowed |= column == (np.inf if name in _UPPER_LIMITS else -np.inf)
            errors.add(layout.table, ~allowed, f"{has}.", "Give it a finite value.", column)
            if rule := _rule(name, column, numbers):
                errors.add(layout.table, allowed & ~rule[0], has + rule[1], rule[2], column)
    _, first, which = np.unique(numbers, return_index=True, return_inverse=True)
    errors.add(
        BUS.table,
        (first[which] != np.arange(len(numbers))) & np.isfinite(numbers),
        "bus {0} is in both row {1} and row {row}.",
        "Give each bus its own number.",
        numbers,
        first[which] + 1,
    )


def _rule(name: str, column: Floats, numbers: Floats) -> tuple[Bools, str, str] | None:
    """Where a column's own rule holds, how the problem's sentence ends, and the remedy."""
    if name in BUS_REFERENCES:
        return (
            np.isin(column, numbers),
            ", which is not in the bus table.",
            "Add or correct the bus.",
        )
    if name in RATINGS:
        return column >= 0, ".", "A rating is positive, or 0 for no limit."
    if name == "kind":
        return (
            np.isin(column, (1, 2, 3, 4)),
            ".",
            "Use 1 (PQ), 2 (PV), 3 (reference) or 4 (isolated).",
        )
    if name not in ("number", "area", "zone"):
        return None
    whole = (column == np.trunc(column)) & (np.abs(column) < _LARGEST_NUMBER)
    if name == "number":
        return whole & (column >= 1), ".", "Number buses with whole numbers from 1."
    return whole, ".", "Number areas and zones with whole numbers."


def check_network(errors: CaseErrors, network: Network) -> None:
    """What MATPOWER asks of the elements in service, and what no solver could do without."""
    buses, branches = network.buses, network.branches
    if not network.bus_on.any():
        raise errors.case.error("bus", "Every bus is isolated (type 4).", "Check BUS_TYPE.")
    _check_ranges(errors, network, BUS, buses, network.bus_on)
    _check_ranges(errors, network, GEN, network.gens, network.gen_on)
    _check_ranges(errors, network, BRANCH, branches, network.branch_on)
    _check_ranges(errors, network, DC_LINE, network.dc_lines, network.dc_line_on)
    number = buses.number
    errors.add(
        BUS.table,
        network.bus_on & (buses.vmax <= 0),
        "bus {0} has VMAX = {1}.",
        "Give its voltage limits in per unit, such as 1.1 and 0.9.",
        number,
        buses.vmax,
    )
    errors.add(
        BRANCH.table,
        network.branch_on & (branches.r == 0) & (branches.x == 0),
        "branch {row} ({0}–{1}) is in service with zero impedance.",
        "Give it a small BR_X such as 1e-4, or merge its two buses.",
        number[branches.from_bus],
        number[branches.to_bus],
    )
    errors.add(
        BRANCH.table,
        network.branch_on & (branches.from_bus == branches.to_bus),
        "branch {row} runs from bus {0} to itself.",
        "Correct one end, or set its BR_STATUS to 0.",
        number[branches.from_bus],
    )
    _check_dispatchable_loads(errors, network)
    _check_capability_curves(errors, network)


def _check_ranges(
    errors: CaseErrors, network: Network, layout: Layout, elements: object, on: Bools
) -> None:
    who = "bus {2}" if layout is BUS else f"{layout.element} {{row}}"
    numbers = [network.buses.number] if layout is BUS else []
    for lower in (name for name in layout.columns.values() if name in _LOWER_LIMITS):
        upper = lower.replace("min", "max")
        least, most = getattr(elements, lower), getattr(elements, upper)
        problem = f"{who} has {lower.upper()} = {{0}} above {upper.upper()} = {{1}}."
        remedy = "Correct or swap the two limits."
        errors.add(layout.table, on & (least > most), problem, remedy, least, most, *numbers)


def _check_dispatchable_loads(errors: CaseErrors, network: Network) -> None:
    gens = network.gens
    qg = gens.pg * load_q_per_p(network)
    has_q = network.gen_on & gens.is_load & ((gens.qmin != 0) | (gens.qmax != 0))
    errors.add(
        GEN.table,
        has_q & ~(np.abs(gens.qg - qg) <= 1e-6 * network.base_mva),
        "generator {row} is a dispatchable load with QG = {0}, where its limits imply {1}.",
        "Make PG and QG agree with the power factor of its limits; 0 and 0 always do.",
        gens.qg,
        qg,
    )


def _check_capability_curves(errors: CaseErrors, network: Network) -> None:
    gens = network.gens
    limits = np.array([gens.qmax, gens.qc1min, gens.qc1max, gens.qc2min, gens.qc2max])
    curved = network.gen_on & ((gens.pc1 != 0) | (gens.pc2 != 0)) & (limits != gens.qmin).any(0)
    errors.add(
        GEN.table,
        curved & (gens.pc1 >= gens.pc2),
        "generator {row} has a capability curve with PC1 = {0} not below PC2 = {1}.",
        "Put the lower output first, or set both to 0 for no curve.",
        gens.pc1,
        gens.pc2,
    )
    errors.add(
        GEN.table,
        curved & (gens.qc1max <= gens.qc1min) & (gens.qc2max <= gens.qc2min),
        "generator {row} has a capability curve that leaves no reactive range.",
        "Put QC1MAX above QC1MIN or QC2MAX above QC2MIN, or set PC1 and PC2 to 0.",
    )
