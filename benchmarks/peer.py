"""The peer: Ipopt with MUMPS through CasADi, on the referee's reading of a case."""

from typing import NamedTuple

import casadi as ca
import numpy as np

from benchmarks.referee import Grid

SOLVED = "Solve_Succeeded", "Solved_To_Acceptable_Level"
OPTIONS = {"print_level": 0, "sb": "yes", "tol": 1e-6, "max_iter": 200}
WARM_OPTIONS = {
    "warm_start_init_point": "yes",
    "mu_strategy": "adaptive",
    "warm_start_bound_push": 1e-4,
    "warm_start_mult_bound_push": 1e-4,
}


class Answer(NamedTuple):
    objective: float  # NaN where Ipopt found no solution
    start: dict


class Ipopt:
    """One model per grid, with the loads as parameters.

    With `relief`, loads may be shed and units may fall below their minimum, and the MW of both
    take the place of the cost.
    """

    def __init__(self, grid: Grid, warm: bool = False, relief: bool = False, **options):
        self.grid, buses, gens = grid, len(grid.vmin), len(grid.pmin)
        va, vm, pd, qd = (ca.SX.sym(name, buses) for name in ("va", "vm", "pd", "qd"))
        pg, qg = ca.SX.sym("pg", gens), ca.SX.sym("qg", gens)
        free = np.where(np.arange(buses) == grid.reference, 0, np.inf)
        unknowns = [(-free, va, free), (grid.vmin, vm, grid.vmax)]
        unknowns += [(grid.pmin, pg, grid.pmax), (grid.qmin, qg, grid.qmax)]
        if relief:
            shed, spill = ca.SX.sym("shed", buses), ca.SX.sym("spill", gens)
            unknowns += [(0, shed, 1), (0, spill, np.maximum(grid.pmin, 0))]
            objective = grid.base * (ca.dot(shed, ca.fabs(pd)) + ca.sum1(spill))
            kept = 1 - shed * (pd != 0)
            rows = _constraints(grid, va, vm, pg - spill, qg, kept * pd, kept * qd)
        else:
            mw = grid.base * pg
            objective = sum(ca.polyval(ca.DM(cost), mw[i]) for i, cost in enumerate(grid.cost))
            rows = _constraints(grid, va, vm, pg, qg, pd, qd)

        (lbx, x, ubx), (lbg, g, ubg) = _stacked(unknowns), _stacked(rows)
        self.bounds = {"lbx": lbx, "ubx": ubx, "lbg": lbg, "ubg": ubg}
        self.flat = {"x0": np.r_[np.zeros(buses), np.ones(buses), np.zeros(len(lbx) - 2 * buses)]}
        problem = {"x": x, "p": ca.vertcat(pd, qd), "f": objective, "g": g}
        options = OPTIONS | (WARM_OPTIONS if warm else {}) | options
        if buses <= 2000:  # which it solves in a second or two, but can take minutes to give up on
            options["max_cpu_time"] = 10.0
        self.solver = ca.nlpsol("acopf", "ipopt", problem, {"print_time": False, "ipopt": options})

    def start_at(self, va, vm, pg, qg) -> dict:
        """Give all rows, in degrees and MW."""
        grid = self.grid
        angle, output = np.radians(va[grid.bus_on]), np.r_[pg[grid.gen_on], qg[grid.gen_on]]
        return {"x0": np.r_[angle - angle[grid.reference], vm[grid.bus_on], output / grid.base]}

    def random_start(self, random: np.random.Generator) -> dict:
        """Zero angles, and each voltage and output anywhere within its limits."""
        buses, low, high = len(self.grid.vmin), self.bounds["lbx"], self.bounds["ubx"]
        return {"x0": np.r_[np.zeros(buses), random.uniform(low[buses:], high[buses:])]}

    def solve(self, pd, qd, start: dict | None = None, pmax=None) -> Answer:
        """For a load in MW and MVAr at every row of the bus table, and each unit's available MW."""
        grid, bounds = self.grid, {name: values.copy() for name, values in self.bounds.items()}
        loads = np.r_[pd[grid.bus_on], qd[grid.bus_on]] / grid.base
        if pmax is not None:
            pg = 2 * len(grid.vmin) + np.arange(len(grid.pmin))
            bounds["ubx"][pg] = pmax[grid.gen_on] / grid.base
            bounds["lbx"][pg] = np.minimum(grid.pmin, bounds["ubx"][pg])
        found = self.solver(p=loads, **(start or self.flat), **bounds)
        solved = self.solver.stats()["return_status"] in SOLVED
        start = {f"{name}0": found[name].full() for name in ("x", "lam_x", "lam_g")}
        return Answer(float(found["f"]) if solved else np.nan, start)


def _constraints(grid: Grid, va, vm, pg, qg, pd, qd) -> list[tuple]:
    f, t = grid.f.tolist(), grid.t.tolist()
    lead = va[f] - va[t]
    cos, sin = vm[f] * vm[t] * ca.cos(lead), vm[f] * vm[t] * ca.sin(lead)

    def flow(v, own, mutual, sin):
        g, b = ca.DM(mutual.real), ca.DM(mutual.imag)
        p = ca.DM(own.real) * v**2 + g * cos + b * sin
        return p, g * sin - b * cos - ca.DM(own.imag) * v**2

    def by_bus(bus, values):
        count = len(bus)
        picks = ca.DM.triplet(list(bus), list(range(count)), ca.DM.ones(count), vm.numel(), count)
        return ca.mtimes(picks, values)

    (pf, qf), (pt, qt) = flow(vm[f], grid.yff, grid.yft, sin), flow(vm[t], grid.ytt, grid.ytf, -sin)
    at, rated = grid.gen_bus.tolist(), np.flatnonzero(np.isfinite(grid.rating)).tolist()
    pd, qd = pd + ca.DM(grid.shunt.real) * vm**2, qd + ca.DM(grid.shunt.imag) * vm**2
    return [
        (0, by_bus(f, pf) + by_bus(t, pt) + pd - by_bus(at, pg), 0),
        (0, by_bus(f, qf) + by_bus(t, qt) + qd - by_bus(at, qg), 0),
        (-np.inf, (pf**2 + qf**2)[rated], grid.rating[rated] ** 2),
        (-np.inf, (pt**2 + qt**2)[rated], grid.rating[rated] ** 2),
        (grid.angmin, lead, grid.angmax),
    ]


def _stacked(ranges: list[tuple]) -> tuple:
    low, high = (
        np.concatenate([np.broadcast_to(row[side], row[1].numel()) for row in ranges])
        for side in (0, 2)
    )
    return low, ca.vertcat(*(row[1] for row in ranges)), high
