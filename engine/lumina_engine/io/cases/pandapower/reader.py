"""Reads a pandapower network, with the meaning that `runpp` and `runopp` give it."""

import json
import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandapower
import pandas as pd

from lumina_engine.errors import InputError
from lumina_engine.io.cases.draft import USUAL_VOLTAGE, Draft
from lumina_engine.io.cases.pandapower import injections
from lumina_engine.io.cases.pandapower.branches import add_branches
from lumina_engine.io.cases.pandapower.saved import Row, open_net, rows, text
from lumina_engine.network.islands import islands
from lumina_engine.network.labels import bus_label, counted, printable
from lumina_engine.network.model import BusKind, Network

_READ = (
    *("bus", "line", "trafo", "trafo3w", "impedance", "dcline", "shunt", "ward", "xward"),
    *("ext_grid", "gen", "sgen", "storage", "load", "motor", "asymmetric_load", "asymmetric_sgen"),
)
_REFUSED_COLUMNS = {
    "reactive_capability_curve": "reactive capability curves",
    "tap_dependent_impedance": "tap-dependent impedances in pandapower 2's form",
}
_REFUSED_OPTIONS = {"consider_line_temperature": False, "tdpf": False, "trafo3w_losses": "hv"}
_MODEL_OPTIONS = "calculate_voltage_angles", "trafo_model", "neglect_open_switch_branches"
_NO_VOLTAGE_LIMITS = (0.0, 2.0)  # what pandapower fills in
_LARGEST_BASE_MVA = 100.0


def read_pandapower(path: Path) -> Network:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _network(path)
    except KeyError as error:
        problem = f"The network lacks a value or a row that it needs: {printable(str(error))[:80]}."
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
        UserWarning,
    ) as error:
        problem = f"The network cannot be converted: {printable(str(error))[:200].rstrip('.')}."
    raise InputError(problem, "Check that pandapower.runpp solves it, and save it again.", path)


def _network(path: Path) -> Network:
    net, objects = open_net(path)
    draft = Draft(path, _base_mva(net))
    _add_buses(draft, net)
    _refuse_what_is_not_modelled(draft, net)
    injections.add_loads(draft, net)
    injections.add_shunts(draft, net)
    injections.add_generators(draft, net)
    add_branches(draft, net)
    injections.add_equivalents(draft, net)
    if count := objects.get("controller"):
        draft.notes.append(f"Controllers are not run, as in runpp: {counted(count, 'controller')}.")
    return _with_slacks_scheduled(_without_unsupplied_islands(draft.network()), net)


def _with_slacks_scheduled(network: Network, net: Any) -> Network:
    """In pandapower each slack of an island holds its angle, and so they have no MW of their own.

    Here only one does, so each is scheduled at the MW that those angles give it.
    """
    if np.bincount(islands(network), network.buses.kind == BusKind.REFERENCE).max() < 2:
        return network
    net.user_pf_options = {k: x for k, x in net.user_pf_options.items() if k in _MODEL_OPTIONS}
    try:
        pandapower.runpp(net, numba=False)
    except pandapower.LoadflowNotConverged:
        note = "An island has several slacks. runpp finds no MW for them, so they share its load."
        return replace(network, notes=(*network.notes, note))
    solved = np.nan_to_num(np.r_[net.res_ext_grid["p_mw"], net.res_gen["p_mw"]])
    is_slack = np.r_[np.ones(len(net.ext_grid), bool), net.gen["slack"].eq(True)]
    pg = network.gens.pg.copy()
    pg[np.flatnonzero(is_slack)] = solved[is_slack]
    note = "An island has several slacks. Each is scheduled at the MW that runpp gives it."
    return replace(network, gens=replace(network.gens, pg=pg), notes=(*network.notes, note))


