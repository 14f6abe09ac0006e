"""Does each case file give back the power flow stored in it?

    python benchmarks/case_files.py FILE...

A pandapower network is compared with `runpp` instead. A file counts as solved if its stored
voltages balance every bus to within `SOLVED_MVA`, by the network as it was read.
"""

import sys
import time
from pathlib import Path

import numpy as np

from lumina_engine.errors import InputError
from lumina_engine.io import read_case
from lumina_engine.network.physics import mismatch
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.power_flow import PowerFlow

SOLVED_MVA = 2.0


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
        settings, expected, state = FlowSettings("single", False), runpp_voltages(path), "runpp"
    else:
        unbalanced = np.abs(mismatch(case, loads, Point.stated(case))).max()
        state = "solved" if unbalanced < SOLVED_MVA else "unsolved"
        settings, expected = FlowSettings(), case.buses.vm
    found = PowerFlow(Circuit(case), settings).solve(loads).point.vm[0]
    real = np.flatnonzero(case.bus_on & ~case.is_star)
    error = np.abs(found[real] - expected[real]).max()
    return f"{len(real)},{len(case.windings) // 3},{seconds:.2f},{state},{error:.1e}"


if __name__ == "__main__":
    print("file,buses,three_winding,read_s,compared_with,largest_difference_pu")
    for path in map(Path, sys.argv[1:]):
        try:
            print(f"{path.name},{compare(path)}")
        except InputError as error:
            print(f"{path.name},,,,refused,{error.problem.splitlines()[0]!r}")
