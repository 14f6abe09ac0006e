"""Checks the units of each reference bus, which take whatever the others leave."""

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, stack
from lumina_engine.network.physics import output_limits
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.states import Scenarios
from lumina_engine.solver.limits import NO_LIMITS
from lumina_engine.solver.results import Family, Limits


class ReferenceUnits:
    """A bus's units are taken together, and its first generator is given their excess.

    Arrays are [scenario, island].
    """

    def __init__(self, model: FlowModel, scenarios: Scenarios) -> None:
        network, units, states = model.network, scenarios.units, scenarios.states
        self.base, gens = model.circuit.base, network.gens
        self.allowed = model.settings.unit_tolerance * self.base
        self.bus = np.full(shape := states.part("slack").shape, -1)
        rows, island, bus = model.slack_buses(states)
        self.bus[rows, island] = bus

        at, unit = np.nonzero(units.regulates[rows] & (model.unit_bus == bus[:, None]))
        cell, is_gen = (rows[at], island[at]), unit < len(gens)
        self.unit = np.full(shape, -1)
        leads = is_gen & (np.diff(at, prepend=-1) > 0)
        self.unit[cell[0][leads], cell[1][leads]] = unit[leads]

        def total(values: Floats) -> Floats:
            flat = np.ravel_multi_index(cell, shape)
            return np.bincount(flat, values, self.bus.size).reshape(shape).astype(float)

        own, gen = np.arange(len(states))[:, None], np.where(is_gen, unit, 0)
        mw = [
            np.broadcast_to(p, (len(states), len(gens)))
            for p in output_limits(network, scenarios.conditions)
        ]
        spare = [np.where(is_gen, p[cell[0], gen] - units.pg[cell[0], unit], 0) for p in mw]
        # For each family: how far the bus can go down and up, and its first generator's limits.
        self.ranges = {Family.GEN_P: (*map(total, spare), *(p[own, self.unit] for p in mw))}
        if model.settings.q_limits:
            mvar = (total(q[cell[0], unit]) for q in (units.qmin, units.qmax))
            self.ranges[Family.GEN_Q] = (*mvar, gens.qmin[self.unit], gens.qmax[self.unit])

    def violations(self, added: Floats, scenario: Ints, solved: Bools) -> Limits:
        """`added` is [row, island, 2]: the P and Q that each reference bus adds, per unit."""
        counts, tables = (self.bus >= 0)[scenario] & solved[:, None], [NO_LIMITS]
        for k, (family, (down, up, low, high)) in enumerate(self.ranges.items()):
            amount = added[..., k] * self.base
            excess = amount - np.clip(amount, down[scenario], up[scenario])
            row, island = np.nonzero(counts & (np.abs(excess) > self.allowed))
            cell, excess = (scenario[row], island), excess[row, island]
            # With no generator there, the bus's balance breaks.
            is_bare, balance = self.unit[cell] < 0, (Family.P_BALANCE, Family.Q_BALANCE)[k]
            limit = np.where(is_bare, 0.0, np.where(excess > 0, high[cell], low[cell]))
            element = np.where(is_bare, self.bus[cell], self.unit[cell])
            families, prices = np.where(is_bare, balance, family), np.full(len(row), np.nan)
            tables.append(Limits(row, families, element, excess > 0, limit + excess, limit, prices))
        return stack(tables)

    def room_down(self, added: Floats, scenario: Ints) -> Floats:
        """[row, 2]: the least MW and MVAr by which the units of any island can still fall."""
        room = np.full((len(scenario), 2), np.inf)
        for k, (down, *_) in enumerate(self.ranges.values()):
            least = np.where(self.bus >= 0, down, -np.inf)[scenario]
            room[:, k] = np.fmin.reduce(added[..., k] * self.base - least, axis=1)
        return room
