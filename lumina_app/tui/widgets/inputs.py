"""Small inputs for forms, and the numbers typed into them."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from textual.content import Content
from textual.widgets import Input, Select

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded

_MOST_DIGITS = 16


class Number(Input):
    """`what` names it in messages."""

    def __init__(self, what: str, value: str = "", id: str | None = None, blank: str = "") -> None:
        super().__init__(value, blank, id=id, compact=True)
        self.what = what

    def real(self) -> float:
        text = self.value.strip()
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        self.focus()
        if "," in text:  # a thousand, or one?
            raise InputError(f"{self.what} has a comma.", "Write it as 1250 or 1.25.")
        raise InputError(f"{self.what} must be a number" + (f", not {text!r}." if text else "."))

    def within(self, lowest: float, highest: float, unit: str) -> float:
        if not lowest <= (value := self.real()) <= highest:
            self.focus()
            raise InputError(f"{self.what} must be from {lowest:g} to {highest:,g} {unit}.")
        return value

    def whole(self) -> int:
        if not (value := self.real()).is_integer():
            self.focus()
            raise InputError(f"{self.what} must be a whole number.")
        return int(value)

    def wholes(self) -> tuple[int, ...]:
        """Any number of them, with commas or spaces between."""
        words = self.value.replace(",", " ").split()
        if not all(word.isdecimal() and len(word) < _MOST_DIGITS for word in words):
            self.focus()
            raise InputError(f"{self.what} must be whole numbers.", "Write them as 1, 2, 5.")
        return tuple(sorted(set(map(int, words))))


def unquoted(path: str) -> str:
    """A path copied from a file manager, or dropped on a terminal, often comes in quotes."""
    path = path.strip()
    return path[1:-1] if len(path) > 1 and path[0] == path[-1] and path[0] in "'\"" else path


def is_folder(path: str | Path) -> bool:
    """Unlike `Path.is_dir`, it does not raise for a name that is too long."""
    return bool(path) and os.path.isdir(expanded(path))  # noqa: PTH112


def choice(id: str, labels: Mapping[str, str], value: str | None = None) -> Select[str]:
    options = [(Content(label), name) for name, label in labels.items()]
    chosen = options[0][1] if value is None else value
    return Select(options, value=chosen, allow_blank=False, compact=True, id=id)
