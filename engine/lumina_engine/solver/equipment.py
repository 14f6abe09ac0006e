"""Generators and DC lines, as bounded quantities that enter the balances linearly.

A capability curve, or a dispatchable load's power factor, ties a unit's P to its Q. It becomes the
balance a P + b Q - slack = 0 of a spare node, with the slack bounded, so the kernels need no more
than they have for buses. A piecewise-linear cost becomes one injection per segment.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from lumina_engine.arrays import Floats, Ints, ranges, side_by_side
from lumina_engine.network.model import Cost, Network, Piecewise, Polynomial
from lumina_engine.network.physics import in_service, load_q_per_p, output_limits
from lumina_engine.network.state import Conditions, Point

FREE = Polynomial((0.0,))
BY_OUTPUT = Polynomial((0.0, 1.0))


@dataclass(frozen=True, eq=False)
class InjectionGroup:
    """A group of injections, per unit. Values that can vary are [1 or scenario, item]."""

    lower: Floats
    upper: Floats
    cost: Floats  # [injection, power], the constant first
    owner: Ints  # of each term, rising
    balance: Ints  # of each term: 2 * bus, plus 1 for reactive power
    coefficient: Floats
    # The injections that are admittances. Each names its balance twice: see `Injections.shunts`.
    shunts: tuple[int, ...] = ()


class Pieces(NamedTuple):
    """Stretches of the quantities' ranges, on each of which the cost is one polynomial."""

    quantity: Ints
    start: Floats
    end: Floats
    cost: Floats  # in $/h of MW past the start (or past zero, for a first piece)
    idle_cost: Floats  # of each quantity at zero, which `cost` leaves out


class SideConstraints(NamedTuple):
    """least <= a P + b Q <= most, for a unit that is running."""

    gen: Ints
    a: Floats
    b: Floats
    least: Floats
    most: Floats


