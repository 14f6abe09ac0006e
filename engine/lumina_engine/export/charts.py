"""The report's charts, as shapes in a box. Their size does not grow with the run.

x is in percent of the page's width and y in pixels, so labels keep their size on any screen.
Charting libraries need a script for that, and the report has none.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from lumina_engine.arrays import Floats
from lumina_engine.export.words import verdict_label
from lumina_engine.network.labels import printable

LEFT, RIGHT, TOP, BOTTOM = 0, 100, 24, 234
SEVERITY = ("ok", "tight", "unresolved", "needs_action", "load_lost", "collapse", "infeasible")
_COLUMNS, _BARS, _LOAD_BANDS, _LABEL_LENGTH = 400, 60, 30, 18


class Mark(NamedTuple):
    verdict: str
    x: float
    y: float
    width: float = 0.0  # none for a dot
    height: float = 0.0
    tip: str = ""


@dataclass
class Chart:
    title: str
    caption: str
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark] = field(default_factory=list)
    band: str = ""  # the corners of a polygon

    @property
    def x_ticks_to_a_label(self) -> int:
        """On a phone there is room for under forty characters across."""
        return math.ceil(sum(len(label) + 2 for _, label in self.x_ticks) / 38) or 1

    @property
    def verdicts(self) -> list[str]:
        return [v for v in SEVERITY if any(mark.verdict == v for mark in self.marks)]


class Scale(NamedTuple):
    low: float
    high: float
    start: float
    end: float

    def at(self, value: float | Floats) -> Floats:
        share = (np.asarray(value) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 2)

    def ticks(self, count: int, suffix: str = "") -> list[tuple[float, str]]:
        step = _round_step(self.high - self.low, count)
        places = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [(float(self.at(i * step)), f"{i * step:,.8g}{suffix}") for i in places]


def load_through_the_sweep(intact: pl.DataFrame) -> Chart:
    """`intact` has `scenario_index`, `scenario`, `time`, `load_mw` and `verdict`."""
    index, load = intact["scenario_index"].to_numpy(), intact["load_mw"].to_numpy()
    x, y = _across(intact), rounded_out(load.min(), load.max())
    placed = intact.with_columns(x=x.at(index), y=y.at(load))
    column = ((pl.col("x") - LEFT) * _columns(intact) / (RIGHT - LEFT)).floor()
    spans = placed.group_by(column.alias("column")).agg(
        pl.mean("x").round(2), top=pl.min("y"), bottom=pl.max("y")
    )
    spans = spans.sort("x")
    corners = [*spans["x", "top"].iter_rows(), *spans["x", "bottom"].reverse().iter_rows()]
    dots = placed.filter(pl.col("verdict") != "ok")
    dots = dots.unique([pl.col("x") // 0.35, pl.col("y") // 3, "verdict"], maintain_order=True)
    marks = [
        Mark(verdict, left, top, tip=f"{printable(label)}: {mw:,.0f} MW, {verdict_label(verdict)}")
        for verdict, left, top, label, mw in dots["verdict", "x", "y", "scenario", "load_mw"].rows()
    ]
    return Chart(
        "When the trouble comes" if marks else "Load through the sweep",
        "Total load through the sweep"
        + (", with a dot where the intact grid is flagged." if marks else "."),
        "",
        "Total load, MW",
        _sweep_ticks(intact, x),
        y.ticks(7),
        sorted(marks, key=lambda mark: SEVERITY.index(mark.verdict)),
        " ".join(f"{left},{top}" for left, top in corners),
    )


def verdicts_by_load(rows: pl.LazyFrame, low: float, high: float, noun: str) -> Chart:
    step = _round_step(high - low, _LOAD_BANDS)
    x = Scale(math.floor(low / step) * step, (math.floor(high / step) + 1) * step, LEFT, RIGHT)
    counts = rows.group_by("verdict", start=(pl.col("load_mw") / step).floor() * step).len()
    marks = _stacked(counts.collect(), step, x, Scale(0, 1, BOTTOM, TOP), True)
    return Chart(
        "At what load it starts",
        f"The verdicts of the {noun} in each {step:,g} MW band of total load.",
        "Total load, MW",
        f"Share of {noun}",
        x.ticks(8),
        Scale(0, 100, BOTTOM, TOP).ticks(4, " %"),
        marks,
    )


def outages_through_the_sweep(flagged: pl.LazyFrame, intact: pl.DataFrame) -> Chart:
    x = _across(intact)
    step = math.ceil((x.high - x.low) / _BARS)
    index = (pl.col("scenario_index") - int(x.low + 0.5)) // step * step + x.low
    counts = flagged.group_by("verdict", start=index).len().collect()
    scenarios = pl.min_horizontal(step, x.high - pl.col("start"))
    counts = counts.with_columns(pl.col("len") / scenarios)
    y = rounded_out(0, counts.group_by("start").agg(pl.sum("len"))["len"].to_numpy().max())
    return Chart(
        "When outages hurt",
        "How many outages are flagged in a scenario"
        + (f", averaged over each {step:,}." if step > 1 else "."),
        "",
        "Flagged outages",
        _sweep_ticks(intact, x),
        y.ticks(7),
        _stacked(counts, step, x, y, False),
    )


def _stacked(counts: pl.DataFrame, step: float, x: Scale, y: Scale, as_shares: bool) -> list[Mark]:
    """Bars of each `start`'s `len` by verdict, the worst at the foot."""
    marks = []
    for (start,), bar in sorted(counts.partition_by("start", as_dict=True).items()):
        sizes = dict(bar["verdict", "len"].iter_rows())
        whole, foot = sum(sizes.values()) if as_shares else 1, 0.0
        left, right = float(x.at(start)), float(x.at(min(start + step, x.high)))
        for verdict in (v for v in reversed(SEVERITY) if v in sizes):
            size = sizes[verdict]
            bottom, top = float(y.at(foot)), float(y.at(foot := foot + size / whole))
            amount = f"{size:,} of {whole:,}" if as_shares else f"{round(size, 2):,.10g}"
            tip = f"{verdict_label(verdict)}: {amount}"
            width, height = round(right - left, 2), max(round(bottom - top, 1), 0.5)
            marks.append(Mark(verdict, left, top, width, height, tip))
    return marks


