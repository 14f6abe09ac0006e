"""The intact ok rows with the least headroom, found without measuring every row's.

The most stressed are measured first. The rest follow in ever larger blocks, and a row that is shown
to bear as much load as the last of the closest calls so far needs no measuring.
"""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.results.summary import CLOSEST_CALLS
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Findings, column, stacked

ACCURACY_PCT = 0.005  # rows this close in headroom count as tied
GROWTH = 4  # of the rows seen, from one block to the next
_STRESSES = "load_mw", "max_price", "max_loading_pct"


def with_closest_calls(study: Study, findings: Findings, workers: Workers) -> Findings:
    """Fills in the headroom of some rows, among them the `CLOSEST_CALLS` with the least.

    A study of outages has none: the intact grid's headroom would overstate what it can bear.
    """
    if not study.options.intact_margin or study.contingencies:
        return findings
    table, limits = findings.scenarios, [findings.limits]
    ok = np.flatnonzero((table["verdict"] == Verdict.OK) & ~study.is_outage(table["row"]))
    ok = ok[np.argsort(table["row"][ok])]
    order = ok[_most_stressed_first([column(table, name)[ok] for name in _STRESSES])]
    headroom, done = table["headroom_pct"], 0
    while done < len(order):
        block = order[done : max(GROWTH * done, CLOSEST_CALLS)]
        done += len(block)
        bar_pct = np.sort(headroom[ok])[:CLOSEST_CALLS][-1] - ACCURACY_PCT
        if len(block) > CLOSEST_CALLS and np.isfinite(bar_pct):
            short = _in_batches(workers, BatchSolver.may_fall_short, table["row"][block], bar_pct)
            block = block[np.concatenate(short)]
        if len(block):
            pct, limiting = zip(
                *_in_batches(workers, BatchSolver.find_headroom, table["row"][block]), strict=True
            )
            headroom[block] = np.concatenate(pct)
            limits += limiting
    return findings._replace(limits=stacked(limits))


def _most_stressed_first(stresses: list[Floats]) -> Ints:
    """The leaders by each measure take turns."""
    ranks = [np.argsort(np.argsort(-stress, kind="stable")) for stress in stresses]
    return np.argsort(np.min(ranks, axis=0), kind="stable")


def _in_batches(
    workers: Workers, method: Callable[..., Any], rows: Ints, *more: float
) -> list[Any]:
    parts = np.array_split(rows, ceil(len(rows) / workers.batch_rows))
    batches = [workers.submit(workers.ask, method, part, *more) for part in parts]
    return list(map(workers.result, batches))
