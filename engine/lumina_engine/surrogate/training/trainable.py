"""A model whose weights torch can train."""

import torch
from torch import nn

from lumina_engine.surrogate.graph import Graph
from lumina_engine.surrogate.model import Architecture, Model, bounded
from lumina_engine.surrogate.ops import Array, Arrays, Ops, prefixed, under


class Trainable(nn.Module):
    def __init__(self, architecture: Architecture, weights: Arrays, ops: Ops) -> None:
        super().__init__()
        loaded = ops.load(weights)
        own = {name: nn.Parameter(loaded[name].clone()) for name in architecture.shapes()}
        self.own, self.other_layers = nn.ParameterList(own.values()), None
        if architecture.backbone != "hgt":
            from lumina_engine.surrogate.training.backbones import Backbone

            self.other_layers = Backbone(architecture).to(self.own[0].device)
            if stored := under("backbone", loaded):
                self.other_layers.load_state_dict(stored)
        self.model = Model(architecture, dict(own), ops, self.other_layers)

    def forward(self, graph: Graph, batch: Arrays, bf16: bool = False) -> tuple[Arrays, Array]:
        """The operating points and the risks' logits. The heads always work in float32."""
        model = self.model
        with torch.autocast(self.own[0].device.type, torch.bfloat16, enabled=bf16):
            x = model.embed(graph, batch)[-1]
        x = {kind: state.float() for kind, state in x.items()}
        logit = model.risk_logit(model.overview(batch, x), batch["signals"])
        return bounded(model.ops, batch, model.correct(batch, x)), logit

    def arrays(self) -> Arrays:
        weights = dict(self.model.weights)
        if self.other_layers:
            weights |= prefixed("backbone", self.other_layers.state_dict())
        return {name: self.model.ops.unload(x).copy() for name, x in weights.items()}