def _across(intact: pl.DataFrame) -> Scale:
    index = intact["scenario_index"]
    return Scale(index[0] - 0.5, index[-1] + 0.5, LEFT, RIGHT)


def _columns(intact: pl.DataFrame) -> float:
    """A long time series is drawn as each day's range, or its band would ripple with the hours."""
    days = intact["time"].dt.date().n_unique()
    if _COLUMNS // 8 < days <= _COLUMNS:
        return days
    return _COLUMNS if len(intact) > 2 * _COLUMNS else 1e6


def _sweep_ticks(intact: pl.DataFrame, x: Scale) -> list[tuple[float, str]]:
    time = intact["time"]
    if time.null_count() or not time.is_sorted():
        ticks = intact[np.unique(np.linspace(0, len(intact) - 1, 6).round().astype(int))]
        labels = [_shortened(printable(label)) for label in ticks["scenario"]]
    else:
        every, spelling = _calendar_step(time[0], time[-1])
        ticks = intact.filter(pl.col("time").dt.truncate(every).is_first_distinct())
        ticks = ticks.gather_every(math.ceil(len(ticks) / 12))
        labels = ticks["time"].dt.to_string(spelling).to_list()
    return list(zip(x.at(ticks["scenario_index"].to_numpy()).tolist(), labels, strict=True))


def _calendar_step(first: datetime, last: datetime) -> tuple[str, str]:
    days = (last - first).days
    return ("1mo", "%b %Y") if days > 80 else ("1d", "%-d %b") if days > 2 else ("1h", "%H:%M")


def _shortened(label: str) -> str:
    return label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 1] + "…"


def rounded_out(low: float, high: float) -> Scale:
    step = _round_step(high - low or max(abs(high), 1), 5)
    return Scale(math.floor(low / step) * step, (math.floor(high / step) + 1) * step, BOTTOM, TOP)


def _round_step(span: float, count: int) -> float:
    """1, 2, 2.5 or 5 times a power of ten, which cuts the span into at most this many parts."""
    decade = 10.0 ** math.floor(math.log10(span / count))
    return next(
        factor * decade for factor in (1, 2, 2.5, 5, 10) if span / (factor * decade) <= count
    )
