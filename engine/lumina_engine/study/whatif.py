"""One row of a study, changed and solved again. Nothing stored is touched."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from lumina_engine.arrays import Bools, Ints, take
from lumina_engine.errors import InputError
from lumina_engine.network.labels import branch_key
from lumina_engine.network.model import Network
from lumina_engine.network.physics import in_service
from lumina_engine.network.state import Conditions, Point
from lumina_engine.scenarios.outages import Contingency
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.study.batch_solver import BatchSolver, batch_solver_of
from lumina_engine.study.definition import Study
from lumina_engine.study.solved import Solved


@dataclass(frozen=True)
class WhatIf:
    """Applied in this order. Loads keep their power factor."""

    scale: float = 1.0  # of all loads
    area_load: Mapping[int, float] = field(default_factory=dict)  # area: MW
    bus_load: Mapping[int, float] = field(default_factory=dict)  # bus number: MW
    rating: Mapping[int, float] = field(default_factory=dict)  # branch: MVA, 0 for no limit
    opened: tuple[int, ...] = ()  # branches, judged as an outage, with the row's own if it has one


@dataclass(frozen=True, eq=False)
class _OneScenario:
    fixed: Conditions

    def __len__(self) -> int:
        return 1

    def conditions(self, network: Network, rows: Ints) -> Conditions:
        return take(self.fixed, rows)

    def committed(self, network: Network) -> Bools:
        return np.asarray(in_service(network, self.fixed).gens[0])

    @property
    def has_schedule(self) -> bool:
        return self.fixed.pg is not None or self.fixed.vg is not None

    def settings(self) -> dict[str, Any]:
        return {}

    def arrays(self) -> dict[str, Any]:
        return {name: values[0] for name, values in vars(self.fixed).items() if values is not None}


def what_if(study: Study, row: int, change: WhatIf) -> Solved:
    """It starts from the row's own solution, and is judged by the row's own margin."""
    scenario, slot = np.divmod(np.array([row]), study.width)
    case = _rerated(study.network, change.rating)
    loads = _reloaded(case, study.intact_conditions(scenario), change)
    if loads.rating is not None:  # the scenario's own factor must not scale a rating that is set
        is_set = np.isin(np.arange(len(case.branches)) + 1, list(change.rating))
        loads = replace(loads, rating=np.where(is_set, 1.0, loads.rating))
    own = [study.contingencies[slot[0] - 1]] if slot[0] else []
    outages = own + [_opening(case, number) for number in change.opened]
    options = study.options
    changed = replace(
        study,
        case=case,
        options=replace(
            options,
            dispatch=study.dispatch,
            margin=options.margin if own else options.intact_margin,
        ),
        sweep=Sweep(case, _OneScenario(loads), "what if", tuple(study.sweep.labels(scenario))),
        contingencies=(_together(outages),) if outages else (),
    )
    near = _optimum_before(study, int(scenario[0])) if study.dispatch == "optimal" else None
    batch_solver = BatchSolver(changed, lender=None if change.rating else batch_solver_of(study))
    intact = batch_solver.solve(np.array([0]), optimise=not outages, near=near)
    return batch_solver.solve(np.array([1]), intact.base_cases) if outages else intact


@lru_cache(maxsize=1)  # one scenario is usually changed several times over
def _optimum_before(study: Study, scenario: int) -> Point:
    solver = batch_solver_of(study).solver(outage=False)
    return solver.optimise(study.intact_conditions(np.array([scenario]))).point


def _opening(case: Network, branch: int) -> Contingency:
    row = _closed(case, branch)
    return Contingency(branch_key(case, row), case.whole(row))


def _together(outages: list[Contingency]) -> Contingency:
    elements = (
        tuple(sorted({element for one in outages for element in getattr(one, kind)}))
        for kind in ("branches", "gens", "shunts")
    )
    return Contingency(" + ".join(dict.fromkeys(one.name for one in outages)), *elements)


def _reloaded(case: Network, conditions: Conditions, change: WhatIf) -> Conditions:
    buses = case.buses
    _check(change.scale, "A load factor", lowest=0)
    pd, qd = conditions.pd[0] * change.scale, conditions.qd[0] * change.scale

    def set_total(where: Bools, mw: float, name: str) -> None:
        _check(mw, f"The load of {name}")
        if not where.any():
            raise InputError(f"The case has no {name} in service.")
        for active, reactive in ((pd, qd), (buses.pd, buses.qd)):
            if total := active[where].sum():
                pd[where], qd[where] = active[where] * mw / total, reactive[where] * mw / total
                return
        if where.sum() > 1:
            raise InputError(f"There is no load in {name} to scale.", "Set one bus's load.")
        pd[where] = mw

    for area, mw in change.area_load.items():
        set_total((buses.area == area) & case.bus_on, mw, f"area {area}")
    for bus, mw in change.bus_load.items():
        set_total((buses.number == bus) & case.bus_on, mw, f"bus {bus}")
    return replace(conditions, pd=pd[None], qd=qd[None])


def _rerated(case: Network, ratings: Mapping[int, float]) -> Network:
    if not ratings:
        return case
    rates = {name: getattr(case.branches, name).copy() for name in ("rate_a", "rate_b", "rate_c")}
    for branch, mva in ratings.items():
        _check(mva, "A rating", lowest=0)
        for rate in rates.values():
            rate[_closed(case, branch)] = mva or math.inf
    return replace(case, branches=replace(case.branches, **rates))


def _closed(case: Network, branch: int) -> int:
    if not 1 <= branch <= len(case.branches):
        raise InputError(
            f"The case has no branch {branch}.", f"They run from 1 to {len(case.branches)}."
        )
    if not case.branch_on[branch - 1]:
        raise InputError(f"Branch {branch} is out of service in the case.")
    return branch - 1


def _check(value: float, what: str, lowest: float = -math.inf) -> None:
    if not (math.isfinite(value) and value >= lowest):
        raise InputError(f"{what} cannot be {value:g}.")
