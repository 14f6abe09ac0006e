"""Finds the infeasible rows that a few MVAr would cure, where load shedding is a poor remedy.

Shedding a MW usually takes about a MVA off whatever is overloaded. Where it takes many MW for each,
as on a cable that its own charging overloads, the trouble is reactive. Only those rows are solved.
"""

from functools import cached_property

import numpy as np

from lumina_engine.arrays import take
from lumina_engine.network.state import Conditions
from lumina_engine.solver.blank import NO_RELIEF
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.reinforcement import Addition, Reinforcement, prices_of
from lumina_engine.solver.results import Assessment, Cause, Family, Relief

OUT_OF_PROPORTION = 4.0  # MW of relief for each MVA by which limits are passed
FAR_LESS = 0.5  # of the relief
_POWER_PER_VOLTAGE = 10.0  # per unit: about what it takes to move a voltage


class ReactiveSupport:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    def solve(self, conditions: Conditions, assessment: Assessment) -> Relief:
        relief, violated, count = assessment.relief, assessment.violated, len(conditions)
        mw = np.bincount(relief.row, relief.shed_mw + relief.spill_mw, count)
        excess = np.abs(violated.value - violated.limit)
        excess[violated.family == Family.VOLTAGE] *= _POWER_PER_VOLTAGE * self.circuit.base
        is_poor = mw > OUT_OF_PROPORTION * np.bincount(violated.row, excess, count)
        is_poor[relief.row[relief.added_mvar != 0]] = True
        of_the_grid = ~np.isin(assessment.cause, [Cause.CAPACITY, Cause.SURPLUS])
        if not len(rows := np.flatnonzero(is_poor & of_the_grid & (mw > 0))):
            return NO_RELIEF
        amounts = self._least_mvar.solve(take(conditions, rows), persist=False)
        supplied, absorbed = np.split(amounts[:, : 2 * len(self.circuit.node)], 2, axis=1)
        mvar = supplied - absorbed
        whole = mw + np.bincount(relief.row, np.abs(relief.added_mvar), count)
        is_far_less = np.abs(mvar).sum(axis=1) < FAR_LESS * whole[rows]
        row, bus = np.nonzero(is_far_less[:, None] & (mvar != 0))
        none = np.zeros(len(row))
        return Relief(rows[row], bus, none, none, none, mvar[row, bus])

    @cached_property
    def _least_mvar(self) -> Reinforcement:
        kinds = dict.fromkeys((Addition.SUPPLY_MVAR, Addition.ABSORB_MVAR), 1.0)
        return Reinforcement(self.circuit, prices_of(self.circuit.network, kinds))
