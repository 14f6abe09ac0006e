"""What a heading, or a name in a long table, means: by the map, the usual spellings or the case."""

import re
from dataclasses import replace

from lumina_engine.errors import InputError
from lumina_engine.io.sweeps.column_map import MEANINGS, ColumnMap
from lumina_engine.io.sweeps.headings import (
    ELEMENT_OF,
    UNIT,
    Heading,
    own_spelling,
    parse_heading,
    plain,
    split_unit,
    unit_name,
    whole_number,
)
from lumina_engine.io.sweeps.names import USUAL_ROLES, Names
from lumina_engine.io.tables.sheet import Vocabulary
from lumina_engine.wording import quoted

_LONGEST_NAME = 200


class Meanings:
    """For one file. Each method gives every reading that fits: none, one, or several to settle."""

    def __init__(self, names: Names, column_map: ColumnMap, file: str) -> None:
        self.map, self._names, self._file = column_map, names, file
        self._known: dict[str, list[Heading]] = {}

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(
            knows=lambda text: bool(self._unmapped(text) or self.map.exact(text, self._file)),
            numeric=lambda text: any(one.holds_values for one in self.of_heading(text)),
            asked_for=lambda text: bool(self.map.exact(text, self._file)),
        )

    def assume(self, text: str, heading: Heading) -> None:
        """Gives a meaning to a heading that the reader has made up."""
        self._known[text] = [heading]

    def of_heading(self, text: str) -> list[Heading]:
        return self._mapped(text) or self._unmapped(text)

    def of_name(self, text: str, elements: tuple[str, ...]) -> list[Heading]:
        """A cell that says which element, of one of these kinds, its row is about."""
        if mapped := self._mapped(text):
            return mapped
        roles = {element: USUAL_ROLES.get(element, element) for element in elements}
        if len(elements) == 1 and (number := whole_number(text)) is not None:
            return [Heading(roles[elements[0]], number)]
        named = [
            Heading(role, number, named=True)
            for element, role in roles.items()
            for number in self._names.numbers(text, element)
        ]
        spelled = [one for one in self._unmapped(text) if one.role in roles.values()]
        return named or [one for one in spelled if one.number is not None]

    def _unmapped(self, text: str) -> list[Heading]:
        if text not in self._known:
            self._known[text] = self._read(text.strip()) if len(text) <= _LONGEST_NAME else []
        return self._known[text]

    def _read(self, text: str) -> list[Heading]:
        if own := own_spelling(text):
            return [own]
        parsed = parse_heading(text)
        if parsed is None:
            return self._names.headings(text)
        if parsed.number is None or parsed.confirmed:
            return [parsed]
        # A bus may be named 'Bus 2' and yet have another number.
        named = self._names.headings(text)
        agree = any(
            one.number == parsed.number and parsed.role in (one.role, "number") for one in named
        )
        return [parsed] if agree else [parsed, *named]

    def _mapped(self, text: str) -> list[Heading]:
        if not self.map:
            return []
        if (meaning := self.map.exact(text, self._file)) is not None:
            return self._applied(meaning, text)
        if text and all(one.holds_values for one in self._unmapped(text)):
            for meaning in self.map.matching(text, self._file):
                found = self._applied(meaning, text)
                if found[0].number is not None or found[0].role not in ELEMENT_OF:
                    return found
        return []

    def _applied(self, meaning: str, text: str) -> list[Heading]:
        """A meaning that leaves the element or the unit open takes them from the heading."""
        rest, shape = re.subn(r"^shape($|[ _])", "", plain(meaning))
        if shape and not rest:
            found = [one for one in self._unmapped(text) if one.number is not None]
            found = found or [Heading("total")]
        elif not (found := self._unmapped(rest)) or found[0].role == "number":
            raise InputError(
                f"--map gives {quoted(text)} the meaning {quoted(meaning)}, which is neither a "
                "column of a sweep nor a name in the case.",
                f"The meanings are {', '.join(MEANINGS)}.",
            )
        name, unit = split_unit(plain(text))
        if not unit and (bracketed := re.search(rf"[(\[]({UNIT})[)\]]", name)):
            unit = unit_name(bracketed[1])
        if found[0].number is None and (element := ELEMENT_OF.get(found[0].role)):
            numbers = self._names.numbers(name, element) or [
                one.number
                for one in self._unmapped(text)
                if one.number is not None and ELEMENT_OF.get(one.role) == element
            ]
            found = [replace(found[0], number=number) for number in numbers] or found
        if not found[0].holds_values:
            return [replace(found[0], mapped=True)]
        return [
            replace(
                one,
                unit="" if shape else one.unit or unit,
                part=text,
                shape=bool(shape),
                mapped=True,
                confirmed=bool(one.unit),
            )
            for one in found
        ]
