"""The batched exact solver, and the verdicts that it gives."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .results import Verdict
else:
    __getattr__ = lazy_exports(__name__, __file__)
