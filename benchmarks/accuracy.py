"""Holds the solver's answers against PGLib's published optima, Ipopt and the referee."""

import hashlib
import re
import shelve
from functools import cache

import numpy as np

from benchmarks.common import CACHE, PGLIB, pglib_case, table, varied
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.results import Assessment, Cause, Verdict
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options

SCENARIOS, SAMPLE, MARGIN = 60, 4, 3.0
LEVELS = {  # from light load to well past infeasible
    "30_ieee": (0.4, 1.2),
    "57_ieee": (0.4, 1.25),
    "118_ieee": (0.4, 1.45),
    "300_ieee": (0.4, 1.15),
}
OUTAGE_CASES = "30_ieee", "57_ieee"


class Peer:
    """Ipopt's answers on one grid. They are kept on disk."""

    def __init__(self, name: str, **without: list[int]):
        self.case, self.key = read_case(pglib_case(name)), repr((name, without))
        self.grid = Grid(pglib_case(name), **without)
        self.model = cache(lambda **kind: Ipopt(self.grid, **kind))
        self.base = cache(lambda: self.model().solve(self.case.buses.pd, self.case.buses.qd))

    def cost(self, pd, qd) -> float:
        """From the base case's optimum, and failing that from a flat start; NaN if both fail."""

        def solve() -> float:
            if np.isfinite(self.base().objective):
                if np.array_equal(pd, self.case.buses.pd):
                    return self.base().objective
                warm = self.model(warm=True).solve(pd, qd, self.base().start).objective
                if np.isfinite(warm):
                    return warm
            return self.model().solve(pd, qd).objective

        return self._kept("cost", pd, qd, solve)

    def relief(self, pd, qd) -> float:
        return self._kept("relief", pd, qd, lambda: self.model(relief=True).solve(pd, qd).objective)

    def _kept(self, question: str, pd, qd, solve) -> float:
        key = hashlib.sha256(f"{self.key}{question}".encode() + np.r_[pd, qd].tobytes()).hexdigest()
        CACHE.mkdir(parents=True, exist_ok=True)
        with shelve.open(CACHE / f"ipopt-{self.case.name}") as answers:
            if key not in answers:
                answers[key] = solve()
            return answers[key]


def published_costs() -> list[tuple[str, int, float]]:
    """Each PGLib case's name, buses and best known cost."""
    line = r"\| pglib_opf_case(\S+) \| (\d+) \| \d+ \| [^|]+ \| (\S+) \|"
    found = re.findall(line, (PGLIB / "BASELINE.md").read_text(encoding="utf-8"))
    return [(name, int(buses), float(cost)) for name, buses, cost in found]


def pglib() -> str:
    rows = []
    for least, most in ((0, 1_000), (1_000, 3_400), (3_400, 10_000)):
        cases = [(name, cost) for name, buses, cost in published_costs() if least < buses <= most]
        gaps = np.array([100 * abs(_base_cost(name) / cost - 1) for name, cost in cases])
        rows.append({
            "Buses": f"{least + 1:,} to {most:,}",
            "Cases": len(gaps),
            "Within 0.02 %": (gaps <= 0.02).sum(),
            "Largest gap": f"{np.nanmax(gaps):.4f} %",
        })  # fmt: skip
    return table(rows)


def _base_cost(name: str) -> float:
    case = read_case(pglib_case(name))
    return OpfSolver(case).optimise(Conditions.of(case)).cost[0]


def sweep_of(peer: Peer, name: str) -> Conditions:
    return varied(peer.case, np.linspace(*LEVELS[name], SCENARIOS), spread=0.1)


def sweeps(names=LEVELS) -> str:
    return table([_sweep(name) for name in names])


