"""What files say, in MW and by element, and the sweep that this makes for a case."""

from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.io.sweeps import plausibility
from lumina_engine.io.sweeps.headings import LOAD_ROLES, Heading
from lumina_engine.io.sweeps.scenario_labels import Identity
from lumina_engine.io.tables.sheet import check_size
from lumina_engine.network.labels import counted, printable
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.scenarios.table import GROUPS, Column, Dense, Sparse, Table
from lumina_engine.wording import quoted, some

SUMMABLE_ROLES = (*LOAD_ROLES, "qd", "add", "pmax", "pmin", "pg")


@dataclass(frozen=True, eq=False)
class Reading:
    name: str
    headings: dict[Column, Heading]  # sorted, as the cells' columns are
    cells: Dense | Sparse
    in_case: Floats  # what each column would hold if it repeated the case
    identity: Identity
    notes: list[str]
    error_at: plausibility.ErrorMaker

    @property
    def columns(self) -> list[Column]:
        return list(self.headings)

    def matrix(self) -> Floats:
        if isinstance(self.cells, Dense):
            return self.cells.values
        check_size(self.name, len(self.cells), len(self.headings))
        return self.cells.block(np.arange(len(self.cells)))

    def label(self, scenario: int) -> str:
        names = self.identity.names
        return quoted(names[scenario]) if names else str(scenario + 1)

    def selected(self, indices: list[int]) -> "Reading":
        """With these columns only, in this order."""
        items = list(self.headings.items())

        def error_at(problem: str, remedy: str, index: int, as_shapes: bool = False) -> InputError:
            return self.error_at(problem, remedy, indices[index], as_shapes)

        return replace(
            self,
            headings=dict(items[index] for index in indices),
            cells=Dense(self.matrix().take(indices, axis=1)),
            in_case=self.in_case[indices],
            error_at=error_at,
        )

    def of_rows(self, rows: Ints) -> "Reading":
        """With these scenarios only, in this order."""
        names, times = self.identity.names, self.identity.times
        identity = replace(
            self.identity,
            names=names and tuple(names[row] for row in rows.tolist()),
            times=None if times is None else times[rows],
        )
        return replace(self, cells=Dense(self.matrix()[rows]), identity=identity)

    def beside(self, other: "Reading") -> "Reading":
        """With the other's columns too. Both have the same scenarios."""
        width = len(self.headings)

        def error_at(problem: str, remedy: str, index: int, as_shapes: bool = False) -> InputError:
            owner, index = (self, index) if index < width else (other, index - width)
            return owner.error_at(problem, remedy, index, as_shapes)

        check_size(self.name, len(self.cells), width + len(other.headings))
        both = replace(
            self,
            headings=self.headings | other.headings,
            cells=Dense(np.hstack([self.matrix(), other.matrix()])),
            in_case=np.r_[self.in_case, other.in_case],
            notes=[*self.notes, *other.notes],
            error_at=error_at,
        )
        columns = both.columns
        return both.selected(sorted(range(len(columns)), key=columns.__getitem__))


def as_sweep(reading: Reading, network: Network) -> Sweep:
    reading = _without_sum(reading)
    _check_remainders(reading, network)
    columns, cells, error_at = reading.columns, reading.cells, reading.error_at
    plausibility.check_groups(network, columns, cells.peaks, error_at)
    usual, headings, in_case = cells.usual(), reading.headings, reading.in_case
    plausibility.question_sizes(network, headings, usual, cells.peaks, in_case, error_at)
    notes = plausibility.question_system(network, headings, usual, in_case, error_at)
    offered = [
        c.number for c, h in headings.items() if c.role == "pmax" and h.named and not h.mapped
    ]
    if offered:
        notes.append(
            f"Columns named after {counted(len(offered), 'generator')} give the MW available. "
            "For a schedule, map them to pg."
        )
    reading = _with_implied_statuses(reading, network)
    notes += plausibility.remarks(network, reading.columns, reading.cells.peaks)
    table, identity = Table(network, reading.columns, reading.cells), reading.identity
    return Sweep(
        table.equipped(network),
        table,
        printable(reading.name),
        identity.names,
        identity.times,
        identity.hours_per_row,
        (*reading.notes, *notes),
    )


