"""Puts a study's rows through the pipeline. One batch solver serves all a process's threads.

    1. the intact point       the optimum, or a power flow at the schedule
    2. each outage            a power flow from that point; if every limit holds, the row is done
    3. the least action       voltage set points first, then the fewest MW
    4. the least load shed    if no action cures it

`screen` takes outage rows through step 2 and keeps no operating points. `solve` does every step.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.model import Network
from lumina_engine.network.slack_sharing import picked_up
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.flow_results import FlowResult, FlowStatus, FlowSummary
from lumina_engine.solver.problems.flow_headroom import (
    RaisedFlows,
    fails,
    flow_headroom,
)
from lumina_engine.solver.results import Assessment, Failure, Verdict
from lumina_engine.study.base_cases import BaseCases, beside_intact, lists_every_violation
from lumina_engine.study.definition import LANES, Study
from lumina_engine.study.findings import Columns, Findings, Stage, listed, total_load
from lumina_engine.study.flow_findings import flow_findings
from lumina_engine.study.reasons import HEADROOM_CEILING_PCT
from lumina_engine.study.solved import Solved

if TYPE_CHECKING:
    from lumina_engine.solver.flow_assessor import FlowAssessor
    from lumina_engine.solver.opf_solver import OpfSolver
    from lumina_engine.solver.problems.power_flow import PowerFlow

_INTACT_STARTS_BUSES = 300  # on a smaller grid, a fresh start takes hardly more iterations


class _Solvers(NamedTuple):
    """For one set of limits."""

    opf: "OpfSolver"
    flow: "PowerFlow"
    assessor: "FlowAssessor"


class BatchSolver:
    def __init__(self, study: Study, lender: "BatchSolver | None" = None) -> None:
        """A `lender` with the same networks saves preparing the solver again."""
        self.study, self._lender = study, lender
        self._prepared: dict[bool, _Solvers] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[Study]]:
        """Dask may move a batch solver between workers; it prepares its solvers again there."""
        return BatchSolver, (self.study,)

    def batch_rows(self) -> int:
        return int(self.solver(outage=False).batch_rows)

    def solver(self, outage: bool) -> "OpfSolver":
        return self._solvers(outage).opf

    def power_flow(self, outage: bool) -> "PowerFlow":
        return self._solvers(outage).flow

    def solve(
        self,
        rows: Ints,
        baseline: BaseCases | None = None,
        optimise: bool = True,
        near: Point | None = None,
    ) -> Solved:
        """Intact rows, or outage rows with the baseline of their scenarios.

        With `optimise`, a row that starts from a power flow gets its least-cost dispatch too.
        `near` is one more start for the optimum of intact rows.
        """
        if baseline is not None:
            return self._solve_outages(rows, baseline, optimise)
        if self.study.dispatch == "scheduled":
            return self._solve_scheduled(rows, optimise)
        study = self.study
        conditions, lost = study.conditions_and_lost_load(rows)
        assessment = self.solver(outage=False).assess(conditions, study.options.intact_margin, near)
        cut_off = lost > study.options.allow_lost_load
        assessment.verdict[cut_off] = np.maximum(assessment.verdict[cut_off], Verdict.LOAD_LOST)
        return Solved(study, rows, study.intact, conditions, assessment, lost)

    def find(self, rows: Ints, baseline: BaseCases | None) -> Findings:
        costs = self.study.options.outage_costs and baseline is not None
        return self.solve(rows, baseline, optimise=costs).findings

    def screen(self, rows: Ints, baseline: BaseCases) -> tuple[Findings, Ints]:
        """The findings of the outage rows that a power flow settles, and the rows that are left."""
        from lumina_engine.solver.flow_assessor import flow_verdicts

        study, options = self.study, self.study.options
        cases = self._outage_cases(rows, baseline)
        flows = self.power_flow(outage=True).screen(*cases, lists_every_violation(study))
        findings = flow_findings(rows, study.emergency, flows)
        verdict, failure = flow_verdicts(flows, options.allow_lost_load)
        load_mw = total_load(study.emergency, cases[0])[baseline.places(rows)]
        findings.scenarios.update(verdict=verdict, failure=failure, load_mw=load_mw)
        left = rows[(flows.breaks | (flows.status != FlowStatus.SOLVED)) & options.redispatch]
        return beside_intact(findings.without(left), baseline, study), left

    def find_baseline(self, rows: Ints) -> tuple[Findings, BaseCases]:
        solved = self.solve(rows, optimise=False)
        return solved.findings, self._with_iterates(solved.base_cases)

    def baseline_for(self, rows: Ints) -> BaseCases:
        return self.find_baseline(np.unique(rows - rows % self.study.width))[1]

    def find_headroom(self, rows: Ints) -> tuple[Floats, Columns]:
        """The headroom of intact ok rows, and the limits that end it."""
        if self.study.dispatch == "scheduled":
            headroom, _ = flow_headroom(self._raised_flows, rows, HEADROOM_CEILING_PCT)
        else:
            conditions = self.study.conditions(rows)
            headroom = self.solver(outage=False).headroom(conditions, HEADROOM_CEILING_PCT)
        return headroom.pct, listed(rows, self.study.intact, headroom.limiting, Stage.ENDS_HEADROOM)

    def may_fall_short(self, rows: Ints, pct: float) -> Bools:
        """False for the intact ok rows that are quickly shown to bear this much more load."""
        if self.study.dispatch == "scheduled":
            return fails(self._raised_flows(rows, np.full(len(rows), pct)))
        return self.solver(outage=False).may_fall_short(self.study.conditions(rows), pct)

    def _with_iterates(self, base: BaseCases) -> BaseCases:
        """Cures the scenarios that are in trouble by the limits that hold after an outage."""
        from lumina_engine.solver.starts.intact import IntactStarts

        study = self.study
        is_repaid = study.width > 2 * LANES and len(study.case.buses) >= _INTACT_STARTS_BUSES
        if not (study.options.redispatch and is_repaid):
            return base
        iterates = IntactStarts.none(len(base.rows)).by_problem
        suspect = (base.verdict >= Verdict.NEEDS_ACTION) | lists_every_violation(study)
        if len(some := np.flatnonzero(suspect)):
            _, power_flow, assessor = self._solvers(outage=True)
            set_points = base.set_points and take(base.point, some)
            flow = power_flow.solve(study.conditions(base.rows[some]), set_points)
            iterates[some] = assessor.starts_for_outages(flow, flow.point).by_problem
        return replace(base, iterates=iterates)

    def _solve_scheduled(self, rows: Ints, optimise: bool) -> Solved:
        from lumina_engine.solver.problems.power_flow import schedule

        study, (_, power_flow, assessor) = self.study, self._solvers(outage=False)
        flow = power_flow.solve(study.conditions(rows))
        start = _starts(
            flow, study.intact, lambda conditions, _: schedule(study.intact, conditions)
        )
        assessment = assessor.assess(flow, start, optimise)
        assessment = _with_flow_margin(
            assessment, self._raised_flows, rows, study.options.intact_margin
        )
        lost = np.where(flow.summary.lost_load_mw > 0, flow.summary.lost_load_mw, np.nan)
        own = flow.conditions, assessment, lost, None, flow.summary, assessor.cost(flow)
        return Solved(study, rows, study.intact, *own)

    def _solve_outages(self, rows: Ints, baseline: BaseCases, optimise: bool) -> Solved:
        from lumina_engine.solver.starts.intact import IntactStarts

        study, (opf, power_flow, assessor) = self.study, self._solvers(outage=True)
        baseline, margin = baseline.only_for(rows), study.options.outage_margin
        flow = power_flow.solve_outages(*self._outage_cases(rows, baseline))
        places = baseline.places(rows)
        start = _starts(flow, study.emergency, lambda _, some: take(baseline.point, places[some]))
        reoptimised = bool(margin) and not baseline.is_scheduled
        intact = None if baseline.iterates is None else IntactStarts(baseline.iterates[places])
        assessment = assessor.assess(flow, start, optimise or reoptimised, intact)
        if reoptimised:
            assessment = opf.test_margin(assessment, flow.conditions, margin)
            untested = (assessment.verdict == Verdict.OK) & ~assessment.optimum.solved
            assessment.verdict[untested] = Verdict.UNRESOLVED
            assessment.failure[untested] = Failure.NO_HEADROOM
        else:
            assessment = _with_flow_margin(assessment, self._raised_flows, rows, margin)
        own = flow.conditions, assessment, flow.summary.lost_load_mw, baseline, flow.summary
        return Solved(study, rows, study.emergency, *own)

    def _outage_cases(
        self, rows: Ints, baseline: BaseCases
    ) -> tuple[Conditions, Point | None, Outages, Ints, Ints]:
        """As the power flow takes them."""
        study = self.study
        conditions = study.intact_conditions(baseline.rows // study.width)
        pairs = baseline.places(rows), rows % study.width - 1
        return conditions, baseline.set_points, study.outages, *pairs

    def _raised_flows(self, rows: Ints, pct: Floats) -> FlowSummary:
        """Of intact rows or of outage rows, at the schedule, each with that much more load."""
        study, outage = self.study, bool(rows[0] % self.study.width)
        distinct, own = np.unique(np.c_[rows // study.width, pct], axis=0, return_inverse=True)
        conditions = study.intact_conditions(distinct[:, 0].astype(np.int64))
        level = 1 + distinct[:, 1:] / 100
        raised = replace(conditions, pd=conditions.pd * level, qd=conditions.qd * level)
        if not outage:
            return self.power_flow(outage).solve(take(raised, own)).summary
        slots = rows % study.width - 1
        return self.power_flow(outage).screen(raised, None, study.outages, own, slots, True)

    def _solvers(self, outage: bool) -> _Solvers:
        if self._lender:
            return self._lender._solvers(outage)
        study = self.study
        with self._lock:
            outage = outage and not study.keeps_its_limits
            if outage not in self._prepared:
                self._prepared[outage] = _prepare(
                    study, study.emergency if outage else study.intact
                )
            return self._prepared[outage]


def _prepare(study: Study, network: Network) -> _Solvers:
    from lumina_engine.solver.flow_assessor import FlowAssessor
    from lumina_engine.solver.opf_solver import OpfSolver
    from lumina_engine.solver.problems.power_flow import PowerFlow

    options = study.options
    # Few outage rows need an OPF, so they do not repay warm starts unless all of them do.
    many = len(study.sweep) > LANES or options.outage_costs or options.outage_margin
    rerated = study.conditions(np.array([0])).rating is not None
    opf = OpfSolver(network, study.typical() if many else None, rerated)
    assessor = FlowAssessor(opf, options.allow_lost_load, options.redispatch)
    return _Solvers(opf, PowerFlow(opf.circuit, study.flow_settings), assessor)


def _starts(
    flow: FlowResult, network: Network, set_points: Callable[[Conditions, Ints], Point]
) -> Point:
    """Where an action starts: the power flow, or failing that its set points, balanced."""
    if not len(rows := np.flatnonzero(~flow.solved)):
        return flow.point
    conditions, others = take(flow.conditions, rows), Point.unknown(network, len(flow.solved))
    balanced = picked_up(network, conditions, set_points(conditions, rows))
    overwrite(
        others, rows, replace(balanced, bs=network.shunts.bs) if balanced.bs is None else balanced
    )
    return flow.point.or_else(others)


def _with_flow_margin(
    assessment: Assessment, flows: RaisedFlows, rows: Ints, margin_pct: float
) -> Assessment:
    from lumina_engine.solver.opf_solver import with_headroom

    if not margin_pct or not len(ok := np.flatnonzero(assessment.verdict == Verdict.OK)):
        return assessment
    return with_headroom(assessment, ok, *flow_headroom(flows, rows[ok], margin_pct), margin_pct)


@lru_cache(maxsize=2)
def batch_solver_of(study: Study) -> BatchSolver:
    """Keeps the solver ready for the studies that are being looked at."""
    return BatchSolver(study)
