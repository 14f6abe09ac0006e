"""How far the branches make the Lagrangian concave at a solution.

A branch of series admittance g - jb loses (g + jb) |V_i - V_j|^2, so its part of the Lagrangian is

    k |V_i - V_j|^2 / 2,      k = g (lam_p_i + lam_p_j) + b (lam_q_i + lam_q_j)

That is convex where the losses cost money (k > 0), and concave where they earn it (k < 0).
"""

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import entry
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q, VA, VM, Lines


@entry
def sum_concavity(lines: Lines, per_y: Floats, closed: Floats, x: Floats, sums: Floats) -> None:
    """Each row of `sums` gets what the losses earn and cost, then the sums of k / |y| by sign."""
    for row in range(len(x)):
        at, on = x[row], closed[row % len(closed)]
        earned = paid = concave = convex = 0.0
        for e in range(len(lines.near)):
            i, j, g, b = 4 * lines.near[e], 4 * lines.far[e], -lines.y[e, 2], lines.y[e, 3]
            k = g * (at[i + LAM_P] + at[j + LAM_P]) + b * (at[i + LAM_Q] + at[j + LAM_Q])
            across = (at[i + VA] - at[j + VA]) ** 2 + (at[i + VM] - at[j + VM]) ** 2
            below, above = on[e] * max(-k, 0.0), on[e] * max(k, 0.0)
            earned, paid = earned + 0.5 * below * across, paid + 0.5 * above * across
            concave, convex = concave + below * per_y[e], convex + above * per_y[e]
        sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3] = earned, paid, concave, convex
