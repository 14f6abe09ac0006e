"""Verifies firm values: the row that sets each is screened just below it and just above it.

Those rows make a small run of their own, which pandapower then checks as it does any other.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats, Ints
from lumina_engine.network.model import Network
from lumina_engine.network.state import Conditions
from lumina_engine.planning.answers import find_answers, method_for
from lumina_engine.planning.capacity import Batch
from lumina_engine.planning.capacity_run import CapacityRun, rows_that_break
from lumina_engine.planning.columns import VERIFICATION
from lumina_engine.planning.questions import Transfer
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.scenarios.table import Column, Dense, Table
from lumina_engine.screening.pipeline import Screening
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.study.batch_solver import batch_solver_of
from lumina_engine.study.columns import schema
from lumina_engine.study.definition import Study
from lumina_engine.verify.result import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, VerificationResult
from lumina_engine.verify.verification import Verification

STEP = 0.005  # of the firm value, either way
_LEAST_STEP = 5e-4  # of the base power
_AT_ONCE = 50  # candidates; each one's scenario is crossed with the others' outages too
_LOCAL = (
    "With {:,.2f} MW the screening finds no dispatch for pandapower to check, though maximising "
    "finds one. The two end at different local optima."
)
_NOT_A_SCHEDULE = (
    "With {:,.2f} MW the row cannot be rebuilt for pandapower: it depends on set points of the "
    "least-cost dispatch, such as a switched shunt's or a DC line's, that a schedule does not hold."
)


@dataclass(frozen=True, eq=False)
class _HeldDispatch(Study):
    """Schedules that are judged as `source` judges its own dispatch, even if that is an optimum."""

    source: Study = field(kw_only=True)

    @property
    def flow_settings(self) -> FlowSettings:
        return self.source.flow_settings

    @property
    def intact(self) -> Network:
        return self.source.intact


def verify_capacity(
    run: CapacityRun,
    sample: int | None = None,
    jobs: int | None = None,
    time_limit: float = TIME_LIMIT_SECONDS,
    optimise: int | None = OPTIMISED_ROWS,
    progress: Callable[[int, int], None] | None = None,
) -> pl.DataFrame:
    """The ranking's lines that were checked, with the outcomes, which the run also keeps.

    A `sample` of the candidates is spread from the best to the worst.
    """
    firm = run.firm_answers().drop_nulls("firm_mw")
    if sample is not None and sample < len(firm):
        firm = firm[np.linspace(0, len(firm) - 1, max(sample, 1)).astype(int)]
    for start in range(0, len(firm), _AT_ONCE):
        if progress:
            progress(start, len(firm))
        share = None if optimise is None else -(-optimise * min(_AT_ONCE, len(firm)) // len(firm))
        run.save_checks(_check(run, firm.slice(start, _AT_ONCE), jobs, time_limit, share))
    return run.ranking().filter(pl.col("name").is_in(firm["name"].implode()))


def _check(
    run: CapacityRun, firm: pl.DataFrame, jobs: int | None, time_limit: float, optimise: int | None
) -> pl.DataFrame:
    mw = firm["firm_mw"].to_numpy()
    step = np.maximum(STEP * mw, _LEAST_STEP * run.network.base_mva)
    levels = np.c_[np.maximum(mw - step, 0), mw + step]
    study, rows = _pushed(run, firm, levels.ravel())
    # No more can be asked of a bus that is cut off, or of units that are at their limits.
    no_further = [
        "cut_off",
        "nothing",
        *["no_room_up", "no_room_down"] * isinstance(run.question, Transfer),
    ]
    has_above = ~firm["ended_by"].is_in(no_further).to_numpy()
    rows = rows.reshape(-1, 2)
    with TemporaryDirectory() as folder:
        pushed = Screening(study, folder, jobs=jobs).run()
        pushed.study = study
        breaks = np.isin(rows, rows_that_break(pushed))
        wanted = np.r_[rows[:, 0], rows[has_above, 1]].tolist()
        checked = {one.row: one for one in Verification(pushed, wanted, jobs, time_limit, optimise)}
    lines = []
    for i, (candidate, row) in enumerate(firm["candidate", "row"].iter_rows()):
        sides = [checked[one] for one in rows[i, : 1 + has_above[i]]]
        outcome = _outcome(levels[i], breaks[i], sides)
        if breaks[i, 0] and not run.by_power_flow and _reached(run, candidate, row) > levels[i, 0]:
            outcome = "inconclusive", _LOCAL.format(levels[i, 0])
        if outcome[0] == "disagrees" and run.by_power_flow and run.study.dispatch == "optimal":
            differs = (levels[i] > _reached(run, candidate, row)) != breaks[i]
            if differs[: len(sides)].any():
                outcome = "inconclusive", _NOT_A_SCHEDULE.format(levels[i, differs.argmax()])
        lines.append((candidate, *outcome))
    return pl.DataFrame(lines, schema(VERIFICATION), orient="row")


def _reached(run: CapacityRun, candidate: int, row: int) -> float:
    """The row's capacity, solved again."""
    study = run.study
    scenario, slot = divmod(row, study.width)
    answer, counted = (
        candidate * len(study.sweep) + scenario,
        np.isin(range(study.width), [0, slot]),
    )
    found = find_answers(
        batch_solver_of(study), run.question, np.array([answer]), counted[None], False
    )
    return float(found["mw"].fill_null(0.0).item())


