"""The kernels' states, and what they were made of, as Python holds them."""

from dataclasses import dataclass
from typing import NamedTuple

from lumina_engine.arrays import Bools, Floats
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.kernels.flow_state import Layout
from lumina_engine.solver.results import Flow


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


class Scenarios(NamedTuple):
    """The states that a run starts from, and what they were made of."""

    conditions: Conditions
    dispatch: Point
    units: Units
    states: States
    intact: Flow | None = None  # for outages
    lists_all: bool = True  # rather than only what is new or worse than in the intact flow
