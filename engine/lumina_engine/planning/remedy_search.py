"""Finds the additions that cure a run's infeasible rows, and what each of them is needed for."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Floats, Ints, take
from lumina_engine.io.sweeps.storage import open_sweep
from lumina_engine.network.model import Network
from lumina_engine.planning.additions import listed, upgraded
from lumina_engine.planning.sizing import Sizing
from lumina_engine.results.run import Run
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.load_shedding import LoadShedding
from lumina_engine.solver.problems.opf import LeastCostOpf
from lumina_engine.study.definition import LANES, Study

# What is being done, and how many of how many steps are finished. To cancel, raise from it.
Progress = Callable[[str, int, int], None]

INFEASIBLE = pl.col("verdict") == "infeasible"
_ROWS_A_ROUND = 48  # are sized at once; the others are then checked against that list
_BATCH_BUS_ROWS = 100_000


def find_additions(run: Run, jobs: int, report: Progress) -> tuple[Floats, pl.DataFrame]:
    """The amount at every site, and a line for each addition."""
    pool = ThreadPoolExecutor(jobs, "remedies")
    try:
        search = _Search(run, pool, jobs, report)
        search.size()
        table = search.credit()
        return search.sizing.amounts, table
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def study_on(run: Run, case: Network) -> Study:
    """The run's own sweep, outages and options on another case, with every row solved."""
    options = replace(run.record.options, model="none", confirm="all", redispatch=True)
    return replace(
        run.study, case=case, sweep=open_sweep(run.folder / "inputs", case), options=options
    )


