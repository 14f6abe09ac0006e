"""The least corrective action that brings a power flow within every limit.

From the flow's dispatch P0 and its voltages V0 at the units' buses, under the OPF's constraints:

    1. set points alone   minimise sum (V - V0)^2      with P = P0, but for one unit that covers
                                                       a small change in the losses
    2. re-dispatch        minimise sum |P - P0| / 2    with the set points free

A DC line's MW counts in full, as it moves both ends. Switched shunts go with the set points.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, stack, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import by_bus, in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.blank import no_correction
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import Formulation, MonitoredLimits
from lumina_engine.solver.kernels.program import Inputs, Settings
from lumina_engine.solver.results import Actions, Control, Correction
from lumina_engine.solver.solution import Solution
from lumina_engine.solver.starts.cold import solve_with_retries
from lumina_engine.solver.starts.intact import IntactStarts

LOSS_ALLOWANCE = 1e-3  # of the load: how far set points alone may change the losses
UNCONGESTED_PCT, SLIGHT_OVERLOAD_PCT = 97.0, 102.5  # of the highest loading
LISTED_POWER, LISTED_VOLTAGE = 5e-4, 1e-3  # per unit: smaller changes are left out of `Actions`
NO_MOVE = 1e-5  # per unit: within the solver's accuracy


class _Objective(NamedTuple):
    redispatches: bool
    voltage_weight: float
    shunt_weight: float
    settings: Settings
    start_gap: float
    start_room: float
    holds_branch_limits: bool = True  # or only checks them, which is a quarter faster


# Quick to give up, since re-dispatch follows. The penalty is not in the objective that is reported.
_SET_POINTS = _Objective(
    redispatches=False,
    voltage_weight=300.0,
    shunt_weight=0.3,
    settings=Settings(
        dual_tolerance=1.0,
        relative_gap=0.0,
        mean_gap=5e-5,
        iterations=16,
        max_short_steps=2,
        max_gap=1.0,
        inertia_correction=False,
        corrector_weight=5.0,
    ),
    start_gap=1e-2,
    start_room=0.02,
)
_SET_POINTS_UNCONGESTED = _SET_POINTS._replace(holds_branch_limits=False)
# The weights only choose among set points that need the same MW.
_REDISPATCH = _Objective(
    redispatches=True,
    voltage_weight=0.02,
    shunt_weight=1e-5,
    settings=Settings(relative_gap=2e-3, dual_tolerance=1e-2, max_short_steps=6, max_gap=10.0),
    start_gap=1e-2,
    start_room=0.05,
)


@dataclass(frozen=True, eq=False)
class _Operating(Conditions):
    """Conditions with the state that the action starts from."""

    quantities: Floats | None = None  # the equipment's, in MW and MVAr
    vm: Floats | None = None


class LeastAction:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._formulations: dict[tuple[_Objective, bool], _ActionFormulation] = {}

    def solve(
        self, conditions: Conditions, before: Point, loading_pct: Floats, intact: IntactStarts
    ) -> Correction:
        """One quick attempt at each step. Failure says nothing of whether an action exists.

        More than a slight overload seldom yields to set points, so there they are tried only if
        the least re-dispatch is small enough for that.
        """
        circuit, operating = self.circuit, self._operating(conditions, before)
        found = no_correction(circuit.network, len(conditions))
        flows = np.nan_to_num(loading_pct[:, circuit.branch]) * circuit.ratings(conditions) / 100

        def attempt(objective: _Objective, wanted: Bools) -> None:
            if len(rows := np.flatnonzero(wanted)):
                formulation, point = self._formulation(objective, conditions), take(before, rows)
                start = point, objective.start_gap, objective.start_room, flows[rows]
                solution = take(intact, rows).solve(
                    objective, formulation, take(operating, rows), formulation.settings, *start
                )
                formulation.keep(found, rows, solution, point)

        least, most = output_limits(circuit.network, conditions)
        past_limit = np.maximum(least - before.pg, before.pg - most).max(axis=1, initial=0)
        can_stay = past_limit < 2 * LISTED_POWER * circuit.base
        highest = loading_pct.max(axis=1, initial=0)  # NaN where there is no power flow
        is_slight = (highest > UNCONGESTED_PCT) & (highest <= SLIGHT_OVERLOAD_PCT)
        attempt(_SET_POINTS_UNCONGESTED, can_stay & (highest <= UNCONGESTED_PCT))
        attempt(_SET_POINTS, can_stay & is_slight)
        attempt(_REDISPATCH, ~found.solved)
        is_small = 2 * found.moved_mw <= _loss_allowance_mw(conditions)
        attempt(_SET_POINTS, can_stay & ~is_slight & is_small & (found.moved_mw > 0))
        return found

    def persist(self, conditions: Conditions, before: Point, feasible: Point) -> Correction:
        """Every start in turn, for rows where some dispatch is known to meet the limits."""
        found = no_correction(self.circuit.network, len(conditions))
        formulation, operating = (
            self._formulation(_REDISPATCH, conditions),
            self._operating(conditions, before),
        )
        patient = formulation.settings._replace(max_short_steps=15, max_gap=1e8)
        for rows, solution in solve_with_retries(formulation, operating, patient, feasible):
            formulation.keep(found, rows, solution, take(before, rows))
        return found

    def _operating(self, conditions: Conditions, before: Point) -> _Operating:
        quantities = self.circuit.equipment.quantities(before)
        return _Operating(**vars(conditions), quantities=quantities, vm=before.vm)

    def _formulation(self, objective: _Objective, conditions: Conditions) -> "_ActionFormulation":
        key = objective, conditions.pmax is not None or conditions.pmin is not None
        if key not in self._formulations:
            self._formulations[key] = _ActionFormulation(self.circuit, *key)
        return self._formulations[key]


class _ActionFormulation(Formulation):
    """MW and shunts are fixed where they stand, and each move from there is a priced injection."""

    def __init__(self, circuit: Circuit, objective: _Objective, ranges_vary: bool) -> None:
        equipment, self._objective = circuit.equipment, objective
        self._units, _, dc_lines, _, _ = equipment.in_point
        shunts = equipment.count - len(equipment.switched) + np.arange(len(equipment.switched))
        self._shunts, self._fixed = shunts, np.r_[self._units, dc_lines, shunts]
        price = np.zeros(equipment.count)
        if objective.redispatches:
            gens = circuit.network.gens
            price[self._units], price[dc_lines] = 0.5 * (ranges_vary | (gens.pmax > gens.pmin)), 1.0
        self._movable = np.flatnonzero(price)
        self._move_cost = np.outer(price[self._movable], [0.0, 1.0])
        self._shunt_cost = np.tile([0.0, 0.0, objective.shunt_weight], (len(shunts), 1))
        held = (
            lines & objective.holds_branch_limits for lines in MonitoredLimits.everything(circuit)
        )
        super().__init__(circuit, equipment.unpriced, MonitoredLimits(*held))
        self.settings = objective.settings
        if objective.redispatches:  # the sum of the gaps bounds the error in the MW
            self.settings = self.settings._replace(mean_gap=2e-4 / len(self.excess_price))

    def inputs(self, conditions: Conditions) -> Inputs:
        circuit = self.circuit
        vm = self._state(conditions)[1]
        weight = self._objective.voltage_weight * _regulated(circuit.network, conditions) * (vm > 0)
        pairs = np.stack(np.broadcast_arrays(*map(circuit.by_node, (weight, vm))), axis=-1)
        return super().inputs(conditions)._replace(set_point=pairs.reshape(len(pairs), -1))

    def keep(self, found: Correction, rows: Ints, solution: Solution, before: Point) -> None:
        injected = solution.injected(0)
        injected[:, self._movable] += solution.injected(1) - solution.injected(2)
        injected[:, self._shunts] += solution.injected(3)
        point = self.circuit.equipment.point(*solution.voltages(), injected, self.pieces)
        moved = np.abs(point.pg - before.pg).sum(axis=1) / 2
        moved += np.abs(point.dc_pf - before.dc_pf).sum(axis=1)
        moved *= self._objective.redispatches & (moved > NO_MOVE * self.circuit.base)
        solved = solution.solved
        new = Correction(solved, point, solution.loading_pct(), moved)
        overwrite(found, rows[solved], take(new, solved))
        overwrite(found.point, rows[solved], take(point, solved))

    def _supplies(self, conditions: Conditions) -> list[InjectionGroup]:
        group, fixed = self.circuit.equipment.supply(conditions, self.pieces), self._fixed
        now = np.clip(self._state(conditions)[0] / self.circuit.base, group.lower, group.upper)
        rise, fall = group.upper - now, now - group.lower
        lower, upper = now - fall, now + rise
        lower[:, fixed] = upper[:, fixed] = now[:, fixed]
        if not self._objective.redispatches:
            slack = np.arange(len(now)), np.minimum(rise, fall)[:, self._units].argmax(axis=1)
            allowed = _loss_allowance_mw(conditions) / self.circuit.base
            lower[slack] -= np.minimum(fall[slack], allowed)
            upper[slack] += np.minimum(rise[slack], allowed)
        none = np.zeros((1, len(group.cost)))
        return [
            replace(group, lower=lower, upper=upper),
            _moves(group, self._movable, none, rise, self._move_cost),
            _moves(group, self._movable, none, fall, self._move_cost, sign=-1.0),
            _moves(group, self._shunts, -fall, rise, self._shunt_cost),
        ]

    def _state(self, conditions: Conditions) -> tuple[Floats, Floats]:
        """The case's own, while the formulation is only being laid out."""
        if isinstance(conditions, _Operating):
            assert conditions.quantities is not None and conditions.vm is not None
            return conditions.quantities, conditions.vm
        stated = Point.stated(self.circuit.network)
        return self.circuit.equipment.quantities(stated), stated.vm


