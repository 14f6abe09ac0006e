"""Which of several solved scenarios is the best start for another.

Each optimum's multipliers give a cut, the tangent plane of the least cost in the scenario's data:

    cost >= constant + lam_p' pd + lam_q' qd + sum of min(r lower, r upper)

r is an injection's reduced cost: its marginal cost less its price. The cut that lies highest at a
scenario tends to come from an optimum at which the same limits bind.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.state import Conditions
from lumina_engine.solver.formulation import Formulation
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.kernels.product import COLUMNS, multiply
from lumina_engine.solver.kernels.program import LAM_P, LAM_Q
from lumina_engine.solver.solution import Solution


@dataclass(frozen=True, eq=False)
class CostCuts:
    """Weights are [item, cut]. The cut of a scenario that was not solved lies below all others."""

    formulation: Formulation
    constant: Floats
    by_pd: Floats
    by_qd: Floats
    by_lower: Floats
    by_span: Floats

    @classmethod
    def of(cls, solution: Solution) -> "CostCuts":
        formulation, x = solution.formulation, solution.out.x
        injections = formulation.program.injections
        terms = solution.inputs.coefficient * x[:, injections.term_row]
        price = np.add.reduceat(terms, injections.term_start[:-1].astype(int), axis=1)
        slope = polyder(injections.cost[:, ::-1], axis=1).T
        reduced_cost = polyval(solution.injected(0), slope, tensor=False) - price
        reduced_cost[:, injections.shunts] = 0.0
        weights = (
            *(solution.by_bus(lam) / formulation.circuit.base for lam in (LAM_P, LAM_Q)),
            reduced_cost,
            np.minimum(reduced_cost, 0),
        )
        cuts = cls(formulation, np.zeros(len(x)), *(np.nan_to_num(w.T) for w in weights))
        own = cuts.at(solution.conditions).diagonal()
        cuts.constant[:] = np.where(solution.solved, solution.out.objective - own, -np.inf)
        return cuts

    def at(self, conditions: Conditions) -> Floats:
        """[scenario, cut]."""
        bounds = self.formulation.circuit.equipment.supply(conditions, self.formulation.pieces)
        values = self.constant + _product(conditions.pd, self.by_pd)
        values += _product(conditions.qd, self.by_qd)
        values += _product(bounds.lower, self.by_lower)
        values += _product(bounds.upper - bounds.lower, self.by_span)
        return values

    def highest(self, conditions: Conditions) -> Ints:
        return np.asarray(self.at(conditions).argmax(axis=1))


def _product(data: Floats, weights: Floats) -> Floats:
    count = weights.shape[1]
    padded = np.zeros((len(weights), count + -count % COLUMNS))
    padded[:, :count], product = weights, np.empty((len(data), padded.shape[1]))
    data = np.require(data, float, ["C_CONTIGUOUS", "WRITEABLE"])
    multiply(data, padded.reshape(-1, WIDTH), product.reshape(-1, WIDTH))
    return product[:, :count]
