"""The names of the solver's attempts at a row. Importing this loads no compiled code."""

from enum import IntEnum


class Attempt(IntEnum):
    """Where the solve that settled a row began. `problems/opf.py` has the order of the attempts."""

    NONE = 0
    WARM = 1  # near the optimum of a typical scenario, with only the limits that came near there
    WARM_ALL_LIMITS = 2
    GIVEN = 3  # a point that the caller has, such as the row's solution before a what-if
    FLAT = 4
    SMALL_BARRIER = 5  # flat, with a barrier weak enough to let the costs lead from the start
    LARGE_BARRIER = 6
    HEAVIER_LOAD = 7  # continuation: the same row's solution with more load
    LIGHTER_LOAD = 8
    HIGH_VOLTAGE = 9
    RANDOM = 10  # one of a fixed series of random points
    FEASIBLE_POINT = 11  # the one that the load shedding found, with nothing shed
    STORED = 12  # the voltages and dispatch in the case file
    LOAD_SHEDDING = 13  # infeasible: the least load shedding is above zero
    SOFT_LIMITS = 14  # infeasible: limits break whatever is shed
