"""A study: a case, a sweep, contingencies and options, laid out as numbered rows.

Each scenario has `width` consecutive rows: the intact grid, then each contingency in turn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.errors import InputError
from lumina_engine.folders import expanded, file_names
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.contingencies.mon_file import read_monitor
from lumina_engine.io.contingencies.subsystems import Subsystems
from lumina_engine.io.samples import find_case
from lumina_engine.io.sweeps.column_map import MapEntries
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios import limits, sampling
from lumina_engine.scenarios.monitor import Monitor
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one
from lumina_engine.scenarios.region import Region
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.study.options import BY_CONTENT, Dispatch, Options, Span

TYPICAL_ROWS = 64
# The solver works on eight rows at once, so fewer take no less time.
LANES = 8

Loads = str | Path | Sequence[str | Path] | Callable[[Network], Sweep]


class CaseFile(NamedTuple):
    name: str
    content: bytes
    is_approximate: bool = False  # written from a network that holds more than its format can

    @property
    def gives_the_network(self) -> bool:
        """Exactly, and in any version: other formats than MATPOWER's go through libraries."""
        return self.name.lower().endswith(".m") and not self.is_approximate


@dataclass(frozen=True, eq=False)
class Study:
    case: Network
    case_file: CaseFile
    sweep: Sweep
    contingencies: tuple[Contingency, ...]
    options: Options
    monitor: Monitor | None = None
    input_names: tuple[str, ...] = ()  # of the user's files, which no export may replace

    def __len__(self) -> int:
        return len(self.sweep) * self.width

    @property
    def width(self) -> int:
        return 1 + len(self.contingencies)

    def is_outage(self, rows: Ints) -> Bools:
        return rows % self.width > 0

    @property
    def network(self) -> Network:
        """The case, with any branch or rating that only the sweep brings in."""
        return self.sweep.network

    @cached_property
    def dispatch(self) -> Dispatch:
        """As asked; else the schedule, if the sweep has one or there are no costs to minimise."""
        scheduled = self.sweep.has_schedule or self.case.gens.p_cost is None
        return self.options.dispatch or ("scheduled" if scheduled else "optimal")

    @property
    def flow_settings(self) -> FlowSettings:
        options = self.options
        return FlowSettings(
            slack=options.slack,
            q_limits=options.q_limits,
            limits_reference=self.dispatch == "optimal",
            tolerance_pct=options.tolerance,
            max_voltage_change_pct=options.max_voltage_change,
        )

    @cached_property
    def intact(self) -> Network:
        """The case with the limits that hold on the intact grid."""
        network = limits.with_rating(self._dispatchable, self.options.intact_rating)
        if self.monitor is None:
            return network
        network = self.monitor.with_bands(network, after_outage=False)
        # The least cost would lean on every limit that was lifted.
        return self.monitor.alone(network) if self.dispatch == "scheduled" else network

    @cached_property
    def emergency(self) -> Network:
        """The case with the limits that hold after an outage."""
        options = self.options
        network = limits.with_rating(self._dispatchable, options.outage_rating)
        network = limits.with_emergency_voltages(network)
        if self.monitor:
            network = self.monitor.with_bands(network, after_outage=True)
        if options.emergency_voltage:
            network = limits.with_voltage_limits(network, *options.emergency_voltage)
        if options.monitor_areas or options.monitor_kv:
            network = limits.monitoring(network, _region(options.monitor_areas, options.monitor_kv))
        return self.monitor.alone(network) if self.monitor else network

    @cached_property
    def keeps_its_limits(self) -> bool:
        """Whether the limits after an outage are those of the intact grid."""
        before, after = (
            (
                net.branches.rate_a,
                net.branches.angmin,
                net.branches.angmax,
                net.buses.vmin,
                net.buses.vmax,
            )
            for net in (self.intact, self.emergency)
        )
        return all(map(np.array_equal, before, after))

    @cached_property
    def stricter_after_outage(self) -> tuple[Bools, Bools]:
        """The branches whose rating is then lower, and the buses whose band is narrower."""
        intact, after = self.intact, self.emergency
        narrower = (after.buses.vmin > intact.buses.vmin) | (after.buses.vmax < intact.buses.vmax)
        lower = after.branches.rate_a < intact.branches.rate_a
        return lower & intact.branch_on, narrower & intact.bus_on

    def network_for(self, row: int) -> Network:
        return self.emergency if row % self.width else self.intact

    def typical(self) -> Conditions | None:
        """Scenarios to take warm starts from, if there are enough rows to repay that."""
        rows = self.sweep.spread_rows(TYPICAL_ROWS)
        return self.intact_conditions(rows) if len(self) > LANES else None

    def conditions(self, rows: Ints) -> Conditions:
        return self.conditions_and_lost_load(rows)[0]

    def conditions_and_lost_load(self, rows: Ints) -> tuple[Conditions, Floats]:
        """What these rows ask of the grid, and the MW that outages and maintenance cut off."""
        scenarios, slots = np.divmod(np.asarray(rows, dtype=np.int64), self.width)
        conditions, lost = self.intact_conditions(scenarios), np.zeros(len(slots))
        if slots.any():
            conditions, lost = self._with_intact.apply(conditions, slots)
        elif conditions.bus_on is not None:
            lost = np.maximum(conditions.pd, 0).sum(
                1, where=self.network.bus_on & ~conditions.bus_on
            )
        return conditions, np.where((slots > 0) | (lost > 0), lost, np.nan)

    def intact_conditions(self, scenarios: Ints) -> Conditions:
        conditions = self.sweep.conditions(scenarios)
        if self.options.relax_pmin and conditions.pmin is not None:
            return replace(conditions, pmin=np.minimum(conditions.pmin, 0.0))
        return conditions

    @cached_property
    def outages(self) -> Outages:
        """Row `r` has outage `r % width - 1`."""
        return Outages(self.network, self.contingencies)

    @cached_property
    def _with_intact(self) -> Outages:
        return Outages(self.network, [Contingency("intact"), *self.contingencies])

    @property
    def _dispatchable(self) -> Network:
        return limits.with_relaxed_pmin(self.network) if self.options.relax_pmin else self.network


