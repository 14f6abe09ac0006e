"""Data goes to stdout; progress and notes go to stderr. Text is never read as markup."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table


def stdout() -> "Console":
    return _console(stderr=False)


def stderr() -> "Console":
    return _console(stderr=True)


def note(text: str, style: str = "") -> None:
    stderr().print(text, style=style, soft_wrap=True)


def progress() -> "Progress":
    """A bar with time left. It clears itself, and shows only on a terminal."""
    from rich import progress as bar

    console = stderr()
    return bar.Progress(
        bar.SpinnerColumn(),
        bar.TextColumn("{task.description}", markup=False),
        bar.BarColumn(bar_width=None),
        bar.TextColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        bar.TimeRemainingColumn(compact=True),
        console=console,
        transient=True,
        refresh_per_second=5,
        disable=not console.is_terminal,
    )


def table(*headers: str) -> "Table":
    """A plain table. A header that starts with ">" makes a right-aligned column of numbers."""
    from rich.table import Table

    result = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    for header in headers:
        if header.startswith(">"):
            result.add_column(header[1:], justify="right", no_wrap=True)
        else:
            result.add_column(header, overflow="fold")
    return result


def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)