def with_shapes_scaled(reading: Reading) -> Reading:
    if not (shaped := [i for i, heading in enumerate(reading.headings.values()) if heading.shape]):
        return reading
    values, columns, scaled = reading.matrix(), reading.columns, []
    for index in shaped:
        name, peak, size = columns[index].name, values[:, index].max(), reading.in_case[index]
        if columns[index].role not in SUMMABLE_ROLES or not (peak > 0 and 0 < size < np.inf):
            problem = f"This series peaks at {peak:g}, and cannot be scaled to {name}, {size:g}."
            raise reading.error_at(problem, "Give it in MW, without shape.", index)
        values[:, index] = values[:, index] / peak * size
        scaled.append(f"{name} from {peak:,.6g} to {size:,.6g} MW")
    note = f"Shapes are scaled so that each peaks at the case's value: {some(scaled, 4)}."
    return replace(reading, cells=Dense(values), notes=[*reading.notes, note])


def _without_sum(reading: Reading) -> Reading:
    """A total beside other loads only adds them up."""
    roles = [column.role for column in reading.headings]
    loads = [index for index, role in enumerate(roles) if role in LOAD_ROLES and role != "total"]
    if "total" not in roles or not loads:
        return reading
    total, values = roles.index("total"), reading.matrix()
    parts = values[:, loads].sum(axis=1)
    for row in np.flatnonzero(~np.isclose(values[:, total], parts, rtol=2e-3, atol=0.5)).tolist():
        raise reading.error_at(
            f"In scenario {reading.label(row)}, the total of {values[row, total]:,.6g} MW is not "
            f"the sum of the other loads, {parts[row]:,.6g} MW.",
            "Keep either the total or its parts. For load on top of a total, use add_<bus>.",
            total,
        )
    kept = reading.selected([index for index in range(len(roles)) if index != total])
    return replace(kept, notes=[*reading.notes, "The total only adds up the other columns."])


def _check_remainders(reading: Reading, network: Network) -> None:
    """A total includes the buses that have columns of their own, so it must cover them."""
    columns = reading.columns
    for index, group in enumerate(columns):
        if group.role not in GROUPS:
            continue
        inside = set(network.buses.number[group.members(network)].tolist())
        if named := [i for i, c in enumerate(columns) if c.role == "pd" and c.number in inside]:
            values = reading.matrix()
            for row in np.flatnonzero(values[:, index] < values[:, named].sum(axis=1) - 1e-6):
                raise reading.error_at(
                    f"In scenario {reading.label(int(row))}, {group.name} is less than the pd "
                    "columns give to buses within it.",
                    "A total includes those buses.",
                    index,
                )


def _with_implied_statuses(reading: Reading, network: Network) -> Reading:
    """Where no status column says otherwise, MW start a unit and a schedule of 0 stops one."""
    gens, headings = network.gens, reading.headings
    index_of = {column: index for index, column in enumerate(headings)}
    starts, stops = [], []
    for column, heading in headings.items():
        gen = column.number
        if column.role not in ("pg", "pmax") or Column("status", gen) in headings:
            continue
        if not gens.status[gen - 1]:
            # A plain pmax_<gen> only limits a unit, and a schedule outranks availability.
            is_offer = (heading.named or heading.mapped) and Column("pg", gen) not in headings
            starts += [column] * (column.role == "pg" or is_offer)
        elif column.role == "pg" and gens.pmin[gen - 1] > 0 and Column("pmin", gen) not in headings:
            stops.append(column)
    if not (starts or stops):
        return reading
    running: Bools = reading.matrix()[:, [index_of[column] for column in starts + stops]] != 0
    gen_rows = np.array([column.number for column in starts + stops]) - 1
    changed = (running != gens.status[gen_rows]).any(axis=0)
    if not changed.any():
        return reading
    notes = []
    if (started := gen_rows[changed & ~gens.status[gen_rows]] + 1).size:
        notes.append(
            f"The case has {counted(len(started), 'generator')} switched off ({some(started)}). "
            "Each runs in the scenarios that give it MW."
        )
    if (stopped := gen_rows[changed & gens.status[gen_rows]] + 1).size:
        notes.append(
            f"A schedule of 0 MW switches off {counted(len(stopped), 'generator')} whose minimum "
            f"is higher ({some(stopped)})."
        )
    statuses = replace(
        reading,
        headings={
            Column("status", row + 1): Heading("status") for row in gen_rows[changed].tolist()
        },
        cells=Dense(running[:, changed].astype(np.float64)),
        in_case=gens.status[gen_rows[changed]].astype(np.float64),
        notes=notes,
    )
    return reading.beside(statuses)
