"""What a sweep's column headings mean, however they are spelled."""

import re
import unicodedata
from dataclasses import dataclass

from lumina_engine.scenarios.table import BRANCH_ROLES, BUS_ROLES, GEN_ROLES, GROUPS

_LOAD_WORDS = {"pd", "p", "load", "loads", "demand", "pload", "pl", "active", "real"}
_REACTIVE_WORDS = {"qd", "q", "qload", "ql", "reactive"}
_FILLER_WORDS = {"at", "of", "in", "no", "nr", "number", "num", "id", "i", "power"}
_GEN_WORDS = {"gen", "generator", "unit", "g"}
_GROUP_WORDS = {"bus": "bus", "node": "bus", "area": "area", "zone": "zone"}

REMARK_HEADINGS = "note notes comment comments description remark remarks"
# Whole headings, with spaces and punctuation squeezed out.
_SPELLINGS = {
    "label": "scenario scenarioid scenarioname scenariono scenarionumber label case "
    "casename snapshot snapshots sample season step timestep t week",
    "name": "name id",
    "index": "index unnamed0 indexlevel0 row",
    "remark": REMARK_HEADINGS,
    "timestamp": "timestamp datetime time date timeofday starttime start intervalstart "
    "datetimebeginning periodstart",
    "year": "year yr",
    "month": "month",
    "day": "day",
    "hour": "hour hours hr h hourbeginning hourofday hourofyear",
    "hour_ending": "hourending hourend he",
    "period": "period interval settlementperiod",
    "minute": "minute",
    "scale": "scale scaling factor scalefactor scalingfactor loadscale loadscaling loadfactor "
    "multiplier loadmultiplier",
}
_WHOLE = {spelling: role for role, all_of in _SPELLINGS.items() for spelling in all_of.split()}

UNIT = r"[kmg]w|[km]var|mva|p\.?u\.?|per[ _-]?unit|%|pct|percent|factor"
_UNIT_SUFFIX = re.compile(rf"(?:^|(?<![a-z]))(?:in )?[(\[]? ?({UNIT}) ?[)\]]?$")
_CLOCK_SUFFIX = re.compile(r"(?<=[a-z])[ _](?:utc|gmt|local)$|(?<=[a-z]) ?[(\[].*[)\]]$")
_UNIT_NAMES = {"pct": "%", "percent": "%", "perunit": "pu"}

KEY_ROLES = {
    "label",
    "timestamp",
    "year",
    "month",
    "day",
    "hour",
    "hour_ending",
    "period",
    "minute",
}
VALUE_ROLES = {"scale", "number", *GROUPS, *BUS_ROLES, *GEN_ROLES, *BRANCH_ROLES}


@dataclass(frozen=True)
class Heading:
    """`pd`, `qd`, `bus`, `area` and `zone` without a number belong to the long layout."""

    role: str
    number: int | None = None
    unit: str = ""

    @property
    def holds_values(self) -> bool:
        return self.role in VALUE_ROLES and not self.names_elements

    @property
    def names_elements(self) -> bool:
        return self.role in ("bus", "area", "zone") and self.number is None


def plain(text: str) -> str:
    """Lower case, with full-width forms and runs of white space made ordinary."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parse_heading(text: str) -> Heading | None:
    """None if it means nothing to a sweep."""
    text = plain(text).lstrip("#% ")
    if len(text) > 80:
        return None
    if role := _WHOLE.get(re.sub(r"[\W_]", "", _CLOCK_SUFFIX.sub("", text))):
        if role != "scale":
            return Heading(role)
        if not re.search(r"[%(\[]", text):
            return Heading("scale")
    unit = ""
    if found := _UNIT_SUFFIX.search(text):
        unit, text = unit_name(found[1]), text[: found.start()].strip(" _,/")
    if (bare := whole_number(text)) is not None:
        return Heading("number", bare, unit)
    if _WHOLE.get(re.sub(r"[\W_]", "", text)) == "scale":
        return Heading("scale", unit=unit)
    numbers = re.findall(r"[0-9]{1,15}", text)
    words = set(re.findall(r"[^\W0-9_]+|%", text)) - _FILLER_WORDS
    if len(numbers) > 1 or not (words or (unit and not text)):
        return None
    number = int(numbers[0]) if numbers else None
    role = _generator_role(words, number) or _load_role(words, number, unit)
    return Heading(role, number, unit) if role else None


def whole_number(text: str) -> int | None:
    """12, also where a spreadsheet has made it 12.0 or 1.2E+01."""
    if not re.fullmatch(r"[0-9]{1,15}([.,]0{1,2}|(\.[0-9]+)?e\+?0?[0-9])?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and value < 1e15 else None


def unit_name(spelling: str) -> str:
    squeezed = re.sub(r"[ ._-]", "", spelling)
    return _UNIT_NAMES.get(squeezed, squeezed)


def _generator_role(words: set[str], number: int | None) -> str | None:
    if number is None:
        return None
    rest = words - _GEN_WORDS
    if rest == {"p", "max"}:
        return "pmax"
    return rest.pop() if len(rest) == 1 and rest <= {*GEN_ROLES, *BRANCH_ROLES, "add"} else None


def _load_role(words: set[str], number: int | None, unit: str) -> str | None:
    groups = {_GROUP_WORDS[word] for word in words if word in _GROUP_WORDS}
    rest = words - set(_GROUP_WORDS) - _LOAD_WORDS - _REACTIVE_WORDS
    reactive = bool(words & _REACTIVE_WORDS) or (unit.endswith("var") and "pd" not in words)
    if rest and rest <= {"total", "system"} and not (reactive or groups) and number is None:
        return "total"
    if rest or len(groups) > 1:
        return None
    group = groups.pop() if groups else ""
    if group in ("area", "zone"):
        return None if reactive else group
    if group == "bus" and number is None and len(words) == 1 and not unit:
        return "bus"
    if number is not None and not (group or reactive) and words <= {"load", "loads", "demand"}:
        return "number"  # 'Load 2' does not say what it numbers
    return "qd" if reactive else "pd"
