"""The meaning assigned to each column of a file, and refusals that a --map can cure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from lumina_engine.errors import InputError
from lumina_engine.io.sweeps.dates import parse_stamps
from lumina_engine.io.sweeps.headings import ELEMENT_OF, KEY_ROLES, LOAD_ROLES, Heading, plain
from lumina_engine.io.sweeps.meanings import Meanings
from lumina_engine.io.tables.sheet import Sheet
from lumina_engine.network.labels import printable
from lumina_engine.network.model import Network
from lumina_engine.wording import quoted, some

PREVIEW_ROWS = 5
_SAMPLE_ROWS = 200
_COLUMNS_HELP = (
    "A sweep has a label or a time, then columns such as total, shape, area_<n>, pd_<bus>, "
    "pmax_<gen> and pg_<gen>, or the case's own names."
)


class ColumnError(InputError):
    """A refusal that shows the file, so that the user can say what each column is."""

    headings: list[str]  # in a long table, also the names in its rows
    rows: list[list[str]]  # the first few
    meanings: list[str]  # for each heading: as understood, or else a guess


@dataclass(frozen=True, eq=False)
class Assignment:
    sheet: Sheet
    network: Network
    meanings: Meanings
    headings: dict[int, Heading]  # by position; a column that is left out has none

    def places(self, *roles: str) -> list[int]:
        return [place for place, heading in self.headings.items() if heading.role in roles]

    def with_note(self, note: str) -> "Assignment":
        return replace(self, sheet=replace(self.sheet, notes=(*self.sheet.notes, note)))

    def error(
        self,
        problem: str,
        remedy: str,
        row: int | None = None,
        column: int | None = None,
        suggested: Mapping[str, str] | None = None,
        names: Sequence[str] = (),
    ) -> ColumnError:
        """The remedy ends with the `suggested` entries for the map, which may also give `names`."""
        sheet, suggested = self.sheet, suggested or {}
        if suggested:
            remedy += f" Edit this and add it: {self.meanings.map.as_options(suggested)}"
        error = ColumnError(*sheet.error(problem, remedy, row, column).args)
        understood = {
            text: self.headings[place].spelled if place in self.headings else "ignore"
            for place, text in enumerate(sheet.headings)
        }
        names = [name for name in dict.fromkeys((*names, *suggested)) if name not in understood]
        # A name with no meaning of its own goes with the column of values.
        meanings = dict.fromkeys(names, "total") | understood | dict(suggested)
        error.headings = [printable(text) for text in (*sheet.headings, *names)]
        error.meanings = [meanings[text] for text in (*sheet.headings, *names)]
        first = zip(*(cells.head(PREVIEW_ROWS).to_list() for cells in sheet.columns), strict=True)
        error.rows = [
            ["" if cell is None else printable(str(cell)) for cell in row] + [""] * len(names)
            for row in first
        ]
        return error

    def as_shapes(self) -> dict[str, str]:
        """Entries for the map that would scale each load column to the case."""
        return {
            self.sheet.headings[place]: replace(heading, shape=True).spelled
            for place, heading in self.headings.items()
            if heading.role in LOAD_ROLES and heading.holds_values
        }

    def total_or_shape(self, place: int, parts: int = 1) -> str:
        """A guess at a column of load, of which `parts` rows add up to the grid's."""
        usual = self._usual(place) * parts
        return "total" if 0.3 < usual / (self.network.buses.pd.sum() or 1) < 1.5 else "shape"

    def guesses(self, places: Sequence[int]) -> dict[str, str]:
        """A likely meaning for each of these unknown columns."""
        sheet, known = self.sheet, self.headings.values()
        guessed = dict.fromkeys(places, "ignore")
        cells = {place: self._sample(place) for place in places[:_SAMPLE_ROWS]}
        numeric = [place for place in cells if np.isfinite(self.numbers(place)).any()]
        keys = self.places(*KEY_ROLES)
        texts = [place for place in cells if place not in numeric and len(cells[place])]
        # Beside a known column of dates, only the time of day can be lacking.
        stamps = {place: parse_stamps(cells[place]) for place in texts}
        times = [place for place, one in stamps.items() if one and not (keys and one.dated)][:2]
        guessed |= dict.fromkeys(times, "time")
        keys += times
        varied = [place for place in texts if place not in keys and cells[place].n_unique() > 1]
        if varied and not any(one.names_elements or one.role == "name" for one in known):
            rows = pl.DataFrame({str(key): sheet.columns[key].head(_SAMPLE_ROWS) for key in keys})
            if not keys or 2 * rows.n_unique() <= len(rows):
                guessed[varied[0]] = "name" if keys else "label"
        if numeric and not any(one.holds_values for one in known):
            sizes = {place: self._usual(place) for place in numeric}
            large = [place for place in numeric if sizes[place] >= max(sizes.values()) / 3]
            load = max(large, key=lambda p: (_likeness_to_load(sheet.headings[p]), sizes[p]))
            guessed[load] = self.total_or_shape(load)
        guessed |= self._abbreviations(numeric)
        chosen = {place: guess for place, guess in guessed.items() if guess != "ignore"}
        shown = guessed if len(guessed) <= 8 else chosen or dict.fromkeys(places[:3], "ignore")
        return {sheet.headings[place]: guess for place, guess in shown.items()}

    def _abbreviations(self, places: list[int]) -> dict[int, str]:
        """Where some columns have areas' or zones' names, the rest may be short for the others."""
        guessed = {}
        for role, names in (("area", self.network.area_names), ("zone", self.network.zone_names)):
            taken = {one.number for one in self.headings.values() if one.named and one.role == role}
            free = {plain(name): name for n, name in names.items() if taken and n not in taken}
            for place in places:
                for close in get_close_matches(plain(self.sheet.headings[place]), free, 1, 0.5):
                    guessed[place] = f"{role}_{free.pop(close)}"
        return guessed

    def _sample(self, place: int) -> pl.Series:
        cells = self.sheet.columns[place].head(_SAMPLE_ROWS)
        return cells.cast(pl.String).str.strip_chars().drop_nulls()

    def _usual(self, place: int) -> float:
        sizes = np.abs(self.numbers(place))
        return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0.0

    def numbers(self, place: int) -> np.ndarray:
        cells = self._sample(place).str.replace(",", ".")
        return cells.cast(pl.Float64, strict=False).to_numpy()


