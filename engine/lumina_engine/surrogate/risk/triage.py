"""`--confirm flagged`: which rows of a chunk the solver takes, and how many the rest may hide.

The solver takes the rows that the model doubts, then goes on down the order of risk for as long as
it keeps finding trouble, then audits the rest at random. If the audit finds any, it takes them all.
So a poor model costs time, and the bound on misses owes nothing to the model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK, Prediction

RISKY = 0.02
HEAVIEST_SHARE = 0.01
AUDIT_SHARE = 0.05
# The search ends after a run of clean rows that is this long beside all the rows before it.
CLEAN_SHARE, LEAST_CLEAN_ROWS = 0.5, 64


@dataclass(frozen=True)
class Audit:
    sampled: int  # of the rows that the search left
    hits: int  # flagged among those
    found: int  # flagged among all that the search left, once a hit had them solved
    unsolved: int


def triage(
    prediction: Prediction, load_mw: Floats, seed: int, solve: Callable[[Ints], Bools]
) -> Audit:
    """`solve` solves the rows at these places, and says which are flagged."""
    count, rng = len(load_mw), np.random.default_rng(seed % 2**64)
    solved, flagged = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)

    def confirm(places: Ints) -> None:
        if len(places := places[~solved[places]]):
            flagged[places], solved[places] = solve(places), True

    def depth_after(deepest: int) -> int:
        return min(deepest + max(int(CLEAN_SHARE * deepest), LEAST_CLEAN_ROWS), count)

    searched = ~(prediction.risk < RISKY) | prediction.out_of_range | prediction.near_hub
    searched[np.argsort(-load_mw, kind="stable")[: int(np.ceil(HEAVIEST_SHARE * count))]] = True
    # Ties are shuffled: trouble comes in runs of hours, which the input order would hide.
    order = np.lexsort((rng.random(count), -prediction.risk))
    # The audit is solved along with the search, to keep every core busy. The search never looks at
    # what it finds, so the rows that it leaves are still sampled at random.
    audited = rng.random(count) < AUDIT_SHARE
    depth = depth_after(int((prediction.risk >= FLAGGED_RISK).sum()))
    while True:
        searched[order[:depth]] = True
        confirm(np.flatnonzero(searched | audited))
        deepest = int(np.flatnonzero((flagged & searched)[order]).max(initial=-1)) + 1
        if depth_after(deepest) <= depth:
            break
        depth = depth_after(deepest)

    rest, sample = np.flatnonzero(~searched), np.flatnonzero(audited & ~searched)
    if hits := int(flagged[sample].sum()):
        confirm(rest)
    return Audit(len(sample), hits, int(flagged[rest].sum()), int((~solved).sum()))


def missed_at_most(audits: Sequence[Audit], confidence: float = 0.95) -> int:
    """Each flagged row that a search left had the same chance of being audited, so hits are
    binomial. That bounds how many were left, and those since found are taken off."""
    from scipy.special import bdtr

    hits, unsolved = sum(a.hits for a in audits), sum(a.unsolved for a in audits)
    candidates = hits + np.arange(int((2 * hits + 50) / AUDIT_SHARE))
    left = int(candidates[bdtr(hits, candidates, AUDIT_SHARE) > 1 - confidence].max())
    return int(np.clip(left - sum(a.found for a in audits), min(unsolved, 1), unsolved))
