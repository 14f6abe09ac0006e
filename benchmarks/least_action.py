"""Holds the least move against Ipopt's: `python -m benchmarks.least_action`.

Ipopt minimises half the sum of the units' changes from the same power flow, with the voltages free,
on the referee's reading of the case. It starts from that flow and from flat, and the lower counts.
"""

from pathlib import Path

import casadi as ca
import numpy as np

from benchmarks.common import pglib_case, table
from benchmarks.peer import OPTIONS, SOLVED, _constraints, _stacked
from benchmarks.referee import Grid
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options

CASES, SAMPLE = ("57_ieee", "118_ieee", "162_ieee_dtc", "500_goc"), 20
FLOOR_MW = 2.0  # a smaller move is compared as a share of this


def least_move(grid: Grid, pd, qd, va, vm, pg, qg) -> float:
    """In MW, from this power flow; NaN if Ipopt finds none. Give all rows, in MW and degrees."""
    buses, gens = len(grid.vmin), len(grid.pmin)
    angle, voltage = ca.SX.sym("va", buses), ca.SX.sym("vm", buses)
    up, down, q = (ca.SX.sym(name, gens) for name in ("up", "down", "qg"))
    p = ca.DM(pg[grid.gen_on] / grid.base) + up - down
    loads = (ca.DM(load[grid.bus_on] / grid.base) for load in (pd, qd))
    rows = [*_constraints(grid, angle, voltage, p, q, *loads), (grid.pmin, p, grid.pmax)]
    free = np.where(np.arange(buses) == grid.reference, 0, np.inf)
    unknowns = [(-free, angle, free), (grid.vmin, voltage, grid.vmax), (grid.qmin, q, grid.qmax)]
    (lbx, x, ubx), (lbg, g, ubg) = (
        _stacked([*unknowns, (0, up, 1e3), (0, down, 1e3)]),
        _stacked(rows),
    )
    problem = {"x": x, "f": grid.base * ca.sum1(up + down) / 2, "g": g}
    solver = ca.nlpsol("least_move", "ipopt", problem, {"print_time": False, "ipopt": OPTIONS})
    lead = np.radians(va[grid.bus_on] - va[grid.bus_on][grid.reference])
    at_flow = np.r_[lead, vm[grid.bus_on], qg[grid.gen_on] / grid.base, np.zeros(2 * gens)]
    found = []
    for start in (at_flow, np.r_[np.zeros(buses), np.ones(buses), np.zeros(3 * gens)]):
        answer = solver(x0=start, lbx=lbx, ubx=ubx, lbg=lbg, ubg=ubg)
        found += [float(answer["f"])] * (solver.stats()["return_status"] in SOLVED)
    return min(found, default=np.nan)


def compared(path: Path, sample: int) -> dict[str, np.ndarray]:
    """An even sample of the outages that some action cures, with the referee's check of ours."""
    study = open_study(path, options=Options(outages="n-1", rating="a", model="none"))
    batch_solver, rows = BatchSolver(study), np.arange(1, len(study))
    solved = batch_solver.solve(rows, batch_solver.baseline_for(rows), optimise=False)
    proof, loads, lines = solved.proof, solved.conditions, []
    cured = np.flatnonzero(proof.correction.solved & proof.before.solved)
    for row in cured[np.linspace(0, len(cured) - 1, min(sample, len(cured))).astype(int)]:
        outage, dead = study.contingencies[row], np.flatnonzero(~loads.bus_on[row])
        grid, load = Grid(path, outage.branches, outage.gens, dead), (loads.pd[row], loads.qd[row])
        before, after = (
            [part[row] for part in (point.va, point.vm, point.pg, point.qg)]
            for point in (proof.before.point, proof.corrected)
        )
        changed = np.abs(after[2] - before[2]).sum()
        ours, theirs = proof.moved_mw[row], least_move(grid, *load, *before)
        lines.append((ours, theirs, grid.violation(*load, *after), changed / load[0].sum()))
    return dict(zip(("ours", "theirs", "violation", "changed"), np.array(lines).T, strict=True))


def gaps_pct(found: dict[str, np.ndarray]) -> np.ndarray:
    """Of the rows that need MW moved."""
    ours, theirs = (found[side][found["ours"] > 0] for side in ("ours", "theirs"))
    return 100 * (ours - theirs) / np.maximum(theirs, FLOOR_MW)


def _line(name: str) -> dict:
    found = compared(pglib_case(name), SAMPLE)
    gaps, by_set_points = gaps_pct(found), found["ours"] == 0
    return {
        "Case": name,
        "Rows": len(found["ours"]),
        "Cured by set points": by_set_points.sum(),
        "Ipopt's largest move there": f"{found['theirs'][by_set_points].max(initial=0):.2f} MW",
        "Re-dispatched": len(gaps),
        "Within 1 %": (np.abs(gaps) <= 1).sum(),
        "Gap to Ipopt": f"{np.nanmin(gaps):+.2f} to {np.nanmax(gaps):+.2f} %" if len(gaps) else "",
        "Worst violation": f"{found['violation'].max():.0e}",
    }


if __name__ == "__main__":
    print(table([_line(name) for name in CASES]))
