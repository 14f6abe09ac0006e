"""What a sweep's column headings mean, however they are spelled."""

import re
import unicodedata
from dataclasses import dataclass, replace

from lumina_engine.scenarios.table import BRANCH_ROLES, BUS_ROLES, GEN_ROLES, GROUPS

_LOAD_WORDS = {"pd", "p", "load", "loads", "demand", "pload", "pl", "active", "real"}
_REACTIVE_WORDS = {"qd", "q", "qload", "ql", "reactive"}
_FILLER_WORDS = {"at", "of", "in", "no", "nr", "number", "num", "id", "i", "power"}
_GEN_WORDS = {"gen", "generator", "unit", "g"}
_GROUP_WORDS = {"bus": "bus", "node": "bus", "area": "area", "zone": "zone"}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "hour", "interval", "period"}
_START_WORDS = {"start", "starting", "beginning", "stamp"}
_END_WORDS = {"end", "ending", "ended"}
_CLOCK_WORDS = {"utc", "gmt", "local", "ept", "est", "cet", "cest"}

REMARK_HEADINGS = "note notes comment comments description remark remarks"
# Whole headings, with spaces and punctuation squeezed out.
_SPELLINGS = {
    "label": "scenario scenarioid scenarioname scenariono scenarionumber label case "
    "casename snapshot snapshots sample season step timestep t week",
    "name": "name id loadid",
    "index": "index unnamed0 indexlevel0 row",
    # PowerWorld puts counts and sums before each load's and unit's own column.
    "ignore": f"{REMARK_HEADINGS} ignore numload numgen totalmvarload totalmwgen totalmvargen",
    "timestamp": "timestamp datetime time date timeofday starttime start intervalstart "
    "datetimebeginning periodstart",
    "time_ending": "settlementdate",  # AEMO's. A date alone ends nothing: see `read_clock`.
    "year": "year yr",
    "month": "month",
    "day": "day",
    "hour": "hour hours hr h hourbeginning hourofday hourofyear",
    "hour_ending": "hourending hourend hrend he",
    "period": "period interval settlementperiod",
    "minute": "minute",
    "scale": "scale scaling factor scalefactor scalingfactor loadscale loadscaling loadfactor "
    "multiplier loadmultiplier",
    "total": "totalmwload",
    "bus": "busname",
    "area": "areaname",
    "zone": "zonename zoneid",
    "gen": "gen generator unit genname generatorname unitname genid unitid genuid",
    "branch": "branch branchname branchid",
}
_WHOLE = {spelling: role for role, all_of in _SPELLINGS.items() for spelling in all_of.split()}

UNIT = r"[kmg]wh?|[km]var|mva|p\.?u\.?|per[ _-]?unit|%|pct|percent|factor"
_UNIT_SUFFIX = re.compile(rf"(?:^|(?<![a-z]))(?:in )?[(\[]? ?({UNIT}) ?[)\]]?$")
_CLOCK_SUFFIX = re.compile(r"(?<=[a-z])[ _](?:utc|gmt|local)$|(?<=[a-z]) ?[(\[].*[)\]]$")
_UNIT_NAMES = {"pct": "%", "percent": "%", "perunit": "pu"}
_ONE_OF_A_BUS = re.compile(r"(?:bus|load) ([0-9]{1,15}) ?# ?(\w{1,3})")

# The kind of element that each role's number counts.
ELEMENT_OF = {"area": "area", "zone": "zone"} | dict.fromkeys(BUS_ROLES, "bus")
ELEMENT_OF |= dict.fromkeys(GEN_ROLES, "gen") | dict.fromkeys(BRANCH_ROLES, "branch")
ELEMENTS = ("bus", "gen", "branch", "zone", "area")
LOAD_ROLES = ("pd", *GROUPS)
TIME_ROLES = ("timestamp", "time_ending", "hour", "hour_ending", "period", "minute")
KEY_ROLES = {"label", "year", "month", "day", *TIME_ROLES}
VALUE_ROLES = {"scale", "total", "number", *ELEMENT_OF}
_OWN_SPELLING = re.compile(rf"({'|'.join(ELEMENT_OF)})_([0-9]{{1,15}})")
_CONFIRMED = re.compile(rf"(total|{'|'.join(ELEMENT_OF)})(_[0-9]+)? \(.*\)")