def open_study(
    case: str | Path,
    loads: Loads | None = None,
    scale: str | None = None,
    random: int | None = None,
    columns: sampling.Grouping | None = None,
    options: Options | None = None,
    column_map: MapEntries | None = None,
    period: str | None = None,
) -> Study:
    """Reads and checks every input, so that a study that opens can be screened."""
    options = options or Options()
    if sum(source is not None for source in (loads, scale, random)) > 1:
        raise InputError("A study has one sweep.", "Give only one of --loads, --scale, --random.")
    for flag, given in (("--columns", columns), ("--map", column_map), ("--period", period)):
        if given and loads is None:
            raise InputError(f"{flag} says how to read a file of loads.", "Add --loads FILE.")
    if not (path := find_case(case)).is_file():  # it could not be read again, for the run's copy
        raise InputError("This is a pipe or a device.", "Name a saved file.", path)
    network = read_case(path)
    if callable(loads):
        sweep = loads(network)
    elif loads is not None:
        from lumina_engine.io.sweeps.reader import read_sweep

        sweep = read_sweep(loads, network, columns, column_map, period)
    elif scale is not None:
        sweep = sampling.scaled_sweep(network, *sampling.parse_scale(scale))
    elif random is not None:
        sweep = sampling.random_sweep(network, random, options.seed)
    else:
        sweep = sampling.base_sweep(network)
    source = CaseFile(path.name, path.read_bytes())
    subsystems = Subsystems(sweep.network, options.subsystems)
    monitor = read_monitor(expanded(options.monitor), subsystems) if options.monitor else None
    contingencies = _contingencies(sweep, options, subsystems)
    names = file_names(path, *sweep.files, *(getattr(options, name) for name in BY_CONTENT))
    study = Study(network, source, sweep, contingencies, options, monitor, names)
    study.network_for(len(study) - 1)  # refuses limits that make no sense for this case
    return study


def _contingencies(
    sweep: Sweep, options: Options, subsystems: Subsystems
) -> tuple[Contingency, ...]:
    if not options.outages:
        return ()
    if options.outages.lower() == "n-1":
        region = _region(options.outage_areas, options.outage_kv)
        return tuple(n_minus_one(sweep.network, region, sweep.committed))
    if options.outage_areas or options.outage_kv:
        raise InputError(
            "--outage-area and --outage-kv narrow --outages n-1, not a file of contingencies.",
            "Leave them out.",
        )
    from lumina_engine.io.contingencies.reader import read_contingencies

    return tuple(read_contingencies(Path(options.outages), sweep.network, subsystems))


def _region(areas: tuple[int, ...], kv: Span | None) -> Region:
    return Region(areas, *(kv or ()))
