"""Times the command line, whole process, beside warm-started Ipopt on the same cores."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Manager, get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import pglib_case, table
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from lumina_engine.cores import usable_cores
from lumina_engine.results.run import Run
from lumina_engine.study.definition import open_study

APP = Path(sys.executable).with_name("lumina-app")
SOLVER_ALONE = "--model", "none"
YEAR = {"loads": "case118_year"}

RANDOM = {"118_ieee": 200_000, "500_goc": 30_000, "2000_goc": 4_000}  # scenarios
# Case: a ramp of which a third is infeasible, and the size of Ipopt's sample.
STRESSED = {"118_ieee": ("0.8:1.53:50000", 30), "500_goc": ("0.8:1.38:10000", 12)}


# A small process of its own, since a child's peak memory starts from its parent's.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    verdict: pl.Series | None = None

    def share(self, verdict: str) -> float:
        return (self.verdict == verdict).mean()

    def unresolved(self) -> int:
        return (self.verdict == "unresolved").sum()


def timed(*arguments: object, **environment: str) -> Timed:
    command = [sys.executable, "-c", _STOPWATCH, APP, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | environment)
    return Timed(*map(float, printed.split()))


def screened(name: str, sweep: dict, *options: object, **environment: str) -> Timed:
    given = [part for key, value in sweep.items() for part in (f"--{key}", value)]
    with tempfile.TemporaryDirectory() as out:
        took = timed("screen", pglib_case(name), *given, *options, "--out", out, **environment)
        spans = [span.select("verdict").collect() for span in Run(out).spans("scenarios")]
    return took._replace(verdict=pl.concat(spans)["verdict"])


def ipopt_seconds(name: str, sweep: dict, ours: Timed, sample: int) -> float:
    """For the whole study: one process per core, one solve a row, its models built beforehand.

    Infeasible rows take it far longer, so they and the others are sampled apart.
    """
    cores, random, rows, weights = usable_cores(), np.random.default_rng(0), [], []
    infeasible = (ours.verdict == "infeasible").to_numpy()
    for stratum in map(np.flatnonzero, (~infeasible, infeasible)):
        count = min(max(round(sample * len(stratum) / len(infeasible)), cores), len(stratum))
        rows += sorted(random.choice(stratum, count, replace=False))
        weights += [len(stratum) / max(count, 1)] * count
    with Manager() as manager, ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        ready = manager.Barrier(cores)
        shares = [
            pool.submit(_ipopt_times, name, sweep, np.array(rows[k::cores]), ready)
            for k in range(cores)
        ]
        return sum(np.dot(s.result(), weights[k::cores]) for k, s in enumerate(shares)) / cores


def _ipopt_times(name: str, sweep: dict, rows: np.ndarray, ready) -> np.ndarray:
    study, grid = open_study(pglib_case(name), **sweep), Grid(pglib_case(name))
    loads, buses, model = study.conditions(rows), study.case.buses, Ipopt(grid, warm=True)
    start = Ipopt(grid).solve(buses.pd, buses.qd).start
    ready.wait()
    clock = [time.perf_counter()]
    for pd, qd in zip(loads.pd, loads.qd, strict=True):
        model.solve(pd, qd, start)
        clock.append(time.perf_counter())
    return np.diff(clock)


def _beside_ipopt(name: str, ours: Timed, theirs: float) -> dict:
    return {
        "Case": name,
        "Scenarios": len(ours.verdict),
        "Infeasible": f"{100 * ours.share('infeasible'):.0f} %",
        "Unresolved": ours.unresolved(),
        "ms each": f"{1e3 * ours.seconds / len(ours.verdict):.3g}",
        "Ipopt, ms each": f"{1e3 * theirs / len(ours.verdict):,.1f}",
        "Times faster": round(theirs / ours.seconds),
    }


def defaults() -> str:
    rows = []
    for name, count in RANDOM.items():
        job = name, {"random": count}, *SOLVER_ALONE
        bare, margin = screened(*job, "--margin", 0), screened(*job)
        rows.append({
            "Case": name,
            "Scenarios": count,
            "`--margin 0`, s": f"{bare.seconds:.1f}",
            "Default margin, s": f"{margin.seconds:.1f}",
            "Memory, MB": round(margin.megabytes),
        })  # fmt: skip
    return table(rows)


def stressed() -> str:
    rows = []
    for name, (scale, sample) in STRESSED.items():
        ours = screened(name, {"scale": scale}, *SOLVER_ALONE, "--margin", 0)
        theirs = ipopt_seconds(name, {"scale": scale}, ours, sample)
        rows.append(_beside_ipopt(name, ours, theirs))
    return table(rows)
