"""The bar in which a scenario is changed. Changes add up until they are undone."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.message import Message
from textual.widgets import Input, Label, Select, Static

from lumina_app.tui.scenario.views import View, bus_of
from lumina_app.tui.widgets.inputs import Number, choice
from lumina_app.tui.words import number, toned
from lumina_engine.errors import InputError
from lumina_engine.scenarios import MAX_FACTOR
from lumina_engine.study import WhatIf

_KINDS = {
    "bus_load": "Load at bus",
    "area_load": "Load of area",
    "scale": "All loads",
    "rating": "Rating of branch",
    "opened": "Open branch",
}
_UNITS = {"bus_load": "MW", "area_load": "MW", "scale": "%", "rating": "MVA", "opened": ""}


def describe(change: WhatIf) -> str:
    parts = [f"all loads at {100 * change.scale:g} %"] if change.scale != 1 else []
    parts += [f"area {area} at {mw:g} MW" for area, mw in change.area_load.items()]
    parts += [f"bus {bus} at {mw:g} MW" for bus, mw in change.bus_load.items()]
    parts += [
        f"branch {branch} " + (f"rated {mva:g} MVA" if mva else "unlimited")
        for branch, mva in change.rating.items()
    ]
    return ", ".join([*parts, *(f"branch {branch} open" for branch in change.opened)])


def _scaled(change: WhatIf, scale: float) -> WhatIf:
    """Loads that were set earlier move with all the others."""
    ratio = scale / change.scale if change.scale else 1.0
    areas, buses = (
        {place: mw * ratio for place, mw in loads.items()}
        for loads in (change.area_load, change.bus_load)
    )
    return replace(change, scale=scale, area_load=areas, bus_load=buses)


class WhatIfBar(VerticalGroup):
    HELP = (
        "Change a load or a rating, or open a branch, and press enter: the scenario is solved "
        "again and every tab shows the result. Changes add up. A rating of 0 means no limit. The "
        "saved run is never changed."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close", tooltip="Make no further change."),
        Binding("up", "kind(-1)", show=False),
        Binding("down", "kind(1)", show=False),
    ]

    @dataclass
    class Asked(Message):
        change: WhatIf

    class Closed(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.change = WhatIf()
        self.view: View | None = None
        self._selected: tuple[str, int] | None = None
        self._kind = choice("kind", _KINDS)
        self._element, self._value = (
            Number("The element", id="element"),
            Number("The value", id="value"),
        )

    def compose(self) -> ComposeResult:
        with HorizontalGroup():
            yield Label("What if", classes="caption")
            yield from (self._kind, self._element, Label("to", id="to"), self._value)
            yield Label(id="unit")
        yield Static(id="message")

    def begin(self, element: tuple[str, int] | None) -> None:
        """Offers the likeliest change to the selected element."""
        self.display = True
        self._selected = element
        with self.prevent(Select.Changed):
            self._kind.value = "rating" if element and element[0] == "branch" else "bus_load"
        self._adapt()
        self.say("")

    def refuse(self, problem: str) -> None:
        """Opens again as it was left, so that the mistake can be put right."""
        self.display = True
        self.screen.set_focus(self._element if self._element.display else self._value)
        self.tell_present_value()
        self.say(problem)

    def say(self, problem: str) -> None:
        hint = toned("↑↓ other changes · enter solves · they add up, and are never saved", "muted")
        self.query_one("#message", Static).update(toned(problem, "error") if problem else hint)

    def action_close(self) -> None:
        self.display = False
        self.post_message(self.Closed())

    def action_kind(self, step: int) -> None:
        kinds = list(_KINDS)
        self._kind.value = kinds[(kinds.index(str(self._kind.value)) + step) % len(kinds)]

    @on(Select.Changed)
    def _adapt(self) -> None:
        """The numbers typed for one kind of change mean nothing for another."""
        kind = str(self._kind.value)
        self._element.value, self._value.value = self._likely_element(kind), ""
        self._element.display = kind != "scale"
        self._value.display = self.query_one("#to").display = kind != "opened"
        if self.display:
            named = kind == "scale" or (self._element.value and kind != "opened")
            self.screen.set_focus(self._value if named else self._element)
        self.tell_present_value()

    def _likely_element(self, kind: str) -> str:
        """The selected branch, or the bus or the area of whatever is selected."""
        if not (self._selected and self.view):
            return ""
        if kind in ("rating", "opened"):
            return str(self._selected[1]) if self._selected[0] == "branch" else ""
        buses = self.view.buses["area" if kind == "area_load" else "bus"]
        return str(buses[bus_of(self.view.network, *self._selected)])

    @on(Input.Changed, "#element")
    def tell_present_value(self) -> None:
        if not self.display:
            return
        kind, text = str(self._kind.value), self._element.value.strip()
        now = self._now(kind, int(text) if text.isdecimal() and len(text) < 16 else -1)
        note = "" if now is None else f"  (now {number(now, 1)})"
        self.query_one("#unit", Label).update(toned(_UNITS[kind]) + toned(note, "muted"))

    @on(Input.Submitted)
    def _ask(self, event: Input.Submitted) -> None:
        if event.input is self._element and self._value.display and not self._value.value:
            self.screen.set_focus(self._value)
            return
        try:
            self.post_message(self.Asked(self._changed()))
        except InputError as error:
            self.say(str(error))
        else:
            self.action_close()

    def _changed(self) -> WhatIf:
        kind, change = str(self._kind.value), self.change
        if kind == "scale":
            return _scaled(change, self._value.within(0, 100 * MAX_FACTOR, "%") / 100)
        element = self._element.whole()
        if kind == "opened":
            return replace(change, opened=tuple(dict.fromkeys((*change.opened, element))))
        values: Any = {**getattr(change, kind), element: self._value.real()}
        if kind == "area_load" and self.view:  # its total is what was asked for last
            inside = self.view.buses.filter(area=element)["bus"]
            kept = {bus: mw for bus, mw in change.bus_load.items() if bus not in inside}
            change = replace(change, bus_load=kept)
        return replace(change, **{kind: values})

    def _now(self, kind: str, element: int) -> float | None:
        if kind == "scale":
            return 100 * self.change.scale
        if self.view is None or kind == "opened":
            return None
        if kind == "rating":
            values = self.view.branches.filter(branch=element)["rating"]
        else:
            values = self.view.buses.filter(pl.col(kind.removesuffix("_load")) == element)["pd"]
        return float(values.sum()) if values.count() else None
