"""The HGT's attention along one relation, in one pass over the edges.

NumPy would write every edge's keys and messages out to memory several times over.
`torch_ops` states the same sums as array operations.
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


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def attend_once(
    source: Ints,
    target: Ints,
    sent: np.ndarray,
    own: np.ndarray,
    closed: np.ndarray,
    query: np.ndarray,
    heads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`attend` for one scenario, with the channels innermost. `own` is what each edge adds."""
    nodes, width = query.shape
    size, widest = width // heads, np.float32(WIDEST_SCORE)
    total, mass = np.zeros((nodes, width), np.float32), np.zeros((nodes, heads), np.float32)
    weight = np.empty(width, np.float32)
    for edge in range(len(source)):
        asked, into = query[target[edge]], total[target[edge]]
        keys, messages = sent[source[edge], :width], sent[source[edge], width:]
        own_keys, own_messages = own[edge, :width], own[edge, width:]
        for c in range(width):
            weight[c] = asked[c] * (keys[c] + own_keys[c])
        for head in range(heads):
            part, score = weight[head * size : (head + 1) * size], np.float32(0)
            for c in range(size):
                score += part[c]
            score = np.exp(min(max(score, -widest), widest)) * closed[edge, 0]
            mass[target[edge], head] += score
            for c in range(size):
                part[c] = score
        for c in range(width):
            into[c] += weight[c] * (messages[c] + own_messages[c])
    return total.reshape(nodes, heads, size), mass
