"""The islands of many topologies at once. Compiled, so it is imported only where it repays that."""

import numpy as np
from numba import njit

from lumina_engine.arrays import Bools, Ints


@njit(cache=True, nogil=True)
def islands_of_rows(size: int, start: Ints, end: Ints, closed: Bools) -> Ints:
    """[row, bus], numbered in order of each island's first bus, and on from row to row."""
    island, parent, count = np.empty((len(closed), size), np.int64), np.empty(size, np.int64), 0
    for row in range(len(closed)):
        for bus in range(size):
            parent[bus] = bus
        for branch in range(len(start)):
            a, b = start[branch], end[branch]
            # Rem's algorithm: a parent never comes after its child.
            while closed[row, branch] and parent[a] != parent[b]:
                if parent[a] < parent[b]:
                    a, b = b, a
                parent[a], a = parent[b], parent[a]
        for bus in range(size):
            if parent[bus] == bus:
                island[row, bus], count = count, count + 1
            else:
                island[row, bus] = island[row, parent[bus]]
    return island
