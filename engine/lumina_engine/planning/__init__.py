"""What planners ask after screening: how much more the grid can take, and what cures it."""
