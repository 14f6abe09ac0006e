"""Power flows at given set points, for the intact grid and after outages.

Units hold their MW, and their bus's voltage as far as their reactive limits go. So do the ends of
DC lines. A unit at a type 1 bus and a dispatchable load hold MW and MVAr.
docs/power-flow.md has the whole model.

An outage of a solved scenario is tried with the intact factor, and then by Newton's method from the
intact solution. What is left, and any intact row, goes through `flow.attempts`. A row's result
depends on no other row.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lumina_engine.arrays import Bools, Floats, Ints, overwrite, take
from lumina_engine.network.islands import de_energise
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Outages
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow.attempts import settle
from lumina_engine.solver.flow.judging import Judge, Scenarios, blank_summary
from lumina_engine.solver.flow.runs import CHORD, NEARBY_NEWTON, NEWTON, run
from lumina_engine.solver.flow.states import FlowModel, States
from lumina_engine.solver.flow.trips import plan
from lumina_engine.solver.flow_results import FlowResult, FlowSettings, FlowStatus, FlowSummary
from lumina_engine.solver.kernels.flow_equations import MOST_RETURNS
from lumina_engine.solver.kernels.flow_state import HOLDS_LOW, Rows
from lumina_engine.solver.limits import Operation, broken, moved_to, worst_first
from lumina_engine.solver.results import Family, Flow, Limits

BATCH_VALUES = 2_000_000  # of the states that are held at once: 16 MB

# Is given some solved rows, with their angles, voltages and loadings.
Watcher = Callable[[Ints, Floats, Floats, Floats], None]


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


class _Collected:
    """The results of a call's rows, which arrive a few at a time."""

    def __init__(
        self,
        network: Network,
        count: int,
        conditions: Conditions | None = None,
        watch: Watcher | None = None,
    ) -> None:
        """With the rows' conditions, their operating points are kept."""
        self.network, self.conditions, self.summary = network, conditions, blank_summary(count)
        self.dense = dense = conditions is not None
        self.watch, self.keeps_states = watch, dense or watch is not None
        self.point = Point.unknown(network, count * dense)
        self.loading_pct = np.full((count * dense, len(network.branches)), np.nan)
        self.violated: list[Limits] = []

    def add(self, rows: Ints, summary: FlowSummary) -> None:
        overwrite(self.summary, rows, summary)
        self.violated.append(moved_to(summary.violated, rows))

    def add_flows(self, rows: Ints, point: Point, loading_pct: Floats) -> None:
        overwrite(self.point, rows, point)
        self.loading_pct[rows] = loading_pct

    def finished(self) -> FlowSummary:
        return replace(self.summary, violated=worst_first(self.violated, self.network.base_mva))

    def result(self, conditions: Conditions) -> FlowResult:
        solved = self.summary.status == FlowStatus.SOLVED
        return FlowResult(solved, self.point, self.loading_pct, self.finished(), conditions)


