"""The process that lays a connected graph out: its edges on stdin, its positions on stdout."""

import io
import sys

import networkit
import numpy as np

from lumina_engine.results.layout_forces import opened_out

# Stress gives every branch one length: clear in a small grid, but slow and tangled in a large one.
MOST_NODES_FOR_STRESS = 1_000
PIVOTS = 50
NEIGHBOURHOOD_HOPS = 3


def main() -> None:
    edges = np.frombuffer(sys.stdin.buffer.read(), np.int64).reshape(-1, 2)
    nodes = int(edges.max()) + 1
    graph = networkit.Graph(nodes)
    for start, end in edges.tolist():
        graph.addEdge(start, end)
    networkit.setSeed(0, False)
    layout = networkit.viz.PivotMDS(graph, 2, min(PIVOTS, nodes))
    layout.run()
    start = layout.getCoordinates()
    if nodes <= MOST_NODES_FOR_STRESS:
        layout = networkit.viz.MaxentStress(
            graph, 2, NEIGHBOURHOOD_HOPS, start, fastComputation=True
        )
        layout.run()
        positions = np.array(layout.getCoordinates())
    else:
        positions = opened_out(np.array(start), edges)
    positions -= positions.mean(axis=0)
    # Screens and pages are wide, so the longest axis lies across.
    axes = np.linalg.svd(positions, full_matrices=False)[2]
    np.save(content := io.BytesIO(), positions @ axes.T)
    sys.stdout.buffer.write(content.getvalue())


if __name__ == "__main__":
    main()
