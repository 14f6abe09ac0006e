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
from lumina_engine.solver.results import Assessment, Failure, Family, Verdict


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

    def assess(self, flow: FlowResult, start: Point, optimise: bool) -> Assessment:
        """`start` is the flow's point, or its set points where it has none.

        With `optimise` every row gets its least-cost dispatch too, which changes no verdict.
        """
        network, flows = self._solver.network, flow.summary
        verdict, failure = flow_verdicts(flows, self._allowed_lost_mw)
        assessment = assessment_of(network, no_optimum(network, len(verdict)))
        assessment = replace(assessment, correction=no_correction(network, len(verdict)))
        tried = np.zeros(len(verdict), dtype=bool)
        if self._redispatch:
            failure[failure == Failure.NOT_SOUGHT] = Failure.NONE
            assessment, tried = self._correct(assessment, flow, start)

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

    def _correct(
        self, assessment: Assessment, flow: FlowResult, start: Point
    ) -> tuple[Assessment, Bools]:
        """Also gives the rows that the quick search left to the OPF."""
        conditions, violated, correction = (
            flow.conditions,
            flow.summary.violated,
            assessment.correction,
        )
        wanted, has_start = ~flow.solved, np.isfinite(start.vm).all(axis=1)
        # The step in a voltage has happened before anyone can act.
        wanted[violated.row[violated.family != Family.VOLTAGE_CHANGE]] = True
        if len(rows := np.flatnonzero(wanted & has_start)):
            before = take(start, rows), flow.loading_pct[rows]
            found = self._least_action.solve(take(conditions, rows), *before)
            _placed(correction, rows, found)
        left = wanted & ~correction.solved
        if len(rows := np.flatnonzero(left)):
            of_opf = self._solver.assess(take(conditions, rows), margin_pct=0.0)
            assessment = _placed(assessment, rows, of_opf)
        if len(rows := np.flatnonzero(assessment.optimum.solved & has_start)):
            starts = take(start, rows), take(assessment.optimum.point, rows)
            _placed(correction, rows, self._least_action.persist(take(conditions, rows), *starts))
        actions = actions_of(self._solver.circuit, conditions, start, correction)
        return replace(assessment, actions=actions), left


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
