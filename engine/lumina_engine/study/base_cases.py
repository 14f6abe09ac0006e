"""Solved intact scenarios, which their outage rows start from and are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lumina_engine.arrays import Bools, Floats, Ints, stack, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import monitored_flows
from lumina_engine.network.state import Conditions, Point
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.results import Family, Verdict
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import ChangeFromIntact, Columns, Findings, Stage, kept

# An outage worsens a problem if it adds this share to it, and more than solver noise.
WORSE_BY = 0.05
_NOISE = 1e-3


@dataclass(frozen=True, eq=False)
class BaseCases:
    rows: Ints  # ascending
    verdict: Ints
    trouble: Floats  # [scenario, measure]: see `_trouble`
    quantities: Floats  # [scenario, item]: whatever a limit can be about, family after family
    first_item: Ints  # [scenario, family], the same for each scenario
    point: Point  # NaN where the scenario has none
    is_scheduled: bool
    iterates: NDArray[np.object_] | None = None  # as `IntactStarts.by_problem`

    @classmethod
    def of(
        cls,
        network: Network,
        conditions: Conditions,
        point: Point,
        scenarios: Columns,
        is_scheduled: bool,
    ) -> "BaseCases":
        ends, zeros = network.branches, np.zeros_like(point.vm)
        by_family = {
            Family.VOLTAGE: point.vm,
            Family.THERMAL: monitored_flows(network, conditions, point),
            Family.ANGLE: point.va[:, ends.from_bus] - point.va[:, ends.to_bus],
            Family.GEN_P: point.pg,
            Family.GEN_Q: point.qg,
        }
        parts = [by_family.get(family, zeros) for family in Family]
        first = np.tile(np.cumsum([0, *(part.shape[1] for part in parts[:-1])]), (len(point), 1))
        own = scenarios["row"], scenarios["verdict"], _trouble(scenarios)
        return cls(*own, np.hstack(parts), first, point, is_scheduled)

    @classmethod
    def joined(cls, parts: Sequence["BaseCases"]) -> "BaseCases":
        """Of batches in ascending order."""
        arrays = {name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)}
        own = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return replace(parts[0], point=stack([part.point for part in parts]), **own)  # type: ignore[arg-type]

    @property
    def set_points(self) -> Point | None:
        """As a power flow takes them: None is the schedule."""
        return None if self.is_scheduled else self.point

    def places(self, outage_rows: Ints) -> Ints:
        return np.searchsorted(self.rows, outage_rows, side="right") - 1

    def only_for(self, outage_rows: Ints) -> "BaseCases":
        places = np.flatnonzero(np.bincount(self.places(outage_rows)))
        return replace(take(self, places), point=take(self.point, places))


def lists_every_violation(study: Study) -> bool:
    """What an outage leaves as it was is listed once, with the intact row. That row cannot list
    a limit that holds only after an outage."""
    return any(stricter.any() for stricter in study.stricter_after_outage)


def beside_intact(findings: Findings, base: BaseCases, study: Study) -> Findings:
    """Says what each outage adds to the intact grid's trouble."""
    scenarios, limits = findings.scenarios, findings.limits
    allowed = _allowances(limits, study.flow_settings, study.case.base_mva)
    places = base.places(limits["row"])
    intact = base.quantities[places, base.first_item[places, limits["family"]] + limits["position"]]
    excess = np.where(limits["side"] > 0, 1, -1) * (intact - limits["limit"])
    change = np.select(
        [
            np.isnan(limits["excess"]),
            ~(excess > allowed),
            limits["excess"] > allowed + (1 + WORSE_BY) * excess,
        ],
        [-1, ChangeFromIntact.NEW, ChangeFromIntact.WORSE],
        ChangeFromIntact.SAME,
    )
    limits = limits | {"intact_value": intact, "change": change}
    of_flow = limits["stage"] == Stage.BEFORE_REDISPATCH

    def any_limit(kind: ChangeFromIntact) -> Bools:
        return np.isin(scenarios["row"], limits["row"][of_flow & (change == kind)], kind="table")

    places, verdict = base.places(scenarios["row"]), scenarios["verdict"]
    intact_verdict, before, after = base.verdict[places], base.trouble[places], _trouble(scenarios)
    by_limits = verdict != Verdict.INFEASIBLE
    row_change = np.select(
        [
            (verdict == Verdict.OK) | (verdict == Verdict.UNRESOLVED),
            intact_verdict == Verdict.UNRESOLVED,
            (verdict > intact_verdict) | ((before == 0) & (after > 0)).any(axis=1),
            by_limits & any_limit(ChangeFromIntact.NEW),
            (after > before * (1 + WORSE_BY) + _NOISE).any(axis=1),
            by_limits & any_limit(ChangeFromIntact.WORSE),
        ],
        [-1, -1, *[ChangeFromIntact.NEW] * 2, *[ChangeFromIntact.WORSE] * 2],
        ChangeFromIntact.SAME,
    )
    is_repeated = of_flow & (change == ChangeFromIntact.SAME)
    if lists_every_violation(study):  # a unit's limits are the same after an outage
        is_repeated &= np.isin(limits["family"], (Family.GEN_P, Family.GEN_Q))
    limits = kept(limits, ~is_repeated)
    scenarios = scenarios | {"intact_verdict": intact_verdict, "change": row_change}
    return findings._replace(scenarios=scenarios, limits=limits)


def _allowances(limits: Columns, settings: FlowSettings, base_mva: float) -> Floats:
    """How far a power flow may pass each of these limits, in its own unit."""
    family = limits["family"]
    return np.select(
        [family == one for one in (Family.THERMAL, Family.VOLTAGE, Family.ANGLE)],
        [
            limits["limit"] * settings.tolerance_pct / 100,
            settings.voltage_tolerance,
            settings.angle_tolerance,
        ],
        settings.unit_tolerance * base_mva,
    )


def _trouble(scenarios: Columns) -> Floats:
    """Each row's relief, load cut off, and distance beyond the point of collapse."""

    def total(*names: str) -> Floats:
        known = (np.nan_to_num(scenarios[name]) for name in names if name in scenarios)
        return sum(known, np.zeros(len(scenarios["row"])))

    relief = total("shed_mw", "surplus_mw", "relief_mvar")
    return np.stack([relief, total("lost_load_mw"), total("collapse_pct")], axis=1)
