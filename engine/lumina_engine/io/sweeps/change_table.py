"""MATPOWER's change tables (see its `apply_changes`), as sweeps or as lists of contingencies."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.constants import DEFINE_CONSTANTS as CODE
from lumina_engine.io.cases.matpower.matlab.script import run_script
from lumina_engine.io.cases.matpower.matlab.values import Matrix
from lumina_engine.io.sweeps import plausibility
from lumina_engine.network.labels import printable
from lumina_engine.network.model import BusKind, Network
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.scenarios.sampling import Grouping
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.scenarios.table import GROUPS, Column, Sparse, Table

_ALL_LOADS = (CODE["CT_LOAD_ALL_PQ"], CODE["CT_LOAD_ALL_P"])
_WITH_Q = (CODE["CT_LOAD_ALL_PQ"], CODE["CT_LOAD_FIX_PQ"])
_WITHOUT_Q = (CODE["CT_LOAD_ALL_P"], CODE["CT_LOAD_FIX_P"])
_HOURS_IN_A_YEAR = (8760, 8784)


@dataclass(frozen=True, eq=False)
class _Changes:
    path: Path
    lines: Ints
    label: Floats
    table: Ints
    row: Ints
    column: Ints
    kind: Ints
    value: Floats

    def error(self, problem: str, remedy: str, entry: int) -> InputError:
        return InputError(problem, remedy, self.path, f"line {self.lines[entry]}")

    def refuse(self, bad: Bools, problem: str, remedy: str = "") -> None:
        if bad.any():
            raise self.error(problem, remedy, int(np.argmax(bad)))

    def to(self, table: str, column: str) -> Bools:
        return np.asarray((self.table == CODE[table]) & (self.column == CODE[column]))

    def sets(self) -> tuple[list[str], Ints]:
        """The labels, in the file's order, and each entry's place among them."""
        places = {label: i for i, label in enumerate(dict.fromkeys(self.label.tolist()))}
        names = [repr(label).removesuffix(".0") for label in places]
        return names, np.array([places[label] for label in self.label.tolist()])


def read_load_changes(path: Path, network: Network, grouping: Grouping | None) -> Sweep:
    """One scenario for each label. `grouping` can say that the table's areas are zones."""
    changes = _read(path)
    changes.refuse(
        changes.to("CT_TBRCH", "BR_STATUS"),
        "This table switches branches, so it is a list of contingencies.",
        "Give it to --outages.",
    )
    areas, notes = _areas_or_zones(changes, network, grouping)
    targets = np.column_stack([changes.table, changes.row, changes.column])
    _, first, column = np.unique(targets, axis=0, return_index=True, return_inverse=True)
    columns = [_column(changes, entry, network, areas) for entry in first.tolist()]

    def error_at(problem: str, remedy: str, index: int, as_shapes: bool = False) -> InputError:
        return changes.error(problem, remedy, first[index])

    in_case = plausibility.case_values(network, columns, error_at)
    _refuse_overlaps(network, columns, error_at)
    names, scenario = changes.sets()
    repeated = np.ones(len(scenario), dtype=bool)
    repeated[np.unique(scenario * len(columns) + column, return_index=True)[1]] = False
    changes.refuse(repeated, "This label already changes this value.", "Merge the two changes.")

    old = in_case[column]
    values = np.select(
        [changes.kind == CODE["CT_REL"], changes.kind == CODE["CT_ADD"]],
        [old * changes.value, old + changes.value],
        changes.value,
    )
    roles = np.array([one.role for one in columns])[column]
    changes.refuse((roles == "pmax") & (values < 0), "This makes a unit's PMAX negative.")
    changes.refuse(~np.isfinite(values), "The case sets no limit here to scale or shift.")
    values = np.where(roles == "status", values > 0, values)
    scales = changes.kind == CODE["CT_REL"]
    values = np.where(scales, values, values * _energised_shares(network, columns)[column])
    cells = Sparse.of(in_case, scenario, column, values)
    plausibility.check_groups(network, columns, cells.peaks, error_at)
    entries = [(scenario, column, values)]
    for index in np.flatnonzero(in_case == 0).tolist():
        scaling = scales & (column == index)
        for bus in _reactive_only(network, columns[index]).tolist() if scaling.any() else ():
            mvar = changes.value[scaling] * network.buses.qd[bus]
            entries.append((scenario[scaling], np.full(len(mvar), len(columns)), mvar))
            columns.append(Column("qd", int(network.buses.number[bus])))
    if entries[1:]:
        in_case = plausibility.case_values(network, columns, error_at)
        cells = Sparse.of(in_case, *map(np.concatenate, zip(*entries, strict=True)))
    if any(one.keeps_q for one in columns):
        notes.append("The table changes MW alone, so MVAr stay as the case has them.")
    hourly = len(names) in _HOURS_IN_A_YEAR and (changes.label == scenario + 1).all()
    if hourly:
        notes.append(f"The {len(names):,} labels are taken as the hours of a year.")
    notes += plausibility.remarks(network, columns, cells.peaks)
    table = Table(network, columns, cells)
    hours = 1.0 if hourly else None
    return Sweep(network, table, printable(path.name), tuple(names), None, hours, tuple(notes))


