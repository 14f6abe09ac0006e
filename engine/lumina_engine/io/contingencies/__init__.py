"""Reading a list of contingencies."""
