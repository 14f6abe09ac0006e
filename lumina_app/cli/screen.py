"""`lumina-app screen`: judge every scenario of a sweep."""

from typing import Annotated, Literal

import typer

from lumina_app.cli.running import (
    FormatOption,
    JobsOption,
    OutOption,
    OverwriteOption,
    SchedulerOption,
    prepare,
    with_progress,
)
from lumina_app.cli.study_options import StudyArguments, option, takes_study
from lumina_engine.study import Confirm

FLAGGED = 3

Device = Literal["auto", "cpu", "cuda", "mps"]


@takes_study
def screen(
    arguments: StudyArguments,
    outage_costs: Annotated[
        bool, option("Solve each outage's least-cost dispatch too.", None, "--outage-costs")
    ] = False,
    model: Annotated[
        str | None, option("The model; by default the best for the case.", "NAME|PATH|none")
    ] = None,
    confirm: Annotated[Confirm, option("Which predictions the solver checks.")] = "all",
    jobs: JobsOption = None,
    device: Annotated[Device, option("Where the model runs.")] = "auto",
    scheduler: SchedulerOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = "summary",
    fail_on_flagged: Annotated[
        bool, option("Exit with 3 if anything is flagged.", None, "--fail-on-flagged")
    ] = False,
) -> None:
    """Judge every scenario of a sweep: predict, then solve."""
    prepare(jobs, out)
    from lumina_app.cli.output import write_rows
    from lumina_app.cli.summary import show_summary
    from lumina_engine.screening import Screening

    study = arguments.open(outage_costs=outage_costs, model=model, confirm=confirm)
    run = with_progress(Screening(study, out, overwrite, jobs, device, scheduler))
    if format == "summary":
        show_summary(run)
    else:
        write_rows(run, format)
    if fail_on_flagged and run.count_flagged():
        raise typer.Exit(FLAGGED)