def _loss_allowance_mw(conditions: Conditions) -> Floats:
    return np.asarray(LOSS_ALLOWANCE * np.abs(conditions.pd).sum(axis=1))


def _moves(
    group: InjectionGroup, of: Ints, lower: Floats, upper: Floats, cost: Floats, sign: float = 1.0
) -> InjectionGroup:
    """Injections that enter the same balances as some `of` the group's."""
    terms = np.isin(group.owner, of)
    return InjectionGroup(
        lower=lower[:, of],
        upper=upper[:, of],
        cost=cost,
        owner=np.searchsorted(of, group.owner[terms]),
        balance=group.balance[terms],
        coefficient=sign * group.coefficient[:, terms],
        shunts=tuple(np.flatnonzero(np.isin(of, group.shunts)).tolist()),
    )


def actions_of(
    circuit: Circuit, conditions: Conditions, before: Point, correction: Correction
) -> Actions:
    """Each row's changes by kind of control, the largest first."""
    network, after, least = circuit.network, correction.point, LISTED_POWER * circuit.base
    moved, buses = (correction.moved_mw > 0)[:, None], np.arange(len(network.buses))
    units, shunts = np.arange(len(network.gens)), network.shunts
    controls = [
        (Control.GEN_MW, units, before.pg, after.pg, moved, least),
        (Control.DC_LINE_MW, network.dc_lines.from_bus, before.dc_pf, after.dc_pf, moved, least),
        (
            Control.VOLTAGE,
            buses,
            before.vm,
            after.vm,
            _regulated(network, conditions),
            LISTED_VOLTAGE,
        ),
    ]
    if after.bs is not None:
        setting = np.broadcast_to(shunts.bs, after.bs.shape) if before.bs is None else before.bs
        controls.append((Control.SHUNT_MVAR, shunts.bus, setting, after.bs, moved | True, least))
    # A voltage can drift far where its unit is at a MVAr limit, and so does none of the work.
    effort = {Control.VOLTAGE: by_bus(network, network.gens.bus, after.qg - before.qg)}
    parts = []
    for control, element, old, new, counts, listed in controls:
        change = new - old
        size = np.where(
            (np.abs(change) >= listed) & counts, np.abs(effort.get(control, change)), -1
        )
        columns = np.flatnonzero((size >= 0).any(axis=0))
        order = columns[np.argsort(-size[:, columns], axis=1)]
        row, rank = np.nonzero(np.take_along_axis(size, order, axis=1) >= 0)
        item, kind = order[row, rank], np.full(len(row), control)
        parts.append(Actions(row, kind, element[item], old[row, item], new[row, item]))
    actions = stack(parts)
    return take(actions, np.argsort(actions.row, kind="stable"))


def _regulated(network: Network, conditions: Conditions) -> Bools:
    """[1 or scenario, bus]: where a running unit has a voltage set point."""
    gens = network.gens
    regulates = in_service(network, conditions).gens & ~gens.is_load & (gens.qmax > gens.qmin)
    return by_bus(network, gens.bus, regulates) > 0
