"""An Excel workbook whose tables are filled by polars.

XlsxWriter lays out each table around one blank line of styled cells. That line is then replaced
with the real ones, written a column at a time: some ten times faster than a cell at a time.
"""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

MAX_LINES, MAX_COLUMNS = 1_048_575, 16_384  # Excel's, less the heading
_LONGEST_TEXT = 32_767
_PIECE_CELLS, _ZIP64_CELLS = 1_000_000, 15_000_000
_UNIX_EPOCH, _MS_A_DAY = 25_569, 86_400_000  # in Excel's days
_HEADING = {"bold": True, "font_color": "white", "bg_color": "#24405c", "text_wrap": True}


class Layout(NamedTuple):
    heading: str
    width: float = 12
    number_format: str = "General"


class Book:
    def __init__(self) -> None:
        self._frame = io.BytesIO()
        self.workbook = xlsxwriter.Workbook(self._frame, {"in_memory": True})
        self._tables: dict[str, pl.DataFrame] = {}

    def add_table(self, name: str, table: pl.DataFrame, layouts: Sequence[Layout]) -> list[Any]:
        """Gives its worksheets: a table too long for one carries on in `name 2`, and so on."""
        starts = range(0, max(len(table), 1), MAX_LINES)
        names = [name, *(f"{name} {number + 1}" for number in range(1, len(starts)))]
        return [
            self._add_sheet(title, table.slice(start, MAX_LINES), layouts)
            for title, start in zip(names, starts, strict=True)
        ]

    def save(self, file: BinaryIO) -> None:
        self.workbook.close()
        with (
            ZipFile(self._frame) as frame,
            ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as out,
        ):
            for name in frame.namelist():
                if (table := self._tables.get(name)) is None:
                    out.writestr(name, frame.read(name))
                    continue
                large = table.height * table.width > _ZIP64_CELLS
                with out.open(name, "w", force_zip64=large) as part:
                    for text in _filled(frame.read(name).decode(), table):
                        part.write(text.encode())

    def _add_sheet(self, name: str, table: pl.DataFrame, layouts: Sequence[Layout]) -> Any:
        book = self.workbook
        sheet = book.add_worksheet(name)
        for column, (layout, dtype) in enumerate(zip(layouts, table.dtypes, strict=True)):
            align = {"align": "right" if dtype.is_numeric() else "left", "indent": 1}
            heading = book.add_format(_HEADING | align | {"valign": "top"})
            sheet.write_string(0, column, layout.heading, heading)
            sheet.set_column(column, column, layout.width)
            if len(table):
                # LibreOffice indents right-aligned cells unevenly, so numbers pad themselves.
                padded = {"num_format": layout.number_format + "_W"}
                indented = align | {"num_format": layout.number_format}
                style = book.add_format(padded if dtype.is_numeric() else indented)
                sheet.write_blank(len(table), column, None, style)
        sheet.set_row(0, 46)  # the filter buttons sit below the words
        sheet.autofilter(0, 0, len(table), table.width - 1)
        sheet.freeze_panes(1, 1)
        sheet.set_landscape()
        sheet.repeat_rows(0)
        if len(table):
            self._tables[f"xl/worksheets/sheet{sheet.index + 1}.xml"] = table
        return sheet


def _filled(sheet: str, table: pl.DataFrame) -> Iterator[str]:
    start, end = sheet.rindex("<row "), sheet.rindex("</sheetData>")
    styles = re.findall(r' s="(\d+)"', sheet[start:end])
    line = pl.col("line number").cast(pl.String)
    cells = [
        pl.concat_str(pl.lit(f'<c r="{xl_col_to_name(i)}'), line, pl.lit(f'" s="{style}"'), content)
        for i, (style, content) in enumerate(zip(styles, _contents(table), strict=True))
    ]
    opening, closing = pl.format('<row r="{}">', line), pl.lit("</row>")
    row = pl.concat_str(opening, *cells, closing, ignore_nulls=True)
    yield sheet[:start]
    for piece in table.with_row_index("line number", 2).iter_slices(_PIECE_CELLS // table.width):
        yield piece.select(row.str.join("")).item()
    yield sheet[end:]


def _contents(table: pl.DataFrame) -> Iterator[pl.Expr]:
    """The rest of each column's cells; null where they are empty. Text is never a formula."""
    for name, dtype in table.schema.items():
        value = pl.col(name)
        if dtype == pl.Boolean:
            yield pl.format(' t="b"><v>{}</v></c>', value.cast(pl.Int8))
        elif dtype.is_temporal():
            yield pl.format("><v>{}</v></c>", value.dt.epoch("ms") / _MS_A_DAY + _UNIX_EPOCH)
        elif dtype.is_numeric():
            yield pl.format("><v>{}</v></c>", pl.when(value.is_finite()).then(value))
        else:
            text = (
                value.cast(pl.String)
                .str.head(_LONGEST_TEXT)
                .str.replace_all(r"[\p{Cc}\x{FFFE}\x{FFFF}]", " ")
                .str.replace_all("_(x[0-9A-Fa-f]{4})", "_x005F_${1}")  # Excel's own escape
                .str.replace_many({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
            )
            yield pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>', text)
