"""The batched exact AC-OPF, and the verdicts that it proves."""
