"""`lumina-app inspect`: what a case holds."""

from typing import Annotated

import typer

from lumina_app.cli.terminal import stdout, table


def inspect(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A MATPOWER file, or a sample.")],
) -> None:
    """Show what a case holds, and what it lacks."""
    from lumina_engine.grid.labels import printable
    from lumina_engine.grid.reader import read_case
    from lumina_engine.grid.summary import summarise

    network = read_case(case)
    summary, facts, console = summarise(network), table("", ""), stdout()
    for label, text in summary.facts():
        facts.add_row(label, text)
    console.print(printable(network.name), style="bold")
    console.print(facts)
    for note in summary.notes:
        console.print(note, style="yellow")
