"""Whether a row's answer depends on its company, or is worse than the best of Ipopt's five."""

import hashlib
from dataclasses import replace

import numpy as np

from benchmarks.common import CACHE, pglib_case, table, varied
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from lumina_engine.arrays import take
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.solver.results import Verdict
from lumina_engine.solver.starts.cold import COLD
from lumina_engine.solver.starts.multistart import best_of, random_starts

GRIDS = {  # rows each
    48: "3_lmbd 5_pjm 14_ieee 24_ieee_rts 30_as 30_ieee 39_epri 57_ieee 60_c"
    " 24_ieee_rts__sad 30_as__api 39_epri__api 39_epri__sad 5_pjm__api 14_ieee__sad",
    24: "73_ieee_rts 89_pegase 118_ieee 118_ieee__api 162_ieee_dtc 179_goc 197_snem 200_activ",
    12: "240_pserc 300_ieee",
}
ROWS = {name: rows for rows, names in GRIDS.items() for name in names.split()}
REGIONS = 3
LONG_SEARCHES = {"39_epri": (0.2, 0.7), "39_epri__sad": (0.2, 0.9), "60_c": (0.06, 0.4)}  # of load
LONG_ROWS, LONG_STARTS = 200, range(1000, 1200)
# Costs of under 1 $/h, of which Ipopt saves 0.02 % by letting dear units go 1e-8 p.u. below zero.
NEARLY_FREE = ("197_snem",)


def shifted(case: Network, rows: int, seed: int = 0, levels=(0.15, 1.3)) -> Conditions:
    """Regions shift by up to 15 %, and a tenth of the units are derated."""
    random = np.random.default_rng(seed)
    loads = varied(case, np.linspace(*levels, rows), spread=0.05, seed=seed + 1)
    region = np.arange(len(case.buses)) * REGIONS // len(case.buses)
    shift = random.uniform(0.85, 1.15, (rows, REGIONS))[:, region]
    shape = rows, len(case.gens)
    available = np.where(random.random(shape) < 0.1, random.random(shape), 1.0)
    return replace(loads, pd=loads.pd * shift, qd=loads.qd * shift, pmax=case.gens.pmax * available)


def ipopt_costs(name: str, rows: Conditions) -> np.ndarray:
    """[row, start]: flat, two random points, and the optima of the next lighter and heavier rows.

    NaN where Ipopt fails. The answers are kept on disk.
    """
    digest = hashlib.sha256(np.c_[rows.pd, rows.qd, rows.pmax].tobytes()).hexdigest()[:12]
    if (path := CACHE / f"five-starts-{name}-{digest}.npy").exists():
        return np.load(path)
    options = {"bound_relax_factor": 0.0} if name in NEARLY_FREE else {}
    ipopt, random = Ipopt(Grid(pglib_case(name)), **options), np.random.default_rng(0)
    costs, best = np.full((len(rows), 5), np.nan), {}

    def solve(row: int, column: int, start: dict | None) -> None:
        answer = ipopt.solve(rows.pd[row], rows.qd[row], start, rows.pmax[row])
        if answer.objective < np.fmin.reduce(costs[row], initial=np.inf):
            best[row] = {"x0": answer.start["x0"]}
        costs[row, column] = answer.objective

    for row in range(len(rows)):
        for column, start in enumerate([None, *(ipopt.random_start(random) for _ in range(2))]):
            solve(row, column, start)
    for column, order in ((3, range(len(rows))), (4, range(len(rows))[::-1])):
        start = ipopt.random_start(random)  # until a row is solved
        for row in order:
            solve(row, column, start)
            start = best.get(row, start)
    CACHE.mkdir(parents=True, exist_ok=True)
    np.save(path, costs)
    return costs


def local_optima(names=ROWS) -> str:
    counts = {name: _counts(name) for name in names}
    notable = {name: row for name, row in counts.items() if row["Several optima"] or _faults(row)}
    others = [row for name, row in counts.items() if name not in notable]
    if others:
        notable[f"{len(others)} others"] = {key: sum(r[key] for r in others) for key in others[0]}
    return table([{"Case": name} | row for name, row in notable.items()])


def long_search() -> str:
    lines = []
    for name, levels in LONG_SEARCHES.items():
        case = read_case(pglib_case(name))
        sweep = shifted(case, LONG_ROWS, levels=levels)
        opf = LeastCostOpf(Circuit(case), sweep)
        cost = opf.settle(sweep).optimum.cost
        best = best_of(opf.full, sweep, COLD, random_starts(LONG_STARTS)).solution
        excess = np.nan_to_num(100 * (cost / best.cost() - 1))
        lines.append({
            "Case": name,
            "Load": f"{100 * levels[0]:.0f} to {100 * levels[1]:.0f} %",
            "Solved": np.isfinite(cost).sum(),
            "Solved only by those": (best.solved & np.isnan(cost)).sum(),
            "Made cheaper": (excess > 0.01).sum(),
            "By at most": f"{excess.max():.2f} %",
        })  # fmt: skip
    return table(lines)


def _faults(counts: dict) -> int:
    return sum(list(counts.values())[-4:])


def _counts(name: str) -> dict:
    case = read_case(pglib_case(name))
    rows = shifted(case, ROWS[name])
    theirs, order = ipopt_costs(name, rows), np.random.default_rng(0).permutation(len(rows))
    best, worst = np.fmin.reduce(theirs, axis=1), np.fmax.reduce(theirs, axis=1)
    verdict, cost = answers(case, rows, np.arange(len(rows)))
    differs = np.zeros(len(rows), dtype=bool)
    for company in (order, order[::2], np.arange(len(rows) // 3), *order[:, None]):
        other_verdict, other_cost = answers(case, rows, company)
        differs[company] |= other_verdict != verdict[company]
        differs[company] |= np.abs(other_cost - cost[company]) > 1e-4 * np.abs(other_cost)
    return {
        "Rows": len(rows),
        "Ipopt solves": np.isfinite(best).sum(),
        "Several optima": ((worst > best + 1e-4 * best) | (cost < best - 1e-4 * best)).sum(),
        "Solved only here": (np.isfinite(cost) & np.isnan(best)).sum(),
        "Cheaper here": (cost < best - 1e-4 * best).sum(),
        "Dearer here": (cost > best + 1e-4 * best).sum(),
        "Falsely infeasible": ((verdict == Verdict.INFEASIBLE) & np.isfinite(best)).sum(),
        "Unresolved": (verdict == Verdict.UNRESOLVED).sum(),
        "Depend on the sweep": differs.sum(),
    }


def answers(case: Network, rows: Conditions, company: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The verdicts and costs of these rows, screened as a sweep of their own."""
    sweep = take(rows, company)
    found = OpfSolver(case, sweep if len(sweep) > 1 else None).assess(sweep)
    return found.verdict, found.optimum.cost
