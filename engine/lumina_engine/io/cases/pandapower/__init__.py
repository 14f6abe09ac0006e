"""pandapower networks, saved with `to_json`."""
