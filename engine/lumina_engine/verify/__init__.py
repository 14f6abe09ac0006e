"""A second opinion from pandapower."""
