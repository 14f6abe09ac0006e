"""A matrix product whose rounding, unlike BLAS's, does not depend on a row's place in the batch."""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import add, entry, get


@entry
def add_product(a: Floats, b: Floats, sums: Floats) -> None:
    """sums += a @ b. Each row of `b` and of `sums` is cut into several rows of lanes."""
    groups = len(sums) // len(a)
    for row in range(len(a)):
        for item in range(a.shape[1]):
            value = a[row, item]
            if value != 0.0:
                for group in range(groups):
                    add(sums, row * groups + group, value * get(b, item * groups + group))
