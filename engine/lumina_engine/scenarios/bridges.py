"""The branches whose loss alone splits the grid."""

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.grid.network import Network


def bridges(network: Network) -> Bools:
    """Tarjan's depth-first search: a branch is a bridge if nothing beyond it leads back."""
    branches = network.branches
    links: list[list[tuple[int, int]]] = [[] for _ in range(len(network.buses))]
    for row in np.flatnonzero(network.branch_on).tolist():
        start, end = int(branches.from_bus[row]), int(branches.to_bus[row])
        links[start].append((row, end))
        links[end].append((row, start))

    found = np.zeros(len(branches), dtype=bool)
    depth: dict[int, int] = {}
    reach: dict[int, int] = {}  # the least depth that a bus's subtree has a way back to
    for root in range(len(links)):
        if root in depth:
            continue
        depth[root] = reach[root] = 0
        path = [(root, -1, iter(links[root]))]
        while path:
            bus, came_by, onward = path[-1]
            for row, other in onward:
                if other not in depth:
                    depth[other] = reach[other] = len(path)
                    path.append((other, row, iter(links[other])))
                    break
                if row != came_by:
                    reach[bus] = min(reach[bus], depth[other])
            else:
                path.pop()
                if path:
                    parent = path[-1][0]
                    reach[parent] = min(reach[parent], reach[bus])
                    found[came_by] = reach[bus] > depth[parent]
    return found
