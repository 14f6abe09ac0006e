"""The process that lays a connected graph out: its edges on stdin, its positions on stdout."""

import io
import sys

import networkit
import numpy as np

# Pivot MDS takes a second at 10,000 buses. Stress minimisation is clearer, but takes fifteen.
MOST_NODES_FOR_STRESS = 3_000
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
    if nodes <= MOST_NODES_FOR_STRESS:
        start = layout.getCoordinates()
        layout = networkit.viz.MaxentStress(
            graph, 2, NEIGHBOURHOOD_HOPS, start, fastComputation=True
        )
        layout.run()
    positions = np.array(layout.getCoordinates())
    positions -= positions.mean(axis=0)
    # Screens and pages are wide, so the longest axis lies across.
    axes = np.linalg.svd(positions, full_matrices=False)[2]
    np.save(content := io.BytesIO(), positions @ axes.T)
    sys.stdout.buffer.write(content.getvalue())


if __name__ == "__main__":
    main()
