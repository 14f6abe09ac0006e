"""An independent check with pandapower."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .result import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, VerificationResult, tally
    from .verification import Verification
else:
    __getattr__ = lazy_exports(__name__, __file__)
