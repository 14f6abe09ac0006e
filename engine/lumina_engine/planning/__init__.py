"""What planners ask after screening: how much more the grid can take, and what cures it."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .additions import in_words
    from .analysis import CapacityAnalysis
    from .capacity_run import CapacityRun, shown_mw
    from .checking import verify_capacity
    from .questions import Add, Hosting, Question, Transfer
    from .remedies import Remedies, find_remedies
    from .row_remedies import Alternative, alternatives, alternatives_table
else:
    __getattr__ = lazy_exports(__name__, __file__)
