"""What is asked of a network, and where it operates. Arrays are [scenario, element].

Every row of the case has a column, in service or not.
"""

from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.model import Network


@dataclass(frozen=True, eq=False)
class Conditions:
    """Loads in MW and MVAr, and whatever else departs from the case (None where nothing does)."""

    pd: Floats
    qd: Floats
    pmax: Floats | None = None  # MW available; a unit's minimum falls with it
    gen_on: Bools | None = None  # may also commit a unit that the case has switched off
    branch_on: Bools | None = None  # can only open branches
    bus_on: Bools | None = None  # a bus that is off loses its load, units and branches
    pmin: Floats | None = None  # least MW of a running unit; `pmax` overrides it
    pg: Floats | None = None  # scheduled MW
    vg: Floats | None = None  # voltage set points, p.u.
    rating: Floats | None = None  # a factor on each monitored rating: see `branch_ratings`
    shunt_on: Bools | None = None  # can only trip shunts: see `bus_shunts`

    def __len__(self) -> int:
        return len(self.pd)

    @classmethod
    def of(cls, network: Network) -> "Conditions":
        """The case's own loads, as one scenario."""
        return cls(network.buses.pd[None], network.buses.qd[None])

    def at_level(self, factor: float) -> "Conditions":
        """With every load, active and reactive, multiplied by `factor`."""
        return replace(self, pd=self.pd * factor, qd=self.qd * factor)


@dataclass(frozen=True, eq=False)
class Point:
    """Operating points. A scenario that has none is NaN throughout; an element that is off is 0."""

    va: Floats  # degrees
    vm: Floats
    pg: Floats
    qg: Floats
    dc_pf: Floats  # MW taken at each DC line's from bus
    dc_qf: Floats  # MVAr injected at its from bus
    dc_qt: Floats  # MVAr injected at its to bus
    # Each shunt's setting, in MVAr at 1 p.u. None, or NaN, leaves them as the case sets them.
    bs: Floats | None = None

    def __len__(self) -> int:
        return len(self.va)

    def or_else(self, other: "Point") -> "Point":
        """Each scenario's point, or the other's where it has none."""
        missing = np.isnan(self.vm[:, :1])
        pairs = ((name, own, getattr(other, name)) for name, own in vars(self).items())
        known = {n: np.where(missing, b, a) for n, a, b in pairs if not (a is None or b is None)}
        return replace(self, **known)

    @classmethod
    def unknown(cls, network: Network, rows: int) -> "Point":
        sizes = [len(network.buses)] * 2 + [len(network.gens)] * 2 + [len(network.dc_lines)] * 3
        if (network.shunts.is_switched & network.shunt_on).any():
            sizes.append(len(network.shunts))
        return cls(*(np.full((rows, size), np.nan) for size in sizes))

    @classmethod
    def stated(cls, network: Network) -> "Point":
        """The voltages and dispatch that the case holds, as one scenario."""
        buses, gens, dc = network.buses, network.gens, network.dc_lines
        parts = buses.va, buses.vm, gens.pg, gens.qg, dc.pf, dc.qf, dc.qt
        return cls(*(part[None] for part in parts))
