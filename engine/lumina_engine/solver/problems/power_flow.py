"""Power flows at given set points, as planners run them.

Units hold their MW and their bus's voltage until they reach a reactive limit. Each island's slack
bus takes up the imbalance and has no limits. DC lines and dispatchable loads hold MW and MVAr.
"""

from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.network.islands import slack_buses
from lumina_engine.network.physics import by_bus, in_service, scheduled
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import Pieces
from lumina_engine.solver.formulation import Formulation, MonitoredLimits, in_every_lane
from lumina_engine.solver.kernels.power_flow import Regulation, run_flows
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q, VA, VM, Iterate
from lumina_engine.solver.results import Flow
from lumina_engine.solver.solution import Solution

NO_PIECES = Pieces(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, 2)), np.empty(0))


class PowerFlow:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, nothing = circuit, np.zeros(len(circuit.branch), dtype=bool)
        self.formulation = Formulation(circuit, NO_PIECES, MonitoredLimits(nothing, nothing))

    def solve(self, conditions: Conditions, set_points: Point) -> Flow:
        circuit, network, rows = self.circuit, self.circuit.network, len(conditions)
        gens, on = network.gens, in_service(network, conditions)
        regulates = on.gens & ~gens.is_load
        reach = circuit.equipment.unbounded_mw
        q_min, q_max = (regulates * np.clip(q, -reach, reach) for q in (gens.qmin, gens.qmax))
        fixed = replace(
            set_points, pg=set_points.pg * on.gens, qg=set_points.qg * (on.gens & gens.is_load)
        )
        demand = conditions.pd + 1j * conditions.qd - scheduled(network, conditions, fixed)

        def at_bus(by_gen: np.ndarray) -> Floats:
            return by_bus(network, gens.bus, by_gen)

        has_unit = at_bus(regulates) > 0
        is_slack = slack_buses(network, conditions)
        regulation = Regulation(
            is_slack=circuit.by_node(is_slack),
            holds_voltage=circuit.by_node(has_unit | is_slack),
            q_min=circuit.by_node(at_bus(q_min) / circuit.base),
            q_max=circuit.by_node(at_bus(q_max) / circuit.base),
            q_at_limit=np.zeros((1, len(circuit))),
        )

        x = np.zeros((rows, 4 * len(circuit)))
        x[:, VA::4] = circuit.by_node(np.radians(set_points.va))
        x[:, VM::4] = circuit.by_node(np.where(set_points.vm == 0, 1.0, set_points.vm), 1.0)
        start = Iterate(x, np.ones((1, 2 * len(circuit))), np.zeros((1, 2 * len(circuit))))
        batch, lanes, out = self.formulation.prepare(
            replace(conditions, pd=demand.real, qd=demand.imag), start
        )
        batch.inputs.reference_weight[:] = 0.0
        lanes.inputs.reference_weight[:] = 0.0
        supplied, held = np.empty_like(x), Regulation(*map(in_every_lane, regulation))
        run_flows(self.formulation.program, batch, regulation, lanes, held, out, supplied)

        solution = Solution(self.formulation, conditions, batch.inputs, out)
        supplied[~solution.solved] = np.nan
        p, q = (
            supplied.take(4 * circuit.node[gens.bus] + part, axis=1) * circuit.base
            for part in (LAM_P, LAM_Q)
        )
        # Units at one bus share active power by capacity, and sit equally far up their Q ranges.
        size, extent = (
            regulates * (np.clip(gens.pmax, 0, reach) + 1e-9),
            q_max - q_min + 1e-9 * regulates,
        )
        size, extent = (w / np.maximum(at_bus(w)[:, gens.bus], 1e-300) for w in (size, extent))
        pg = fixed.pg + p * size * is_slack[:, gens.bus]
        qg = fixed.qg + q_min + (q - at_bus(q_min)[:, gens.bus]) * extent
        known = np.where(solution.solved, 1.0, np.nan)[:, None] * on.dc_lines
        dc = (part * known for part in (fixed.dc_pf, fixed.dc_qf, fixed.dc_qt))
        return Flow(
            solution.solved, Point(*solution.voltages(), pg, qg, *dc), solution.loading_pct()
        )
