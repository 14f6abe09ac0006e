"""Starts that depend on the case and the row alone, and the best of several of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q, Iterate, Outputs, Settings
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import COLD, fresh_start

SAME_OPTIMUM = 3e-5  # of the objective: within the accuracy of two solves
SOLVED_AT_ONCE = 100_000  # starts times rows times nodes
RANDOM_START_NODES = 2560  # starts times nodes: a large grid gets fewer
RANDOM_STARTS = 2, 64  # the fewest and the most


class Start(NamedTuple):
    attempt: Attempt
    iterate: Callable[[Formulation, Conditions], Iterate]


class Best(NamedTuple):
    solution: Solution
    attempt: Ints
    is_confirmed: Bools  # two starts or more led to this optimum, and none to another


def _continued(level: float, formulation: Formulation, conditions: Conditions) -> Iterate:
    """Near the optimum for the loads at this level; NaN, which fails at once, if there is none."""
    other = conditions.at_level(level)
    start = fresh_start(formulation, other)
    out = solve(formulation, other, COLD._replace(target_gap=3e-3), start, keep_iterate=True).out
    return Iterate(out.x, out.s, out.z)


def _high_voltage(formulation: Formulation, conditions: Conditions) -> Iterate:
    circuit = formulation.circuit
    half_band = np.median(circuit.nodes.vmax - circuit.nodes.vmin) / 2
    point = _point(formulation, conditions, 0.9 * half_band, 0.5, 0.95)
    return fresh_start(formulation, conditions, point, room=0.1)


def _random(index: int, formulation: Formulation, conditions: Conditions) -> Iterate:
    """These come in pairs, either side of the flat start. Some have prices or a weak barrier."""
    circuit, random = formulation.circuit, np.random.default_rng(index // 2)
    sign, band = (-1) ** index, np.median(circuit.nodes.vmax - circuit.nodes.vmin)
    rise, lam_p, lam_q = sign * circuit.smoothed(random.normal(size=(3, len(circuit.node))))
    p_share, q_share = 0.5 + sign * random.uniform(-0.5, 0.5, (2, len(circuit.network.gens)))
    point = _point(formulation, conditions, band / 2 * rise, p_share, q_share)
    gap = 0.03 if index // 2 % 3 == 2 else 3.0
    start = fresh_start(formulation, conditions, point, gap, room=0.1)
    if index // 2 % 2:
        start.x[:, 4 * circuit.node + LAM_P], start.x[:, 4 * circuit.node + LAM_Q] = (
            3 * lam_p,
            3 * lam_q,
        )
    return start


def _point(
    formulation: Formulation,
    conditions: Conditions,
    rise: Floats | float,
    p_share: Floats | float,
    q_share: Floats | float,
) -> Point:
    """Voltages this far above flat, and units at these shares of their ranges."""
    circuit, rows = formulation.circuit, np.zeros(len(conditions), dtype=np.int64)
    (va, vm), point = circuit.flat_voltages, take(Point.stated(circuit.network), rows)
    low, high = (np.clip(b, -1e4, 1e4) for b in circuit.equipment.bounds(conditions))
    pg, qg = (
        low[:, part] + share * (high - low)[:, part] + 0 * point.pg
        for part, share in zip(circuit.equipment.in_point, (p_share, q_share), strict=False)
    )
    return replace(point, va=np.degrees(va)[None][rows], vm=(vm + rise)[None][rows], pg=pg, qg=qg)


FLAT = Start(Attempt.FLAT, fresh_start)
SMALL_BARRIER = Start(Attempt.SMALL_BARRIER, partial(fresh_start, gap=0.01, room=0.1))
FIRST_STARTS = FLAT, SMALL_BARRIER, Start(Attempt.HEAVIER_LOAD, partial(_continued, 1.5))


def further_starts(nodes: int) -> list[Start]:
    count = int(np.clip(RANDOM_START_NODES // nodes, *RANDOM_STARTS))
    return [
        Start(Attempt.LARGE_BARRIER, partial(fresh_start, gap=10.0, room=0.1)),
        Start(Attempt.LIGHTER_LOAD, partial(_continued, 0.85)),
        Start(Attempt.HEAVIER_LOAD, partial(_continued, 2.5)),
        Start(Attempt.HIGH_VOLTAGE, _high_voltage),
        *random_starts(range(count)),
    ]


def random_starts(indices: range) -> list[Start]:
    return [Start(Attempt.RANDOM, partial(_random, index)) for index in indices]


def best_of(
    formulation: Formulation, conditions: Conditions, settings: Settings, starts: Sequence[Start]
) -> Best:
    """Each row's lowest optimum. Of starts that tie, the first counts."""
    best: Outputs | None = None
    attempt, solved, agreeing = np.zeros((3, len(conditions)), dtype=np.int64)
    for start, out in zip(
        starts, _outcomes(formulation, conditions, settings, starts), strict=True
    ):
        if best is None:
            best = Outputs._make(part.copy() for part in out)
            best.objective[:], best.iterations[:] = np.nan, 0
        better = is_lower(out.objective, best.objective)
        agreeing += np.isfinite(out.objective) & ~is_lower(best.objective, out.objective)
        solved += np.isfinite(out.objective)
        iterations = best.iterations + out.iterations
        for kept, offered in zip(best, out, strict=True):
            kept[better] = offered[better]
        best.iterations[:], attempt[better], agreeing[better] = iterations, start.attempt, 1
    assert best is not None
    solution = Solution(formulation, conditions, formulation.inputs(conditions), best)
    return Best(solution, attempt, (agreeing == solved) & (agreeing > 1))


def is_lower(objective: Floats, other: Floats) -> Bools:
    """Whether each is another, lower optimum. NaN stands for none."""
    gain = other - objective
    return np.asarray(np.isfinite(objective) & ~(gain <= SAME_OPTIMUM * np.abs(objective) + 1e-7))


def _outcomes(
    formulation: Formulation, conditions: Conditions, settings: Settings, starts: Sequence[Start]
) -> Iterator[Outputs]:
    """Several starts of a few rows are solved together, to fill the lanes."""
    count = len(conditions)
    together = max(SOLVED_AT_ONCE // (count * len(formulation.circuit)), 8 // count, 1)
    for first in range(0, len(starts), together):
        iterates = [s.iterate(formulation, conditions) for s in starts[first : first + together]]
        stacked = Iterate(*(np.vstack(parts) for parts in zip(*iterates, strict=True)))
        repeated = take(conditions, np.tile(np.arange(count), len(iterates)))
        out = solve(formulation, repeated, settings, stacked).out
        for offset in range(0, len(repeated), count):
            yield Outputs._make(part[offset : offset + count] for part in out)
