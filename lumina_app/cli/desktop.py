"""`lumina-app desktop`: the interactive application in a window of its own."""

from typing import Annotated

import typer

from lumina_app.cli.terminal import note


def desktop(
    install: Annotated[
        bool, typer.Option("--install", help="Add a launcher to the applications menu, and exit.")
    ] = False,
    browser: Annotated[
        bool, typer.Option(help="Open the window. Without it, only print its private address.")
    ] = True,
) -> None:
    """Open the interactive application in a browser window."""
    if install:
        from lumina_app.desktop.launcher import install_launcher

        note(f"Added the launcher {install_launcher()}")
        return
    from lumina_app.desktop.server import serve

    def announce(address: str) -> None:
        note("Lumina runs until its window is closed. Keep this address to yourself:")
        typer.echo(address)

    serve(announce, browser)
