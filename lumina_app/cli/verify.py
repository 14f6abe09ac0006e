"""`lumina-app verify`: a second opinion from pandapower."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.terminal import note, progress, stdout, table
from lumina_engine import __version__
from lumina_engine.errors import InputError
from lumina_engine.verify.opinion import OPTIMISED_ROWS, TIME_LIMIT_SECONDS, Opinion, tally

if TYPE_CHECKING:
    from lumina_engine.screening.run import Run

DISAGREES = 3
_SHOWN = 10
_STYLE = {"confirmed": "green", "disagrees": "bold red", "inconclusive": "yellow"}

Format = StrEnum("Format", "summary json")

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that screen saved.")]
ScenarioOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ID", help="Only this label, or LABEL/OUTAGE. May be repeated."),
]
AllOption = Annotated[bool, typer.Option("--all", help="Every scenario, not only the flagged.")]


def verify(
    run: RunArgument,
    scenario: ScenarioOption = None,
    everything: AllOption = False,
    optimise: Annotated[
        str, typer.Option(metavar="N|all", help="How many rows pandapower also optimises.")
    ] = str(OPTIMISED_ROWS),
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each row.")
    ] = TIME_LIMIT_SECONDS,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Cores to use; by default all.")
    ] = None,
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="What goes to stdout.")
    ] = Format.summary,
) -> None:
    """Check the flagged scenarios with pandapower."""
    from lumina_engine.screening.run import Run
    from lumina_engine.verify.verification import Verification

    opened = Run(run)
    rows = chosen_rows(opened, scenario)
    if rows is None and everything:
        rows = opened.scan().select("row").collect()["row"].to_list()
    verification = Verification(opened, rows, jobs, time_limit, _count(optimise))
    opinions = []
    with progress() as bar:
        task = bar.add_task("Verifying with pandapower", total=len(verification))
        for opinion in verification:
            opinions.append(opinion)
            bar.advance(task)
    opinions.sort(key=lambda opinion: opinion.row)
    if format == Format.json:
        typer.echo(json.dumps([opinion.to_json() for opinion in opinions], indent=1))
    elif opinions:
        _show(opinions, verification.optimised)
    else:
        typer.echo("Nothing is flagged, so nothing was verified. Try --scenario ID or --all.")
    if not opened.complete:
        note(f"The run is partial: {len(opened):,} of {opened.record.rows:,} rows are screened.")
    if any(opinion.outcome == "disagrees" for opinion in opinions):
        if opened.record.version != __version__:
            note("Another version screened this run, and may have found other local optima.")
        raise typer.Exit(DISAGREES)


def chosen_rows(run: "Run", labels: list[str] | None) -> list[int] | None:
    return [row for label in labels for row in run.find(label)] if labels else None


def _count(text: str) -> int | None:
    if text.lower() != "all" and not text.isdecimal():
        raise InputError(f"--optimise cannot be {text!r}.", "Give a number of rows, or all.")
    return int(text) if text.isdecimal() else None


def _show(opinions: list[Opinion], optimised: set[int]) -> None:
    from lumina_engine.grid.labels import counted

    console = stdout()
    # Trouble comes first, and then the rows that have the most to compare.
    order = ("disagrees", "inconclusive", "confirmed")
    ranked = sorted(opinions, key=lambda o: (order.index(o.outcome), o.row not in optimised))
    doubted = [opinion for opinion in ranked if opinion.outcome != "confirmed"]
    shown = ranked if len(ranked) <= 3 else doubted[:_SHOWN] or ranked[:1]
    for opinion in shown:
        _show_one(opinion)
    outcomes = tally(opinion.outcome for opinion in opinions)
    console.print(f"{counted(len(opinions), 'row')} verified: {outcomes}.", style="bold")
    if len(optimised) < len(opinions):
        console.print(
            f"All had power flows, and {len(optimised) or 'none'} had pandapower's optimiser "
            "(--optimise all gives it every row).",
            soft_wrap=True,
        )
    if len(shown) < len(opinions):
        console.print("Outcomes are saved in the run. --scenario ID shows any row.", soft_wrap=True)


def _show_one(opinion: Opinion) -> None:
    from rich.padding import Padding

    from lumina_engine.grid.labels import printable

    console = stdout()
    label = printable("/".join(filter(None, (opinion.scenario, opinion.outage))))
    console.print(f"{label}  {opinion.verdict} ({opinion.evidence})  ", style="bold", end="")
    console.print(opinion.outcome, style=_STYLE[opinion.outcome])
    console.print(Padding(printable(opinion.detail), (0, 0, 0, 2), expand=False))
    if opinion.values:
        first = 0 if any(value.predicted is not None for value in opinion.values) else 1
        values = table("", *(">predicted", ">solved", ">pandapower")[first:])
        for name, *cells in (value.cells() for value in opinion.values):
            values.add_row(name, *cells[first:])
        console.print(Padding(values, (0, 0, 0, 2), expand=False))
    console.print()
