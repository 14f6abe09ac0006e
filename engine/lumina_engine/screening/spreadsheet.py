"""Tables as CSV that a spreadsheet shows as it is."""

import polars as pl

# A spreadsheet runs a cell that starts so as a formula, unless the cell is just a number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]", r"^[+\-]\d+(\.\d+)?\s?%?$"


def csv_text(table: pl.DataFrame, header: bool = True) -> str:
    """Text that looks like a formula gets a leading apostrophe; control characters are replaced."""
    text = pl.col(pl.String).str.replace_all(r"\p{Cc}", " ")
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    inert = pl.when(risky).then(text.str.replace("^", "'")).otherwise(text)
    return table.with_columns(inert).write_csv(
        include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S"
    )
