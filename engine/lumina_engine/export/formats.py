"""What a run can be exported as. Importing this loads no library."""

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
LOAD_FORMATS = (".csv", ".parquet", ".xlsx")


class AlreadyExists(InputError):
    """The export would replace something, and was not asked to."""
