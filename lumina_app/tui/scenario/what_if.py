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


class WhatIfBar(VerticalGroup):
    HELP = (
        "Change a load or a rating, or open a branch, and press enter: the scenario is solved "
        "again and every tab shows the result. Changes add up. A rating of 0 means no limit. The "
        "saved run is never changed."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close", tooltip="Keep the changes, and look at the tabs."),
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
        if element and element[0] == "gen" and self.view:
            element = "bus", self.view.buses["bus"][bus_of(self.view.network, *element)]
        if element and element[0] != "gen":
            self._kind.value = "rating" if element[0] == "branch" else "bus_load"
            self._element.value = str(element[1])
        self._value.clear()
        self._adapt()
        self.say("")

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
        kind = str(self._kind.value)
        self._element.display = kind != "scale"
        self._value.display = self.query_one("#to").display = kind != "opened"
        if self.display:
            named = kind == "scale" or (self._element.value and kind != "opened")
            self.screen.set_focus(self._value if named else self._element)
        self.tell_present_value()

    @on(Input.Changed, "#element")
    def tell_present_value(self) -> None:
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
            event.input.select_all()

    def _changed(self) -> WhatIf:
        kind, change = str(self._kind.value), self.change
        if kind == "scale":
            return replace(change, scale=self._value.real() / 100)
        element = self._element.whole()
        if kind == "opened":
            return replace(change, opened=tuple(dict.fromkeys((*change.opened, element))))
        values: Any = {**getattr(change, kind), element: self._value.real()}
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
