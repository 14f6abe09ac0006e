"""Splits MATLAB source into statements, without their comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.matlab.values import MAX_NESTING, SAVE_PLAIN
from lumina_engine.network.labels import printable

CONTINUED = "\v"  # stands for `...` and its line break: a space that still counts as a line
STRING = r"""'[^'\n]*(?:''[^'\n]*)*'|"[^"\n]*(?:""[^"\n]*)*\""""
ENDS_VALUE = r"""[\w)\]}.'"]"""  # a quote straight after one of these transposes

_CLOSER = {"(": ")", "[": "]", "{": "}"}
_IN_BRACKETS = re.compile(r"""[%#'"()\[\]{}]""")
_OUTSIDE = re.compile(r"""[%#'"()\[\]{};,\n]""")
_STRING, _ENDS_VALUE = re.compile(STRING), re.compile(ENDS_VALUE)
_BLOCK_MARK = re.compile(r"^[ \t]*[%#]([{}])[ \t]*$", re.MULTILINE)
_AS_TYPED = str.maketrans("\u00a0\u202f\ufeff\u2212", "   -")  # from pasting a document's table


class Statement(NamedTuple):
    line: int
    text: str


def statements(source: str) -> Iterator[Statement]:
    return _Scanner(source.replace("\v", " ").replace("\f", " ").rstrip("\x1a") + "\n").scan()


class _Scanner:
    def __init__(self, source: str) -> None:
        self.source = source
        self.at = 0
        self.line = 1  # where the statement in `parts` starts
        self.parts: list[str] = []
        self.opened: list[int] = []

    def scan(self) -> Iterator[Statement]:
        source = self.source
        while found := (_IN_BRACKETS if self.opened else _OUTSIDE).search(source, self.at):
            if not self._take_code(found.start()):
                continue
            mark = found[0]
            if mark in "%#":
                self._skip_comment()
            elif mark in "'\"":
                self._take_quote()
            elif mark in ";,\n":
                yield from self._finish(mark)
            else:
                self._take_bracket(mark)
        if self.opened:
            raise self._error(
                f"This {source[self.opened[-1]]} is never closed.",
                "Close it, or check that the file was not cut short.",
                self.opened[-1],
            )
        yield from self._finish("")

    def _take_code(self, end: int) -> bool:
        """Keeps what lies before `end`. False if a continued line swallowed the mark there."""
        while (dots := self.source.find("...", self.at, end)) >= 0:
            self._keep(dots)
            self.parts.append(CONTINUED)
            self.at = self.source.index("\n", dots) + 1
        if self.at > end:
            return False
        self._keep(end)
        return True

    def _keep(self, end: int) -> None:
        code = self.source[self.at : end]
        self.parts.append(code if code.isascii() else code.translate(_AS_TYPED))
        self.at = end

    def _skip_comment(self) -> None:
        start, line_start = self.at, self.source.rfind("\n", 0, self.at) + 1
        self.at = self.source.index("\n", start)
        block = _BLOCK_MARK.match(self.source, line_start)
        if block and block[1] == "{":
            self.at = self._block_end(line_start)
        breaks = self.source.count("\n", start, self.at)
        if not self.source[line_start:start].strip() and self._is_continued():
            breaks, self.at = breaks + 1, self.at + 1  # a comment line does not end the row
        self.parts.append(CONTINUED * breaks)

    def _is_continued(self) -> bool:
        last = next((part for part in reversed(self.parts[-3:]) if part.strip(" \t")), "")
        return last.endswith(CONTINUED)

    def _block_end(self, start: int) -> int:
        depth = 0
        for mark in _BLOCK_MARK.finditer(self.source, start):
            depth += 1 if mark[1] == "{" else -1
            if not depth:
                return mark.end()
        raise self._error("This block comment is never closed.", "End it with a %} line.", start)

    def _take_quote(self) -> None:
        if self.source[self.at] == "'" and self.at and _ENDS_VALUE.match(self.source, self.at - 1):
            self._keep(self.at + 1)
        elif string := _STRING.match(self.source, self.at):
            self.parts.append(string[0])
            self.at = string.end()
        else:
            raise self._error(
                "This text has no closing quote.",
                "Close it; a quote within text is typed twice.",
                self.at,
            )

    def _take_bracket(self, mark: str) -> None:
        if mark in _CLOSER:
            self.opened.append(self.at)
            if len(self.opened) > MAX_NESTING:
                raise self._error(f"Brackets nest over {MAX_NESTING} deep.", SAVE_PLAIN, self.at)
        elif not self.opened or _CLOSER[self.source[self.opened.pop()]] != mark:
            raise self._error(f"This {mark} closes nothing.", "Check the brackets.", self.at)
        self._keep(self.at + 1)

    def _finish(self, mark: str) -> Iterator[Statement]:
        text = "".join(self.parts)
        if code := text.strip():
            yield Statement(self.line + line_breaks(text[: text.index(code[0])]), code)
        self.line += line_breaks(text) + (mark == "\n")
        self.parts = []
        self.at += 1

    def _error(self, problem: str, remedy: str, at: int) -> InputError:
        line = self.source.count("\n", 0, at) + 1
        return InputError(problem, remedy, place=f"line {line}")


def line_breaks(text: str) -> int:
    return text.count("\n") + text.count(CONTINUED)


def unquoted(string: str) -> str:
    return string[1:-1].replace(string[0] * 2, string[0])


def excerpt(text: str) -> str:
    """Enough of some code to recognise it in a message."""
    words = printable(" ".join(text[:200].split()))
    return f"`{words}`" if len(words) <= 60 else f"`{words[:59]}…`"
