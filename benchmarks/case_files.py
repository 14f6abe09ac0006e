"""Does each case file give back the power flow stored in it?

    python -m benchmarks.case_files FILE_OR_FOLDER...
    python -m benchmarks.case_files --twins FILE MATPOWER_FILE

A pandapower network is compared with `runpp` instead. A file counts as solved if its stored
voltages balance every bus to 1 % of the load, but to no less than 2 MVA and no more than 20.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import table
from lumina_engine.errors import InputError
from lumina_engine.io import read_case
from lumina_engine.network.physics import admittances, mismatch
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.power_flow import PowerFlow

FORMATS = {".raw": "PSS/E", ".rawx": "PSS/E", ".json": "pandapower"}
FORMATS |= {".aux": "PowerWorld", ".epc": "PSLF"}
GIVEN_BACK = 1e-3  # p.u.


def is_solved(case):
    lack = mismatch(case, Conditions.of(case), Point.stated(case))[0]
    lines = case.dc_lines  # a file does not store the MVAr of a converter that holds its voltage
    lack.imag[lines.from_bus[lines.qminf < lines.qmaxf]] = 0
    lack.imag[lines.to_bus[lines.qmint < lines.qmaxt]] = 0
    return np.abs(lack).max() < np.clip(0.01 * case.buses.pd.sum(), 2, 20)


def compare_twins(*paths):
    """Branches are matched by their buses, with parallel ones summed."""
    twins = [defaultdict(complex), defaultdict(complex)]
    for entries, case in zip(twins, map(read_case, paths), strict=True):
        ends = case.buses.number[[case.branches.from_bus, case.branches.to_bus]]
        for y, (one, other) in zip(
            admittances(case), ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True
        ):
            for row in np.flatnonzero(case.branch_on):
                entries[ends[one, row], ends[1 - one, row], one == other] += y[row]
    shared = twins[0].keys() & twins[1].keys()
    worst = max(abs(twins[0][key] / twins[1][key] - 1) for key in shared)
    apart = len(twins[0].keys() ^ twins[1].keys()) // 4
    print(f"admittances differ by {worst:.1e} of their size; {apart} branches in only one file")


def runpp_voltages(path):
    import pandapower

    net = pandapower.from_json(path)
    pandapower.runpp(net, numba=False, max_iteration=30)
    return net.res_bus.vm_pu.to_numpy()


def compare(path):
    started = time.perf_counter()
    case = read_case(path)
    seconds, loads = time.perf_counter() - started, Conditions.of(case)
    if path.suffix == ".json":
        settings, expected, solved = FlowSettings("single", False), runpp_voltages(path), True
    else:
        settings, expected, solved = FlowSettings(), case.buses.vm, is_solved(case)
    real, error = np.flatnonzero(case.bus_on & ~case.is_star), np.nan
    if solved:
        found = PowerFlow(Circuit(case), settings).solve(loads).point.vm[0]
        error = np.abs(found[real] - expected[real]).max()
    return Outcome(len(real), len(case.windings) // 3, round(seconds, 2), solved, error)


class Outcome(NamedTuple):
    buses: int
    three_winding: int
    read_seconds: float
    solved: bool
    largest_difference_pu: float


def distinct_files(places):
    """Projects copy one another's test cases, so each content counts once."""
    paths = (path for place in map(Path, places) for path in (place, *sorted(place.rglob("*"))))
    cases = (path for path in paths if path.suffix.lower() in FORMATS)
    return {hash(b"".join(path.read_bytes().split())): path for path in cases}.values()


def totals(name, outcomes):
    read = list(filter(None, outcomes))
    given_back = [one for one in read if one.largest_difference_pu < GIVEN_BACK]
    worst = max((one.largest_difference_pu for one in given_back), default=np.nan)
    return {
        "Format": name,
        "Files": len(outcomes),
        "Read": len(read),
        "Solved": sum(one.solved for one in read),
        "Given back": len(given_back),
        "Of those, with a three-winding transformer": sum(
            bool(o.three_winding) for o in given_back
        ),
        "Largest difference, p.u.": f"{worst:.0e}",
    }


def main(places):
    print("file", *Outcome._fields, sep=",")
    by_format = defaultdict(list)
    for path in distinct_files(places):
        try:
            print(path.name, *(outcome := compare(path)), sep=",", flush=True)
        except InputError as error:
            outcome = None
            print(f"{path.name},refused,{error.problem.splitlines()[0]!r}")
        by_format[FORMATS[path.suffix.lower()]].append(outcome)
    print("\n" + table([totals(name, outcomes) for name, outcomes in by_format.items()]))


if __name__ == "__main__" and sys.argv[1] == "--twins":
    compare_twins(*sys.argv[2:])
elif __name__ == "__main__":
    main(sys.argv[1:])
