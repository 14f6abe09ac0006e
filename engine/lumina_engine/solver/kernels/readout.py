"""Single passes over a batch's solutions, where NumPy would make several."""

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import entry


@entry
def gather(values: Floats, columns: Ints, scale: Floats, root: bool, out: Floats) -> None:
    """out = scale * values[:, columns], or its square root. `scale` may have one row for all."""
    for row in range(len(values)):
        source, factors, target = values[row], scale[row % len(scale)], out[row]
        for k in range(len(columns)):
            value = source[np.uint64(columns[k])]
            target[k] = factors[k] * (np.sqrt(value) if root else value)


@entry
def find_binding(z: Floats, first: int, pairs: int, found: Ints) -> int:
    """Lists row * pairs + pair for each of these pairs with a multiplier, and returns how many."""
    count = 0
    for row in range(len(z)):
        multipliers = z[row, first:]
        for pair in range(pairs):
            found[count] = row * pairs + pair
            count += multipliers[2 * pair] + multipliers[2 * pair + 1] > 0
    return count
