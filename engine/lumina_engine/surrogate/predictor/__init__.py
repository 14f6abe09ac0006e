"""Running a model on scenarios."""
