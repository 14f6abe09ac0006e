"""`lumina-app hosting` and `lumina-app transfer`: how much more the grid can take."""

from typing import TYPE_CHECKING, Annotated, Literal

from lumina_app.cli.running import (
    Format,
    FormatOption,
    JobsOption,
    OutOption,
    OverwriteOption,
    SchedulerOption,
    prepare,
    with_progress,
)
from lumina_app.cli.study_options import StudyArguments, option, takes_study

if TYPE_CHECKING:
    from lumina_engine.planning import CapacityAnalysis

SizeOption = Annotated[
    float | None, option("Also give the hours and MWh in which this much is curtailed.", "MW")
]
_PART = "area:N|zone:N|bus:N"


@takes_study
def hosting(
    arguments: StudyArguments,
    at: Annotated[str, option("The candidate buses, each studied alone.", "BUS,BUS|FILE|all")],
    add: Annotated[Literal["load", "generation"], option("What is connected.")] = "load",
    size: SizeOption = None,
    power_factor: Annotated[
        float | None, option("0.98 for load and 1 for generation, unless given.", "PF")
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = "summary",
) -> None:
    """Find how many MW of new load or generation each bus can take."""
    prepare(jobs, out)
    from lumina_engine.planning import CapacityAnalysis, Hosting

    study = arguments.open()
    question = Hosting.of(study.case, at, add, size, power_factor)
    _answer(CapacityAnalysis(study, question, out, overwrite, jobs, scheduler), format)


@takes_study
def transfer(
    arguments: StudyArguments,
    source: Annotated[str, option("Whose units are raised.", _PART, "--from")],
    sink: Annotated[str, option("Whose units are lowered.", _PART, "--to")],
    size: SizeOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = "summary",
) -> None:
    """Find how many more MW one area can send another."""
    prepare(jobs, out)
    from lumina_engine.planning import CapacityAnalysis, Transfer

    study = arguments.open()
    question = Transfer.of(study.sweep, source, sink, size)
    _answer(CapacityAnalysis(study, question, out, overwrite, jobs, scheduler), format)


def _answer(analysis: "CapacityAnalysis", format: Format) -> None:
    from lumina_app.cli.capacity_summary import show_capacity, write_ranking
    from lumina_engine.planning import CapacityRun

    run = CapacityRun(with_progress(analysis).folder)
    if format == "summary":
        show_capacity(run)
    else:
        write_ranking(run, format)
