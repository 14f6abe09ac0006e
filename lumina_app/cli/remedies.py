"""`lumina-app remedies`: what to build so that no scenario is infeasible."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lumina_app.cli.running import Format, FormatOption, JobsOption, prepare
from lumina_app.cli.study_options import option
from lumina_app.cli.terminal import note, progress, show, stdout, table
from lumina_app.cli.verify import RunArgument
from lumina_engine.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from lumina_engine.planning import Remedies
    from lumina_engine.results import Run


def remedies(
    run: RunArgument,
    scenario: Annotated[
        str | None, option("Instead, the alternatives for one LABEL or LABEL/OUTAGE.", "ID")
    ] = None,
    to: Annotated[Path | None, option("The upgraded case; by default in RUN.", "FILE.m")] = None,
    out: Annotated[Path | None, option("The folder for the upgraded case's run.", "RUN")] = None,
    overwrite: Annotated[bool, option("Replace what is there.", None, "--overwrite")] = False,
    jobs: JobsOption = None,
    format: FormatOption = "summary",
) -> None:
    """Size a short list of additions that cures a run's infeasible scenarios."""
    prepare(jobs, out)
    from lumina_engine.planning import find_remedies
    from lumina_engine.results import Run

    opened = Run(run)
    if scenario is not None:
        if to or out:
            raise InputError("--scenario writes no case or run.", "Leave out --to and --out.")
        _show_alternatives(opened, opened.find(scenario)[0], format)
        return
    with progress() as bar:
        task = bar.add_task("", total=0, visible=False)

        def follow(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total, visible=True)

        found = find_remedies(opened, to, out, overwrite, jobs, follow)
    if format == "summary":
        _show_remedies(found)
    else:
        _write(found.table, format)
        for text in (found.headline, *found.notes, *_places(found)):
            note(text)


def _show_remedies(found: "Remedies") -> None:
    from rich.console import Group
    from rich.text import Text

    from lumina_engine.planning import in_words

    record = found.before.record
    noun = "rows" if record.contingencies else "scenarios"
    energy = [">MWh"] if record.hours_per_row else []
    listing = table("Addition", f">{noun} cured", ">worst MW", *energy, ">then left")
    for line in found.table.to_dicts():
        shed = [line["max_shed_mw"], *(line["shed_mwh"] for _ in energy)]
        cured, left = (f"{line[name]:,}" for name in ("rows_cured", "rows_left"))
        listing.add_row(in_words(line), cured, *(f"{mw:,.1f}" for mw in shed), left)
    meaning = (
        "Cured is what is infeasible, and the load shed, if only that addition is left out. "
        "Left is what is still infeasible once it and those above it are built."
    )
    body = [listing] if len(found.table) else []
    notes = [*(meaning for _ in body), *found.notes]
    closing = [Text("\n".join(notes))] if notes else []
    show(Group(Text(record.title, "bold"), found.headline), *body, *closing)
    for text in _places(found):
        stdout().print(text, style="dim", soft_wrap=True)


def _places(found: "Remedies") -> list[str]:
    from lumina_engine.network import printable

    if found.after is None:
        return []
    return [
        printable(f"The upgraded case is {found.case}"),
        printable(f"Its run is {found.after.folder}"),
    ]


def _show_alternatives(run: "Run", row: int, format: Format) -> None:
    from rich.console import Group
    from rich.text import Text

    from lumina_app.cli.summary import row_name
    from lumina_engine.planning import alternatives, alternatives_table

    solved = run.solve_one(row)
    found, line = alternatives(solved), solved.tables.scenarios.row(0, named=True)
    if format != "summary":
        _write(alternatives_table(found), format)
        return
    heading = Group(Text(f"{row_name(line)}: {line['verdict']}", "bold"), solved.reason)
    listing = table("Any one of these cures it", ">least", "where")
    for one in found:
        listing.add_row(one.title, one.total, one.text)
    show(heading, listing if found else "It is not infeasible, so nothing has to be built.")


def _write(lines: "pl.DataFrame", format: Format) -> None:
    from lumina_engine.results import csv_text

    text = csv_text(lines) if format == "csv" else json.dumps(lines.to_dicts(), indent=1) + "\n"
    typer.echo(text, nl=False)
