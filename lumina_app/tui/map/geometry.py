"""Where a grid's buses and branches lie, and the part of it that is in view."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.network import Network
from lumina_engine.results import bus_positions
from lumina_engine.study import element_names

DOTS = np.array([2, 4])  # across and down a cell of Braille, which makes the dots square
_MARGIN_CELLS = np.array([10, 2])
_MOST_STRETCH = 2.0  # of a computed layout, to fill a wide screen; a real map keeps its shape
_BACKBONE_SHARE, _MOST_IN_BACKBONE, _SMALL_GRID = 0.3, 2_000, 300
_MOST_ZOOM = 512.0


@dataclass(frozen=True, eq=False)
class Geometry:
    """An element's `place` is its line in `elements`: the buses, and then the branches."""

    positions: Floats  # [bus, 2], with y downwards
    ends: Ints  # [branch, 2]
    backbone: Bools  # [branch]: those of the highest voltages, which are drawn stronger
    numbers: Ints
    elements: pl.DataFrame  # kind, element, name, place
    is_geographic: bool
    dc_ends: Ints  # [DC line, 2]

    @classmethod
    def of(cls, network: Network) -> "Geometry":
        """Slow the first time for a grid: call it from a thread."""
        buses, branches = network.buses, network.branches
        ends = np.c_[branches.from_bus, branches.to_bus]
        named = element_names(network).filter(pl.col("kind") != "gen")
        elements = named.with_columns(pl.col("kind").cast(pl.String), place=pl.int_range(pl.len()))
        positions, backbone = bus_positions(network) * [1, -1], _backbone(buses.base_kv[ends])
        is_geographic, dc = buses.position is not None, network.dc_lines
        dc_ends = np.c_[dc.from_bus, dc.to_bus][network.dc_line_on]
        return cls(positions, ends, backbone, buses.number, elements, is_geographic, dc_ends)

    @cached_property
    def centres(self) -> Floats:
        """[place, 2]"""
        return np.r_[self.positions, self.positions[self.ends].mean(axis=1)]


def _backbone(kv_at_ends: Floats) -> Bools:
    kv = kv_at_ends.min(axis=1)
    if len(kv) <= _SMALL_GRID:
        return np.ones(len(kv), bool)
    share = min(_BACKBONE_SHARE, _MOST_IN_BACKBONE / len(kv))
    return np.asarray(kv > np.quantile(kv, 1 - share)) | (kv == kv.max())


@dataclass(frozen=True, eq=False)
class Viewport:
    geometry: Geometry
    cells: tuple[int, int]  # across and down
    zoom: float = 1.0
    offset: tuple[float, float] = (0.0, 0.0)  # of its middle from the grid's

    @cached_property
    def _frame(self) -> tuple[Floats, Floats, Floats]:
        """The grid's middle and its extent, and the dots to a unit of the map."""
        positions = self.geometry.positions
        low, extent = positions.min(axis=0), np.maximum(np.ptp(positions, axis=0), 1e-3)
        fitted = np.maximum(self.cells - _MARGIN_CELLS, 1) * DOTS / extent
        stretch = 1.0 if self.geometry.is_geographic else _MOST_STRETCH
        return low + extent / 2, extent, np.minimum(fitted, stretch * fitted.min()) * self.zoom

    def dots(self, positions: Floats) -> Floats:
        """Where these lie, in dots from the top left corner."""
        middle, _, scale = self._frame
        return np.asarray((positions - middle - self.offset) * scale + DOTS * self.cells / 2)

    def shows(self, positions: Floats) -> Bools:
        dots = self.dots(positions)
        return np.asarray(((dots >= 0) & (dots < self.cells * DOTS)).all(axis=-1))

    def panned(self, cells: Floats) -> "Viewport":
        """Its middle stays over the grid."""
        _, extent, scale = self._frame
        x, y = np.clip(self.offset + cells * DOTS / scale, -extent / 2, extent / 2)
        return replace(self, offset=(x, y))

    def centred_on(self, position: Floats) -> "Viewport":
        return self.panned(self.dots(position) / DOTS - np.divide(self.cells, 2))

    def close_up(self, position: Floats, buses: int) -> "Viewport":
        """Zoomed so that about this many buses would be in view around the position."""
        whole = Viewport(self.geometry, self.cells)
        dots = np.abs(whole.dots(self.geometry.positions) - whole.dots(position))
        reach = np.sort((dots / np.maximum(DOTS * self.cells / 2, 1)).max(axis=1))
        zoom = 1 / max(reach[buses], 1 / _MOST_ZOOM) if buses < len(reach) else 1.0
        return replace(whole, zoom=max(zoom, 1.0))

    def zoomed(self, factor: float, cell: Floats) -> "Viewport":
        """What is at `cell` stays there."""
        zoom = min(max(self.zoom * factor, 1.0), _MOST_ZOOM)
        if zoom == 1:
            return Viewport(self.geometry, self.cells)
        from_middle = cell - np.divide(self.cells, 2)
        return replace(self, zoom=zoom).panned(from_middle * (zoom / self.zoom - 1))