class PowerFlow:
    """Judges by the limits of the circuit's network. Thread-safe; its kernels release the GIL."""

    def __init__(self, circuit: Circuit, settings: FlowSettings | None = None) -> None:
        self.circuit, self.network = circuit, circuit.network
        self.settings = settings or FlowSettings()
        self._model = FlowModel(circuit, self.settings)
        self._batch_rows = max(BATCH_VALUES // self._model.layout(1).size, 16)

    def solve(self, conditions: Conditions, set_points: Point | None = None) -> FlowResult:
        """At these set points, or the schedule. Every unit's own limits are checked too."""
        set_points = schedule(self.network, conditions) if set_points is None else set_points
        conditions, lost = de_energise(self.network, conditions)
        found = _Collected(self.network, len(conditions), conditions)
        for rows in self._batches(np.arange(len(conditions))):
            given = take(set_points, rows)
            self._solve_afresh(found, rows, take(conditions, rows), given, given)
        found.summary.lost_load_mw[:] = lost
        self._check_units(found, conditions)
        return found.result(conditions)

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
        found = _Collected(self.network, len(scenario), watch=watch)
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
        found = _Collected(self.network, len(scenario), outaged)
        self._solve_outages(found, conditions, set_points, outages, scenario, outage, True)
        return found.result(outaged)

    def _batches(self, rows: Ints) -> Iterator[Ints]:
        for start in range(0, len(rows), self._batch_rows):
            yield rows[start : start + self._batch_rows]

    def _solve_outages(
        self,
        found: _Collected,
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
            scenarios, lost = self._solve_intact(asked, given, lists_all)
            left = self._solve_from_intact(found, rows, scenarios, lost, outages, own, outage[rows])
            assert scenarios.intact is not None
            for some in self._batches(np.flatnonzero(left)):
                outaged, lost_mw = outages.apply(take(asked, own[some]), outage[rows[some]])
                dispatch, intact = take(scenarios.dispatch, own[some]), scenarios.intact
                intact = replace(take(intact, own[some]), point=take(intact.point, own[some]))
                held = take(given, own[some])
                self._solve_afresh(found, rows[some], outaged, held, dispatch, intact, lists_all)
                found.summary.lost_load_mw[rows[some]] = lost_mw

    def _solve_intact(
        self, conditions: Conditions, set_points: Point, lists_all: bool
    ) -> tuple[Scenarios, Floats]:
        """The states that outages start from, and the MW that maintenance has already cut off."""
        conditions, lost = de_energise(self.network, conditions)
        rows = np.arange(len(conditions))
        found = _Collected(self.network, len(rows), conditions)
        solved = self._solve_afresh(found, rows, conditions, set_points, set_points)
        intact = Flow(found.summary.status == FlowStatus.SOLVED, found.point, found.loading_pct)
        dispatch = take(intact.point, rows)
        overwrite(dispatch, ~intact.solved, take(set_points, ~intact.solved))
        # What the units have made up is now part of their schedule, and their modes carry over.
        states = self._model.states(conditions, set_points, dispatch)
        for name in ("mode", "supplied"):
            states.part(name)[:] = solved.part(name)
        states.part("stiff")[:] = np.abs(solved.part("mode")) == HOLDS_LOW
        states.part("returns")[:] = MOST_RETURNS * (solved.part("returns") >= MOST_RETURNS)
        of_units = np.repeat(states.part("units") > 0, 2, axis=1)
        np.copyto(states.part("q_range"), solved.part("q_range"), where=of_units)
        return Scenarios(conditions, dispatch, states, intact, lists_all), lost

    def _solve_from_intact(
        self,
        found: _Collected,
        rows: Ints,
        scenarios: Scenarios,
        lost_mw: Floats,
        outages: Outages,
        scenario: Ints,
        outage: Ints,
    ) -> Bools:
        """Returns which rows are left."""
        model, judge = self._model, Judge(self._model, scenarios)
        planned, left = plan(model, scenarios, outages, scenario, outage), np.ones(len(rows), bool)
        assert scenarios.intact is not None
        for method in (CHORD, NEARBY_NEWTON):
            tried = np.flatnonzero(left & planned.is_simple & scenarios.intact.solved[scenario])
            for some in self._batches(tried) if found.keeps_states else [tried] * bool(len(tried)):
                chosen = planned.trips, Rows(*(part[some] for part in planned.rows))
                ran = run(
                    model.grid, method, scenarios.states, chosen, judge.criteria, found.keeps_states
                )
                summary = judge.summary(ran, scenario[some])
                summary.lost_load_mw[:] = lost_mw[scenario[some]] + planned.cut_off_mw[some]
                found.add(rows[some], summary)
                left[some] = ~ran.solved
                if found.watch and ran.solved.any():
                    done, states = some[ran.solved], take(ran.states, ran.solved)
                    loading = judge.loading_pct(states, scenario[done])
                    found.watch(rows[done], *model.voltages(states), loading)
                if found.conditions is not None and ran.solved.any():
                    done, states = some[ran.solved], take(ran.states, ran.solved)
                    own, outaged = scenario[done], take(found.conditions, rows[done])
                    point = model.point(outaged, take(scenarios.dispatch, own), states)
                    found.add_flows(rows[done], point, judge.loading_pct(states, own))
        return left

    def _solve_afresh(
        self,
        found: _Collected,
        rows: Ints,
        conditions: Conditions,
        set_points: Point,
        dispatch: Point,
        intact: Flow | None = None,
        lists_all: bool = True,
    ) -> States:
        """Each row from a state of its own. Returns the states, solved where they could be."""
        model = self._model
        traced = settle(model, states := model.states(conditions, set_points, dispatch))
        judge = Judge(model, Scenarios(conditions, dispatch, states, intact, lists_all))
        solved, own = traced.status == FlowStatus.SOLVED, np.arange(len(rows))
        states, final = States(states.at, traced.values), States(states.at, traced.values.copy())
        final.voltages[~solved] = np.nan
        ran = run(model.grid, NEWTON, final, criteria=judge.criteria, keep_states=False)
        weakest = np.r_[self.circuit.nodes.bus, -1][traced.weakest_node]
        summary = replace(
            judge.summary(ran, own),
            status=traced.status,
            loadability_pct=100 * traced.level,
            weakest_bus=weakest,
        )
        found.add(rows, summary)
        if found.watch and solved.any():
            done = take(states, solved)
            found.watch(rows[solved], *model.voltages(done), judge.loading_pct(done, own[solved]))
        if found.dense and solved.any():
            done = take(states, solved)
            point = model.point(take(conditions, solved), take(dispatch, solved), done)
            found.add_flows(rows[solved], point, judge.loading_pct(done, own[solved]))
        return states

    def _check_units(self, found: _Collected, conditions: Conditions) -> None:
        """Adds the units whose own set points are past their limits."""
        allowed = self.settings.unit_tolerance * self.circuit.base
        families = [Family.GEN_P, Family.GEN_Q][: 1 + self.settings.q_limits]
        operation = Operation(self.network, conditions, found.point, found.loading_pct)
        of_units = broken(operation, dict.fromkeys(families, allowed))
        others = (take(table, ~np.isin(table.family, families)) for table in found.violated)
        found.violated = [*others, *of_units]
        for table in of_units:
            found.summary.breaks[table.row] = True
