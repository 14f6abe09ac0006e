"""Puts a study's rows to the solver. One examiner serves all the threads of a process."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.grid.network import Network
from lumina_engine.grid.pickup import picked_up
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.screening.findings import (
    Baseline,
    Columns,
    Findings,
    Stage,
    listed,
    reduce_proof,
)
from lumina_engine.screening.reasons import HEADROOM_CEILING_PCT
from lumina_engine.screening.study import Study
from lumina_engine.screening.tables import Tables, element_names, tabulate
from lumina_engine.solver.results import Proof

if TYPE_CHECKING:
    from lumina_engine.solver.prover import Prover


@dataclass(frozen=True, eq=False)
class Solved:
    """Rows with their operating points. They are all intact rows, or all outage rows."""

    study: Study
    rows: Ints
    network: Network  # with the limits that these rows are judged by
    conditions: Conditions
    proof: Proof
    lost_load_mw: Floats
    baseline: Baseline | None
    intact: Point | None  # for outage rows, the set points that each one starts from

    @cached_property
    def findings(self) -> Findings:
        return reduce_proof(
            self.rows, self.network, self.conditions, self.proof, self.lost_load_mw, self.baseline
        )

    @cached_property
    def tables(self) -> Tables:
        return tabulate(self.study, element_names(self.network), self.findings)

    @property
    def relieved(self) -> Conditions:
        """The loads with the relief applied, which is what `proof.held` serves."""
        relief, pd, qd = self.proof.relief, self.conditions.pd.copy(), self.conditions.qd.copy()
        pd[relief.row, relief.bus] -= relief.shed_mw - relief.spill_mw
        qd[relief.row, relief.bus] -= relief.shed_mvar + relief.added_mvar
        return replace(self.conditions, pd=pd, qd=qd)

    @property
    def reason(self) -> str:
        """The first row's finding in words."""
        return str(self.tables.scenarios["reason"][0])


class Examiner:
    def __init__(self, study: Study, lender: "Examiner | None" = None) -> None:
        """A `lender` with the same networks saves preparing the solver again."""
        self.study, self._lender = study, lender
        self._provers: dict[bool, Prover] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[Study]]:
        """Dask may move an examiner between workers; it prepares its solvers again there."""
        return Examiner, (self.study,)

    def batch_rows(self) -> int:
        return int(self.prover(outage=False).batch_rows)

    def prover(self, outage: bool) -> "Prover":
        if self._lender:
            return self._lender.prover(outage)
        with self._lock:
            if outage not in self._provers:
                from lumina_engine.solver.prover import Prover

                study = self.study
                network = study.emergency if outage else study.intact
                self._provers[outage] = Prover(network, study.typical())
            return self._provers[outage]

    def solve(self, rows: Ints, baseline: Baseline | None = None) -> Solved:
        """Intact rows, or outage rows with the baseline of their scenarios."""
        study, outage = self.study, baseline is not None
        conditions, lost = study.conditions_and_lost_load(rows)
        network, margin, intact = study.intact, study.options.intact_margin, None
        if baseline is not None:
            network, margin = study.emergency, study.options.outage_margin
            intact = picked_up(network, conditions, take(baseline.point, baseline.places(rows)))
        proof = self.prover(outage).prove(conditions, margin, intact)
        return Solved(study, rows, network, conditions, proof, lost, baseline, intact)

    def find(self, rows: Ints, baseline: Baseline | None) -> Findings:
        return self.solve(rows, baseline).findings

    def find_baseline(self, rows: Ints) -> tuple[Findings, Baseline]:
        solved = self.solve(rows)
        return solved.findings, Baseline.of(rows, solved.proof)

    def baseline_for(self, rows: Ints) -> Baseline:
        intact = np.unique(rows - rows % self.study.width)
        return Baseline.of(intact, self.solve(intact).proof)

    def find_headroom(self, rows: Ints) -> tuple[Floats, Columns]:
        """The headroom of intact rows, and the limits that end it."""
        conditions = self.study.conditions(rows)
        headroom = self.prover(outage=False).headroom(conditions, HEADROOM_CEILING_PCT)
        return headroom.pct, listed(rows, self.study.intact, headroom.limiting, Stage.ENDS_HEADROOM)


@lru_cache(maxsize=2)
def examiner_of(study: Study) -> Examiner:
    """Keeps the solver ready for the studies that are being looked at."""
    return Examiner(study)
