import numpy as np
import pytest

from lumina_engine.surrogate.risk.triage import Audit, missed_at_most, triage

ROWS = 20_000


def run_triage(risk, flagged, seed=0, always=None, study_rows=None):
    solved = np.zeros(len(risk), int)

    def solve(places):
        solved[places] += 1
        return flagged[places]

    always = np.zeros(len(risk), bool) if always is None else always
    audit = triage(risk, always, study_rows or len(risk), seed, solve)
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
    assert (solved.mean() < 0.35) == (model == "good")


def test_rows_that_are_marked_or_have_no_risk_are_always_solved():
    rows = np.arange(ROWS)
    risk = np.where(rows % 100 == 2, np.nan, 0)
    solved, _ = run_triage(risk, rows < 0, always=rows % 100 == 1)
    assert solved[np.isin(rows % 100, (1, 2))].all()
    assert solved.mean() < 0.25


def test_the_audit_shrinks_as_the_study_grows_and_still_shows_99_percent_recall():
    flagged, shares = np.arange(ROWS) < 2000, []
    for chunks in (1, 10):
        audit = run_triage(flagged * 1.0, flagged, study_rows=chunks * ROWS)[1]
        assert missed_at_most([audit] * chunks) <= 0.01 * 2000 * chunks
        shares.append(audit.sampled / ROWS)
    assert shares == pytest.approx([0.135, 0.0135], rel=0.15)


@pytest.mark.parametrize("hidden", [3, 13, 16, 20])
def test_the_bound_on_misses_holds_as_often_as_it_says(hidden):
    risk, broken = np.linspace(1e-4, 0, 2000), 0
    flagged = np.arange(2000) >= 2000 - hidden
    for seed in range(1000):
        solved, audit = run_triage(risk, flagged, seed)
        broken += (flagged & ~solved).sum() > missed_at_most([audit])
    assert broken <= 0.05 * 1000


def test_the_bound_can_be_worked_by_hand():
    assert missed_at_most([Audit(900, hits=0, found=0, unsolved=3600, share=0.2)]) == 13  # 0.8^14
    assert missed_at_most([Audit(900, hits=0, found=0, unsolved=17_000)]) == 58  # as 0.1 stored it
    assert missed_at_most([Audit(1, hits=0, found=0, unsolved=9)]) == 9
