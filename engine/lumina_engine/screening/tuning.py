"""What a model is tuned and tested on, for a study."""

from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.scenarios.sweep import Sweep
from lumina_engine.study.definition import Study
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.training.worker import FineTuning


def outage_setup(study: Study) -> OutageSetup:
    """The study's outages, or N-1 if it has none."""
    scheduled = study.dispatch == "scheduled"
    judged = study.flow_settings, scheduled, study.options.redispatch
    return OutageSetup(study.emergency, study.contingencies, *judged)


def fine_tuning(
    study: Study,
    sweep: Sweep | None,
    minutes: float,
    out: Path | None = None,
    device: str = "auto",
    model: str | None = None,
) -> FineTuning:
    """Of the network that a screening of this study uses."""
    if study.dispatch == "scheduled" and not study.contingencies:
        raise InputError(
            "A schedule's intact scenarios are each solved by a power flow, which needs no model.",
            "Add --outages n-1 to tune for its outages, or --dispatch optimal.",
        )
    outages = outage_setup(study) if study.contingencies else None
    return FineTuning(study.intact, sweep, minutes, out, device, model, outages)
