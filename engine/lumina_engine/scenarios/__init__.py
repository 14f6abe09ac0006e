"""Sweeps, sampling and outages."""
