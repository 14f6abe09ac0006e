"""`lumina-app finetune`: tune the model to one case."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.screen import Device
from lumina_app.cli.study_options import ColumnMap, Columns
from lumina_app.cli.terminal import note, progress, show, table
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    from lumina_engine.network import Network
    from lumina_engine.scenarios import Sweep
    from lumina_engine.surrogate import FineTuning

Case = Annotated[str, typer.Argument(metavar="CASE", help="A MATPOWER file, or a sample.")]
Loads = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A sweep; by default, each load varied ±20 %."),
]
BareNumbers = Annotated[Columns | None, typer.Option(help="What bare numbers as headers are.")]
RelaxPmin = Annotated[bool, typer.Option("--relax-pmin", help="Let units run down to 0.")]
Where = Annotated[Device, typer.Option(help="Where the model runs.")]


def finetune(
    case: Case,
    loads: Loads = None,
    minutes: Annotated[float, typer.Option(metavar="M", help="The time to spend.")] = 3.0,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="By default it becomes the case's model.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The model to start from.")
    ] = None,
    columns: BareNumbers = None,
    map: ColumnMap = None,
    relax_pmin: RelaxPmin = False,
    device: Where = "auto",
) -> None:
    """Tune the model to a case and its sweep. It is kept only if it is better."""
    from lumina_engine.surrogate import FineTuning

    network, sweep = read_inputs(case, loads, columns, map, relax_pmin)
    follow(FineTuning(network, sweep, minutes, out, device, model))


def read_inputs(
    case: str,
    loads: list[str] | None,
    columns: Columns | None,
    column_map: list[str] | None,
    relax_pmin: bool,
) -> tuple["Network", "Sweep | None"]:
    """The network as `screen` would judge it, so that a tuned model is found again."""
    from lumina_engine.study import Options, open_study

    study = open_study(
        case, loads or None, None, None, columns, Options(relax_pmin=relax_pmin), column_map
    )
    return study.intact, study.sweep if loads else None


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
