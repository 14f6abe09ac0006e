"""How verdicts and numbers are written. Each colour comes with a sign and a word."""

from decimal import Decimal
from typing import Literal, NamedTuple

from textual.content import Content

from lumina_engine.network import printable

Tone = Literal["", "muted", "primary", "success", "warning", "accent", "error", "secondary"]


class Mark(NamedTuple):
    sign: str
    word: str
    tone: Tone

    def __str__(self) -> str:
        return f"{self.sign} {self.word}"


# Worst first.
VERDICTS = {
    "infeasible": Mark("✗", "infeasible", "error"),
    "collapse": Mark("▼", "collapse", "error"),
    "load_lost": Mark("●", "load lost", "error"),
    "needs_action": Mark("◆", "needs action", "accent"),
    "unresolved": Mark("?", "unresolved", "secondary"),
    "tight": Mark("▲", "tight", "warning"),
    "ok": Mark("✓", "ok", "success"),
}
CHECKS = {
    "confirmed": Mark("✓", "confirmed", "success"),
    "disagrees": Mark("✗", "disagrees", "error"),
    "inconclusive": Mark("?", "inconclusive", "muted"),
}
DISPATCH = {
    "optimal": "Optimal: the least-cost dispatch of each scenario",
    "scheduled": "Scheduled: your own MW and voltage set points",
}


class Family(NamedTuple):
    limit: str  # what one limit of the family is called, beside its element's name
    meaning: str


FAMILIES = {
    "thermal": Family("rating", "The MVA at either end of a branch, against its rating."),
    "voltage": Family("voltage", "A bus voltage, against its floor and its ceiling."),
    "voltage_change": Family("voltage change", "How far an outage moves a bus voltage."),
    "angle": Family("angle", "The angle across a branch, against its limits."),
    "gen_p": Family("MW limit", "A generator's MW, against its minimum and maximum."),
    "gen_q": Family("MVAr limit", "A generator's MVAr, against its limits."),
    "p_balance": Family("MW balance", "MW that a bus lacks, where no power flow exists."),
    "q_balance": Family("MVAr balance", "MVAr that a bus lacks, where no power flow exists."),
}


def toned(text: object, tone: Tone = "", bold: bool = False) -> Content:
    """Text in a theme's colour. It is never read as markup or as terminal codes."""
    colour = {"": "", "muted": "$foreground 62%"}.get(tone, f"$text-{tone}")
    return Content.styled(lines(str(text)), f"{'bold' if bold else ''} {colour}".strip())


def lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def dotted(*parts: Content | str | None) -> Content:
    """The parts that are there, on one line."""
    given = [toned(part) if isinstance(part, str) else part for part in parts if part]
    return toned(" · ", "muted").join(given)


def number(value: float, digits: int = 0) -> str:
    return f"{value:z,.{digits}f}"


def quantity(value: float, digits: int = 1) -> str:
    """An amount of trouble, such as a shortfall, which must never read as zero unless it is."""
    if value and abs(value) < 10**-digits / 2:
        return f"{Decimal(f'{value:.1g}'):f}"
    return number(value, digits)


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names that are alike tend to differ at their ends."""
    tail = (width - 1) // 2
    return text if len(text) <= width else f"{text[: width - 1 - tail]}…{text[-tail:]}"


def plain_name(case: str) -> str:
    return case.removeprefix("pglib_opf_")


def bar(share: float, width: int) -> str:
    whole, half = divmod(round(min(max(share, 0), 1) * width * 2), 2)
    return ("━" * whole + "╸" * half).ljust(width)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def row_name(scenario: str, outage: str | None) -> str:
    name = f"Scenario {scenario}" if scenario.isdecimal() else scenario
    return f"{name} without {outage}" if outage else name
