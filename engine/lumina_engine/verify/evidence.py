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
from lumina_engine.solver.opf_solver import OUTAGE_ALLOWANCE
from lumina_engine.study.batch_solver import batch_solver_of
from lumina_engine.study.columns import BROKEN
from lumina_engine.study.reasons import HEADROOM_CEILING_PCT
from lumina_engine.study.solved import Solved
from lumina_engine.verify.reported_row import Line, Raised, ReportedRow
from lumina_engine.verify.result import Check, VerificationResult

# Loads are raised this many points less than the headroom, where a dispatch has some room left.
_INSIDE_HEADROOM = 0.05
_ALLOWANCE = {family.name.lower(): allowed for family, allowed in OUTAGE_ALLOWANCE.items()}


def reported_rows(
    run: Run, rows: Ints, optimised: Collection[int]
) -> Iterator[tuple[VerificationResult, ReportedRow]]:
    """What each row reports, and its verification so far. A predicted row is solved first."""
    for solved in run.solve(rows):
        tables, assessment = solved.tables, solved.proof
        stored = run.scenarios(solved.rows).to_dicts()
        again = tables.scenarios.to_dicts()
        was_solved = [line["evidence"] == "solved" for line in stored]
        lines = [
            old if own else new for own, old, new in zip(was_solved, stored, again, strict=True)
        ]
        broken = tables.limits.filter(pl.col("stage").is_in(BROKEN))
        violations = _by_row(broken), _by_row(run.violations(solved.rows))
        relief = _by_row(tables.relief), _by_row(run.relief(solved.rows))
        raised, intact = _raised(run, solved, lines), solved.intact
        for place, row in enumerate(solved.rows.tolist()):
            old, own = stored[place], was_solved[place]
            infeasible = again[place]["verdict"] == "infeasible"
            reported = ReportedRow(
                case=snapshot(solved.network, solved.conditions, row=place),
                stored=lines[place],
                violations=violations[own][row],
                relief=relief[own][row],
                predicted_cost=old["predicted_cost"],
                optimum=_one(assessment.optimum.point, place),
                raised=raised.get(place),
                held=_one(assessment.after_relief, place),
                served=_one(assessment.stressed, place) if infeasible else None,
                intact=None if intact is None else _one(intact, place),
                allowance=_ALLOWANCE,
                headroom_ceiling_pct=HEADROOM_CEILING_PCT,
                optimise=row in optimised,
            )
            identity = {n: old[n] for n in ("scenario", "outage", "verdict", "evidence", "risk")}
            yield VerificationResult(row, **identity, checks=_changes(old, again[place])), reported


def _changes(stored: Line, again: Line) -> list[Check]:
    """The words of a row, which no power flow can confirm, must at least be the solver's."""
    if "unresolved" in (stored["verdict"], again["verdict"]):
        return [Check("verdict", "inconclusive", "The solver has no conclusion to confirm.")]
    words = ["verdict", "cause", "families"] if stored["evidence"] == "solved" else ["verdict"]
    return [
        Check(
            name,
            "disagrees",
            f"The run has {stored[name] or 'nothing'} as its {stored['evidence']} {name}, "
            f"but solving the row gives {again[name] or 'none'}.",
        )
        for name in words
        if stored[name] != again[name]
    ][:1]


def _raised(run: Run, solved: Solved, lines: list[Line]) -> dict[int, Raised]:
    """Dispatches just inside the headroom where that is known, else at an ok row's margin."""
    options, outage = run.record.options, solved.baseline is not None
    margin = options.outage_margin if outage else options.intact_margin
    levels = {}
    for place, line in enumerate(lines):
        least = margin if line["verdict"] == "ok" else 0.0
        pct = max((line["headroom_pct"] or 0.0) - _INSIDE_HEADROOM, least)
        if pct > 0 and solved.proof.optimum.solved[place]:
            levels[place] = pct
    if not levels:
        return {}
    chosen = take(solved.conditions, np.array(list(levels)))
    level = 1 + np.array(list(levels.values()))[:, None] / 100
    higher = replace(chosen, pd=chosen.pd * level, qd=chosen.qd * level)
    point = batch_solver_of(run.study).solver(outage).optimise(higher).point
    return {place: Raised(pct, _one(point, i)) for i, (place, pct) in enumerate(levels.items())}


def _one(points: Point, place: int) -> Point | None:
    return None if np.isnan(points.vm[place]).any() else take(points, np.array([place]))


def _by_row(table: pl.DataFrame) -> dict[int, list[Line]]:
    lines = defaultdict(list)
    for line in table.iter_rows(named=True):
        lines[line["row"]].append(line)
    return lines
