"""One batch of answers, from the solver to the table that a run stores."""

from functools import cached_property

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.islands import islands
from lumina_engine.network.physics import in_service
from lumina_engine.planning.capacity import Batch, Capacity, EndedBy
from lumina_engine.planning.columns import STORED
from lumina_engine.planning.optimal import ByOptimisation
from lumina_engine.planning.pruning import LeastCapacity
from lumina_engine.planning.questions import Hosting, Question, holds_dispatch
from lumina_engine.planning.scheduled import ByPowerFlow
from lumina_engine.solver.results import Family
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.columns import FAMILY_KIND


def find_answers(
    batch_solver: BatchSolver, question: Question, answers: Ints, counted: Bools, prune: bool = True
) -> pl.DataFrame:
    """Answers are numbered by candidate, and then by scenario. `counted` is [answer, slot]."""
    study = batch_solver.study
    batch = Batch(study, question, *np.divmod(answers, len(study.sweep)))
    method = _Rows(batch, method_for(batch_solver, batch))
    least = LeastCapacity(batch, method, counted, batch_solver.batch_rows()).find(prune)
    # Limits that the case leaves open are closed far away, which is no finding.
    far = batch_solver.solver(outage=False).circuit.equipment.unbounded_mw
    least.capacity.ended_by[least.capacity.mw > 0.8 * far] = EndedBy.NOTHING
    return _table(batch, least)


def method_for(batch_solver: BatchSolver, batch: Batch) -> ByOptimisation | ByPowerFlow:
    is_held = holds_dispatch(batch.study.dispatch, batch.study.options)
    return (ByPowerFlow if is_held else ByOptimisation)(batch_solver, batch)


class _Rows:
    """Answers for a row whose candidate is disconnected, and leaves the others to the solver."""

    def __init__(self, batch: Batch, solver: ByOptimisation | ByPowerFlow) -> None:
        self._batch, self._solver = batch, solver

    def capacity(self, answer: Ints, slot: Ints) -> Capacity:
        batch = self._batch
        conditions, lost = batch.study.conditions_and_lost_load(batch.rows(answer, slot))
        if not (cut_off := batch.is_cut_off(conditions, answer)).any():
            return self._solver.capacity(answer, slot, conditions)
        is_load = isinstance(batch.question, Hosting) and batch.question.add == "load"
        allowed = batch.study.options.allow_lost_load if is_load else 0.0
        capacity = Capacity.of(np.where(slot > 0, allowed - lost, 0).clip(0), EndedBy.CUT_OFF)
        if (rows := np.flatnonzero(~cut_off)).size:
            found = self._solver.capacity(answer[rows], slot[rows], take(conditions, rows))
            overwrite(capacity, rows, found)
        return capacity

    def stress(self, answer: Ints, slot: Ints, mw: Floats) -> Floats:
        batch, stress = self._batch, self._solver.stress(answer, slot, mw)
        rows = np.flatnonzero((stress == 0) & self._may_cut_off[slot - 1])
        if isinstance(batch.question, Hosting) and len(rows):
            # Whether an island stays energised can depend on the MW that are added.
            own, study = answer[rows], batch.study
            intact = study.conditions(batch.rows(own, 0))
            for conditions in (intact, batch.connected(intact, own, mw[own])):
                outaged, _ = study.outages.apply(conditions, slot[rows] - 1)
                stress[rows[batch.is_cut_off(outaged, own)]] = np.inf
        return stress

    @cached_property
    def _may_cut_off(self) -> Bools:
        """The outages that split the grid, or take a unit from one that is split."""
        study = self._batch.study
        intact = study.sweep.conditions(np.unique(self._batch.scenario))
        may = np.zeros(len(study.contingencies), dtype=bool)
        for closed in np.unique(in_service(study.intact, intact).branches, axis=0):
            may |= np.diff(study.outages.separated(closed).starts) > 0
            if len(np.unique(islands(study.intact, closed)[study.intact.bus_on])) > 1:
                may |= np.diff(study.outages.gens.starts) > 0
        return may


def _table(batch: Batch, least: LeastCapacity) -> pl.DataFrame:
    capacity, known = least.capacity, np.isfinite(least.capacity.mw)
    at_bus = np.isin(capacity.family, [f for f in Family if FAMILY_KIND[f.name.lower()] == "bus"])
    element = capacity.element + 1
    element[at_bus] = batch.study.network.buses.number[capacity.element[at_bus]]
    is_limit = known & (capacity.ended_by == EndedBy.LIMIT)

    def cells(name: str, values: np.ndarray, applies: Bools | None = None) -> pl.Series:
        series, dtype = pl.Series(name, values, nan_to_null=True), STORED[name].dtype
        if applies is not None:
            series = series.set(pl.Series(~applies), None)
        if isinstance(dtype, pl.Enum):
            return pl.Series(name, dtype.categories, dtype).gather(series)
        return series.cast(dtype)

    return pl.DataFrame([
        cells("candidate", batch.candidate),
        cells("mw", capacity.mw),
        cells("row", batch.rows(np.arange(len(batch)), least.slot)),
        cells("ended_by", capacity.ended_by, known),
        cells("family", capacity.family, is_limit),
        cells("element", element, is_limit),
        cells("side", capacity.upper.astype(np.int64), is_limit),
        cells("unresolved", least.unresolved),
        cells("maximised", least.maximised),
    ])  # fmt: skip
