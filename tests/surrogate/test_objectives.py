from dataclasses import replace

import numpy as np
import pytest
import torch

from lumina_engine.network.physics import branch_flows, mismatch
from lumina_engine.surrogate.hgt.features import values_of
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.dataset import physics_inputs
from lumina_engine.surrogate.training.objectives import (
    ASCENT_EVERY,
    MOST_GROWTH,
    REVIEW_EVERY,
    Duals,
    Objective,
)
from lumina_engine.surrogate.training.physics import Physics
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Trainer

ONE = torch.ones(1)


def residuals_at(network, conditions, point, ops):
    batch, values = physics_inputs(network, conditions, point), values_of(network, point)
    found = Physics(network, ops).residuals(ops.load(batch), ops.load(values))
    return {family: ops.unload(x).T for family, x in found.items()}


def test_the_solvers_optima_have_no_residual(case57, labelled57, torch_ops):
    exact = labelled57.at(labelled57.solved)
    for residual in residuals_at(case57, exact.conditions, exact.point, torch_ops).values():
        assert np.abs(residual).max() < 5e-5


def test_residuals_are_the_engines_with_shifts_shunts_and_outages(case57, labelled57, torch_ops):
    rng, exact, branches = (
        np.random.default_rng(0),
        labelled57.at(labelled57.solved),
        case57.branches,
    )
    shift = rng.uniform(-5, 5, len(branches)) * (branches.ratio != 0)
    branches = replace(branches, shift=shift, rate_a=branches.rate_a / 4, angmax=0 * shift + 2)
    rated_vm = rng.uniform(0.9, 1.1, (len(branches), 2))
    rated_vm[::2] = np.nan
    branches = replace(branches, rated_vm=rated_vm)
    network = replace(case57, branches=branches, buses=replace(case57.buses, gs=np.ones(57)))
    closed = rng.random((len(exact.point), len(branches))) > 0.05
    conditions = replace(exact.conditions, branch_on=closed)
    point = replace(exact.point, va=exact.point.va + rng.normal(0, 1, exact.point.va.shape))

    found, lack = (
        residuals_at(network, conditions, point, torch_ops),
        mismatch(network, conditions, point),
    )
    lead = point.va[:, branches.from_bus] - point.va[:, branches.to_bus]
    flows = np.abs(np.hstack(branch_flows(network, conditions, point)))
    vm, rated_vm = point.vm[:, np.r_[branches.from_bus, branches.to_bus]], rated_vm.ravel("F")
    rating = np.tile(branches.rate_a, 2)
    excess = np.where(np.isnan(rated_vm), flows - rating, flows * rated_vm - rating * vm)
    expected = {
        "thermal": excess.clip(0) / 100,
        "angle": np.radians(np.c_[lead - 2, branches.angmin - lead].clip(0)) * np.tile(closed, 2),
        "p_balance": np.abs(lack.real) / 100,
        "q_balance": np.abs(lack.imag) / 100,
    }
    for family, wanted in expected.items():
        assert wanted.max() > 0.01
        np.testing.assert_allclose(np.abs(found[family]), wanted, atol=5e-5)


def test_cost_slopes_foretell_the_gap_after_a_power_flow(case57, context57, labelled57):
    exact = labelled57.at(np.flatnonzero(labelled57.solved)[:8])
    slopes = context57.cost_slopes(exact.conditions, exact.point)
    unit = int(np.argmin(slopes.mean(axis=0) * (case57.gens.pmax > 0)))
    moved = replace(exact.point, pg=exact.point.pg - 5 * (np.arange(7) == unit))
    closed = context57.close(exact.conditions, moved).point
    gap = context57.cost(exact.conditions, closed) / context57.cost(exact.conditions, exact.point)
    np.testing.assert_allclose(gap - 1, -5 * slopes[:, unit], rtol=0.35)


@pytest.mark.parametrize(("kind", "sign", "square"), [("al", -1, 0.5), ("vbl", 1, 0.0)])
def test_multipliers_ascend_by_the_papers_rules(kind, sign, square):
    objective, duals = Objective(kind, penalty=1.0), Duals({"p_balance": 2.0, "thermal": 1.0})
    residuals = {"p_balance": torch.tensor([[-2.0]]), "thermal": torch.tensor([[0.0]])}
    terms = [objective.constraint_terms(duals, residuals, ONE) for _ in range(ASCENT_EVERY + 1)]
    assert duals.values["p_balance"] == sign * 0.25
    assert duals.values["thermal"] == 0  # a limit that is met costs nothing
    assert (terms[0], terms[-1]) == (square, square + 0.25)


@pytest.mark.parametrize(("decay", "growth"), [(1.0, MOST_GROWTH), (0.995, 1.0)])
def test_the_penalty_grows_only_while_violation_stays(decay, growth):
    objective, duals = Objective("al", penalty=1.0), Duals({"thermal": 1.0})
    for step in range(15 * REVIEW_EVERY):
        objective.constraint_terms(duals, {"thermal": torch.tensor([[decay**step]])}, ONE)
    assert objective.penalty == growth
    assert objective.change < 0.06 * objective.norm


def test_constraint_objectives_violate_less_than_mse(dataset57, torch_ops):
    violations = {}
    for kind in ("mse", "al", "vbl"):
        model = Trainable(Architecture(), Architecture().initial_weights(0), torch_ops)
        trainer, on_device = (
            Trainer(model, Method(kind, 1.0, precision="fp32")),
            DeviceDataset(dataset57, torch_ops),
        )
        for step in range(60):
            trainer.step([(on_device, step % 4)], step / 60)
        violations[kind] = on_device.score(model).violation
    assert max(violations["al"], violations["vbl"]) < violations["mse"]


def test_a_bounded_output_is_drawn_back_but_not_pushed_out(torch_ops):
    x = torch.tensor([2.0, 2.0, -2.0, -2.0, 0.0], requires_grad=True)
    (torch_ops.clamp(x, -ONE, ONE) @ torch.tensor([1.0, -1.0, 1.0, -1.0, 1.0])).backward()
    assert x.grad.tolist() == [1, 0, 0, -1, 1]
