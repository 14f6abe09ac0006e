"""MATPOWER's AC-OPF constraints in plain NumPy, sharing no code with the product.

It reads literal case files with polynomial costs, which covers PGLib-OPF.
"""

from pathlib import Path

import numpy as np
from matpowercaseframes import CaseFrames


class Grid:
    """What is in service once the rows in `without_*` (0-based) are taken out; per unit."""

    def __init__(self, path: Path, without_branches=(), without_gens=(), without_buses=()):
        frames = CaseFrames(str(path))
        bus, gen, branch, cost = (
            table.to_numpy(float, copy=True)
            for table in (frames.bus, frames.gen, frames.branch, frames.gencost)
        )
        branch[list(without_branches), 10] = gen[list(without_gens), 7] = 0
        bus[list(without_buses), 1] = 4
        self.base, self.bus_on = float(frames.baseMVA), bus[:, 1] != 4
        bus = bus[self.bus_on]
        self.gen_on = (gen[:, 7] > 0) & np.isin(gen[:, 0], bus[:, 0])
        gen = gen[self.gen_on]
        branch = branch[(branch[:, 10] > 0) & np.isin(branch[:, :2], bus[:, 0]).all(axis=1)]

        place = {number: i for i, number in enumerate(bus[:, 0])}
        self.f, self.t, self.gen_bus = (
            np.array([place[number] for number in column])
            for column in (branch[:, 0], branch[:, 1], gen[:, 0])
        )
        self.shunt = (bus[:, 4] - 1j * bus[:, 5]) / self.base
        self.vmax, self.vmin = bus[:, 11], bus[:, 12]
        self.reference = int(np.argmax(bus[:, 1]))
        self.qmax, self.qmin, self.pmax, self.pmin = gen[:, [3, 4, 8, 9]].T / self.base
        self.cost = [row[4 : 4 + int(row[3])] for row in cost[self.gen_on]]

        series = 1 / (branch[:, 2] + 1j * branch[:, 3])
        ratio = np.where(branch[:, 8] == 0, 1, branch[:, 8])
        tap = ratio * np.exp(1j * np.radians(branch[:, 9]))
        self.ytt = series + 0.5j * branch[:, 4]
        self.yff, self.yft, self.ytf = self.ytt / ratio**2, -series / tap.conj(), -series / tap
        self.rating = np.where(branch[:, 5] == 0, np.inf, branch[:, 5] / self.base)
        self.angmin, self.angmax = np.radians(branch[:, 11:13].T)

    def violation(self, pd, qd, va, vm, pg, qg) -> float:
        """The worst of any constraint, in per unit or radians. Give all rows, in MW and degrees."""
        load, va, vm = (pd + 1j * qd)[self.bus_on], np.radians(va[self.bus_on]), vm[self.bus_on]
        output, v = (pg + 1j * qg)[self.gen_on] / self.base, vm * np.exp(1j * va)
        s_from = v[self.f] * np.conj(self.yff * v[self.f] + self.yft * v[self.t])
        s_to = v[self.t] * np.conj(self.ytf * v[self.f] + self.ytt * v[self.t])
        mismatch = load / self.base + vm**2 * self.shunt
        for bus, power in ((self.f, s_from), (self.t, s_to), (self.gen_bus, -output)):
            np.add.at(mismatch, bus, power)
        ranges = [
            (0, mismatch.real, 0),
            (0, mismatch.imag, 0),
            (self.vmin, vm, self.vmax),
            (self.pmin, output.real, self.pmax),
            (self.qmin, output.imag, self.qmax),
            (0, np.maximum(abs(s_from), abs(s_to)), self.rating),
            (self.angmin, va[self.f] - va[self.t], self.angmax),
        ]
        return float(np.max([np.max(np.maximum(low - x, x - high)) for low, x, high in ranges]))
