"""`lumina-app finetune`: tune the model to one case."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.screen import Device
from lumina_app.cli.study_options import StudyArguments, takes_study
from lumina_app.cli.terminal import note, progress, show, table
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from lumina_engine.scenarios import Sweep
    from lumina_engine.study import Study
    from lumina_engine.surrogate import FineTuning

Where = Annotated[Device, typer.Option(help="Where the model runs.")]


@takes_study
def finetune(
    arguments: StudyArguments,
    minutes: Annotated[float, typer.Option(metavar="M", help="The time to spend.")] = 3.0,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="By default it becomes the case's model.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The model to start from.")
    ] = None,
    device: Where = "auto",
) -> None:
    """Tune the model to a case and its sweep, or to their outages. It is kept only if better."""
    from lumina_engine.screening import fine_tuning

    study = arguments.open()
    follow(fine_tuning(study, given_sweep(arguments, study), minutes, out, device, model))


def given_sweep(arguments: StudyArguments, study: "Study") -> "Sweep | None":
    """None stands for the case's loads, each varied ±20 %."""
    return study.sweep if arguments.loads or arguments.scale or arguments.random else None


def follow(tuning: "FineTuning") -> None:
    from rich.text import Text

    from lumina_engine.network import printable
    from lumina_engine.surrogate import Failed, Finished, Progress

    with progress() as bar:
        task, error = bar.add_task("Starting", total=100), ""
        for event in tuning:
            if isinstance(event, Progress):
                error = error if event.loss is None else f" (error {event.loss:.1e})"
                bar.update(task, description=event.stage + error, completed=100 * event.fraction)
    if isinstance(event, Failed):
        if event.bad_input:
            raise InputError(event.message)
        note(f"Error: {printable(event.message)}", style="red")
        raise typer.Exit(1)
    if isinstance(event, Finished):
        changes = table("", ">before", ">after")
        for row in event.comparison:
            changes.add_row(*row)
        saved = f"\nSaved to {printable(str(event.path))}" if event.kept else ""
        show(changes, Text(event.message + saved))
