"""One layer of the Heterogeneous Graph Transformer (Hu et al., 2020), with edge terms.

For an edge of relation r from node j to node i, with features e, in each head:

    key     = K_r k_j + A_r e          weight = closed * exp(prior_r * q_i . key / sqrt(d))
    message = V_r v_j + M_r e          x_i   <- gate * out(gelu(weighted mean)) + (1 - gate) * x_i

With A and M zero it is torch_geometric's `HGTConv`, which cannot see impedances or outages.
"""

from lumina_engine.surrogate.graph import NODE_TYPES, RELATIONS, Graph
from lumina_engine.surrogate.ops import Array, Arrays, Ops, affine_shapes

WIDEST_SCORE = 20.0  # bounded scores need no running maximum in the softmax
NO_WEIGHT = 1e-12


def shapes(width: int, heads: int, edge_features: dict[str, int]) -> dict[str, tuple[int, ...]]:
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


def layer(weights: Arrays, graph: Graph, inputs: Arrays, x: Arrays) -> Arrays:
    ops = graph.ops
    query = {kind: ops.affine(weights, f"{kind}.query", x[kind]) for kind in NODE_TYPES}
    totals: Arrays = {}
    masses: Arrays = {}
    for relation, edges in graph.edges.items():
        source, target = RELATIONS[relation]
        of_node, of_edge = _projections(ops, weights, source, relation)
        both = ops.linear(of_node, edges.at_source(x[source]))
        both += ops.linear(of_edge, inputs[relation])
        count, heads, scenarios = len(both), len(weights[f"{relation}.prior"]), both.shape[-1]
        both = both.reshape(count, 2, heads, -1, scenarios)
        asked = edges.at_target(query[target]).reshape(count, heads, -1, scenarios)
        score = ops.dot(asked, both[:, 0]).clip(-WIDEST_SCORE, WIDEST_SCORE)
        weight = (ops.exp(score) * inputs[f"{relation}.closed"])[:, :, None]
        total, mass = edges.into_target(both[:, 1] * weight), edges.into_target(weight)
        totals[target] = totals[target] + total if target in totals else total
        masses[target] = masses[target] + mass if target in masses else mass

    updated = dict(x)
    for kind, total in totals.items():
        mean = (total * (1 / (masses[kind] + NO_WEIGHT))).reshape(x[kind].shape)
        gate = 1 / (1 + ops.exp(-weights[f"{kind}.gate"]))
        gated = {part: gate * weights[f"{kind}.{part}"] for part in ("out.weight", "out.bias")}
        updated[kind] = ops.affine(gated, "out", ops.gelu(mean)) + (1 - gate) * x[kind]
    return updated


def _projections(ops: Ops, weights: Arrays, source: str, relation: str) -> tuple[Array, Array]:
    """Two matrices that give keys and messages together: from the source, and from the edge.

    An edge's first feature is the constant 1, which carries the biases.
    """
    heads, size, _ = weights[f"{relation}.key"].shape
    width, parts = heads * size, []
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
