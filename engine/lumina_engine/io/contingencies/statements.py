"""The lines of PSS/E's `.con`, `.mon` and `.sub` files, which share their words and comments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.io.text import read_text
from lumina_engine.wording import quoted, some

MAX_LINES = 1_000_000
MAX_LINE_LENGTH = 2_000

# A quote closes a name only before a space or the line's end: names may hold apostrophes.
_WORD = re.compile(r"""'(.*?)'(?=[\s,/]|$)|"(.*?)"(?=[\s,/]|$)|((?:/|!).*)|([^\s,]+)""")
_SPACE = "\x1f"  # stands for a space within quotes
_PLACEHOLDERS = {
    "<word>": r"([^ ]+)",
    "<number>": r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)",
    "<branch>": r"(?:(?:FROM|AT) )?(?:BUS )?([^ ]+) TO (?:BUS )?([^ ]+)(?: TO (?:BUS )?([^ ]+))?"
    r"(?: (?:CIRCUITS?|CIRCUT|CKT) ([^ ]+))?",
}


@dataclass(frozen=True)
class Statement:
    path: Path
    line: int
    text: str  # its words, one space apart

    def match(self, pattern: str) -> list[str] | None:
        """The pattern's groups, if it fits the whole statement. One left out is empty."""
        found = _compiled(pattern).fullmatch(self.text)
        return found and [group.replace(_SPACE, " ") for group in found.groups("")]

    def means(self, pattern: str) -> bool:
        return self.match(pattern) is not None

    def error(self, problem: str, remedy: str = "") -> InputError:
        return InputError(problem, remedy, self.path, f"line {self.line}")

    def unsupported(self, supported: str, where: str = "before it") -> InputError:
        problem = f"{quoted(self.text.replace(_SPACE, ' '))} is not a statement that is supported."
        return self.error(problem, f"Correct it, or put COM {where}. {supported}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this line to an error that has no place yet."""
        try:
            yield
        except InputError as error:
            raise (error if error.file else self.error(error.problem, error.remedy)) from None


class Faults:
    """A file made for another case has many, so the first is told with the lines of the rest."""

    def __init__(self) -> None:
        self._first: InputError | None = None
        self._later_lines: list[int] = []

    @contextmanager
    def noted(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self._first:
                self._later_lines.append(statement.line)
            self._first = self._first or error

    def raise_if_any(self) -> None:
        if first := self._first:
            more = self._later_lines
            also = f" Faults follow in line{'s' * (len(more) > 1)} {some(more, 20)}." * bool(more)
            raise InputError(first.problem, f"{first.remedy}{also}", first.file, first.place)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    for placeholder, expansion in _PLACEHOLDERS.items():
        pattern = pattern.replace(placeholder, expansion)
    return re.compile(pattern, re.IGNORECASE)


def read_statements(path: Path) -> Iterator[Statement]:
    lines = read_text(path).split("\n")
    if len(lines) > MAX_LINES:
        raise InputError(f"The file has over {MAX_LINES:,} lines.", "Split it.", path)
    for number, line in enumerate(lines, 1):
        if re.match(r"\s*(COM\b|[#/!]|$)", line, re.IGNORECASE):
            continue
        if len(line) > MAX_LINE_LENGTH:
            problem = f"This line has over {MAX_LINE_LENGTH:,} characters."
            raise InputError(problem, "Put one statement on each.", path, f"line {number}")
        words = (single or double or bare for single, double, _, bare in _WORD.findall(line))
        if text := " ".join(_SPACE.join(word.split()) for word in words if word.strip()):
            yield Statement(path, number, text)


def block(opening: Statement, statements: Iterator[Statement]) -> Iterator[Statement]:
    """The statements up to the END that closes this one."""
    for statement in statements:
        if statement.means("END"):
            return
        yield statement
    raise opening.error("This is never closed.", "Add END after its last line.")
