"""The problems that the kernels solve, one in each module."""
