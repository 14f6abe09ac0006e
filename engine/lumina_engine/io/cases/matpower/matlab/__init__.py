"""The part of MATLAB that case files use, evaluated without running any of their code."""
