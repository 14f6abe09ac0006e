"""Puts a study's rows to the solver. One batch solver serves all the threads of a process."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.slack_sharing import picked_up
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.results import Assessment
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import (
    BaseCases,
    Columns,
    Findings,
    Stage,
    findings_of,
    listed,
)
from lumina_engine.study.reasons import HEADROOM_CEILING_PCT
from lumina_engine.study.tables import Tables, element_names, tabulate

if TYPE_CHECKING:
    from lumina_engine.solver.opf_solver import OpfSolver


@dataclass(frozen=True, eq=False)
class Solved:
    """Rows with their operating points. They are all intact rows, or all outage rows."""

    study: Study
    rows: Ints
    network: Network  # with the limits that these rows are judged by
    conditions: Conditions
    proof: Assessment
    lost_load_mw: Floats
    baseline: BaseCases | None
    intact: Point | None  # for outage rows, the set points that each one starts from

    @cached_property
    def findings(self) -> Findings:
        return findings_of(
            self.rows, self.network, self.conditions, self.proof, self.lost_load_mw, self.baseline
        )

    @cached_property
    def tables(self) -> Tables:
        return tabulate(self.study, element_names(self.network), self.findings)

    @property
    def relieved(self) -> Conditions:
        """The loads with the relief applied, which is what `proof.after_relief` serves."""
        relief, pd, qd = self.proof.relief, self.conditions.pd.copy(), self.conditions.qd.copy()
        pd[relief.row, relief.bus] -= relief.shed_mw - relief.spill_mw
        qd[relief.row, relief.bus] -= relief.shed_mvar + relief.added_mvar
        return replace(self.conditions, pd=pd, qd=qd)

    @property
    def reason(self) -> str:
        """The first row's finding in words."""
        return str(self.tables.scenarios["reason"][0])


class BatchSolver:
    def __init__(self, study: Study, lender: "BatchSolver | None" = None) -> None:
        """A `lender` with the same networks saves preparing the solver again."""
        self.study, self._lender = study, lender
        self._solvers: dict[bool, OpfSolver] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[Study]]:
        """Dask may move a batch solver between workers; it prepares its solvers again there."""
        return BatchSolver, (self.study,)

    def batch_rows(self) -> int:
        return int(self.solver(outage=False).batch_rows)

    def solver(self, outage: bool) -> "OpfSolver":
        if self._lender:
            return self._lender.solver(outage)
        with self._lock:
            if outage not in self._solvers:
                from lumina_engine.solver.opf_solver import OpfSolver

                study = self.study
                network = study.emergency if outage else study.intact
                rerated = study.conditions(np.array([0])).rating is not None
                self._solvers[outage] = OpfSolver(network, study.typical(), rerated)
            return self._solvers[outage]

    def solve(self, rows: Ints, baseline: BaseCases | None = None) -> Solved:
        """Intact rows, or outage rows with the baseline of their scenarios."""
        study, outage = self.study, baseline is not None
        conditions, lost = study.conditions_and_lost_load(rows)
        network, margin, intact = study.intact, study.options.intact_margin, None
        if baseline is not None:
            network, margin = study.emergency, study.options.outage_margin
            intact = picked_up(network, conditions, take(baseline.point, baseline.places(rows)))
        assessment = self.solver(outage).assess(conditions, margin, intact)
        return Solved(study, rows, network, conditions, assessment, lost, baseline, intact)

    def find(self, rows: Ints, baseline: BaseCases | None) -> Findings:
        return self.solve(rows, baseline).findings

    def find_baseline(self, rows: Ints) -> tuple[Findings, BaseCases]:
        solved = self.solve(rows)
        return solved.findings, BaseCases.of(rows, solved.proof)

    def baseline_for(self, rows: Ints) -> BaseCases:
        intact = np.unique(rows - rows % self.study.width)
        return BaseCases.of(intact, self.solve(intact).proof)

    def find_headroom(self, rows: Ints) -> tuple[Floats, Columns]:
        """The headroom of intact rows, and the limits that end it."""
        conditions = self.study.conditions(rows)
        headroom = self.solver(outage=False).headroom(conditions, HEADROOM_CEILING_PCT)
        return headroom.pct, listed(rows, self.study.intact, headroom.limiting, Stage.ENDS_HEADROOM)


@lru_cache(maxsize=2)
def batch_solver_of(study: Study) -> BatchSolver:
    """Keeps the solver ready for the studies that are being looked at."""
    return BatchSolver(study)
