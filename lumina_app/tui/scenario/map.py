"""The map of one scenario, at the operating point that is being shown."""

from functools import partial

import polars as pl
from textual.app import ComposeResult

from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.map.layer import COLLAPSE, OPEN, Grade, Layer, bands, elements, written
from lumina_app.tui.map.panel import MAP_HELP, MapPanel
from lumina_app.tui.scenario.panes import NO_POINT, NO_PRICES, ScenarioPane
from lumina_app.tui.scenario.subject import Subject
from lumina_app.tui.scenario.views import View
from lumina_app.tui.session import Session
from lumina_app.tui.words import FAMILIES, Mark
from lumina_engine.study import LIMITING

_NEAR_PU, _HEAVY_PCT = 0.01, 80
_VOLTAGE = pl.format("{} p.u.", written("vm", 4))
_LOADING = pl.format("{} % of {} MVA", written("loading", 1), written("rating", 0))


class ScenarioMapPane(ScenarioPane):
    HELP = f"The whole grid in this scenario. Enter draws the selected bus's diagram.\n{MAP_HELP}"

    def __init__(self, session: Session) -> None:
        super().__init__("Map")
        self.panel = MapPanel(session.geometry)

    def contents(self) -> ComposeResult:
        yield self.panel

    def fill(self) -> None:
        subject, view = self.subject, self.view
        if subject and view:
            layers = {"Voltage": _voltage, "Loading": _loading, "Price": _price}
            trouble = {"Trouble": partial(_trouble, subject, view)}
            self.panel.show(trouble | {name: partial(f, view) for name, f in layers.items()})
        elif subject:
            self.panel.show({"Trouble": partial(_trouble, subject, None)}, NO_POINT)


def _out_of_service(view: View) -> pl.DataFrame:
    opened = view.branches.filter(view.network.branch_on & ~view.on.branches[0])
    dead = view.buses.filter(view.network.bus_on & ~view.on.buses[0])
    return pl.concat(
        [elements(opened, "branch", pl.lit("open")), elements(dead, "bus", pl.lit("cut off"))]
    )


def _readings(view: View) -> list[Grade]:
    buses, branches = (
        elements(view.buses, "bus", _VOLTAGE),
        elements(view.branches, "branch", _LOADING),
    )
    return [(OPEN, _out_of_service(view)), (None, buses), (None, branches)]


def _past(view: View) -> list[pl.DataFrame]:
    """What is past a limit at this point. A unit is marked at its bus."""
    branches = view.branches.filter(loading_state=2).sort("loading_room")
    buses = view.buses.filter(pl.col("vm_state").abs() == 2).sort("vm_room")
    found = [elements(branches, "branch", _LOADING), elements(buses, "bus", _VOLTAGE)]
    units = view.gens.with_columns(bus=view.network.buses.number[view.network.gens.bus])
    for power, unit in (("pg", "MW"), ("qg", "MVAr")):
        reading = pl.format(f"generator {{}} at {{}} {unit}", "gen", written(power, 1))
        found.append(elements(units.filter(pl.col(f"{power}_state").abs() == 2), "bus", reading))
    return found


def _trouble(subject: Subject, view: View | None, geometry: Geometry) -> Layer:
    relief = pl.concat_str(
        *(
            pl.when(pl.col(name) != 0).then(pl.format(words, written(name, 2)))
            for name, words in (
                ("shed_mw", "shed {} MW"),
                ("spill_mw", "spill {} MW"),
                ("added_mvar", "add {} MVAr"),
            )
        ),
        separator=", ",
        ignore_nulls=True,
    )
    kinds = {name: family.limit for name, family in FAMILIES.items()}
    limits = subject.limits.filter(pl.col("kind") != "gen").with_columns(
        reading=pl.format(
            "{}: {} {}", pl.col("family").replace_strict(kinds), written("value", 3), "unit"
        )
    )
    grades: list[Grade] = [
        (
            Mark("✗", "past a limit", "error"),
            pl.concat(_past(view)) if view else limits.drop_nulls("excess"),
        ),
        (Mark("◆", "needs relief", "primary"), elements(subject.relief, "bus", relief)),
        (Mark("▲", "limits load", "warning"), limits.filter(pl.col("stage").is_in(LIMITING))),
        (Mark("△", "binds", "success"), limits.filter(stage="binding")),
    ]
    if view:
        opened, *readings = _readings(view)
        grades = [grades[0], opened, *grades[1:], *readings]
    if subject.row["verdict"] == "collapse":
        weakest = pl.DataFrame({"bus": [subject.row["worst_bus"]]})
        grades.insert(0, (COLLAPSE, elements(weakest, "bus", pl.lit("the weakest bus"))))
    return Layer.of(geometry, grades, subject.why_no_limits)


def _voltage(view: View, geometry: Geometry) -> Layer:
    buses, state = view.buses.sort("vm_room", nulls_last=True), pl.col("vm_state")
    near = pl.col("vm_room") < _NEAR_PU
    low = pl.col("vm") - pl.col("vm_min") < pl.col("vm_max") - pl.col("vm")
    grades: list[Grade] = [
        (mark, elements(buses.filter(which), "bus", _VOLTAGE))
        for mark, which in (
            (Mark("▼", "too low", "error"), state == -2),
            (Mark("▲", "too high", "accent"), state == 2),
            (Mark("▽", "near its floor", "warning"), near & low),
            (Mark("△", "near its ceiling", "primary"), near & ~low),
        )
    ]
    empty = f"Every voltage is at least {_NEAR_PU:g} p.u. inside its limits."
    return Layer.of(geometry, [*grades, *_readings(view)], empty)


def _loading(view: View, geometry: Geometry) -> Layer:
    branches = view.branches.drop_nulls("loading").sort("loading", descending=True)
    grades: list[Grade] = [
        (mark, elements(branches.filter(which), "branch", _LOADING))
        for mark, which in (
            (Mark("✗", "over its rating", "error"), pl.col("loading_state") == 2),
            (Mark("▲", "at its rating", "warning"), pl.col("loading_state") == 1),
            (Mark("△", f"over {_HEAVY_PCT} %", "primary"), pl.col("loading") > _HEAVY_PCT),
        )
    ]
    opened, *readings = _readings(view)
    rest = None, elements(branches, "branch", _LOADING)
    empty = f"No branch is loaded over {_HEAVY_PCT} %."
    return Layer.of(geometry, [*grades, opened, rest, *readings], empty)


def _price(view: View, geometry: Geometry) -> Layer:
    grades = bands(view.buses, "price", "$/MWh", 2, worst="high")
    return Layer.of(geometry, grades, NO_PRICES)
