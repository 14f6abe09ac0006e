"""A table's columns: which value each shows, and how."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from lumina_app.tui.words import FAMILIES, Mark, Tone, number, quantity
from lumina_engine.network import printable
from lumina_engine.study import COLUMNS

Row = dict[str, Any]
Cell = tuple[str, Tone]

_LEVELS = ("value", "intact_value", "limit", "before", "after")  # the rest are differences
STATES = {
    -2: Mark("✗", "below its limit", "error"),
    -1: Mark("▼", "at its lower limit", "warning"),
    0: Mark("", "within its limits", ""),
    1: Mark("▲", "at its upper limit", "warning"),
    2: Mark("✗", "above its limit", "error"),
}


@dataclass(frozen=True, eq=False)
class Field:
    """A column whose values are all null is not shown."""

    name: str  # of the frame's column
    title: str
    write: Callable[[Any], str] = str
    tone: Tone | Callable[[Row], Tone] = ""
    unit: str = ""
    numeric: bool = False
    optional: bool = False  # left out where there is no room
    widest: int = 28  # longer text is cut; 0 gives it whatever room is left
    about: str = ""
    order: str = ""  # the column that sorts it, where its own text would put 10 before 9

    @property
    def sorted_by(self) -> str:
        return self.order or self.name

    @property
    def meaning(self) -> str:
        return self.about or (COLUMNS[self.name].meaning if self.name in COLUMNS else "")

    def cell(self, row: Row) -> Cell:
        if row[self.name] is None:
            return "", ""
        return printable(self.text(row)), self.tone(row) if callable(self.tone) else self.tone

    def text(self, row: Row) -> str:
        return self.write(row[self.name])


def amount(name: str, title: str, unit: str, digits: int = 1, **more: Any) -> Field:
    return Field(name, title, lambda value: number(value, digits), unit=unit, numeric=True, **more)


def trouble(name: str, title: str, unit: str, digits: int = 1, **more: Any) -> Field:
    """An amount that never reads as zero unless it is."""
    return replace(amount(name, title, unit, **more), write=lambda value: quantity(value, digits))


def count(name: str, title: str, unit: str = "", digits: int = 0, **more: Any) -> Field:
    """Zeros are left faint, so that the counts that matter stand out."""
    tone = more.pop("tone", "")
    return Field(
        name,
        title,
        lambda value: quantity(value, digits) if value else "·",
        lambda row: tone if row[name] else "muted",
        unit,
        numeric=True,
        **more,
    )


def family(name: str, title: str, **more: Any) -> Field:
    return Field(
        name, title, lambda value: FAMILIES[value].limit, about="The kind of limit.", **more
    )


def outage(name: str, title: str, names: Callable[[str], str | None], **more: Any) -> Field:
    """`names` puts a key such as `gen:1` in the case's own words."""
    return Field(name, title, lambda key: names(key) or key, **more)


def marked(name: str, title: str, marks: Mapping[str, Mark], **more: Any) -> Field:
    return Field(name, title, lambda v: str(marks[v]), lambda row: marks[row[name]].tone, **more)


def mixed(name: str, title: str, **more: Any) -> Field:
    """For numbers whose unit differs from row to row. A tiny excess never reads as zero."""
    return _Mixed(name, title, numeric=True, **more)


class _Mixed(Field):
    def text(self, row: Row) -> str:
        value, digits = row[self.name], 4 if row.get("unit") == "p.u." else 2
        return (number if self.name in _LEVELS else quantity)(value, digits)


def limited(name: str, title: str, unit: str, digits: int, about: str = "") -> Field:
    """A value with a sign where it is on or past a limit; the row's `<name>_state` says which."""
    return _Limited(name, title, lambda v: number(v, digits), unit=unit, numeric=True, about=about)


class _Limited(Field):
    def cell(self, row: Row) -> Cell:
        sign, _, tone = STATES[row[f"{self.name}_state"]]
        return f"{sign} {super().cell(row)[0]}", tone


def span(name: str, unit: str) -> Field:
    """The limits of a `limited` value."""
    return _Span(name, "Limits", unit=unit, tone="muted", numeric=True, order=f"{name}_max")


class _Span(Field):
    def text(self, row: Row) -> str:
        ends = row[f"{self.name}_min"], row[f"{self.name}_max"]
        return " to ".join("any" if end is None else number(end) for end in ends)
