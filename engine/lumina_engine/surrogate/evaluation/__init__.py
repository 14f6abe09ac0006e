"""A model's accuracy, measured against the solver."""
