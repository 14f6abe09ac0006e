"""The HGT's attention along one relation, in one pass over the edges.

NumPy would write every edge's keys and messages out to memory several times over.
`training.torch_ops` states the same sums as array operations.
"""

import numpy as np
from numba import njit

from lumina_engine.arrays import Ints

WIDEST_SCORE = 20.0  # bounded scores need no running maximum in the softmax


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def attend(
    source: Ints,
    target: Ints,
    sent: np.ndarray,
    of_edge: np.ndarray,
    features: np.ndarray,
    closed: np.ndarray,
    query: np.ndarray,
    heads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's weighted sum of messages, and its sum of weights, by head.

    `sent` holds each source's keys and then its messages; `of_edge` adds to them from `features`.
    """
    nodes, width, scenarios = query.shape
    size, widest = width // heads, np.float32(WIDEST_SCORE)
    total = np.zeros((nodes, heads, size, scenarios), np.float32)
    mass = np.zeros((nodes, heads, scenarios), np.float32)
    weight = np.empty(scenarios, np.float32)
    for edge in range(len(source)):
        j, i, own = source[edge], target[edge], np.dot(of_edge, features[edge])
        for head in range(heads):
            first = head * size
            weight[:] = 0
            for c in range(first, first + size):
                for s in range(scenarios):
                    weight[s] += query[i, c, s] * (sent[j, c, s] + own[c, s])
            for s in range(scenarios):
                weight[s] = np.exp(min(max(weight[s], -widest), widest)) * closed[edge, 0, s]
                mass[i, head, s] += weight[s]
            for k in range(size):
                c = width + first + k
                for s in range(scenarios):
                    total[i, head, k, s] += weight[s] * (sent[j, c, s] + own[c, s])
    return total, mass
