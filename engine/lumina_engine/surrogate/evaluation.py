"""How well a model does on a case, beside what is had without learning."""

import numpy as np

from lumina_engine.arrays import stack, take
from lumina_engine.grid.network import Network
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.solver.prover import Prover
from lumina_engine.surrogate.features import estimate_of, point_of
from lumina_engine.surrogate.labels import (
    MARGIN_PCT,
    Labelled,
    held_out_rows,
    in_parallel,
    label_on_all_cores,
)
from lumina_engine.surrogate.predictor import Predictor, load_predictor
from lumina_engine.surrogate.prior import plain_prior
from lumina_engine.surrogate.registry import ModelRef
from lumina_engine.surrogate.scores import Scores, score_points, score_risk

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
    prover = Prover(network, typical)
    labelled = label_on_all_cores(prover, sweep.conditions(chosen))
    about = {"case": network.name, "sweep": sweep.name, "model": model.name}
    return about | score_model(predictor, labelled) | score_baselines(predictor, prover, labelled)


def score_model(predictor: Predictor, labelled: Labelled) -> Scores:
    conditions = labelled.conditions
    passes = [take(conditions, rows) for rows in predictor.passes(np.arange(len(conditions)))]
    points, predictions = zip(*in_parallel(predictor.answer, passes), strict=True)
    prediction, scores = stack(predictions), dict.fromkeys(("solution_mse", "cost_gap_pct"))
    if labelled.solved.any():
        scores = score_points(predictor.setting, labelled, stack(points))
    assert labelled.flagged is not None
    return {
        "scenarios": len(conditions),
        "tuned": predictor.is_tuned,
        "with_optimum": int(labelled.solved.sum()),
        "out_of_range_pct": 100 * float(np.mean(prediction.out_of_range)),
        **scores,
        "risk": score_risk(prediction.risk, labelled.flagged, conditions.pd.sum(axis=1)),
    }


def score_baselines(predictor: Predictor, prover: Prover, labelled: Labelled) -> Scores:
    """`estimate` is the model with what it learned switched off: Newton steps from an anchor."""
    setting, conditions, estimates = predictor.setting, labelled.conditions, []
    for rows in predictor.passes(np.arange(len(conditions))):
        estimate, inputs = setting.read(take(conditions, rows))
        estimates.append(point_of(setting.network, estimate_of(inputs), estimate.final.point))
    points = {"estimate": stack(estimates), "prior": plain_prior(prover, conditions)}
    return {
        name: score_points(setting, labelled, point)
        if point is not None and labelled.solved.any()
        else dict.fromkeys(("solution_mse", "cost_gap_pct"))
        for name, point in points.items()
    }
