"""The least load shedding: the least relief, by bus, that lets every limit be met.

    minimise   MW shed + MW spilled   subject to the OPF's constraints. Costs play no part.

Where that has no solution, MVAr may be added or absorbed at any bus too, at a far higher price, and
what a DC line must take or deliver counts as a load or an output.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, stack, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import by_bus, in_service, output_limits
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.attempts import Attempt
from lumina_engine.solver.blank import NO_RELIEF
from lumina_engine.solver.causes import find_cause
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.equipment import InjectionGroup
from lumina_engine.solver.formulation import (
    Formulation,
    InjectionSource,
    MonitoredLimits,
    Softness,
    at_buses,
)
from lumina_engine.solver.kernels.program import Settings
from lumina_engine.solver.limits import NO_LIMITS, broken, by_row, moved_to, worst_first
from lumina_engine.solver.nonconvexity import CONVEX, concave_share
from lumina_engine.solver.results import Cause, Family, Limits, Relief
from lumina_engine.solver.solution import Solution
from lumina_engine.solver.starts.cold import solve_afresh, solve_with_retries
from lumina_engine.solver.starts.intact import IntactStarts
from lumina_engine.solver.starts.multistart import (
    SMALL_BARRIER,
    Start,
    best_of,
    further_starts,
    is_lower,
)

NEGLIGIBLE = 1e-6  # per unit at a bus: the tolerance of a feasible point
MVAR_PRICE = 100.0  # in MW, so that reactive relief is the last resort
BRANCH_PRICE = 1e3  # of exceeding a branch limit, which comes after even that
# The gap is closed so far that the barrier's own residue of relief is negligible.
LEAST = Settings(relative_gap=0.0, mean_gap=1e-9, objective_cutoff=NEGLIGIBLE / 2)
MARGINAL_RELIEF = 2e-3  # per unit

LEAST_EARNINGS = 1.0  # of the relief: losses that earn less cannot be made to replace it
SEARCHED_START_NODES, SEARCHED_STARTS = 1200, (2, 12)  # starts times nodes; the fewest and most
LARGE_GRID_NODES = 300
_LOOSE = Settings(relative_gap=1e-6, dual_tolerance=1e-3)
_BROKEN = {Family.THERMAL: 0.01, Family.ANGLE: 1e-3}  # percent, and degrees


@dataclass(frozen=True, eq=False)
class LoadShedding:
    """Where `found`, a point that holds every limit once the row's relief, if any, is applied.

    A row that no relief can cure `is_needed` but not `found`.
    """

    found: Bools
    is_needed: Bools
    cause: Ints
    attempt: Ints
    objective: Floats
    concave_share: Floats
    point: Point
    relief: Relief
    limiting: Limits

    @classmethod
    def unknown(cls, network: Network, count: int) -> "LoadShedding":
        return cls(
            found=np.zeros(count, dtype=bool),
            is_needed=np.zeros(count, dtype=bool),
            cause=np.zeros(count, dtype=np.int64),
            attempt=np.zeros(count, dtype=np.int64),
            objective=np.full(count, np.nan),
            concave_share=np.zeros(count),
            point=Point.unknown(network, count),
            relief=NO_RELIEF,
            limiting=NO_LIMITS,
        )

    @property
    def is_beyond_doubt(self) -> Bools:
        """The relief is sizeable, and shows no sign that another start would find less."""
        return self.is_needed & (self.objective > MARGINAL_RELIEF) & (self.concave_share < CONVEX)

    def updated(self, rows: Ints, new: "LoadShedding", keep: Bools) -> "LoadShedding":
        """With `new`, which is of these rows, in place of what it had where `keep`."""
        overwrite(self, rows[keep], take(new, keep))
        overwrite(self.point, rows[keep], take(new.point, keep))
        relief = take(new.relief, keep[new.relief.row])
        others = self._findings_without(rows[keep])
        relief = stack([others.relief, replace(relief, row=rows[relief.row])])
        return replace(
            self,
            relief=take(relief, np.lexsort((relief.bus, relief.row))),
            limiting=by_row([others.limiting, moved_to(new.limiting, rows, keep)]),
        )

    def without(self, feasible: Bools) -> "LoadShedding":
        """Withdraws the relief of rows that have turned out to need none."""
        return replace(
            self._findings_without(np.flatnonzero(feasible)),
            is_needed=self.is_needed & ~feasible,
            cause=np.where(feasible, Cause.NONE, self.cause),
        )

    def _findings_without(self, rows: Ints) -> "LoadShedding":
        relief, limiting = self.relief, self.limiting
        return replace(
            self,
            relief=take(relief, ~np.isin(relief.row, rows)),
            limiting=take(limiting, ~np.isin(limiting.row, rows)),
        )


class MinimumLoadShedding:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    def solve(self, conditions: Conditions) -> LoadShedding:
        shedding = _read(solve_afresh(self.in_mw, conditions, LEAST))
        if len(rows := np.flatnonzero(~shedding.found)):
            for tried, solution in solve_with_retries(
                self.with_mvar, take(conditions, rows), LEAST
            ):
                shedding = shedding.updated(rows[tried], _read(solution), solution.solved)
        return shedding

    def beyond_doubt(self, conditions: Conditions, intact: IntactStarts) -> LoadShedding:
        """One attempt. Any relief that is in doubt is withdrawn."""
        shedding = _read(intact.solve(LoadShedding, self.in_mw, conditions, LEAST))
        return shedding.without(~shedding.is_beyond_doubt)

    def search(
        self, conditions: Conditions, rows: Ints, shedding: LoadShedding
    ) -> tuple[LoadShedding, Bools]:
        """Tries other starts for these rows of `shedding`, and keeps the least relief.

        Also returns the rows whose relief is confirmed: every start that converged found the same,
        or on a large grid, where a further search takes long, none found much less.
        """
        nodes, before = len(self.circuit), shedding.objective[rows]
        best = best_of(self.in_mw, conditions, LEAST, _other_starts(nodes)[0])
        found = _read(best.solution)
        is_less = is_lower(found.objective, before)
        is_confirmed = best.is_confirmed & ~is_less & ~is_lower(before, found.objective)
        if nodes > LARGE_GRID_NODES:
            is_confirmed = found.objective > 0.8 * before
        return shedding.updated(rows, found, is_less), is_confirmed

    def search_further(
        self, conditions: Conditions, rows: Ints, shedding: LoadShedding
    ) -> LoadShedding:
        """As `search`, with the starts that it left."""
        starts = _other_starts(len(self.circuit))[1]
        found = _read(best_of(self.in_mw, conditions, LEAST, starts).solution)
        return shedding.updated(rows, found, is_lower(found.objective, shedding.objective[rows]))

    def beyond_relief(
        self, conditions: Conditions, rows: Ints, shedding: LoadShedding
    ) -> LoadShedding:
        """For rows where no relief was found: is there a branch limit that breaks regardless?

        That happens where a phase shifter, or unequal taps, drive power round a loop.
        """
        found = LoadShedding.unknown(self.circuit.network, len(rows))
        limiting = []
        for tried, solution in solve_with_retries(self._with_soft_branches, conditions, _LOOSE):
            limiting += [moved_to(table, tried) for table in broken(solution.operation(), _BROKEN)]
        limits = worst_first(limiting, self.circuit.network.base_mva)
        limits.price[:] = 1 / np.bincount(limits.row)[limits.row]
        broken_rows, first = np.unique(limits.row, return_index=True)
        found.is_needed[broken_rows], found.attempt[broken_rows] = True, Attempt.SOFT_LIMITS
        is_thermal = limits.family[first] == Family.THERMAL
        found.cause[broken_rows] = np.where(is_thermal, Cause.THERMAL, Cause.ANGLE)
        return shedding.updated(rows, replace(found, limiting=limits), found.is_needed)

    @cached_property
    def in_mw(self) -> Formulation:
        return self._formulation((_shed, _spill))

    @cached_property
    def with_mvar(self) -> Formulation:
        return self._formulation((_shed, _spill, _add_mvar, _absorb_mvar, _cut_export, _cut_import))

    @cached_property
    def _with_soft_branches(self) -> Formulation:
        softness = Softness(np.full(len(self.circuit), np.inf), BRANCH_PRICE, BRANCH_PRICE)
        return self._formulation(self.with_mvar.extras, softness)

    def _formulation(
        self, extras: tuple[InjectionSource, ...], softness: Softness | None = None
    ) -> Formulation:
        monitor = MonitoredLimits.everything(self.circuit, soft_ratings=softness is not None)
        return Formulation(self.circuit, self.circuit.equipment.unpriced, monitor, extras, softness)


def _other_starts(nodes: int) -> tuple[list[Start], list[Start]]:
    """Those to try first, and the rest."""
    starts = [SMALL_BARRIER, *further_starts(nodes)]
    count = int(np.clip(SEARCHED_START_NODES // nodes, *SEARCHED_STARTS))
    return starts[:count], starts[count:]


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


def _at_dc_terminals(circuit: Circuit, conditions: Conditions, sign: float) -> InjectionGroup:
    dc, on = circuit.network.dc_lines, in_service(circuit.network, conditions).dc_lines
    least = (np.maximum(np.maximum(dc.pmin, -dc.pmax), 0) + np.abs(dc.loss0)) * on / circuit.base
    return at_buses(2 * _terminals(circuit.network), sign, np.tile(least, 2), 1.0)


def _terminals(network: Network) -> Ints:
    return np.r_[network.dc_lines.from_bus, network.dc_lines.to_bus]


def _cut_export(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    return _at_dc_terminals(circuit, conditions, 1.0)


def _cut_import(circuit: Circuit, conditions: Conditions) -> InjectionGroup:
    return _at_dc_terminals(circuit, conditions, -1.0)


def _read(solution: Solution) -> LoadShedding:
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
    if len(groups) > 2:
        dc = by_bus(circuit.network, _terminals(circuit.network), groups[4] - groups[5])
        dc = beyond_tolerance(dc, dc)
        shed, spill = shed + np.maximum(dc, 0), spill + np.maximum(-dc, 0)
    row, bus = np.nonzero((shed > 0) | (spill > 0) | (mvar != 0))
    relief = Relief(row, bus, *(values[row, bus] for values in (shed, shed_mvar, spill, mvar)))

    cause, limiting = find_cause(solution, operation, (shed - spill).sum(axis=1))
    cause[(mvar != 0).any(axis=1)] = Cause.REACTIVE
    cause[~np.isin(np.arange(len(cause)), row)] = Cause.NONE
    is_needed = cause != Cause.NONE
    return LoadShedding(
        found=solution.solved,
        is_needed=is_needed,
        cause=cause,
        attempt=np.full(len(cause), Attempt.LOAD_SHEDDING),
        objective=solution.out.objective,
        concave_share=concave_share(solution, LEAST_EARNINGS),
        point=operation.point,
        relief=relief,
        limiting=take(limiting, is_needed[limiting.row]),
    )
