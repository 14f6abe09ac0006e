"""Which phase shifter or tap drives power round a loop."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from lumina_engine.network.model import Network
from lumina_engine.network.physics import admittances, turns_ratio

LEAST_FLOW = 1e-3  # per unit


def loop_driver(network: Network, branch: int) -> int | None:
    """The transformer that sends the most power through `branch` with no load at all, if any does.

    A ratio t, shift included, acts as a series voltage log t. With incidence matrix A and
    L = A' |y| A, branch m then carries |y_m| (log t_m - sum of a_m' inv(L) a_k |y_k| log t_k).
    """
    branches, buses = network.branches, sparse.eye_array(len(network.buses), format="csr")
    incidence, y = buses[branches.from_bus] - buses[branches.to_bus], abs(admittances(network).yft)
    laplacian = (incidence.T * y) @ incidence + 1e-6 * buses
    response = -y * (incidence @ spsolve(laplacian.tocsc(), incidence[[branch]].toarray()[0]))
    response[branch] += 1
    series_voltage = np.hypot(np.log(turns_ratio(branches)), np.radians(branches.shift))
    flow = y[branch] * np.abs(response) * series_voltage
    return int(flow.argmax()) if flow.max() > LEAST_FLOW else None
