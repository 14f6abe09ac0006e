"""The sections of a PSS/E case that powerio skips or keeps only in part, by RAWX's field names.

powerio also finds a section by the comment that precedes it, where PSS/E goes by their order. A
file with other comments would lose sections in silence, so each comment is first written anew.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from lumina_engine.errors import InputError
from lumina_engine.io.cases.psse import older
from lumina_engine.wording import quoted

REVISIONS = range(30, 36)

# In the file's order: RAWX's name, the title that powerio knows, and how comments spell it.
_SECTIONS = {
    "system": ("SYSTEM-WIDE", "SYSTEM.WIDE"),
    "bus": ("BUS", "BUS D"),
    "load": ("LOAD", "LOAD"),
    "fixshunt": ("FIXED SHUNT", "FIXED"),
    "generator": ("GENERATOR", "GEN"),
    "acline": ("BRANCH", "BRANCH|NON.TRANSFORMER"),
    "sysswd": ("SYSTEM SWITCHING DEVICE", "SYSTEM SWITCHING"),
    "transformer": ("TRANSFORMER", "TRANSFORMER (BRANCH )?DATA"),
    "area": ("AREA", "AREA"),
    "twotermdc": ("TWO-TERMINAL DC", "(TWO|2).TERMINAL"),
    "vscdc": ("VSC DC LINE", "VSC|VOLTAGE SOURCE"),
    "impcor": ("IMPEDANCE CORRECTION", "(TRANSFORMER )?IMPEDANCE"),
    "ntermdc": ("MULTI-TERMINAL DC", "MULTI.TERMINAL"),
    "msline": ("MULTI-SECTION LINE", "MULTI.SECTION"),
    "zone": ("ZONE", "ZONE"),
    "iatransfer": ("INTER-AREA TRANSFER", "INTER.AREA"),
    "owner": ("OWNER", "OWNER"),
    "facts": ("FACTS DEVICE", "FACTS"),
    "swshunt": ("SWITCHED SHUNT", "SWITCHED"),
    "gne": ("GNE", "GNE"),
    "indmach": ("INDUCTION MACHINE", "INDUCTION"),
    "sub": ("SUBSTATION", "SUBSTATION"),
}
_CONVERTER = "ibus type mode dcset acset aloss bloss minloss smax imax pwf maxq minq vsreg"
_UNIT = "ibus machid pg qg qt qb vs ireg {} mbase zr zx rt xt gtap stat rmpct pt pb {}"
_OWNERS = "o1 f1 o2 f2 o3 f3 o4 f4"
# The fields on each line of a record, as far as they are needed.
_LAYOUTS = {
    "generator": [f"{_UNIT.format('', '')} {_OWNERS} wmod wpf"],
    "vscdc": ["name mdc rdc", *(" ".join(f + end for f in _CONVERTER.split()) for end in "12")],
    "ntermdc": ["name nconv ndcbs ndcln mdc"],
    "zone": ["izone zoname"],
    "facts": ["name ibus jbus mode pdes qdes vset shmx trmx vtmn vtmx vsmx imx linx rmpct owner"
              " set1 set2 vsref fcreg"],
    "gne": ["name"],
    "indmach": ["ibus imid stat"],
}  # fmt: skip
_UNIT_35 = [f"{_UNIT.format('nreg', 'baslod')} {_OWNERS} wmod wpf"]
_BRANCH_FIELDS_34 = 24

_STARTS_WITH_ZERO = re.compile(r"\s*0(?![^\s,/])([^/]*)")
_FIELD = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|(/.*)|([^\s,/]*))\s*,?""")

Line = tuple[int, str]


@dataclass(frozen=True)
class Fields:
    """One record."""

    values: dict[str, Any]
    path: Path
    place: str = ""

    def text(self, name: str) -> str:
        value = self.values.get(name)
        return "" if value is None else str(value).strip()

    def number(self, name: str, default: float = 0.0) -> float:
        try:
            value = float(self.text(name) or default)
            int(value)  # refuses NaN and infinity
        except (ValueError, OverflowError):
            problem = f"{name.upper()} is {quoted(self.text(name))}, which is not a number."
            raise InputError(problem, "Correct it.", self.path, self.place) from None
        return value

    def whole(self, name: str, default: int = 0) -> int:
        return int(self.number(name, default))


Sections = dict[str, list[Fields]]


def rawx_sections(text: str, path: Path) -> Sections:
    """For text that powerio has accepted."""
    sections: Sections = defaultdict(list)
    for name, table in json.loads(text)["network"].items():
        if name in (*_LAYOUTS, "caseid", "impcor"):
            rows = [table["data"]] if name == "caseid" else table.get("data", [])
            names = [field.lower() for field in table["fields"]]
            sections[name] = [Fields(dict(zip(names, row, strict=False)), path) for row in rows]
    return sections


def raw_sections(text: str, path: Path) -> tuple[str, Sections]:
    """The text for powerio, line for line, and the records that it would not give back."""
    lines = text.split("\n")
    first = next((at for at, line in enumerate(lines) if _holds_data(line)), 0)
    header = _record([(first + 1, lines[first])], ["ic sbase rev xfrrat nxfrat"], path)
    revision = _revision(header, lines[first])
    found = _split(lines, first + 3, revision, path)
    if revision >= 34:  # powerio would take a short record for revision 33's, which has no name
        for number, line in found["acline"]:
            if line.count(",") < _BRANCH_FIELDS_34 and len(_split_fields(line)) < _BRANCH_FIELDS_34:
                lines[number - 1] = _joined(_split_fields(line)) + "," * _BRANCH_FIELDS_34
    if revision < 32:
        lines[first] = _joined([header.text("ic"), header.text("sbase"), "33"])
        _rewrite_older(lines, found, revision)
    layouts = _LAYOUTS | ({"generator": _UNIT_35} if revision >= 35 else {})
    sections: Sections = defaultdict(list, caseid=[header])
    for name, layout in layouts.items():
        sections[name] = list(_records(iter(found[name]), layout, path))
    return "\n".join(lines), sections


