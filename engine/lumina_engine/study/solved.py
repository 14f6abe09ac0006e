"""Rows with their operating points, as the solver leaves them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import output_limits
from lumina_engine.network.slack_sharing import picked_up
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow_results import FlowSummary
from lumina_engine.solver.results import Assessment
from lumina_engine.study.base_cases import BaseCases, beside_intact
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Findings, opf_findings, switched_off_mw, total_load
from lumina_engine.study.flow_findings import flow_findings, with_assessment
from lumina_engine.study.tables import Tables, element_names, tabulate


@dataclass(frozen=True, eq=False)
class Solved:
    """They are all intact rows, or all outage rows."""

    study: Study
    rows: Ints
    network: Network  # with the limits that these rows are judged by
    conditions: Conditions
    proof: Assessment
    lost_load_mw: Floats
    baseline: BaseCases | None = None  # of outage rows
    flows: FlowSummary | None = None  # unless they are intact rows at their optimum
    scheduled_cost: Floats | None = None  # $/h, of intact rows at their schedule

    @cached_property
    def intact(self) -> Point | None:
        """For outage rows: the intact dispatch, with what the outage takes away made up."""
        if (base := self.baseline) is None:
            return None
        return picked_up(self.network, self.conditions, take(base.point, base.places(self.rows)))

    @cached_property
    def findings(self) -> Findings:
        rows, network, costs = self.rows, self.network, self.study.options.outage_costs
        findings = opf_findings(rows, network, self.conditions, self.proof)
        if self.flows is not None:
            of_flow, costs = flow_findings(rows, network, self.flows), costs and bool(self.baseline)
            findings = with_assessment(of_flow, findings, network, self.proof, costs)
        findings.scenarios["load_mw"] = total_load(network, self.conditions)
        findings.scenarios["lost_load_mw"] = self.lost_load_mw
        if self.scheduled_cost is not None:
            findings.scenarios["cost"] = self.scheduled_cost
        if self.baseline is None:
            return self._with_curtailment(findings)
        if (short := np.isfinite(findings.scenarios["switched_off_mw"])).any():
            # What the outage itself takes out cannot be switched on.
            intact = self.study.intact_conditions(rows // self.study.width)
            findings.scenarios["switched_off_mw"] = switched_off_mw(network, intact, short)
        return beside_intact(findings, self.baseline, self.study)

    @cached_property
    def operating_point(self) -> Point:
        """The first that each row has: its power flow, its optimum, or its least load shedding."""
        proof = self.proof
        return proof.before.point.or_else(proof.optimum.point).or_else(proof.after_relief)

    @cached_property
    def curtailed_mw(self) -> Floats:
        """[row, unit]: available and not produced; NaN unless the sweep gives the availability."""
        unused = output_limits(self.network, self.conditions)[1] - self.operating_point.pg
        return np.where(self.study.sweep.has_availability, np.maximum(unused, 0), np.nan)

    def _with_curtailment(self, findings: Findings) -> Findings:
        if not (given := self.study.sweep.has_availability).any():
            return findings
        # To the solver's accuracy, which also keeps this long table small on disk.
        curtailed = self.curtailed_mw.round(2)
        available = np.broadcast_to(
            output_limits(self.network, self.conditions)[1], curtailed.shape
        )
        findings.scenarios["curtailed_mw"] = curtailed[:, given].sum(axis=1)
        row, gen = np.nonzero((available > 0) & np.isfinite(curtailed))
        lines = {"available_mw": available[row, gen], "curtailed_mw": curtailed[row, gen]}
        return findings._replace(curtailment={"row": self.rows[row], "gen": gen + 1, **lines})

    @cached_property
    def tables(self) -> Tables:
        return tabulate(self.study, element_names(self.study.case), self.findings)

    @property
    def base_cases(self) -> BaseCases:
        """Of intact rows. Where there is no optimum, outages start from all load served."""
        proof, scheduled = self.proof, self.flows is not None
        point = proof.before.point if scheduled else proof.optimum.point.or_else(proof.stressed)
        return BaseCases.of(
            self.network, self.conditions, point, self.findings.scenarios, scheduled
        )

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