def _sweep(name: str) -> dict:
    peer = Peer(name)
    loads = sweep_of(peer, name)
    assessment = OpfSolver(peer.case, take(loads, np.arange(1, SCENARIOS, 3))).assess(loads, MARGIN)
    theirs = np.array([peer.cost(pd, qd) for pd, qd in zip(loads.pd, loads.qd, strict=True)])
    worst = max(violation(peer.grid, loads, assessment, row) for row in range(SCENARIOS))

    def solved_at(row: int, pct: float) -> bool:
        level = 1 + pct / 100
        return bool(np.isfinite(peer.cost(level * loads.pd[row], level * loads.qd[row])))

    def needs_less(row: int) -> bool:
        ours = (assessment.relief.shed_mw + assessment.relief.spill_mw)[
            assessment.relief.row == row
        ].sum()
        return peer.relief(loads.pd[row], loads.qd[row]) < 0.9 * ours

    ok, tight, infeasible = (
        np.flatnonzero((assessment.verdict == verdict) & (assessment.cause != Cause.REACTIVE))
        for verdict in (Verdict.OK, Verdict.TIGHT, Verdict.INFEASIBLE)
    )
    # The ok rows with the most load are the likeliest to be wrong.
    objections = [not solved_at(row, MARGIN) for row in ok[-SAMPLE:]]
    objections += [
        solved_at(row, round(assessment.headroom_pct[row] + 0.2, 2)) for row in _some(tight)
    ]
    objections += [needs_less(row) for row in _some(infeasible)]
    return _comparison(name, assessment.verdict, assessment.optimum.cost, theirs, worst) | {
        "Sample upheld": f"{len(objections) - sum(objections)} of {len(objections)}"
    }


def outages(names=OUTAGE_CASES) -> str:
    return table([_outages(name) for name in names])


def _outages(name: str) -> dict:
    options = Options(outages="n-1", rating="a", model="none")
    study = open_study(pglib_case(name), options=options)
    batch_solver, rows, case = BatchSolver(study), np.arange(1, len(study)), study.case
    solved = batch_solver.solve(rows, batch_solver.baseline_for(rows))
    loads, theirs, worst = solved.conditions, [], 0.0
    for row, outage in enumerate(study.contingencies):
        dead = [] if loads.bus_on is None else np.flatnonzero(~loads.bus_on[row]).tolist()
        peer = Peer(
            name, without_branches=outage.branches, without_gens=outage.gens, without_buses=dead
        )
        theirs.append(peer.cost(case.buses.pd, case.buses.qd))
        worst = max(worst, violation(peer.grid, loads, solved.proof, row))
    assessment = solved.proof
    return _comparison(name, assessment.verdict, assessment.optimum.cost, np.array(theirs), worst)


def violation(grid: Grid, loads: Conditions, assessment: Assessment, row: int) -> float:
    """Of the point that the verdict rests on, with its relief applied."""
    pd, qd, point = loads.pd[row].copy(), loads.qd[row].copy(), assessment.optimum.point
    if assessment.verdict[row] == Verdict.UNRESOLVED:
        return 0.0
    if assessment.verdict[row] == Verdict.INFEASIBLE:
        relief, point = (
            take(assessment.relief, assessment.relief.row == row),
            assessment.after_relief,
        )
        pd[relief.bus] += relief.spill_mw - relief.shed_mw
        qd[relief.bus] -= relief.shed_mvar + relief.added_mvar
    at: Point = take(point, np.array([row]))
    return np.nan_to_num(grid.violation(pd, qd, at.va[0], at.vm[0], at.pg[0], at.qg[0]), nan=np.inf)


def _comparison(name: str, verdict, ours, theirs, worst: float) -> dict:
    infeasible = verdict == Verdict.INFEASIBLE
    return {
        "Case": name,
        "Rows": len(verdict),
        "Infeasible": infeasible.sum(),
        "of which Ipopt solves": (infeasible & np.isfinite(theirs)).sum(),
        "Solved only here": (np.isfinite(ours) & np.isnan(theirs)).sum(),
        "Unresolved": (verdict == Verdict.UNRESOLVED).sum(),
        "Largest cost gap": f"{100 * np.nanmax(np.abs(ours / theirs - 1)):.4f} %",
        "Worst violation": f"{worst:.1e}",
    }


def _some(rows: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:SAMPLE]
