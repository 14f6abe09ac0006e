"""The report's map of the grid. Each kind of trouble has a shape of its own as well as a colour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Ints
from lumina_engine.network.labels import counted, printable
from lumina_engine.results import top_elements
from lumina_engine.results.layout import bus_positions
from lumina_engine.results.summary import Summary

_UNITS = 1000  # across the drawing of the branches
_FLATTEST, _TALLEST = 0.3, 0.9  # height over width
_NAMED_OF_EACH_KIND = 3


class _Kind(NamedTuple):
    name: str  # its class in the style sheet
    measure: top_elements.Measure
    legend: str
    extent: str


_KINDS = (
    _Kind("overload", top_elements.OVERLOADS, "Overloaded branch", "loaded up to {:,.1f} %"),
    _Kind("voltage", top_elements.VOLTAGES, "Voltage out of limits", "up to {:.2g} p.u. outside"),
    _Kind("shedding", top_elements.SHEDDING, "Shedding load helps", "shedding up to {:,.4g} MW"),
    _Kind("predicted", top_elements.PREDICTED, "Predicted, not solved", "risk up to {:.2f}"),
)


class Spot(NamedTuple):
    kind: str
    start: tuple[float, float]  # percent from the left and from the top
    end: tuple[float, float]  # the same for a bus
    size: float  # 0 to 1, by how often
    text: str
    is_named: bool

    @property
    def middle(self) -> tuple[float, float]:
        return (self.start[0] + self.end[0]) / 2, (self.start[1] + self.end[1]) / 2


class GridMap(NamedTuple):
    width: int
    height: int
    branches: str  # an SVG path
    dc_lines: str
    spots: list[Spot]
    legend: dict[str, str]
    is_geographic: bool

    @property
    def named(self) -> dict[tuple[float, float], list[Spot]]:
        """The worst of each kind, by place."""
        places: dict[tuple[float, float], list[Spot]] = {}
        for spot in self.spots:
            if spot.is_named:
                places.setdefault(spot.middle, []).append(spot)
        return places


def grid_map(summary: Summary, noun: str) -> GridMap:
    network = summary.run.network
    xy = bus_positions(network)
    across, up = xy.max(axis=0)
    width = max(across, up / _TALLEST, 1e-9)
    box = np.array([width, max(up, _FLATTEST * width)])
    shares = (xy + (box - (across, up)) / 2) / box * (1, -1) + (0, 1)
    size = np.round(_UNITS * box / width).astype(int)
    ends = np.c_[network.branches.from_bus, network.branches.to_bus]
    dc = network.dc_lines
    place_of_bus = dict(zip(network.buses.number.tolist(), range(len(xy)), strict=True))

    def path(pairs: Ints) -> str:
        lines = np.unique(np.round(shares * size)[pairs].reshape(-1, 4), axis=0)
        return "".join("M{} {}L{} {}".format(*line) for line in lines.astype(int).tolist())

    def spots(kind: _Kind) -> Iterator[Spot]:
        table = top_elements.top_elements(summary, kind.measure)
        most = table.select(pl.max(kind.measure.often)).item() or 1
        for rank, line in enumerate(table.iter_rows(named=True)):
            buses = (
                ends[line["branch"] - 1] if "branch" in line else [place_of_bus[line["bus"]]] * 2
            )
            start, end = (tuple(point) for point in np.round(100 * shares[buses], 2).tolist())
            often, extent = line[kind.measure.often], kind.extent.format(line[kind.measure.extent])
            text = f"{printable(line['name'])}: {extent}, in {counted(often, noun)}"
            yield Spot(
                kind.name, start, end, (often / most) ** 0.5, text, rank < _NAMED_OF_EACH_KIND
            )

    found = [spot for kind in _KINDS for spot in spots(kind)]
    return GridMap(
        width=int(size[0]),
        height=int(size[1]),
        branches=path(ends[network.branch_on]),
        dc_lines=path(np.c_[dc.from_bus, dc.to_bus][network.dc_line_on]),
        spots=found,
        legend={k.name: k.legend for k in _KINDS if any(spot.kind == k.name for spot in found)},
        is_geographic=network.buses.position is not None,
    )
