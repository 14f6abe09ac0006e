"""`lumina-app screen`: judge every scenario of a sweep."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lumina_app.cli.study_options import StudyArguments, option, takes_study
from lumina_app.cli.terminal import note, progress
from lumina_engine.errors import InputError
from lumina_engine.export import FOLDER, FORMATS
from lumina_engine.study import Confirm

if TYPE_CHECKING:
    from lumina_engine.results import Run
    from lumina_engine.screening import Screening, Update

FLAGGED = 3

Device = Literal["auto", "cpu", "cuda", "mps"]
Format = Literal["summary", "csv", "json"]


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
    jobs: Annotated[int | None, option("Cores to use; by default all.", "N", min=1)] = None,
    device: Annotated[Device, option("Where the model runs.")] = "auto",
    scheduler: Annotated[str | None, option("Solve on a Dask cluster.", "ADDRESS")] = None,
    out: Annotated[Path | None, option("The folder to keep the run in.", "RUN")] = None,
    overwrite: Annotated[bool, option("Replace the run there.", None, "--overwrite")] = False,
    format: Annotated[Format, option("What goes to stdout.")] = "summary",
    fail_on_flagged: Annotated[
        bool, option("Exit with 3 if anything is flagged.", None, "--fail-on-flagged")
    ] = False,
) -> None:
    """Judge every scenario of a sweep: predict, then solve."""
    _keep_libraries_within(jobs)
    from lumina_app.cli.output import write_rows
    from lumina_app.cli.summary import show_summary
    from lumina_engine.screening import Screening

    if out and out.suffix.lower() in FORMATS.keys() - {FOLDER} and not out.exists():
        remedy = f"Name a folder, and then use `lumina-app export RUN --to {out.name}`."
        raise InputError("--out is the folder that keeps the run, not a file.", remedy, out)
    study = arguments.open(outage_costs=outage_costs, model=model, confirm=confirm)
    screening = Screening(study, out, overwrite, jobs, device, scheduler)
    try:
        run = _screen_with_progress(screening)
    except KeyboardInterrupt:
        note(f"Interrupted. The same command carries on with {screening.folder}")
        raise
    if format == "summary":
        show_summary(run)
    else:
        write_rows(run, format)
    if fail_on_flagged and run.count_flagged():
        raise typer.Exit(FLAGGED)


def _keep_libraries_within(jobs: int | None) -> None:
    """Batches already run side by side; the libraries read these when they are first imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if jobs:
        os.environ.setdefault("POLARS_MAX_THREADS", str(min(jobs, os.cpu_count() or 1)))


def _screen_with_progress(screening: "Screening") -> "Run":
    with progress() as bar:
        task = bar.add_task("", total=0, visible=False)

        def follow(update: "Update") -> None:
            for text in update.notes:
                bar.console.print(text, soft_wrap=True)
            flagged = update.done - update.counts["ok"]
            stage = f"{update.stage} ({flagged:,} flagged)" if flagged else update.stage
            bar.update(
                task, description=stage, completed=update.done, total=update.total, visible=True
            )

        return screening.run(follow)
