"""Completes a start at given voltages and injections, one scenario at a time.

    s = max(|h|, room),    z = gap / s

so that every pair lies on the central path, whether or not its limit holds. A soft limit's z stays
below half its price w, and its excess is one more pair with multiplier w - z.
"""

import math
from typing import NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import entry, kernel
from lumina_engine.solver.kernels.program import VA, VM, Inputs, Iterate, Program


class Start(NamedTuple):
    """[1 or scenario, item]."""

    va: Floats
    vm: Floats
    equipment: Floats  # its injections, or NaN for the middle of their ranges; the extras are zero
    flow: Floats  # at each line's heavier end
    gap: float
    room: float


@entry
def fill_start(
    program: Program, inputs: Inputs, prices: Floats, start: Start, out: Iterate
) -> None:
    soft, pairs = program.monitored.soft_rows, prices.shape[1]
    for row in range(len(out.x)):
        x, s, z, price = out.x[row], out.s[row], out.z[row], prices[row % len(prices)]
        _network(program, inputs.rating[row % len(inputs.rating)], start, row, x, s)
        _injections(program, inputs, start, row, x, s)
        for k in range(pairs):
            z[k] = min(start.gap / s[k], price[k] / 2)
            s[k] = start.gap / z[k]
        for i in range(len(soft)):
            z[pairs + i] = price[soft[i]] - z[soft[i]]
            s[pairs + i] = start.gap / z[pairs + i]


@kernel
def _network(
    program: Program, rating: Floats, start: Start, row: int, x: Floats, s: Floats
) -> None:
    nodes, lines, monitored, room = program.nodes, program.lines, program.monitored, start.room
    va, vm, flow = start.va[row % len(start.va)], start.vm[row % len(start.vm)], start.flow
    for i in range(len(va)):
        x[4 * i + VA], x[4 * i + VM] = va[i], vm[i]
        s[2 * i] = max(abs(nodes.vmax[i] - vm[i]), room)
        s[2 * i + 1] = max(abs(vm[i] - nodes.vmin[i]), room)
    for index, e in enumerate(monitored.thermal_lines):
        k, mva = monitored.thermal_start + 2 * index, flow[row % len(flow), e]
        s[k] = s[k + 1] = max(0.5 * abs(mva * mva / rating[e] - rating[e]), room * rating[e])
    for index, e in enumerate(monitored.angle_lines):
        k, lead = monitored.angle_start + 2 * index, va[lines.near[e]] - va[lines.far[e]]
        s[k] = max(abs(lines.angle[e, 0] - lead), room)
        s[k + 1] = max(abs(lead - lines.angle[e, 1]), room)


@kernel
def _injections(
    program: Program, inputs: Inputs, start: Start, row: int, x: Floats, s: Floats
) -> None:
    nodes, given = len(program.nodes.bus), start.equipment[row % len(start.equipment)]
    lowers, spans = inputs.lower[row % len(inputs.lower)], inputs.span[row % len(inputs.span)]
    cost = program.injections.cost
    for j in range(len(spans)):
        lower, span, is_extra = lowers[j], spans[j] if spans[j] > 0 else 1.0, j >= len(given)
        value = 0.0 if is_extra else given[j]
        if math.isnan(value):
            value = (max(lower, -10.0) + min(lower + span, 10.0)) / 2
        share = min(max((value - lower) / span, 0.0), 1.0) if spans[j] > 0 else 0.5
        k, x[4 * nodes + j] = 2 * (nodes + j), share
        s[k], s[k + 1] = max(1 - share, start.room / span), max(share, start.room / span)
        # An extra that costs more than it can earn rests on its lower limit.
        resting = cost[j, cost.shape[1] - 2] * spans[j]
        if is_extra and resting > 0:
            s[k + 1] = min(s[k + 1], start.gap / resting)