def assign(sheet: Sheet, network: Network, meanings: Meanings) -> Assignment:
    """Refuses columns that mean nothing, unless there is a map, and any that mean two things."""
    readings = [meanings.of_heading(text) for text in sheet.headings]
    if not sheet.headings[0] and not readings[0]:
        readings[0] = [Heading("index")]  # as pandas writes one
    readings = _without_strays(settled(readings))
    headings = {place: found[0] for place, found in enumerate(readings) if found}
    assignment = Assignment(sheet, network, meanings, headings)
    for place, found in enumerate(readings):
        if not found and not sheet.headings[place]:
            sheet.refuse(
                sheet.text(place).is_not_null().to_numpy(),
                place,
                "{cell} has no heading above it.",
                "Name the column, or look for a stray separator or decimal comma in this row.",
            )
        refuse_ambiguous(assignment, sheet.headings[place], found)
    unknown = [place for place, found in enumerate(readings) if not found]
    _refuse_transposed(assignment, unknown)
    if unknown and not meanings.map:
        names = some([quoted(sheet.headings[place]) for place in unknown])
        problem = f"{names} {'are not columns' if unknown[1:] else 'is not a column'} of a sweep."
        raise assignment.error(
            problem, _COLUMNS_HELP, None, unknown[0], assignment.guesses(unknown)
        )
    if not any(heading.holds_values for heading in headings.values()):
        guesses = assignment.guesses(unknown)
        raise assignment.error("No column gives a load.", _COLUMNS_HELP, suggested=guesses)
    return assignment


def _refuse_transposed(assignment: Assignment, unknown: list[int]) -> None:
    """A row for each bus and a column for each year or season, which no map can turn round."""
    known = assignment.headings.values()
    listed = [one.role for one in known if one.names_elements]
    is_long = any(
        one.role in KEY_ROLES or (one.holds_values and one.role != "number") for one in known
    )
    numeric = [p for p in unknown[:_SAMPLE_ROWS] if np.isfinite(assignment.numbers(p)).all()]
    places = sorted([*numeric, *assignment.places("number")])
    if listed and not is_long and places[1:]:
        columns = some([quoted(assignment.sheet.headings[place]) for place in places], 3)
        raise assignment.error(
            f"This table has a row for each {listed[0]}, and columns such as {columns}.",
            "If those are scenarios, transpose it, so that each has a row, and head their column "
            "'scenario'. To screen only one, map it to pd.",
            column=places[0],
        )


def settled(readings: list[list[Heading]]) -> list[list[Heading]]:
    """A name that a bus shares with an area, say, goes with the kind that most others have."""
    counts = Counter(
        role for found in readings for role in {one.role for one in found if one.named}
    )

    def likeliest(found: list[Heading]) -> list[Heading]:
        most = max(counts[one.role] for one in found)
        return [one for one in found if counts[one.role] == most]

    return [
        likeliest(found) if found[1:] and all(one.named for one in found) else found
        for found in readings
    ]


def refuse_ambiguous(assignment: Assignment, text: str, found: list[Heading]) -> None:
    if found[1:]:
        problem = f"{quoted(text)} could be {' or '.join(one.spelled for one in found[:8])}."
        raise assignment.error(problem, "Say which.", suggested={text: found[-1].spelled})


def _without_strays(readings: list[list[Heading]]) -> list[list[Heading]]:
    """Words such as `unit` and `status` mean something only together, in a long table."""
    unnumbered = [found[0] for found in readings if found and found[0].number is None]
    listed = {one.role for one in unnumbered if one.names_elements or one.role == "name"}
    valued = {ELEMENT_OF.get(one.role) for one in unnumbered if one.holds_values}

    def is_stray(one: Heading) -> bool:
        if one.mapped or one.number is not None:
            return False
        if one.role in ("gen", "branch"):
            return not valued & {"gen", "branch"}
        is_of_equipment = ELEMENT_OF.get(one.role) in ("gen", "branch")
        return is_of_equipment and not listed & {"gen", "branch", "name"}

    return [[] if found and is_stray(found[0]) else found for found in readings]


def _likeness_to_load(heading: str) -> int:
    words = ("load", "demand", "consum", "actual", "total", "mw")
    return sum(word in plain(heading) for word in words)
