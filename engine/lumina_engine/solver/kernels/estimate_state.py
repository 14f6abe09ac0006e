"""What the outage estimate works on, and how a line's flow follows the changes at its ends."""

from typing import Any, NamedTuple

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.lanes import Lanes, formula, get, if_less
from lumina_engine.solver.kernels.reactive_limits import Sources

# Columns of a line, as seen from its heavier end, which is its near one.
WEIGHT, RESISTANCE, P, Q, NEAR_DQ, FAR_DQ = range(6)
PER_RATING, LOADING_ROOM, LEAD_ROOM, LAG_ROOM, IS_CURRENT = range(6, 11)
# Columns of a node. UP and DOWN are L^-1 times the units' shares of a gap. The last two are of its
# subtree: the angle or voltage that is too small to matter there, and the gap that is.
STIFFNESS, RISE_ROOM, FALL_ROOM, SUPPLY_ROOM, ABSORB_ROOM, IS_LIMITED, ISLAND = range(7)
UP, DOWN, SMALL_CHANGE, SMALL_GAP = range(7, 11)
# Rows of a group of outages. LINE is -1 for a unit, and so is FAR. SPLITS is 1 for a bridge.
NEAR, FAR, LINE, SPLITS, P_WEIGHT, Q_WEIGHT, MW, NEAR_MVAR, FAR_MVAR, LACKING = range(10)
LOST_SUPPLY, LOST_ABSORB, OWN_LOSS, OUTAGE_ROWS = range(10, 14)
# Rows of what is found for the group as a whole.
P_LEFT, Q_LEFT, OPENING, NEAR_U, FAR_U, LOWEST_U, HIGHEST_U, ABSORBED, BEYOND_Q = range(9)
UNSETTLED, LOSSES, TOTALS = range(9, 12)
# Why a node was not passed over.
UNREACHED, BY_ANGLE, BY_VOLTAGE, BY_CORRECTION = range(4)


class Grid(NamedTuple):
    near: Any
    far: Any
    lines: Floats  # [line, column]
    nodes: Floats  # [node, column]
    first_line: Ints  # a line belongs to the lower of its nodes
    subtree_start: Ints
    sources: Sources


class Work(NamedTuple):
    """The first nine are by node, and zero between groups."""

    angle: Floats
    u: Floats
    across: Floats  # L^-1 e in B''
    reach: Floats  # B''^-1 e
    injected: Floats  # see `reactive_limits`
    shift: Floats  # the part of u that is due to that
    opened: Floats  # L^-1 e in B'
    correction: Floats  # the part of the angle that is due to the last step
    reached: Ints
    best: Floats  # the score and the element of each kind's buckets
    state: Floats  # of the sources reached
    path: Ints  # lists of nodes, descending
    nodes: Ints
    sources: Ints


@formula
def absorbed_mvar(lines: Floats, k: int, opening: Any) -> tuple[Any, Any]:
    """The further MVAr that a line takes at each end as its angle opens, to second order."""
    square = opening * opening * (0.5 * lines[k, WEIGHT])
    return square + opening * lines[k, NEAR_DQ], square - opening * lines[k, FAR_DQ]


@formula
def moved_by_voltage(lines: Floats, k: int, opening: Any, near_u: Any, far_u: Any) -> Any:
    """The MW that the new voltages add to a line's flow."""
    through = opening * lines[k, WEIGHT]
    return far_u * (through + lines[k, NEAR_DQ]) + near_u * (through - lines[k, FAR_DQ])


@formula
def mvar_change(lines: Floats, k: int, opening: Any, near_u: Any, far_u: Any) -> Any:
    by_voltage = (near_u - far_u) * lines[k, WEIGHT] + near_u * (2 * lines[k, Q])
    return absorbed_mvar(lines, k, opening)[0] + by_voltage


@formula
def left_at(grid: Grid, outage: Floats, node: int, column: int, row: int) -> Lanes:
    """A node's value, less that of a unit that is lost there."""
    lost = if_less(abs(get(outage, NEAR) - node), 0.5, get(outage, row), 0.0)
    return grid.nodes[node, column] - if_less(get(outage, LINE), 0.0, lost, 0.0)
