"""Everything that the scenario screen shows, gathered off the interface's thread."""

from dataclasses import dataclass

import polars as pl

from lumina_app.tui.scenario.views import View, bus_of, views_of
from lumina_app.tui.session import Session
from lumina_app.tui.widgets.fields import Row
from lumina_app.tui.words import row_name
from lumina_engine.study import Solved, WhatIf, element_names, unit_of_family, what_if


@dataclass(frozen=True, eq=False)
class Subject:
    row: Row  # with the run's columns
    name: str
    changed: bool
    limits: pl.DataFrame
    relief: pl.DataFrame
    solved: Solved
    views: list[View]
    bus: int  # where the trouble is

    @property
    def why_no_limits(self) -> str:
        """What an empty list of limits means."""
        if self.row["verdict"] in ("collapse", "unresolved"):
            return "No power flow was found, so no limit can be checked."
        if (flows := self.solved.flows) is not None and flows.breaks[0]:
            return "Nothing breaks but what already does on the intact grid."
        return "No limit is reached."


def gather(session: Session, stored: Row, change: WhatIf | None = None) -> Subject:
    """The scenario is solved again: with a change, or just as it was screened."""
    place, run = stored["row"], session.run(solvable=True)
    solved = what_if(session.study, place, change) if change else run.solve_one(place)
    scenarios, limits, relief, *_ = solved.tables
    row = scenarios.row(0, named=True)
    if (
        not change
        and stored["evidence"] == "solved"
        and row["verdict"] == stored["verdict"] == "ok"
    ):
        # Only screening measures the headroom of an ok row.
        row |= {name: stored[name] for name in ("reason", "headroom_pct")}
        ending = run.limits([place], ["ends_headroom"]).select(limits.columns)
        limits = pl.concat([ending, limits])
    names = element_names(solved.study.case)
    limits = limits.join(names, on=["kind", "element"], maintain_order="left")
    buses = names.filter(kind="bus").select("name", bus="element")
    views = views_of(solved)
    for view in views:
        view.buses, view.branches, view.gens  # noqa: B018 (they are cached)
    kind, element = "bus", solved.network.buses.number[0]
    if len(limits):
        kind, element = limits["kind"][0], limits["element"][0]
    elif row["verdict"] == "collapse" and row["worst_bus"] is not None:
        element = row["worst_bus"]
    elif row["worst_branch"]:
        kind, element = "branch", row["worst_branch"]
    return Subject(
        row,
        row_name(stored["scenario"], session.outage_name(stored["outage"])),
        change is not None,
        limits.with_columns(unit=unit_of_family()),
        relief.join(buses, on="bus", maintain_order="left"),
        solved,
        views,
        bus_of(solved.network, kind, element),
    )
