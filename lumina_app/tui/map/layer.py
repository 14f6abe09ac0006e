"""What a map shows: a grade for some of the buses and branches, each with a sign and a colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lumina_app.tui.map.geometry import Geometry
from lumina_app.tui.words import Mark, Tone, number
from lumina_engine.arrays import Ints

PREDICTED = Mark("○", "only predicted", "secondary")
COLLAPSE = Mark("▼", "voltage collapses", "error")
OPEN = Mark("╳", "out of service", "secondary")
_BANDS: list[tuple[str, Tone]] = [
    ("●", "error"),
    ("◕", "accent"),
    ("◑", "warning"),
    ("◔", "primary"),
]

# A mark, and the `kind`, `element` and `reading` of all that have it, the worst first.
Grade = tuple[Mark | None, pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Layer:
    geometry: Geometry
    marks: list[Mark]  # the gravest first
    lines: pl.DataFrame  # every element, the worst first, with its `grade` and `reading`
    grades: Ints  # [place], into `marks`; one past them for an element with none
    empty: str  # what to say if nothing is marked

    @classmethod
    def of(cls, geometry: Geometry, grades: Sequence[Grade], empty: str = "") -> "Layer":
        """An element takes the first grade that it is in. With no mark, it only has a reading."""
        marks: list[Mark] = []
        taken = pl.DataFrame(schema=_SCHEMA)
        for mark, given in grades:
            lines = given.select(
                pl.col("kind").cast(pl.String),
                pl.col("element").cast(pl.Int64),
                pl.col("reading").cast(pl.String),
                grade=pl.lit(len(marks) if mark else None, pl.Int64),
            ).join(taken, on=_KEY, how="anti", maintain_order="left")
            if len(lines):
                marks += [mark] if mark else []
                taken = pl.concat([taken, lines.unique(_KEY, keep="first", maintain_order=True)])
        lines = geometry.elements.join(taken.with_row_index("order"), on=_KEY, how="left")
        lines = lines.sort("order", "place", nulls_last=True).drop("order")
        lines = lines.with_columns(
            pl.col("grade")
            .replace_strict(range(len(marks)), [getattr(m, part) for m in marks], default=None)
            .cast(pl.String)
            .alias(part)
            for part in ("sign", "tone")
        )
        by_place = lines.sort("place")["grade"].fill_null(len(marks)).to_numpy()
        return cls(geometry, marks, lines, by_place, empty)


_KEY = ["kind", "element"]
_SCHEMA = {"kind": pl.String, "element": pl.Int64, "reading": pl.String, "grade": pl.Int64}


def elements(frame: pl.DataFrame, kind: str, reading: pl.Expr) -> pl.DataFrame:
    """From a table whose `bus` or `branch` column numbers its lines."""
    return frame.select(kind=pl.lit(kind), element=kind, reading=reading)


def written(name: str, digits: int) -> pl.Expr:
    return pl.col(name).round(digits).cast(pl.Decimal(scale=digits), strict=False).cast(pl.String)


def bands(frame: pl.DataFrame, name: str, unit: str, digits: int, worst: str) -> list[Grade]:
    """Buses in four bands of a value, from its `worst` end, `high` or `low`.

    The bands are narrower at that end, where differences matter most.
    """
    frame = frame.filter(pl.col(name).is_finite()).sort(name, descending=worst == "high")
    values = frame[name].round(digits).to_numpy()
    if not len(values):
        return []
    falling = -values if worst == "high" else values
    last = (np.array([0.1, 0.3, 0.6, 1.0]) * (len(values) - 1)).astype(int)
    ends = [0, *np.searchsorted(falling, falling[last], side="right").tolist()]
    lines = elements(frame, "bus", pl.format(f"{{}} {unit}", written(name, digits)))
    grades: list[Grade] = []
    for (sign, tone), (start, stop) in zip(_BANDS, pairwise(ends), strict=True):
        if stop > start:
            span = dict.fromkeys(number(end, digits) for end in sorted(values[[start, stop - 1]]))
            words = " to ".join(span) + f" {unit}" * (stop == len(values))
            mark = Mark(sign, words, tone if stop - start < len(values) else "primary")
            grades.append((mark, lines[start:stop]))
    return grades
