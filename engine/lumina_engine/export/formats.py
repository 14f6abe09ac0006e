"""What a run can be exported as. Importing this loads no library."""

from typing import Literal

from lumina_engine.errors import InputError

FOLDER = ""
FORMATS = {
    ".html": "Report with charts (.html)",
    ".xlsx": "Excel workbook (.xlsx)",
    ".csv": "Table (.csv)",
    ".parquet": "Table (.parquet)",
    ".json": "JSON (.json)",
    FOLDER: "A folder of MATPOWER cases",
}
TABLE_FORMATS = (".csv", ".parquet", ".xlsx")
DOCUMENT_FORMATS = (".html", ".xlsx")

# Values by row and element; and a hosting or transfer run's answers by scenario.
Table = Literal["dispatch", "flows", "voltages", "prices", "capacity"]


class AlreadyExists(InputError):
    """The export would replace something, and was not asked to."""