def _rewrite_older(lines: list[str], found: dict[str, list[Line]], revision: int) -> None:
    for section in ("bus", "acline", "swshunt"):
        for number, line in found[section]:
            lines[number - 1] = _joined(
                older.as_revision_33(section, _split_fields(line), revision)
            )
    if revision == 30:  # added at the end, so that every line keeps its number
        shunts = (older.fixed_shunt(_split_fields(line)) for _, line in found["bus"])
        end = lines.index("Q") if "Q" in lines else len(lines)
        lines[end:] = ["0 / BEGIN FIXED SHUNT DATA", *map(_joined, filter(None, shunts)), "Q"]


def _joined(fields: list[str]) -> str:
    return ",".join(f'"{value}"' if value else "" for value in fields)


def _revision(header: Fields, line: str) -> int:
    if not re.fullmatch(r"[01]?", header.text("ic")) or not header.text("sbase"):
        remedy = "A RAW file starts with a line such as: 0, 100.0, 33"
        raise InputError("This is not a PSS/E RAW case.", remedy, header.path, header.place)
    stated = header.text("rev").partition(".")[0]
    if not stated and (comment := re.search(r"/ *(?:PSS\S{0,6}E-|RAWD VER )([0-9]{2})\b", line)):
        stated = comment[1]  # as PSS/E itself wrote it, up to revision 30
    if stated not in map(str, REVISIONS):
        raise InputError(
            f"This case is of RAW revision {stated}."
            if stated.isdigit()
            else "This case states no RAW revision, so it is probably older than 30.",
            f"Save it as revision {REVISIONS[0]} to {REVISIONS[-1]}.",
            header.path,
            header.place,
        )
    return int(stated)


def _split(lines: list[str], start: int, revision: int, path: Path) -> dict[str, list[Line]]:
    """Each section's lines. Rewrites the comments between sections, in place."""
    lines[start:] = [line if _holds_data(line) else "@!" for line in lines[start:]]
    data = [(at, line) for at, line in enumerate(lines[start:], start) if line != "@!"]
    order = [name for name in _SECTIONS if revision >= 34 or name not in ("system", "sysswd")]
    if revision == 30:
        order = [name for name in order if name not in ("fixshunt", "swshunt")]
        order.insert(order.index("impcor"), "swshunt")
    if revision >= 34 and data and re.match(r"\s*[1-9]", data[0][1]):
        order.remove("system")
    found: dict[str, list[Line]] = defaultdict(list)
    for at, line in data:
        if line.partition("/")[0].strip().upper() == "Q":
            lines[at] = "0 / END OF SUBSTATION DATA\nQ" if order[0] == "sub" else "Q"
            return found
        if order[0] == "sub":  # it has sections of its own, which powerio reads
            return found
        if not _ends_section(line, order[0]):
            found[order[0]].append((at + 1, line))
            continue
        ended, named = order[0], _named(line, "END OF ")
        if named not in (None, ended) and found[ended]:
            raise InputError(
                f"This ends the {_title(named or ended)} data, but by the order of the sections the"
                f" lines before it are {_title(ended)} data.",
                "Look above it for a line starting with 0 that is missing or astray.",
                path,
                f"line {at + 1}",
            )
        begins = _named(line, "BEGIN ")  # a file may leave out sections, if it says so
        order = order[order.index(begins) if begins in order[1:] else 1 :]
        lines[at] = f"0 / END OF {_SECTIONS[ended][0]} DATA, BEGIN {_SECTIONS[order[0]][0]} DATA"
    if "swshunt" in order:
        raise InputError(
            f"The file ends in its {_title(order[0])} data, so it seems cut short.",
            "Copy it again. If it is whole, end it with a line that holds Q.",
            path,
            f"line {len(lines)}",
        )
    return found


def _ends_section(line: str, section: str) -> bool:
    """A first field of 0 does, unless it is among the numbers on a later line of a record."""
    if not (found := _STARTS_WITH_ZERO.match(line)):
        return False
    continues = section in ("transformer", "impcor", "gne") and "'" not in found[1]
    return not (continues and re.match(r"[\s,]*[-+.0-9]", found[1]))


def _named(marker: str, after: str) -> str | None:
    """The section that a comment names after these words."""
    words = marker.upper().partition(after)[2]
    return next((name for name, (_, spelt) in _SECTIONS.items() if re.match(spelt, words)), None)


def _title(section: str) -> str:
    return _SECTIONS[section][0].lower().replace("dc", "DC")


def _holds_data(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("@", "/"))


def _records(lines: Iterator[Line], layout: list[str], path: Path) -> Iterator[Fields]:
    for line in lines:
        record = _record([line, *islice(lines, len(layout) - 1)], layout, path)
        yield record
        # A multi-terminal DC line's own converters, buses and links follow it.
        parts = sum(record.whole(count) for count in ("nconv", "ndcbs", "ndcln"))
        list(islice(lines, max(parts, 0)))


def _record(lines: list[Line], layout: list[str], path: Path) -> Fields:
    values: dict[str, str] = {}
    for (_, line), names in zip(lines, layout, strict=False):
        values |= zip(names.split(), _split_fields(line), strict=False)
    return Fields(values, path, f"line {lines[0][0]}")


def _split_fields(line: str) -> list[str]:
    fields = _FIELD.findall(line)[:-1]
    return [single or double or bare for single, double, comment, bare in fields if not comment]