class Equipment:
    """The quantities, in order: pg, qg, each DC line's pf, qf, qt and fixed loss, slacks, and how
    far each switched shunt moves from the case's setting."""

    def __init__(self, network: Network, base: float) -> None:
        self.network, self.base = network, base
        gens, dc, buses = network.gens, network.dc_lines, len(network.buses)
        self.side = side = _side_constraints(network)
        self.switched = np.flatnonzero(network.shunts.is_switched & network.shunt_on)
        self.spare_nodes = len(side.gen)
        # Stands for an infinite limit: far past any operating point, yet kind to the arithmetic.
        self.unbounded_mw = max(
            100 * base + 20 * float(np.abs(network.buses.pd).sum()), 10 * _other_demands(network)
        )

        counts = [len(gens)] * 2 + [len(dc)] * 4 + [len(side.gen), len(self.switched)]
        self.count = sum(counts)
        pg, qg, pf, qf, qt, loss, slack, shunt = np.split(
            np.arange(self.count), np.cumsum(counts)[:-1]
        )
        self.in_point = pg, qg, pf, qf, qt
        spare = buses + np.arange(len(side.gen))
        terms: list[tuple[Ints, Ints, Floats | float]] = [
            (pg, 2 * gens.bus, 1.0),
            (qg, 2 * gens.bus + 1, 1.0),
            (pf, 2 * dc.from_bus, -1.0),
            (pf, 2 * dc.to_bus, 1 - dc.loss1),
            (qf, 2 * dc.from_bus + 1, 1.0),
            (qt, 2 * dc.to_bus + 1, 1.0),
            (loss, 2 * dc.to_bus, -1.0),
            (pg[side.gen], 2 * spare, side.a),
            (qg[side.gen], 2 * spare, side.b),
            (slack, 2 * spare, -1.0),
            *[(shunt, 2 * network.shunts.bus[self.switched] + 1, 1.0)] * 2,
        ]
        quantity, balance, coefficient = np.hstack([np.broadcast_arrays(*term) for term in terms])
        order = np.argsort(quantity, kind="stable")
        self._quantity, self._balance = quantity[order].astype(int), balance[order].astype(int)
        self._coefficient = coefficient[order]

        # A unit's P joins its bus to each of its spare nodes, and those to one another.
        twins = np.flatnonzero(side.gen[1:] == side.gen[:-1])
        links = np.r_[
            np.c_[dc.from_bus, dc.to_bus],
            np.c_[gens.bus[side.gen], spare],
            np.c_[spare[twins], spare[twins + 1]],
        ]
        self.links = links[links[:, 0] != links[:, 1]]

        self.unpriced = _pieces([FREE] * self.count)
        # With no costs to go by, the dispatch is the one with the least losses.
        costs = [*(gens.p_cost or [BY_OUTPUT] * len(gens)), *(gens.q_cost or [FREE] * len(gens))]
        costs += dc.cost or []
        self.priced = _pieces(costs + [FREE] * (self.count - len(costs)))
        self.price = self._typical_price()

    def running(self, conditions: Conditions) -> np.ndarray:
        on = in_service(self.network, conditions)
        shunts = on.buses[:, self.network.shunts.bus[self.switched]]
        if conditions.shunt_on is not None:
            shunts = shunts & conditions.shunt_on[:, self.switched]
        parts = [on.gens] * 2 + [on.dc_lines] * 4 + [on.gens[:, self.side.gen], shunts]
        return side_by_side(parts)

    def bounds(self, conditions: Conditions) -> tuple[Floats, Floats]:
        """Of each quantity, in MW or MVAr."""
        gens, dc, on = self.network.gens, self.network.dc_lines, self.running(conditions)
        pmin, pmax = output_limits(self.network, conditions)
        # MATPOWER reads a negative limit of a DC line as one on the power delivered.
        least, most = (
            np.where(p < 0, (p + dc.loss0) / (1 - dc.loss1), p) for p in (dc.pmin, dc.pmax)
        )
        shunts = self.network.shunts
        down, up = ((b - shunts.bs)[self.switched] for b in (shunts.bmin, shunts.bmax))
        lower = [pmin, gens.qmin, least, dc.qminf, dc.qmint, dc.loss0, self.side.least, down]
        upper = [pmax, gens.qmax, most, dc.qmaxf, dc.qmaxt, dc.loss0, self.side.most, up]
        low, high = np.where(on, side_by_side(lower), 0), np.where(on, side_by_side(upper), 0)
        if max(-low.min(initial=0), high.max(initial=0)) <= self.unbounded_mw:
            return low, high
        far = self.unbounded(conditions)
        return np.maximum(low, np.minimum(-far, high)), np.minimum(high, np.maximum(far, low))

    def unbounded(self, conditions: Conditions) -> Floats:
        """[1 or scenario, 1]: `unbounded_mw`, doubled until it is ten times the scenario's load."""
        load = np.abs(conditions.pd).sum(axis=1) + np.abs(conditions.qd).sum(axis=1)
        doublings = np.ceil(np.log2(np.fmax(10 * load / self.unbounded_mw, 1)))[:, None]
        return (
            self.unbounded_mw * 2**doublings if doublings.any() else np.array([[self.unbounded_mw]])
        )

    def supply(self, conditions: Conditions, pieces: Pieces) -> InjectionGroup:
        """The objective's unit is one base power at the typical price."""
        lower, upper = (self.in_pieces(bound, pieces) for bound in self.bounds(conditions))
        first = np.searchsorted(self._quantity, np.arange(self.count + 1))
        counts = np.diff(first)[pieces.quantity]
        terms = ranges(first[pieces.quantity], counts)
        cost = pieces.cost * self.base ** np.arange(pieces.cost.shape[1]) / (self.base * self.price)
        owner = np.repeat(np.arange(len(counts)), counts)
        shunts = tuple(np.flatnonzero(pieces.quantity >= self.count - len(self.switched)).tolist())
        return InjectionGroup(
            lower, upper, cost, owner, self._balance[terms], self._coefficient[terms][None], shunts
        )

    def in_pieces(self, quantities: Floats, pieces: Pieces) -> Floats:
        """Per unit, filling each quantity's pieces in order."""
        origin = np.where(np.isfinite(pieces.start), pieces.start, 0.0)
        return (
            np.clip(quantities[:, pieces.quantity], pieces.start, pieces.end) - origin
        ) / self.base

    def totals(self, injections: Floats, pieces: Pieces) -> list[Floats]:
        """pg, qg and the DC lines' pf, qf and qt, in MW and MVAr."""
        if len(pieces.quantity) > self.count:
            first = np.searchsorted(pieces.quantity, np.arange(self.count))
            injections = np.add.reduceat(injections, first, axis=1)
        parts = np.split(injections, np.cumsum([len(part) for part in self.in_point]), axis=1)
        return [part * self.base for part in parts[:-1]]

    def point(self, va: Floats, vm: Floats, injections: Floats, pieces: Pieces) -> Point:
        bs = None
        if len(self.switched):
            bs = np.tile(self.network.shunts.bs, (len(va), 1))
            bs[:, self.switched] += self.base * injections[:, -len(self.switched) :]
        pg, qg, pf, qf, qt = self.totals(injections, pieces)
        return Point(va, vm, pg, qg, pf, qf, qt, bs)

    def quantities(self, point: Point) -> Floats:
        """In MW and MVAr; zero for those that a point does not state."""
        values = np.hstack([point.pg, point.qg, point.dc_pf, point.dc_qf, point.dc_qt])
        values = np.pad(values, ((0, 0), (0, self.count - values.shape[1])))
        if point.bs is not None and len(self.switched):
            moved = (point.bs - self.network.shunts.bs)[:, self.switched]
            values[:, -len(self.switched) :] = np.nan_to_num(moved)
        return values

    def _typical_price(self) -> float:
        """The mean marginal cost of the pieces in the middle of their ranges."""
        bounds = self.bounds(Conditions.of(self.network))
        lower, upper = (self.base * self.in_pieces(bound, self.priced)[0] for bound in bounds)
        slopes = polyder(self.priced.cost, axis=1).T
        marginal = np.abs(
            polyval(np.minimum((lower + upper) / 2, 10 * self.base), slopes, tensor=False)
        )
        marginal = marginal[(upper > lower) & (marginal > 0)]
        return float(marginal.mean()) if len(marginal) else 1.0


