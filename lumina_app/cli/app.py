"""The commands, and the exit codes that their errors become."""

import gc
import os
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from lumina_app.cli.capacity import hosting, transfer
from lumina_app.cli.compare import compare
from lumina_app.cli.desktop import desktop
from lumina_app.cli.evaluate import evaluate
from lumina_app.cli.export import export
from lumina_app.cli.finetune import finetune
from lumina_app.cli.inspect import inspect
from lumina_app.cli.models import models
from lumina_app.cli.pretrain import pretrain
from lumina_app.cli.remedies import remedies
from lumina_app.cli.screen import screen
from lumina_app.cli.terminal import note, prepare_streams
from lumina_app.cli.verify import verify
from lumina_engine import __version__
from lumina_engine.errors import InputError

FAULT, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(screen)
app.command()(hosting)
app.command()(transfer)
app.command()(remedies)
app.command()(inspect)
app.command()(verify)
app.command()(export)
app.command()(compare)
app.command()(finetune)
app.command()(evaluate)
app.command()(pretrain)
app.command()(models)
app.command()(desktop)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"lumina-app {__version__}")
        raise typer.Exit


@app.callback()
def _lumina(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find which load scenarios are trouble for a grid: where, why and by how much.

    \b
    lumina-app [CASE | RUN] [--loads FILE]           the interactive application
    lumina-app screen case118 --loads case118_year   screen a sample year
    """


@app.command(
    "open",
    hidden=True,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def _open(
    context: typer.Context,
    target: Annotated[str | None, typer.Argument(metavar="[CASE | RUN]")] = None,
    loads: Annotated[str | None, typer.Option(metavar="FILE", help="A sweep to screen.")] = None,
) -> None:
    """Start the interactive application."""
    if (
        extra := [word for word in (target, *context.args) if word and word[0] == "-"]
        or context.args
    ):
        raise InputError(
            f"The interactive application takes a case or run and --loads, not {extra[0]!r}.",
            "For the other options, use `lumina-app screen CASE`; `lumina-app --help` lists more.",
        )
    from lumina_app.tui import launch

    launch(target, loads)


def run(arguments: list[str]) -> int:
    """Runs one command line and gives its exit code."""
    try:
        app(_with_command(arguments), prog_name="lumina-app")
    except SystemExit as stop:
        return int(stop.code or 0)
    except InputError as error:
        _report(str(error))
        return BAD_INPUT
    except OSError as error:
        _report(str(error), *getattr(error, "__notes__", ()))
        return FAULT
    return 0


def main() -> None:
    # The libraries leave a million long-lived objects, which the collector would scan in vain.
    gc.set_threshold(100_000)
    prepare_streams()
    code = run(sys.argv[1:])
    if code == INTERRUPTED:
        # Compiled code cannot be interrupted, and nothing stored depends on waiting for it.
        sys.stdout.flush()
        os._exit(code)
    gc.freeze()
    sys.exit(code)


def _with_command(arguments: list[str]) -> list[str]:
    """Anything that is not a command, or a slip of one, opens the interactive application."""
    commands = [
        command.name or getattr(command.callback, "__name__", "")
        for command in app.registered_commands
    ]
    first = arguments[0] if arguments else ""
    if first == "help" and not Path(first).exists():
        return [*arguments[1:2], "--help"]
    slip = get_close_matches(first, commands, cutoff=0.75) and not Path(first).exists()
    if first in (*commands, "-h", "--help", "--version") or slip:
        return arguments
    return ["open", *arguments]


def _report(*lines: str) -> None:
    from lumina_engine.network import printable

    for line in "\n".join(("Error: " + lines[0], *lines[1:])).splitlines():
        note(printable(line), style="red")
