"""Outages as changes to a solved intact state, for those that leave the grid's make-up as it is."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.islands import grid_forming
from lumina_engine.network.physics import by_bus
from lumina_engine.scenarios.outages import Outages
from lumina_engine.scenarios.ragged import Ragged
from lumina_engine.solver.flow.grid import places
from lumina_engine.solver.flow.model import FlowModel, shunts_in_service
from lumina_engine.solver.flow.states import Scenarios
from lumina_engine.solver.kernels.flow_state import Lists, Rows, Trips


class Planned(NamedTuple):
    trips: Trips
    rows: Rows
    is_simple: Bools  # the kernel can make this row's state from the intact one
    cut_off_mw: Floats  # of a simple row


def plan(
    model: FlowModel, scenarios: Scenarios, outages: Outages, scenario: Ints, outage: Ints
) -> Planned:
    """An outage is not simple if it may move a reference bus, leave a new island energised, stop a
    DC line, or hand a voltage to a switched shunt. Nor is it if it may take out the first of the
    units that are past a limit, so that every simple row still has that one."""
    network, circuit, (conditions, _, units, states, *_) = model.network, model.circuit, scenarios
    gens, shunts, count = network.gens, network.shunts, len(scenario)
    separated, dead_list = _separated(model, scenarios, outages)
    dead_list = dead_list[scenario] + outage

    island, is_slack = states.part("island")[:, circuit.node], model.is_slack(states)
    generates = by_bus(network, gens.bus, grid_forming(network, conditions)) > 0
    generates = np.broadcast_to(generates, island.shape)
    needs_own_state = is_slack | _may_not_survive(model, island, is_slack, generates)
    needs_own_state[:, np.r_[network.dc_lines.from_bus, network.dc_lines.to_bus]] = True
    if (past := scenarios.past_limit) is not None:
        _, first = np.unique(past.row, return_index=True)
        needs_own_state[past.row[first], gens.bus[past.element[first]]] = True

    row, bus = separated.cells(dead_list)
    cells = scenario[row], bus
    cut_off = np.bincount(row, np.maximum(conditions.pd[cells], 0) * (island[cells] > 0), count)
    is_simple = (cut_off == 0) | (np.bincount(row, generates[cells], count) == 0)
    is_simple[row[needs_own_state[cells]]] = False
    needs_own_state[:, shunts.bus[shunts.is_switched]] = True
    row, unit = outages.gens.cells(outage)
    is_simple[row[needs_own_state[scenario[row], gens.bus[unit]]]] = False
    row, shunt = outages.shunts.cells(outage)
    is_simple[row[shunts.is_switched[shunt]]] = False

    line = places(circuit.branch, len(network.branches))[outages.branches.items]
    on = shunts_in_service(network, conditions)[..., None]
    trips = Trips(
        lines=Lists(np.r_[0, np.cumsum(line >= 0)][outages.branches.starts], line[line >= 0]),
        units=Lists(outages.gens.starts, outages.gens.items),
        shunts=Lists(outages.shunts.starts, outages.shunts.items),
        dead_nodes=Lists(separated.starts, circuit.node[separated.items]),
        unit_node=circuit.node[gens.bus],
        unit=np.ascontiguousarray(model.contributions(units)),
        shunt_node=circuit.node[shunts.bus],
        shunt=np.ascontiguousarray(on * np.c_[shunts.gs, shunts.bs] / circuit.base),
    )
    return Planned(trips, Rows(scenario, outage, dead_list), is_simple, cut_off.astype(float))


def _separated(model: FlowModel, scenarios: Scenarios, outages: Outages) -> tuple[Ragged, Ints]:
    """`Outages.separated` for each topology, end to end, and where each scenario's lists start."""
    closed = np.zeros((len(scenarios.states), len(model.network.branches)), dtype=bool)
    closed[:, model.circuit.branch] = scenarios.states.part("closed") > 0
    first_alike: dict[bytes, int] = {}
    alike = [first_alike.setdefault(row.tobytes(), k) for k, row in enumerate(closed)]
    distinct, topology = np.unique(alike, return_inverse=True)
    lists = [outages.separated(closed[k]) for k in distinct]
    starts = np.r_[0, np.cumsum(np.concatenate([np.diff(one.starts) for one in lists]))]
    return Ragged(starts, np.concatenate([one.items for one in lists])), topology * len(outages)


def _may_not_survive(model: FlowModel, island: Floats, is_slack: Bools, generates: Bools) -> Bools:
    """[scenario, bus]: in an island whose survival is in question when it loses a bus or a unit.

    That is one whose reference bus generates nothing, or one that maintenance has split off.
    """
    in_doubt, whole = np.zeros(island.shape, dtype=bool), model.circuit.island
    for row in np.flatnonzero((is_slack.sum(axis=1) > 1) | (is_slack & ~generates).any(axis=1)):
        slack = np.flatnonzero(is_slack[row])
        shares_origin = np.bincount(whole[slack])[whole[slack]] > 1
        size = np.bincount(island[row].astype(np.int64))[island[row, slack].astype(np.int64)]
        is_main = 2 * size > np.bincount(whole)[whole[slack]]
        doubtful = slack[~generates[row, slack] | (shares_origin & ~is_main)]
        in_doubt[row] = np.isin(island[row], island[row, doubtful])
    return in_doubt