def _other_demands(network: Network) -> float:
    """The MW and MVAr that shunts, line charging and dispatchable loads can ask of the units."""
    buses, taken = network.buses, network.gens.pmin[network.gens.is_load]
    parts = buses.gs, buses.bs, network.branches.b * network.base_mva, taken[taken > -1e6]
    return float(sum(np.abs(part).sum() for part in parts))


def _side_constraints(network: Network) -> SideConstraints:
    gens, rows = network.gens, []
    q_per_p = load_q_per_p(network)
    tied = q_per_p != 0
    for g in np.flatnonzero(tied | (gens.pc1 != gens.pc2)):
        if tied[g]:
            rows.append((g, -q_per_p[g], 1.0, 0.0, 0.0))
            continue
        for sign, q1, q2 in ((1, gens.qc1max, gens.qc2max), (-1, gens.qc1min, gens.qc2min)):
            slope = (q2[g] - q1[g]) / (gens.pc2[g] - gens.pc1[g])
            at_zero = q1[g] - slope * gens.pc1[g]
            ends = sign * (at_zero + slope * np.array([min(gens.pmin[g], 0), gens.pmax[g]]))
            if ends.min() < (gens.qmax[g] if sign > 0 else -gens.qmin[g]):  # it cuts the box
                rows.append((g, -sign * slope, sign, -np.inf, sign * at_zero))
    gen, *values = np.array(rows, dtype=float).reshape(-1, 5).T
    return SideConstraints(gen.astype(int), *values)


def _pieces(costs: list[Cost]) -> Pieces:
    stretches: list[tuple[int, float, float, tuple[float, ...]]] = []
    idle = np.zeros(len(costs))
    for quantity, cost in enumerate(costs):
        if isinstance(cost, Piecewise):
            slopes = np.diff(cost.cost) / np.diff(cost.output)
            edges = [-np.inf, *cost.output[1:-1], np.inf]
            at_zero = np.array(cost.cost[:-1]) - slopes * cost.output[:-1]
            idle[quantity] = at_zero.max()
            constants = [at_zero[0] - idle[quantity]] + [0.0] * (len(slopes) - 1)
            for k, slope in enumerate(slopes):
                stretches.append((quantity, edges[k], edges[k + 1], (constants[k], slope)))
        else:
            idle[quantity] = cost.coefficients[0] if cost.coefficients else 0.0
            stretches.append((quantity, -np.inf, np.inf, (0.0, *cost.coefficients[1:])))
    table = np.zeros((len(stretches), max([2, *(len(stretch[3]) for stretch in stretches)])))
    for row, stretch in zip(table, stretches, strict=True):
        row[: len(stretch[3])] = stretch[3]
    owner, start, end = np.array([stretch[:3] for stretch in stretches]).reshape(-1, 3).T
    return Pieces(owner.astype(int), start, end, table, idle)
