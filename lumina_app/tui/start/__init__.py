"""Choosing what to screen. Nothing here imports the engine's heavy parts before first paint."""
