"""The part of a power flow that every scenario shares."""

import numpy as np

from lumina_engine.arrays import Ints
from lumina_engine.network.islands import (
    stand_in_slack_buses,
)
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.kernels.flow_state import Grid, Lists
from lumina_engine.solver.kernels.program import BLOCK, DIAGONAL, SymbolicFactor
from lumina_engine.solver.symbolic import indices


def grid_of(circuit: Circuit) -> Grid:
    network, lines, size = circuit.network, circuit.lines, len(circuit)
    shunts, buses = network.shunts, network.buses
    ends = np.r_[lines.near, lines.far].astype(np.int64)
    starts = np.r_[0, np.cumsum(np.bincount(ends, minlength=size))]
    lines_at = Lists(starts, np.argsort(ends, kind="stable") % max(len(lines.near), 1))
    possible = [network.gens.bus, shunts.bus[shunts.is_switched], stand_in_slack_buses(network)]
    sources = np.unique(circuit.node[np.concatenate(possible)])
    shunted = np.flatnonzero((buses.gs != 0) | (buses.bs != 0))
    shunted = np.unique(circuit.node[np.r_[shunts.bus, shunted]])
    block = (lines.block - DIAGONAL * size) // BLOCK
    return Grid(
        circuit.symbolic,
        _height(circuit.symbolic),
        lines.near,
        lines.far,
        indices(block),
        lines.y,
        lines.rated_vm,
        lines_at,
        indices(sources),
        places(sources, size),
        indices(shunted),
        places(shunted, size),
    )


def _height(symbolic: SymbolicFactor) -> int:
    starts, parents = symbolic.column_start.tolist(), symbolic.row.tolist()
    depth = [1] * (len(starts) - 1)
    for node in reversed(range(len(depth))):
        if starts[node] < starts[node + 1]:
            depth[node] += depth[parents[starts[node]]]
    return max(depth)


def places(chosen: Ints, size: int) -> Ints:
    """Each item's place among the chosen ones, or -1."""
    place = np.full(size, -1)
    place[chosen] = np.arange(len(chosen))
    return place
