"""How well a model does on a case, beside what is had without learning."""

import numpy as np

from lumina_engine.arrays import Floats, Ints, stack, take
from lumina_engine.cores import usable_cores
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.surrogate.devices import choose_ops
from lumina_engine.surrogate.evaluation.outage_scores import score_outages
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
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.outages.study import OutageExamples
from lumina_engine.surrogate.predictor.base_points import typical_of
from lumina_engine.surrogate.predictor.inference import Predictor, load_predictor
from lumina_engine.surrogate.predictor.primal_dual import PrimalDualPredictor
from lumina_engine.surrogate.registry import ModelRef

TYPICAL_ROWS = 64
MOST_NODES = 2_000_000  # scenarios times buses
OUTAGES_A_ROW, MOST_OUTAGE_CELLS, LEAST_SCENARIOS = 40, 40_000_000, 4
UNSEEN_SEED = 2026


def evaluate(
    model: ModelRef,
    network: Network,
    sweep: Sweep | None,
    rows: int,
    device: str = "auto",
    outages: OutageSetup | None = None,
) -> Scores:
    """On up to `rows` scenarios that the model has not seen; by default, loads varied ±20 %.

    With `outages` it also checks a sample of those. A schedule has no optimum to be predicted.
    """
    rows = max(min(rows, MOST_NODES // len(network.buses)), 8)
    if sweep is None:
        sweep = random_sweep(network, 1000 * rows, UNSEEN_SEED)
    chosen = held_out_rows(len(sweep), rows) if model.card.grid else sweep.spread_rows(rows)
    conditions, typical = (sweep.conditions(x) for x in (chosen, sweep.spread_rows(TYPICAL_ROWS)))
    scores: Scores = {"case": network.name, "sweep": sweep.name, "model": model.name}
    if not (outages and outages.scheduled):
        predictor = load_predictor(model, network, device, MARGIN_PCT, typical_of(sweep))
        solver = OpfSolver(network, typical, typical.rating is not None)
        labelled = label_on_all_cores(solver, conditions)
        scores |= score_model(predictor, labelled) | score_baselines(predictor, solver, labelled)
    if outages:
        source = OutageExamples(network, outages, typical)
        count = min(OUTAGES_A_ROW * rows, MOST_OUTAGE_CELLS // len(network.buses))
        wanted = np.clip(count // max(len(source.covered), 1), LEAST_SCENARIOS, len(conditions))
        some = take(conditions, np.unique(np.linspace(0, len(conditions) - 1, wanted).astype(int)))
        rater = OutageNetwork.read(model, choose_ops(device))
        scores["outages"] = score_outages(rater, outage_examples(source, some, count))
    return scores


def outage_examples(
    source: OutageExamples, conditions: Conditions, outages: int, bonus: Floats | None = None
) -> list[Arrays]:
    """About this many outages, shared among these scenarios, labelled on every core."""
    most, count = max(outages // len(conditions), 1), len(conditions)
    parts = np.array_split(np.arange(count), min(usable_cores(), count))

    def labelled(rows: Ints) -> list[Arrays]:
        return source(take(conditions, rows), most, np.random.default_rng(rows[0]), bonus)

    return [example for part in in_parallel(labelled, parts) for example in part]


def score_model(predictor: Predictor, labelled: Labelled) -> Scores:
    conditions = labelled.conditions
    passes = [take(conditions, rows) for rows in predictor.passes(np.arange(len(conditions)))]
    points, predictions = zip(*in_parallel(predictor.answer, passes), strict=True)
    prediction, scores = stack(predictions), dict.fromkeys(("solution_mse", "cost_gap_pct"))
    if labelled.solved.any():
        scores = score_points(predictor.context, labelled, stack(points))
    assert labelled.flagged is not None
    flagged = labelled.flagged & (np.asarray(labelled.family) >= 0)
    return {
        "scenarios": len(conditions),
        "tuned": predictor.is_tuned,
        "with_optimum": int(labelled.solved.sum()),
        "out_of_range_pct": 100 * float(np.mean(prediction.out_of_range)),
        **scores,
        "risk": score_risk(prediction.risk, labelled.flagged, conditions.pd.sum(axis=1)),
        "location": {
            f"{name}_pct": 100 * float(np.mean(right[flagged])) if flagged.any() else None
            for name, right in (
                ("bus", prediction.bus == labelled.bus),
                ("family", prediction.family == labelled.family),
            )
        },
    }


def score_baselines(predictor: Predictor, solver: OpfSolver, labelled: Labelled) -> Scores:
    """Stage by stage: `estimate` is the Newton steps from a base point, with nothing learned.

    `without_hgt` is all but the HGT: for a tuned model, those steps from its primal-dual predictor.
    """
    context, conditions = predictor.context, labelled.conditions

    def estimated(primal_dual: PrimalDualPredictor | None) -> Point:
        points = []
        for rows in predictor.passes(np.arange(len(conditions))):
            estimate, inputs = context.read(take(conditions, rows), primal_dual)
            points.append(point_of(context.network, estimate_of(inputs), estimate.final.point))
        return stack(points)

    plain = estimated(None)
    points = {
        "without_hgt": estimated(predictor.primal_dual) if predictor.primal_dual else plain,
        "estimate": plain,
        "prior": plain_prior(solver, conditions),
    }
    return {
        name: score_points(context, labelled, point)
        if point is not None and labelled.solved.any()
        else dict.fromkeys(("solution_mse", "cost_gap_pct"))
        for name, point in points.items()
    }
