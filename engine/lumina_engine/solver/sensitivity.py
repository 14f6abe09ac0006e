"""How an optimum moves, to first order, as the scenario changes. An estimate, never a proof."""

from typing import NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.grid.state import Conditions, Point
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.dispatch import COLD
from lumina_engine.solver.formulation import Formulation, Watch
from lumina_engine.solver.kernels.program import Iterate
from lumina_engine.solver.kernels.tangent import run_tangents
from lumina_engine.solver.solution import Solution
from lumina_engine.solver.starts import solve_somehow


class Estimate(NamedTuple):
    point: Point  # may pass limits that did not bind where it started
    loading_pct: Floats
    price: Floats
    cost: Floats


class Sensitivity:
    """The tangent at one scenario. A larger `gap` blurs the limits, which suits larger changes."""

    def __init__(self, circuit: Circuit, at: Conditions, gap: float = 1e-4) -> None:
        self._formulation = Formulation(
            circuit, circuit.equipment.priced, Watch.everything(circuit)
        )
        self._iterate: Iterate | None = None
        settings = COLD._replace(pause_gap=gap)
        for _, solution in solve_somehow(self._formulation, at, settings, keep_iterate=True):
            if solution.solved.all():
                self._iterate = Iterate(solution.out.x, solution.out.s, solution.out.z)

    @property
    def exists(self) -> bool:
        """False where the scenario that it starts from has no optimum."""
        return self._iterate is not None

    def estimate(self, conditions: Conditions) -> Estimate:
        assert self._iterate is not None
        batch, lanes, out = self._formulation.prepare(conditions, self._iterate)
        run_tangents(self._formulation.program, batch, lanes, out)
        solution = Solution(self._formulation, conditions, batch.inputs, out)
        operation = solution.operation()
        return Estimate(operation.point, operation.loading_pct, solution.prices(), solution.cost())
