"""Tables, workbook, report and cases for planners."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .exporter import Exported, export_comparison, export_run
    from .formats import DOCUMENT_FORMATS, FOLDER, FORMATS, AlreadyExists, Table
else:
    __getattr__ = lazy_exports(__name__, __file__)
