"""What the outage network reads, beside what the power flow finds: data to train and test it on."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lumina_engine.arrays import Floats, Ints, take
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings, FlowStatus, FlowSummary
from lumina_engine.solver.kernels.lanes import WIDTH
from lumina_engine.solver.kernels.threatened_limits import THERMAL, VOLTAGE
from lumina_engine.solver.problems.intact_state import IntactState, limit_index, limited_values
from lumina_engine.solver.problems.load_shedding import MinimumLoadShedding
from lumina_engine.solver.problems.outage_estimate import KINDS, OutageEstimate, OutageEstimator
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family
from lumina_engine.solver.starts.intact import IntactStarts
from lumina_engine.surrogate.ops import Arrays, prefixed
from lumina_engine.surrogate.outages.features import EDGE_FEATURES, FEATURES, compressed, features

LEAST_ODDS = 0.04  # of an outage that comes nowhere near a limit, beside one that reaches it
# Of an example's flagged outages, so many are tested for the need to shed load. Each takes an OPF.
MOST_RELIEVED, RELIEVED_BUS_ROWS = 24, 20_000
# Is given the share of a limit's room that each outage is estimated to use, and picks some.
# The share is NaN for one that is never rated.
Choice = Callable[[Floats], Ints]


def mostly_near_limits(most: int, rng: Generator, bonus: Floats | float = 0.0) -> Choice:
    """Those teach most. The choice does not depend on the answer, so it biases no risk."""

    def choose(used: Floats) -> Ints:
        odds = np.maximum(used.clip(0, 1) ** 2 + LEAST_ODDS + bonus, 1e-9)
        chosen = np.argsort(rng.exponential(size=len(odds)) / odds)[:most]
        return np.sort(chosen[np.isfinite(used[chosen])])

    return choose


class OutageLabeller:
    """Thread-safe. `network` has the limits that hold after an outage."""

    def __init__(
        self,
        network: Network,
        outages: Outages,
        estimator: OutageEstimator,
        settings: FlowSettings,
        redispatch: bool = True,
    ) -> None:
        self.network, self.outages, self.estimator = network, outages, estimator
        self._settings, self._flow = settings, PowerFlow(Circuit(network, True), settings)
        self._shedding = MinimumLoadShedding(self._flow.circuit)
        most = min(RELIEVED_BUS_ROWS // len(network.buses), MOST_RELIEVED) if redispatch else 0
        self._most_relieved = most - most % WIDTH

    def example(
        self, conditions: Conditions, set_points: Point, which: Ints, choose: Choice | None = None
    ) -> Arrays | None:
        """Of these contingencies in each scenario that can be rated; None if there is none.

        Beside the features, `label.` has by outage `flagged`, `no_flow`, `resolved` (the solver
        reached a conclusion), `applies`, and where `relieved`, `infeasible`; by limit `change`,
        `breaks` and `known`; `worst`, the place of the worst broken limit or -1, with its `family`
        and its `node` in the graph, which for a branch is its to bus; and indices to compare with.
        """
        flow = self._flow.solve(conditions, set_points)
        if not flow.solved.any():
            return None
        conditions, set_points = take(conditions, flow.solved), take(set_points, flow.solved)
        point = take(flow.point, flow.solved)
        intact = IntactState(self.network, conditions, point, self._settings, set_points)
        if intact.breaks_unit_limit.any():  # every outage is flagged then, and none is rated
            rated = ~intact.breaks_unit_limit
            rest = take(conditions, rated), take(set_points, rated)
            return self.example(*rest, which, choose) if rated.any() else None
        if choose:
            every = self.estimator.estimate(intact, which)
            used = _indices(intact, every)["estimate_index"].reshape(len(point), -1).mean(axis=0)
            used[~every.applies.any(axis=0)] = np.nan
            if not len(which := which[choose(used)]):
                return None
        estimate = self.estimator.estimate(intact, which)
        scenario, place = np.divmod(np.arange(len(point) * len(which)), len(which))
        limit = estimate.limit.reshape(len(place), -1)
        values = np.zeros(limit.shape)

        def watch(rows: Ints, va: Floats, vm: Floats, loading_pct: Floats) -> None:
            every = limited_values(self.network, va, vm, loading_pct / 100)
            values[rows] = np.take_along_axis(every, limit[rows], axis=1)

        given = conditions, set_points, self.outages, scenario, which[place]
        summary = self._flow.screen(*given, every_violation=True, watch=watch)
        labels = _labels(intact, scenario[:, None], limit, values, summary)
        resolved = summary.status != FlowStatus.UNRESOLVED
        labels |= {"applies": estimate.applies.ravel() & resolved, "resolved": resolved}
        labels |= _indices(intact, estimate) | {"contingency": which[place]}
        flagged = np.flatnonzero(labels["flagged"] & labels["applies"])
        labels |= self._relief(conditions, scenario, which[place], flagged)
        inputs = features(intact, estimate)
        inputs |= {name: inputs[name].astype(np.float16) for name in (*FEATURES, *EDGE_FEATURES)}
        return inputs | prefixed("label", labels)

    def _relief(
        self, conditions: Conditions, scenario: Ints, outage: Ints, flagged: Ints
    ) -> Arrays:
        """Whether an even sample of the flagged rows can be cured without shedding or spilling."""
        relieved, infeasible = np.zeros((2, len(outage)), dtype=bool)
        if count := min(self._most_relieved, len(flagged)):
            rows = flagged[np.linspace(0, len(flagged) - 1, count).astype(int)]
            outaged, _ = self.outages.apply(take(conditions, scenario[rows]), outage[rows])
            shedding = self._shedding.beyond_doubt(outaged, IntactStarts.none(count))
            relieved[rows], infeasible[rows] = shedding.found, shedding.is_needed
        return {"relieved": relieved, "infeasible": infeasible}


def _labels(
    intact: IntactState, row: Ints, limit: Ints, value: Floats, summary: FlowSummary
) -> Arrays:
    network, solved = intact.network, summary.status == FlowStatus.SOLVED
    known = (limit >= 0) & solved[:, None] & (value != 0)  # zero is open, or dead
    change = np.where(known, value - intact.values[row, limit], 0)
    breaks = known & ((change > intact.rise[row, limit]) | (-change > intact.fall[row, limit]))
    violated, worst = summary.violated, np.full(len(limit), -1)
    rows, first = np.unique(violated.row, return_index=True)
    index = limit_index(network, violated.family[first], violated.element[first])
    is_it = (limit[rows] == index[:, None]) & (index >= 0)[:, None]
    worst[rows] = np.where(is_it.any(axis=1), is_it.argmax(axis=1), len(KINDS))
    family = np.full(len(limit), -1)
    family[rows] = np.where(
        index >= 2 * len(network.branches), Family.VOLTAGE, violated.family[first]
    )
    node, to_bus = np.full(len(limit), -1), network.branches.to_bus
    bus = np.r_[to_bus, to_bus, np.arange(len(network.buses))][index]
    bus[index < 0] = network.gens.bus[violated.element[first][index < 0]]
    node[rows] = row[rows, 0] * len(network.buses) + bus
    return {
        "node": node,
        "family": family,
        "change": compressed(change),
        "breaks": breaks,
        "known": known,
        "flagged": summary.breaks | ~solved,
        "no_flow": ~solved,
        "worst": worst,
    }


def _indices(intact: IntactState, estimate: OutageEstimate) -> Arrays:
    """Without learning: the most of any limit's room that an outage is estimated to use up.

    The LODF index has only the branches' change of MW. One percent of a rating, or 0.002 p.u. of
    voltage, past the limit adds 0.01, as where the solver orders violations.
    """
    row, limit, thermal = (
        np.arange(len(intact.point))[:, None, None],
        estimate.limit,
        KINDS == THERMAL,
    )
    rise, fall = (np.where(limit < 0, np.inf, x[row, limit]) for x in (intact.rise, intact.fall))
    branch = np.maximum(limit[..., thermal], 0)
    power = np.where(abs(intact.at_to) > abs(intact.at_from), intact.at_to, intact.at_from)[
        row, branch
    ]
    by_lodf = np.zeros(limit.shape)
    by_lodf[..., thermal] = intact.per_rating[row, branch] * (
        abs(power + estimate.details[..., thermal, 3]) - abs(power)
    )

    def threat(change: np.ndarray) -> np.ndarray:
        excess = np.maximum(change - rise, -change - fall) * np.where(KINDS >= VOLTAGE, 5, 1)
        used = abs(change) / np.maximum(np.where(change > 0, rise, fall), 1e-9)
        found = np.where(excess > 0, 1 + excess, np.minimum(used, 1))
        return np.nan_to_num(found, nan=1).clip(0, 9).astype(np.float32).reshape(-1, len(KINDS))

    each = threat(estimate.change)
    return {
        "estimate_excess": each,
        "estimate_index": each.max(axis=1),
        "lodf_index": threat(by_lodf)[:, thermal].max(axis=1),
    }
