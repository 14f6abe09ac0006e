"""A one-line diagram of one bus and its neighbours. Power flows from left to right."""

from itertools import zip_longest
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from lumina_app.tui.scenario.links import Link, links_at, voltage
from lumina_app.tui.scenario.views import View
from lumina_app.tui.widgets.fields import STATES
from lumina_app.tui.words import dotted, number, toned

_WIDEST_SIDE, _END_CELLS, _TITLE_LINES = 62, 12, 2


class Diagram(Widget, can_focus=True):
    HELP = (
        "One bus (the thick bar) and what joins it. Power comes in from the left and leaves to the "
        "right. Each branch shows its loading, and each bus its voltage in per unit: ▲ or ▼ is on "
        "a limit, and ✗ is past it."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding("left", "move(-1, 0)", show=False),
        Binding("right", "move(1, 0)", show=False),
        Binding("enter", "walk", "Go to bus", tooltip="Centre on the bus that the arrows chose."),
    ]

    class Walked(Message):
        """The user has gone to another bus."""

    def __init__(self) -> None:
        super().__init__()
        self.view: View | None = None
        self.bus, self._caption = 0, ""
        self._sides: tuple[list[Link], list[Link]] = [], []
        self._side = self._line = self._first = 0

    def show(self, view: View | None, bus: int, caption: str = "") -> None:
        self.view, self.bus, self._caption = view, bus, caption
        self._sides = links_at(view, bus) if view else ([], [])
        self._side = self._line = self._first = 0
        self.action_move(0, 0)

    def action_move(self, across: int, down: int) -> None:
        side = min(max(self._side + across, 0), 1)
        self._side = side if self._sides[side] else 1 - side
        self._line = max(min(self._line + down, len(self._sides[self._side]) - 1), 0)
        self._first = min(max(self._first, self._line - self._room + 1), self._line)
        self.refresh()

    def action_walk(self) -> None:
        links = self._sides[self._side]
        if self._line < len(links) and (bus := links[self._line].bus) is not None:
            self.show(self.view, bus, self._caption)
            self.post_message(self.Walked())

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) and place.y >= _TITLE_LINES:
            side, line = (
                int(place.x > self.size.width // 2),
                (place.y - _TITLE_LINES) // self._pitch,
            )
            if self._first + line < len(self._sides[side]):
                self._side, self._line = side, self._first + line
                self.action_walk()

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render(self) -> Content:
        if (view := self.view) is None:
            return Content()
        width, here = self.size.width, view.buses.row(self.bus, named=True)
        half = min((width - 3) // 2, _WIDEST_SIDE)
        margin = " " * ((width - 1) // 2 - half)
        pairs = list(zip_longest(*self._sides))
        shown = pairs[self._first : self._first + self._room]
        title = dotted(
            toned(here["name"], bold=True),
            voltage(here, " p.u."),
            here["kv"] and f"{here['kv']:g} kV",
            None if here["price"] is None else f"{number(here['price'], 2)} $/MWh",
        )
        hidden = sum(map(len, self._sides)) - sum(bool(link) for pair in shown for link in pair)
        more = toned(f"↕ {hidden} more", "warning") if hidden else None
        caption = dotted(*(toned(text, "muted") for text in (self._caption, view.name)), more)
        lines = [line.center(width, ellipsis=True) for line in (title, caption)]
        bar = toned("█", STATES[here["vm_state"]].tone or "primary")
        for line, pair in enumerate(shown, self._first):
            left, right = (
                _draw(link, half, side, self.has_focus and (side, line) == (self._side, self._line))
                for side, link in enumerate(pair)
            )
            lines += [Content.assemble(margin, left[y], bar, right[y]) for y in range(self._pitch)]
        return Content("\n").join(lines)

    @property
    def _pitch(self) -> int:
        """Lines for each link: a third, with what lies beyond, if all the links still fit."""
        return 3 if _TITLE_LINES + 3 * max(map(len, self._sides)) <= self.size.height else 2

    @property
    def _room(self) -> int:
        return max((self.size.height - _TITLE_LINES) // self._pitch, 1)


def _draw(link: Link | None, width: int, side: int, chosen: bool) -> list[Content]:
    """The labels, the wire and what lies beyond, for the left side (0) or the right."""
    if link is None:
        return [Content(" " * width)] * 3
    span, stroke = width - _END_CELLS - 1, "━" if link.state else "─"
    reading = f" {link.reading} " if link.reading else ""
    if link.is_open:
        wire = toned(reading.center(span, "┄"), "accent")
    else:
        wire = toned(reading.center(span - 2, stroke) + "▶" + stroke, STATES[link.state].tone)
    joint = "┠┨"[side] if link.bus is not None else "▽" if link.end == "load" else "◉"
    name = toned(link.end, bold=True).stylize("reverse" if chosen else "")
    label = toned(link.label.center(span)[:span], "muted")
    lines = [
        Content.assemble(middle, stub, " ", end.truncate(_END_CELLS - 1, pad=True))
        if side
        else Content.assemble(end.right(_END_CELLS - 1), " ", stub, middle)
        for end, stub, middle in ((name, " ", label), (link.end_value, joint, wire))
    ]
    cells = _END_CELLS - 1
    beyond = (
        link.beyond.ljust(cells).rjust(width) if side else link.beyond.rjust(cells).ljust(width)
    )
    return [*lines, toned(beyond[:width], "muted")]
