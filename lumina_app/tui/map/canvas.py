"""The widget that shows a layer, and zooms and pans it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from lumina_app.tui.map.geometry import DOTS, Viewport
from lumina_app.tui.map.layer import Layer
from lumina_app.tui.map.picture import Picture, draw
from lumina_app.tui.widgets.tones import palette

_PAN_SHARE, _WHEEL_ZOOM = 0.2, 1.4
_BUSES_WHEN_FOUND = 20  # about how many are in view around an element that was searched for


class MapCanvas(Widget, can_focus=True):
    ALLOW_SELECT = False  # dragging pans
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "pan(0, -1)", show=False),
        Binding("down", "pan(0, 1)", show=False),
        Binding("left", "pan(-1, 0)", show=False),
        Binding("right", "pan(1, 0)", show=False),
        Binding("plus,equals_sign", "zoom(2)", "In", tooltip="Zoom in on the selection."),
        Binding("minus", "zoom(0.5)", "Out", tooltip="Zoom out. The mouse wheel zooms too."),
        Binding("0", "zoom(0)", "Whole grid", show=False, tooltip="Zoom all the way out."),
    ]

    @dataclass
    class Clicked(Message):
        place: int

    def __init__(self) -> None:
        super().__init__()
        self.drawn: Layer | None = None
        self.viewport: Viewport | None = None
        self.selected: int | None = None
        self._picture: Picture | None = None
        self._grabbed: Offset | None = None
        self._dragged = False

    @property
    def is_zoomed(self) -> bool:
        return self.viewport is not None and self.viewport.zoom > 1

    def show(self, layer: Layer) -> None:
        self.drawn = layer
        self._look(self.viewport or Viewport(layer.geometry, (self.size.width, self.size.height)))

    def select(self, place: int, close_up: bool = False) -> None:
        """Brings it into view."""
        self.selected = place
        if viewport := self.viewport:
            geometry = viewport.geometry
            if close_up:
                viewport = viewport.close_up(geometry.centres[place], _BUSES_WHEN_FOUND)
            if viewport.zoom > 1 and (close_up or not viewport.shows(geometry.centres[place])):
                viewport = viewport.centred_on(geometry.centres[place])
            self._look(viewport)

    def action_pan(self, across: int, down: int) -> None:
        if viewport := self.viewport:
            self._look(viewport.panned(np.multiply(viewport.cells, (across, down)) * _PAN_SHARE))

    def action_zoom(self, factor: float) -> None:
        if viewport := self.viewport:
            if self.selected is not None and factor > 1:
                position = viewport.geometry.centres[self.selected]
                viewport = viewport.centred_on(position) if viewport.shows(position) else viewport
            self._look(viewport.zoomed(factor, np.divide(viewport.cells, 2)))

    def on_resize(self) -> None:
        if self.viewport:
            self._look(replace(self.viewport, cells=(self.size.width, self.size.height)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, _WHEEL_ZOOM)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, 1 / _WHEEL_ZOOM)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._grabbed, self._dragged = event.screen_offset, False
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.viewport and self._grabbed is not None and self._grabbed != event.screen_offset:
            moved = np.array(self._grabbed - event.screen_offset, float)
            self._grabbed, self._dragged = event.screen_offset, True
            self._look(self.viewport.panned(moved))

    def on_mouse_up(self) -> None:
        self._grabbed = None
        self.release_mouse()

    def on_click(self, event: events.Click) -> None:
        """Takes what is drawn nearest the pointer."""
        if self._picture and not self._dragged and (self._picture.places >= 0).any():
            lines, columns = np.nonzero(self._picture.places >= 0)
            nearest = np.hypot(*((np.c_[columns, lines] - event.offset) * DOTS).T).argmin()
            place = self._picture.places[lines[nearest], columns[nearest]]
            self.post_message(self.Clicked(int(place)))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Several keys between two frames cost one drawing."""
        if self.drawn and self.viewport:
            self._picture = self._picture or draw(self.drawn, self.viewport, self.selected)
            tones, base = palette(self), self.rich_style
            faint = self.background_colors[1].blend(tones["muted"], 0.5)
            marks = (tones[mark.tone] for mark in reversed(self.drawn.marks))
            colours = (faint, tones["muted"], tones[""], *marks, tones[""])
            self._inks = [base + Style(color=colour.rich_color) for colour in colours]
            self._inks[-1] += Style(reverse=True, bold=True)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self._picture is None or y >= len(self._picture.inks):
            return Strip.blank(self.size.width, self.rich_style)
        inks, text = self._picture.inks[y], self._picture.letters[y].tobytes().decode("utf-32-le")
        edges = [0, *(np.flatnonzero(np.diff(inks)) + 1).tolist(), len(inks)]
        runs = [
            Segment(text[start:stop], self._inks[inks[start]]) for start, stop in pairwise(edges)
        ]
        return Strip(runs, len(inks))

    def _wheel(self, event: events.MouseEvent, factor: float) -> None:
        event.stop()
        if self.viewport:
            self._look(self.viewport.zoomed(factor, np.array(event.offset, float)))

    def _look(self, viewport: Viewport) -> None:
        self.viewport, self._picture = viewport, None
        self.refresh()
