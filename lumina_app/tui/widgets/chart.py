"""A plotext chart. Plotext is slow, so it draws on another thread and the widget shows the text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual.color import Color
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget
from textual_plotext import Plot

from lumina_app.tui.background import Lane
from lumina_app.tui.widgets.tones import palette
from lumina_app.tui.words import Tone, toned
from lumina_engine.arrays import Floats
from lumina_engine.network import printable

_AXIS_CELLS = 6


@dataclass(frozen=True)
class Canvas:
    """`columns` and `lines` are the cells inside the axes."""

    plot: Plot
    columns: int
    lines: int
    colours: dict[Tone, Color]

    @property
    def width(self) -> int:
        return self.columns + _AXIS_CELLS + 1

    def points(self, x: Floats, y: Floats, sign: str, tone: Tone, fill: bool = False) -> None:
        """Any number of points: of those that would share a cell, only one is drawn."""
        known = np.isfinite(x) & np.isfinite(y)
        x, y = x[known], y[known]
        if len(x):
            cells = _cell(x, 2 * self.columns) * (4 * self.lines + 1) + _cell(y, 4 * self.lines)
            kept = np.unique(cells, return_index=True)[1]
            colour = self.colours[tone].rgb
            self.plot.scatter(
                x[kept].tolist(), y[kept].tolist(), marker=sign, color=colour, fillx=fill
            )

    def line(self, x: Floats, y: Floats, tone: Tone) -> None:
        self.plot.plot(x.tolist(), y.tolist(), marker="braille", color=self.colours[tone].rgb)

    def y_axis(self, low: float, high: float, write: Callable[[float], str]) -> None:
        """Ticks fall on whole lines, so that each label is true of its line."""
        high = high if high > low else low + max(abs(low) * 0.01, 0.01)
        last = max(self.lines - 1, 1)
        places = {0, last // 2, last} if last > 3 else {0, last}
        if low < 0 < high and last > 1:  # zero gets a line of its own
            zero = min(max(round(last * low / (low - high)), 1), last - 1)
            step = max(-low / zero, high / (last - zero))
            low, high, places = -zero * step, (last - zero) * step, {0, zero, last}
        ticks = [low + (high - low) * place / last for place in sorted(places)]
        self.plot.ylim(low, high)
        self.plot.yticks(ticks, [write(tick).rjust(_AXIS_CELLS) for tick in ticks])

    def x_axis(
        self, low: float, high: float, write: Callable[[float], str], round_ticks: bool = False
    ) -> None:
        low, high = (low, high) if high > low else (low - 1, high + 1)
        count = min(max(self.columns // (len(write(round(high))) + 9), 2), 6)
        ticks = np.linspace(low, high, count).round()
        if round_ticks:
            steps = 10 ** np.floor(np.log10((high - low) / count)) * np.array([1, 2, 2.5, 5, 10])
            spaced = (np.arange(np.ceil(low / step), high // step + 1) * step for step in steps)
            ticks = next(ticks for ticks in spaced if len(ticks) <= count + 1)
        labels = {printable(write(tick)): tick for tick in ticks.tolist()}
        self.plot.xlim(low, high)
        self.plot.xticks(list(labels.values()), list(labels))


# It draws, and gives the chart's title; or draws nothing, and says why.
Painter = Callable[[Canvas], Content | str]
_Picture = tuple[Content, list[Strip]]  # the title, and the lines under it


class Chart(Widget):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painter: Painter | None = None
        self._words, self._drawn_size = Content(), Size()
        self._lines: list[Strip] = []
        self._drawing = Lane(self)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        if self.size != self._drawn_size:  # it is also told each time that its tab is shown
            self._redraw()

    def draw(self, painter: Painter) -> None:
        self._painter = painter
        self._redraw()

    def render(self) -> Content:
        return self._words

    def render_line(self, y: int) -> Strip:
        return self._lines[y - 1] if 0 < y <= len(self._lines) else super().render_line(y)

    def _redraw(self) -> None:
        (width, height), painter, self._drawn_size = self.size, self._painter, self.size
        if painter and width > 2 * _AXIS_CELLS and height > 3:
            paint = partial(_paint, painter, width, height, palette(self), self.rich_style)
            self._drawing.submit(paint, self._show)

    def _show(self, picture: _Picture) -> None:
        self._words, self._lines = picture
        self.refresh()


def _paint(
    painter: Painter, width: int, height: int, colours: dict[Tone, Color], base: Style
) -> _Picture:
    plot = Plot()
    # Else it shrinks to what it takes the terminal to be.
    plot._limit_size(False, False)  # type: ignore[attr-defined]
    plot.plotsize(width, height - 1)
    plot.theme("clear")
    plot.ticks_color(colours["muted"].rgb)
    plot.xaxes(True, False)
    plot.yaxes(True, False)
    title = painter(Canvas(plot, width - _AXIS_CELLS - 1, height - 3, colours))
    if isinstance(title, str):
        return toned("\n" * (height // 2) + title.center(width), "muted"), []
    console, lines = Console(), Text.from_ansi(plot.build()).split()
    strips = (Strip(line.render(console)).apply_style(base).simplify() for line in lines)
    return title, [strip.adjust_cell_length(width, base) for strip in strips]


def _cell(values: Floats, cells: int) -> np.ndarray:
    return np.rint((values - values.min()) / (np.ptp(values) or 1) * cells).astype(np.int64)