def _outcome(mw: Floats, breaks: np.ndarray, checked: list[VerificationResult]) -> tuple[str, str]:
    """Of the row just below the firm value and, if there is one, the row just above it."""
    for level, expected, broke, one in zip(mw, (False, True), breaks, checked, strict=False):
        if one.outcome != "confirmed":
            return one.outcome, f"With {level:,.2f} MW: {one.detail}"
        if broke != expected:
            finding = "a limit already breaks" if broke else "every limit still holds"
            return "disagrees", f"With {level:,.2f} MW {finding}, and pandapower confirms that."
    above = f", and with {mw[1]:,.2f} MW one breaks" if len(checked) > 1 else ""
    return "confirmed", f"With {mw[0]:,.2f} MW every limit holds{above}."


def _pushed(run: CapacityRun, firm: pl.DataFrame, mw: Floats) -> tuple[Study, Ints]:
    """A scenario for each of `mw`, two to a candidate, and the row of each that has its outage."""
    study = run.study
    candidate, row = (np.repeat(firm[name].to_numpy(), 2) for name in ("candidate", "row"))
    scenario, slot = np.divmod(row, study.width)
    method = method_for(batch_solver_of(study), Batch(study, run.question, candidate, scenario))
    table = _table_of(study.network, method.pushed(slot, mw))
    slots = np.union1d(slot, 0)
    options = replace(study.options, margin=0.0)
    if run.by_power_flow:
        options = replace(options, dispatch="scheduled", redispatch=False)
    sweep = Sweep(study.network, table, "firm values")
    contingencies = tuple(study.contingencies[one - 1] for one in slots[1:])
    parts = study.case, study.case_file, sweep, contingencies, options, study.monitor
    pushed = _HeldDispatch(*parts, source=study) if run.by_power_flow else Study(*parts)
    return pushed, np.arange(len(mw)) * len(slots) + np.searchsorted(slots, slot)


def _table_of(network: Network, conditions: Conditions) -> Table:
    """A sweep that gives exactly these intact scenarios."""
    rate_a, rating = network.branches.rate_a, conditions.rating
    by_role = {
        **{role: getattr(conditions, role) for role in ("pd", "qd", "pmax", "pmin", "pg", "vg")},
        "status": conditions.gen_on,
        "branch": conditions.branch_on,
        "rating": None if rating is None else rating * rate_a,
    }
    cells = {
        Column(role, int(network.buses.number[place]) if role in ("pd", "qd") else place + 1): one
        for role, values in by_role.items()
        if values is not None
        for place, one in enumerate(values.T)
        if np.isfinite(one).all()
    }
    return Table(network, list(cells), Dense(np.column_stack(list(cells.values())).astype(float)))
