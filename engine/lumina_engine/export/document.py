"""A short document of tables and charts, as an HTML report or as a workbook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from lumina_engine.export.charts import Chart
from lumina_engine.export.listings import Cell, Listing
from lumina_engine.export.report import template
from lumina_engine.export.sheets import Book
from lumina_engine.export.words import TINTS, verdict_label
from lumina_engine.export.workbook import Page, layout
from lumina_engine.network.labels import printable

_MOST_LINES = 30  # of a table in a report; a workbook has them all


class Section(NamedTuple):
    title: str  # also names its sheet
    caption: str
    table: pl.DataFrame  # its columns are named as the reader sees them


@dataclass(frozen=True)
class Document:
    kind: str
    headline: str
    subject: str
    notes: Sequence[str]
    sections: Sequence[Section]
    facts: dict[str, str]
    charts: Sequence[Chart] = ()

    def write(self, suffix: str, file: BinaryIO) -> None:
        if suffix == ".html":
            file.write(self._html().encode())
        else:
            self._write_workbook(file)

    def _html(self) -> str:
        listings = [_listing(section) for section in self.sections if len(section.table)]
        return template("document.html").render(document=self, listings=listings, shown=_MOST_LINES)

    def _write_workbook(self, file: BinaryIO) -> None:
        book = Book()
        page = Page(book, "Summary", (30, 110))
        page.text(self.kind, 16, bold=True, font_color="#24405c")
        page.text(printable(self.subject))
        page.text(printable(self.headline), 13)
        sections = [section for section in self.sections if len(section.table)]
        for title, facts in (
            ("Sheets", {s.title: s.caption for s in sections}),
            ("Study", self.facts),
        ):
            page.section(title)
            for label, text in facts.items():
                page.fact(label, printable(text))
        page.section("Notes")
        for note in self.notes:
            page.text(printable(note))
        for title, _, table in sections:
            book.add_table(title, table, [layout(column, column.name, "MW") for column in table])
        book.save(file)


def _listing(section: Section) -> Listing:
    table = section.table.head(_MOST_LINES)
    table = table.select(column.name for column in table if column.null_count() < len(table))
    headings = [">" * column.dtype.is_numeric() + column.name for column in table]
    badged = [isinstance(column.dtype, pl.Enum) for column in table]
    lines = [list(map(_cell, line, badged)) for line in table.iter_rows()]
    return Listing(section.title, section.caption, headings, lines, len(section.table), False)


def _cell(value: Any, is_badged: bool) -> Cell:
    if value is None:
        return Cell("")
    if is_badged and value in TINTS:
        return Cell(verdict_label(value), value)
    if isinstance(value, float):
        return Cell(f"{value:z,.1f}")
    return Cell(f"{value:,}" if isinstance(value, int) else printable(str(value)))
