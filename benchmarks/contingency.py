"""Times contingency analysis, whole process with results stored, beside lightsim2grid.

    pip install lightsim2grid
    python -m benchmarks.contingency [CASE...]

Both have one core. Each hour scales the case's loads and scheduled MW together. lightsim2grid is
timed on its solving alone (Newton with KLU, and the flows), for an even sample of the branches at
the middle load level. It skips those that split the grid, which are not counted.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import table
from benchmarks.runpf import MATPOWER
from benchmarks.speed import timed
from lumina_engine.io.cases.reader import read_case
from lumina_engine.results.run import Run

HOURS = {
    "case118": 8760,
    "case_ACTIVSg500": 336,
    "case_ACTIVSg2000": 24,
    "case9241pegase": 2,
    "case_ACTIVSg10k": 2,
    # Not looked at while the solver was tuned.
    "case1354pegase": 48,
    "case2869pegase": 12,
    "case3120sp": 12,
    "case6470rte": 4,
}
LOWEST, HIGHEST, PEER_SAMPLE = 0.95, 1.0, 300
PLAIN = "--outages", "n-1", "--no-redispatch", "--slack", "single"


def write_schedule(path: Path, name: str, hours: int) -> None:
    gens = read_case(MATPOWER / "data" / f"{name}.m").gens
    level = np.linspace(LOWEST, HIGHEST, hours)
    columns = {f"pg_{unit + 1}": mw * level for unit, mw in enumerate(gens.pg) if gens.status[unit]}
    pl.DataFrame({"scale": level} | columns).write_parquet(path)


def screened(name: str, hours: int, *options: str) -> tuple[float, float, int]:
    """Seconds for each row, the peak memory in MB, and the rows left unresolved."""
    with tempfile.TemporaryDirectory() as folder:
        loads, out = Path(folder) / "schedule.parquet", Path(folder) / "run"
        write_schedule(loads, name, hours)
        case = MATPOWER / "data" / f"{name}.m"
        took = timed("screen", case, "--loads", loads, *PLAIN, *options, "--out", out)
        spans = [span.select("verdict").collect() for span in Run(out).spans("scenarios")]
    verdict = pl.concat(spans)["verdict"]
    return took.seconds / len(verdict), took.megabytes, int((verdict == "unresolved").sum())


def peer_seconds(name: str) -> float:
    from lightsim2grid.algorithm import AlgorithmType
    from lightsim2grid.contingencyAnalysis import ContingencyAnalysisCPP
    from lightsim2grid.network import init_from_matpower
    from matpowercaseframes import CaseFrames

    case, level = CaseFrames(str(MATPOWER / "data" / f"{name}.m")), (LOWEST + HIGHEST) / 2
    case.bus[["PD", "QD"]] *= level
    case.gen["PG"] *= level
    tables = {name: getattr(case, name).to_numpy(float) for name in ("bus", "gen", "branch")}
    grid = init_from_matpower(tables | {"baseMVA": case.baseMVA})
    stored = (case.bus.VM * np.exp(1j * np.radians(case.bus.VA))).to_numpy()
    intact = grid.ac_pf(np.r_[stored, np.ones(grid.total_bus() - len(stored))], 30, 1e-6)
    study = ContingencyAnalysisCPP(grid)
    study.change_algorithm(AlgorithmType.NRSing_KLU)
    study.add_multiple_n1(list(range(0, len(case.branch), -(-len(case.branch) // PEER_SAMPLE))))
    study.nb_thread, times = 1, []
    for _ in range(3 if len(stored) < 3000 else 1):
        began = time.perf_counter()
        study.compute(intact, 30, 1e-4)  # in MVA: 1e-6 p.u., as ours
        study.compute_flows()
        times.append(time.perf_counter() - began)
    return min(times) / (study.nb_solved() or np.nan)


def speed(names: list[str]) -> str:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    lines = []
    for name in names or HOURS:
        peer = peer_seconds(name)
        plain, megabytes, unresolved = screened(name, HOURS[name], "--no-q-limits")
        limited, _, more = screened(name, HOURS[name])
        lines.append(
            {
                "case": name,
                "hours": HOURS[name],
                "lightsim2grid, ms": f"{1e3 * peer:.3g}",
                "lumina-app, ms": f"{1e3 * plain:.3g}",
                "times faster": f"{peer / plain:.1f}",
                "with reactive limits, ms": f"{1e3 * limited:.3g}",
                "memory, MB": f"{megabytes:.0f}",
                "unresolved": unresolved + more,
            }
        )
        print(lines[-1], file=sys.stderr, flush=True)
    return table(lines)


if __name__ == "__main__":
    print(speed(sys.argv[1:]))
