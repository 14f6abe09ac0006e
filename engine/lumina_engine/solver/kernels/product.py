"""A matrix product whose rounding, unlike BLAS's, does not depend on a row's place in the batch."""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import WIDTH, entry, get4, plus_times, put4, spread

COLUMNS = 4 * WIDTH  # at once, which hides the latency of the sums


@entry
def multiply(a: Floats, b: Floats, product: Floats) -> None:
    """product = a @ b. Their rows, of a multiple of `COLUMNS`, are cut into rows of lanes."""
    groups, last, zero = len(product) // len(a), len(a) - 1, spread(0.0)
    for r0 in range(0, len(a), 4):  # four rows share each fetch of b
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a0, a1, a2, a3 = a[r0], a[r1], a[r2], a[r3]
        for group in range(0, groups, 4):
            s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
            for item in range(a.shape[1]):
                values = get4(b, item * groups + group)
                s0, s1 = plus_times(s0, a0[item], values), plus_times(s1, a1[item], values)
                s2, s3 = plus_times(s2, a2[item], values), plus_times(s3, a3[item], values)
            put4(product, r0 * groups + group, s0)
            put4(product, r1 * groups + group, s1)
            put4(product, r2 * groups + group, s2)
            put4(product, r3 * groups + group, s3)
