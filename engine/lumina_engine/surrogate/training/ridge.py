"""Ridge regression, with its strength chosen on held-out rows."""

import numpy as np
from scipy.linalg import solve

from lumina_engine.surrogate.ops import Array

STRENGTHS = 1e-3, 1e-1, 1e1, 1e3  # beside inputs of unit variance


def ridge(x: Array, y: Array, count: int) -> tuple[Array, Array]:
    """`slopes` and `offset` for y = x @ slopes + offset, fitted to the first `count` rows."""
    middle, mean = x[:count].mean(axis=0), y[:count].mean(axis=0)
    known, wanted = x[:count] - middle, y[:count] - mean
    # With more inputs than rows, the same fit comes from the smaller matrix.
    is_wide = known.shape[1] > count
    gram, moment = (known @ known.T, wanted) if is_wide else (known.T @ known, known.T @ wanted)
    fits = [np.zeros((x.shape[1], y.shape[1]), x.dtype)]
    for strength in STRENGTHS if len(gram) else ():
        shifted = gram + (strength + 1e-5 * gram.diagonal().max()) * np.eye(len(gram))
        fit = solve(shifted, moment, assume_a="sym", check_finite=False).astype(x.dtype)
        fits.append(known.T @ fit if is_wide else fit)
    best = min(fits, key=lambda f: np.square((x[count:] - middle) @ f + mean - y[count:]).sum())
    return best, mean - middle @ best
