"""Speed on twenty PGLib grids drawn by a seed: one core, from a wide CSV to the stored run."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy import published_costs
from benchmarks.common import pglib_case, varied
from lumina_engine.io.cases.reader import read_case

SEED, GRIDS, MOST_BUSES = 2, 20, 10_000
IPOPT_SECONDS = 2.0  # for each grid's sample, which has at least two rows


def drawn() -> list[str]:
    buses = {name: size for name, size, _ in published_costs() if "__" not in name}
    names = [name for name, size in buses.items() if size <= MOST_BUSES]
    return sorted(np.random.default_rng(SEED).choice(names, GRIDS, replace=False), key=buses.get)


def write_sweep(name: str, path: Path):
    """Each load is at 90 ± 9 % of the case's. A large grid gets fewer rows."""
    case = read_case(pglib_case(name))
    rows = int(np.clip(round(4e7 / len(case.buses) ** 1.25, -2), 1_000, 500_000))
    loads, loaded = varied(case, np.full(rows, 0.9), spread=0.1), case.buses.pd != 0
    names = [f"pd_{number}" for number in case.buses.number[loaded]]
    pl.DataFrame(loads.pd[:, loaded], names, orient="row").write_csv(path, float_precision=4)
    return case, loads
