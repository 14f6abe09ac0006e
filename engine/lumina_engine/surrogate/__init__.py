"""The graph surrogate: backbones, objectives, training and checkpoints."""

FLAGGED_RISK = 0.5  # from this risk up, a prediction counts as an alarm
