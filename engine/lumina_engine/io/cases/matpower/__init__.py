"""MATPOWER's case format: its tables, their checks, and writing one."""
