"""One layer of the Heterogeneous Graph Transformer (Hu et al., 2020), with edge terms.

For an edge of relation r from node j to node i, with features e, in each head:

    key     = K_r k_j + A_r e          weight = closed * exp(prior_r * q_i . key / sqrt(d))
    message = V_r v_j + M_r e          x_i   <- gate * out(gelu(weighted mean)) + (1 - gate) * x_i

With A and M zero it is torch_geometric's `HGTConv`, which cannot see impedances or outages.
"""

from lumina_engine.surrogate.hgt.graph import NODE_TYPES, RELATIONS, Graph
from lumina_engine.surrogate.ops import Array, Arrays, Ops, affine_shapes

NO_WEIGHT = 1e-12


def layer_shapes(
    width: int, heads: int, edge_features: dict[str, int]
) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for kind in NODE_TYPES:
        for part in ("key", "query", "value", "out"):
            found |= affine_shapes(f"{kind}.{part}", width, width)
        found[f"{kind}.gate"] = (1,)
    for relation, features in edge_features.items():
        found[f"{relation}.key"] = found[f"{relation}.value"] = (heads, *[width // heads] * 2)
        found[f"{relation}.prior"] = (heads, 1, 1)
        found[f"{relation}.edge"] = (2 * width, features)
    return found


class HgtLayer:
    """Making one multiplies out all that does not depend on the graph."""

    def __init__(self, ops: Ops, weights: Arrays) -> None:
        self._weights, self._heads = dict(weights), len(weights["line.prior"])
        for kind in NODE_TYPES:
            gate = 1 / (1 + ops.exp(-weights[f"{kind}.gate"]))
            self._weights[f"{kind}.kept"] = 1 - gate
            for name in (f"{kind}.out.weight", f"{kind}.out.bias"):
                self._weights[name] = gate * weights[name]
        self._projections = {name: _projections(ops, weights, name) for name in RELATIONS}

    def __call__(self, graph: Graph, inputs: Arrays, x: Arrays) -> Arrays:
        ops, weights = graph.ops, self._weights
        query = {kind: ops.affine(weights, f"{kind}.query", x[kind]) for kind in NODE_TYPES}
        totals: Arrays = {}
        masses: Arrays = {}
        for relation, edges in graph.edges.items():
            (source, target), (of_node, of_edge) = RELATIONS[relation], self._projections[relation]
            sent, closed = ops.linear(of_node, x[source]), inputs[f"{relation}.closed"]
            given = sent, of_edge, inputs[relation], closed, query[target]
            total, mass = edges.attend(*given, self._heads)
            totals[target] = totals[target] + total if target in totals else total
            masses[target] = masses[target] + mass if target in masses else mass

        updated = dict(x)
        for kind, total in totals.items():
            mean = (total / (masses[kind] + NO_WEIGHT)[:, :, None]).reshape(x[kind].shape)
            updated[kind] = ops.affine(weights, f"{kind}.out", ops.gelu(mean))
            updated[kind] += weights[f"{kind}.kept"] * x[kind]
        return updated


def _projections(ops: Ops, weights: Arrays, relation: str) -> tuple[Array, Array]:
    """Two matrices that give keys and messages together: from the source, and from the edge.

    An edge's first feature is the constant 1, which carries the biases.
    """
    heads, size, _ = weights[f"{relation}.key"].shape
    width, source, parts = heads * size, RELATIONS[relation][0], []
    edge = weights[f"{relation}.edge"].reshape(2, heads, size, -1)
    scales = weights[f"{relation}.prior"] / size**0.5, 1.0
    for index, part in enumerate(("key", "value")):
        own = ops.concat([weights[f"{source}.{part}.{name}"] for name in ("weight", "bias")], 1)
        mixed = weights[f"{relation}.{part}"].swapaxes(1, 2) @ own.reshape(heads, size, -1)
        columns = (
            mixed[..., :width],
            mixed[..., width:] + edge[index, ..., :1],
            edge[index, ..., 1:],
        )
        parts.append((ops.concat(columns, 2) * scales[index]).reshape(width, -1))
    both = ops.concat(parts, 0)
    return both[:, :width], both[:, width:]
