"""What a model says of each row."""

from dataclasses import dataclass

from lumina_engine.arrays import Bools, Floats, Ints

FLAGGED_RISK = 0.5  # from this risk up, a prediction counts as an alarm


@dataclass(frozen=True, eq=False)
class Prediction:
    risk: Floats  # the probability of being flagged
    cost: Floats
    bus: Ints  # where trouble would show; -1 for nowhere in particular
    family: Ints
    verdict: Ints  # the likeliest, if it is flagged
    out_of_range: Bools  # unlike what the model has seen
    near_hub: Bools  # near a limit at a bus of high degree
