"""Exporting a run or a comparison."""
