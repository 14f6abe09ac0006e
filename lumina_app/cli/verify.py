"""`lumina-app verify`: an independent check with pandapower."""

import json
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.terminal import note, progress
from lumina_engine import __version__
from lumina_engine.errors import InputError
from lumina_engine.verify import OPTIMISED_ROWS, TIME_LIMIT_SECONDS

if TYPE_CHECKING:
    from lumina_engine.results import Run

DISAGREES = 3

Format = StrEnum("Format", "summary json")

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that screen saved.")]
ScenarioOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ID", help="Only this LABEL, OUTAGE or LABEL/OUTAGE. Repeatable."),
]
AllOption = Annotated[bool, typer.Option("--all", help="Every scenario, not only the flagged.")]


def verify(
    run: RunArgument,
    scenario: ScenarioOption = None,
    everything: AllOption = False,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only N rows, from worst to mildest.")
    ] = None,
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
    from lumina_app.cli.verification import show_verification
    from lumina_engine.results import Run
    from lumina_engine.verify import Verification

    opened = Run(run)
    if opened.record.planning and not (scenario or everything):
        _verify_firm_values(opened, sample, jobs, time_limit, _count(optimise), format)
        return
    rows = chosen_rows(opened, scenario, everything)
    if everything:
        rows = opened.scan().select("row").collect()["row"].to_list()
    verification = Verification(opened, rows, jobs, time_limit, _count(optimise), sample)
    checked_rows = []
    try:
        with progress() as bar, closing(iter(verification)) as coming:
            task = bar.add_task("Verifying with pandapower", total=len(verification))
            for checked_row in coming:
                checked_rows.append(checked_row)
                bar.advance(task)
    except KeyboardInterrupt:
        done = f"{len(checked_rows):,} of {len(verification):,}"
        note(f"Interrupted. The outcomes of {done} rows are saved; --sample N takes fewer.")
        raise
    checked_rows.sort(key=lambda checked_row: checked_row.row)
    if format == Format.json:
        typer.echo(json.dumps([checked_row.to_json() for checked_row in checked_rows], indent=1))
    elif checked_rows:
        show_verification(checked_rows, verification)
    else:
        typer.echo("Nothing is flagged, so nothing was verified. Try --scenario ID or --all.")
    if not opened.complete:
        note(f"The run is partial: {len(opened):,} of {opened.record.rows:,} rows are screened.")
    if any(checked_row.outcome == "disagrees" for checked_row in checked_rows):
        if opened.record.version != __version__:
            note("Another version screened this run, and may have found other local optima.")
        raise typer.Exit(DISAGREES)


def _verify_firm_values(
    run: "Run",
    sample: int | None,
    jobs: int | None,
    seconds: float,
    optimise: int | None,
    format: str,
) -> None:
    from lumina_app.cli.capacity_summary import show_checks
    from lumina_engine.planning import CapacityRun, verify_capacity

    capacity = CapacityRun(run.folder)
    with progress() as bar:
        task = bar.add_task("Verifying with pandapower", total=0)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        checked = verify_capacity(capacity, sample, jobs, seconds, optimise, advance)
    show_checks(checked, format)
    if left_out := len(capacity.question) - len(checked):
        note(f"Not checked: {left_out:,} of {len(capacity.question):,} candidates.")
    if "disagrees" in checked["verification"]:
        raise typer.Exit(DISAGREES)


def chosen_rows(run: "Run", labels: list[str] | None, everything: bool) -> list[int] | None:
    if labels and everything:
        raise InputError("--all and --scenario both choose the rows.", "Give only one of them.")
    return [row for label in labels for row in run.find(label)] if labels else None


def _count(text: str) -> int | None:
    if text.lower() != "all" and not text.isdecimal():
        raise InputError(f"--optimise cannot be {text!r}.", "Give a number of rows, or all.")
    return int(text) if text.isdecimal() else None
