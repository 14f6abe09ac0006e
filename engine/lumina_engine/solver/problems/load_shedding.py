"""Hold the limits: the least relief, by bus, that lets every limit be met. Costs play no part."""

from dataclasses import dataclass, replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, stack, take
from lumina_engine.network.physics import by_bus, in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.causes import find_cause
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import Formulation, MonitoredLimits, at_buses
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.limits import by_row, moved_to
from lumina_engine.solver.results import Cause, Limits, Relief
from lumina_engine.solver.solution import Solution, solve
from lumina_engine.solver.starts.cold import fresh_start, solve_with_retries

NEGLIGIBLE = 1e-6  # per unit at a bus: the tolerance of a feasible point
MVAR_PRICE = 100.0  # in MW, so that reactive relief is the last resort
# The gap is closed so far that the barrier's own residue of relief is negligible.
LEAST = Settings(relative_gap=0.0, mean_gap=1e-9, objective_cutoff=NEGLIGIBLE / 2)
NO_RELIEF = Relief(*(np.empty(0, kind) for kind in (int, int, float, float, float, float)))


@dataclass(frozen=True, eq=False)
class LoadShedding:
    """Where `found`, a point that holds every limit once the row's relief, if any, is applied."""

    found: Bools
    is_needed: Bools
    cause: Ints
    point: Point
    relief: Relief
    limiting: Limits


class MinimumLoadShedding:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, unpriced, monitor = (
            circuit,
            circuit.equipment.unpriced,
            MonitoredLimits.everything(circuit),
        )
        self.in_mw = Formulation(circuit, unpriced, monitor, (_shed, _spill))
        self.with_mvar = Formulation(
            circuit, unpriced, monitor, (_shed, _spill, _add_mvar, _absorb_mvar)
        )

    def solve(self, conditions: Conditions) -> LoadShedding:
        count = len(conditions)
        point = Point.unknown(self.circuit.network, count)
        found, cause = np.zeros(count, dtype=bool), np.zeros(count, dtype=np.int64)
        reliefs, limiting = [NO_RELIEF], []

        def keep(rows: Ints, solution: Solution) -> None:
            relief, held, why, limits = _read(solution)
            found[rows], cause[rows] = solution.solved, why
            overwrite(point, rows, held)
            reliefs.append(replace(relief, row=rows[relief.row]))
            limiting.append(moved_to(limits, rows, why != Cause.NONE))

        keep(
            np.arange(count),
            solve(self.in_mw, conditions, LEAST, fresh_start(self.in_mw, conditions)),
        )
        rows = np.flatnonzero(~found)
        for tried, solution in solve_with_retries(self.with_mvar, take(conditions, rows), LEAST):
            keep(rows[tried], solution)
        relief = stack(reliefs)
        relief = take(relief, np.lexsort((relief.bus, relief.row)))
        return LoadShedding(found, cause != Cause.NONE, cause, point, relief, by_row(limiting))


def _shed(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    """Each load may go, at constant power factor. So may a negative one, which is a spill."""
    on = in_service(circuit.network, conditions).buses
    pd, qd = conditions.pd * on / circuit.base, conditions.qd / circuit.base
    size = np.abs(pd)
    mix = np.stack([pd, qd], axis=-1) / np.where(size > 1e-12, size, np.inf)[..., None]
    buses = np.arange(pd.shape[1])
    return replace(
        at_buses(buses, 1.0, size, 1.0),
        owner=np.repeat(buses, 2),
        balance=np.arange(2 * len(buses)),
        coefficient=mix.reshape(len(pd), 2 * len(buses)),
    )


def _spill(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    """Each unit may fall below its minimum, as far as zero."""
    minimum = np.maximum(output_limits(circuit.network, conditions)[0], 0) / circuit.base
    return at_buses(2 * circuit.network.gens.bus, -1.0, minimum, 1.0)


def _mvar(circuit: Circuit, conditions: Conditions, sign: float) -> InjectionGroup:
    most = circuit.equipment.unbounded(conditions) / circuit.base
    return at_buses(2 * np.arange(len(circuit.node)) + 1, sign, most, MVAR_PRICE)


def _add_mvar(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    return _mvar(circuit, conditions, 1.0)


def _absorb_mvar(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    return _mvar(circuit, conditions, -1.0)


def _read(solution: Solution) -> tuple[Relief, Point, Ints, Limits]:
    circuit, conditions, operation = solution.circuit, solution.conditions, solution.operation()
    groups = [solution.injected(group) for group in range(1, len(solution.formulation.columns))]
    spill = by_bus(circuit.network, circuit.network.gens.bus, groups[1])
    mvar = groups[2] - groups[3] if len(groups) > 2 else np.zeros_like(spill)
    shed_mvar = groups[0] * conditions.qd / np.maximum(np.abs(conditions.pd), 1e-12)

    def beyond_tolerance(values: Floats, size: Floats) -> Floats:
        return np.where(np.abs(size) > NEGLIGIBLE, values * circuit.base, 0.0)

    cut, shed_mvar = (
        beyond_tolerance(v, np.hypot(groups[0], shed_mvar)) for v in (groups[0], shed_mvar)
    )
    spill, mvar = beyond_tolerance(spill, spill), beyond_tolerance(mvar, mvar)
    shed, spill = cut * (conditions.pd > 0), spill + cut * (conditions.pd < 0)
    row, bus = np.nonzero((shed > 0) | (spill > 0) | (mvar != 0))
    relief = Relief(row, bus, *(values[row, bus] for values in (shed, shed_mvar, spill, mvar)))

    cause, limiting = find_cause(solution, operation, (shed - spill).sum(axis=1))
    cause[(mvar != 0).any(axis=1)] = Cause.REACTIVE
    cause[~np.isin(np.arange(len(cause)), row)] = Cause.NONE
    return relief, operation.point, cause, limiting
