"""Times the command line, whole process, beside warm-started Ipopt on the same cores."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import Manager, get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import pglib_case, table
from benchmarks.peer import Ipopt
from benchmarks.referee import Grid
from lumina_engine.cores import usable_cores
from lumina_engine.screening.options import Options
from lumina_engine.screening.run import Run
from lumina_engine.screening.study import open_study

APP = Path(sys.executable).with_name("lumina-app")
SOLVER_ALONE = "--model", "none"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
YEAR = {"loads": "case118_year"}

# Case: how many scenarios to screen, and how many of them Ipopt is timed on.
RANDOM = {
    "118_ieee": (800_000, 400),
    "500_goc": (160_000, 100),
    "1354_pegase": (8_000, 50),
    "2000_goc": (16_000, 24),
    "4661_sdet": (1_200, 8),
    "10000_goc": (1_000, 4),
}
# Case: a ramp of which a third is infeasible, and the size of Ipopt's sample.
STRESSED = {
    "118_ieee": ("0.8:1.53:100000", 90),
    "500_goc": ("0.8:1.38:20000", 30),
    "2000_goc": ("0.9:1.52:3000", 12),
}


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
    rows: int = 0
    infeasible: int = 0
    unresolved: int = 0


def timed(*arguments: object, **environment: str) -> Timed:
    command = [sys.executable, "-c", _STOPWATCH, APP, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | environment)
    return Timed(*map(float, printed.split()))


def screened(name: str, sweep: dict, *options: object, **environment: str) -> Timed:
    given = [part for key, value in sweep.items() for part in (f"--{key}", value)]
    with tempfile.TemporaryDirectory() as out:
        took = timed("screen", pglib_case(name), *given, *options, "--out", out, **environment)
        verdict = pl.concat(s.select("verdict").collect() for s in Run(out).spans("scenarios"))
    counts = ((verdict["verdict"] == word).sum() for word in ("infeasible", "unresolved"))
    return Timed(*took[:2], len(verdict), *counts)


def ipopt_seconds(name: str, sweep: dict, sample: int, outages: str | None = None) -> float:
    """For the whole study: one process per core, one solve a row, its models built beforehand."""
    cores = usable_cores()
    with Manager() as manager, ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        ready = manager.Barrier(cores)
        shares = [
            pool.submit(_ipopt_share, name, sweep, outages, sample, slice(k, None, cores), ready)
            for k in range(cores)
        ]
        return sum(share.result() for share in shares) / cores


def _ipopt_share(name, sweep, outages, sample, share, ready) -> float:
    study = open_study(pglib_case(name), **sweep, options=Options(outages=outages))
    # One row at random from each of `sample` equal stretches.
    places = (np.arange(sample) + np.random.default_rng(0).random(sample)) / sample
    rows, buses = (places * len(study)).astype(int)[share], study.case.buses
    loads = study.conditions(rows)

    @cache
    def prepared(slot: int) -> tuple[Ipopt, dict | None]:
        without = {}
        if slot:
            outage = study.contingencies[slot - 1]
            on = study.conditions(np.array([slot])).bus_on
            without = {"without_branches": outage.branches, "without_gens": outage.gens}
            without["without_buses"] = () if on is None else np.flatnonzero(~on[0])
        grid = Grid(pglib_case(name), **without)
        base = Ipopt(grid).solve(buses.pd, buses.qd)
        warm = bool(np.isfinite(base.objective))
        return Ipopt(grid, warm=warm), base.start if warm else None

    models = [prepared(row % study.width) for row in rows]
    ready.wait()
    began = time.perf_counter()
    for (model, start), pd, qd in zip(models, loads.pd, loads.qd, strict=True):
        model.solve(pd, qd, start)
    return (time.perf_counter() - began) * len(study) / sample


def _beside_ipopt(name: str, ours: Timed, theirs: float) -> dict:
    return {
        "Case": name,
        "Scenarios": ours.rows,
        "Infeasible": f"{100 * ours.infeasible / ours.rows:.0f} %",
        "Unresolved": ours.unresolved,
        "ms each": f"{1e3 * ours.seconds / ours.rows:.3g}",
        "Ipopt, ms each": f"{1e3 * theirs / ours.rows:,.1f}",
        "Times faster": round(theirs / ours.seconds),
    }


def throughput(names=RANDOM) -> str:
    rows = []
    for name in names:
        count, sample = RANDOM[name]
        job = name, {"random": count}, *SOLVER_ALONE
        bare, margin = screened(*job, "--margin", 0), screened(*job)
        alone = screened(*job, "--margin", 0, "--jobs", 1)
        rows.append(_beside_ipopt(name, bare, ipopt_seconds(*job[:2], sample)) | {
            "The margin adds": f"{100 * (margin.seconds / bare.seconds - 1):.0f} %",
            "All cores against one": f"{alone.seconds / bare.seconds:.2f}",
            "Memory, MB": round(margin.megabytes),
        })  # fmt: skip
    return table(rows)


def stressed() -> str:
    rows = []
    for name, (scale, sample) in STRESSED.items():
        ours = screened(name, {"scale": scale}, *SOLVER_ALONE, "--margin", 0)
        rows.append(_beside_ipopt(name, ours, ipopt_seconds(name, {"scale": scale}, sample)))
    return table(rows)


def year() -> str:
    intact = ipopt_seconds("118_ieee", YEAR, 400)
    jobs = [
        ("The sample year, all defaults", (), intact),
        ("The sample year, `--model none`", SOLVER_ALONE, intact),
        (
            "The sample year × N-1, `--model none`",
            (*SOLVER_ALONE, "--outages", "n-1"),
            ipopt_seconds("118_ieee", YEAR, 200, "n-1"),
        ),
    ]
    rows = []
    for job, options, theirs in jobs:
        ours = screened("118_ieee", YEAR, *options)
        rows.append(_whole(job, ours) | {
            "Ipopt, s": round(theirs), "Times faster": round(theirs / ours.seconds)
        })  # fmt: skip
    return table(rows)


def growth() -> str:
    jobs = {f"`--random {count}`": {"random": count} for count in (200_000, 2_000_000)}
    rows = [_whole(job, screened("118_ieee", sweep, *SOLVER_ALONE)) for job, sweep in jobs.items()]
    return table(rows)


def _whole(job: str, took: Timed) -> dict:
    return {
        "case118": job,
        "Rows": took.rows,
        "Unresolved": took.unresolved,
        "Seconds": f"{took.seconds:.1f}",
        "Memory, MB": round(took.megabytes),
    }


def avx2(names=("118_ieee", "2000_goc")) -> str:
    rows = []
    for name in names:
        screened(name, {"random": 16}, *SOLVER_ALONE, **AVX2)  # compiles
        job = name, {"random": RANDOM[name][0]}, *SOLVER_ALONE, "--margin", 0
        ratio = screened(*job, **AVX2).seconds / screened(*job).seconds
        rows.append({"Case": name, "Time on AVX2 against AVX-512": f"{ratio:.2f}"})
    return table(rows)


def commands() -> str:
    def median(run) -> float:
        return np.median([run().seconds for _ in range(3)])

    with tempfile.TemporaryDirectory() as empty:
        first = screened("118_ieee", YEAR, NUMBA_CACHE_DIR=empty).seconds
    seconds = {
        "`--help`": median(lambda: timed("--help")),
        "`inspect`, 2,000 buses": median(lambda: timed("inspect", "case2000")),
        "`screen`, the sample year, first run on a machine": first,
    }
    for name in ("118_ieee", "2000_goc", "10000_goc"):
        job = f"`screen`, one scenario of {name}"
        seconds[job] = median(lambda name=name: screened(name, {}))
    return table([{"Command": job, "Seconds": f"{s:.2f}"} for job, s in seconds.items()])
