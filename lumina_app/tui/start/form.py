"""The form for a study of the user's own: a case, its loads and outages, and rarer options."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.widgets import Button, Collapsible, Static

from lumina_app.tui.background import Lane, explain
from lumina_app.tui.start.request import Request
from lumina_app.tui.start.rows import LOAD_FILES, MORE, rarer_rows, study_rows
from lumina_app.tui.widgets.dialog import buttons
from lumina_app.tui.widgets.file_picker import FilePicker
from lumina_app.tui.widgets.form import Form, file_row
from lumina_app.tui.widgets.frame import app_of
from lumina_app.tui.widgets.inputs import is_folder
from lumina_engine.errors import InputError
from lumina_engine.scenarios import MAX_FACTOR, random_sweep, scaled_sweep
from lumina_engine.study import Options, Span

if TYPE_CHECKING:
    from lumina_app.tui.session import Session
    from lumina_engine.io import ColumnError
    from lumina_engine.network import Network
    from lumina_engine.scenarios import Sweep

_LEAST_LIKELY_PCT = 5  # a range that ends lower was meant as factors


class StudyForm(Form["Session"]):
    HELP = (
        "Case is the grid: a MATPOWER, PSS/E, PowerWorld, PSLF or pandapower file, the name "
        "of a sample such as case118, or the folder of a saved run.\nLoads are the scenarios to "
        "screen: a range of load levels, a file with a row "
        "for each hour or scenario, random variations, or just the loads in the case.\n"
        "Outages repeats every scenario with equipment out of service.\n"
        "Dispatch says how generators run: at least cost (an AC optimal power flow), or at the "
        "MW and voltages that the case or the load file gives (a power flow). A case with no "
        "costs runs at its schedule.\n"
        "More options are rarely needed. A blank field takes the value that it shows in grey."
    )
    AUTO_FOCUS = "#case"
    hint = "tab moves · enter screens, or browses · f1 helps · esc cancels"

    def __init__(
        self, remembered: dict[str, str], problem: str = "", at_once: bool = False
    ) -> None:
        """`at_once` submits the remembered values without waiting for the user."""
        super().__init__("Your own grid", remembered)
        self._problem = problem
        self._opening = Lane(self, self.say)
        self._at_once = at_once
        self._has_rarer_rows = "method" in remembered  # they are slow to make, and seldom needed
        self._column_maps: dict[str, dict[str, str]] = {}  # by the file's name

    def body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield file_row("Case", "case", "A case file, a sample or a saved run")
            yield Static("A saved run opens with its own loads, outages and options.", id="run-row")
            yield VerticalGroup(*study_rows(self._has_rarer_rows), id="study-row")
        yield Static(id="message")
        yield buttons("Screen")

    def on_mount(self) -> None:
        self.say(self._problem)
        self.call_later(self._count_changes)  # once the remembered values are in
        if self._at_once:
            self.call_later(self.try_to_submit)

    def rows_that_apply(self) -> dict[str, bool]:
        loads, outages, saved = self.text("loads"), self.text("outages"), self._is_saved_run
        self.query_one("#go", Button).label = "Open" if saved else "Screen"
        rows = {
            "run": saved,
            "study": not saved,
            "range": loads == "range",
            "random": loads in ("bus", "area", "zone"),
            "sweep": loads == "file",
            **{
                name: loads == "file" and bool(self.text(before) or self.text(name))
                for before, name in pairwise(LOAD_FILES)
            },
            "columns": loads == "file",
            "period": loads == "file",
            "region": outages == "n-1",
            "list": outages == "file",
        }
        if self._has_rarer_rows:
            rows |= {"after": bool(outages), "device": self.text("method") != "solver"}
        return rows

    def picker(self, name: str, folder: Path) -> FilePicker:
        from lumina_engine.io import CASE_SUFFIXES, SWEEP_SUFFIXES

        title, suffixes = {
            "case": ("a case or a saved run", CASE_SUFFIXES),
            "list": ("a file of contingencies", (".con", *SWEEP_SUFFIXES)),
            "monitor": ("a file of monitored elements", (".mon",)),
            "subsystems": ("a file of subsystems", (".sub",)),
        }.get(name, ("a file of loads", SWEEP_SUFFIXES))
        return FilePicker(f"Choose {title}", suffixes, folder, runs=name == "case")

    def browse(self, name: str) -> None:
        """Whoever browses has changed their mind about the files that are being read."""
        self._opening.drop()
        self.say("")
        super().browse(name)

    def submit(self) -> None:
        request = self._request()
        self.say("Reading…", problem=False)
        self._opening.drop()
        self._opening.submit(partial(_open, request), self._opened)

    @on(Collapsible.Expanded)
    async def _make_the_rarer_rows(self) -> None:
        if not self._has_rarer_rows:
            await self.get_widget_by_id("rarer").mount_all(list(rarer_rows()))
            self._has_rarer_rows = True
            self.fill_new_fields()

    @on(Collapsible.Toggled)
    def _count_changes(self) -> None:
        """What is folded away must not be forgotten."""
        more, values = self.query_one(Collapsible), self.values
        names = (str(entry.id) for entry in more.query("Input, Select"))
        changed = more.collapsed and sum(values[name] != self.defaults[name] for name in names)
        more.title = MORE + f" ({changed} changed)" * bool(changed)

    @property
    def _is_saved_run(self) -> bool:
        return is_folder(self.text("case"))

    @property
    def _load_files(self) -> list[str]:
        return list(filter(None, map(self.text, LOAD_FILES))) * (self.text("loads") == "file")

    def _opened(self, outcome: "Session | ColumnError") -> None:
        if isinstance(outcome, InputError):
            self._ask_about_columns(outcome)
            return
        settings = app_of(self).settings
        settings.remember(*(self.text(str(one.id)) for one in self.query(".path")))
        for meanings in self._maps_in_use().values():
            settings.remember_columns(meanings)
        self.answer(outcome)

    def _ask_about_columns(self, refusal: "ColumnError") -> None:
        """What was said before is offered, never assumed: it may have been for another case."""
        from lumina_app.tui.start.columns import ColumnsDialog

        name = Path(refusal.file or "").name

        def take(meanings: dict[str, str] | None) -> None:
            if meanings is None:
                self._column_maps.pop(name, None)
            else:
                self._column_maps[name] = meanings
                self.try_to_submit()

        self.say(explain(refusal))
        earlier = (
            {} if name in self._column_maps else app_of(self).settings.column_map(refusal.headings)
        )
        self.app.push_screen(ColumnsDialog(refusal, earlier), take)

    def _maps_in_use(self) -> dict[str, dict[str, str]]:
        names = {Path(file).name for file in self._load_files}
        return {name: meanings for name, meanings in self._column_maps.items() if name in names}

    def _request(self) -> Request:
        case = self.path("case", "a case")
        if self._is_saved_run:
            return Request(case)
        loads, device = self._sweep(), "auto"
        chosen = {"dispatch": self.text("dispatch") or None, **self._outage_options()}
        if self._has_rarer_rows:
            chosen, device = chosen | self._rarer_options(), self.text("device")
        columns: Any = self._load_files and self.text("columns")
        period = self._load_files and self.text("period")
        options = Options(**chosen)
        column_map = {
            f"{name}:{heading}": meaning
            for name, meanings in self._maps_in_use().items()
            for heading, meaning in meanings.items()
        }
        return Request(case, loads, columns or None, options, device, column_map, period or None)

    def _outage_options(self) -> dict[str, Any]:
        if not (outages := self.text("outages")):
            return {}
        if outages == "file":
            return {"outages": self.path("list", "a file of contingencies")}
        areas, kv = self._region("area", "kv")
        return {"outages": outages, "outage_areas": areas, "outage_kv": kv}

    def _rarer_options(self) -> dict[str, Any]:
        method = self.text("method")
        return {
            "slack": self.text("slack"),
            "q_limits": not self.text("q-limits"),
            "redispatch": not self.text("cure"),
            "tolerance": self.number("tolerance").real(),
            "monitor": self.text("monitor") or None,
            "subsystems": self.text("subsystems") or None,
            "rating": self.text("rating") or None,
            "margin": self.real_or_blank("margin"),
            "relax_pmin": bool(self.text("units")),
            "model": "none" if method == "solver" else None,
            "confirm": "all" if method == "solver" else method,
            **(self._after_outage_options() if self.text("outages") else {}),
        }

    def _after_outage_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "outage_costs": bool(self.text("costs")),
            "allow_lost_load": self.number("lost").real(),
            "max_voltage_change": self.real_or_blank("change"),
        }
        options["monitor_areas"], options["monitor_kv"] = self._region("watch-area", "watch-kv")
        if self.text("floor") or self.text("ceiling"):
            options["emergency_voltage"] = (
                self.number("floor").real(),
                self.number("ceiling").real(),
            )
        return options

    def _region(self, area: str, kv: str) -> tuple[tuple[int, ...], Span | None]:
        lowest = self.real_or_blank(kv)
        return self.number(area).wholes(), None if lowest is None else (lowest, math.inf)

    def _sweep(self) -> "list[str] | Callable[[Network], Sweep] | None":
        kind: Any = self.text("loads")
        if kind == "own":
            return None
        if kind == "file":
            return self._load_files or [self.path("sweep", "a file of loads")]
        if kind == "range":
            return self._range()
        count, seed = self.number("count").whole(), self.number("seed").whole()
        spread = self.number("spread").real()
        return partial(random_sweep, count=count, seed=seed, spread_pct=spread, by=kind)

    def _range(self) -> "Callable[[Network], Sweep]":
        """The engine takes factors, so its own refusals would not be in percent."""
        low, high = (self.number(end).within(0, 100 * MAX_FACTOR, "%") for end in ("low", "high"))
        steps = self.number("steps").whole()
        if 0 < max(low, high) <= _LEAST_LIKELY_PCT:
            self.number("low").focus()
            raise InputError(
                f"{low:g} to {high:g} % is almost no load: the range is in percent.",
                f"Did you mean {100 * low:g} to {100 * high:g}?",
            )
        if steps == 1 and low != high:
            raise InputError(f"One step cannot run from {low:g} to {high:g} %.", "Ask for more.")
        return partial(scaled_sweep, low=low / 100, high=high / 100, steps=steps)


def _open(request: Request) -> "Session | ColumnError":
    from lumina_engine.io import ColumnError

    try:
        return request.open()
    except ColumnError as refusal:
        return refusal
