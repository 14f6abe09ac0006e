"""A user's outage study, as a source of labelled examples."""

import numpy as np
from numpy.random import Generator

from lumina_engine.arrays import Floats, take
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.outages import Outages, n_minus_one
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.outage_estimate import OutageEstimator
from lumina_engine.solver.problems.power_flow import schedule
from lumina_engine.surrogate.ops import Arrays
from lumina_engine.surrogate.outages.labels import OutageLabeller, mostly_near_limits
from lumina_engine.surrogate.outages.setup import OutageSetup

EXAMPLE_OUTAGES = 1500  # small grids share an example between scenarios, up to this many


class OutageExamples:
    """Thread-safe. `network` has the limits that the intact dispatch must meet."""

    def __init__(self, network: Network, setup: OutageSetup, typical: Conditions) -> None:
        outages = Outages(setup.network, setup.contingencies or n_minus_one(network))
        estimator = OutageEstimator(outages)
        self.network, self.covered = network, np.flatnonzero(estimator.covers)
        self.scenarios_each = max(EXAMPLE_OUTAGES // max(len(self.covered), 1), 1)
        self._labeller = OutageLabeller(
            setup.network, outages, estimator, setup.settings, setup.redispatch
        )
        self._solver = None
        if not setup.scheduled:
            self._solver = OpfSolver(network, typical, typical.rating is not None)

    def __call__(
        self, conditions: Conditions, most: int, rng: Generator, bonus: Floats | None = None
    ) -> list[Arrays]:
        """With up to `most` outages of each scenario that has an intact operating point.

        They are drawn evenly. For training, give a `bonus` on the odds of each that is `covered`.
        """
        if self._solver:
            optimum = self._solver.optimise(conditions)
            conditions, points = (
                take(conditions, optimum.solved),
                take(optimum.point, optimum.solved),
            )
        else:
            points = schedule(self.network, conditions)
        found = []
        for first in range(0, len(conditions) if len(self.covered) else 0, self.scenarios_each):
            rows = slice(first, first + self.scenarios_each)
            given = take(conditions, rows), take(points, rows)
            if bonus is None:
                which = np.sort(rng.permutation(self.covered)[:most])
                found.append(self._labeller.example(*given, which))
            else:
                choose = mostly_near_limits(most, rng, bonus)
                found.append(self._labeller.example(*given, self.covered, choose))
        return [example for example in found if example]
