"""MATPOWER reading and writing, the typed network, and its physics."""
