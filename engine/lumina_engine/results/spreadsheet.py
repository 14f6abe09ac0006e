"""Tables as CSV that a spreadsheet shows as it is."""

import polars as pl

# A spreadsheet runs a cell that starts so as a formula, unless the cell is just a number.
# Our reader takes one apostrophe off such a cell, so one that has its own gets another.
_FORMULA, _NUMBER = r"^'*\s*[=+\-@]", r"^[+\-]\d+(\.\d+)?\s?%?$"
_CONTROL = r"\p{Cc}"


def csv_text(table: pl.DataFrame, header: bool = True) -> str:
    """What looks like a formula gets a leading apostrophe; control characters become spaces."""
    texts = table.select(pl.col(pl.String))
    risky = [c.name for c in texts if c.unique().str.contains(f"{_FORMULA}|{_CONTROL}").any()]
    text = pl.col(risky).str.replace_all(_CONTROL, " ")
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    inert = pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)
    return table.with_columns(inert).write_csv(
        include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S"
    )
