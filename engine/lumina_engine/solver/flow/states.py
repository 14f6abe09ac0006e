"""The kernels' states, and what they were made of, as Python holds them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.kernels.flow_state import AT_MAX, Layout
from lumina_engine.solver.kernels.program import Indices
from lumina_engine.solver.results import Flow, Limits


class Units(NamedTuple):
    """[scenario, unit], in MW and MVAr. The ends of DC lines follow, as units of no MW."""

    regulates: Bools
    pg: Floats
    qg: Floats  # of a unit that does not regulate
    up: Floats
    down: Floats
    qmin: Floats  # of a unit that regulates
    qmax: Floats


@dataclass(frozen=True, eq=False)
class States:
    at: Layout
    values: Floats  # [row, item]

    def __len__(self) -> int:
        return len(self.values)

    def part(self, name: str) -> Floats:
        """A view of one of the layout's parts."""
        k = self.at._fields.index(name)
        return self.values[:, self.at[k] : self.at[k + 1]]

    @property
    def voltages(self) -> Floats:
        return self.values[:, : self.at.mode]

    def wrong_side(self, source_node: Indices) -> Floats:
        """[row, source]: how far one that is at a limit has gone past the voltage that it seeks."""
        vm, mode, band = self.voltages[:, 2 * source_node + 1], self.part("mode"), self.part("band")
        past = np.where(mode > 0, vm - band[:, 0::2], band[:, 1::2] - vm)
        return np.where(np.abs(mode) == AT_MAX, past, 0.0)


class Scenarios(NamedTuple):
    """The states that a run starts from, and what they were made of."""

    conditions: Conditions
    dispatch: Point
    units: Units
    states: States
    intact: Flow | None = None  # for outages
    lists_all: bool = True  # rather than only what is new or worse than in the intact flow
    past_limit: Limits | None = None  # the intact flow's units, but for those of reference buses
