"""The ok rows with the least headroom, found without measuring every row's."""

from collections.abc import Callable

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints

CLOSEST_CALLS = 8
ACCURACY_PCT = 0.02  # rows this close in headroom count as tied


def find_closest_calls(
    likeliest_first: Ints,
    measure: Callable[[Ints], Floats],
    may_fall_short: Callable[[Ints, float], Bools],
) -> None:
    """Measures the headroom of some of these rows, among them the `CLOSEST_CALLS` least.

    A row that is shown to bear as much as the last of those found so far needs no measuring.
    """
    left, count, tested_pct = likeliest_first, CLOSEST_CALLS, np.inf
    measured = np.empty(0)
    while len(left):
        measured, left = np.sort(np.r_[measured, measure(left[:count])]), left[count:]
        bar_pct = measured[:CLOSEST_CALLS][-1] - ACCURACY_PCT
        if len(left) > count and bar_pct < tested_pct - ACCURACY_PCT:
            left, tested_pct = left[may_fall_short(left, bar_pct)], bar_pct
        count *= 2


def likeliest_first(*stresses: Floats) -> Ints:
    """An order in which the most stressed by each measure take turns."""
    ranks = [np.argsort(np.argsort(-stress, kind="stable"), kind="stable") for stress in stresses]
    return np.argsort(np.min(ranks, axis=0), kind="stable")
