"""`lumina-app inspect`: what a case holds."""

from typing import Annotated

import typer

from lumina_app.cli.terminal import show, stdout, table


def inspect(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A MATPOWER file, or a sample.")],
) -> None:
    """Show what a case holds, and what it lacks."""
    from rich.text import Text

    from lumina_engine.io import find_case, read_case
    from lumina_engine.network import printable, summarise_case

    path = find_case(case)
    network = read_case(path)
    summary, facts = summarise_case(network), table("", "")
    for label, text in summary.facts():
        facts.add_row(label, text)
    notes = [Text("\n".join(summary.notes), "yellow")] if summary.notes else []
    show(Text(printable(network.name), "bold"), facts, *notes)
    stdout().print(printable(f"Read from {path.absolute()}"), style="dim", soft_wrap=True)
