"""Reads a MATPOWER case into the typed network, without ever running the file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.io.cases.matpower.casefile import END_SHUNTS, RATED_VM, CaseFile, open_case_file
from lumina_engine.io.cases.matpower.cells import Table, check_cells
from lumina_engine.io.cases.matpower.columns import (
    BRANCH,
    BUS,
    BUS_REFERENCES,
    CAPABILITY_CURVE,
    DC_LINE,
    GEN,
    RATINGS,
)
from lumina_engine.io.cases.matpower.costs import read_costs
from lumina_engine.io.cases.validation import CaseErrors, check_network
from lumina_engine.network.labels import counted, printable
from lumina_engine.network.model import (
    ALMOST_ZERO_MW,
    Branches,
    Buses,
    DcLines,
    Generators,
    Network,
)
from lumina_engine.network.physics import turns_ratio

_UNRATED = 1e10  # MATPOWER takes a rating of this size, like one of 0, as no limit


def read_matpower(path: Path) -> Network:
    case = open_case_file(path)
    base_mva = _base_mva(case)
    tables = {layout.table: case.table(layout) for layout in (BUS, GEN, BRANCH, DC_LINE)}
    mbase = tables[GEN.table]["mbase"]
    mbase[np.isnan(mbase)] = base_mva  # pandapower leaves it so, and no result depends on it
    errors = CaseErrors(path, lambda table: case.matrix(table).row_lines())
    with np.errstate(all="ignore"):
        check_cells(errors, tables)
        errors.raise_if_any()
        network = _network(case, base_mva, tables)
        check_network(errors, network)
        costs = read_costs(case, errors, "gencost", GEN.element, network.gen_on, blocks=(1, 2))
        dc_costs = read_costs(case, errors, "dclinecost", DC_LINE.element, network.dc_line_on)
        errors.raise_if_any()
    gens, count = network.gens, len(network.gens)
    curves: dict[str, Any] = {
        name: np.where(gens.pc1 < gens.pc2, getattr(gens, name), 0.0) for name in CAPABILITY_CURVE
    }
    return replace(
        network,
        gens=replace(gens, p_cost=costs[:count] or None, q_cost=costs[count:] or None, **curves),
        dc_lines=replace(network.dc_lines, cost=dc_costs or None),
        notes=tuple(case.notes),
    )


def _base_mva(case: CaseFile) -> float:
    data = case.matrix("baseMVA").data
    if data.size != 1 or not 0 < data.item() < np.inf:
        raise case.error("baseMVA", "baseMVA is not one positive number.", "It is usually 100.")
    return float(data.item())


def _network(case: CaseFile, base_mva: float, tables: dict[str, Table]) -> Network:
    numbers = tables[BUS.table]["number"]
    order = np.argsort(numbers)
    typed: dict[str, dict[str, Any]] = {name: dict(table) for name, table in tables.items()}
    for table in typed.values():
        for name in table.keys() & BUS_REFERENCES:
            table[name] = order[np.searchsorted(numbers[order], table[name])]
    bus, gen, branch, dc_line = (typed[layout.table] for layout in (BUS, GEN, BRANCH, DC_LINE))
    for name in ("number", "kind", "area", "zone"):
        bus[name] = bus[name].astype(np.int64)
    gen["status"], dc_line["status"] = gen["status"] > 0, dc_line["status"] > 0
    branch["status"] = branch["status"] != 0
    _free_two_sided_loads(case, gen)
    for name in RATINGS:
        branch[name][(branch[name] == 0) | (branch[name] >= _UNRATED)] = np.inf
    # Two zeros mean no angle limit, but one zero is a limit.
    free = (branch["angmin"] == 0) & (branch["angmax"] == 0)
    branch["angmin"][free | (branch["angmin"] <= -360)] = -np.inf
    branch["angmax"][free | (branch["angmax"] >= 360)] = np.inf
    return Network(
        printable(case.path.stem),
        base_mva,
        Buses(**bus, name=case.names("bus_name", len(numbers))),
        Generators(**gen, name=case.names("gen_name", len(gen["bus"]))),
        _with_end_shunts(case, Branches(**branch, rated_vm=_rated_vm(case, len(branch["r"])))),
        DcLines(**dc_line),
    )


def _rated_vm(case: CaseFile, count: int) -> Floats | None:
    table = case.matrix(RATED_VM).data
    if not table.any():
        return None
    if table.shape != (count, 2) or not (np.isfinite(table) & (table >= 0)).all():
        raise case.error(
            RATED_VM,
            f"{RATED_VM} is not two voltages for each of {counted(count, 'branch')}.",
            "Give each a row: 1 1 if its ratings are currents, or 0 0 if they are MVA.",
        )
    return np.where(table.any(axis=1, keepdims=True), table, np.nan)


def _with_end_shunts(case: CaseFile, branches: Branches) -> Branches:
    """pandapower's `to_mpc` adds a conductance G beside B, and what the to end has over both."""
    columns = [case.matrix(name).data.ravel() for name in END_SHUNTS]
    if not any(column.any() for column in columns):
        return branches
    for name, column in zip(END_SHUNTS, columns, strict=True):
        if len(column) not in (0, len(branches)):
            raise case.error(
                name,
                f"{name} has {len(column):,} values for {counted(len(branches), 'branch')}.",
                "Give one for each, or screen the pandapower network itself, saved with to_json.",
            )
    g, more_g, more_b = (column if len(column) else np.zeros(len(branches)) for column in columns)
    at_from, at_to = g / turns_ratio(branches) ** 2 + 0j, g + more_g + 1j * more_b
    return replace(branches, shunt_from=at_from / 2, shunt_to=np.asarray(at_to / 2, complex))


def _free_two_sided_loads(case: CaseFile, gen: Table) -> None:
    """MATPOWER refuses these. PGLib has them, and means units that are free within their limits."""
    free = (gen["pmin"] < 0) & (gen["pmax"] == 0) & (gen["qmin"] != 0) & (gen["qmax"] != 0)
    if len(rows := np.flatnonzero(free)):
        gen["pmax"][free] = np.maximum(gen["pmin"][free], ALMOST_ZERO_MW)
        case.notes.append(
            f"The power factor is left free for {counted(len(rows), 'generator')} with"
            f" PMIN < 0 = PMAX (first generator {rows[0] + 1}). To fix it, as for a dispatchable"
            " load, set QMIN or QMAX to 0."
        )
