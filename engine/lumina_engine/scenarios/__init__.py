"""Sweeps, sampling and outages."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .sampling import DEFAULT_SPREAD_PCT, MAX_FACTOR, Grouping, random_sweep, scaled_sweep
    from .sweep import Sweep
else:
    __getattr__ = lazy_exports(__name__, __file__)
