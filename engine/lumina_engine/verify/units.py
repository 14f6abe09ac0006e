"""Everything that can be dispatched, as plain generators tied by linear constraints.

pandapower has no exact counterpart of a DC line, a dispatchable load or a capability curve, nor
of relief or headroom. Each is a few units and constraints here. Outputs are P + jQ, in MW and MVAr.
"""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Complexes
from lumina_engine.network.labels import bus_label, dc_line_label, gen_label
from lumina_engine.network.model import Cost, Network, Piecewise, Polynomial
from lumina_engine.network.state import Point

FREE = Polynomial((0.0,))
MVAR_WEIGHT = 100.0  # in MW of relief: reactive relief is the last resort
# $/MWh of relief. High, so that the optimiser's own tolerance leaves no relief worth noticing.
RELIEF_PRICE = 1e3
HEADROOM_WORTH = 1e4  # $/h for one percent

Span = tuple[float, float]


class Unit(NamedTuple):
    name: str
    bus: int
    p: Span
    q: Span
    p_cost: Cost = FREE
    q_cost: Cost = FREE
    regulates: bool = False


class Constraint(NamedTuple):
    """The sum of a P + b Q over some units, each given as {place: a + jb}, stays in its span."""

    name: str
    terms: dict[int, complex]
    span: Span = (0.0, 0.0)

    def value(self, output: Complexes) -> float:
        return float(sum((output[i] * weight.conjugate()).real for i, weight in self.terms.items()))


@dataclass
class UnitSet:
    units: list[Unit] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)

    def add(self, unit: Unit, q_per_p: float = 0.0) -> int:
        """Gives the unit's place. With `q_per_p` it keeps that power factor."""
        self.units.append(unit)
        if q_per_p:
            terms = {len(self.units) - 1: complex(-q_per_p, 1)}
            self.constraints.append(Constraint(f"the power factor of {unit.name}", terms))
        return len(self.units) - 1

    def without_costs(self) -> "UnitSet":
        return UnitSet(
            [u._replace(p_cost=FREE, q_cost=FREE) for u in self.units], self.constraints.copy()
        )


def units_of(case: Network) -> UnitSet:
    """The generators in service, then the two ends of each DC line in service."""
    unit_set = UnitSet()
    for gen in np.flatnonzero(case.gen_on).tolist():
        _add_generator(unit_set, case, gen)
    for line in np.flatnonzero(case.dc_line_on).tolist():
        _add_dc_line(unit_set, case, line)
    return unit_set


def output_at(case: Network, point: Point) -> Complexes:
    """What the units of `units_of` give at a one-row point."""
    dc, taken = case.dc_lines, point.dc_pf[0]
    delivered = taken - dc.loss0 - dc.loss1 * taken
    ends = np.c_[-taken + 1j * point.dc_qf[0], delivered + 1j * point.dc_qt[0]]
    return np.r_[(point.pg[0] + 1j * point.qg[0])[case.gen_on], ends[case.dc_line_on].ravel()]


def phasors(point: Point) -> Complexes:
    """The complex voltages of a one-row point."""
    return np.asarray(point.vm[0] * np.exp(1j * np.radians(point.va[0])))


def with_moves(case: Network, before: Point) -> UnitSet:
    """A unit set whose only cost is the MW moved from `before`, at `RELIEF_PRICE`.

    Half of each generator's change counts, and all of a DC line's.
    """
    unit_set = units_of(case).without_costs()
    weights = np.r_[np.full(case.gen_on.sum(), 0.5), np.tile([1.0, 0.0], case.dc_line_on.sum())]
    for place, (mw, weight) in enumerate(zip(output_at(case, before).real, weights, strict=True)):
        if weight:
            cost = Piecewise(
                (mw - 1, mw, mw + 1), (weight * RELIEF_PRICE, 0, weight * RELIEF_PRICE)
            )
            unit_set.units[place] = unit_set.units[place]._replace(p_cost=cost)
    return unit_set


