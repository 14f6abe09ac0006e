"""Scripts that remake the measured figures in the docs. See docs/benchmarks.md."""
