"""Calls the power flow kernel."""

from typing import NamedTuple

import numpy as np

from lumina_engine.arrays import Bools, Ints
from lumina_engine.solver.flow.states import States
from lumina_engine.solver.kernels.compensation import COLUMNS, GROUPS, Compensation
from lumina_engine.solver.kernels.flow_equations import MOST_RETURNS
from lumina_engine.solver.kernels.flow_limits import EXTREMES, Criteria, Findings
from lumina_engine.solver.kernels.flow_state import Grid, Lists, Rows, Trips
from lumina_engine.solver.kernels.lanes import WIDTH, lane_array
from lumina_engine.solver.kernels.power_flow import BY_LANE, EMPTY, Method, Results, Work, run_flows

NEWTON = Method(shares_factor=False, tolerance=1e-8, patience=12, most_steps=150, growth=1e3)
# From a solution nearby, Newton's method converges at once or not at all. Neither this nor the
# chord method has the steps to leave a source that cycles at its limit.
NEARBY_NEWTON = NEWTON._replace(patience=7, most_steps=2 * MOST_RETURNS, growth=4.0)
CHORD = Method(
    shares_factor=True, tolerance=1e-6, patience=14, most_steps=2 * MOST_RETURNS, growth=3.0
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
    own = np.arange(len(states))
    trips, rows = outages or (_NO_TRIPS, Rows(own, np.full_like(own, -1), own))
    count, at = len(rows.scenario), states.at
    judged = 0 if criteria is None else count
    room = 16 * judged
    while True:
        kept = np.empty((count * keep_states, at.size))
        out = Results(np.zeros(count, dtype=bool), np.zeros(count, np.int64), kept)
        found = Findings(
            extremes=np.full((judged, EXTREMES), np.nan),
            slack=np.zeros((judged, at.level - at.shared, 2)),
            listed=np.empty((room + 1_000_000 * bool(judged), 4)),  # untouched pages cost nothing
            entries=np.zeros(1, np.int64),
        )
        work, changes = _work(grid, at.size), _compensation(grid, method.shares_factor)
        values, limits = states.values, criteria or _NO_CRITERIA
        run_flows(grid, at, method, values, trips, rows, limits, work, changes, out, found)
        if (room := int(found.entries[0])) <= len(found.listed):
            found = found._replace(listed=found.listed[:room])
            return Run(out.solved, out.steps, States(at, kept), found)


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


def _compensation(grid: Grid, is_used: bool) -> Compensation:
    unknowns = 2 * len(grid.source_at) * is_used
    longest, square = GROUPS * min(unknowns // 2, WIDTH * grid.height), COLUMNS * GROUPS * is_used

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
