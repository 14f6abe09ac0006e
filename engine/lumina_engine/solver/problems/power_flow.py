"""Power flows at given set points, for the intact grid and after outages.

Units hold their MW, and their bus's voltage as far as their reactive limits go. So do the ends of
DC lines. A unit at a type 1 bus and a dispatchable load hold MW and MVAr.
docs/power-flow.md has the whole model.

An outage of a solved scenario is tried with the intact factor, and then by Newton's method from the
intact solution. What is left, and any intact row, goes through `flow.attempts`. A row's result
depends on no other row.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Floats, Ints, overwrite, stack, take
from lumina_engine.network.islands import de_energise
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow import points
from lumina_engine.solver.flow.attempts import settle
from lumina_engine.solver.flow.collected import Collected, Watcher
from lumina_engine.solver.flow.judging import Judge
from lumina_engine.solver.flow.model import FlowModel
from lumina_engine.solver.flow.runs import CHORD, NEARBY_NEWTON, NEWTON, run
from lumina_engine.solver.flow.states import Scenarios, States
from lumina_engine.solver.flow.trips import plan
from lumina_engine.solver.flow_results import FlowResult, FlowSettings, FlowStatus, FlowSummary
from lumina_engine.solver.kernels.flow_equations import LOCKED
from lumina_engine.solver.kernels.flow_state import HOLDS_LOW, Rows
from lumina_engine.solver.limits import Operation, broken, moved_to
from lumina_engine.solver.results import Family, Flow, Limits

BATCH_VALUES = 2_000_000  # of the states that are held at once: 16 MB
AFRESH_BATCHES = 3  # each attempt waits for its slowest row, so more rows share the wait
_OF_UNITS = Family.GEN_P, Family.GEN_Q


def schedule(network: Network, conditions: Conditions) -> Point:
    """The set points that the sweep gives, or else the case. Other voltages are only a start."""
    gens, stated = network.gens, take(Point.stated(network), np.zeros(len(conditions), dtype=int))
    pg = stated.pg if conditions.pg is None else conditions.pg
    if conditions.pmax is not None:  # a unit cannot run above what the scenario makes available
        pg = np.where(conditions.pmax < gens.pmax, np.minimum(pg, conditions.pmax), pg)
    vg = np.broadcast_to(gens.vg if conditions.vg is None else conditions.vg, pg.shape)
    running = in_service(network, conditions).gens & ~gens.is_load & (vg > 0)
    dc = network.dc_lines
    for bus, vm, has_range in (
        (dc.from_bus, dc.vf, dc.qminf < dc.qmaxf),
        (dc.to_bus, dc.vt, dc.qmint < dc.qmaxt),
    ):
        sets = has_range & network.dc_line_on & (vm > 0)
        stated.vm[:, bus[sets]] = vm[sets]
    # As in MATPOWER, the last unit of a bus sets its voltage, unless the sweep moves another's.
    for sets in (running, running & (vg != gens.vg)):
        rows, units = np.nonzero(sets)
        stated.vm[rows, gens.bus[units]] = vg[rows, units]
    return replace(stated, pg=pg)


class PowerFlow:
    """Judges by the limits of the circuit's network. Thread-safe; its kernels release the GIL."""

    def __init__(self, circuit: Circuit, settings: FlowSettings | None = None) -> None:
        self.circuit, self.network = circuit, circuit.network
        self.settings = settings or FlowSettings()
        self._model = FlowModel(circuit, self.settings)
        self._batch_rows = max(BATCH_VALUES // self._model.layout(1).size, 16)
        self._last_intact: tuple[list[bytes | None], tuple[Scenarios, Floats]] | None = None

    def solve(self, conditions: Conditions, set_points: Point | None = None) -> FlowResult:
        """At these set points, or the schedule. Every unit's own limits are checked too."""
        set_points = schedule(self.network, conditions) if set_points is None else set_points
        conditions, lost = de_energise(self.network, conditions)
        found = Collected(self._model, len(conditions), conditions)
        for rows in self._batches(np.arange(len(conditions))):
            given = take(set_points, rows)
            self._solve_afresh(
                found, rows, self._model.prepare(take(conditions, rows), given, given)
            )
        found.summary.lost_load_mw[:] = lost
        self._check_units(found, conditions)
        return found.result()

    def screen(
        self,
        conditions: Conditions,
        set_points: Point | None,
        outages: Outages,
        scenario: Ints,
        outage: Ints,
        every_violation: bool = False,
        watch: Watcher | None = None,
    ) -> FlowSummary:
        """Row i is intact scenario `scenario[i]`, as `solve` takes it, after outage `outage[i]`.

        Unless `every_violation`, only those that are new or worse than when intact are listed.
        """
        found = Collected(self._model, len(scenario), watch=watch)
        self._solve_outages(
            found, conditions, set_points, outages, scenario, outage, every_violation
        )
        return found.finished()

    def solve_outages(
        self,
        conditions: Conditions,
        set_points: Point | None,
        outages: Outages,
        scenario: Ints,
        outage: Ints,
    ) -> FlowResult:
        """The same power flows as `screen`, with their operating points and every violation."""
        outaged, _ = outages.apply(take(conditions, scenario), outage)
        found = Collected(self._model, len(scenario), outaged)
        self._solve_outages(found, conditions, set_points, outages, scenario, outage, True)
        return found.result()

    def _batches(self, rows: Ints, together: int = 1) -> Iterator[Ints]:
        for start in range(0, len(rows), size := together * self._batch_rows):
            yield rows[start : start + size]

    def _solve_outages(
        self,
        found: Collected,
        conditions: Conditions,
        set_points: Point | None,
        outages: Outages,
        scenario: Ints,
        outage: Ints,
        lists_all: bool,
    ) -> None:
        order = np.argsort(scenario, kind="stable")
        for batch in self._batches(np.flatnonzero(np.bincount(scenario))):
            first, last = np.searchsorted(scenario[order], [batch[0], batch[-1] + 1])
            rows, asked = order[first:last], take(conditions, batch)
            given = schedule(self.network, asked) if set_points is None else take(set_points, batch)
            own = np.searchsorted(batch, scenario[rows])
            scenarios, lost = self._solve_intact_once(asked, given)
            scenarios = scenarios._replace(lists_all=lists_all)
            left = self._solve_from_intact(found, rows, scenarios, lost, outages, own, outage[rows])
            assert scenarios.intact is not None
            for some in self._batches(left, AFRESH_BATCHES):
                outaged, lost_mw = outages.apply(take(asked, own[some]), outage[rows[some]])
                both = (take(point, own[some]) for point in (given, scenarios.dispatch))
                intact = take(scenarios.intact, own[some])
                intact = replace(intact, point=take(intact.point, own[some]))
                prepared = self._model.prepare(outaged, *both)
                self._solve_afresh(
                    found, rows[some], prepared._replace(intact=intact, lists_all=lists_all)
                )
                found.summary.lost_load_mw[rows[some]] = lost_mw

    def _solve_intact_once(
        self, conditions: Conditions, set_points: Point
    ) -> tuple[Scenarios, Floats]:
        """On a large grid, the outages of one scenario come in many batches."""
        arrays = (*vars(conditions).values(), *vars(set_points).values())
        key = [None if array is None else array.tobytes() for array in arrays]
        if (last := self._last_intact) is None or last[0] != key:
            last = self._last_intact = key, self._solve_intact(conditions, set_points)
        return last[1]

    def _solve_intact(self, conditions: Conditions, set_points: Point) -> tuple[Scenarios, Floats]:
        """The states that outages start from, and the MW that maintenance has already cut off."""
        model, (conditions, lost) = self._model, de_energise(self.network, conditions)
        unsolved = model.prepare(conditions, set_points, set_points).states
        settled, rows = settle(model, unsolved), np.arange(len(conditions))
        solved, is_solved = States(unsolved.at, settled.values), settled.status == FlowStatus.SOLVED
        point = points.operating_point(model, conditions, set_points, solved)
        loading_pct, dispatch = (
            points.loading_pct(model, solved, conditions, rows),
            take(point, rows),
        )
        overwrite(dispatch, ~is_solved, take(set_points, ~is_solved))
        overwrite(point, ~is_solved, Point.unknown(self.network, 1))
        loading_pct[~is_solved] = np.nan

        # What the units have made up is now part of their schedule, and their modes carry over.
        scenarios = model.prepare(conditions, set_points, dispatch)
        states = scenarios.states
        for name in ("mode", "supplied"):
            states.part(name)[:] = solved.part(name)
        states.part("stiff")[:] = np.abs(solved.part("mode")) == HOLDS_LOW
        is_stuck = solved.wrong_side(model.grid.source_node) > 1e-6
        states.part("returns")[:] = LOCKED * (is_stuck | (solved.part("returns") >= LOCKED))
        of_units = np.repeat(states.part("units") > 0, 2, axis=1)
        np.copyto(states.part("q_range"), solved.part("q_range"), where=of_units)
        intact = Flow(is_solved, point, loading_pct)
        past_limit = self._past_limit(conditions, point, solved)
        return scenarios._replace(intact=intact, past_limit=past_limit), lost

    def _solve_from_intact(
        self,
        found: Collected,
        rows: Ints,
        scenarios: Scenarios,
        lost_mw: Floats,
        outages: Outages,
        scenario: Ints,
        outage: Ints,
    ) -> Ints:
        """Returns the rows that are left. Those that it failed on, which are slow, are together."""
        model, judge = self._model, Judge(self._model, scenarios)
        planned, left = plan(model, scenarios, outages, scenario, outage), np.ones(len(rows), bool)
        past = scenarios.past_limit
        assert scenarios.intact is not None and past is not None
        # A unit that is scheduled past a limit stays so. Its value is needed only with the row's
        # operating point, or if it regulates and so may get worse.
        inherits, is_read = np.zeros((2, len(scenarios.states)), dtype=bool)
        moves = (past.family == Family.GEN_Q) & scenarios.units.regulates[past.row, past.element]
        keeps_points = found.conditions is not None
        inherits[past.row], is_read[past.row[moves | keeps_points]] = True, True
        wants_states = found.wants_states or bool(is_read.any())
        for method in (CHORD, NEARBY_NEWTON):
            tried = np.flatnonzero(left & planned.is_simple & scenarios.intact.solved[scenario])
            for some in self._batches(tried) if wants_states else [tried] * bool(len(tried)):
                chosen = planned.trips, Rows(*(part[some] for part in planned.rows))
                ran = run(
                    model.grid, method, scenarios.states, chosen, judge.criteria, wants_states
                )
                own = scenario[some]
                summary = judge.summary(ran, own)
                summary.breaks[ran.solved & inherits[own] & ~is_read[own]] = True
                if len(read := np.flatnonzero(ran.solved & is_read[own])):
                    outaged, _ = outages.apply(
                        take(scenarios.conditions, own[read]), outage[some[read]]
                    )
                    summary = self._with_units(summary, read, judge, own, outaged, ran.states)
                summary.lost_load_mw[:] = lost_mw[own] + planned.cut_off_mw[some]
                found.add(rows[some], summary)
                left[some] = ~ran.solved
                found.add_states(rows[some], ran.states, scenarios, own)
        return np.concatenate(
            [np.flatnonzero(left & x) for x in (planned.is_simple, ~planned.is_simple)]
        )

    def _solve_afresh(self, found: Collected, rows: Ints, scenarios: Scenarios) -> None:
        """Each row from a state of its own."""
        model, judge, own = self._model, Judge(self._model, scenarios), np.arange(len(rows))
        settled = settle(model, scenarios.states)
        states = States(scenarios.states.at, settled.values)
        states.voltages[settled.status != FlowStatus.SOLVED] = np.nan
        judged = run(model.grid, NEWTON, states, criteria=judge.criteria, keep_states=False)
        summary = replace(
            judge.summary(judged, own),
            status=settled.status,
            loadability_pct=100 * settled.level,
            weakest_bus=np.r_[self.circuit.nodes.bus, -1][settled.weakest_node],
        )
        if scenarios.intact is not None:
            summary = self._with_units(summary, own, judge, own, scenarios.conditions, states)
        found.add(rows, summary)
        found.add_states(rows, states, scenarios, own)

    def _check_units(self, found: Collected, conditions: Conditions) -> None:
        """Adds the units whose own set points are past their limits."""
        of_units = self._broken_by_units(conditions, found.point)
        others = (take(table, ~np.isin(table.family, _OF_UNITS)) for table in found.violated)
        found.violated = [*others, of_units]
        found.summary.breaks[of_units.row] = True

    def _with_units(
        self,
        summary: FlowSummary,
        rows: Ints,
        judge: Judge,
        scenario: Ints,
        outaged: Conditions,
        states: States,
    ) -> FlowSummary:
        """Adds what the kernel does not check, for these of the outage rows."""
        states, dispatch = take(states, rows), take(judge.scenarios.dispatch, scenario[rows])
        point = points.operating_point(self._model, outaged, dispatch, states)
        past = moved_to(self._past_limit(outaged, point, states), rows)
        past = take(past, summary.status[past.row] == FlowStatus.SOLVED)
        summary.breaks[past.row] = True
        listed = judge.new_or_worse(past, scenario[past.row])
        return replace(summary, violated=stack([summary.violated, listed]))

    def _past_limit(self, conditions: Conditions, point: Point, states: States) -> Limits:
        """The units away from reference buses that break a limit."""
        limits = self._broken_by_units(conditions, point)
        bus = self.network.gens.bus[limits.element]
        return take(limits, ~self._model.is_slack(states)[limits.row, bus])

    def _broken_by_units(self, conditions: Conditions, point: Point) -> Limits:
        allowed = self.settings.unit_tolerance * self.circuit.base
        operation = Operation(self.network, conditions, point, np.empty((len(point), 0)))
        families = _OF_UNITS[: 1 + self.settings.q_limits]
        return stack(broken(operation, dict.fromkeys(families, allowed)))
