"""A cheap sign that a solution may be only one of several local optima.

Several optima arise where the solver is paid to waste power: at light load, burning MW or MVAr in
the branches is a way to be rid of a surplus, and there are many ways to do it.
"""

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.solver.solution import Solution

# Concave shares from which each of these is seen, on PGLib's grids from 10 to 130 % load.
SEVERAL_OPTIMA = 0.05
FALSE_EDGE = 0.3  # a least load shedding, or a greatest load, that another start betters
MANY_OPTIMA = 0.9
CONVEX = 0.02  # well below any of those
NEGLIGIBLE = 1e-5  # earnings, in the objective's unit


def concave_share(solution: Solution, least_earnings: float) -> Floats:
    """From 0 to 1: the share of the branches whose losses earn money, rather than cost it.

    Branches are weighed by their losses' worth and by their prices alone, and the lesser share
    counts. It is 0 where the earnings are below `least_earnings` times the objective.
    """
    out = solution.out
    earned, paid, concave, convex = out.concavity.T
    share = np.minimum(earned / (earned + paid + 1e-300), concave / (concave + convex + 1e-300))
    return np.where(earned > least_earnings * np.abs(out.objective) + NEGLIGIBLE, share, 0.0)
