"""The typed network: every row of a MATPOWER case, in the file's order and units.

Units are MW, MVAr, MVA, p.u., degrees and $/h. Elements refer to buses by position (0-based row
of the bus table), never by number. A limit that the case leaves open is infinite here.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints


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
    gs: Floats
    bs: Floats
    area: Ints
    vm: Floats
    va: Floats
    base_kv: Floats
    zone: Ints
    vmax: Floats
    vmin: Floats
    name: tuple[str, ...] | None = None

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
    name: tuple[str, ...] | None = None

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

    def __len__(self) -> int:
        return len(self.from_bus)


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

    def __len__(self) -> int:
        return len(self.from_bus)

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
