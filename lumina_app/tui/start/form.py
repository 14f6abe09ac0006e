"""The form for a study of the user's own: a case, its loads, outages and the method."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Select, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.start.request import Request
from lumina_app.tui.widgets.dialog import Dialog, buttons, labelled
from lumina_app.tui.widgets.file_picker import FilePicker
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import Number, choice
from lumina_app.tui.words import without_options
from lumina_engine.errors import InputError
from lumina_engine.scenarios import DEFAULT_SPREAD_PCT, random_sweep, scaled_sweep
from lumina_engine.study import DEFAULT_MARGIN_PCT, Options

if TYPE_CHECKING:
    from lumina_app.tui.session import Session

_LOADS = {
    "range": "A range: all loads rise together",
    "file": "From a file: CSV, Excel or Parquet",
    "bus": "Random, bus by bus",
    "area": "Random, area by area",
    "zone": "Random, zone by zone",
    "own": "The case's own loads",
}
_RANGE = {"low": "80", "high": "120", "steps": "41"}
_COLUMNS = {"": "Worked out from the file", "bus": "Buses", "area": "Areas", "zone": "Zones"}
_OUTAGES = {
    "": "None: the intact grid",
    "n-1": "N-1: each branch and generator in turn",
    "file": "A list of contingencies, from a file",
}
_RATINGS = {"": "Usual: A, and B after an outage", "a": "A", "b": "B", "c": "C"}
_UNITS = {"": "Keep to their minimum MW", "relax": "May run down to 0 MW (no unit commitment)"}
_METHODS = {
    "all": "Predict, then prove every scenario",
    "solver": "Prove every scenario, without the model",
    "flagged": "Predict, then prove the risky ones",
    "none": "Predict only: nothing is proved",
}


class StudyForm(Dialog["Session"]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]
    AUTO_FOCUS = "#case"
    hint = "tab moves · enter screens, or browses · esc cancels"

    def __init__(self, case: str | None, loads: str | None, problem: str = "") -> None:
        super().__init__("Your own grid")
        self._case, self._loads, self._problem = case or "", loads or "", problem
        self._opening = Lane(self, self.say)

    def body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield _file("Case", "case", self._case, "A .m or .mat file, a sample or a saved run")
            yield labelled("Loads", choice("loads", _LOADS, "file" if self._loads else None))
            yield labelled(
                "",
                *(Label("from"), Number("The lowest level", _RANGE["low"], "low")),
                *(Label("% to"), Number("The highest level", _RANGE["high"], "high")),
                *(Label("% in"), Number("The number of steps", _RANGE["steps"], "steps")),
                Label("steps"),
                id="range-row",
            )
            yield labelled(
                "",
                *(Number("The number of scenarios", "1000", "count"), Label("scenarios, within ±")),
                *(
                    Number("The spread", f"{DEFAULT_SPREAD_PCT:g}", "spread"),
                    Label("%, seed"),
                ),
                Number("The seed", "0", "seed"),
                id="random-row",
            )
            yield _file("  File", "sweep", self._loads, "A sweep of loads")
            yield labelled("  Columns", choice("columns", _COLUMNS), id="columns-row")
            yield labelled("Outages", choice("outages", _OUTAGES))
            yield labelled(
                "",
                *(Label("in area"), Number("The area", id="area", blank="any")),
                *(Label("from"), Number("The voltage", id="kv", blank="0"), Label("kV up")),
                id="region-row",
            )
            yield _file("  File", "list", "", "Named contingencies")
            yield labelled(
                "  Voltages",
                *(Number("The lowest voltage", id="floor"), Label("to")),
                Number("The highest voltage", id="ceiling"),
                Label("p.u., or as in the case"),
                id="voltages-row",
            )
            margin = Number("The margin", id="margin", blank=f"{DEFAULT_MARGIN_PCT:g}")
            yield labelled("Margin", margin, Label("% more load that an ok scenario must bear"))
            yield labelled("Rating", choice("rating", _RATINGS))
            yield labelled("Generators", choice("units", _UNITS))
            yield labelled("Method", choice("method", _METHODS))
        yield Static(id="message")
        yield buttons("Screen")

    def on_mount(self) -> None:
        self.say(self._problem)
        self._show_what_applies()

    @on(Select.Changed, "#outages")
    def _start_outages_from_one_scenario(self) -> None:
        """Nobody means to cross every outage with a range that they have not looked at."""
        untouched = all(self._value(name) == value for name, value in _RANGE.items())
        if self._value("outages") and self._value("loads") == "range" and untouched:
            self.query_one("#loads", Select).value = "own"

    @on(Select.Changed)
    def _show_what_applies(self) -> None:
        loads, outages = self._value("loads"), self._value("outages")
        rows = {
            "range": loads == "range",
            "random": loads in ("bus", "area", "zone"),
            "sweep": loads == "file",
            "columns": loads == "file",
            "region": outages == "n-1",
            "list": outages == "file",
            "voltages": bool(outages),
        }
        for name, shown in rows.items():
            self.query_one(f"#{name}-row").display = shown

    @on(Button.Pressed, ".browse")
    def _browse_pressed(self, event: Button.Pressed) -> None:
        self._browse(str(event.button.name))

    @on(Input.Submitted)
    def _entered(self, event: Input.Submitted) -> None:
        if event.input.has_class("path") and not event.value.strip():
            self._browse(str(event.input.id))
        else:
            self._screen()

    @on(Button.Pressed, "#go")
    def _screen(self) -> None:
        if self._opening.busy:
            return
        try:
            request = self._request()
        except InputError as error:
            self.say(without_options(str(error)))
        else:
            self.say("Reading…", problem=False)
            self._opening.submit(request.open, self._opened)

    def _opened(self, session: "Session") -> None:
        app_of(self).settings.remember(*map(self._value, ("case", "sweep", "list")))
        self.dismiss(session)

    def _browse(self, name: str) -> None:
        from lumina_engine.io import SWEEP_SUFFIXES

        def take(path: Path | None) -> None:
            if path:
                entry = self.query_one(f"#{name}", Input)
                entry.value = str(path)
                entry.focus().action_end()

        near = Path(self._value(name) or self._value("case")).absolute().parent
        folder = near if self._value("case") and near.is_dir() else Path.cwd()
        if name == "case":
            picker = FilePicker("Choose a case or a saved run", (".m", ".mat"), folder, runs=True)
        else:
            picker = FilePicker("Choose a file", SWEEP_SUFFIXES, folder)
        self.app.push_screen(picker, take)

    def _request(self) -> Request:
        outages, method = self._value("outages"), self._value("method")
        region: dict[str, Any] = {}
        case = self._path("case", "a case")
        if outages == "file":
            outages = self._path("list", "a file of contingencies")
        elif outages:
            area, kv = self._number("area"), self._number("kv")
            region = {
                "outage_areas": (area.whole(),) if area.value.strip() else (),
                "outage_kv": (kv.real(), float("inf")) if kv.value.strip() else None,
            }
        margin, floor, ceiling = map(self._number, ("margin", "floor", "ceiling"))
        banded = outages and (floor.value + ceiling.value).strip()
        options = Options(
            outages=outages or None,
            emergency_voltage=(floor.real(), ceiling.real()) if banded else None,
            rating=self._value("rating") or None,
            margin=margin.real() if margin.value.strip() else None,
            relax_pmin=bool(self._value("units")),
            model="none" if method == "solver" else None,
            confirm="all" if method == "solver" else method,
            **region,
        )
        loads = self._sweep()
        columns = self._value("columns") if isinstance(loads, str) else None
        return Request(case, loads, columns or None, options)

    def _sweep(self) -> Any:
        kind, number = self._value("loads"), self._number
        if kind == "own":
            return None
        if kind == "file":
            return self._path("sweep", "a file of loads")
        if kind == "range":
            low, high = number("low").real() / 100, number("high").real() / 100
            return partial(scaled_sweep, low=low, high=high, steps=number("steps").whole())
        count, seed, spread = (
            number("count").whole(),
            number("seed").whole(),
            number("spread").real(),
        )
        return partial(random_sweep, count=count, seed=seed, spread_pct=spread, by=kind)

    def _path(self, name: str, what: str) -> str:
        if path := self._value(name):
            return path
        self.query_one(f"#{name}").focus()
        raise InputError(f"Choose {what}.", "Press enter to browse.")

    def _number(self, name: str) -> Number:
        return self.query_one(f"#{name}", Number)

    def _value(self, name: str) -> Any:
        """A path copied from a file manager often comes in quotes."""
        entry: Any = self.query_one(f"#{name}")
        return entry.value.strip().strip('"')


def _file(label: str, name: str, value: str, hint: str) -> Widget:
    entry = Input(value, hint, id=name, classes="path", compact=True, select_on_focus=False)
    browse = Button("Browse…", name=name, classes="browse", compact=True)
    return labelled(label, entry, browse, id=f"{name}-row")
