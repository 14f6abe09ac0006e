"""Reduces solved power flows to their extremes, and lists the limits that they break."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.solver.kernels.flow_state import Grid, Layout
from lumina_engine.solver.kernels.lanes import (
    WIDTH,
    Lanes,
    any_less,
    formula,
    get,
    if_less,
    kernel,
    larger,
    put,
    spread,
)

# The columns of `Findings.extremes`. Each of the first four is followed by its line or node.
LOADING, LOWEST, HIGHEST, CHANGE, BREAKS, EXTREMES = 0, 2, 4, 6, 8, 9
# The kinds of entry in `Findings.listed`.
THERMAL, VOLTAGE, ANGLE, VOLTAGE_CHANGE = range(4)


class Criteria(NamedTuple):
    """A *range* is four numbers: a value outside the first two breaks a limit, and one outside the
    last two is also listed."""

    per_rating: Floats  # [scenario, line]: 1 / rating^2
    most_loading: float  # the square of the share of a rating that breaks it
    listed_loading: Floats  # [scenario, line]: the square above which it is listed
    voltage_node: Ints  # the nodes whose voltage counts
    voltage: Floats  # [scenario, item, range]
    per_intact_voltage: Floats  # [scenario, item]; 0 where there is none
    change: Floats  # [scenario, 2 item]: greatest drop and rise, as shares of the intact voltage
    angle_line: Ints  # the lines that have an angle limit
    angle: Floats  # [scenario, item, range]


class Findings(NamedTuple):
    extremes: Floats  # [row, column]
    slack: Floats  # [row, island, 2]: the P and Q that its reference node adds to its schedule
    listed: Floats  # [entry, 4]: row, kind, line or node, and value
    entries: Ints  # [1]: how many, those that found no room included


@kernel
def _list(
    found: Findings, rows: Ints, scratch: Floats, kind: int, item: int, value: Lanes, past: Lanes
) -> None:
    put(scratch, 0, value)
    put(scratch, 1, past)
    for lane in range(WIDTH):
        if scratch[1, lane] > 0:
            k = found.entries[0]
            if k < len(found.listed):
                found.listed[k, 0], found.listed[k, 1] = rows[lane], kind
                found.listed[k, 2], found.listed[k, 3] = item, scratch[0, lane]
            found.entries[0] += 1


@formula
def _outside(value: Lanes, low: float, high: float) -> Lanes:
    return larger(low - value, value - high)


@formula
def _highest(best: tuple[Lanes, Lanes], value: Lanes, item: int) -> tuple[Lanes, Lanes]:
    return larger(value, best[0]), if_less(best[0], value, item, best[1])


@kernel
def judge(
    grid: Grid,
    at: Layout,
    criteria: Criteria,
    scenario: int,
    state: Floats,
    rows: Ints,
    found: Findings,
    scratch: Floats,
) -> None:
    """`rows` has the row in each lane that has just been solved for this scenario, else -1."""
    for lane in range(WIDTH):
        scratch[0, lane] = rows[lane] >= 0
    chosen, nothing = get(scratch, 0), (spread(-np.inf), spread(-1.0))

    loading, per_rating = (spread(0.0), spread(-1.0)), criteria.per_rating[scenario]
    listed = criteria.listed_loading[scenario]
    for line in range(len(per_rating)):
        squared = get(state, at.flow_squared + line) * per_rating[line] * chosen
        loading = _highest(loading, squared, line)
        if any_less(listed[line], squared):
            _list(found, rows, scratch, THERMAL, line, squared, squared - listed[line])
    excess = loading[0] - criteria.most_loading

    lowest = highest = change = nothing
    ranges, per_intact = criteria.voltage[scenario], criteria.per_intact_voltage[scenario]
    greatest = criteria.change[scenario]
    for k in range(len(criteria.voltage_node)):
        node = criteria.voltage_node[k]
        vm = get(state, 2 * node + 1)
        masked = if_less(0.5, get(state, at.island + node) * chosen, 0.0, -np.inf)
        lowest, highest = _highest(lowest, masked - vm, node), _highest(highest, masked + vm, node)
        past = masked + _outside(vm, ranges[k, 0], ranges[k, 1])
        if any_less(0.0, past):
            excess, past = larger(past, excess), masked + _outside(vm, ranges[k, 2], ranges[k, 3])
            if any_less(0.0, past):
                _list(found, rows, scratch, VOLTAGE, node, vm, past)
        if per_intact[k] > 0:
            moved = vm * per_intact[k] - 1.0
            change = _highest(change, masked + abs(moved), node)
            past = masked + _outside(moved, -greatest[2 * k], greatest[2 * k + 1])
            if any_less(0.0, past):
                excess = larger(past, excess)
                _list(found, rows, scratch, VOLTAGE_CHANGE, node, moved, past)

    ranges = criteria.angle[scenario]
    for k in range(len(criteria.angle_line)):
        line = criteria.angle_line[k]
        lead = get(state, 2 * grid.near[line]) - get(state, 2 * grid.far[line])
        counts = get(state, at.closed + line) * chosen
        past = counts * _outside(lead, ranges[k, 0], ranges[k, 1])
        if any_less(0.0, past):
            excess, past = larger(past, excess), counts * _outside(lead, ranges[k, 2], ranges[k, 3])
            _list(found, rows, scratch, ANGLE, line, lead, past)

    for column, best in (
        (LOADING, loading),
        (LOWEST, lowest),
        (HIGHEST, highest),
        (CHANGE, change),
    ):
        put(scratch, column, best[0])
        put(scratch, column + 1, best[1])
    put(scratch, BREAKS, excess)
    for lane in range(WIDTH):
        row = rows[lane]
        if row < 0:
            continue
        for column in range(EXTREMES):
            found.extremes[row, column] = scratch[column, lane]
        for island in range(found.slack.shape[1]):
            node = int(state[at.slack + island, lane])
            if node >= 0:
                supplied = at.supplied + 2 * grid.source_at[node]
                left = state[at.unbalanced + island, lane]
                found.slack[row, island, 0] = state[supplied, lane] + left
                found.slack[row, island, 1] = state[supplied + 1, lane]
