"""The graph surrogate: backbones, objectives, training and checkpoints."""
