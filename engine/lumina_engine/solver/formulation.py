"""Turns a choice of injections and limits into a program, and runs it on scenarios."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, ranges, side_by_side
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions
from lumina_engine.solver.circuit import UNLIMITED, Circuit
from lumina_engine.solver.equipment import InjectionGroup, Pieces
from lumina_engine.solver.kernels import stream
from lumina_engine.solver.kernels.lanes import WIDTH, lane_arrays
from lumina_engine.solver.kernels.program import (
    BLOCK,
    CONCAVITY,
    DIAGONAL,
    METRICS,
    SUPERNODE,
    VM,
    Injections,
    Inputs,
    Iterate,
    Loads,
    Monitored,
    Outputs,
    Program,
    Work,
)
from lumina_engine.solver.symbolic import indices, matrix_entry, matrix_size

InjectionSource = Callable[[Circuit, Conditions], InjectionGroup]


class MonitoredLimits(NamedTuple):
    """By line, the limits that a program treats as constraints."""

    thermal: Bools
    angle: Bools

    @classmethod
    def everything(cls, circuit: Circuit, soft_ratings: bool = False) -> "MonitoredLimits":
        """Every limit, but for angle limits that a line's rating already keeps it within."""
        lines, vmin = circuit.lines, circuit.nodes.vmin
        mutual, own = np.hypot(*lines.y[:, 2:4].T), lines.y[:, 0] + 1j * lines.y[:, 1]
        # |own v + mutual w| <= rating / v bounds the angle between the two terms.
        v = vmin[lines.near]
        if len(lines.rated_vm):  # the bound on a current does not move with the voltage
            v = np.where(np.isnan(lines.rated_vm[:, 0]), v, lines.rated_vm[:, 0])
        with np.errstate(divide="ignore"):
            sine = lines.rating / (v * vmin[lines.far] * mutual)
        offset = np.abs(np.angle(-own * (lines.y[:, 2] - 1j * lines.y[:, 3])))
        is_bounded = (sine < 1) & (not (circuit.ratings_vary or soft_ratings))
        widest = np.where(is_bounded, np.arcsin(np.minimum(sine, 1)) + offset, 2 * np.pi)
        narrowest = np.minimum(lines.angle[:, 0], -lines.angle[:, 1])
        return cls(lines.rating < UNLIMITED, narrowest < widest)


class Softness(NamedTuple):
    """The price of exceeding a limit, per unit or radian; infinite where it is hard."""

    voltage: Floats  # by node
    thermal: Floats | float  # by each end of each monitored line
    angle: float


class Formulation:
    def __init__(
        self,
        circuit: Circuit,
        pieces: Pieces,
        monitor: MonitoredLimits,
        extras: tuple[InjectionSource, ...] = (),
        softness: Softness | None = None,
    ) -> None:
        """`pieces` says how the equipment is priced; `extras` are further injections.

        An extra injection that has no terms is the growth of all loads.
        """
        self.circuit, self.pieces, self.extras = circuit, pieces, extras
        supplies = self._supplies(Conditions.of(circuit.network))
        ends = np.cumsum([0, *(len(supply.cost) for supply in supplies)])
        self.columns = [slice(*pair) for pair in pairwise(ends)]

        thermal, angle = np.flatnonzero(monitor.thermal), np.flatnonzero(monitor.angle)
        thermal_start = 2 * (len(circuit) + int(ends[-1]))
        angle_start = thermal_start + 2 * len(thermal)
        self.excess_price = np.full(angle_start + 2 * len(angle), np.inf)
        if softness:
            self.excess_price[: 2 * len(circuit)] = np.repeat(softness.voltage, 2)
            self.excess_price[thermal_start:angle_start] = softness.thermal
            self.excess_price[angle_start:] = softness.angle
        monitored = Monitored(
            thermal_row=np.where(
                monitor.thermal, thermal_start + 2 * np.cumsum(monitor.thermal) - 2, -1
            ),
            thermal_lines=indices(thermal),
            angle_lines=indices(angle),
            is_angle_monitored=monitor.angle,
            thermal_start=thermal_start,
            angle_start=angle_start,
            soft_rows=indices(np.flatnonzero(np.isfinite(self.excess_price))),
        )
        injections = _injections(circuit, supplies, ends)
        self.program = Program(
            circuit.symbolic, circuit.nodes, circuit.lines, injections, monitored
        )

    def excess_prices(self, conditions: Conditions) -> Floats:
        """[1 or scenario, inequality]. The kernels know a price only through the start's z."""
        return self.excess_price[None]

    def inputs(self, conditions: Conditions) -> Inputs:
        supplies = self._supplies(conditions)
        lower = side_by_side([supply.lower for supply in supplies])
        span = side_by_side([supply.upper for supply in supplies]) - lower
        coefficient = side_by_side([supply.coefficient for supply in supplies])
        circuit = self.circuit
        topology = circuit.topology(conditions)
        ratings, shunts = circuit.ratings(conditions), circuit.shunts(conditions, topology[0])
        parts = *topology, ratings, shunts, lower, span, coefficient, np.empty((1, 0))
        return Inputs(*(np.ascontiguousarray(part, dtype=float) for part in parts))

    def prepare(
        self,
        conditions: Conditions,
        starts: Iterate,
        start_of: Ints | None = None,
        keep_iterate: bool = False,
        inputs: Inputs | None = None,
    ) -> tuple[stream.Batch, stream.Lane, Outputs]:
        """The arguments of a kernel that streams these scenarios."""
        rows, inputs = len(conditions), inputs or self.inputs(conditions)
        on = in_service(self.circuit.network, conditions).buses
        pd, qd = (load if on.all() else load * on for load in (conditions.pd, conditions.qd))
        loads = Loads(_compact(pd), _compact(qd), 1 / self.circuit.base)
        start_of = np.arange(rows) % len(starts.x) if start_of is None else start_of
        pairs = starts.s.shape[1]
        out = Outputs(
            status=np.zeros(rows, dtype=np.int64),
            iterations=np.zeros(rows, dtype=np.int64),
            objective=np.empty(rows),
            x=np.empty((rows, starts.x.shape[1])),
            s=np.empty((rows, pairs * keep_iterate)),
            z=np.empty((rows, pairs)),
            flow_squared=np.empty((rows, len(self.circuit.branch))),
            concavity=np.empty((rows, METRICS - CONCAVITY)),
        )
        batch = stream.Batch(loads, inputs, Iterate(*map(_compact, starts)), start_of)
        return batch, self._lanes(inputs, starts), out

    def _supplies(self, conditions: Conditions) -> list[InjectionGroup]:
        supplies = [extra(self.circuit, conditions) for extra in self.extras]
        return [self.circuit.equipment.supply(conditions, self.pieces), *supplies]

    def _lanes(self, inputs: Inputs, starts: Iterate) -> stream.Lane:
        nodes, program, unknowns = len(self.circuit), self.program, starts.x.shape[1]
        limits, given = len(self.excess_price), (*inputs, *starts)
        sizes = {
            "load": 2 * nodes,
            "phasor": 3 * nodes,
            "residual": unknowns,
            "h": limits,
            "sigma": limits,
            "thermal_slope": 6 * len(program.monitored.thermal_lines),
            "inverse_hessian": unknowns - 4 * nodes,
            "flow_squared": len(self.circuit.branch),
            "matrix": matrix_size(program.symbolic),
            "scaled": BLOCK * SUPERNODE,
            "growth_response": 4 * nodes * (program.injections.growth >= 0),
            "metrics": METRICS,
        }
        arrays = iter(lane_arrays(*sizes.values(), *(part.shape[1] for part in (*given, *starts))))
        return stream.Lane(
            work=Work(**{name: next(arrays) for name in sizes}),
            inputs=Inputs(*(_in_every_lane(part, next(arrays)) for part in inputs)),
            at=Iterate(*(_in_every_lane(part, next(arrays)) for part in starts)),
            step=Iterate(*arrays),
            scenario=np.full(WIDTH, stream.IDLE, dtype=np.int64),
            short_steps=np.zeros(WIDTH, dtype=np.int64),
        )


