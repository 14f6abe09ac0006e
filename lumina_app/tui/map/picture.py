"""Draws a layer into cells: branches as Braille dots, then signs and labels over them.

A cell shows only the gravest thing in it, so trouble stays visible however dense the grid is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lumina_app.tui.map.geometry import DOTS, Viewport
from lumina_app.tui.map.layer import Layer
from lumina_engine.arrays import Bools, Floats, Ints

# Inks, the weakest first. After these come the layer's marks, from its mildest, and the selection.
FAINT, BACKBONE, PLAIN, FIRST_MARK = range(4)
_BRAILLE, _BITS = 0x2800, np.array([[1, 2, 4, 64], [8, 16, 32, 128]])  # [across, down]
# With fewer cells than these for each bus in view, ordinary elements give way.
_CELLS_A_FAINT_BRANCH, _CELLS_A_SIGN, _CELLS_A_LABEL = 1, 14, 45
_CELLS_A_MARKED_LABEL = 110
_DASH_DOTS = 3


class Picture(NamedTuple):
    letters: NDArray[np.uint32]  # [line, column], as code points
    inks: Ints
    places: Ints  # the element drawn there, or -1


def draw(layer: Layer, viewport: Viewport, selected: int | None) -> Picture:
    geometry, shape = layer.geometry, viewport.cells[::-1]
    picture = Picture(np.full(shape, ord(" "), np.uint32), np.zeros(shape, int), np.full(shape, -1))
    if not picture.inks.size:  # the widget is not laid out yet
        return picture
    buses, places = len(geometry.positions), np.arange(len(layer.grades))
    graded, chosen = layer.grades < len(layer.marks), places == selected
    ordinary = np.r_[np.full(buses, PLAIN), np.where(geometry.backbone, BACKBONE, FAINT)]
    ordinary[chosen] = PLAIN
    inks = np.where(graded, FIRST_MARK + len(layer.marks) - 1 - layer.grades, ordinary)
    in_view, is_bus = viewport.shows(geometry.centres), places < buses
    room = picture.inks.size / max(int((in_view & is_bus).sum()), 1)
    branches = places[~is_bus & ((inks > FAINT) | (room >= _CELLS_A_FAINT_BRANCH))]
    ends = np.r_[geometry.ends[branches - buses], geometry.dc_ends]
    dc_lines = (0, len(geometry.dc_ends))
    _draw_branches(
        picture,
        viewport.dots(geometry.positions)[ends],
        np.pad(inks[branches], dc_lines, constant_values=PLAIN),
        np.pad(branches, dc_lines, constant_values=-1),
    )

    cells = np.floor(viewport.dots(geometry.centres) / DOTS).astype(int)
    signed = places[in_view & (graded | chosen | (is_bus & (room >= _CELLS_A_SIGN)))]
    signed = signed[np.lexsort([inks[signed], chosen[signed]])]  # what is written last stays
    signs = np.array([*(ord(mark.sign) for mark in layer.marks), ord("•")], np.uint32)
    x, y = cells[signed].T
    picture.letters[y, x] = signs[layer.grades[signed]]
    picture.inks[y, x], picture.places[y, x] = inks[signed], signed

    labels = _Labels(picture, cells, np.zeros(shape, bool))
    labels.taken[y, x] = graded[signed] | chosen[signed] | (room >= _CELLS_A_LABEL)
    for place in places[chosen & in_view].tolist():
        name, ink = geometry.elements["name"][place], FIRST_MARK + len(layer.marks)
        if not labels.write(place, f" {name.partition(' (')[0]} ", ink):
            picture.inks[cells[place, 1], cells[place, 0]] = ink
    worst_first = layer.lines["place"].to_numpy()
    named = worst_first[(in_view & is_bus & ~chosen)[worst_first]]
    if room < _CELLS_A_LABEL:
        named = named[graded[named]][: picture.inks.size // _CELLS_A_MARKED_LABEL]
    for bus in named.tolist():
        labels.write(bus, str(geometry.numbers[bus]), inks[bus] if graded[bus] else BACKBONE)
    return picture


class _Labels(NamedTuple):
    picture: Picture
    cells: Ints  # [place, 2]
    taken: Bools  # [line, column]

    def write(self, place: int, text: str, ink: int) -> bool:
        """To the element's right or else its left, if that covers no sign and no other label."""
        (column, line), (letters, inks, places) = self.cells[place], self.picture
        for start in (column + 1, column - len(text)):
            span = slice(start, start + len(text))
            if start >= 0 and span.stop <= inks.shape[1] and not self.taken[line, span].any():
                letters[line, span] = [ord(letter) for letter in text]
                inks[line, span], places[line, span] = ink, place
                self.taken[line, max(start - 1, 0) : span.stop + 1] = True
                return True
        return False


def _draw_branches(picture: Picture, ends: Floats, inks: Ints, places: Ints) -> None:
    """`ends` is [branch, end, 2], in dots. One with no place is a DC line, and is dashed."""
    size = DOTS * picture.inks.shape[::-1]
    branch, start, step = _clipped(ends, size)
    counts = np.ceil(np.abs(step).max(axis=1, initial=0)).astype(int) + 1
    line = np.repeat(np.arange(len(branch)), counts)
    along = np.arange(len(line)) - np.repeat(np.cumsum(counts) - counts, counts)
    inked = (places[branch[line]] >= 0) | (along // _DASH_DOTS % 2 == 0)
    line, along = line[inked], along[inked]
    share = along / np.maximum(counts - 1, 1)[line]
    dots = np.clip(start[line] + step[line] * share[:, None], 0, size - 1).astype(int)
    (x, y), (across, down) = np.divmod(dots.T, DOTS[:, None])
    cell, ink = y * picture.inks.shape[1] + x, inks[branch[line]]
    np.maximum.at(picture.inks.ravel(), cell, ink)
    top = ink == picture.inks.ravel()[cell]
    patterns = np.zeros(picture.inks.size, int)
    np.bitwise_or.at(patterns, cell[top], _BITS[across[top], down[top]])
    picture.letters.ravel()[patterns > 0] = _BRAILLE + patterns[patterns > 0]
    picture.places.ravel()[cell[top]] = places[branch[line[top]]]


def _clipped(ends: Floats, size: Ints) -> tuple[Ints, Floats, Floats]:
    """The branches in view, and the start and the step of the part that is (Liang and Barsky)."""
    start, step = ends[:, 0], ends[:, 1] - ends[:, 0]
    slope = np.where(step == 0, 1e-12, step)
    crossings = np.stack([-start / slope, (size - start) / slope])
    enters = crossings.min(axis=0).max(axis=1, initial=0)[:, None]
    leaves = crossings.max(axis=0).min(axis=1, initial=1)[:, None]
    seen = np.flatnonzero(enters <= leaves)
    return seen, (start + enters * step)[seen], ((leaves - enters) * step)[seen]
