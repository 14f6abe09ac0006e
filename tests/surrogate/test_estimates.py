from dataclasses import replace

import numpy as np

from lumina_engine.arrays import take
from lumina_engine.network.state import Conditions
from lumina_engine.solver import circuit as circuits
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.feasibility_cuts import find_cuts
from lumina_engine.solver.problems.sensitivity import Sensitivity
from lumina_engine.solver.results import Family
from lumina_engine.solver.symbolic import eliminate
from lumina_engine.surrogate.evaluation.prior import plain_prior
from lumina_engine.surrogate.hgt.features import estimate_of, values_of
from lumina_engine.surrogate.hgt.model import solution_error
from lumina_engine.surrogate.predictor.primal_dual import GAP
from lumina_engine.surrogate.training.ridge import ridge


def errors(network, point, exact):
    return solution_error(values_of(network, point), values_of(network, exact.point))


def test_more_steps_and_a_good_guess_come_nearer_the_optimum(case57, context57, labelled57):
    exact, base_points = labelled57.at(labelled57.solved), context57.precomputed.base_points
    conditions = exact.conditions
    few, many = (Sensitivity(context57.circuit, base_points, steps) for steps in (2, 4))
    found, guess = many.best_guess(conditions, GAP)
    assert found.all()
    points = [
        plain_prior(OpfSolver(case57), conditions),
        few.estimate(conditions).final.point,
        many.estimate(conditions).final.point,
    ]
    prior, rough, finer = (np.median(errors(case57, point, exact)) for point in points)
    assert prior > 10 * rough > 100 * finer
    predicted = errors(case57, many.estimate(conditions, guess).final.point, exact).mean()
    assert predicted < 1e-5 < errors(case57, points[-1], exact).mean()


def test_a_guess_does_not_depend_on_the_order_of_elimination(sample, monkeypatch):
    def eliminate_reversed(size, first, second):
        place, plan = eliminate(size, size - 1 - first, size - 1 - second)
        return place[::-1].copy(), plan

    network = sample("case30")
    base, usual = Conditions.of(network), Circuit(network)
    monkeypatch.setattr(circuits, "eliminate", eliminate_reversed)
    other = Circuit(network)
    assert (
        usual.is_turned[np.argsort(usual.branch)] != other.is_turned[np.argsort(other.branch)]
    ).any()
    one, two = (Sensitivity(c, base, 4).best_guess(base, GAP)[1] for c in (usual, other))
    np.testing.assert_allclose(one.x, two.x, atol=1e-3)
    np.testing.assert_allclose(one.log_ratio, two.log_ratio, atol=0.02)


def test_a_plane_gives_the_headroom_and_its_limit(sample):
    network = sample("case30")
    base, solver = Conditions.of(network), OpfSolver(network)
    cuts, headroom = find_cuts(solver.circuit, base), solver.headroom(base)
    demand, offer = cuts.balance(network, base)
    np.testing.assert_allclose(100 * (offer / demand - 1)[0], headroom.pct, atol=0.05)
    assert cuts.family[0] == Family.THERMAL
    assert cuts.bus[0] == network.branches.to_bus[headroom.limiting.element[0]]


def test_slack_tells_the_flagged_from_the_rest(context57, labelled57):
    slack = context57.indicators(labelled57.conditions, 3.0).slack
    assert 0.1 < labelled57.flagged.mean() < 0.9
    assert ((slack < 0) == labelled57.flagged).mean() > 0.97


def test_first_order_cost_follows_loads_and_lost_capacity(case57, context57, labelled57):
    conditions = take(labelled57.conditions, labelled57.solved)
    derated = replace(conditions, pmax=np.tile(case57.gens.pmax, (len(conditions), 1)))
    derated.pmax[:, 0] *= 0.8
    for asked in (conditions, derated):
        optimum, base_point = (
            OpfSolver(case57).optimise(asked),
            context57.sensitivity.base_point(asked),
        )
        gaps = np.abs(context57.first_order_cost(asked, base_point) / optimum.cost - 1)
        assert np.nanmedian(gaps) < 2e-3


def test_inputs_stay_finite_however_wild_the_loads(case57, context57):
    factors = np.array([[0.0], [-3.0], [50.0], [1e6]])
    inputs = context57.read(Conditions(factors * case57.buses.pd, factors * case57.buses.qd))[1]
    assert all(np.isfinite(x).all() for x in inputs.values())
    assert (estimate_of(inputs)["gen"] <= inputs["gen.upper"]).all()


def test_ridge_recovers_a_linear_map_from_few_rows_or_many():
    rng = np.random.default_rng(0)
    for rows in (20, 200):
        x = rng.normal(size=(rows + 10, 3)) @ rng.normal(size=(3, 50))
        y = x @ rng.normal(size=(50, 2)) + 7
        slopes, offset = ridge(x, y, rows)
        np.testing.assert_allclose(x[rows:] @ slopes + offset, y[rows:], atol=0.01)
