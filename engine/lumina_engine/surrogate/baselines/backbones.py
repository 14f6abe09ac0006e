"""The paper's other seven backbones, as torch_geometric's layers behind the HGT layer's call.

Those layers take one graph, so a batch becomes a copy of the grid for each scenario, less its open
edges. A homogeneous layer sees buses and units as one kind of node.
"""

import torch
from torch import nn
from torch_geometric import nn as pyg

from lumina_engine.surrogate.hgt.features import EDGE_FEATURES
from lumina_engine.surrogate.hgt.graph import NODE_TYPES, RELATIONS, Graph
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.ops import Array, Arrays

EDGE_WIDTH = max(EDGE_FEATURES.values())
EDGE_TYPES = {name: (source, name, target) for name, (source, target) in RELATIONS.items()}


def make_layer(architecture: Architecture) -> nn.Module:
    width, heads, kinds = architecture.width, architecture.heads, len(RELATIONS)
    size, attending = width // heads, {"heads": heads, "edge_dim": EDGE_WIDTH}
    match architecture.backbone:
        case "gcn":
            return _Flat(pyg.GCNConv(width, width))
        case "gat":
            return _Flat(pyg.GATConv(width, size, **attending), "edge_attr")
        case "gin":
            return _Flat(pyg.GINConv(pyg.MLP([width] * 3, norm=None), train_eps=True))
        case "transformer":
            return _Flat(pyg.TransformerConv(width, size, **attending), "edge_attr")
        case "rgat":
            return _Flat(pyg.RGATConv(width, size, kinds, **attending), "edge_type", "edge_attr")
        case "heat":
            conv = pyg.HEATConv(width, size, len(NODE_TYPES), kinds, 4, EDGE_WIDTH, 8, heads)
            return _Flat(conv, "node_type", "edge_type", "edge_attr")
    return _Typed(pyg.HeteroConv({key: pyg.SAGEConv(width, width) for key in EDGE_TYPES.values()}))


def copies(graph: Graph, inputs: Arrays, x: Arrays) -> tuple[Arrays, Arrays, Arrays]:
    """As torch_geometric wants them: nodes by type, and edges' ends and features by relation."""
    scenarios, device = x["bus"].shape[-1], x["bus"].device
    ends, features = {}, {}
    for relation, edges in graph.edges.items():
        closed = inputs[f"{relation}.closed"][:, 0].expand(-1, scenarios)
        edge, scenario = closed.nonzero(as_tuple=True)
        nodes = torch.stack([torch.as_tensor(n, device=device) for n in edges[:2]])
        ends[relation] = nodes[:, edge] * scenarios + scenario
        features[relation] = inputs[relation].expand(-1, -1, scenarios)[edge, :, scenario]
    return {kind: state.swapaxes(1, 2).flatten(0, 1) for kind, state in x.items()}, ends, features


def _added(state: Array, change: Array) -> Array:
    count, width, scenarios = state.shape
    return state + nn.functional.gelu(change).reshape(count, scenarios, width).swapaxes(1, 2)


class _Flat(nn.Module):
    def __init__(self, conv: nn.Module, *arguments: str) -> None:
        super().__init__()
        self.conv, self._arguments = conv, arguments

    def forward(self, graph: Graph, inputs: Arrays, x: Arrays) -> Arrays:
        nodes, ends, features = copies(graph, inputs, x)
        flat, buses = torch.cat([nodes[kind] for kind in NODE_TYPES]), len(nodes["bus"])
        index, kinds, attributes = [], [], []
        for relation, pairs in ends.items():
            offsets = [[buses * (kind == "gen")] for kind in RELATIONS[relation]]
            index.append(pairs + pairs.new_tensor(offsets))
            kinds.append(torch.full_like(pairs[0], list(RELATIONS).index(relation)))
            padding = 0, EDGE_WIDTH - EDGE_FEATURES[relation]
            attributes.append(nn.functional.pad(features[relation], padding))
        offered = {
            "node_type": (torch.arange(len(flat), device=flat.device) >= buses).long(),
            "edge_type": torch.cat(kinds),
            "edge_attr": torch.cat(attributes),
        }
        out = self.conv(flat, torch.cat(index, 1), **{key: offered[key] for key in self._arguments})
        return {"bus": _added(x["bus"], out[:buses]), "gen": _added(x["gen"], out[buses:])}


class _Typed(nn.Module):
    def __init__(self, conv: nn.Module) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, graph: Graph, inputs: Arrays, x: Arrays) -> Arrays:
        nodes, ends, _ = copies(graph, inputs, x)
        out = self.conv(nodes, {EDGE_TYPES[relation]: pairs for relation, pairs in ends.items()})
        return {kind: _added(state, out[kind]) for kind, state in x.items()}
