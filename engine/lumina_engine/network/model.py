"""The typed network: every element of a case, in the file's order.

Units are MW, MVAr, MVA, p.u., degrees and $/h. Elements refer to buses by position (0-based row
of the bus table), never by number. A limit that the case leaves open is infinite here. An
optional column is None where the case has nothing for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Bools, Complexes, Floats, Ints

# A switch or bus tie is given this impedance, p.u. At 1,000 MVA on a base of 100, it moves a
# voltage by 1e-5 p.u., and rounding in its flow stays far below any solver's tolerance.
TIE_IMPEDANCE = 1e-6

# PMIN < 0 = PMAX marks a dispatchable load. A unit that only absorbs power has this PMAX instead.
ALMOST_ZERO_MW = -1e-9

Texts = tuple[str, ...]


class BusKind(IntEnum):
    LOAD = 1
    GENERATOR = 2
    REFERENCE = 3
    ISOLATED = 4


@dataclass(frozen=True)
class Polynomial:
    """Cost in $/h of output in MW or MVAr; the constant term comes first."""

    coefficients: tuple[float, ...]


@dataclass(frozen=True)
class Piecewise:
    """A convex cost through these points; its end segments extend past them."""

    output: tuple[float, ...]
    cost: tuple[float, ...]


Cost = Polynomial | Piecewise


@dataclass(frozen=True, eq=False)
class Buses:
    number: Ints
    kind: Ints
    pd: Floats
    qd: Floats
    gs: Floats  # MW drawn at 1 p.u. by all the bus's shunts in service
    bs: Floats  # MVAr injected by them
    area: Ints
    vm: Floats
    va: Floats
    base_kv: Floats
    zone: Ints
    vmax: Floats
    vmin: Floats
    name: Texts | None = None
    is_star: Bools | None = None  # the inner node of a three-winding transformer or an equivalent
    emergency_vmax: Floats | None = None  # the band after an outage
    emergency_vmin: Floats | None = None
    max_drop: Floats | None = None  # p.u. by which an outage may move the voltage
    max_rise: Floats | None = None
    owner: Ints | None = None
    position: Floats | None = None  # [bus, 2]: longitude and latitude, or x and y; NaN if unknown

    def __len__(self) -> int:
        return len(self.number)


@dataclass(frozen=True, eq=False)
class Generators:
    bus: Ints
    pg: Floats
    qg: Floats
    qmax: Floats
    qmin: Floats
    vg: Floats
    mbase: Floats
    status: Bools
    pmax: Floats
    pmin: Floats
    # The capability curve: reactive limits at two active outputs. All zero where there is none.
    pc1: Floats
    pc2: Floats
    qc1min: Floats
    qc1max: Floats
    qc2min: Floats
    qc2max: Floats
    p_cost: tuple[Cost, ...] | None = None
    q_cost: tuple[Cost, ...] | None = None
    name: Texts | None = None
    id: Texts | None = None  # tells the units of one bus apart

    def __len__(self) -> int:
        return len(self.bus)

    @property
    def is_load(self) -> Bools:
        """Dispatchable loads, which MATPOWER writes as negative generators."""
        return (self.pmin < 0) & (self.pmax == 0)


@dataclass(frozen=True, eq=False)
class Branches:
    from_bus: Ints
    to_bus: Ints
    r: Floats
    x: Floats
    b: Floats
    rate_a: Floats
    rate_b: Floats
    rate_c: Floats
    ratio: Floats  # 0 marks a line, as in the file
    shift: Floats
    status: Bools
    angmin: Floats
    angmax: Floats
    # G + jB to ground at each bus, p.u., besides `b`: magnetising, line reactors, unequal ends.
    shunt_from: Complexes | None = None
    shunt_to: Complexes | None = None
    circuit: Texts | None = None  # tells the branches between two buses apart
    name: Texts | None = None
    # [branch, end]: where the ratings are currents, the voltage in p.u. at which each end's rated
    # current carries those MVA; 0 for an end without a limit. NaN where they are plain MVA.
    rated_vm: Floats | None = None

    def __len__(self) -> int:
        return len(self.from_bus)

    @property
    def is_rated_by_current(self) -> Bools:
        if self.rated_vm is None:
            return np.zeros(len(self), bool)
        return np.asarray(~np.isnan(self.rated_vm[:, 0]))

    @property
    def is_tie(self) -> Bools:
        """Switches, breakers and bus ties: branches of next to no impedance."""
        return np.hypot(self.r, self.x) <= TIE_IMPEDANCE


@dataclass(frozen=True, eq=False)
class Shunts:
    """Capacitors, reactors and SVCs, in MW drawn and MVAr injected at 1 p.u.

    Those in service are already summed in `Buses.gs` and `Buses.bs`.
    """

    bus: Ints
    gs: Floats
    bs: Floats  # as set in the case
    status: Bools
    bmin: Floats  # both equal `bs` for a fixed shunt
    bmax: Floats
    vlow: Floats  # the band in which a switched shunt holds its own bus, p.u.; NaN if fixed
    vhigh: Floats
    id: Texts | None = None
    name: Texts | None = None

    def __len__(self) -> int:
        return len(self.bus)

    @property
    def is_switched(self) -> Bools:
        return self.bmin < self.bmax


@dataclass(frozen=True, eq=False)
class DcLines:
    """A line takes `pf` at its from bus and delivers `pf - loss0 - loss1 * pf` at its to bus."""

    from_bus: Ints
    to_bus: Ints
    status: Bools
    pf: Floats
    qf: Floats
    qt: Floats
    vf: Floats
    vt: Floats
    pmin: Floats
    pmax: Floats
    qminf: Floats
    qmaxf: Floats
    qmint: Floats
    qmaxt: Floats
    loss0: Floats
    loss1: Floats
    cost: tuple[Cost, ...] | None = None
    name: Texts | None = None

    def __len__(self) -> int:
        return len(self.from_bus)

    @classmethod
    def none(cls) -> "DcLines":
        bus, status = np.empty(0, np.int64), np.empty(0, bool)
        return cls(bus, bus, status, *np.empty((13, 0)))

    def delivered(self, taken: Floats) -> Floats:
        return taken * (1 - self.loss1) - self.loss0


@dataclass(frozen=True, eq=False)
class Network:
    """Studies monitor `rate_a`, `vmin` and `vmax`: other limits are swapped in with `replace`."""

    name: str
    base_mva: float
    buses: Buses
    gens: Generators
    branches: Branches
    dc_lines: DcLines
    notes: tuple[str, ...] = ()  # what the file holds that is not used, in sentences
    listed_shunts: Shunts | None = None  # read `shunts` instead
    area_names: Mapping[int, str] = field(default_factory=dict)
    zone_names: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def shunts(self) -> Shunts:
        """Those that the case lists, or else a fixed one at each bus with GS or BS."""
        if self.listed_shunts is not None:
            return self.listed_shunts
        bus = np.flatnonzero((self.buses.gs != 0) | (self.buses.bs != 0))
        gs, bs, no_band = self.buses.gs[bus], self.buses.bs[bus], np.full(len(bus), np.nan)
        return Shunts(bus, gs, bs, np.ones(len(bus), bool), bs, bs, no_band, no_band)

    @cached_property
    def is_star(self) -> Bools:
        """Star buses are no real place: nothing monitors, ranks, lists or counts them."""
        stated = self.buses.is_star
        return np.zeros(len(self.buses), bool) if stated is None else stated

    @cached_property
    def windings(self) -> dict[int, tuple[int, ...]]:
        """For each leg of a three-winding transformer, all its legs. Each runs to the star bus."""
        legs: dict[int, list[int]] = {}
        for row in np.flatnonzero(self.is_star[self.branches.to_bus]).tolist():
            legs.setdefault(int(self.branches.to_bus[row]), []).append(row)
        return {row: tuple(rows) for rows in legs.values() if len(rows) > 1 for row in rows}

    def whole(self, branch: int) -> tuple[int, ...]:
        """The branches that go out with this one, itself included."""
        return self.windings.get(branch, (branch,))

    @cached_property
    def shunt_on(self) -> Bools:
        return self.shunts.status & self.bus_on[self.shunts.bus]

    @cached_property
    def bus_on(self) -> Bools:
        return np.asarray(self.buses.kind != BusKind.ISOLATED)

    @cached_property
    def gen_on(self) -> Bools:
        return self.gens.status & self.bus_on[self.gens.bus]

    @cached_property
    def branch_on(self) -> Bools:
        return self._connected(self.branches)

    @cached_property
    def dc_line_on(self) -> Bools:
        return self._connected(self.dc_lines)

    def _connected(self, links: Branches | DcLines) -> Bools:
        return links.status & self.bus_on[links.from_bus] & self.bus_on[links.to_bus]
