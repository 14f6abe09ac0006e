"""The baseline that learns nothing, and that a model must beat to be worth its time.

It is the base case's optimum, with the change of load shared among the marginal units and the
angles moved as in a DC power flow.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lumina_engine.arrays import take
from lumina_engine.network.physics import admittances, by_bus, in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.predictor.grid_context import share_at_margin

PINNED = 1e9


def plain_prior(solver: OpfSolver, conditions: Conditions) -> Point | None:
    """None where the base case has no optimum."""
    network = solver.network
    optimum = solver.optimise(Conditions.of(network))
    if not optimum.solved[0]:
        return None
    base, on = take(optimum.point, np.zeros(len(conditions), int)), in_service(network, conditions)
    added = conditions.pd * on.buses - network.buses.pd * network.bus_on
    pg = np.clip(base.pg, *output_limits(network, conditions))
    pg = share_at_margin(network, conditions, pg, added.sum(axis=1) + (base.pg - pg).sum(axis=1))

    branches, picks = network.branches, sparse.eye_array(len(network.buses), format="csr")
    across = picks[branches.from_bus] - picks[branches.to_bus]
    pins = sparse.diags_array(PINNED * solver.circuit.is_reference)
    susceptance = (across.T * np.abs(admittances(network).yft)) @ across + pins
    injected = (by_bus(network, network.gens.bus, pg - base.pg) - added) / network.base_mva
    turned = np.degrees(splu(susceptance.tocsc()).solve(injected.T).T)
    return replace(base, va=(base.va + turned) * on.buses, pg=pg, qg=base.qg * on.gens)
