"""What a run can be exported as. Importing this loads no library."""

from lumina_engine.errors import InputError

FOLDER = ""
FORMATS = {
    ".html": "A report with charts, in one file",
    ".xlsx": "An Excel workbook: summary, problems, scenarios, violations and rankings",
    ".csv": "One line a scenario",
    ".parquet": "One line a scenario, typed",
    ".json": "Scenarios with their violations and relief",
    FOLDER: "A folder with one MATPOWER case a scenario",
}
LOAD_FORMATS = (".csv", ".parquet", ".xlsx")


class AlreadyExists(InputError):
    """The export would replace something, and was not asked to."""
