"""Measures of predictions against the solver's labels, as JSON values."""

from typing import Any

import numpy as np
from scipy.special import expit

from lumina_engine.arrays import Bools, Floats, take
from lumina_engine.network.physics import in_service, mismatch, monitored_flows, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.results import Flow
from lumina_engine.surrogate.hgt.features import values_of
from lumina_engine.surrogate.hgt.graph import degrees
from lumina_engine.surrogate.hgt.model import solution_error
from lumina_engine.surrogate.labels import Labelled
from lumina_engine.surrogate.predictor.grid_context import GridContext
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK

Scores = dict[str, Any]

LOAD_BINS, RISK_BINS = 8, 10


def score_points(context: GridContext, labelled: Labelled, predicted: Point) -> Scores:
    """Over the scenarios that have an optimum, of which there must be some."""
    network, rows = context.network, labelled.solved
    conditions, exact = take(labelled.conditions, rows), take(labelled.point, rows)
    point = take(predicted, rows)
    values, labels = values_of(network, point), values_of(network, exact)
    error = solution_error(values, labels)
    squares = {kind: np.square(values[kind] - labels[kind], dtype=float) for kind in values}
    flow, least = context.close(conditions, point), context.cost(conditions, exact)

    def gap_pct(other: Point, counted: Bools | slice) -> float | None:
        gaps = np.abs(context.cost(conditions, other) - least) / np.maximum(np.abs(least), 1e-9)
        return _mean(100 * gaps[counted])

    load, degree = conditions.pd.sum(axis=1), degrees(network)
    groups = np.array_split(np.argsort(load), min(LOAD_BINS, len(load)))
    at_bus = squares["bus"].mean(axis=(1, 2))
    of_variables = np.concatenate(
        [x.sum(axis=(0, 2)) / max(x[:, 0].size, 1) for x in squares.values()]
    )
    return {
        "solution_mse": _mean(error),
        "mse_by_variable": dict(zip(("va", "vm", "pg", "qg"), of_variables.tolist(), strict=True)),
        "cost_gap_pct": gap_pct(flow.point, flow.solved),
        "cost_gap_before_closure_pct": gap_pct(point, slice(None)),
        "closure_pct": 100 * float(flow.solved.mean()),
        "violations": _violations(context, conditions, point, flow),
        "error_by_load": [{"load_mw": _mean(load[g]), "mse": _mean(error[g])} for g in groups],
        "error_by_degree": [
            {"degree": d, "mse": _mean(at_bus[degree == d])} for d in np.unique(degree).tolist()
        ],
        "degree_correlation": _correlation(degree, np.sqrt(at_bus)),
    }


def _violations(context: GridContext, conditions: Conditions, point: Point, flow: Flow) -> Scores:
    """Per unit or radians. Balances are the prediction's own; limits are after the power flow."""
    network, base = context.network, context.network.base_mva
    buses, gens, branches = network.buses, network.gens, network.branches
    lack = mismatch(network, conditions, point) / base
    conditions, closed = take(conditions, flow.solved), take(flow.point, flow.solved)
    on, (pmin, pmax) = in_service(network, conditions), output_limits(network, conditions)
    heavier = monitored_flows(network, conditions, closed)
    lead = closed.va[:, branches.from_bus] - closed.va[:, branches.to_bus]

    def beyond(value: Floats, least: Floats, most: Floats, counted: Bools) -> Floats:
        excess = np.maximum(np.maximum(least - value, value - most), 0)
        return np.where(counted, excess, 0)[:, counted.any(axis=0)]

    excesses = {
        "p_balance": np.abs(lack.real),
        "q_balance": np.abs(lack.imag),
        "voltage": beyond(closed.vm, buses.vmin, buses.vmax, on.buses & (closed.vm > 0)),
        "thermal": beyond(heavier, -branches.rate_a, branches.rate_a, on.branches) / base,
        "angle": np.radians(beyond(lead, branches.angmin, branches.angmax, on.branches)),
        "gen_p": beyond(closed.pg, pmin, pmax, on.gens) / base,
        "gen_q": beyond(closed.qg, gens.qmin, gens.qmax, on.gens) / base,
    }
    scores = {}
    for family, excess in excesses.items():
        worst = excess.max(axis=1, initial=0)
        scores[family] = {
            "mean": _mean(excess),
            "norm": _mean(np.linalg.norm(excess, axis=1) / len(buses) ** 0.5),
            "worst_p99": float(np.quantile(worst, 0.99)) if len(worst) else None,
            "worst": float(worst.max()) if len(worst) else None,
        }
    return scores


def score_risk(risk: Floats, flagged: Bools, load_mw: Floats) -> Scores:
    """The logistic fit on total load is fitted to these very scenarios, which flatters it."""
    place = np.minimum(risk * RISK_BINS, RISK_BINS - 1).astype(int)
    bins = [
        {"risk": risk[rows].mean(), "flagged": flagged[rows].mean(), "scenarios": int(rows.sum())}
        for rows in np.unique(place)[:, None] == place
    ]
    error = sum(abs(b["risk"] - b["flagged"]) * b["scenarios"] for b in bins) / len(risk)
    terms = np.c_[(load_mw - load_mw.mean()) / (load_mw.std() + 1e-9), np.ones(len(risk))]
    by_load = expit(terms @ fit_logistic(terms, flagged, np.zeros(2), 1e-3))
    return {
        "flagged": int(flagged.sum()),
        "false_alarms": int((risk[~flagged] >= FLAGGED_RISK).sum()),
        "recall": _mean(risk[flagged] >= FLAGGED_RISK),
        "precision": _mean(flagged[risk >= FLAGGED_RISK]),
        "brier": _mean((risk - flagged) ** 2),
        "brier_of_load_fit": _mean((by_load - flagged) ** 2),
        "calibration_error": float(error),
        "reliability": bins,
    }


def fit_logistic(terms: Floats, outcomes: Bools, expected: Floats, pull: float) -> Floats:
    """The likeliest coefficients, drawn towards `expected` with this strength."""
    from scipy.optimize import minimize

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        logit, away = terms @ coefficients, coefficients - expected
        loss = (np.logaddexp(0, logit) - outcomes * logit).sum() + pull / 2 * away @ away
        return loss, terms.T @ (expit(logit) - outcomes) + pull * away

    return np.asarray(minimize(objective, expected, jac=True).x)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size and np.isfinite(values).all() else None


def _correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else None