@dataclass(frozen=True)
class Heading:
    """A role that takes a number, but has none, belongs to the long layout."""

    role: str
    number: int | None = None
    unit: str = ""  # for a date, whether the day or the month comes first
    part: str = ""  # columns that differ only in this add up
    shape: bool = False  # to be scaled so that its peak is the case's value
    mapped: bool = False  # by --map
    named: bool = False  # by the case's own name for the element
    confirmed: bool = False  # spelled like `total (MW)`, so its size is not questioned

    @property
    def holds_values(self) -> bool:
        return self.role in VALUE_ROLES and not self.names_elements

    @property
    def names_elements(self) -> bool:
        return self.role in ELEMENTS and self.number is None

    @property
    def spelled(self) -> str:
        """As the meaning in a --map."""
        role = {"timestamp": "time", "number": "pd"}.get(self.role, self.role).replace("_", " ")
        text = role if self.number is None else f"{role}_{self.number}"
        if self.shape:
            return f"shape {text}" if self.number is not None else "shape"
        stated = self.unit and (self.confirmed or not self.holds_values)
        return f"{text} ({self.unit})" if stated else text


def plain(text: str) -> str:
    """Lower case, with full-width forms and runs of white space made ordinary."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def squeezed(text: str) -> str:
    """Its letters and digits alone, in lower case."""
    return re.sub(r"[\W_]", "", plain(text))


def own_spelling(text: str) -> Heading | None:
    """A heading like `pd_5` or `5`, which no name in the case can override."""
    if found := _OWN_SPELLING.fullmatch(text):
        return Heading(found[1], int(found[2]))
    return None if (bare := whole_number(text)) is None else Heading("number", bare)


def parse_heading(text: str) -> Heading | None:
    """None if it means nothing to a sweep, without the case's names."""
    text = plain(text).lstrip("#% ")
    if len(text) > 80:
        return None
    time = _time_heading(text)
    if time and (time.unit or time.role != "timestamp"):
        return time
    heading = _whole_heading(text) or time or _value_heading(text)
    return replace(heading, confirmed=True) if heading and _CONFIRMED.fullmatch(text) else heading


def split_unit(text: str) -> tuple[str, str]:
    """Plain text without the unit at its end, and that unit."""
    if found := _UNIT_SUFFIX.search(text):
        return text[: found.start()].strip(" _,/"), unit_name(found[1])
    return text, ""


def whole_number(text: str) -> int | None:
    """12, also where a spreadsheet has made it 12.0 or 1.2E+01."""
    if not re.fullmatch(r"[0-9]{1,15}([.,]0{1,2}|(\.[0-9]+)?e\+?0?[0-9])?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and value < 1e15 else None


def unit_name(spelling: str) -> str:
    name = re.sub(r"[ ._-]", "", spelling)
    return _UNIT_NAMES.get(name, name)


def _time_heading(text: str) -> Heading | None:
    """Compound ones, such as `utc_timestamp` and `Timestamp (Hour Ending)`."""
    order = found[1] if (found := re.search(r"\(((?:day|month) first)\)$", text)) else ""
    words = set(re.findall(r"[^\W_]+", text.removesuffix(f"({order})"))) - _CLOCK_WORDS
    if not words & _TIME_WORDS or words - _TIME_WORDS - _START_WORDS - _END_WORDS:
        return None
    if words & _END_WORDS:
        return Heading("hour_ending" if "hour" in words else "time_ending", unit=order)
    return Heading("timestamp", unit=order)


def _whole_heading(text: str) -> Heading | None:
    role = _WHOLE.get(squeezed(_CLOCK_SUFFIX.sub("", text)))
    has_unit = role in VALUE_ROLES and re.search(r"[%(\[]", text)
    return Heading(role) if role and not has_unit else None


def _value_heading(text: str) -> Heading | None:
    text, unit = split_unit(text)
    if (bare := whole_number(text)) is not None:
        return Heading("number", bare, unit)
    if _WHOLE.get(squeezed(text)) == "scale":
        return Heading("scale", unit=unit)
    if text == "shape":
        return Heading("total", shape=True)
    if load := _ONE_OF_A_BUS.fullmatch(text):
        return Heading("qd" if unit.endswith("var") else "pd", int(load[1]), unit, load[2])
    numbers = re.findall(r"[0-9]{1,15}", text)
    words = set(re.findall(r"[^\W0-9_]+|%", text)) - _FILLER_WORDS
    if len(numbers) > 1 or re.search("[0-9] ?#", text) or not (words or (unit and not text)):
        return None
    number = int(numbers[0]) if numbers else None
    role = _element_role(words) or _load_role(words, number, unit)
    return Heading(role, number, unit) if role else None


def _element_role(words: set[str]) -> str | None:
    """The roles that have one spelling, perhaps beside a word for their element."""
    for roles, element in (
        (GEN_ROLES, _GEN_WORDS),
        (("rating",), {"branch"}),
        (("branch",), {"status"}),
        (("add",), {"bus"}),
    ):
        rest = words - element
        role = "pmax" if rest == {"p", "max"} else " ".join(rest)
        if role in roles:
            return role
    return None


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
