"""The charts above the table. Each verdict has its own sign or shade as well as its colour."""

import re

import numpy as np
import polars as pl
from textual.content import Content

from lumina_app.tui.widgets.chart import Canvas
from lumina_app.tui.words import VERDICTS, number, toned
from lumina_engine.results import Record

_SHADES = {
    "infeasible": "█",
    "collapse": "▼",
    "load_lost": "●",
    "needs_action": "▓",
    "unresolved": "?",
    "tight": "▒",
}
_ROOM_FOR_WORDS, _HOURS_WITH_TIMES = 56, 120
_verdict = pl.col("verdict")


def flags_along_sweep(
    rows: pl.DataFrame,
    record: Record,
    clean: str,
    canvas: Canvas,
    title: str = "Flagged",
    among: pl.Expr | bool = True,
) -> Content | str:
    """The share of each stretch of the sweep that is flagged, stacked by verdict.

    It is a share of all rows; or of the scenarios, if only rows `among` some count. `clean` is
    what to say if nothing is flagged.
    """
    by_outage = record.scenarios == 1 and record.contingencies > 0
    place, label = ("row", "outage") if by_outage else ("scenario_index", "scenario")
    length = record.rows if by_outage else record.scenarios
    flagged = rows.lazy().filter(_verdict != "ok", among).select(place, "verdict").collect()
    if flagged.is_empty():
        return clean if len(rows) else ""
    if among is not True:  # each scenario counts once, by its worst row
        flagged = flagged.unique(place, keep="first")
    bins = min(canvas.columns, length)
    bin_of_column = np.arange(canvas.columns) * bins // canvas.columns
    sizes = np.diff(-(-np.arange(bins + 1) * length // bins)) * (
        record.rows // length if among is True else 1
    )
    stacks, total = {}, np.zeros(bins)
    for verdict in _SHADES:
        if len(places := flagged.filter(_verdict == verdict)[place].to_numpy()):
            share = 100 * np.bincount(places * bins // length, minlength=bins) / sizes
            total = total + share
            stacks[verdict] = np.where(share > 0, total, np.nan)[bin_of_column]
    x = (
        np.linspace(0, length - 1, canvas.columns)
        if length > 1
        else np.linspace(-1, 1, canvas.columns)
    )
    if canvas.columns >= _ROOM_FOR_WORDS:
        title += ", by outage" if by_outage else " along the sweep"
    legend = (toned(f"{_SHADES[v]} {VERDICTS[v].word}", VERDICTS[v].tone) for v in stacks)
    heading = Content(" ").join([toned(title, bold=True), *legend])
    has_legend = heading.cell_length <= canvas.width
    for verdict, tops in reversed(stacks.items()):
        sign = _SHADES[verdict] if has_legend else VERDICTS[verdict].sign
        canvas.points(x, tops, sign, VERDICTS[verdict].tone, fill=True)

    within_days = 0 < (record.hours_per_row or 0) * record.scenarios < _HOURS_WITH_TIMES

    def name(position: float) -> str:
        found = rows.select(pl.col(label).filter(pl.col(place) == round(position)).first()).item()
        text = str(found or ("intact" if by_outage else ""))
        return text[5:16] if within_days and re.match(r"\d{4}-\d\d-\d\d \d", text) else text[:10]

    canvas.x_axis(0, length - 1, name)
    canvas.y_axis(
        0, total.max(), lambda share: f"{share:.2g} %" if share < 10 else f"{share:.0f} %"
    )
    return heading if has_legend else toned(title, bold=True)


def load_against_headroom(rows: pl.DataFrame, canvas: Canvas) -> Content | str:
    """One scale for both: how far load can rise, or, below zero, how much of it must be shed."""
    short = pl.when(pl.col("shed_mw") > 0).then(-100 * pl.col("shed_mw") / pl.col("load_mw"))
    points = rows.select("verdict", x="load_mw", y=pl.coalesce("headroom_pct", short))
    title, none = "Headroom (+), shortfall (−) by MW load", "No headroom is measured"
    return _scatter(points, canvas, title) or (none if len(rows) else "")


def loading_against_cure(rows: pl.DataFrame, canvas: Canvas) -> Content | str:
    points = rows.select("verdict", x="moved_mw", y="before_loading_pct")
    return _scatter(points, canvas, "Loading before re-dispatch by MW moved")


def _scatter(points: pl.DataFrame, canvas: Canvas, title: str) -> Content | str:
    points = points.filter(pl.col("x").is_finite(), pl.col("y").is_finite())
    if points.is_empty():
        return ""
    for verdict, mark in reversed(VERDICTS.items()):
        if len(part := points.filter(_verdict == verdict)):
            canvas.points(part["x"].to_numpy(), part["y"].to_numpy(), mark.sign, mark.tone)
    x, y = points["x"].to_numpy(), points["y"].to_numpy()
    digits = 1 if np.abs(y).max() < 10 else 0
    canvas.x_axis(x.min(), x.max(), "{:z,.10g}".format, round_ticks=True)
    canvas.y_axis(y.min(), y.max(), lambda value: f"{number(value, digits)} %")
    return toned(title, bold=True)
