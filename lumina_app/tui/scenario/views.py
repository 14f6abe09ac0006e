"""The operating points that a solved scenario has, each laid out by bus, branch and generator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.network import (
    Conditions,
    InService,
    Network,
    Point,
    branch_flows,
    branch_ratings,
    by_bus,
    in_service,
    monitored_flows,
    output_limits,
)
from lumina_engine.solver import Verdict
from lumina_engine.study import Solved, element_names

# How near a limit is marked as on it. This only chooses a sign; verdicts come from the solver.
_NEAR = {"vm": 5e-5, "loading": 0.01, "pg": 0.01, "qg": 0.01}


@dataclass(frozen=True, eq=False)
class View:
    """One point. In its tables, `*_state` is -2 or 2 past a limit, -1 or 1 on it, else 0."""

    names: pl.DataFrame  # of the elements
    name: str
    network: Network
    conditions: Conditions
    point: Point
    price: Floats | None = None
    allowed: Mapping[str, float] = field(default_factory=dict)  # past a limit, before it counts

    def room(self, kind: str, element: int) -> float:
        """How far the element is from its nearest limit: below zero, it is past it."""
        table = {"bus": self.buses, "branch": self.branches, "gen": self.gens}[kind]
        rooms = table.filter(pl.col(kind) == element).select(pl.min_horizontal("^.*_room$"))
        return math.inf if (room := rooms.item()) is None else round(room, 3)

    @cached_property
    def on(self) -> InService:
        return in_service(self.network, self.conditions)

    @cached_property
    def flows(self) -> tuple[np.ndarray, np.ndarray]:
        sent, returned = branch_flows(self.network, self.conditions, self.point)
        return sent[0], returned[0]

    @cached_property
    def buses(self) -> pl.DataFrame:
        network, buses = self.network, self.network.buses
        vm = np.where(self.on.buses[0], self.point.vm[0], np.nan)
        generated = by_bus(network, network.gens.bus, self.point.pg * self.on.gens)
        return _frame(
            name=self.names.filter(kind="bus")["name"],
            bus=buses.number,
            kv=np.where(buses.base_kv > 0, buses.base_kv, np.nan),
            area=buses.area,
            **self._limited("vm", vm, buses.vmin, buses.vmax),
            va=np.where(self.on.buses[0], self.point.va[0], np.nan),
            pd=self.conditions.pd[0],
            qd=self.conditions.qd[0],
            generated=generated[0],
            price=np.where(self.on.buses[0], np.nan if self.price is None else self.price, np.nan),
        )

    @cached_property
    def branches(self) -> pl.DataFrame:
        network, rating = self.network, branch_ratings(self.network, self.conditions)[0]
        sent, returned = (np.where(self.on.branches[0], flow, np.nan) for flow in self.flows)
        mva = np.maximum(abs(sent), abs(returned))
        monitored = monitored_flows(network, self.conditions, self.point)[0]
        loading = np.where(np.isfinite(rating + mva), 100 * monitored / rating, np.nan)
        return _frame(
            name=self.names.filter(kind="branch")["name"],
            branch=np.arange(len(rating)) + 1,
            **self._limited(
                "loading", loading, np.full(len(rating), -np.inf), np.full(len(rating), 100)
            ),
            mva=mva,
            rating=rating,
            mw=sent.real,
            mvar=sent.imag,
            losses=(sent + returned).real,
            status=[None if closed else "open" for closed in self.on.branches[0]],
        )

    @cached_property
    def gens(self) -> pl.DataFrame:
        network, gens, on = self.network, self.network.gens, self.on.gens[0]
        pmin, pmax = output_limits(network, self.conditions)
        pg, qg = (np.where(on, power[0], np.nan) for power in (self.point.pg, self.point.qg))
        return _frame(
            name=self.names.filter(kind="gen")["name"],
            gen=np.arange(len(gens)) + 1,
            **self._limited("pg", pg, pmin[0], pmax[0]),
            **self._limited("qg", qg, gens.qmin, gens.qmax),
            used=np.divide(pg, pmax[0], out=np.full(len(pg), np.nan), where=pmax[0] > 0),
            status=[None if running else "off" for running in on],
        )

    def _limited(
        self, name: str, value: Floats, low: Floats, high: Floats
    ) -> dict[str, np.ndarray]:
        room, near = np.minimum(value - low, high - value), _NEAR[name]
        side = np.where(high - value < value - low, 1, -1)
        state = side * np.select(
            [room < -self.allowed.get(name, near), (room <= near) & (high > low)], [2, 1], 0
        )
        values = {"": value, "_min": low, "_max": high, "_room": room, "_state": state}
        return {name + suffix: column for suffix, column in values.items()}


def views_of(solved: Solved) -> list[View]:
    """The most telling first. A row that is unresolved may have none."""
    assessment, given = solved.proof, (solved.network, solved.conditions)
    optimum = assessment.optimum
    view, views = partial(View, element_names(solved.study.case)), []
    if assessment.verdict[0] == Verdict.INFEASIBLE:
        relieved = solved.network, solved.relieved, assessment.after_relief
        served = "all load served" + ", re-dispatched" * (solved.flows is not None)
        views += [view(served, *given, assessment.stressed)]
        views += [view("limits held, with relief", *relieved)]
    if solved.flows is not None:
        flow = "the power flow" + ", before any action" * bool(solved.flows.breaks[0])
        settings = solved.study.flow_settings
        allowed = {"vm": settings.voltage_tolerance, "loading": settings.tolerance_pct}
        allowed |= dict.fromkeys(("pg", "qg"), settings.unit_tolerance * solved.network.base_mva)
        views += [view(flow, *given, assessment.before.point, None, allowed)]
        views += [view("after the least action", *given, assessment.corrected, None, allowed)]
    views += [view("least-cost dispatch", *given, optimum.point, optimum.price[0])]
    return [one for one in views if np.isfinite(one.point.vm).all()]


def bus_of(network: Network, kind: str, element: int) -> int:
    """The 0-based bus at which to look for an element as the run's tables number it."""
    if kind == "bus":
        return int(np.flatnonzero(network.buses.number == element)[0])
    return int((network.gens.bus if kind == "gen" else network.branches.to_bus)[element - 1])


def _frame(**columns: object) -> pl.DataFrame:
    """Whatever is not a finite number is left blank."""
    real = pl.col(pl.Float64)
    return pl.DataFrame(columns).with_columns(pl.when(real.is_finite()).then(real))