def read_outage_changes(path: Path, network: Network) -> list[Contingency]:
    changes = _read(path)
    is_branch, is_gen = changes.to("CT_TBRCH", "BR_STATUS"), changes.to("CT_TGEN", "GEN_STATUS")
    changes.refuse(
        ~(is_branch | is_gen) | (changes.kind == CODE["CT_ADD"]) | (changes.value != 0),
        "A contingency can only set BR_STATUS or GEN_STATUS to 0.",
        "Give a table of load changes to --loads.",
    )
    count = np.where(is_branch, len(network.branches), len(network.gens))
    changes.refuse(
        (changes.row < 1) | (changes.row > count),
        f"The case has no such row: it has {len(network.branches)} branches and "
        f"{len(network.gens)} generators.",
        "Is this table for another case?",
    )
    names, which = changes.sets()
    elements: list[tuple[set[int], set[int]]] = [(set(), set()) for _ in names]
    for one, gen, row in zip(which.tolist(), is_gen.tolist(), changes.row.tolist(), strict=True):
        elements[one][gen].add(row - 1)
    return [
        Contingency(name, tuple(sorted(branches)), tuple(sorted(gens)))
        for name, (branches, gens) in zip(names, elements, strict=True)
    ]


def _read(path: Path) -> _Changes:
    returned = run_script(path).fields
    table = returned.get("chgtab", next(iter(returned.values()), None))
    if not isinstance(table, Matrix) or table.is_cell or table.data.shape[1:] != (7,):
        raise InputError(
            "This file gives no MATPOWER change table.",
            "That is a matrix, chgtab, of label, prob, table, row, col, chgtype and newval.",
            path,
        )
    if not len(table.data):
        raise InputError("The change table is empty.", file=path)
    data = table.data.astype(float)
    codes = np.nan_to_num(data[:, 2:6]).clip(-1e12, 1e12).astype(np.int64)
    target, row, column, kind = codes.T
    changes = _Changes(path, table.row_lines(), data[:, 0], target, row, column, kind, data[:, 6])
    changes.refuse(~(np.abs(data) < 1e12).all(axis=1), "This row holds NaN, Inf or a huge number.")
    changes.refuse(
        (codes != data[:, 2:6]).any(axis=1), "Table, row, col and chgtype must be whole."
    )
    kinds = [CODE[name] for name in ("CT_REP", "CT_REL", "CT_ADD")]
    changes.refuse(~np.isin(changes.kind, kinds), "The chgtype is not CT_REP, CT_REL or CT_ADD.")
    return changes


def _areas_or_zones(
    changes: _Changes, network: Network, grouping: Grouping | None
) -> tuple[str, list[str]]:
    """MATPOWER means areas, but some published tables use the case's zone numbers."""
    if grouping in ("area", "zone"):
        return grouping, []
    numbers = changes.row[changes.table == CODE["CT_TAREALOAD"]]
    buses = network.buses
    if not np.isin(numbers, buses.area).all() and np.isin(numbers, buses.zone).all():
        return "zone", ["The table's areas are not the case's, but match its zones: read as zones."]
    return "area", []


