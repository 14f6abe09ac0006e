"""The LUMINA engine: grids, scenarios, the exact solver, the surrogate and screening."""

__version__ = "0.2.0"
