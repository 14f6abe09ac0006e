"""`lumina-app compare`: what changed between two runs."""

from pathlib import Path
from typing import Annotated

import typer

from lumina_app.cli.terminal import note


def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The run before the change.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The run after it.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every row that changed.")] = False,
    to: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Also write a .html report or .xlsx workbook."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")] = False,
) -> None:
    """Compare two runs: what is newly flagged, and what is cured."""
    from lumina_app.cli.comparison import show_comparison
    from lumina_engine.results import Run, csv_text
    from lumina_engine.results import compare as compare_runs

    first, second = Run(before), Run(after)
    comparison = compare_runs(first, second)
    if to:
        from lumina_engine.export import export_comparison
        from lumina_engine.network import printable

        note(printable(export_comparison(first, second, to, overwrite, comparison).message))
    if csv:
        typer.echo(csv_text(comparison.changed), nl=False)
    else:
        show_comparison(first, second, comparison)
