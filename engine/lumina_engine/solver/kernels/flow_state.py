"""What the power flow's kernels work on, in per unit and radians, and how an outage changes it.

All that belongs to one power flow is one vector, its *state*, and `Layout` says where each part
starts. States are [row, item] in memory and [item, lane] while they are solved. A *source* is a
node with units or a switched shunt. Islands count from 1, and a dead node is in island 0.

A source's reactive output is a falling staircase in its voltage, and its `mode` is where it sits:

    AT_MAX      supplies q_high; the voltage is below v_low
    HOLDS_LOW   holds v_low
    IDLE        supplies nothing; the voltage is inside the band
    HOLDS_HIGH  holds v_high
    AT_MIN      supplies q_low; the voltage is above v_high

Units have no band (v_low = v_high), so they are AT_MAX, HOLDS_LOW or AT_MIN. A shunt's limits are
susceptances: its output goes with the square of the voltage.
"""

from typing import NamedTuple

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import formula
from lumina_engine.solver.kernels.program import Indices, SymbolicFactor

AT_MIN, HOLDS_HIGH, IDLE, HOLDS_LOW, AT_MAX = -2.0, -1.0, 0.0, 1.0, 2.0
NO_LIMIT = 1e6
# What a unit adds to its node: the columns of `Trips.unit`.
DEMAND_P, DEMAND_Q, ROOM_UP, ROOM_DOWN, Q_LOW, Q_HIGH, REGULATES = range(7)


class Layout(NamedTuple):
    """The state starts with each node's angle and magnitude."""

    mode: int  # by source
    returns: int  # by source: how often it has gone back to holding its voltage
    stiff: int  # by source: 1 if the shared factor, as corrected so far, holds its voltage
    shared: int  # by island: the power that its units make up between them
    level: int  # the factor on all load and generation, which a continuation moves
    # An iteration changes only what is above, and the outputs at the end.
    demand: int  # by node: P and Q of the load, less what is scheduled
    island: int  # by node
    closed: int  # by line
    shunt: int  # by node with a shunt: G and B
    room: int  # by source: up and down
    q_range: int  # by source: q_low and q_high
    band: int  # by source: v_low and v_high
    units: int  # by source: how many units regulate there; 0 where a shunt does
    slack: int  # by island: its reference node, or -1
    island_room: int  # by island: up and down
    pinned: int  # the unknown that a continuation fixes, or -1, and its value
    # Outputs.
    supplied: int  # by source: the P and Q that it adds to its schedule
    unbalanced: int  # by island: the P that is left to its reference node
    flow_squared: int  # by line, at its heavier end, as its rating counts it
    size: int


class Lists(NamedTuple):
    """List `i` is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints


class Grid(NamedTuple):
    symbolic: SymbolicFactor
    height: int  # the nodes on the longest path of its elimination tree
    near: Indices  # of each line
    far: Indices
    block: Indices  # the block of the factor that joins its nodes
    y: Floats  # as `Lines.y`
    rated_vm: Floats  # as `Lines.rated_vm`
    lines_at: Lists  # of each node
    source_node: Indices
    source_at: Ints  # of each node, or -1
    shunt_node: Indices
    shunt_at: Ints


class Trips(NamedTuple):
    """What each contingency takes out."""

    lines: Lists
    units: Lists
    shunts: Lists
    dead_nodes: Lists  # by `Rows.dead_list`
    unit_node: Ints
    unit: Floats  # [scenario, unit, column]
    shunt_node: Ints
    shunt: Floats  # [scenario, shunt, 2]


class Rows(NamedTuple):
    """Each is a scenario's state, less what a contingency takes out."""

    scenario: Ints
    contingency: Ints  # -1 for none
    dead_list: Ints


@formula
def members(lists: Lists, which: int) -> range:
    return range(lists.starts[which], lists.starts[which + 1])


@formula
def _change(state: Floats, intact: Floats, undo: bool, lane: int, at: int, value: float) -> None:
    state[at, lane] = intact[at] if undo else value


@formula
def _remove(state: Floats, intact: Floats, undo: bool, lane: int, at: int, amount: float) -> None:
    _change(state, intact, undo, lane, at, state[at, lane] - amount)


@formula
def _strip_source(
    at: Layout, state: Floats, intact: Floats, undo: bool, lane: int, source: int
) -> None:
    """It regulates no more."""
    _change(state, intact, undo, lane, at.mode + source, IDLE)
    _change(state, intact, undo, lane, at.band + 2 * source, -NO_LIMIT)
    _change(state, intact, undo, lane, at.band + 2 * source + 1, NO_LIMIT)


@formula
def trip(
    grid: Grid,
    at: Layout,
    trips: Trips,
    rows: Rows,
    row: int,
    states: Floats,
    state: Floats,
    lane: int,
    undo: bool,
) -> None:
    """Takes a row's elements out of the state in one lane or, with `undo`, puts them back."""
    scenario, which = rows.scenario[row], rows.contingency[row]
    intact = states[scenario]
    for k in members(trips.lines, which):
        _change(state, intact, undo, lane, at.closed + trips.lines.items[k], 0.0)
    for k in members(trips.shunts, which):
        shunt = trips.shunts.items[k]
        place = at.shunt + 2 * grid.shunt_at[trips.shunt_node[shunt]]
        for part in range(2):
            _remove(state, intact, undo, lane, place + part, trips.shunt[scenario, shunt, part])
    for k in members(trips.units, which):
        unit, node = (
            trips.unit[scenario, trips.units.items[k]],
            trips.unit_node[trips.units.items[k]],
        )
        source, island = grid.source_at[node], max(int(intact[at.island + node]) - 1, 0)
        for part in range(2):
            _remove(state, intact, undo, lane, at.demand + 2 * node + part, unit[DEMAND_P + part])
            _remove(state, intact, undo, lane, at.q_range + 2 * source + part, unit[Q_LOW + part])
            for place in (at.room + 2 * source, at.island_room + 2 * island):
                _remove(state, intact, undo, lane, place + part, unit[ROOM_UP + part])
        _remove(state, intact, undo, lane, at.units + source, unit[REGULATES])
        if undo or (unit[REGULATES] > 0 and state[at.units + source, lane] == 0):
            _strip_source(at, state, intact, undo, lane, source)
    for k in members(trips.dead_nodes, rows.dead_list[row]):
        node = trips.dead_nodes.items[k]
        source, shunt = grid.source_at[node], grid.shunt_at[node]
        island = max(int(intact[at.island + node]) - 1, 0)
        _change(state, intact, undo, lane, at.island + node, 0.0)
        for line in members(grid.lines_at, node):
            _change(state, intact, undo, lane, at.closed + grid.lines_at.items[line], 0.0)
        for part in range(2):
            _change(state, intact, undo, lane, at.demand + 2 * node + part, 0.0)
            if shunt >= 0:
                _change(state, intact, undo, lane, at.shunt + 2 * shunt + part, 0.0)
            if source >= 0:
                room = state[at.room + 2 * source + part, lane]
                _remove(state, intact, undo, lane, at.island_room + 2 * island + part, room)
                _change(state, intact, undo, lane, at.room + 2 * source + part, 0.0)
        if source >= 0:
            _strip_source(at, state, intact, undo, lane, source)
