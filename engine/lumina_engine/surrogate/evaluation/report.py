"""How well a model does on a case, beside what is had without learning."""

import numpy as np

from lumina_engine.arrays import stack, take
from lumina_engine.network.model import Network
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.evaluation.prior import plain_prior
from lumina_engine.surrogate.evaluation.scores import Scores, score_points, score_risk
from lumina_engine.surrogate.hgt.features import estimate_of, point_of
from lumina_engine.surrogate.labels import (
    MARGIN_PCT,
    Labelled,
    held_out_rows,
    in_parallel,
    label_on_all_cores,
)
from lumina_engine.surrogate.predictor.inference import Predictor, load_predictor
from lumina_engine.surrogate.registry import ModelRef

TYPICAL_ROWS = 64
MOST_NODES = 2_000_000  # scenarios times buses
UNSEEN_SEED = 2026


def evaluate(
    model: ModelRef, network: Network, sweep: Sweep | None, rows: int, device: str = "auto"
) -> Scores:
    """On up to `rows` scenarios that the model has not seen; by default, loads varied ±20 %."""
    rows = max(min(rows, MOST_NODES // len(network.buses)), 8)
    if sweep is None:
        sweep = random_sweep(network, 1000 * rows, UNSEEN_SEED)
    chosen = held_out_rows(len(sweep), rows) if model.card.grid else sweep.spread_rows(rows)
    typical = sweep.conditions(sweep.spread_rows(TYPICAL_ROWS))
    predictor = load_predictor(model, network, device, MARGIN_PCT, typical)
    solver = OpfSolver(network, typical)
    labelled = label_on_all_cores(solver, sweep.conditions(chosen))
    about = {"case": network.name, "sweep": sweep.name, "model": model.name}
    return about | score_model(predictor, labelled) | score_baselines(predictor, solver, labelled)


def score_model(predictor: Predictor, labelled: Labelled) -> Scores:
    conditions = labelled.conditions
    passes = [take(conditions, rows) for rows in predictor.passes(np.arange(len(conditions)))]
    points, predictions = zip(*in_parallel(predictor.answer, passes), strict=True)
    prediction, scores = stack(predictions), dict.fromkeys(("solution_mse", "cost_gap_pct"))
    if labelled.solved.any():
        scores = score_points(predictor.context, labelled, stack(points))
    assert labelled.flagged is not None
    return {
        "scenarios": len(conditions),
        "tuned": predictor.is_tuned,
        "with_optimum": int(labelled.solved.sum()),
        "out_of_range_pct": 100 * float(np.mean(prediction.out_of_range)),
        **scores,
        "risk": score_risk(prediction.risk, labelled.flagged, conditions.pd.sum(axis=1)),
    }


def score_baselines(predictor: Predictor, solver: OpfSolver, labelled: Labelled) -> Scores:
    """`estimate` is the model with what it learned switched off: Newton steps from a base point."""
    context, conditions, estimates = predictor.context, labelled.conditions, []
    for rows in predictor.passes(np.arange(len(conditions))):
        estimate, inputs = context.read(take(conditions, rows))
        estimates.append(point_of(context.network, estimate_of(inputs), estimate.final.point))
    points = {"estimate": stack(estimates), "prior": plain_prior(solver, conditions)}
    return {
        name: score_points(context, labelled, point)
        if point is not None and labelled.solved.any()
        else dict.fromkeys(("solution_mse", "cost_gap_pct"))
        for name, point in points.items()
    }
