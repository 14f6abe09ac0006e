"""A table over a polars frame. Only the rows in view are ever read, so size costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from textwrap import wrap
from typing import ClassVar

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from lumina_app.tui.background import Lane
from lumina_app.tui.widgets.fields import Cell, Field, Row
from lumina_app.tui.widgets.tones import rich_styles
from lumina_app.tui.words import Tone

_GAP = 2  # between columns, or 1 where they would not fit
_LEAST_FLEXIBLE, _ROOMY_FLEXIBLE = 16, 44


class Table(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--header", "table--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("left", "slide(-12)", show=False),
        Binding("right", "slide(12)", show=False),
        Binding("s", "sort", "Sort", show=False, tooltip="By the next column; or click a heading."),
        Binding("S", "reverse", "Reverse", show=False, tooltip="Sort the other way round."),
    ]

    @dataclass
    class Highlighted(Message):
        row: Row | None

    class Chosen(Message):
        """The row under the cursor was clicked."""

    def __init__(
        self, fields: Sequence[Field], key: Sequence[str] = ("name",), id: str | None = None
    ) -> None:
        """The cursor follows the row with the same `key` when the frame changes."""
        super().__init__(id=id)
        self.fields, self._key = fields, list(key)
        self.frame = self._given = pl.DataFrame()
        self.cursor, self._empty = 0, ""
        self._order: tuple[Field, bool] | None = None
        self._sorting = Lane(self)
        self._header = 1  # or 2 lines, with units
        self._widths: dict[Field, int] = {}  # the most that each has needed so far
        self._columns: list[tuple[Field, int]] = []
        self._page: list[dict[Field, Cell]] = []
        self._top, self._gap, self._read_size = 0, _GAP, Size()

    @property
    def row(self) -> Row | None:
        return self.frame.row(self.cursor, named=True) if len(self.frame) else None

    @property
    def sorting(self) -> str:
        """How the user has sorted it, in words."""
        if self._order is None:
            return ""
        field, descending = self._order
        return f"sorted by {field.title}, {'descending' if descending else 'ascending'}"

    @property
    def meanings(self) -> list[tuple[str, str]]:
        shown = (field for field, _ in self._columns if field.meaning)
        return [(f"{f.title} {f.unit}".strip(), f.meaning.replace("`", "")) for f in shown]

    def show(self, frame: pl.DataFrame, empty: str = "", from_top: bool = False) -> None:
        """`empty` is what to say if it has no rows."""
        self._given, self._empty = frame, empty
        if self._order is None and not self._sorting.busy:
            self._take(frame, from_top)
        else:
            self._sort(from_top)

    def reset(self, fields: Sequence[Field], key: Sequence[str]) -> None:
        """Empties it, for rows of another kind."""
        self.fields, self._key, self._order = fields, list(key), None
        self._sorting.drop()
        self._given = pl.DataFrame()
        self._take(self._given, from_top=True)

    def go_to(self, **values: object) -> None:
        """Puts the cursor on the first row that has them."""
        same = pl.all_horizontal(pl.col(name) == value for name, value in values.items())
        if (cursor := self.frame.select(same.arg_true().first()).item()) is not None:
            self._point_at(cursor)

    def action_move(self, rows: int) -> None:
        cursor = min(max(self.cursor + rows, 0), max(len(self.frame) - 1, 0))
        if cursor != self.cursor:
            self._point_at(cursor)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._rows_in_view)

    def action_jump(self, to_end: int) -> None:
        self.action_move(len(self.frame) * (1 if to_end else -1))

    def action_slide(self, cells: int) -> None:
        self.scroll_relative(x=cells, animate=False)

    def action_sort(self) -> None:
        """After the last column comes the order that the rows were given in."""
        fields: list[Field | None] = [*(field for field, _ in self._columns), None]
        now = self._order and self._order[0]
        field = fields[(fields.index(now) + 1) % len(fields) if now in fields else 0]
        self._order = (field, self._descends(field)) if field else None
        self._sort(from_top=True)

    def action_reverse(self) -> None:
        if self._order:
            self._order = self._order[0], not self._order[1]
            self._sort(from_top=True)
        else:
            self.action_sort()

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) is None:
            return
        if place.y >= self._header:
            if (cursor := self._top + place.y - self._header) == self.cursor:
                self.post_message(self.Chosen())
            elif cursor < len(self.frame):
                self._point_at(cursor)
        elif field := self._field_at(place.x):
            again = self._order and self._order[0] is field
            self._order = (
                field,
                not self._order[1] if self._order and again else self._descends(field),
            )
            self._sort(from_top=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.frame) + self._header

    def on_resize(self) -> None:
        if self.size != self._read_size:  # it is also told each time that its tab is shown
            self._read_page()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._read_page()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._tones, base = rich_styles(self), self.rich_style
        self._bases = {"": base} | {
            name: base + self.get_component_rich_style(name) for name in self.COMPONENT_CLASSES
        }
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        base, place, lead = self._bases[""], y - self._header, " "
        if not len(self.frame):
            note = "".join(
                f" {one}" for one in wrap(self._empty, max(self.size.width - 2, 20))[y : y + 1]
            )
            line = Strip([Segment(note, base + self._tones["muted"])])
            return line.adjust_cell_length(self.size.width, base)
        if place < 0:
            base = self._bases["table--header"] + Style(bold=not y)
            tone: Tone = "muted" if y else ""
            cells = {field: (self._heading(field, y), tone) for field, _ in self._columns}
        elif place < len(self._page):
            cells = self._page[place]
            if self._top + place == self.cursor:
                base, lead = self._bases["table--cursor"], "▌"
        else:
            return Strip.blank(self.size.width, base)
        runs: list[Cell] = [(lead, "primary")]  # the fewer there are, the quicker it is drawn
        for field, width in self._columns:
            text, tone = cells[field]
            fitted = _fit(text, width, field.numeric) + " " * self._gap
            if tone == runs[-1][1] or not text:
                runs[-1] = runs[-1][0] + fitted, runs[-1][1]
            else:
                runs.append((fitted, tone))
        segments = [Segment(text, base + self._tones[tone]) for text, tone in runs]
        left = self.scroll_offset.x
        return Strip(segments).crop_extend(left, left + self.size.width, base)

    @property
    def _rows_in_view(self) -> int:
        return max(self.scrollable_content_region.height - self._header, 1)

    def _descends(self, field: Field) -> bool:
        return field.numeric or field.name == "verdict"

    def _heading(self, field: Field, line: int) -> str:
        if line:
            return field.unit
        if self._order and self._order[0] is field:
            return f"{field.title}{'▼' if self._order[1] else '▲'}"
        return field.title

    def _field_at(self, x: int) -> Field | None:
        ends = accumulate(width + self._gap for _, width in self._columns)
        beyond = (
            f for (f, _), end in zip(self._columns, ends, strict=True) if x + self.scroll_x < end
        )
        return next(beyond, None)

    def _sort(self, from_top: bool) -> None:
        frame, order = self._given, self._order

        def work() -> pl.DataFrame:
            if order is None or order[0].sorted_by not in frame.columns:
                return frame
            field, descending = order
            return frame.sort(
                field.sorted_by, descending=descending, nulls_last=True, maintain_order=True
            )

        self._read_page()
        self._sorting.submit(work, lambda result: self._take(result, from_top))

    def _take(self, frame: pl.DataFrame, from_top: bool) -> None:
        """A cursor that was left at the top stays there, on whatever is now worst."""
        cursor, below_top = 0, self.cursor - self._top
        if self.cursor and not from_top and len(frame) and (row := self.row):
            same = pl.all_horizontal(pl.col(name).eq_missing(row[name]) for name in self._key)
            cursor = frame.select(same.arg_true().first()).item() or 0
        self.frame, self.cursor = frame, cursor
        self._read_page()
        self.scroll_to(y=max(cursor - below_top, 0), animate=False, immediate=True)
        self._point_at(cursor)

    def _point_at(self, cursor: int) -> None:
        for row in (self.cursor, cursor):
            self.refresh(Region(0, row - self._top + self._header, self.size.width, 1))
        self.cursor = cursor
        top = min(max(round(self.scroll_y), cursor - self._rows_in_view + 1), cursor)
        self.scroll_to(y=top, animate=False, immediate=True)
        self.post_message(self.Highlighted(self.row))

    def _read_page(self) -> None:
        frame, self._top, self._read_size = self.frame, round(self.scroll_y), self.size
        nulls = frame.null_count().row(0, named=True) if len(frame) else {}
        fields = [field for field in self.fields if nulls.get(field.name, len(frame)) < len(frame)]
        rows = frame.slice(self._top, self.size.height).to_dicts()
        self._page = [{field: field.cell(row) for field in fields} for row in rows]
        for field in fields:
            needed = max((cell_len(cells[field][0]) for cells in self._page), default=0)
            self._widths[field] = max(
                min(needed, field.widest or _LEAST_FLEXIBLE),
                len(self._heading(field, 0)),
                len(field.unit),
                self._widths.get(field, 0),
            )
        self._lay_out(fields)
        self.refresh()

    def _lay_out(self, fields: list[Field]) -> None:
        widths = self._widths
        room = self.size.width - self.styles.scrollbar_size_vertical - 1
        if sum(widths[field] + 1 for field in fields if not field.optional) > room + 1:
            fields = [field for field in fields if field.widest]  # it is written out elsewhere
        needed = [widths[field] for field in fields if not field.optional]
        gap = self._gap = _GAP if sum(needed) + _GAP * (len(needed) - 1) <= room else 1
        spare = room + gap - sum(needed) - gap * len(needed)
        reserved = sum(_ROOMY_FLEXIBLE - widths[field] for field in fields if not field.widest)
        shown = []
        for field in fields:
            if not field.optional:
                shown.append(field)
            elif spare - reserved >= widths[field] + gap:
                shown.append(field)
                spare -= widths[field] + gap
        self._columns = [(f, widths[f] + (0 if f.widest else max(spare, 0))) for f in shown]
        texts = [place for place, field in enumerate(shown) if not field.numeric]
        if spare < 0 and texts:  # long names give way to the numbers
            longest = max(texts, key=lambda place: self._columns[place][1])
            field, width = self._columns[longest]
            self._columns[longest] = field, max(width + spare, min(width, _LEAST_FLEXIBLE))
        self._header = 1 + any(field.unit for field in shown)
        width = sum(width + gap for _, width in self._columns) + 1 - gap
        self.virtual_size = Size(max(width, 0), len(self.frame) + self._header)


def _fit(text: str, width: int, right: bool) -> str:
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…"
    return " " * spare + text if right else text + " " * spare
