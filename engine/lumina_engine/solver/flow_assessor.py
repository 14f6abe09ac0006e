"""From a power flow to a verdict: the least corrective action, else the least load shed.

    ok             the power flow holds every limit
    needs_action   it breaks one, and a corrected point holds them all
    load_lost      more load is cut off than is allowed
    collapse       a continuation towards the row ends at a nose
    infeasible     no corrected point was found, and the OPF needs relief
    unresolved     is whatever is left

A row takes the worst that applies.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from lumina_engine.arrays import Bools, Floats, Ints, Record, overwrite, stack, take
from lumina_engine.network.state import Point
from lumina_engine.solver.blank import assessment_of, no_correction, no_optimum
from lumina_engine.solver.flow_results import FlowResult, FlowStatus, FlowSummary
from lumina_engine.solver.limits import by_row
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.least_action import LeastAction, actions_of
from lumina_engine.solver.problems.load_shedding import LoadShedding
from lumina_engine.solver.results import Assessment, Failure, Family, Verdict
from lumina_engine.solver.starts.intact import IntactStarts


def flow_verdicts(flows: FlowSummary, allowed_lost_mw: float) -> tuple[Ints, Ints]:
    """The verdicts and failures that the power flows alone give."""
    unresolved, collapse = (flows.status == s for s in (FlowStatus.UNRESOLVED, FlowStatus.COLLAPSE))
    verdict = np.select(
        [unresolved, collapse, flows.lost_load_mw > allowed_lost_mw, flows.breaks],
        [Verdict.UNRESOLVED, Verdict.COLLAPSE, Verdict.LOAD_LOST, Verdict.NEEDS_ACTION],
        Verdict.OK,
    )
    failure = np.select(
        [unresolved, collapse | flows.breaks], [Failure.NO_POWER_FLOW, Failure.NOT_SOUGHT]
    )
    return verdict, failure


class FlowAssessor:
    def __init__(self, solver: OpfSolver, allowed_lost_mw: float, redispatch: bool) -> None:
        self._solver, self._least_action = solver, LeastAction(solver.circuit)
        self._allowed_lost_mw, self._redispatch = allowed_lost_mw, redispatch

    def assess(
        self, flow: FlowResult, start: Point, optimise: bool, intact: IntactStarts | None = None
    ) -> Assessment:
        """`start` is the flow's point, or its set points where it has none.

        With `optimise` every row gets its least-cost dispatch too, which changes no verdict.
        """
        flows = flow.summary
        verdict, failure = flow_verdicts(flows, self._allowed_lost_mw)
        assessment, tried = self._blank(len(verdict)), np.zeros(len(verdict), dtype=bool)
        if self._redispatch:
            failure[failure == Failure.NOT_SOUGHT] = Failure.NONE
            assessment, tried = self._correct(
                assessment, flow, start, intact or IntactStarts.none(len(verdict))
            )

        # What the OPF found counts only for the rows that it was asked about.
        infeasible = tried & (assessment.verdict == Verdict.INFEASIBLE)
        undecided = tried & (assessment.verdict == Verdict.UNRESOLVED) & flow.solved
        for rows in (infeasible, undecided):
            verdict[rows], failure[rows] = assessment.verdict[rows], assessment.failure[rows]
        feasible = assessment.optimum.solved & (verdict != Verdict.UNRESOLVED)
        failure[feasible & ~assessment.correction.solved] = Failure.NO_LEAST_ACTION

        overwrite(assessment.stressed, ~infeasible, take(flow.point, ~infeasible))
        assessment.stressed_loading_pct[~infeasible] = flow.loading_pct[~infeasible]
        of_flow = take(flows.violated, ~infeasible[flows.violated.row])
        optimum = assessment.optimum
        if optimise and len(rows := np.flatnonzero(~tried)):
            near = assessment.corrected.or_else(start)
            found = self._solver.optimise(take(flow.conditions, rows), take(near, rows))
            optimum = _placed(optimum, rows, found)
        return replace(
            assessment,
            verdict=verdict,
            failure=failure,
            optimum=optimum,
            violated=by_row([assessment.violated, of_flow]),
            before=flow,
            violated_before=flows.violated,
        )

    def starts_for_outages(self, flow: FlowResult, start: Point) -> IntactStarts:
        """From the power flows of intact scenarios."""
        starts = IntactStarts.none(len(start), records=True)
        assessment, _ = self._cure_quickly(self._blank(len(start)), flow, start, starts)
        for iterates in starts.by_problem[assessment.verdict != Verdict.INFEASIBLE]:
            iterates.pop(LoadShedding, None)
        return replace(starts, records=False)

    def cost(self, flow: FlowResult) -> Floats:
        """$/h of the flows' dispatch; NaN where the case has no costs."""
        equipment = self._solver.circuit.equipment
        if self._solver.network.gens.p_cost is None:
            return np.full(len(flow.solved), np.nan)
        pieces, quantities = equipment.priced, equipment.quantities(flow.point)
        running = polyval(
            equipment.base * equipment.in_pieces(quantities, pieces), pieces.cost.T, False
        )
        idle = equipment.running(flow.conditions) * pieces.idle_cost
        return np.asarray(running.sum(axis=1) + idle.sum(axis=1))

    def _blank(self, count: int) -> Assessment:
        network = self._solver.network
        assessment = assessment_of(network, no_optimum(network, count))
        return replace(assessment, correction=no_correction(network, count))

    def _correct(
        self, assessment: Assessment, flow: FlowResult, start: Point, intact: IntactStarts
    ) -> tuple[Assessment, Bools]:
        """Also gives the rows for which the quick search found no action."""
        conditions, correction = flow.conditions, assessment.correction
        assessment, left = self._cure_quickly(assessment, flow, start, intact)
        if len(rows := np.flatnonzero(left & (assessment.verdict != Verdict.INFEASIBLE))):
            of_opf = self._solver.assess(take(conditions, rows), margin_pct=0.0)
            assessment = _placed(assessment, rows, of_opf)
        if len(rows := np.flatnonzero(assessment.optimum.solved & _is_known(start))):
            starts = take(start, rows), take(assessment.optimum.point, rows)
            _placed(correction, rows, self._least_action.persist(take(conditions, rows), *starts))
        actions = actions_of(self._solver.circuit, conditions, start, correction)
        return replace(assessment, actions=actions), left

    def _cure_quickly(
        self, assessment: Assessment, flow: FlowResult, start: Point, intact: IntactStarts
    ) -> tuple[Assessment, Bools]:
        """One attempt at the least action and one at the least relief, and the rows with no action.

        The relief comes first where the intact grid needs some too.
        """
        conditions, violated, wanted = flow.conditions, flow.summary.violated, ~flow.solved
        # The step in a voltage has happened before anyone can act.
        wanted[violated.row[violated.family != Family.VOLTAGE_CHANGE]] = True

        def with_relief(chosen: Bools) -> Assessment:
            if not len(rows := np.flatnonzero(chosen)):
                return assessment
            found = self._solver.assess_relief(take(conditions, rows), take(intact, rows))
            return _placed(assessment, rows, found)

        assessment = with_relief(relieved_first := wanted & intact.has(LoadShedding))
        acting = wanted & _is_known(start) & (assessment.verdict != Verdict.INFEASIBLE)
        if len(rows := np.flatnonzero(acting)):
            before = take(start, rows), flow.loading_pct[rows], take(intact, rows)
            found = self._least_action.solve(take(conditions, rows), *before)
            _placed(assessment.correction, rows, found)
        left = wanted & ~assessment.correction.solved
        return with_relief(left & acting & ~relieved_first), left


def _is_known(point: Point) -> Bools:
    return np.asarray(np.isfinite(point.vm).all(axis=1))


def _placed(whole: Record, rows: Ints, part: Record) -> Record:
    """`whole` with the results for some of its rows put in. Its dense arrays are overwritten."""
    if hasattr(whole, "row"):
        joined = stack([whole, replace(part, row=rows[part.row])])
        return take(joined, np.argsort(joined.row, kind="stable"))
    nested: dict[str, Any] = {}
    for field in fields(whole):
        old, new = getattr(whole, field.name), getattr(part, field.name)
        if is_dataclass(old):
            nested[field.name] = _placed(old, rows, new)
        elif old is not None and old.flags.writeable:
            old[rows] = new
    return replace(whole, **nested)
