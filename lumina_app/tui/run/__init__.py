"""A whole run: its scenarios as they stream in, its rankings and its model."""
