"""A capacity, what ends it, and the scenarios and candidates that it is asked of.

An *answer* is the MW that one candidate takes in one scenario: the least over the intact grid and
every outage. A *slot* numbers a scenario's rows, with 0 for the intact grid.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions
from lumina_engine.planning.questions import Hosting, Question
from lumina_engine.solver.flow_results import FlowStatus, FlowSummary
from lumina_engine.solver.results import Family, Limits
from lumina_engine.study.definition import Study


class EndedBy(IntEnum):
    LIMIT = 0  # of one element
    NO_ROOM_UP = 1  # the units that supply it are at their maximum
    NO_ROOM_DOWN = 2  # those that make way for it are at their minimum
    CUT_OFF = 3  # the outage disconnects the candidate
    COLLAPSE = 4
    NO_POWER_FLOW = 5  # none is found further on, though no nose is either
    NOTHING = 6


@dataclass(frozen=True, eq=False)
class Capacity:
    mw: Floats  # NaN where the solver reached no conclusion
    ended_by: Ints
    family: Ints  # with `element` and `upper`, the limit; -1 unless one ends it
    element: Ints
    upper: Bools

    @classmethod
    def of(cls, mw: Floats, ended_by: EndedBy | Ints, limits: Limits | None = None) -> "Capacity":
        """A row that has `limits` is ended by the first of them, and any other by `ended_by`."""
        count = len(mw)
        none = np.full(count, -1)
        capacity = cls(mw, np.full(count, ended_by), none, none.copy(), np.zeros(count, bool))
        if limits is not None:
            rows, first = np.unique(limits.row, return_index=True)
            capacity.ended_by[rows] = EndedBy.LIMIT
            for name in ("family", "element", "upper"):
                getattr(capacity, name)[rows] = getattr(limits, name)[first]
        return capacity


@dataclass(frozen=True, eq=False)
class Batch:
    """Answers that are sought together."""

    study: Study
    question: Question
    candidate: Ints  # its place among the question's
    scenario: Ints

    def __len__(self) -> int:
        return len(self.scenario)

    def rows(self, answer: Ints, slot: Ints | int) -> Ints:
        return self.scenario[answer] * self.study.width + slot

    def bus(self, answer: Ints) -> Ints:
        assert isinstance(self.question, Hosting)
        return self.question.positions(self.study.network)[self.candidate[answer]]

    def connected(self, conditions: Conditions, answer: Ints, mw: Floats) -> Conditions:
        """With these MW of the new load or generation at each answer's bus."""
        assert isinstance(self.question, Hosting)
        pd, qd, cells = conditions.pd.copy(), conditions.qd.copy(), np.arange(len(answer))
        pd[cells, self.bus(answer)] += mw * self.question.drawn.real
        qd[cells, self.bus(answer)] += mw * self.question.drawn.imag
        return replace(conditions, pd=pd, qd=qd)

    def is_cut_off(self, conditions: Conditions, answer: Ints) -> Bools:
        """Whether each answer's bus is dead in its row of `conditions`."""
        if not isinstance(self.question, Hosting) or conditions.bus_on is None:
            return np.zeros(len(answer), dtype=bool)
        live = in_service(self.study.network, conditions).buses
        return ~live[np.arange(len(answer)), self.bus(answer)]


def no_room(upward: Bools | bool) -> Ints:
    return np.where(upward, EndedBy.NO_ROOM_UP, EndedBy.NO_ROOM_DOWN)


def stress_of(flows: FlowSummary) -> Floats:
    """0 where every limit holds; else more than 1, and the more the further they are passed."""
    violated = flows.violated
    scale = np.where(violated.family == Family.VOLTAGE, 0.2, np.maximum(np.abs(violated.limit), 1))
    passed = np.abs(violated.value - violated.limit) / scale
    stress = flows.breaks * (1 + np.bincount(violated.row, passed, len(flows.breaks)))
    return np.where(flows.status == FlowStatus.SOLVED, stress, np.inf)
