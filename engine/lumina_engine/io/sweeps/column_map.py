"""The user's own word on what columns mean: `--map HEADING=MEANING`."""

import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.folders import expanded
from lumina_engine.io.sweeps.headings import plain
from lumina_engine.io.text import read_text
from lumina_engine.network.labels import printable
from lumina_engine.wording import quoted, some

# Headings with their meanings; or else `HEADING=MEANING` texts and files of two columns.
MapEntries = Mapping[str, str] | Sequence[str | Path] | str | Path

MEANINGS = {
    "time": "When the row starts: a date, a time of day or both",
    "time (month first)": "The same, where 1/2/2030 is in January",
    "time (day first)": "The same, where 1/2/2030 is in February",
    "hour ending": "When the row's hour ends",
    "time ending": "When the row ends, whatever its length",
    "label": "The scenario's name",
    "name": "The bus, area, zone or unit that the row is about",
    "total": "MW of the whole grid",
    "shape": "A series scaled so that its peak is the case's load",
    "scale": "A factor on all loads",
    "area_<n>": "MW of an area",
    "zone_<n>": "MW of a zone",
    "shape area_<n>": "A series scaled so that its peak is the area's load",
    "pd_<bus>": "MW at a bus",
    "qd_<bus>": "MVAr at a bus",
    "add_<bus>": "MW on top of a bus's load",
    "pmax_<gen>": "MW available from a unit",
    "pmin_<gen>": "A unit's least MW",
    "pg_<gen>": "A unit's scheduled MW",
    "vg_<gen>": "A unit's voltage set point, p.u.",
    "status_<gen>": "Whether a unit runs",
    "branch_<n>": "Whether a branch is in service",
    "rating_<n>": "A branch's rating A, MVA",
    "ignore": "Not read",
}
_MOST_PRINTED = 20
_MOST_PATTERNS = 100


class ColumnMap:
    """A heading may be written `FILE:HEADING`, and `*` in it stands for any text."""

    def __init__(self, entries: MapEntries | None = None) -> None:
        self.entries, self.files = _pairs(entries or {})
        self._meanings = {plain(heading): meaning for heading, meaning in self.entries.items()}
        self._patterns = {
            key: re.sub(r"[?\[]", r"[\g<0>]", key) for key in self._meanings if "*" in key
        }
        if len(self._patterns) > _MOST_PATTERNS:
            raise InputError(f"A map may have {_MOST_PATTERNS} headings with a *.", "Use fewer.")
        self._used: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.entries)

    def exact(self, heading: str, file: str) -> str | None:
        keys = [key for key in _keys(heading, file) if key in self._meanings]
        self._used.update(keys)
        return self._meanings[keys[0]] if keys else None

    def matching(self, heading: str, file: str) -> list[str]:
        """The meanings of the patterns that fit, in the order given."""
        in_file, alone = _keys(heading, file)
        keys = [
            key
            for key, pattern in self._patterns.items()
            if fnmatchcase(alone, pattern) or (":" in key and fnmatchcase(in_file, pattern))
        ]
        self._used.update(keys)
        return [self._meanings[key] for key in keys]

    def refuse_unused(self) -> None:
        """A misspelled heading would leave its column out."""
        if unused := [quoted(text) for text in self.entries if plain(text) not in self._used]:
            raise InputError(
                f"--map names {some(unused)}, but no file has such a column.", "Check the spelling."
            )

    def as_options(self, changes: Mapping[str, str]) -> str:
        """This map with some changes, ready for the user's shell."""
        changed = {plain(heading) for heading in changes}
        kept = {text: value for text, value in self.entries.items() if plain(text) not in changed}
        quote = _windows_quote if sys.platform == "win32" else shlex.quote
        options = [
            "--map " + quote(printable(f"{heading[:200]}={meaning}"))
            for heading, meaning in [*kept.items(), *changes.items()][:_MOST_PRINTED]
        ]
        return " ".join(options) + " …" * (len(kept) + len(changes) > _MOST_PRINTED)


def _windows_quote(text: str) -> str:
    """In double quotes even without a space, since cmd acts on | and &."""
    return '"' + subprocess.list2cmdline([" " + text])[2:]


def _keys(heading: str, file: str) -> tuple[str, str]:
    return plain(f"{file}:{heading.strip()}"), plain(heading)


def _pairs(entries: MapEntries) -> tuple[dict[str, str], list[Path]]:
    """Each heading's meaning, and the files that gave any."""
    if isinstance(entries, Mapping):
        return {str(heading): str(meaning) for heading, meaning in entries.items()}, []
    pairs: dict[str, str] = {}
    files = []
    for entry in [entries] if isinstance(entries, str | Path) else entries:
        if isinstance(entry, str) and "=" in entry:
            heading, _, meaning = entry.rpartition("=")
            pairs[heading.strip()] = meaning.strip()
        else:
            files.append(expanded(entry))
            pairs |= _read_pairs(files[-1])
    return pairs, files


def _read_pairs(path: Path) -> dict[str, str]:
    """No meaning holds a separator, so each line splits at its last."""
    if not path.is_file():
        remedy = "Write HEADING=MEANING, or name a file with those two columns."
        raise InputError(f"--map {quoted(str(path))} is neither a pair nor a file.", remedy)
    pairs = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (line := line.rstrip(",;\t| ")) or line.startswith("# "):
            continue
        if not (split := re.fullmatch(r"(.*)[,;\t|=](.*)", line)):
            remedy = "Write a heading, a comma and its meaning."
            raise InputError(f"{quoted(line)} has no meaning.", remedy, path, f"line {number}")
        heading, meaning = (re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in split.groups())
        if plain(meaning) != "meaning":
            pairs[heading.replace('""', '"')] = meaning
    return pairs
