"""How verdicts and numbers are written. Each colour comes with a sign and a word."""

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
FAMILIES = {
    "thermal": "The apparent power at either end of a branch, against its rating.",
    "voltage": "A bus voltage, against its floor and its ceiling.",
    "angle": "The angle across a branch, against its limits.",
    "gen_p": "A generator's MW, against its minimum and maximum.",
    "gen_q": "A generator's MVAr, against its limits.",
    "voltage_change": "How far an outage moves a bus voltage, against the change allowed.",
    "p_balance": "MW that a bus lacks. It shows only where no power flow exists.",
    "q_balance": "MVAr that a bus lacks. It shows only where no power flow exists.",
}
# The engine's remedies name options of the command line. These say where to find them here.
_REMEDIES = {
    "--confirm all does that": "r does that",
    "The same command carries on": "Pressing r carries on",
    "try --relax-pmin": "let Generators run down to 0 MW, in the form for your own grid",
    "with --columns bus|area|zone": "under Columns",
    "with --columns bus|area": "under Columns",
    "with --columns bus|zone": "under Columns",
    "with --columns area|zone": "under Columns",
    "Choose some with --scenario, or export their --loads": "Filter them, or export their loads",
    "choose one with --scenario": "open one scenario and export that",
    "give --emergency-voltage": "give Voltages in the form",
    "--emergency-voltage is in per unit": "Voltages are in per unit",
    "Try 0.9:1.1": "Try 0.9 to 1.1",
    "--emergency-voltage must": "Voltages must",
    "Give it as LO:HI": "Give the lower first",
    "Give --margin": "Give a margin",
    "to --outages": "under Outages",
    "to --loads": "under Loads",
    "after --loads": "under Loads",
    "Screen again with --overwrite": "Screen its case again",
    "Wait, or choose another --out": "Wait for it to end",
    "Choose another --out.": "Set LUMINA_HOME to a folder that can be written.",
}


def toned(text: object, tone: Tone = "", bold: bool = False) -> Content:
    """Text in a theme's colour. It is never read as markup or as terminal codes."""
    colour = {"": "", "muted": "$foreground 62%"}.get(tone, f"$text-{tone}")
    return Content.styled(lines(str(text)), f"{'bold' if bold else ''} {colour}".strip())


def lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def without_options(message: str) -> str:
    for option, place in _REMEDIES.items():
        message = message.replace(option, place)
    return message


def dotted(*parts: Content | str | None) -> Content:
    """The parts that are there, on one line."""
    given = [toned(part) if isinstance(part, str) else part for part in parts if part]
    return toned(" · ", "muted").join(given)


def number(value: float, digits: int = 0) -> str:
    return f"{value:z,.{digits}f}"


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
