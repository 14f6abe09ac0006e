"""A matrix product whose rounding, unlike BLAS's, does not depend on a row's place in the batch."""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import WIDTH, entry, get4, put4, spread

COLUMNS = 4 * WIDTH  # at once, which hides the latency of the sums


@entry
def multiply(a: Floats, b: Floats, product: Floats) -> None:
    """product = a @ b. Their rows, of a multiple of `COLUMNS`, are cut into rows of lanes."""
    groups = len(product) // len(a)
    for row in range(len(a)):
        for group in range(0, groups, 4):
            s0 = s1 = s2 = s3 = spread(0.0)
            for item in range(a.shape[1]):
                value, (b0, b1, b2, b3) = a[row, item], get4(b, item * groups + group)
                s0, s1, s2, s3 = s0 + value * b0, s1 + value * b1, s2 + value * b2, s3 + value * b3
            put4(product, row * groups + group, (s0, s1, s2, s3))
