from types import SimpleNamespace

import numpy as np
import pytest

from lumina_engine.surrogate.risk.triage import Audit, missed_at_most, triage

ROWS = 20_000


def run_triage(risk, flagged, seed=0, **marks):
    solved, none = np.zeros(len(risk), int), np.zeros(len(risk), bool)
    prediction = SimpleNamespace(**{"risk": risk, "out_of_range": none, "near_hub": none} | marks)

    def solve(places):
        solved[places] += 1
        return flagged[places]

    audit = triage(prediction, np.arange(len(risk), dtype=float), seed, solve)
    assert solved.max() == 1
    assert audit.unsolved == (solved == 0).sum()
    return solved > 0, audit


@pytest.mark.parametrize("model", ["good", "noisy", "blind", "backwards", "broken"])
def test_a_poor_model_solves_more_and_misses_no_more(model):
    rng = np.random.default_rng(0)
    stress, noise = rng.normal(size=(2, ROWS))
    logit = {
        "good": 40 * (stress - 1.645) + noise,
        "noisy": 3 * (stress + 0.5 * noise) - 12,
        "blind": np.full(ROWS, -9.0),
        "backwards": -stress - 12,
        "broken": np.full(ROWS, np.nan),
    }[model]
    flagged = stress > 1.645
    solved, _ = run_triage(np.exp(-np.logaddexp(0, -np.nan_to_num(logit))) + 0 * logit, flagged)
    assert solved[flagged].mean() >= 0.995
    assert (solved.mean() < 0.15) == (model == "good")


def test_heavy_unfamiliar_and_near_hub_rows_are_always_solved():
    rows = np.arange(ROWS)
    marks = {"out_of_range": rows % 100 == 1, "near_hub": rows % 100 == 2}
    solved, _ = run_triage(np.zeros(ROWS), rows < 0, **marks)
    assert solved[marks["out_of_range"] | marks["near_hub"] | (rows >= 0.99 * ROWS)].all()
    assert solved.mean() < 0.1


@pytest.mark.parametrize("hidden", [10, 58, 70, 150])
def test_the_bound_on_misses_holds_as_often_as_it_says(hidden):
    risk, broken = np.linspace(0.01, 0, 2000), 0
    flagged = (np.arange(2000) >= 1000) & (np.arange(2000) < 1000 + hidden)
    for seed in range(400):
        solved, audit = run_triage(risk, flagged, seed)
        broken += (flagged & ~solved).sum() > missed_at_most([audit])
    assert broken <= 0.05 * 400


def test_a_clean_audit_of_one_row_in_twenty_bounds_misses_at_58():
    assert missed_at_most([Audit(sampled=900, hits=0, found=0, unsolved=17_000)]) == 58
    assert missed_at_most([Audit(sampled=1, hits=0, found=0, unsolved=9)]) == 9
