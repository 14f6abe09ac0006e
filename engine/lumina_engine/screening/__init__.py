"""The pipeline that predicts, solves and stores a study, a chunk at a time."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .pipeline import Screening
    from .progress import Update
    from .tuning import fine_tuning, outage_setup
else:
    __getattr__ = lazy_exports(__name__, __file__)
