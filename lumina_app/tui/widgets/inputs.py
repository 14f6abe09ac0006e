"""Small inputs for forms, and the numbers typed into them."""

import math
from collections.abc import Mapping

from textual.content import Content
from textual.widgets import Input, Select

from lumina_engine.errors import InputError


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

    def whole(self) -> int:
        if not (value := self.real()).is_integer():
            self.focus()
            raise InputError(f"{self.what} must be a whole number.")
        return int(value)


def choice(id: str, labels: Mapping[str, str], value: str | None = None) -> Select[str]:
    options = [(Content(label), name) for name, label in labels.items()]
    chosen = options[0][1] if value is None else value
    return Select(options, value=chosen, allow_blank=False, compact=True, id=id)
