"""Pretraining, and fine-tuning in a background process."""