def at_buses(balance: Ints, coefficient: float, upper: Floats, price: float) -> InjectionGroup:
    """Injections from zero to `upper`, each into one balance, at one price."""
    count = len(balance)
    upper = np.atleast_2d(upper) * np.ones(count)
    cost = np.tile([0.0, price], (count, 1))
    return InjectionGroup(
        np.zeros((1, count)),
        upper,
        cost,
        np.arange(count),
        balance,
        np.full((1, count), coefficient),
    )


def _in_every_lane(by_scenario: Floats, lanes: Floats) -> Floats:
    """Gives all the lanes the first scenario's values."""
    if len(by_scenario):
        lanes[:] = by_scenario[0, :, None]
    return lanes


def _compact(values: Floats) -> Floats:
    """In the one layout that the kernels are compiled for."""
    return np.require(values, float, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED"])


def _injections(circuit: Circuit, supplies: list[InjectionGroup], ends: Ints) -> Injections:
    cost = np.zeros((ends[-1], max(supply.cost.shape[1] for supply in supplies)))
    for first, supply in zip(ends, supplies, strict=False):
        cost[first : first + len(supply.cost), : supply.cost.shape[1]] = supply.cost
    owner = np.concatenate([s.owner + first for first, s in zip(ends, supplies, strict=False)])
    row = circuit.balance_row(np.concatenate([supply.balance for supply in supplies]))
    term_start = np.searchsorted(owner, np.arange(ends[-1] + 1))
    shunts = [first + j for first, s in zip(ends, supplies, strict=False) for j in s.shunts]
    row[term_start[shunts] + 1] = 4 * (row[term_start[shunts]] // 4) + VM

    # Every two terms of one injection couple their balances; the matrix keeps one triangle.
    counts = np.diff(term_start)[owner]
    first, second = np.repeat(np.arange(len(owner)), counts), ranges(term_start[owner], counts)
    first, second = (term[row[first] >= row[second]] for term in (first, second))
    entry = matrix_entry(circuit.symbolic, row[first], row[second])
    below = DIAGONAL * len(circuit)
    linked = below + BLOCK * np.flatnonzero(~circuit.symbolic.is_fill)
    termless = np.flatnonzero(np.diff(term_start) == 0)
    return Injections(
        cost=np.ascontiguousarray(cost[:, ::-1]),
        term_start=indices(term_start),
        term_row=indices(row),
        pairs=indices(np.c_[owner[first], first, second, entry]),
        own_blocks=indices(np.setdiff1d(linked, circuit.lines.block)),
        shunts=indices(shunts),
        growth=int(termless[0]) if len(termless) else -1,
    )
