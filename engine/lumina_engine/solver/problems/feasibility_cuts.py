"""Feasibility cuts: tangent planes to the set of loads that a grid can serve.

Scale a scenario's loads to the most that can be served. The multipliers of the balances
there weigh the buses so that, for any scenario nearby that has a dispatch,

    lam_p pd + lam_q qd  <=  the most that the units can offer at those weights  +  offset.

The weights are scaled so that the left side is 1 at that edge: slack is then a share of the load.
"""

from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.solver.causes import find_cause
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q, Settings
from lumina_engine.solver.problems.loadability import load_growth
from lumina_engine.solver.results import Family, Limits
from lumina_engine.solver.solution import solve
from lumina_engine.solver.starts.cold import fresh_start

EDGE = Settings(iterations=80, max_short_steps=15, relative_gap=1e-4, mean_gap=1e-8)
LEAST_GROWTH, MOST_GROWTH = -0.7, 1.5
WIDEST = 1e5  # MW or MVAr: stands for no limit


@dataclass(frozen=True, eq=False)
class FeasibilityCuts:
    lam_p: Floats  # [cut, bus], per MW
    lam_q: Floats
    offset: Floats
    bus: Ints  # where the limit behind the cut is; -1 where generation as a whole runs out
    family: Ints

    def __len__(self) -> int:
        return len(self.offset)

    def balance(self, network: Network, conditions: Conditions) -> tuple[Floats, Floats]:
        """[scenario, cut]: the two sides of the inequality."""
        gens, on = network.gens, in_service(network, conditions)
        pd, qd = conditions.pd, conditions.qd
        if not on.buses.all():
            pd, qd = pd * on.buses, qd * on.buses
        q_limits = (on.gens * q.clip(-WIDEST, WIDEST) for q in (gens.qmin, gens.qmax))
        offer = self.offset[None]
        for weights, (least, most) in (
            (
                self.lam_p[:, gens.bus].T,
                np.clip(output_limits(network, conditions), -WIDEST, WIDEST),
            ),
            (self.lam_q[:, gens.bus].T, q_limits),
        ):
            offer = offer + most @ np.maximum(weights, 0) + least @ np.minimum(weights, 0)
        return pd @ self.lam_p.T + qd @ self.lam_q.T, offer


def find_cuts(circuit: Circuit, directions: Conditions) -> FeasibilityCuts:
    """A cut for each scenario whose edge is found."""
    network = circuit.network
    growing = Formulation(
        circuit, circuit.equipment.unpriced, MonitoredLimits.everything(circuit), (_level,)
    )
    found = solve(growing, directions, EDGE, fresh_start(growing, directions))
    growth, lam_p, lam_q = found.injected(1)[:, 0], found.by_bus(LAM_P), found.by_bus(LAM_Q)
    weighted = (1 + growth) * (lam_p * directions.pd + lam_q * directions.qd).sum(axis=1)
    rows = np.flatnonzero((growth < MOST_GROWTH - 1e-3) & (weighted > 0))
    _, limits = find_cause(found, found.operation(), np.zeros(len(directions)))
    bus, family = heaviest(network, limits, len(directions))
    lam_p, lam_q = (weights[rows] / weighted[rows, None] for weights in (lam_p, lam_q))
    cuts = FeasibilityCuts(lam_p, lam_q, np.zeros(len(rows)), bus[rows], family[rows])
    offer = cuts.balance(network, take(directions, rows))[1]
    cuts.offset[:] = 1 - np.broadcast_to(offer, (len(rows),) * 2).diagonal()
    return cuts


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


def _level(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    return replace(load_growth(MOST_GROWTH, circuit, conditions), lower=np.array([[LEAST_GROWTH]]))
