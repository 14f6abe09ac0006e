"""The LUMINA engine: grids, scenarios, the exact solver, the surrogate and screening."""
