"""What planners ask of a run: how much more the grid takes, what cures it, and what changed."""
