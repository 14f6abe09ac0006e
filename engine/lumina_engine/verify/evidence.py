"""Gathers what a run says of its rows, and solves them again for their operating points."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints, take
from lumina_engine.io.cases.matpower.snapshot import snapshot
from lumina_engine.network.state import Point
from lumina_engine.results.run import Run
from lumina_engine.solver.problems.power_flow import schedule
from lumina_engine.solver.results import Family
from lumina_engine.study.batch_solver import batch_solver_of
from lumina_engine.study.reasons import HEADROOM_CEILING_PCT
from lumina_engine.study.solved import Solved
from lumina_engine.verify.reported_row import Line, Raised, ReportedFlow, ReportedRow
from lumina_engine.verify.result import Check, VerificationResult

# Loads are raised this many points less than the headroom, where a dispatch has some room left,
# and lowered this many more than a collapse falls short.
_INSIDE_HEADROOM, _INSIDE_NOSE = 0.05, 1.0
# The optimiser also starts from the first of each of these load levels that has a dispatch.
_NEARBY_LEVELS = (0.95, 0.85, 0.7), (1.05, 1.25, 1.5)


def reported_rows(
    run: Run, rows: Ints, optimised: Collection[int]
) -> Iterator[tuple[VerificationResult, ReportedRow]]:
    """What each row reports, and its verification so far. A predicted row is solved first."""
    for solved in run.solve(rows):
        tables, proof = solved.tables, solved.proof
        stored, again = run.scenarios(solved.rows).to_dicts(), tables.scenarios.to_dicts()
        # Format 1 shared an outage's lost MW differently, so only its verdicts can be compared.
        comparable = run.record.format > 1 or solved.flows is None
        was_solved = [line["evidence"] == "solved" and comparable for line in stored]
        lines = [
            old if own else new for own, old, new in zip(was_solved, stored, again, strict=True)
        ]
        limits = _by_row(tables.limits), _by_row(run.violations(solved.rows))
        relief = _by_row(tables.relief), _by_row(run.relief(solved.rows))
        actions = _by_row(tables.actions), _by_row(run.actions(solved.rows))
        raised = _raised(solved, lines)
        for place, row in enumerate(solved.rows.tolist()):
            old, own, line = stored[place], was_solved[place], lines[place]
            infeasible = again[place]["verdict"] == "infeasible"
            is_optimised = solved.flows is None or None not in (line["outage"], line["cost"])
            reported = ReportedRow(
                case=snapshot(solved.network, solved.conditions, row=place),
                stored=line,
                violations=_at(limits[own][row], "serving_load"),
                relief=relief[own][row],
                predicted_cost=old["predicted_cost"],
                optimum=_one(proof.optimum.point, place) if is_optimised else None,
                raised=raised.get(place),
                held=_one(proof.after_relief, place),
                served=_one(proof.stressed, place) if infeasible else None,
                flow=_flow(solved, place, line, limits[own][row], limits[False][row]),
                corrected=None if solved.flows is None else _one(proof.corrected, place),
                actions=actions[own][row],
                starts=_nearby_dispatches(solved, place) if row in optimised else [],
                headroom_ceiling_pct=HEADROOM_CEILING_PCT,
                optimise=row in optimised,
            )
            identity = {n: old[n] for n in ("scenario", "outage", "verdict", "evidence", "risk")}
            checks = _changes(old, again[place], own)
            yield VerificationResult(row, **identity, checks=checks), reported


def _changes(stored: Line, again: Line, in_full: bool) -> list[Check]:
    """The words of a row, which no power flow can confirm, must at least be the solver's."""
    if "unresolved" in (stored["verdict"], again["verdict"]):
        return [Check("verdict", "inconclusive", "The solver has no conclusion to confirm.")]
    return [
        Check(
            name,
            "disagrees",
            f"The run has {stored[name] or 'nothing'} as its {stored['evidence']} {name}, "
            f"but solving the row gives {again[name] or 'none'}.",
        )
        for name in (["verdict", "cause", "families"] if in_full else ["verdict"])
        if stored[name] != again[name]
    ][:1]


