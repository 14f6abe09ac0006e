"""How far the branches make the Lagrangian concave at a solution.

A branch of series admittance g - jb loses (g + jb) |V_i - V_j|^2, so its part of the Lagrangian is

    k |V_i - V_j|^2 / 2,      k = g (lam_p_i + lam_p_j) + b (lam_q_i + lam_q_j)

That is convex where the losses cost money (k > 0), and concave where they earn it (k < 0).
"""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import get, get4, kernel, larger, put4, spread
from lumina_engine.solver.kernels.program import CONCAVITY, Lines


@kernel
def measure_concavity(lines: Lines, closed: Floats, x: Floats, metrics: Floats) -> None:
    """What the losses earn and what they cost, then the sums of k / |y| below and above zero."""
    earned = paid = concave = convex = spread(0.0)
    for e in range(len(lines.near)):
        va_i, lam_p_i, vm_i, lam_q_i = get4(x, 4 * lines.near[e])
        va_j, lam_p_j, vm_j, lam_q_j = get4(x, 4 * lines.far[e])
        g, b = -lines.y[e, 2], lines.y[e, 3]
        k = get(closed, e) * (g * (lam_p_i + lam_p_j) + b * (lam_q_i + lam_q_j))
        across = 0.5 * ((va_i - va_j) * (va_i - va_j) + (vm_i - vm_j) * (vm_i - vm_j))
        below, above, per_y = larger(-k, 0.0), larger(k, 0.0), 1.0 / (abs(g) + abs(b))
        earned, paid = earned + below * across, paid + above * across
        concave, convex = concave + below * per_y, convex + above * per_y
    put4(metrics, CONCAVITY, (earned, paid, concave, convex))
