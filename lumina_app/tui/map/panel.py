"""A map with its legend, its search, and the list of its elements from the worst."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Input, Static

from lumina_app.tui.background import Lane
from lumina_app.tui.map.canvas import MapCanvas
from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.map.layer import Layer
from lumina_app.tui.widgets.fields import Field, Row
from lumina_app.tui.widgets.frame import Chips
from lumina_app.tui.widgets.table import Table
from lumina_app.tui.words import dotted, toned

MAP_HELP = (
    "Dots are branches, and stronger ones have a higher voltage. On a large grid the lower "
    "voltages appear as you zoom in. A bus or a branch that stands out has a sign as well as a "
    "colour: the legend is above the map. The arrows or a drag move the map, and a click selects. "
    "Buses are at their coordinates if the case has them. Otherwise the layout shows only what is "
    "connected to what."
)
Layers = Mapping[str, Callable[[Geometry], Layer]]


class _Choices(Chips):
    def action_layer(self, name: str) -> None:
        self.query_ancestor(MapPanel).action_layer(name)


class MapPanel(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", tooltip="Look into the selected bus or branch."),
        Binding("m", "next_layer", "Colours", tooltip="Colour the map by something else."),
        Binding(
            "right_square_bracket,pagedown",
            "step(1)",
            "Next worst",
            tooltip="Select the next element, from the worst.",
        ),
        Binding(
            "left_square_bracket,pageup",
            "step(-1)",
            "Previous",
            show=False,
            tooltip="Select the one before it.",
        ),
        Binding("slash", "search", "Find", tooltip="A bus or a branch, by number, ends or name."),
        Binding("escape", "stop_searching", "Close", tooltip="Close the search."),
    ]

    @dataclass
    class Opened(Message):
        line: Row  # with its kind, element, name and mark

    def __init__(self, geometry: Callable[[], Geometry]) -> None:
        super().__init__()
        self._geometry = geometry
        self._layers: Layers = {}
        self.chosen, self._note = "", ""
        self.canvas = MapCanvas()
        self.table = Table(
            [
                Field("sign", "", tone=lambda line: line["tone"], order="grade"),
                Field("name", "Worst first", order="place", widest=22),
                Field("reading", "", widest=0),
            ],
            key=["place"],
        )
        self.table.can_focus = False
        self._grading = Lane(self, self._fail)

    def compose(self) -> ComposeResult:
        yield _Choices()
        yield Chips("legend")
        yield Static(id="note")
        yield Horizontal(self.canvas, self.table)
        yield Static(toned("Laying the grid out…", "muted"), id="selection")
        with HorizontalGroup(id="search"):
            yield Static(toned("Find ", "primary", bold=True))
            yield Input(placeholder="44, branch 38, 110-112 or a name", compact=True)
            yield Static(id="matches")

    def on_mount(self) -> None:
        self.query_one("#search").display = False
        self.query_one("#note").display = False

    def show(self, layers: Layers, note: str = "") -> None:
        """Each layer is worked out on another thread when it is chosen."""
        self._layers, self._note = layers, note
        self._choose(self.chosen if self.chosen in layers else next(iter(layers)), False)

    def action_layer(self, name: str) -> None:
        self._choose(name, from_worst=True)

    def action_next_layer(self) -> None:
        if names := list(self._layers):
            self.action_layer(names[(names.index(self.chosen) + 1) % len(names)])

    def action_step(self, lines: int) -> None:
        self.table.action_move(lines)

    @on(Table.Chosen)
    def action_open(self, event: Table.Chosen | None = None) -> None:
        if event:
            event.stop()
        if line := self.table.row:
            self.post_message(self.Opened(line))

    def action_search(self) -> None:
        self.query_one("#search").display = True
        self.query_one(Input).clear()
        self.query_one("#matches", Static).update(layout=False)
        self.screen.set_focus(self.query_one(Input))

    @on(Input.Submitted)
    def action_stop_searching(self) -> None:
        self.query_one("#search").display = False
        self.screen.set_focus(self.canvas)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "stop_searching" or self.query_one("#search").display

    @on(Input.Changed)
    def _find(self, event: Input.Changed) -> None:
        if text := event.value.strip() if len(self.table.frame) else "":
            found = _matches(self.table.frame, text)
            told = toned(f"{len(found):,} found", "muted" if len(found) else "error")
            self.query_one("#matches", Static).update(told, layout=False)
            if len(found):
                self.canvas.select(found[0], close_up=True)
                self.table.go_to(place=found[0])

    @on(MapCanvas.Clicked)
    def _clicked(self, event: MapCanvas.Clicked) -> None:
        if event.place == self.canvas.selected:
            self.action_open()
        else:
            self.table.go_to(place=event.place)

    @on(Table.Highlighted)
    def _highlighted(self, event: Table.Highlighted) -> None:
        event.stop()
        if (line := self.table.row) and (layer := self.canvas.drawn):
            self.canvas.select(line["place"])
            mark = None if line["grade"] is None else layer.marks[line["grade"]]
            sign = toned(f"{mark.sign} ", mark.tone) if mark else Content()
            told = dotted(sign + toned(line["name"], bold=True), line["reading"])
            self.query_one("#selection", Static).update(told, layout=False)

    def _choose(self, name: str, from_worst: bool) -> None:
        self.chosen, grade = name, self._layers[name]

        def take(layer: Layer) -> None:
            self.canvas.show(layer)
            self.table.show(layer.lines, from_top=from_worst and not self.canvas.is_zoomed)
            self._write_legend(layer)

        self._write_choices()
        self._grading.submit(lambda: grade(self._geometry()), take)

    def _fail(self, problem: str) -> None:
        self.query_one("#selection", Static).update(toned(problem, "error"))

    def _write_choices(self) -> None:
        names = (
            toned(f" {name} ", "primary", bold=True).stylize(
                Style.from_meta({"@click": f"layer({name!r})"}) + Style(reverse=name == self.chosen)
            )
            for name in self._layers
        )
        self.query_one(_Choices).show(list(names))

    def _write_legend(self, layer: Layer) -> None:
        marks = [toned(f" {mark} ", mark.tone) for mark in layer.marks]
        nothing = toned(f" {layer.empty}" * (not self._note), "muted")
        dashes = [toned(" ⠉⠁⠈⠉ DC line ")] if len(layer.geometry.dc_ends) else []
        self.query_one("#legend", Chips).show([*(marks or [nothing]), *dashes])
        note = self.query_one("#note", Static)
        if note.display or self._note:
            note.display = bool(self._note)
            note.update(toned(self._note, "warning"))


def _matches(lines: pl.DataFrame, text: str) -> pl.Series:
    """The places of the elements that the text may mean, the likeliest first."""
    name = pl.col("name")
    if found := re.fullmatch(r"(?i)(bus|branch)?\s*([0-9]{1,15})", text):
        kind = (found[1] or "bus").lower()
        return lines.filter(kind=kind, element=int(found[2]))["place"]
    if found := re.fullmatch(r"([0-9]+)\s*[-–]\s*([0-9]+)", text):
        one, other = found.groups()
        return lines.filter(name.str.contains(rf"\b({one}–{other}|{other}–{one})\b"))["place"]
    return lines.filter(name.str.contains("(?i)" + pl.escape_regex(text)))["place"].sort()
