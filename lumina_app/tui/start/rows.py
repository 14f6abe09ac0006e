"""The rows of the form for a study, in their order, and the choices that each offers."""

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Collapsible, Input, Label

from lumina_app.tui.widgets.dialog import labelled
from lumina_app.tui.widgets.form import file_row
from lumina_app.tui.widgets.inputs import Number, choice
from lumina_app.tui.words import DISPATCH
from lumina_engine.scenarios import DEFAULT_SPREAD_PCT
from lumina_engine.study import DEFAULT_MARGIN_PCT, Options

_LOADS = {
    "range": "A range: all loads rise together",
    "file": "From a file: CSV, Excel or Parquet",
    "bus": "Random, bus by bus",
    "area": "Random, area by area",
    "zone": "Random, zone by zone",
    "own": "The case's own loads",
}
_COLUMNS = {"": "Worked out from the file", "bus": "Buses", "area": "Areas", "zone": "Zones"}
_OUTAGES = {
    "": "None: the intact grid",
    "n-1": "N-1: each branch and generator in turn",
    "file": "A list of contingencies, from a file",
}
_DISPATCH = {"": "Automatic: optimal, unless the loads give a schedule"} | DISPATCH
_SLACK = {"shared": "All running units share any gap", "single": "The reference bus takes it all"}
_Q_LIMITS = {"": "A unit at its limit gives up its voltage", "off": "Ignored in the power flow"}
_CURES = {"": "Find the least re-dispatch that cures it", "off": "Only report it"}
_OUTAGE_COSTS = {"": "Only for a scenario that is opened", "on": "For every outage: much slower"}
_RATINGS = {"": "Usual: A, and B after an outage", "a": "A", "b": "B", "c": "C"}
_UNITS = {"": "Keep to their minimum MW", "relax": "May run down to 0 MW (no unit commitment)"}
_METHODS = {
    "all": "Predict, then solve every scenario",
    "solver": "Solve every scenario, without the model",
    "flagged": "Predict, then solve the risky ones",
    "none": "Predict only: nothing is solved",
}
_DEVICES = {"auto": "The GPU if there is one", "cpu": "The processor", "cuda": "The GPU (CUDA)"}
LOAD_FILES = ("sweep", *(f"sweep{number}" for number in range(2, 7)))
MORE = "More options"


def study_rows(with_rarer: bool) -> ComposeResult:
    yield from _loads_rows()
    yield from _outage_rows()
    yield labelled("Dispatch", choice("dispatch", _DISPATCH))
    yield Collapsible(VerticalGroup(*(rarer_rows() if with_rarer else ()), id="rarer"), title=MORE)


def _loads_rows() -> ComposeResult:
    yield labelled("Loads", choice("loads", _LOADS))
    yield labelled(
        "",
        *(Label("from"), Number("The lowest level", "80", "low")),
        *(Label("% to"), Number("The highest level", "120", "high")),
        *(Label("% in"), Number("The number of steps", "41", "steps"), Label("steps")),
        id="range-row",
    )
    yield labelled(
        "",
        *(Number("The number of scenarios", "1000", "count"), Label("scenarios, within ±")),
        *(Number("The spread", f"{DEFAULT_SPREAD_PCT:g}", "spread"), Label("%, seed")),
        Number("The seed", "0", "seed"),
        id="random-row",
    )
    yield file_row("  File", "sweep", "A row for each hour or scenario")
    for name in LOAD_FILES[1:]:
        yield file_row("  and", name, "Optional: more columns, such as wind")
    period = Input("", "All, or such as 2020-07-27..2020-08-02", id="period", compact=True)
    yield labelled("  Period", period, id="period-row")
    yield labelled("  Columns", choice("columns", _COLUMNS), id="columns-row")


def _outage_rows() -> ComposeResult:
    yield labelled("Outages", choice("outages", _OUTAGES))
    yield labelled(
        "",
        *(Label("in areas"), Number("The areas", id="area", blank="all, or 1, 2")),
        *(Label("from"), Number("The voltage", id="kv", blank="0"), Label("kV up")),
        id="region-row",
    )
    yield file_row("  File", "list", "A table, or a PSS/E .con file")


def rarer_rows() -> ComposeResult:
    yield labelled(
        "Margin",
        Number("The margin", id="margin"),
        Label(f"% more load; blank: {DEFAULT_MARGIN_PCT:g} intact, 0 after outage"),
    )
    yield labelled("Rating", choice("rating", _RATINGS))
    yield labelled(
        "Tolerance",
        Number("The tolerance", f"{Options.tolerance:g}", "tolerance"),
        Label("% past a rating before a power flow counts"),
    )
    yield labelled("Slack", choice("slack", _SLACK))
    yield labelled("MVAr limits", choice("q-limits", _Q_LIMITS))
    yield labelled("A violation", choice("cure", _CURES))
    yield labelled("Generators", choice("units", _UNITS))
    yield file_row("Monitor", "monitor", "Every limit, or a PSS/E .mon file")
    yield file_row("Subsystems", "subsystems", "A PSS/E .sub file, for .con and .mon")
    yield labelled("Method", choice("method", _METHODS))
    yield labelled("Predict on", choice("device", _DEVICES), id="device-row")
    yield VerticalGroup(*_after_outage_rows(), id="after-row")


def _after_outage_rows() -> ComposeResult:
    yield Label("After an outage", classes="heading")
    yield labelled(
        "  Voltages",
        *(Number("The lowest voltage", id="floor"), Label("to")),
        *(Number("The highest voltage", id="ceiling"), Label("p.u., or as in the case")),
    )
    yield labelled(
        "  Change",
        Number("The voltage change", id="change", blank="any"),
        Label("% that a bus voltage may move"),
    )
    yield labelled(
        "  Lost load",
        Number("The lost load", "0", "lost"),
        Label("MW that may be cut off without a flag"),
    )
    yield labelled(
        "  Watch",
        *(Label("areas"), Number("The areas", id="watch-area", blank="all, or 1, 2")),
        *(Label("from"), Number("The voltage", id="watch-kv", blank="0"), Label("kV up")),
    )
    yield labelled("  Costs", choice("costs", _OUTAGE_COSTS))
