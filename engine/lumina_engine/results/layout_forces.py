"""Opens a large grid's layout out, so that its buses fill the map and its branches stay short.

Branches pull as springs, every bus pushes every other as 1 / distance, and a pull to the middle
holds them in a disc. With the graph's Laplacian L and the push's strength s, each step solves

    (L + 2 s I) x' = s (x + push(x)),    push(x)ᵢ = mean over j of (xᵢ − xⱼ) / |xᵢ − xⱼ|²

Positions are complex numbers. The push is summed on a mesh, by FFT.
"""

import numpy as np
from scipy import fft, sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from lumina_engine.arrays import Floats, Ints

_MESH = 192  # cells a side; the arrays have twice that, so that the sum does not wrap round
# The push starts weak, while whole regions can still slide past each other.
_FIRST_PUSH_A_BUS, _LAST_PUSH, _STAGES, _STEPS = 30, 0.1, 4, 20


def opened_out(start: Floats, edges: Ints) -> Floats:
    buses = len(start)
    x = (start - start.mean(axis=0)) / (2 * start.std(axis=0).clip(1e-9)) @ [1, 1j]
    joined = sparse.coo_array((np.ones(len(edges)), edges.T), (buses, buses))
    springs = laplacian(joined + joined.T)
    offsets = fft.fftfreq(2 * _MESH, 1 / (2 * _MESH))
    apart = offsets[:, None] + 1j * offsets
    kernel = fft.fft2((apart / (abs(apart) ** 2 + 0.5)).astype(np.complex64))
    for strength in np.geomspace(_FIRST_PUSH_A_BUS / buses, _LAST_PUSH, _STAGES):
        matrix = sparse.csc_array(springs + 2 * strength * sparse.eye_array(buses), dtype=complex)
        factors = splu(matrix, permc_spec="MMD_AT_PLUS_A")
        for _ in range(_STEPS):
            x = factors.solve(strength * (x + _push(x, kernel)))
    return np.c_[x.real, x.imag]


def _push(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Each bus is shared among the four corners of its cell, and feels the push at those."""
    xy, side = np.c_[x.real, x.imag], len(kernel)
    step = np.ptp(xy, axis=0).max() / (_MESH - 2)
    cell, inside = np.divmod((xy - xy.min(axis=0)) / step, 1)
    corners = (cell.astype(int) @ [side, 1])[:, None] + [0, 1, side, side + 1]
    across, up = np.stack([1 - inside, inside], axis=-1).swapaxes(0, 1)
    shares = (across[:, :, None] * up[:, None, :]).reshape(-1, 4)
    density = np.bincount(corners.ravel(), shares.ravel(), side**2).astype(np.float32)
    field = fft.ifft2(fft.fft2(density.reshape(side, side)) * kernel).ravel()
    return np.asarray((field[corners] * shares).sum(axis=1) / (step * len(x)))
