"""Whether a tuned model takes the earlier one's place, and what it remembers for the next."""

from dataclasses import replace
from typing import Literal, NamedTuple

from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.state import Conditions
from lumina_engine.remedy import WithRemedy
from lumina_engine.surrogate.checkpoint import Checkpoint, reading
from lumina_engine.surrogate.ops import prefixed, under
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.sampler import ScenarioSampler

Part = Literal["optimum", "outages"]  # what each of a model's two networks predicts

MOST_LOSS = 1.25  # on the earlier sweep, where a short sample's noise is about that large


class Trial(NamedTuple):
    """The earlier model and the new one, on the same held-out scenarios."""

    error_before: float
    error_after: float
    before: dict[str, str]
    after: dict[str, str]
    risk_is_worse: bool = False


def sampler_for(job: Job, incumbent: Checkpoint, part: Part) -> ScenarioSampler:
    """With the scenarios that the model to be replaced was tuned on, if it is the user's own."""
    earlier = under(f"remembered.{part}", incumbent.arrays)
    if part == "optimum":  # release 0.1 kept only the mean scenario at each level of load
        earlier = earlier or under("base_points", incumbent.arrays)
    if job.incumbent.bundled or not earlier:
        return ScenarioSampler(job.network, job.sweeps)
    with reading(job.incumbent.path):
        as_read = {name: x if x.dtype == bool else x.astype(float) for name, x in earlier.items()}
        return ScenarioSampler(job.network, job.sweeps, Conditions(**as_read))


def tuned_card(job: Job, base: Checkpoint, sampler: ScenarioSampler, part: Part) -> Checkpoint:
    """`base`, marked as tuned for this grid and remembering a sample of what it was tuned on."""
    sweeps = [sweep.name if sweep else "loads varied ±20 %" for sweep in job.sweeps]
    tuned_on = base.card.details.get("tuned_on", {}) | {part: " and ".join(sweeps)}
    words = [f"{'its outages in ' * (name == 'outages')}{on}" for name, on in tuned_on.items()]
    card = replace(
        base.card,
        description=f"Tuned for {job.network.name} on {', and on '.join(words)}.",
        grid=grid_fingerprint(job.network),
        details=base.card.details | {"tuned_on": tuned_on},
    )
    name = f"remembered.{part}"
    kept = {key: x for key, x in base.arrays.items() if not key.startswith(name)}
    return Checkpoint(card, kept | prefixed(name, sampler.sample_to_remember))


def judged(
    tuned: Checkpoint, held: str, least_gain: float, new: Trial, earlier: Trial | None = None
) -> Outcome:
    comparison = [(name, new.before[name], new.after[name]) for name in new.before]
    gain = new.error_before / (new.error_after + 1e-30)
    if not gain >= least_gain or new.risk_is_worse:
        return Outcome(None, f"The result is no better on {held}, and was not kept.", comparison)
    if earlier and (
        earlier.risk_is_worse or earlier.error_after > MOST_LOSS * earlier.error_before
    ):
        message = (
            f"The result is better on {held}, but worse on those that the earlier model was tuned "
            "on, and was not kept. Tuning for longer may help."
        )
        return Outcome(None, WithRemedy(message, "--out makes a separate model."), comparison)
    tuned.card.details["held_out"] = new.after
    return Outcome(tuned, f"Its error on {held} is {gain:,.1f} times smaller.", comparison)
