"""Which scenarios are likely to be flagged, and which of them the solver takes."""
