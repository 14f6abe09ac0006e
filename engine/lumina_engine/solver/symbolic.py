"""The order in which nodes are eliminated, and the block sparsity that follows from it."""

import heapq
from functools import lru_cache

import numpy as np

from lumina_engine.arrays import Ints, ranges
from lumina_engine.solver.kernels.program import BLOCK, DIAGONAL, SUPERNODE, Indices, SymbolicFactor

PANEL_BLOCKS = 400  # of a kilobyte each: neighbouring columns that stay in the cache together


def indices(values: object) -> Indices:
    return np.ascontiguousarray(values, dtype=np.uint32)


def eliminate(nodes: int, a: Ints, b: Ints) -> tuple[Ints, SymbolicFactor]:
    """Each node's place in the order, and the plan, for the graph with edges a to b."""
    return _eliminated(nodes, np.array([a, b], dtype=np.int64).tobytes())


@lru_cache(maxsize=4)  # a study needs the same plan for its intact grid, its outages and its model
def _eliminated(nodes: int, edges: bytes) -> tuple[Ints, SymbolicFactor]:
    a, b = np.frombuffer(edges, np.int64).reshape(2, -1)
    order, neighbours = _least_fill(nodes, a, b)
    order = _subtrees_together(order, neighbours)
    place = np.argsort(order)
    counts = np.array([len(neighbours[node]) for node in order])
    column = np.repeat(np.arange(nodes), counts)
    row = place[np.array([other for node in order for other in neighbours[node]], dtype=int)]
    row = row[np.lexsort((row, column))]
    keys, column_start = column * nodes + row, np.r_[0, np.cumsum(counts)]

    # Block (j, k) updates column j once for each block below it in column k. It does so together
    # with the rest of column k that serves j's panel, so that column k is fetched only once.
    panel = column_start[:-1] // PANEL_BLOCKS
    first = np.searchsorted(panel, panel)
    due = np.where(column < first[row], first[row], row)
    source = np.argsort(due, kind="stable")
    updates = column_start[column[source] + 1] - source - 1
    below = ranges(source + 1, updates)
    target = np.searchsorted(keys, np.repeat(row[source], updates) * nodes + row[below])

    given = np.minimum(place[a], place[b]) * nodes + np.maximum(place[a], place[b])
    return place, SymbolicFactor(
        column_start=indices(column_start),
        row=indices(row),
        column=indices(column),
        is_fill=~np.isin(keys, given),
        cleared=indices(np.r_[0, column_start[np.searchsorted(panel, panel, side="right")]]),
        source_start=indices(np.searchsorted(due[source], np.arange(nodes + 1))),
        source=indices(source),
        target=indices(target),
        width=indices(_widths(column_start, row, column)),
    )


def _widths(column_start: Ints, row: Ints, column: Ints) -> Ints:
    """By block, as `SymbolicFactor.width`."""
    counts, node = np.diff(column_start), np.arange(len(column_start) - 1)
    parent = np.r_[row, -1][column_start[:-1]]
    follows = np.r_[False, (parent[:-1] == node[1:]) & (counts[:-1] == counts[1:] + 1)]
    first = np.maximum.accumulate(np.where(follows, 0, node))
    first += (node - first) // SUPERNODE * SUPERNODE
    last = (np.searchsorted(first, first, side="right") - 1)[column]
    return np.where(column == last, last - first[column] + 1, row <= last)


def matrix_size(symbolic: SymbolicFactor) -> int:
    return DIAGONAL * (len(symbolic.column_start) - 1) + BLOCK * len(symbolic.row)


def matrix_entry(symbolic: SymbolicFactor, first: Ints, second: Ints) -> Ints:
    """Where the matrix keeps the entry that joins two unknowns, given as rows of x."""
    nodes = len(symbolic.column_start) - 1
    (i, r), (j, c) = divmod(np.maximum(first, second), 4), divmod(np.minimum(first, second), 4)
    block = np.searchsorted(symbolic.column.astype(np.int64) * nodes + symbolic.row, j * nodes + i)
    on_diagonal = DIAGONAL * i + r * (r + 1) // 2 + c
    return np.where(i == j, on_diagonal, DIAGONAL * nodes + BLOCK * block + 4 * r + c)


def _least_fill(nodes: int, a: Ints, b: Ints) -> tuple[list[int], list[set[int]]]:
    """Greedily takes the node whose elimination adds the fewest edges.

    Returns the order, and each node's neighbours at the moment that it goes.
    """
    neighbours: list[set[int]] = [set() for _ in range(nodes)]
    for i, j in zip(a.tolist(), b.tolist(), strict=True):
        neighbours[i].add(j)
        neighbours[j].add(i)
    # How many pairs of each node's neighbours already have an edge.
    joined = [sum(len(near & neighbours[other]) for other in near) // 2 for near in neighbours]

    def fill(node: int) -> int:
        degree = len(neighbours[node])
        return degree * (degree - 1) // 2 - joined[node]

    scores: list[int | None] = [fill(node) for node in range(nodes)]
    heap = [(value, node) for node, value in enumerate(scores)]
    heapq.heapify(heap)
    order = []
    while heap:
        value, node = heapq.heappop(heap)
        if value != scores[node]:
            continue
        order.append(node)
        near, changed = neighbours[node], set(neighbours[node])
        for i in near if value else ():
            for j in near - neighbours[i] - {i}:
                common = neighbours[i] & neighbours[j]
                for third in common:
                    joined[third] += 1
                joined[i] += len(common)
                joined[j] += len(common)
                neighbours[i].add(j)
                neighbours[j].add(i)
                changed |= common
        for i in near:
            neighbours[i].remove(node)
            joined[i] -= len(near) - 1
        for i in changed - {node}:
            scores[i] = fill(i)
            heapq.heappush(heap, (scores[i], i))
        scores[node] = None
    return order, neighbours


def _subtrees_together(order: list[int], neighbours: list[set[int]]) -> list[int]:
    """A postorder of the elimination tree: the same fill, but a column finds its sources cached.

    The longest child comes just before its parent, so that the two can form a supernode.
    """
    place = {node: index for index, node in enumerate(order)}
    children: dict[int | None, list[int]] = {}
    for node in order:
        parent = min(neighbours[node], key=place.__getitem__, default=None)
        children.setdefault(parent, []).append(node)
    reverse, stack = [], children[None]
    while stack:
        reverse.append(stack.pop())
        stack += sorted(children.get(reverse[-1], []), key=lambda child: len(neighbours[child]))
    return reverse[::-1]
