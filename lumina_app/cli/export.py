"""`lumina-app export`: hand a run on."""

from pathlib import Path
from typing import Annotated

import typer

from lumina_app.cli.terminal import note, progress
from lumina_app.cli.verify import AllOption, RunArgument, ScenarioOption, chosen_rows
from lumina_engine.export import Table


def export(
    run: RunArgument,
    to: Annotated[
        Path,
        typer.Option(metavar="PATH", help=".html, .xlsx, .csv, .parquet, .json, or a folder of .m"),
    ],
    everything: AllOption = False,
    scenario: ScenarioOption = None,
    loads: Annotated[
        bool, typer.Option("--loads", help="Their loads, as a sweep that screen reads.")
    ] = False,
    table: Annotated[
        Table | None,
        typer.Option(
            case_sensitive=False, help="Values by scenario and element, for every scenario."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")] = False,
) -> None:
    """Write the flagged scenarios as a report, a table or MATPOWER cases."""
    from lumina_engine.export import export_run
    from lumina_engine.network import printable
    from lumina_engine.results import Run

    opened = Run(run)
    rows = chosen_rows(opened, scenario, everything)
    with progress() as bar:
        task = bar.add_task("Exporting", total=0, visible=False)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, visible=True)

        exported = export_run(opened, to, rows, everything, loads, overwrite, advance, table=table)
    for text in exported.notes:
        note(text, style="dim")
    note(printable(exported.message))
