"""The findings of rows that start from a power flow: at a schedule, or after an outage."""

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.solver.flow_results import FlowSummary
from lumina_engine.solver.results import Actions, Assessment, Control, Verdict
from lumina_engine.study.findings import (
    Columns,
    Findings,
    Stage,
    broken_limits,
    extremes,
    name_offsets,
    stacked,
)


def flow_findings(rows: Ints, network: Network, flows: FlowSummary) -> Findings:
    """What the power flows alone say, but for the verdicts."""
    loading_pct = np.where(flows.max_loading_pct > 0, flows.max_loading_pct, np.nan)
    scenarios = {
        "row": rows,
        "lost_load_mw": flows.lost_load_mw,
        "breaks": flows.breaks,
        "collapse_pct": 100 - flows.loadability_pct,
        "weakest_bus": flows.weakest_bus,
        "collapse_bus": np.append(network.buses.number, -1)[flows.weakest_bus],
        "before_loading_pct": loading_pct,
        "before_min_vm": flows.min_vm,
        "before_max_vm": flows.max_vm,
        "voltage_change_pct": np.abs(flows.max_voltage_change_pct),
        "max_loading_pct": loading_pct,
        "min_vm": flows.min_vm,
        "max_vm": flows.max_vm,
        "most_loaded": np.where(loading_pct > 0, flows.max_loading_branch + 1, -1),
    }
    return Findings(
        scenarios, broken_limits(rows, network, flows.violated, Stage.BEFORE_REDISPATCH)
    )


def with_assessment(
    of_flow: Findings, of_opf: Findings, network: Network, assessment: Assessment, costs: bool
) -> Findings:
    """Loadings and voltages are those of the last point that the row reaches.

    With `costs`, that is its optimum.
    """
    correction, rows = assessment.correction, of_flow.scenarios["row"]
    corrected = extremes(network, correction.point, correction.loading_pct, correction.solved)
    by_opf = (assessment.verdict == Verdict.INFEASIBLE) | (costs & assessment.optimum.solved)
    last = {
        name: np.select(
            [by_opf, correction.solved], [of_opf.scenarios[name], values], of_flow.scenarios[name]
        )
        for name, values in corrected.items()
    }
    actions = assessment.actions
    set_points, moved_vm = (
        actions.control == Control.VOLTAGE,
        np.where(correction.solved, 0, np.nan),
    )
    np.fmax.at(
        moved_vm, actions.row[set_points], np.abs(actions.after - actions.before)[set_points]
    )
    moves = {"moved_mw": correction.moved_mw, "moved_vm_pu": moved_vm}
    return Findings(
        of_flow.scenarios | of_opf.scenarios | last | moves,
        stacked([of_flow.limits, of_opf.limits]),
        of_opf.relief,
        _actions(rows, network, actions),
    )


def _actions(rows: Ints, network: Network, actions: Actions) -> Columns:
    of_unit, bus = actions.control == Control.GEN_MW, actions.element.copy()
    bus[of_unit] = network.gens.bus[actions.element[of_unit]]
    number = network.buses.number[bus]

    def rounded(values: Floats) -> Floats:
        """To what an operator could enter, which also keeps this long table small on disk."""
        return np.where(actions.control == Control.VOLTAGE, values.round(4), values.round(3))

    return {
        "row": rows[actions.row],
        "control": actions.control,
        "element": np.where(of_unit, actions.element + 1, number),
        "bus": number,
        "before": rounded(actions.before),
        "after": rounded(actions.after),
        "name_index": actions.element + of_unit * name_offsets(network)[2],
    }
