"""The Excel workbook: a summary, the tables behind it, and where it all came from."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import polars as pl

from lumina_engine.export import executive_summary
from lumina_engine.export.selection import Selection
from lumina_engine.export.sheets import MAX_LINES, Book, Layout
from lumina_engine.export.words import TINTS, heading, problem_text, verdict_label
from lumina_engine.network.labels import printable
from lumina_engine.study.columns import COLUMNS

_NUMBER_FORMATS = {"p.u.": "0.0000", "%": "0.00", "h": "#,##0.0", "": "#,##0.0000"}
_COLOURED = ("verdict", "verification")
_WIDEST, _NARROWEST, _SAMPLE = 160, 12, 2_000
_INTERNAL = ("row", "worst_row", "scenario_index")
_OF_OUTAGES = ("new", "needs_action", "collapse")
_PROBLEMS_SHOWN = 8


def write_workbook(selection: Selection, file: BinaryIO) -> None:
    summary, book = selection.summary, Book()
    parts = selection.scenarios, selection.violations, selection.relief, selection.actions
    pieces = [[part(rows) for part in parts] for rows in selection.pieces()]
    scenarios, violations, relief, actions = map(pl.concat, zip(*pieces, strict=True))
    tables = {
        "Problems": summary.problems,
        "Outages": summary.contingencies,
        "By contingency": summary.contingency_violations.drop("kind", "element", "outage"),
        "Scenarios": _reason_early(scenarios),
        "Violations": violations,
        "Actions": actions,
        "Relief": relief,
        "Buses": summary.buses,
        "Branches": summary.branches,
    }
    if len(summary.curtailment):
        tables["Curtailment"] = summary.curtailment
    idle: tuple[str, ...] = _INTERNAL
    record = selection.run.record
    if not record.contingencies:
        del tables["Outages"], tables["By contingency"]
        idle += _OF_OUTAGES if record.dispatch == "optimal" else ("new",)
    if actions.is_empty():
        del tables["Actions"]
    tables = {
        name: _without_empty(table.drop(idle, strict=False)) for name, table in tables.items()
    }
    continued = [
        f"{name} has {len(table):,} lines, more than a sheet holds: it carries on in “{name} 2”."
        for name, table in tables.items()
        if len(table) > MAX_LINES
    ]
    _add_summary(book, selection, continued)
    for name, table in tables.items():
        for sheet in book.add_table(name, table, _layouts(table)):
            _colour(book, sheet, table)
    used = dict.fromkeys(name for table in tables.values() for name in table.columns)
    _add_provenance(book, selection, used)
    book.save(file)


def write_sheet(name: str, table: pl.DataFrame, file: BinaryIO) -> None:
    """One table under its own column names, so that a program can read it."""
    layouts = [
        Layout(column.name, 18) if column.dtype.is_numeric() else layout(column, column.name, "")
        for column in table
    ]
    book = Book()
    book.add_table(name, table, layouts)
    book.save(file)


def _reason_early(scenarios: pl.DataFrame) -> pl.DataFrame:
    early = (*scenarios.columns[: scenarios.get_column_index("families")], "reason")
    return scenarios.select(*early, pl.exclude(early))


def _without_empty(table: pl.DataFrame) -> pl.DataFrame:
    """A column that applies to no line only gets in the way."""
    kept = (c for c in table if c.null_count() < len(c) or not len(c) or c.name in _COLOURED)
    return pl.DataFrame(list(kept))


def _layouts(table: pl.DataFrame) -> list[Layout]:
    return [layout(column, heading(column.name), COLUMNS[column.name].unit) for column in table]


def layout(column: pl.Series, title: str, unit: str) -> Layout:
    width = max(_NARROWEST, *(len(word) + 4 for word in title.split()), len(title) // 2 + 5)
    if column.dtype.is_float():
        return Layout(title, width + 1, _NUMBER_FORMATS.get(unit, "#,##0.00"))
    if column.dtype.is_numeric():
        return Layout(title, width, "0")
    if column.dtype.is_temporal():
        return Layout(title, 17, "yyyy-mm-dd hh:mm")
    lengths = column.gather_every(len(column) // _SAMPLE + 1).cast(pl.String).str.len_chars()
    return Layout(title, min(max([width, *(lengths.drop_nulls() + 3)]), _WIDEST), "@")


def _colour(book: Book, sheet: Any, table: pl.DataFrame) -> None:
    for name in set(_COLOURED).intersection(table.columns):
        column = table.get_column_index(name)
        for word in TINTS.keys() & set(table[name].unique()):
            style = book.workbook.add_format({"bg_color": TINTS[word]})
            rule = {"type": "cell", "criteria": "==", "value": f'"{word}"', "format": style}
            sheet.conditional_format(1, column, min(len(table), MAX_LINES), column, rule)


class Page:
    """A sheet of prose and small tables, written from the top down."""

    def __init__(self, book: Book, name: str, widths: Iterable[int]) -> None:
        self.workbook, self.widths, self.line = book.workbook, list(widths), 0
        self.sheet = self.workbook.add_worksheet(name)
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)
        for column, width in enumerate(self.widths):
            self.sheet.set_column(column, column, width)

    def fact(self, label: str, text: str) -> None:
        style = self.workbook.add_format({"bold": True, "valign": "top"})
        self.sheet.write_string(self.line, 0, label, style)
        self.text(text, first=1)

    def text(self, text: str, size: int = 11, first: int = 0, **style: Any) -> None:
        """Wrapped across the columns from `first` on."""
        wrapped = self.workbook.add_format(
            {"text_wrap": True, "valign": "top", "font_size": size, **style}
        )
        if first < (last := len(self.widths) - 1):
            self.sheet.merge_range(self.line, first, self.line, last, "", wrapped)
        self.sheet.write_string(self.line, first, text, wrapped)
        lines = 1 + len(text) * size // (11 * sum(self.widths[first:]))
        self.sheet.set_row(self.line, 1.4 * size * lines + 2)
        self.line += 1

    def section(self, title: str, *headings: str) -> None:
        self.line += 1
        style = {"bold": True, "bottom": 1, "font_color": "#24405c"}
        cells = [title, *headings, *[""] * (len(self.widths) - 1 - len(headings))]
        self.cells(*((text.lstrip(">"), style | _aligned(text)) for text in cells))

    def cells(self, *cells: tuple[str | float, dict[str, Any]]) -> None:
        for column, (value, style) in enumerate(cells):
            write = self.sheet.write_string if isinstance(value, str) else self.sheet.write_number
            write(self.line, column, value, self.workbook.add_format(style))
        self.line += 1


def _aligned(heading: str) -> dict[str, Any]:
    return {"align": "right"} if heading.startswith(">") else {}


def _add_summary(book: Book, selection: Selection, more_notes: list[str]) -> None:
    summary, page = selection.summary, Page(book, "Summary", (30, 11, 9, 2, 58, 46))
    page.text(summary.title, 16, bold=True, font_color="#24405c")
    page.text(summary.headline, 13)
    count, meanings = {"num_format": "#,##0"}, executive_summary.meanings(selection.run.record)
    page.section("Verdict", ">Count", ">Share", "", "Meaning")
    for verdict, rows in summary.counts.items():
        if rows:
            tinted = verdict_label(verdict), {"bg_color": TINTS[verdict]}
            share = rows / summary.rows, {"num_format": "0.0%"}
            page.cells(tinted, (rows, count), share, ("", {}), (meanings[verdict], {}))
    page.section("In brief")
    for label, text in executive_summary.findings(selection):
        page.fact(label, text)
    if len(problems := summary.problems.head(_PROBLEMS_SHOWN)):
        page.section("Main problems", ">Count", "", "", "At its worst", "Worst in")
        for problem in problems.to_dicts():
            rest = "", "", problem_text(problem), selection.label(problem, "worst_")
            page.cells(
                (problem["name"], {}), (problem["scenarios"], count), *((t, {}) for t in rest)
            )
    page.section("Notes")
    scope = (
        f"The sheets Scenarios, Violations, Actions and Relief hold {selection.scope}; "
        "the others cover the whole run."
    )
    agreement = summary.agreement if summary.predicted else None
    for note in (*map(printable, summary.notes), agreement, scope, *more_notes):
        if note:
            page.text(note)


def _add_provenance(book: Book, selection: Selection, columns: Iterable[str]) -> None:
    page = Page(book, "Provenance", (30, 110))
    page.text("Where this came from", 16, bold=True, font_color="#24405c")
    for label, text in selection.provenance().items():
        page.fact(label, text)
    page.section("Column", "Meaning")
    for name in columns:
        page.cells((heading(name), {}), (COLUMNS[name].meaning.replace("`", ""), {}))
