"""Reads solved states in the case's order and units."""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.physics import (
    branch_ratings,
    by_bus,
    in_service,
    output_limits,
)
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.states import States, Units


def voltages(model: FlowModel, states: States) -> tuple[Floats, Floats]:
    """By bus, in degrees and per unit; zero where it is dead."""
    node = model.circuit.node
    live = states.part("island")[:, node] > 0
    va, vm = (states.voltages[:, 2 * node + k] * live for k in range(2))
    return np.degrees(va), vm


def loading_pct(model: FlowModel, states: States, conditions: Conditions, scenario: Ints) -> Floats:
    """Each state has the ratings of one of the scenarios."""
    ratings = branch_ratings(model.network, conditions)
    mva = np.zeros((len(states), len(model.network.branches)))
    mva[:, model.circuit.branch] = np.sqrt(states.part("flow_squared"))
    return mva * (100 * model.circuit.base / ratings[scenario if len(ratings) > 1 else 0])


def operating_point(
    model: FlowModel, conditions: Conditions, dispatch: Point, states: States
) -> Point:
    """The operating points of solved states."""
    circuit, gens = model.circuit, model.network.gens
    va, vm = voltages(model, states)
    p, q = np.zeros((2, *vm.shape))
    supplied = states.part("supplied")
    p[:, model.source_bus], q[:, model.source_bus] = supplied[:, 0::2], supplied[:, 1::2]
    rows, island, slack = model.slack_buses(states)
    p[rows, slack] += states.part("unbalanced")[rows, island]
    # A reference bus's units start within their limits: their output is a result.
    is_slack, bus, count = model.is_slack(states), model.unit_bus, len(gens)
    within = np.clip(dispatch.pg, *output_limits(model.network, conditions))
    beyond = (dispatch.pg - within) * (is_slack[:, gens.bus] & ~gens.is_load)
    beyond *= in_service(model.network, conditions).gens
    units = model.units(conditions, replace(dispatch, pg=dispatch.pg - beyond), is_slack)
    p, q = (p * circuit.base + by_bus(model.network, gens.bus, beyond))[:, bus], q * circuit.base

    # The units of a bus share its MW by their room, and sit equally far up their MVAr ranges.
    leads = _leading(model, units)

    def shared(amount: Floats, room: Floats, least: float) -> Floats:
        used = np.clip(amount / np.maximum(whole := _at_own_bus(model, room), 1e-12), least, 1)
        return np.asarray(room * used + leads * (amount - used * whole))

    pg = units.pg + shared(p, np.where(p > 0, units.up, units.down), -1)
    above = q[:, bus] - _at_own_bus(model, units.qmin)
    qg = units.qg + units.qmin + shared(above, units.qmax - units.qmin, 0)
    dc_pf = dispatch.dc_pf * in_service(model.network, conditions).dc_lines
    point = replace(dispatch, va=va, vm=vm, pg=pg[:, :count], dc_pf=dc_pf, bs=None)
    point = model.with_mvar(point, qg)
    if not model.has_switched_shunts:
        return point
    q[:, model.source_bus] *= states.part("units") == 0
    bs, down, up = model.shunt_ranges(conditions, dispatch)
    bus = model.network.shunts.bus
    added = (q / np.maximum(vm, 1e-6) ** 2)[:, bus]
    weight = np.where(added > 0, up, -down)
    bs = bs + added * weight / np.maximum(by_bus(model.network, bus, weight)[:, bus], 1e-12)
    return replace(point, bs=bs)


def _leading(model: FlowModel, units: Units) -> Bools:
    """The first regulating unit of each bus. It takes what the bus's units have no room for."""
    bus = model.unit_bus
    order = np.argsort(bus, kind="stable")
    before: Ints = np.cumsum(units.regulates[:, order], axis=1) - units.regulates[:, order]
    is_first = before == before[:, np.searchsorted(bus[order], bus[order])]
    return np.asarray(units.regulates & is_first[:, np.argsort(order)])


def _at_own_bus(model: FlowModel, by_unit: Floats) -> Floats:
    bus = model.unit_bus
    return by_bus(model.network, bus, by_unit)[:, bus]