def _without_unsupplied_islands(network: Network) -> Network:
    """pandapower solves only the islands that have a slack, whatever else generates in the rest."""
    buses, island = network.buses, islands(network)
    supplied = np.isin(island, island[buses.kind == BusKind.REFERENCE])
    if not supplied.any() or not len(dead := np.flatnonzero(network.bus_on & ~supplied)):
        return network
    note = (
        "Buses with no path to an external grid or a slack are out of service, as in runpp: "
        f"{len(dead):,}, first {bus_label(network, dead[0])}."
    )
    buses = replace(buses, kind=np.where(supplied, buses.kind, BusKind.ISOLATED))
    return replace(network, buses=buses, notes=(*network.notes, note))


def _base_mva(net: Any) -> float:
    """pandapower's default of 1 MVA would make a large grid's per-unit tolerances far too fine."""
    load = float(net.load["p_mw"].abs().sum())
    fitting = 10.0 ** math.floor(math.log10(load)) if load > 0 else 0.0
    return max(float(net.sn_mva), min(fitting, _LARGEST_BASE_MVA))


def _add_buses(draft: Draft, net: Any) -> None:
    stored = {row["index"]: row for row in rows(net, "res_bus")}
    areas, draft.area_names = _numbered(net.bus.get("area"))
    zones, draft.zone_names = _numbered(net.bus.get("zone"))
    for row in rows(net, "bus"):
        number, state = int(row["index"]), stored.get(row["index"], {})
        stated = (
            row.get("min_vm_pu", _NO_VOLTAGE_LIMITS[0]),
            row.get("max_vm_pu", _NO_VOLTAGE_LIMITS[1]),
        )
        vmin, vmax = (
            usual if limit == none else limit
            for limit, none, usual in zip(stated, _NO_VOLTAGE_LIMITS, USUAL_VOLTAGE, strict=True)
        )
        if (vmin, vmax) != stated:
            statement = "Where a bus has no voltage limits, {:g} to {:g} p.u. holds"
            draft.note(statement.format(*USUAL_VOLTAGE), number, "bus")
        draft.add_bus(
            number,
            kind=BusKind.LOAD if row["in_service"] else BusKind.ISOLATED,
            base_kv=row["vn_kv"],
            vm=state.get("vm_pu", 1.0),
            va=state.get("va_degree", 0.0),
            vmin=vmin,
            vmax=vmax,
            area=areas.get(row.get("area"), 1),
            zone=zones.get(row.get("zone"), 1),
            name=row["name"],
            position=_position(row),
        )


def _numbered(column: pd.Series | None) -> tuple[dict[Any, int], dict[int, str]]:
    """A number for each area or zone, and its name where the network has words for them."""
    values = [] if column is None else column.dropna().unique().tolist()
    if all(text(value).isdecimal() for value in values):
        return {value: int(text(value)) for value in values}, {}
    first = 1 + (column is not None and bool(column.isna().any()))  # 1 is for buses that have none
    numbers = {value: number for number, value in enumerate(values, first)}
    return numbers, {number: text(value) for value, number in numbers.items()}


def _position(row: Row) -> tuple[float, float] | None:
    place = row.get("geo")
    place = json.loads(place) if isinstance(place, str) and place.startswith("{") else None
    if not place or place.get("type") != "Point" or None in place["coordinates"][:2]:
        return None
    return float(place["coordinates"][0]), float(place["coordinates"][1])


def _refuse_what_is_not_modelled(draft: Draft, net: Any) -> None:
    for name, table in net.items():
        if not isinstance(table, pd.DataFrame) or "in_service" not in table:
            continue
        running = table[table["in_service"].astype(bool)]
        if name not in _READ and len(running) and any("bus" in str(one) for one in table):
            what = f"{counted(len(running), 'element')} in service in the table {name}"
            raise draft.refusal(what, "Take them out of service to screen without them.")
        for column, what in _REFUSED_COLUMNS.items():
            if column in running and running[column].eq(True).any():
                raise draft.refusal(what, f"Set {name}.{column} to False to screen without them.")
    for option, usual in _REFUSED_OPTIONS.items():
        if net.user_pf_options.get(option, usual) != usual:
            raise draft.refusal(f"the option {option}", "Remove it from user_pf_options.")