def with_relief(case: Network, most_mvar: float) -> UnitSet:
    """A unit set whose only cost is its relief, at `RELIEF_PRICE`, with this MVAr to a bus."""
    unit_set, buses = units_of(case).without_costs(), case.buses
    up, down = (Polynomial((0.0, sign * RELIEF_PRICE)) for sign in (1, -1))
    for bus in np.flatnonzero(case.bus_on & (buses.pd != 0)).tolist():
        pd, qd = buses.pd[bus], buses.qd[bus]
        shed = Unit(bus_label(case, bus), bus, _to(pd), _loose(qd), up if pd > 0 else down)
        unit_set.add(shed, qd / pd)
    for unit in unit_set.units[: case.gen_on.sum()]:
        if unit.p[0] > 0:
            unit_set.add(Unit(unit.name, unit.bus, _to(-unit.p[0]), _to(0), down))
    for bus in np.flatnonzero(case.bus_on & (most_mvar > 0)).tolist():
        for sign in (1, -1):
            cost = Polynomial((0.0, sign * RELIEF_PRICE * MVAR_WEIGHT))
            span = _to(sign * most_mvar)
            unit_set.add(Unit(bus_label(case, bus), bus, _to(0), span, q_cost=cost))
    return unit_set


def with_growth(case: Network, ceiling_pct: float) -> UnitSet:
    """A unit set that earns `HEADROOM_WORTH` for each percent by which all loads rise together."""
    unit_set, buses = units_of(case).without_costs(), case.buses
    draw = -(buses.pd + 1j * buses.qd) * case.bus_on / 100  # what one percent injects
    leader = int(np.abs(draw.real).argmax())
    pace = draw[leader].real
    cost = Polynomial((0.0, -HEADROOM_WORTH / pace))
    span = min(-pace, pace * ceiling_pct), max(-pace, pace * ceiling_pct)
    lead = unit_set.add(Unit("the load growth", leader, span, _to(0), cost))
    draw[leader] -= pace
    for bus in np.flatnonzero(draw).tolist():
        p, q, name = draw[bus].real, draw[bus].imag, bus_label(case, bus)
        place = unit_set.add(Unit(name, bus, _loose(p * ceiling_pct), _loose(q * ceiling_pct)))
        for axis, share in ((1 + 0j, p), (1j, q)):
            if share:
                unit_set.constraints.append(
                    Constraint(f"the growth at {name}", {place: axis, lead: -share / pace})
                )
    return unit_set


def _add_generator(unit_set: UnitSet, case: Network, gen: int) -> None:
    gens, name = case.gens, gen_label(case, gen)
    p, q = (gens.pmin[gen], gens.pmax[gen]), (gens.qmin[gen], gens.qmax[gen])
    costs = (table[gen] if table else FREE for table in (gens.p_cost, gens.q_cost))
    is_load = p[0] < 0 and p[1] == 0
    unit = Unit(name, int(gens.bus[gen]), p, q, next(costs), next(costs), not is_load)
    place = unit_set.add(unit, sum(q) / p[0] if is_load else 0.0)
    p1, p2 = gens.pc1[gen], gens.pc2[gen]
    if p1 != p2:
        for sign, q1, q2 in ((1, gens.qc1max, gens.qc2max), (-1, gens.qc1min, gens.qc2min)):
            slope = (q2[gen] - q1[gen]) / (p2 - p1)
            span = -inf, sign * (q1[gen] - slope * p1)
            terms = {place: sign * complex(-slope, 1)}
            unit_set.constraints.append(Constraint(f"the capability curve of {name}", terms, span))


def _add_dc_line(unit_set: UnitSet, case: Network, line: int) -> None:
    """As in MATPOWER, a negative limit bounds what is delivered, and any other what is taken."""
    dc, name = case.dc_lines, dc_line_label(case, line)
    least, most = dc.pmin[line], dc.pmax[line]
    sent = (-most if most >= 0 else -inf, -least if least >= 0 else inf)
    delivered = (least if least < 0 else -inf, most if most < 0 else inf)
    cost = _mirrored(dc.cost[line]) if dc.cost else FREE
    start = unit_set.add(
        Unit(name, dc.from_bus[line], sent, (dc.qminf[line], dc.qmaxf[line]), cost)
    )
    end = unit_set.add(Unit(name, dc.to_bus[line], delivered, (dc.qmint[line], dc.qmaxt[line])))
    loss = -dc.loss0[line]
    unit_set.constraints.append(
        Constraint(f"the loss of {name}", {start: 1 - dc.loss1[line], end: 1}, (loss, loss))
    )


def _mirrored(cost: Cost) -> Cost:
    if isinstance(cost, Piecewise):
        return Piecewise(tuple(-p for p in reversed(cost.output)), cost.cost[::-1])
    return Polynomial(tuple(c * (-1) ** power for power, c in enumerate(cost.coefficients)))


def _to(end: float) -> Span:
    return min(end, 0.0), max(end, 0.0)


def _loose(size: float) -> Span:
    """Room for a quantity that a constraint already holds within this size."""
    return (-2 * abs(size) - 1, 2 * abs(size) + 1) if size else (0.0, 0.0)
