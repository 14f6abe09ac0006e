"""The wording and colours that the workbook and the report share."""

import re
from typing import Any

from lumina_engine.study.columns import COLUMNS

TINTS = {
    "ok": "#dcefe3",
    "tight": "#fcf0c8",
    "needs_action": "#fde0c5",
    "load_lost": "#f8d9ea",
    "collapse": "#e9cfcf",
    "infeasible": "#f9d5d5",
    "unresolved": "#e8def5",
    "confirmed": "#dcefe3",
    "disagrees": "#f9d5d5",
    "inconclusive": "#e8eaed",
}

_UNIT_SUFFIX = re.compile(r"_(mwh?|mvar|pct|pu)$")
_PLAINER = {
    "ok": "OK",
    "shed_mvar": "Reactive shed",
    "shed_mwh": "Energy shed",
    "intact_value": "Before the outage",
    "outage_name": "Contingency",
    "excess_mwh": "Energy above the rating",
    "unserved_mwh": "Energy unserved",
    "moved_vm_pu": "Largest set point change",
    "collapse_pct": "Short of the load",
    "min_vm": "Lowest voltage",
    "max_vm": "Highest voltage",
    "before_min_vm": "Lowest voltage before",
    "before_max_vm": "Highest voltage before",
    "before_excess_pu": "Voltage excess before",
    "before_loading_pct": "Loading before",
}
_QUANTITY = {
    "p_balance": "active balance",
    "q_balance": "reactive balance",
    "voltage": "voltage",
    "thermal": "rating",
    "angle": "angle",
    "gen_p": "output",
    "gen_q": "reactive output",
    "voltage_change": "voltage change",
}


def heading(column: str) -> str:
    """`load_mw` is `Load (MW)`."""
    words = _PLAINER.get(column) or _UNIT_SUFFIX.sub("", column).replace("_", " ").capitalize()
    unit = COLUMNS[column].unit
    return f"{words} ({unit})" if unit else words


def verdict_label(verdict: str) -> str:
    return "OK" if verdict == "ok" else verdict.replace("_", " ").capitalize()


def capitalised(name: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest alone."""
    return name[:1].upper() + name[1:]


def problem_text(problem: dict[str, Any]) -> str:
    """A line of the problems ranking at its worst: `Loaded to 112 % of its 150 MVA rating`."""
    family, value, limit, unit = (problem[name] for name in ("family", "value", "limit", "unit"))
    quantity = _QUANTITY[family]
    if problem["excess"] is None:
        bound = "" if family == "thermal" else " limit"
        return f"Its {quantity}{bound} of {limit:,.6g} {unit} stops loads rising"
    if family == "thermal":
        return f"Loaded to {100 * value / limit:,.1f} % of its {limit:,.6g} MVA rating"
    if family.endswith("balance"):
        return f"{'Lacks' if value > 0 else 'Cannot place'} {abs(value):,.1f} {unit}"
    digits = 4 if family == "voltage" else 1
    return f"{quantity.capitalize()} {value:,.{digits}f} {unit}, against a limit of {limit:,.6g}"
