"""Predict, then prove: verdict tables, rankings and the run folder."""
