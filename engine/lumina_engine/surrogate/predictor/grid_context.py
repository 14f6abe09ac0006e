"""All that the model knows of one grid before it learns anything."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.polynomial.polynomial import polyval

from lumina_engine.arrays import Floats, overwrite, stack, take
from lumina_engine.cores import usable_cores
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service, output_limits
from lumina_engine.network.slack_sharing import share_out
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.feasibility_cuts import FeasibilityCuts, find_cuts
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.problems.sensitivity import BasePoint, Estimate, PricedPoint, Sensitivity
from lumina_engine.solver.results import Flow
from lumina_engine.surrogate.hgt.features import Features
from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.labels import in_parallel
from lumina_engine.surrogate.ops import Arrays, Ops
from lumina_engine.surrogate.predictor.base_points import (
    COUNT,
    base_points_for,
    directions_for,
    unusual_rows,
)
from lumina_engine.surrogate.predictor.primal_dual import PrimalDualPredictor
from lumina_engine.surrogate.risk.indicators import RiskIndicators, risk_indicators

MARGINAL_ROOM = 0.02  # per unit: a unit nearer than this to a limit is resting on it
ROWS_A_DIRECTION, CUT_ROUNDS = 96, 4  # finding a cut takes as long as solving several scenarios
NEW_CUT = 2e-4  # of the load


@dataclass(frozen=True, eq=False)
class BasePointsAndCuts:
    base_points: Conditions
    cuts: FeasibilityCuts

    @classmethod
    def find(cls, circuit: Circuit, typical: Conditions | None) -> "BasePointsAndCuts":
        """Given many typical scenarios, it also looks along unusual ones, then the closest."""
        network = circuit.network
        cuts = find_cuts(circuit, directions_for(network, typical))
        if typical is not None and (count := len(typical) // ROWS_A_DIRECTION // COUNT * COUNT):
            rows, tried = unusual_rows(network, typical, count), np.zeros(len(typical), dtype=bool)
            for _ in range(CUT_ROUNDS):
                tried[rows], known = True, len(cuts)
                cuts = with_more_cuts(circuit, cuts, take(typical, rows))
                order = np.argsort(slack_of(network, typical, cuts), kind="stable")
                if len(cuts) == known and tried.sum() > count:
                    break
                rows = order[~tried[order]][: max(count // 2, COUNT)]
        return cls(base_points_for(network, typical), cuts)


def slack_of(network: Network, conditions: Conditions, cuts: FeasibilityCuts) -> Floats:
    return risk_indicators(network, conditions, cuts, 0.0).slack


def with_more_cuts(
    circuit: Circuit, cuts: FeasibilityCuts, directions: Conditions
) -> FeasibilityCuts:
    """With those found along these scenarios that are tighter there than any known."""
    network, batches = circuit.network, max(min(len(directions) // COUNT, usable_cores()), 1)
    parts = [take(directions, rows) for rows in np.array_split(np.arange(len(directions)), batches)]
    found = stack(in_parallel(partial(find_cuts, circuit), parts))
    slack, (demand, offer) = slack_of(network, directions, cuts), found.balance(network, directions)
    useful = []
    for index, own in enumerate((offer - demand).T):
        if (slack - own).max() > NEW_CUT:
            useful.append(index)
            slack = np.minimum(slack, own)
    return stack([cuts, take(found, np.array(useful, dtype=int))])


class GridContext:
    def __init__(self, circuit: Circuit, precomputed: BasePointsAndCuts, steps: int) -> None:
        self.circuit, self.precomputed = circuit, precomputed
        self.network: Network = circuit.network
        self.graph = Graph.of(self.network, Ops())
        self.features = Features(self.network, self.graph)
        self.sensitivity = Sensitivity(circuit, precomputed.base_points, steps)
        self.has_base_points = self.sensitivity.has_base_points

    def read(
        self, conditions: Conditions, primal_dual: PrimalDualPredictor | None = None
    ) -> tuple[Estimate, Arrays]:
        estimate = self.sensitivity.estimate(
            conditions, primal_dual.guess(conditions) if primal_dual else None
        )
        return estimate, self.features(conditions, estimate)

    def indicators(self, conditions: Conditions, margin_pct: float) -> RiskIndicators:
        return risk_indicators(self.network, conditions, self.precomputed.cuts, margin_pct)

    def close(self, conditions: Conditions, point: Point) -> Flow:
        """The power flow at these set points, its imbalance shared among the marginal units."""
        first = self._power_flow.solve(conditions, point)
        lacking = np.nan_to_num(first.point.pg.sum(axis=1) - point.pg.sum(axis=1))
        shared = replace(point, pg=share_at_margin(self.network, conditions, point.pg, lacking))
        flow = self._power_flow.solve(conditions, shared)
        rows = ~flow.solved
        overwrite(flow, rows, take(first, rows))
        overwrite(flow.point, rows, take(first.point, rows))
        return flow

    def cost(self, conditions: Conditions, point: Point) -> Floats:
        """In $/h; NaN where the case has no costs."""
        equipment = self.circuit.equipment
        if self.network.gens.p_cost is None:
            return np.full(len(point), np.nan)
        idle = equipment.running(conditions) * equipment.priced.idle_cost
        return np.asarray(self._piece_costs(point).sum(axis=1) + idle.sum(axis=1))

    def cost_slopes(self, conditions: Conditions, point: Point) -> Floats:
        """The share of the cost that one more MW of each unit adds, as marginal units give way."""
        network, pg, one = self.network, point.pg, np.ones(len(point))
        more, less = (self._piece_costs(replace(point, pg=pg + mw)) for mw in (0.5, -0.5))
        first = np.searchsorted(self.circuit.equipment.priced.quantity, np.arange(pg.shape[1] + 1))
        slopes = np.add.reduceat(more - less, first, axis=1)[:, :-1]
        up, down = (share_at_margin(network, conditions, pg, mw) for mw in (one / 2, -one / 2))
        slopes -= (slopes * (up - down)).sum(axis=1, keepdims=True)
        return np.nan_to_num(slopes / (np.abs(self.cost(conditions, point))[:, None] + 1))

    def balanced_cost(self, conditions: Conditions, point: Point, near: PricedPoint) -> Floats:
        """With no power flow: the MW by which it departs from `near` count at their price."""
        worth = near.p_price[:, self.network.gens.bus] * (near.point.pg - point.pg)
        lacking = np.nan_to_num(worth.sum(axis=1), posinf=0, neginf=0)
        return self.cost(conditions, point) + lacking * self.circuit.equipment.price

    def first_order_cost(self, conditions: Conditions, base_point: BasePoint) -> Floats:
        """The base point's, plus each change of load and any lost output at its LMP."""
        network, optimum = self.network, base_point.optimum
        point = replace(
            optimum.point, pg=optimum.point.pg.clip(*output_limits(network, conditions))
        )
        live = in_service(network, conditions).buses
        added = np.einsum(
            "sb,sb->s", optimum.p_price, conditions.pd * live - base_point.conditions.pd
        )
        added += np.einsum(
            "sb,sb->s", optimum.q_price, conditions.qd * live - base_point.conditions.qd
        )
        return self.balanced_cost(conditions, point, optimum) + added * self.circuit.equipment.price

    def _piece_costs(self, point: Point) -> Floats:
        equipment = self.circuit.equipment
        totals = np.hstack([point.pg, point.qg, point.dc_pf, point.dc_qf, point.dc_qt])
        totals = np.pad(totals, ((0, 0), (0, equipment.count - totals.shape[1])))
        outputs = equipment.in_pieces(totals, equipment.priced) * equipment.base
        return np.asarray(polyval(outputs, equipment.priced.cost.T, tensor=False))

    @cached_property
    def _power_flow(self) -> PowerFlow:
        return PowerFlow(self.circuit)


def share_at_margin(network: Network, conditions: Conditions, pg: Floats, extra: Floats) -> Floats:
    """Adds `extra` MW to the units that are clear of both limits, and the rest to any with room."""
    pmin, pmax = output_limits(network, conditions)
    is_marginal = np.minimum(pmax - pg, pg - pmin) > MARGINAL_ROOM * network.base_mva
    moved = share_out(network, conditions, pg, extra, is_marginal)
    return share_out(network, conditions, moved, extra - (moved - pg).sum(axis=1))


def departure(conditions: Conditions, base_point: Conditions) -> Floats:
    """How far each scenario's loads are from its base point's, as a share of those."""
    moved = np.abs(conditions.pd - base_point.pd) + np.abs(conditions.qd - base_point.qd)
    return moved.sum(axis=1) / ((np.abs(base_point.pd) + np.abs(base_point.qd)).sum(axis=1) + 1e-9)