class _Search:
    def __init__(self, run: Run, pool: Executor, jobs: int, report: Progress) -> None:
        self._run, self._pool, self._report = run, pool, report
        worst = run.scan().filter(INFEASIBLE).select("row", "shed_mw", "worst_bus", "worst_branch")
        self._table = worst.sort("row").collect()
        self._rows = self._table["row"].to_numpy()
        self.sizing = Sizing(run.study, self._study_with, pool, jobs)

    def size(self) -> None:
        """The list is shortened only once it cures every row, which may bring some back."""
        sizing, waiting, others, total = self.sizing, self._rows, self._rows, len(self._rows)

        def still_infeasible(rows: Ints) -> Ints:
            (shed,) = self._shortfalls([(sizing.amounts, rows)])
            return np.asarray(rows[np.isfinite(shed)])

        while len(waiting):
            shortened = sizing.amounts
            while len(waiting):
                self._report("Sizing the additions", total - len(waiting), total)
                sizing.cover(chosen := self._varied(waiting))
                others = np.setdiff1d(others, chosen)
                waiting = still_infeasible(np.setdiff1d(waiting, chosen))
            grown = np.flatnonzero(sizing.amounts > shortened)
            sizing.shorten(grown, partial(self._report, "Shortening the list"))
            waiting = still_infeasible(others)

    def credit(self) -> pl.DataFrame:
        """Leaves each addition out in turn. One that is not missed is dropped."""
        run, amounts = self._run, self.sizing.amounts
        chosen = np.flatnonzero(amounts)
        uses = self._uses(self._rows)
        is_covered = np.asarray((uses <= amounts[chosen]).all(axis=1))
        is_cured = is_covered.copy()
        is_cured[~is_covered] = np.isnan(self._shortfalls([(amounts, self._rows[~is_covered])])[0])
        cured, may_miss = self._rows[is_cured], ((uses > 0) | ~is_covered[:, None])[is_cured]
        # [row, addition]: the MW shed without it. A row that need not use it is not solved.
        shed = np.full(may_miss.shape, np.nan)
        asked = [
            (self.sizing.without(s), cured[may_miss[:, k]]) for k, s in enumerate(chosen.tolist())
        ]
        for k, found in enumerate(self._shortfalls(asked, "Leaving out each addition")):
            shed[may_miss[:, k], k] = found
            if np.isnan(found).all():
                self.sizing.amounts = self.sizing.without(chosen[k])
                return self.credit()

        misses, hours = np.isfinite(shed), run.record.hours_per_row
        # A scenario's outages exclude one another, so it counts by its worst.
        worst = np.zeros((run.record.scenarios, len(chosen)))
        np.fmax.at(worst, cured // run.record.width, shed)
        order = np.argsort(-misses.sum(axis=0), kind="stable")
        left_in_turn = self._left_in_turn(
            chosen[order], cured, may_miss[:, order], misses[:, order]
        )
        table = listed(run.study.case, chosen, amounts[chosen]).with_columns(
            rows_cured=misses.sum(axis=0),
            max_shed_mw=worst.max(axis=0),
            shed_mwh=worst.sum(axis=0) * hours if hours else pl.lit(None, pl.Float64),
        )[order]
        table = table.with_columns(rows_left=left_in_turn + len(self._rows) - len(cured))
        return table.select(pl.exclude("kind", "element"), "kind", "element")

    def _uses(self, rows: Ints) -> Floats:
        """[row, addition], as `Sizing.uses`."""
        chosen, batches = np.flatnonzero(self.sizing.amounts), self._batches(rows)
        uses = np.empty((len(rows), len(chosen)))
        found = self._pool.map(lambda places: self.sizing.uses(rows[places])[:, chosen], batches)
        for done, (places, part) in enumerate(zip(batches, found, strict=True)):
            self._report("Finding what each row uses", done, len(batches))
            uses[places] = part
        return uses

    def _left_in_turn(self, order: Ints, rows: Ints, may_miss: Bools, misses: Bools) -> Ints:
        """How many of the rows are still infeasible as each addition is built after the last."""
        amounts, asked, left = self.sizing.amounts, [], np.zeros_like(order)
        for built in range(1, len(order)):
            is_left = misses[:, built:].any(axis=1)
            left[built - 1] = is_left.sum()
            so_far = amounts * np.isin(np.arange(len(amounts)), order[:built])
            asked.append((so_far, rows[may_miss[:, built:].any(axis=1) & ~is_left]))
        for k, shed in enumerate(self._shortfalls(asked, "Building them one by one")):
            left[k] += np.isfinite(shed).sum()
        return left

    def _varied(self, rows: Ints) -> Ints:
        """The worst row of each kind of trouble first, then the second worst of each, and so on."""
        table = self._table.filter(pl.col("row").is_in(rows)).sort("shed_mw", descending=True)
        turn = pl.int_range(pl.len()).over("worst_bus", "worst_branch")
        return np.sort(table.sort(turn, maintain_order=True)["row"].to_numpy()[:_ROWS_A_ROUND])

    def _study_with(self, amounts: Floats) -> Study:
        return study_on(self._run, upgraded(self._run.study.case, amounts))

    def _batches(self, rows: Ints) -> list[Ints]:
        """Places among the rows. Intact rows and outage rows are kept apart."""
        study = self._run.study
        size = max(_BATCH_BUS_ROWS // len(study.case.buses), 3 * LANES)
        kinds = (np.flatnonzero(study.is_outage(rows) == outage) for outage in (False, True))
        return [kind[start : start + size] for kind in kinds for start in range(0, len(kind), size)]

    def _shortfalls(
        self, asked: Sequence[tuple[Floats, Ints]], stage: str = "Checking the other rows"
    ) -> list[Floats]:
        """For each choice of amounts and rows, the MW that each row must still shed.

        It is NaN where the row has a dispatch.
        """
        work = [(k, places) for k, (_, rows) in enumerate(asked) for places in self._batches(rows)]
        futures = [
            self._pool.submit(self._shortfall, asked[k][0], asked[k][1][places])
            for k, places in work
        ]
        shed = [np.empty(len(rows)) for _, rows in asked]
        for done, ((k, places), future) in enumerate(zip(work, futures, strict=True)):
            self._report(stage, done, len(work))
            shed[k][places] = future.result()
        return shed

    def _shortfall(self, amounts: Floats, rows: Ints) -> Floats:
        """The least load shedding alone settles most rows, and the OPF's attempts the rest."""
        study = self._study_with(amounts)
        conditions = study.conditions(rows)
        opf = LeastCostOpf(Circuit(study.network_for(rows[0]), conditions.rating is not None), None)
        shed = _shed_mw(first := opf.load_shedding.solve(conditions))
        if len(doubtful := np.flatnonzero(np.isfinite(shed) & ~first.is_beyond_doubt)):
            _, unsolved, shedding = opf.settle(take(conditions, doubtful))
            shed[doubtful] = np.nan
            if shedding is not None:
                shed[doubtful[unsolved]] = _shed_mw(shedding)
        return shed


def _shed_mw(shedding: LoadShedding) -> Floats:
    mw = np.bincount(shedding.relief.row, shedding.relief.shed_mw, len(shedding.found))
    return np.where(shedding.is_needed | ~shedding.found, mw, np.nan)
