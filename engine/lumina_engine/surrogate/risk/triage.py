"""`--confirm flagged`: which rows of a chunk the solver takes, and how many the rest may hide.

The solver takes the rows that the model doubts, then goes on down the order of risk for as long as
it keeps finding trouble, then audits the rest at random. If the audit finds any, it takes them all.
So a poor model costs time, and the bound on misses owes nothing to the model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints

RISKY = 0.1  # a row with this risk is always solved
MISSED_SHARE = 1e-3  # of the flagged rows: by the model's own risks, the rest hold no more
# Of all rows, for intact scenarios and for outages: or as many as are expected to be flagged.
DOUBTED_SHARE, DOUBTED_SHARE_OF_OUTAGES = 0.06, 0.015
# The search ends after a run of clean rows that is this long beside all the rows before it.
CLEAN_SHARE, LEAST_CLEAN_ROWS = 0.1, 64
# A clean audit of a share s allows 3 / s misses, so s = 300 / flagged shows a recall of 99 %.
AUDIT_FLAGGED, LEAST_AUDIT_SHARE, MOST_AUDIT_SHARE = 300, 0.005, 0.2


@dataclass(frozen=True)
class Audit:
    sampled: int  # of the rows that the search left
    hits: int  # flagged among those
    found: int  # flagged among all that the search left, once a hit had them solved
    unsolved: int
    share: float = 0.05  # each row's chance of being sampled; release 0.1 stored none


class Surprises:
    """The outages that a run has found flagged although the model thought them safe.

    What it misjudges in one scenario it tends to misjudge in others, so these are always solved.
    """

    def __init__(self, rows_a_scenario: int) -> None:
        self._is_known = np.zeros(rows_a_scenario, dtype=bool)

    def learn(self, rows: Ints, risk: Floats, flagged: Bools) -> None:
        self._is_known[rows[flagged & (risk < RISKY)] % len(self._is_known)] = True
        self._is_known[0] = False  # the intact grid's row

    def trusted(self, rows: Ints, risk: Floats) -> Floats:
        """The risk, made unknown for those outages."""
        return np.where(self._is_known[rows % len(self._is_known)], np.nan, risk)


def triage(
    risk: Floats,
    always: Bools,
    study_rows: int,
    seed: int,
    solve: Callable[[Ints], Bools],
    of_outages: bool = False,
) -> Audit:
    """`solve` solves the rows at these places, and says which are flagged.

    It is given those marked `always` whatever their risk, and any whose risk is unknown.
    """
    count, rng = len(risk), np.random.default_rng(seed % 2**64)
    solved, flagged = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)

    def confirm(places: Ints) -> None:
        if len(places := places[~solved[places]]):
            flagged[places], solved[places] = solve(places), True

    searched, ranked = always | ~(risk < RISKY), np.flatnonzero(np.isfinite(risk))
    # Ties are shuffled: trouble comes in runs of hours, which the input order would hide.
    ranked = rng.permutation(ranked)
    ranked = ranked[np.argsort(-risk[ranked], kind="stable")]
    expected = max(float(risk[ranked].sum()), 1.0)
    depth = int((np.cumsum(risk[ranked][::-1]) > MISSED_SHARE * expected).sum())
    # A model that is never sure would have everything solved.
    doubted = len(ranked) * (DOUBTED_SHARE_OF_OUTAGES if of_outages else DOUBTED_SHARE)
    deepest_doubt = (risk >= RISKY).sum() + max(expected, doubted)
    depth = max(min(depth, int(deepest_doubt)), LEAST_CLEAN_ROWS)
    share = AUDIT_FLAGGED * count / (expected * study_rows)
    share = float(np.clip(share, LEAST_AUDIT_SHARE, MOST_AUDIT_SHARE))
    # The audit is solved along with the search, to keep every core busy. The search never looks at
    # what it finds, so the rows that it leaves are still sampled at random.
    audited = rng.random(count) < share
    while True:
        searched[ranked[:depth]] = True
        confirm(np.flatnonzero(searched | audited))
        deepest = int(np.flatnonzero((flagged & searched)[ranked]).max(initial=-1)) + 1
        wanted = min(deepest + max(int(CLEAN_SHARE * deepest), LEAST_CLEAN_ROWS), len(ranked))
        if wanted <= depth:
            break
        depth = wanted

    rest, sample = np.flatnonzero(~searched), np.flatnonzero(audited & ~searched)
    if hits := int(flagged[sample].sum()):
        confirm(rest)
    return Audit(len(sample), hits, int(flagged[rest].sum()), int((~solved).sum()), share)


def missed_at_most(audits: Sequence[Audit], confidence: float = 0.95) -> int:
    """Each flagged row that a search left had at least the least share's chance of being audited.

    So hits are binomial or more. That bounds how many were left; those since found are taken off.
    """
    from scipy.special import bdtr

    hits, unsolved = sum(a.hits for a in audits), sum(a.unsolved for a in audits)
    share = min((a.share for a in audits if a.unsolved or a.hits), default=1.0)
    candidates = hits + np.arange(int((2 * hits + 50) / share))
    left = int(candidates[bdtr(hits, candidates, share) > 1 - confidence].max())
    return int(np.clip(left - sum(a.found for a in audits), min(unsolved, 1), unsolved))
