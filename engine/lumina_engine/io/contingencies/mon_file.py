"""Reads a PSS/E monitored element (`.mon`) file."""

from pathlib import Path

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.errors import InputError
from lumina_engine.io.contingencies.con_file import listed_branch
from lumina_engine.io.contingencies.statements import Statement, block, read_statements
from lumina_engine.io.contingencies.subsystems import SCOPE, Subsystems
from lumina_engine.network.labels import bus_label
from lumina_engine.scenarios.monitor import Monitor, VoltageRule

_BRANCHES = rf"MONITOR (BRANCHES|LINES|TIES) (?:IN|FROM) {SCOPE}( 3WLOWVOLTAGE)?"
_BUSES = rf"(?:ALL BUSES|{SCOPE})"
_RANGE = (
    rf"MONITOR VOLTAGE (?:RANGE|LIMIT) {_BUSES}(?: <number>(?: <number>(?: <number> <number>)?)?)?"
)
_DEVIATION = rf"MONITOR VOLTAGE DEVIATION {_BUSES} <number>(?: <number>)?"
_SUPPORTED = (
    "A file may monitor BRANCHES, TIES, VOLTAGE RANGE, VOLTAGE LIMIT and VOLTAGE DEVIATION."
)


def read_monitor(path: Path, subsystems: Subsystems) -> Monitor:
    network, statements = subsystems.network, read_statements(path)
    watched = np.zeros(len(network.branches), bool)
    monitor = Monitor([], [], [], [])
    for statement in statements:
        with statement.blamed():
            if found := statement.match(_BRANCHES):
                watched |= _branches(subsystems, *found)
            elif statement.means("MONITOR ALL (?:BRANCHES|LINES)"):
                watched[:] = True
            elif statement.means("(?:MONITOR )?(?:BRANCHES|LINES)"):
                for one in block(statement, statements):
                    watched[list(listed_branch(one, subsystems.elements))] = True
            elif statement.means("MONITOR (?:BRANCH|LINE) <branch>"):
                watched[list(listed_branch(statement, subsystems.elements))] = True
            elif found := statement.match(_RANGE):
                buses, (low, high, *before) = (
                    _buses(subsystems, *found[:2]),
                    _per_unit(statement, found[2:]),
                )
                monitor.outage_bands.append(VoltageRule(buses, low, high))
                monitor.intact_bands.append(
                    VoltageRule(buses, *(before if found[-1] else (low, high)))
                )
            elif found := statement.match(_DEVIATION):
                drop, rise = _per_unit(statement, found[2:])
                monitor.changes.append(VoltageRule(_buses(subsystems, *found[:2]), drop, rise))
            elif statement.means("MONITOR INTERFACE .*"):
                raise statement.unsupported(_SUPPORTED, "before each line up to its END")
            elif not statement.means("END|BUSNAMES|BUSNUMBERS"):
                raise statement.unsupported(_SUPPORTED)
    monitor.branches.extend(np.flatnonzero(watched).tolist())
    if not (monitor.branches or monitor.outage_bands or monitor.changes):
        raise InputError("The file monitors nothing in this case.", _SUPPORTED, path)
    for after_outage in (False, True):
        band = monitor.with_bands(network, after_outage).buses
        if len(crossed := np.flatnonzero((band.vmin > band.vmax) & network.bus_on)):
            bus = crossed[0]
            raise InputError(
                f"The voltage of {bus_label(network, bus)} would have to stay above"
                f" {band.vmin[bus]:g} p.u. and below {band.vmax[bus]:g} p.u.",
                "Give each range from low to high.",
                path,
            )
    return monitor


def _branches(subsystems: Subsystems, what: str, kind: str, name: str, low_voltage: str) -> Bools:
    inside = subsystems.buses(kind, name)
    chosen = subsystems.branches(inside, ties=what.upper() == "TIES")
    return chosen | subsystems.low_voltage_windings(inside) if low_voltage else chosen


def _buses(subsystems: Subsystems, kind: str, name: str) -> list[int]:
    inside = subsystems.buses(kind, name) if kind else ~subsystems.network.is_star
    return np.flatnonzero(inside).tolist()


def _per_unit(statement: Statement, words: list[str]) -> list[float | None]:
    values = [float(word) if word else None for word in words]
    if any(not 0 <= value < 2 for value in values if value is not None):
        raise statement.error("These are not voltages in per unit.", "Write 0.95 for 95 %.")
    return values
