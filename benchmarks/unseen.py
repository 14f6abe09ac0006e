"""Speed on twenty PGLib grids drawn by a seed: one core, from a wide CSV to the stored run."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy import published_costs
from benchmarks.common import pglib_case, table, varied
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from benchmarks.speed import SOLVER_ALONE, screened
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver

SEED, GRIDS, MOST_BUSES = 2, 20, 10_000
LEVEL, SPREAD = 0.9, 0.1
FEWER_ROWS = {"162_ieee_dtc": 8_000}  # each of its rows is searched for other optima
IPOPT_SECONDS, IPOPT_ROWS = 1.5, 3  # each grid's sample takes at least this long, and this many


def drawn() -> list[str]:
    buses = {name: size for name, size, _ in published_costs() if "__" not in name}
    names = [name for name, size in buses.items() if size <= MOST_BUSES]
    chosen = np.random.default_rng(SEED).choice(names, GRIDS, replace=False)
    return sorted(map(str, chosen), key=buses.get)


def unseen() -> str:
    return summarised([measured(name) for name in drawn()])


def summarised(rows: list[dict]) -> str:
    ratios = {row["Case"]: row["Times faster"] for row in rows}
    worst = min(ratios, key=ratios.get)
    median = np.median(list(ratios.values()))
    return f"{table(rows)}\n\nThe median is {median:.0f}, and the worst {ratios[worst]} ({worst})."


def measured(name: str) -> dict:
    """Both sides are held to one core."""
    case, cores = read_case(pglib_case(name)), os.sched_getaffinity(0)
    count = int(np.clip(round(6e7 / len(case.buses) ** 1.25, -2), 1_000, 800_000))
    count = min(count, FEWER_ROWS.get(name, count))
    loads, loaded = varied(case, np.full(count, LEVEL), SPREAD), case.buses.pd != 0
    headings = [f"pd_{number}" for number in case.buses.number[loaded]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "loads.csv"
        pl.DataFrame(loads.pd[:, loaded], headings, orient="row").write_csv(path, float_precision=4)
        os.sched_setaffinity(0, {min(cores)})
        try:
            ours = screened(name, {"loads": path}, *SOLVER_ALONE, "--margin", 0)
            loads.qd[:, ~loaded] = case.buses.qd[~loaded]  # the file leaves these as they are
            theirs = _ipopt_seconds(name, case, loads)
        finally:
            os.sched_setaffinity(0, cores)
    return {
        "Case": name,
        "Rows": count,
        "Infeasible": f"{100 * ours.share('infeasible'):.0f} %",
        "Unresolved": ours.unresolved(),
        "ms a row": f"{1e3 * ours.seconds / count:.3g}",
        "Ipopt, ms a row": f"{1e3 * theirs:,.1f}",
        "Times faster": round(theirs * count / ours.seconds),
    }


def _ipopt_seconds(name: str, case: Network, loads: Conditions) -> float:
    """A row, from its own primal and dual solution for the mean loads, which is not timed."""
    ipopt, mean = Ipopt(Grid(pglib_case(name)), warm=True), Conditions.of(case).at_level(LEVEL)
    point = OpfSolver(case).optimise(mean).point
    near = ipopt.start_at(point.va[0], point.vm[0], point.pg[0], point.qg[0])
    start = ipopt.solve(mean.pd[0], mean.qd[0], near if np.isfinite(point.vm).all() else None).start
    began, rows = time.perf_counter(), 0
    while rows < IPOPT_ROWS or time.perf_counter() - began < IPOPT_SECONDS:
        ipopt.solve(loads.pd[rows], loads.qd[rows], start)
        rows += 1
    return (time.perf_counter() - began) / rows
