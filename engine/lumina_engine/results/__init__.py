"""Stored runs: their tables, rankings, summaries and comparisons."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .comparison import Comparison, compare, unserved_mw
    from .layout import bus_positions
    from .record import Record, is_run
    from .run import Run, recent_runs
    from .spreadsheet import csv_text
    from .summary import Summary, count, summarise, worst_first
else:
    __getattr__ = lazy_exports(__name__, __file__)