def _flow(
    solved: Solved, place: int, line: Line, listed: list[Line], listed_again: list[Line]
) -> ReportedFlow | None:
    if solved.flows is None:
        return None
    study, network, base = solved.study, solved.network, solved.baseline
    row, settings = solved.rows[[place]], study.flow_settings
    conditions, intact_vm = study.intact_conditions(row // study.width), None
    set_points = schedule(network, conditions)
    if base is not None:
        if not base.is_scheduled:
            set_points = take(base.point, base.places(row))
        intact = batch_solver_of(study).power_flow(outage=True).solve(conditions, set_points).point
        intact_vm = intact.vm[0]
        if np.isfinite(intact_vm).all():
            set_points = replace(set_points, pg=intact.pg)

    broken = take(solved.proof.violated_before, solved.proof.violated_before.row == place)
    numbers = np.where(
        broken.family == Family.VOLTAGE,
        network.buses.number.take(broken.element, mode="clip"),
        broken.element + 1,
    )
    inherited = {
        (Family(f).name.lower(), int(n)) for f, n in zip(broken.family, numbers, strict=True)
    }
    inherited -= {(one["family"], one["element"]) for one in _at(listed_again, "before_redispatch")}
    below_nose = None
    if line["collapse_pct"] is not None:
        level = max(1 - (line["collapse_pct"] + _INSIDE_NOSE) / 100, 0)
        parts = {name: level * getattr(set_points, name) for name in ("pg", "qg", "dc_pf")}
        lighter = take(solved.conditions, np.array([place])).at_level(level)
        found = (
            batch_solver_of(study)
            .power_flow(base is not None)
            .solve(lighter, replace(set_points, **parts))
        )
        below_nose = Raised(100 * level - 100, _one(found.point, 0))
    point, violations = _one(solved.proof.before.point, place), _at(listed, "before_redispatch")
    return ReportedFlow(settings, set_points, point, violations, inherited, intact_vm, below_nose)


def _raised(solved: Solved, lines: list[Line]) -> dict[int, Raised]:
    """Points just inside the headroom where that is known, else at an ok row's margin."""
    study, outage = solved.study, solved.baseline is not None
    margin = study.options.outage_margin if outage else study.options.intact_margin
    levels = {}
    for place, line in enumerate(lines):
        least = margin if line["verdict"] == "ok" else 0.0
        pct = max((line["headroom_pct"] or 0.0) - _INSIDE_HEADROOM, least)
        if pct > 0 and line["verdict"] in ("ok", "tight"):
            levels[place] = pct
    if not levels:
        return {}
    places, level = np.array(list(levels)), 1 + np.array(list(levels.values()))[:, None] / 100
    solver, (scenario, slot) = batch_solver_of(study), np.divmod(solved.rows[places], study.width)
    scheduled = study.dispatch == "scheduled"
    chosen = study.intact_conditions(scenario) if scheduled else take(solved.conditions, places)
    higher = replace(chosen, pd=chosen.pd * level, qd=chosen.qd * level)
    if not scheduled:
        point = solver.solver(outage).optimise(higher).point
    elif outage:
        own = np.arange(len(places))
        point = (
            solver.power_flow(outage)
            .solve_outages(higher, None, study.outages, own, slot - 1)
            .point
        )
    else:
        point = solver.power_flow(outage).solve(higher).point
    return {place: Raised(pct, _one(point, i)) for i, (place, pct) in enumerate(levels.items())}


def _nearby_dispatches(solved: Solved, place: int) -> list[Point]:
    """From a flat start alone, pandapower's optimiser may share the solver's local optimum."""
    level = np.ravel(_NEARBY_LEVELS)[:, None]
    copies = take(solved.conditions, np.full(len(level), place))
    solver = batch_solver_of(solved.study).solver(outage=solved.baseline is not None)
    found = solver.optimise(replace(copies, pd=copies.pd * level, qd=copies.qd * level))
    sides = np.arange(len(level)).reshape(len(_NEARBY_LEVELS), -1)
    nearest = (side[found.solved[side]][:1] for side in sides)
    return [take(found.point, rows) for rows in nearest if len(rows)]


def _at(limits: list[Line], stage: str) -> list[Line]:
    return [line for line in limits if line["stage"] == stage]


def _one(points: Point, place: int) -> Point | None:
    return None if np.isnan(points.vm[place]).any() else take(points, np.array([place]))


def _by_row(table: pl.DataFrame) -> dict[int, list[Line]]:
    lines = defaultdict(list)
    for line in table.iter_rows(named=True):
        lines[line["row"]].append(line)
    return lines
