"""The intact ok rows with the least headroom, found without measuring every row's.

The likeliest are measured first. Any other row that is shown to bear as much load as the last of
those needs no measuring.
"""

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Findings, column, stacked

CLOSEST_CALLS = 8
ACCURACY_PCT = 0.02  # rows this close in headroom count as tied
_STRESSES = "load_mw", "max_price", "max_loading_pct"


def with_closest_calls(study: Study, findings: Findings, workers: Workers) -> Findings:
    """Fills in the headroom of some rows, among them the `CLOSEST_CALLS` with the least."""
    if not study.options.intact_margin:
        return findings
    table, limits = findings.scenarios, [findings.limits]
    ok = np.flatnonzero((table["verdict"] == Verdict.OK) & ~study.is_outage(table["row"]))
    ok = ok[np.argsort(table["row"][ok])]
    left = ok[_most_stressed_first([column(table, name)[ok] for name in _STRESSES])]
    count, tested_pct, headroom = CLOSEST_CALLS, np.inf, table["headroom_pct"]
    while len(left):
        chosen, left, count = left[:count], left[count:], 2 * count
        measured = workers.submit(workers.ask, BatchSolver.find_headroom, table["row"][chosen])
        headroom[chosen], limiting = measured.result()
        limits.append(limiting)
        bar_pct = np.sort(headroom[ok])[:CLOSEST_CALLS][-1] - ACCURACY_PCT
        if len(left) > CLOSEST_CALLS and bar_pct < tested_pct - ACCURACY_PCT:
            left, tested_pct = left[_may_fall_short(table["row"][left], bar_pct, workers)], bar_pct
    return findings._replace(limits=stacked(limits))


def _most_stressed_first(stresses: list[Floats]) -> Ints:
    """The leaders by each measure take turns."""
    ranks = [np.argsort(np.argsort(-stress, kind="stable")) for stress in stresses]
    return np.argsort(np.min(ranks, axis=0), kind="stable")


def _may_fall_short(rows: Ints, pct: float, workers: Workers) -> Bools:
    parts = np.array_split(rows, -(-len(rows) // workers.batch_rows))
    batches = [workers.submit(workers.ask, BatchSolver.may_fall_short, part, pct) for part in parts]
    return np.concatenate([batch.result() for batch in batches])
