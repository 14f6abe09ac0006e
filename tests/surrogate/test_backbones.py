from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from torch_geometric.nn import HGTConv

from lumina_engine.arrays import take
from lumina_engine.network.state import Conditions
from lumina_engine.surrogate.baselines.backbones import EDGE_TYPES, copies
from lumina_engine.surrogate.checkpoint import Card, Checkpoint
from lumina_engine.surrogate.hgt import layer
from lumina_engine.surrogate.hgt.features import EDGE_FEATURES
from lumina_engine.surrogate.hgt.graph import NODE_TYPES, Graph
from lumina_engine.surrogate.hgt.model import BACKBONES, Architecture, Model
from lumina_engine.surrogate.ops import Ops, prefixed
from lumina_engine.surrogate.predictor.inference import Predictor
from lumina_engine.surrogate.predictor.runner import Runner
from lumina_engine.surrogate.trainable import Trainable, run
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Trainer

WIDTH, HEADS = 16, 2


def random_arrays(shapes):
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}


def hgt_conv_with(weights):
    conv = HGTConv(WIDTH, WIDTH, (list(NODE_TYPES), list(EDGE_TYPES.values())), HEADS)
    state = {}
    for kind in NODE_TYPES:
        for name in ("weight", "bias"):
            parts = [weights[f"{kind}.{part}.{name}"] for part in ("key", "query", "value")]
            state[f"kqv_lin.lins.{kind}.{name}"] = torch.cat(parts).squeeze(1)
            state[f"out_lin.lins.{kind}.{name}"] = weights[f"{kind}.out.{name}"].squeeze(1)
        state[f"skip.{kind}"] = weights[f"{kind}.gate"]
    for name, part in (("k_rel", "key"), ("v_rel", "value")):
        by_head = torch.stack([weights[f"{relation}.{part}"] for relation in EDGE_TYPES], dim=1)
        state[f"{name}.weight"] = by_head.flatten(0, 1)
    for relation, key in EDGE_TYPES.items():
        state["p_rel." + "__".join(key)] = weights[f"{relation}.prior"].reshape(1, -1)
    conv.load_state_dict(state)
    return conv


def test_without_edge_terms_the_layer_is_hgt_conv(case57, dataset57, torch_ops):
    graph, inputs = Graph.of(case57, torch_ops), torch_ops.load(dataset57.batches[0])
    inputs["line.closed"] = (torch.rand(len(inputs["line"]), 1, 16) > 0.1).float()
    weights = torch_ops.load(random_arrays(layer.layer_shapes(WIDTH, HEADS, EDGE_FEATURES)))
    x = {kind: torch.randn(count, WIDTH, 16) for kind, count in (("bus", 57), ("gen", 7))}
    nodes, ends, _ = copies(graph, inputs, x)
    theirs = hgt_conv_with(weights)(nodes, {EDGE_TYPES[r]: ends[r] for r in EDGE_TYPES})

    def largest_difference(weights):
        ours = layer.HgtLayer(torch_ops, weights)(graph, inputs, x)
        return max((ours[k].swapaxes(1, 2).flatten(0, 1) - theirs[k]).abs().max() for k in ours)

    edgeless = {name: w * (not name.endswith(".edge")) for name, w in weights.items()}
    assert largest_difference(edgeless) < 5e-4  # our GELU is the tanh form
    assert largest_difference(weights) > 0.05


def test_numpy_and_torch_run_the_same_model(case57, context57, labelled57, torch_ops):
    architecture, conditions = Architecture(), take(labelled57.conditions, slice(9))
    weights = random_arrays(architecture.shapes())
    inputs, signals = (
        context57.read(conditions)[1],
        context57.indicators(conditions, 3).signals,
    )
    runners = [Runner(architecture, weights, Graph.of(case57, ops)) for ops in (Ops(), torch_ops)]
    (ours, added), (theirs, their_added) = (runner(inputs, signals) for runner in runners)
    for kind in NODE_TYPES:
        np.testing.assert_allclose(ours[kind], theirs[kind], atol=1e-5)
        assert np.abs(ours[kind] - inputs[f"{kind}.start"]).max() > 1e-3
    np.testing.assert_allclose(added, their_added, atol=1e-4)
    np.testing.assert_allclose(*(runner.risk_mlp(signals) for runner in runners), atol=1e-5)


def test_an_outage_reads_as_the_grid_without_that_branch(case57, context57):
    closed = np.arange(len(case57.branches)) != 5
    inputs = context57.read(replace(Conditions.of(case57), branch_on=closed[None]))[1]
    graph = Graph.of(case57, Ops())
    kept = closed[graph.edges["line"].element]
    assert not kept.all()
    cut = inputs | {name: inputs[name][kept] for name in ("line", "line.closed")}
    without = replace(case57, branches=replace(case57.branches, status=closed))
    model = Model(Architecture(), random_arrays(Architecture().shapes()), Ops())
    masked, removed = model.embed(graph, inputs), model.embed(Graph.of(without, Ops()), cut)
    np.testing.assert_allclose(masked[-1]["bus"], removed[-1]["bus"], atol=1e-5)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_backbone_learns_and_is_stored(backbone, case57, dataset57, labelled57, torch_ops):
    torch.manual_seed(0)
    architecture, on_device = Architecture(backbone), DeviceDataset(dataset57, torch_ops)
    model = Trainable(architecture, architecture.initial_weights(0), torch_ops)
    before, trainer = model.arrays(), Trainer(model, Method("mse", precision="fp32"))
    losses = [trainer.step([(on_device, 0)], step / 12) for step in range(12)]
    assert np.less(losses[-1], losses[0]).all()
    layers = [name for name in before if name.startswith(("layer", "backbone"))]
    assert any(np.abs(model.arrays()[name] - before[name]).max() > 1e-3 for name in layers)

    stored = Checkpoint(Card("", asdict(architecture), 1.0), prefixed("general", model.arrays()))
    predictor = Predictor(stored, case57, "cpu", typical=labelled57.conditions)
    risk = predictor.answer(take(labelled57.conditions, slice(16)))[1].risk
    logits = run(model.model(), on_device.graph, torch_ops.load(dataset57.batches[0]))[1]
    np.testing.assert_allclose(risk, torch_ops.unload(logits[1].sigmoid()), atol=2e-3)


def test_bf16_changes_the_layers_but_not_the_outputs_precision(case57, dataset57, torch_ops):
    model = Trainable(Architecture(), random_arrays(Architecture().shapes()), torch_ops).model()
    graph, batch = Graph.of(case57, torch_ops), torch_ops.load(dataset57.batches[0])
    full, half = (run(model, graph, batch, bf16)[0]["bus"][:, 1] for bf16 in (False, True))
    assert 0 < (full - half).abs().max() < 1e-3  # BF16 itself steps by 0.008 near 1 p.u.
