"""Starting iterates. Slacks need not match their limits at first, so any point can be a start."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints, side_by_side, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.program import VA, VM, Iterate, Settings
from lumina_engine.solver.solution import Solution, solve

COLD = Settings(mean_gap=2e-9, iterations=120, max_short_steps=12, max_gap=1e3)


class Retry(NamedTuple):
    start: Attempt
    gap: float
    room: float
    settings: dict[str, Any]


_SHORT_STEPS = {
    "iterations": 250,
    "max_short_steps": 60,
    "corrector_weight": 1.0,
    "min_centring": 0.2,
    "max_step": 0.2,
}
_SHORTEST_STEPS = {
    "iterations": 600,
    "max_short_steps": 150,
    "corrector_weight": 0.0,
    "min_centring": 0.5,
    "max_step": 0.05,
}
# For any program that must converge: each is tried on the rows that the ones before have left.
RETRIES = (
    Retry(Attempt.GIVEN, 0.1, 0.1, {}),
    Retry(Attempt.FLAT, 1.0, 1.0, {}),
    Retry(Attempt.FLAT, 1.0, 1.0, {"inertia_correction": False}),
    Retry(Attempt.STORED, 1.0, 0.1, {}),
    Retry(Attempt.GIVEN, 1.0, 0.3, _SHORT_STEPS),
    Retry(Attempt.FLAT, 1.0, 1.0, _SHORT_STEPS),
    Retry(Attempt.FLAT, 10.0, 0.1, _SHORTEST_STEPS),
    Retry(Attempt.STORED, 10.0, 0.1, _SHORTEST_STEPS),
)


def fresh_start(
    formulation: Formulation,
    conditions: Conditions,
    point: Point | None = None,
    gap: float = 1.0,
    room: float = 1.0,
) -> Iterate:
    """At `point`, or else flat, with every s * z equal to `gap`.

    A slack starts as large as its limit's distance or violation, and no smaller than `room`.
    """
    circuit, program, inputs = (
        formulation.circuit,
        formulation.program,
        formulation.inputs(conditions),
    )
    nodes, lines, monitored = program.nodes, program.lines, program.monitored
    va, vm = (part[None] for part in circuit.quiet_voltages)
    span = np.where(inputs.span > 0, inputs.span, 1.0)
    value = (np.clip(inputs.lower, -10, None) + np.clip(inputs.lower + span, None, 10)) / 2
    extras = slice(formulation.columns[0].stop, None)
    value = value + np.zeros((len(conditions), 1))
    value[:, extras] = 0.0
    if point is not None:
        dead = point.vm == 0
        va, vm = np.radians(point.va), np.where(dead, 1.0, point.vm)
        totals = circuit.equipment.quantities(point)
        value[:, : extras.start] = circuit.equipment.in_pieces(totals, formulation.pieces)
    share = np.where(inputs.span > 0, np.clip((value - inputs.lower) / span, 0, 1), 0.5)

    voltages = np.zeros((len(va), len(circuit), 4))
    voltages[..., VA], voltages[..., VM] = circuit.by_node(va), circuit.by_node(vm, 1.0)
    x = side_by_side([voltages.reshape(len(va), 4 * len(circuit)), share])
    va, vm = voltages[..., VA], voltages[..., VM]

    rating = inputs.rating[:, monitored.thermal_lines]
    flow = circuit.flows(va, vm)[:, monitored.thermal_lines]
    overload = 0.5 * (flow**2 / rating - rating)
    lead = (va[:, lines.near] - va[:, lines.far])[:, monitored.angle_lines]
    most, least = lines.angle[monitored.angle_lines].T
    # An injection that costs more than it can earn rests on its lower limit.
    resting = np.zeros_like(share)
    resting[:, extras] = np.maximum(program.injections.cost[extras, -2], 0) * inputs.span[:, extras]
    lower_room = np.maximum(share, room / span)
    lower_room = np.minimum(lower_room, gap / np.maximum(resting, 1e-300))
    s = side_by_side([
        _paired(nodes.vmax - vm, vm - nodes.vmin, room),
        _paired(np.maximum(1 - share, room / span), lower_room, 0.0),
        _paired(overload, overload, room * rating),
        _paired(most - lead, lead - least, room),
    ])  # fmt: skip
    price = formulation.excess_price
    z = np.minimum(gap / s, price / 2)
    spare = (price - z)[:, monitored.soft_rows]
    return Iterate(x, np.hstack([gap / z, gap / spare]), np.hstack([z, spare]))


def _paired(upper: Floats, lower: Floats, least: Floats | float) -> Floats:
    both = np.broadcast_arrays(np.maximum(np.abs(upper), least), np.maximum(np.abs(lower), least))
    return np.stack(both, axis=-1).reshape(len(both[0]), 2 * both[0].shape[1])


def retries(
    formulation: Formulation, conditions: Conditions, settings: Settings, point: Point | None = None
) -> Iterator[tuple[Attempt, Ints, Solution]]:
    """Goes through `RETRIES`. Yields the start of each try, its rows, and its solution."""
    rows = np.arange(len(conditions))
    for retry in RETRIES:
        tried, near = rows, None
        if retry.start == Attempt.GIVEN:
            tried = rows[:0] if point is None else rows[np.isfinite(point.vm[rows]).all(axis=1)]
            near = None if point is None else take(point, tried)
        elif retry.start == Attempt.STORED:
            near = take(Point.stated(formulation.circuit.network), np.zeros_like(rows))
        if not len(tried):
            continue
        chosen = take(conditions, tried)
        start = fresh_start(formulation, chosen, near, retry.gap, retry.room)
        solution = solve(formulation, chosen, settings._replace(**retry.settings), start)
        yield retry.start, tried, solution
        rows = np.setdiff1d(rows, tried[solution.solved])


def solve_with_retries(
    formulation: Formulation, conditions: Conditions, settings: Settings, point: Point | None = None
) -> Iterator[tuple[Ints, Solution]]:
    """`retries`, for a caller that does not record the start."""
    return (tried[1:] for tried in retries(formulation, conditions, settings, point))
