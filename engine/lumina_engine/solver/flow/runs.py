"""Calls the power flow kernel."""

import threading
from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.solver.flow.states import States
from lumina_engine.solver.kernels.compensation import COLUMNS, GROUPS, Compensation
from lumina_engine.solver.kernels.flow_limits import EXTREMES, Criteria, Findings
from lumina_engine.solver.kernels.flow_state import Grid, Lists, Rows, Trips
from lumina_engine.solver.kernels.lanes import WIDTH, lane_array
from lumina_engine.solver.kernels.power_flow import BY_LANE, EMPTY, Method, Results, Work, run_flows

DEADBAND = 1e-3
ROUNDING = 4e-15  # in a mismatch, for each p.u. of admittance; a small grid's ties have much
NEWTON = Method(
    shares_factor=False,
    tolerance=1e-8,
    most_steps_since_switch=12,
    most_steps=80,
    most_growth=1e3,
    deadband=np.inf,
)
# From a solution nearby, Newton's method converges at once or not at all.
NEARBY_NEWTON = NEWTON._replace(
    most_steps_since_switch=7, most_steps=60, most_growth=4.0, deadband=DEADBAND
)
CHORD = NEARBY_NEWTON._replace(
    shares_factor=True, tolerance=1e-6, most_steps_since_switch=14, most_growth=3.0
)

_NO_ITEMS, _NO_VALUES = np.empty(0, np.int64), np.empty((0, 0, 0))
_NO_LISTS = Lists(_NO_ITEMS, _NO_ITEMS)
_NO_TRIPS = Trips(
    _NO_LISTS, _NO_LISTS, _NO_LISTS, _NO_LISTS, _NO_ITEMS, _NO_VALUES, _NO_ITEMS, _NO_VALUES
)
_NO_TABLE = np.empty((0, 0))
_NO_CRITERIA = Criteria(
    _NO_TABLE, 0.0, _NO_TABLE, _NO_ITEMS, _NO_VALUES, _NO_TABLE, _NO_TABLE, _NO_ITEMS, _NO_VALUES
)


class Run(NamedTuple):
    solved: Bools
    steps: Ints
    states: States  # no rows unless they were kept
    findings: Findings  # no rows unless there were criteria


def run(
    grid: Grid,
    method: Method,
    states: States,
    outages: tuple[Trips, Rows] | None = None,
    criteria: Criteria | None = None,
    keep_states: bool = True,
) -> Run:
    """Solves each state or, with `outages`, each of their rows."""
    least = ROUNDING * np.abs(grid.y).max(initial=0.0)
    method, own = method._replace(tolerance=max(method.tolerance, least)), np.arange(len(states))
    trips, rows = outages or (_NO_TRIPS, Rows(own, np.full_like(own, -1), own))
    count, at = len(rows.scenario), states.at
    judged, space = 0 if criteria is None else count, _space(grid, at.size)
    while True:
        kept = np.empty((count * keep_states, at.size))
        out = Results(np.zeros(count, dtype=bool), np.zeros(count, np.int64), kept)
        found = Findings(
            extremes=np.full((judged, EXTREMES), np.nan),
            slack=np.zeros((judged, at.level - at.shared, 2)),
            listed=space.listed,
            entries=np.zeros(1, np.int64),
        )
        values, limits, work = states.values, criteria or _NO_CRITERIA, space.work
        run_flows(grid, at, method, values, trips, rows, limits, work, space.changes, out, found)
        if (entries := int(found.entries[0])) <= len(space.listed):
            found = found._replace(listed=space.listed[:entries].copy())
            return Run(out.solved, out.steps, States(at, kept), found)
        space.listed = np.empty((2 * entries, 4))


class _Space(threading.local):
    """A thread's scratch arrays. Fresh memory would take as long as solving a small grid."""

    shape: tuple[int, ...] = ()
    work: Work
    changes: Compensation
    listed: Floats


_SPACE = _Space()


def _space(grid: Grid, size: int) -> _Space:
    shape = len(grid.source_at), len(grid.symbolic.row), grid.height
    if _SPACE.shape != shape or len(_SPACE.work.state) < size:
        _SPACE.work, _SPACE.changes = _work(grid, size), _compensation(grid)
        _SPACE.shape, _SPACE.listed = shape, np.empty((1_000_000, 4))
    return _SPACE


def _work(grid: Grid, size: int) -> Work:
    unknowns = 2 * len(grid.source_at)
    entries = 2 * unknowns + 8 * len(grid.symbolic.row)
    return Work(
        state=lane_array(size),
        residual=lane_array(unknowns),
        matrix=lane_array(entries),
        factors=np.empty(entries),
        up=lane_array(unknowns),
        down=lane_array(unknowns),
        by_level=lane_array(unknowns),
        by_lane=lane_array(BY_LANE),
        scratch=lane_array(EXTREMES),
        row=np.full(WIDTH, EMPTY),
        steps_since_switch=np.zeros(WIDTH, np.int64),
        judged=np.zeros(WIDTH, np.int64),
    )


def _compensation(grid: Grid) -> Compensation:
    unknowns = 2 * len(grid.source_at)
    longest, square = GROUPS * min(unknowns // 2, WIDTH * grid.height), COLUMNS * GROUPS

    def of_each_lane(rows: int) -> np.ndarray:
        return lane_array(WIDTH * rows).reshape(WIDTH, rows, WIDTH)

    return Compensation(
        columns=np.zeros(WIDTH, np.int64),
        found=np.zeros(WIDTH, np.int64),
        is_stale=np.zeros(WIDTH, dtype=bool),
        unknown=np.zeros((WIDTH, COLUMNS), np.int64),
        first=np.zeros((WIDTH, COLUMNS), np.int64),
        d=np.zeros((WIDTH, COLUMNS, 4)),
        inner=of_each_lane(square),
        upper=of_each_lane(square),
        lower=of_each_lane(square),
        pivot=np.zeros((WIDTH, COLUMNS), np.int64),
        scale=np.zeros((WIDTH, COLUMNS)),
        path_start=np.zeros((WIDTH, GROUPS + 1), np.int64),
        path=np.empty((WIDTH, longest), np.uint32),
        w=of_each_lane(2 * longest),
        v=of_each_lane(2 * longest),
        scratch_w=lane_array(unknowns),
        scratch_v=lane_array(unknowns),
        small=lane_array(2 * GROUPS),
    )
