"""A model whose weights torch can train."""

import torch
from torch import nn

from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.hgt.model import Architecture, Model, bounded
from lumina_engine.surrogate.ops import Array, Arrays, Ops, prefixed, under
from lumina_engine.surrogate.torch_ops import in_bf16


class Trainable(nn.Module):
    def __init__(self, architecture: Architecture, weights: Arrays, ops: Ops) -> None:
        super().__init__()
        loaded, self.architecture, self.ops = ops.load(weights), architecture, ops
        self._named = {name: nn.Parameter(loaded[name].clone()) for name in architecture.shapes()}
        self.own, self.backbone = nn.ParameterList(self._named.values()), nn.ModuleList()
        if architecture.backbone != "hgt":
            from lumina_engine.surrogate.baselines.backbones import make_layer

            self.backbone.extend(make_layer(architecture) for _ in range(architecture.layers))
            self.backbone.to(self.own[0].device)
            if stored := under("backbone", loaded):
                try:
                    self.backbone.load_state_dict(stored)
                except RuntimeError as error:
                    raise ValueError("its layers do not match its architecture") from error

    def model(self) -> Model:
        """With the weights as they are now."""
        return Model(self.architecture, self._named, self.ops, list(self.backbone))

    def arrays(self) -> Arrays:
        weights = self._named | prefixed("backbone", self.backbone.state_dict())
        return {name: self.ops.unload(x).copy() for name, x in weights.items()}


def run(model: Model, graph: Graph, batch: Arrays, bf16: bool = False) -> tuple[Arrays, Array]:
    """The operating points and two logits of each risk: the risk MLP's and the HGT's.

    The heads always work in float32.
    """
    with in_bf16(batch["bus"].device, bf16):
        x = model.embed(graph, batch)[-1]
    x = {kind: state.float() for kind, state in x.items()}
    risk_mlp = model.risk_mlp(batch["signals"])
    with_hgt = risk_mlp.detach() + model.risk_head(model.overview(batch, x), batch["signals"])
    return bounded(model.ops, batch, model.correct(batch, x)), torch.stack([risk_mlp, with_hgt])
