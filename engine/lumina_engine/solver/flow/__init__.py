"""The parts of the power flow: its states, its kernel calls, its limits and its continuation."""
