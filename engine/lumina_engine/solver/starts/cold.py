"""Starting iterates. Slacks need not match their limits at first, so any point can be a start."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.program import Inputs, Iterate, Settings
from lumina_engine.solver.kernels.starting_point import Start, fill_start
from lumina_engine.solver.solution import Solution, solve

# The gap is small enough for 0.01 % of a cost that is nearly nil.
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
    inputs: Inputs | None = None,
    flows: Floats | None = None,
) -> Iterate:
    """At `point`, or else flat, with every s * z equal to `gap`.

    A slack starts as large as its limit's distance or violation, and no smaller than `room`.
    The formulation's `inputs`, and the point's `flows` by line, are worked out unless given.
    """
    circuit, inputs = formulation.circuit, inputs or formulation.inputs(conditions)
    if point is None:
        va, vm = (part[None] for part in circuit.flat_voltages)
        equipment = np.full((1, formulation.columns[0].stop), np.nan)
    else:
        va, vm = np.radians(point.va), np.where(point.vm == 0, 1.0, point.vm)
        totals = circuit.equipment.quantities(point)
        equipment = circuit.equipment.in_pieces(totals, formulation.pieces)
    va, vm = circuit.by_node(va), circuit.by_node(vm, 1.0)
    given = va, vm, equipment, circuit.flows(va, vm) if flows is None else flows
    start = Start._make([*map(np.ascontiguousarray, given), float(gap), float(room)])
    program, price, rows = (
        formulation.program,
        formulation.excess_prices(conditions),
        len(conditions),
    )
    pairs = rows, price.shape[1] + len(program.monitored.soft_rows)
    x = np.zeros((rows, 4 * len(circuit) + inputs.span.shape[1]))
    fill_start(
        program, inputs, price, start, iterate := Iterate(x, np.empty(pairs), np.empty(pairs))
    )
    return iterate


def solve_afresh(
    formulation: Formulation,
    conditions: Conditions,
    settings: Settings,
    point: Point | None = None,
    gap: float = 1.0,
    room: float = 1.0,
    flows: Floats | None = None,
    keep_iterate: bool = False,
) -> Solution:
    """From a `fresh_start`."""
    inputs = formulation.inputs(conditions)
    start = fresh_start(formulation, conditions, point, gap, room, inputs, flows)
    return solve(formulation, conditions, settings, start, keep_iterate=keep_iterate, inputs=inputs)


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
        chosen, own = take(conditions, tried), settings._replace(**retry.settings)
        solution = solve_afresh(formulation, chosen, own, near, retry.gap, retry.room)
        yield retry.start, tried, solution
        rows = np.setdiff1d(rows, tried[solution.solved])


def solve_with_retries(
    formulation: Formulation, conditions: Conditions, settings: Settings, point: Point | None = None
) -> Iterator[tuple[Ints, Solution]]:
    """`retries`, for a caller that does not record the start."""
    return (tried[1:] for tried in retries(formulation, conditions, settings, point))
