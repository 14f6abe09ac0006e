from dataclasses import asdict

import numpy as np
import pytest
import torch

from lumina_engine.arrays import take
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.evaluation.outage_scores import score_outages, solved_pct
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.ops import Ops
from lumina_engine.surrogate.outages.features import INDICES
from lumina_engine.surrogate.outages.model import OutageArchitecture
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.registry import find_model
from lumina_engine.surrogate.training.outage_trainer import HeadTrainer, OutageTrainer, joined

SMALL = OutageArchitecture(width=16, layers=1, heads=2, limit_width=16)


@pytest.fixture(scope="module")
def foundation():
    return Checkpoint.read(find_model("foundation").path)


def test_numpy_and_torch_agree(foundation, outage_examples57, torch_ops):
    ours, theirs = (
        OutageNetwork(foundation, ops)(outage_examples57[0]) for ops in (Ops(), torch_ops)
    )
    np.testing.assert_allclose(np.c_[*ours], np.c_[*theirs], atol=0.02)


def test_examples_joined_in_one_graph_do_not_hear_each_other(foundation, outage_examples57):
    model, examples = OutageNetwork(foundation, Ops()), outage_examples57[:2]
    batch = joined([{name: torch.as_tensor(x) for name, x in one.items()} for one in examples])
    together = model({name: x.numpy() for name, x in batch.items()}).flagged
    np.testing.assert_allclose(
        together, np.r_[*(model(one).flagged for one in examples)], atol=0.02
    )


def test_messages_reach_an_outage_from_buses_that_it_does_not_touch(foundation, outage_examples57):
    model, example = OutageNetwork(foundation, Ops()), outage_examples57[0]
    no_edges = {name: x[:0] for name, x in example.items() if name.startswith(("line", "transf"))}
    assert no_edges.keys() & INDICES.keys()
    assert np.abs(model(example).change - model(example | no_edges).change).mean() > 0.01


def test_the_labels_agree_with_each_other(outage_examples57):
    for example in outage_examples57:
        flagged, breaks = example["label.flagged"], example["label.breaks"].any(axis=1)
        assert 0.05 < flagged.mean() < 0.95
        assert not (breaks & ~flagged).any()
        assert breaks[flagged & ~example["label.no_flow"] & example["label.applies"]].mean() > 0.9


def test_training_from_scratch_lowers_every_loss(outage_examples57, torch_ops):
    trainer = OutageTrainer(SMALL, SMALL.initial_weights(0), torch_ops, 0.01)
    trainer.add(outage_examples57[0])
    first, *_, last = (trainer.step(1, step / 30) for step in range(30))
    assert (last < first).all()
    trained = Architecture().untrained().with_outages(asdict(SMALL), trainer.arrays(), {})
    alarms = OutageNetwork(trained, Ops())(outage_examples57[1]).flagged > 0
    assert (alarms == outage_examples57[1]["label.flagged"]).mean() > 0.85


def test_tuning_the_heads_leaves_the_layers_and_gives_each_bus_a_memory(
    foundation, outage_examples57, torch_ops
):
    start, example = OutageNetwork(foundation, Ops()), dict(outage_examples57[0])
    odd = example["label.contingency"] == example["label.contingency"][example["label.applies"]][0]
    example["label.flagged"] = example["label.flagged"] ^ odd
    trainer = HeadTrainer(start.architecture, start.weights, torch_ops, 0.003, buses=57)
    trainer.add(example)
    for step in range(40):
        trainer.step(4, step / 40)
    weights = trainer.arrays()
    assert (weights["layer0.line.key"] == start.weights["layer0.line.key"]).all()
    assert weights["memory.limit"].any()
    tuned = OutageNetwork(foundation.with_outages(asdict(start.architecture), weights, {}), Ops())
    moved = (tuned(example).flagged - start(example).flagged)[odd]
    assert ((moved > 0) == example["label.flagged"][odd]).all()


def test_tuning_learns_which_outages_no_redispatch_cures(foundation, outage_examples57, torch_ops):
    start = OutageNetwork(foundation, Ops())
    trainer = HeadTrainer(start.architecture, start.weights, torch_ops, 0.001, buses=57)
    *trained, held_out = outage_examples57
    for example in trained:
        trainer.add(example)
    torch.manual_seed(0)
    for step in range(150):
        trainer.step(8, step / 150)
    tuned = foundation.with_outages(
        asdict(start.architecture), trainer.arrays(), {"relieved": 1000}
    )
    cures = score_outages(OutageNetwork(tuned, Ops()), [held_out])["infeasible"]
    assert cures["foreseen"] > 0.6 * cures["infeasible"] > cures["false_alarms"]


def test_a_scenario_is_rated_alike_in_any_batch(case57, labelled57):
    from lumina_engine.scenarios.outages import Outages, n_minus_one
    from lumina_engine.solver.flow_results import FlowSettings
    from lumina_engine.surrogate.outages.rating import load_rater

    outages = Outages(case57, n_minus_one(case57))
    rater = load_rater(find_model("foundation"), case57, outages, FlowSettings(), "cpu")
    rows, which = np.flatnonzero(labelled57.solved)[:3], np.arange(len(outages))
    three, one = (
        rater(take(labelled57.conditions, some), *[take(labelled57.point, some)] * 2, chosen)
        for some, chosen in ((rows, which), (rows[2:], which[5:]))
    )
    np.testing.assert_allclose(three.risk[-len(one.risk) :], one.risk, atol=1e-3)


def test_the_share_to_solve_can_be_worked_by_hand():
    score, flagged = np.arange(200.0), np.isin(np.arange(200), [*range(101, 200), 50])
    assert solved_pct(score, flagged, score >= 0) == {"95": 47.5, "99": 49.5, "99.9": 75.0}
    assert solved_pct(score, flagged, score != 50)["99.9"] == 50.0  # one is always solved