def _column(changes: _Changes, entry: int, network: Network, areas: str) -> Column:
    table, row, code = (int(of[entry]) for of in (changes.table, changes.row, changes.column))
    if table in (CODE["CT_TLOAD"], CODE["CT_TAREALOAD"]) and abs(code) in _WITH_Q + _WITHOUT_Q:
        if abs(code) in _ALL_LOADS and (network.gen_on & network.gens.is_load).any():
            problem = "This would also change the case's dispatchable loads, which sweeps do not."
            raise changes.error(problem, "Use CT_LOAD_FIX_PQ or CT_LOAD_FIX_P.", entry)
        keeps_q = abs(code) in _WITHOUT_Q
        if table == CODE["CT_TAREALOAD"]:
            return Column(areas, row, keeps_q)
        if row == 0:
            return Column("total", 0, keeps_q)
        return Column("pd", _bus_number(changes, entry, network), keeps_q)
    if table == CODE["CT_TBUS"] and code in (CODE["PD"], CODE["QD"]):
        role = "pd" if code == CODE["PD"] else "qd"
        return Column(role, _bus_number(changes, entry, network), keeps_q=role == "pd")
    if table == CODE["CT_TGEN"] and code in (CODE["PMAX"], CODE["GEN_STATUS"]):
        return Column("pmax" if code == CODE["PMAX"] else "status", row)
    raise changes.error(
        "A sweep can change only fixed loads, and a unit's PMAX or GEN_STATUS.",
        "Make this change in the case itself.",
        entry,
    )


def _bus_number(changes: _Changes, entry: int, network: Network) -> int:
    """Change tables name a bus by its row."""
    row = changes.row[entry]
    if not 1 <= row <= len(network.buses):
        remedy = (
            f"Name a row from 1 to {len(network.buses)}; for all loads, use CT_TLOAD and row 0."
        )
        raise changes.error(f"The bus table has no row {row}.", remedy, entry)
    return int(network.buses.number[row - 1])


def _energised_shares(network: Network, columns: list[Column]) -> Floats:
    """MATPOWER spreads a total over isolated buses too, so only this share of it is served."""
    buses, shares = network.buses, np.ones(len(columns))
    whole = replace(network, buses=replace(buses, kind=np.full(len(buses), BusKind.LOAD)))
    for index, column in enumerate(columns):
        if column.role in GROUPS and (total := buses.pd[column.members(whole)].sum()):
            shares[index] = buses.pd[column.members(network)].sum() / total
    return shares


def _reactive_only(network: Network, column: Column) -> Ints:
    """Of a load with no MW, the buses whose MVAr a factor still scales."""
    if column.keeps_q or column.role not in ("pd", *GROUPS):
        return np.empty(0, np.int64)
    buses = network.buses
    within = buses.number == column.number if column.role == "pd" else column.members(network)
    return np.flatnonzero(within & (buses.qd != 0))


def _refuse_overlaps(
    network: Network, columns: list[Column], error_at: plausibility.ErrorMaker
) -> None:
    """MATPOWER applies changes one after another; a sweep's columns stand side by side."""
    grouped, singly = np.zeros(len(network.buses), dtype=int), set()
    for column in columns:
        if column.role in GROUPS:
            grouped += column.members(network)
    with_q = {column for column in columns if not column.keeps_q}
    in_group = set(network.buses.number[grouped > 0].tolist())
    for index, column in enumerate(columns):
        twice = column.role in GROUPS and (grouped[column.members(network)] > 1).any()
        if (
            twice
            or column.name in singly
            or (column.role == "qd" and Column("pd", column.number) in with_q)
            or (column.role in ("pd", "qd") and column.number in in_group)
        ):
            problem = f"The table changes the load of {column.name} in two different ways."
            raise error_at(problem, "Change each load in one way throughout the table.", index)
        singly.add(column.name)
