"""Tangent planes to the set of loads that a grid can serve. An estimate, never a proof.

Scale a scenario's loads to the most that can be served. The multipliers (lp, lq) of the balances
there weigh the buses so that, for any scenario nearby that has a dispatch,

    lp pd + lq qd  <=  the most that the units can offer at those weights  +  offset.

The weights are scaled so that the left side is 1 at that edge: slack is then a share of the load.
"""

from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.grid.network import Network
from lumina_engine.grid.physics import in_service, output_limits
from lumina_engine.grid.state import Conditions
from lumina_engine.solver.causes import blame
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import Supply
from lumina_engine.solver.formulation import Formulation, Watch
from lumina_engine.solver.headroom import load_growth
from lumina_engine.solver.kernels.program import LP, LQ, Settings
from lumina_engine.solver.results import Family, Limits
from lumina_engine.solver.solution import solve
from lumina_engine.solver.starts import fresh_start

EDGE = Settings(iterations=80, patience=15, relative_gap=1e-4, mean_gap=1e-8)
LEAST_GROWTH, MOST_GROWTH = -0.7, 1.5
WIDEST_Q_MVAR = 1e5


@dataclass(frozen=True, eq=False)
class Planes:
    lp: Floats  # [plane, bus], per MW
    lq: Floats
    offset: Floats
    bus: Ints  # where the limit behind the plane is; -1 where generation as a whole runs out
    family: Ints

    def __len__(self) -> int:
        return len(self.offset)

    def balance(self, network: Network, conditions: Conditions) -> tuple[Floats, Floats]:
        """[scenario, plane]: the two sides of the inequality."""
        gens, on = network.gens, in_service(network, conditions)
        pd, qd = conditions.pd, conditions.qd
        if not on.buses.all():
            pd, qd = pd * on.buses, qd * on.buses
        q_limits = (on.gens * q.clip(-WIDEST_Q_MVAR, WIDEST_Q_MVAR) for q in (gens.qmin, gens.qmax))
        offer = self.offset[None]
        for weights, (least, most) in (
            (self.lp[:, gens.bus].T, output_limits(network, conditions)),
            (self.lq[:, gens.bus].T, q_limits),
        ):
            offer = offer + most @ np.maximum(weights, 0) + least @ np.minimum(weights, 0)
        return pd @ self.lp.T + qd @ self.lq.T, offer


def find_planes(circuit: Circuit, directions: Conditions) -> Planes:
    """A plane for each scenario whose edge is found."""
    network = circuit.network
    growing = Formulation(circuit, circuit.equipment.unpriced, Watch.everything(circuit), (_level,))
    found = solve(growing, directions, EDGE, fresh_start(growing, directions))
    growth, lp, lq = found.injected(1)[:, 0], found.by_bus(LP), found.by_bus(LQ)
    weighted = (1 + growth) * (lp * directions.pd + lq * directions.qd).sum(axis=1)
    rows = np.flatnonzero((growth < MOST_GROWTH - 1e-3) & (weighted > 0))
    _, limits = blame(found, found.operation(), np.zeros(len(directions)))
    bus, family = heaviest(network, limits, len(directions))
    lp, lq = (weights[rows] / weighted[rows, None] for weights in (lp, lq))
    planes = Planes(lp, lq, np.zeros(len(rows)), bus[rows], family[rows])
    offer = planes.balance(network, take(directions, rows))[1]
    planes.offset[:] = 1 - np.broadcast_to(offer, (len(rows),) * 2).diagonal()
    return planes


def heaviest(network: Network, limits: Limits, rows: int) -> tuple[Ints, Ints]:
    """The bus and family of each row's first limit; -1 where there is none."""
    bus, family = np.full(rows, -1), np.full(rows, -1)
    row, first = np.unique(limits.row, return_index=True)
    family[row], element = limits.family[first], limits.element[first]
    for kind, buses in (
        (Family.VOLTAGE, np.arange(len(network.buses))),
        (Family.THERMAL, network.branches.to_bus),
        (Family.ANGLE, network.branches.to_bus),
        (Family.GEN_Q, network.gens.bus),
    ):
        chosen = family[row] == kind
        bus[row[chosen]] = buses[element[chosen]]
    return bus, family


def _level(circuit: Circuit, conditions: Conditions) -> Supply:
    return replace(load_growth(MOST_GROWTH, circuit, conditions), lower=np.array([[LEAST_GROWTH]]))
