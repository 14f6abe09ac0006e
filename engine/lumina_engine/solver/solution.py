"""Reads the kernel's outputs back in the case's order and units."""

from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network.physics import branch_ratings
from lumina_engine.network.state import Conditions
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels import stream
from lumina_engine.solver.kernels.program import (
    LAM_P,
    SOLVED,
    VA,
    VM,
    Inputs,
    Iterate,
    Outputs,
    Settings,
)
from lumina_engine.solver.kernels.readout import find_binding, gather
from lumina_engine.solver.limits import Operation, listed
from lumina_engine.solver.results import Family, Limits

NETWORK_FAMILIES = Family.VOLTAGE, Family.THERMAL, Family.ANGLE


@dataclass(eq=False)
class Solution:
    """Only `solved` rows mean anything; the others read as NaN."""

    formulation: Formulation
    conditions: Conditions
    inputs: Inputs
    out: Outputs

    def __post_init__(self) -> None:
        self.circuit = self.formulation.circuit
        self.solved: Bools = self.out.status == SOLVED
        for values in (self.out.objective, self.out.x, self.out.flow_squared, self.out.concavity):
            values[~self.solved] = np.nan
        self.out.z[~self.solved] = 0.0

    def by_bus(self, unknown: int, unit: float = 1.0) -> Floats:
        node = self.circuit.node
        return _gathered(self.out.x, 4 * node + unknown, unit * self.inputs.live[:, node])

    def injected(self, group: int) -> Floats:
        """Per unit: group 0 is the equipment, and the extras follow."""
        columns, shares = self.formulation.columns[group], self.out.x[:, 4 * len(self.circuit) :]
        return self.inputs.lower[:, columns] + self.inputs.span[:, columns] * shares[:, columns]

    def operation(self) -> Operation:
        equipment = self.circuit.equipment
        point = equipment.point(*self.voltages(), self.injected(0), self.formulation.pieces)
        return Operation(self.circuit.network, self.conditions, point, self.loading_pct())

    def voltages(self) -> tuple[Floats, Floats]:
        return self.by_bus(VA, 180 / np.pi), self.by_bus(VM)

    def loading_pct(self) -> Floats:
        circuit, network = self.circuit, self.circuit.network
        line = np.zeros(len(network.branches), dtype=np.int64)
        line[circuit.branch] = np.arange(len(circuit.branch))
        if not len(circuit.branch):
            return np.zeros((len(self.solved), len(line)))
        percent = network.branch_on * 100 * circuit.base / branch_ratings(network, self.conditions)
        return _gathered(self.out.flow_squared, line, percent, root=True)

    def cost(self) -> Floats:
        equipment = self.circuit.equipment
        idle = (equipment.running(self.conditions) * equipment.priced.idle_cost).sum(axis=1)
        return np.asarray(self.out.objective * (equipment.base * equipment.price) + idle)

    def prices(self) -> Floats:
        return self.by_bus(LAM_P, self.circuit.equipment.price)

    def binding_limits(self, operation: Operation, families: tuple[Family, ...]) -> list[Limits]:
        """The binding limits, priced by their multipliers: objective per MW, p.u. or degree."""
        tables = []
        for family in families:
            first, elements, per_unit = self._rows_of(family)
            z, found = (
                self.out.z[:, first:],
                np.empty(len(self.solved) * len(elements) + 1, np.int64),
            )
            count = find_binding(self.out.z, first, len(elements), found)
            row, item = np.divmod(found[:count], max(len(elements), 1))
            price = z[row, 2 * item] - z[row, 2 * item + 1]
            upper = price > 0
            if family == Family.THERMAL:  # its two rows are the two ends
                price, upper = z[row, 2 * item] + z[row, 2 * item + 1], np.ones(len(row), bool)
            elif family == Family.ANGLE:
                upper ^= self.circuit.is_turned[self.formulation.program.monitored.angle_lines][
                    item
                ]
            elif family in (Family.GEN_P, Family.GEN_Q):
                span = self.inputs.span[:, first // 2 - len(self.circuit) :]
                price = price / np.maximum(span[row % len(span), item], 1e-9)
            real = elements[item] >= 0
            row, item, upper, price = row[real], item[real], upper[real], price[real]
            tables.append(
                listed(operation, family, row, elements[item], upper, np.abs(price) * per_unit)
            )
        return tables

    def _rows_of(self, family: Family) -> tuple[int, Ints, float]:
        """Its first inequality, the element behind each pair of them, and per unit of its unit."""
        circuit, monitored = self.circuit, self.formulation.program.monitored
        if family == Family.VOLTAGE:
            return 0, circuit.nodes.bus, 1.0
        if family == Family.THERMAL:
            return (
                monitored.thermal_start,
                circuit.branch[monitored.thermal_lines],
                1 / circuit.base,
            )
        if family == Family.ANGLE:
            return monitored.angle_start, circuit.branch[monitored.angle_lines], np.pi / 180
        gens = len(circuit.network.gens)  # one injection each where there are no prices
        first = 2 * (len(circuit) + gens * (family == Family.GEN_Q))
        return first, np.arange(gens), 1 / circuit.base


def _gathered(values: Floats, columns: Ints, scale: Floats, root: bool = False) -> Floats:
    out = np.empty((len(values), len(columns)))
    gather(values, columns, np.ascontiguousarray(scale), root, out)
    return out


def solve(
    formulation: Formulation,
    conditions: Conditions,
    settings: Settings,
    starts: Iterate,
    start_of: Ints | None = None,
    keep_iterate: bool = False,
    inputs: Inputs | None = None,
) -> Solution:
    """`start_of` picks each scenario's start; without it there is one for all, or one each."""
    batch, lanes, out = formulation.prepare(conditions, starts, start_of, keep_iterate, inputs)
    stream.run(formulation.program, settings, batch, lanes, out)
    return Solution(formulation, conditions, batch.inputs, out)
