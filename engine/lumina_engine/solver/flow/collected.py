"""Gathers the results of one call's rows, which different methods solve a few at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, overwrite, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow import points
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.states import Scenarios, States
from lumina_engine.solver.flow_results import FlowResult, FlowStatus, FlowSummary
from lumina_engine.solver.limits import NO_LIMITS, moved_to, worst_first
from lumina_engine.solver.results import Limits

# Is given some solved rows, with their angles, voltages and loadings.
Watcher = Callable[[Ints, Floats, Floats, Floats], None]


class Collected:
    def __init__(
        self,
        model: FlowModel,
        count: int,
        conditions: Conditions | None = None,
        watch: Watcher | None = None,
    ) -> None:
        """Given the rows' conditions, it keeps their operating points too."""
        self.model, self.conditions, self.watch = model, conditions, watch
        self.wants_states = conditions is not None or watch is not None
        self.summary, kept = _blank_summary(count), 0 if conditions is None else count
        self.point = Point.unknown(model.network, kept)
        self.loading_pct = np.full((kept, len(model.network.branches)), np.nan)
        self.violated: list[Limits] = []

    def add(self, rows: Ints, summary: FlowSummary) -> None:
        overwrite(self.summary, rows, summary)
        self.violated.append(moved_to(summary.violated, rows))

    def add_states(self, rows: Ints, states: States, scenarios: Scenarios, scenario: Ints) -> None:
        """Of rows that have been added, solved or not. Each started from one of the scenarios."""
        if not self.wants_states:
            return
        if not (solved := self.summary.status[rows] == FlowStatus.SOLVED).all():
            rows, states, scenario = rows[solved], take(states, solved), scenario[solved]
        if not len(rows):
            return
        loading_pct = points.loading_pct(self.model, states, scenarios.conditions, scenario)
        if self.watch:
            self.watch(rows, *points.voltages(self.model, states), loading_pct)
        if self.conditions is not None:
            dispatch = take(scenarios.dispatch, scenario)
            overwrite(
                self.point,
                rows,
                points.operating_point(self.model, take(self.conditions, rows), dispatch, states),
            )
            self.loading_pct[rows] = loading_pct

    def finished(self) -> FlowSummary:
        violated = worst_first(self.violated, self.model.network.base_mva)
        return replace(self.summary, violated=violated)

    def result(self) -> FlowResult:
        assert self.conditions is not None
        solved = self.summary.status == FlowStatus.SOLVED
        return FlowResult(solved, self.point, self.loading_pct, self.finished(), self.conditions)


def _blank_summary(count: int) -> FlowSummary:
    def numbers() -> Floats:
        return np.full(count, np.nan)

    def elements() -> Ints:
        return np.full(count, -1)

    return FlowSummary(
        status=np.full(count, FlowStatus.UNRESOLVED),
        loadability_pct=numbers(),
        weakest_bus=elements(),
        lost_load_mw=np.zeros(count),
        breaks=np.zeros(count, dtype=bool),
        max_loading_pct=numbers(),
        max_loading_branch=elements(),
        min_vm=numbers(),
        min_vm_bus=elements(),
        max_vm=numbers(),
        max_vm_bus=elements(),
        max_voltage_change_pct=numbers(),
        max_voltage_change_bus=elements(),
        reference_room=np.full((count, 2), np.nan),
        violated=NO_LIMITS,
    )
