"""Data goes to stdout; progress and notes go to stderr. Text is never read as markup."""

import errno
import io
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.progress import Progress
    from rich.table import Table

WIDEST = 110
_READER_GONE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Pipe(io.FileIO):
    """A reader that has seen enough, such as `head`, is no fault: the command ends as it would."""

    _failed = False  # any other fault is raised once, and not again when Python flushes at exit

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except OSError as error:
            if error.errno in _READER_GONE:
                return len(data)
            self._failed = True
            raise


def prepare_streams() -> None:
    """UTF-8 everywhere, and no failure when a pipe closes."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if not isinstance(stream, io.TextIOWrapper):
            continue
        stream.reconfigure(encoding="utf-8")
        if not stream.isatty():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(pipe, "utf-8", "replace", line_buffering=True))


def stdout() -> "Console":
    return _console(stderr=False)


def stderr() -> "Console":
    return _console(stderr=True)


def show(*sections: "RenderableType") -> None:
    """Prints to stdout, a blank line apart, and no wider than is easy to read."""
    from rich.segment import Segments

    console = stdout()
    options = console.options.update_width(min(console.width, WIDEST))
    for number, section in enumerate(sections):
        console.line(min(number, 1))
        for line in console.render_lines(section, options, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            line[-1:] = [last._replace(text=last.text.rstrip()) for last in line[-1:]]
            console.print(Segments(line))
            console.line()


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
