"""The engine's messages name options of the command line. This puts them in the console's terms."""

import re
from pathlib import Path

from lumina_engine.errors import InputError
from lumina_engine.remedy import WithRemedy
from lumina_engine.study import Options

# Remedies that are a key or a step here, and no field.
_REMEDIES = {
    "--confirm all solves them.": "Pressing r solves them.",
    "The same command carries on.": "Pressing r carries on.",
    "Choose some with --scenario, or export their --loads.": "Filter them, or export their loads.",
    "Give a folder, or choose one with --scenario.": "Give a folder, or export one open scenario.",
    "Screen again with --overwrite.": "Delete its folder, and screen its case again.",
    "Screen again with the same --out.": "Screen its case again.",
    "Choose another --to, or add --overwrite.": "Move it away first.",
    "Wait, or choose another --out.": "Wait for it to end.",
    "Choose another --out.": "Set LUMINA_HOME to a folder that can be written.",
    "Try --relax-pmin.": "In the form, let “Generators” run down to 0 MW.",
    "Give it as LO:HI.": "Give the lower first.",
    "Try 0.9:1.1.": "Try 0.9 to 1.1.",
}
# The caption of each option's field in the form.
CAPTIONS = {
    "loads": "Loads",
    "columns": "Columns",
    "map": "It means",
    "period": "Period",
    "outages": "Outages",
    "outage-area": "in areas",
    "outage-kv": "kV up",
    "emergency-voltage": "Voltages",
    "dispatch": "Dispatch",
    "margin": "Margin",
    "tolerance": "Tolerance",
    "slack": "Slack",
    "no-q-limits": "MVAr limits",
    "no-redispatch": "A violation",
    "max-voltage-change": "Change",
    "allow-lost-load": "Lost load",
    "outage-costs": "Costs",
    "device": "Predict on",
    "monitor": "Monitor",
    "monitor-area": "Watch",
    "monitor-kv": "kV up",
    "subsystems": "Subsystems",
    "at": "At buses",
    "size": "Size",
    "power-factor": "Power factor",
    "rating": "Rating",
    "relax-pmin": "Generators",
    "confirm": "Method",
    "model": "Method",
}
_METHODS = {
    ("model", "none"): "no model",
    ("confirm", "none"): "predicted only",
    ("confirm", "flagged"): "risky ones solved",
}
_SUGGESTED_MAP = re.compile(r" ?Edit this and add it: --map .*")
_OPTION = re.compile(r"(?<![\w/\\-])--([a-z]+(?:-[a-z]+)*)")


def note_here(note: str) -> str:
    if isinstance(note, WithRemedy):
        return f"{note.finding} {_remedy_here(note.remedy)}".strip()
    return note


def refusal_here(refusal: InputError, with_place: bool = True) -> str:
    place = (refusal.file, refusal.place) if with_place else ()
    return str(InputError(with_fields(refusal.problem), _remedy_here(refusal.remedy), *place))


def with_fields(text: str) -> str:
    return _OPTION.sub(_field, text)


def _remedy_here(remedy: str) -> str:
    """One that needs an option with no field cannot be taken here."""
    remedy = _REMEDIES.get(remedy) or with_fields(_SUGGESTED_MAP.sub("", remedy))
    return "" if _OPTION.search(remedy) else remedy


def _field(option: re.Match[str]) -> str:
    return f"“{CAPTIONS[option[1]]}”" if option[1] in CAPTIONS else option[0]


def unusual_options(options: Options) -> list[str]:
    """Those that are not at their defaults, such as `margin 5`."""
    usual, told = Options(), []
    for name, value in vars(options).items():
        if name != "outages" and value != getattr(usual, name):
            if (name, value) in _METHODS:
                told.append(_METHODS[name, value])
            elif isinstance(value, bool):
                told.append(name.replace("_", " ") if value else f"no {name.replace('_', ' ')}")
            else:
                parts = value if isinstance(value, tuple) else (value,)
                words = (f"{v:g}" if isinstance(v, float) else Path(str(v)).name for v in parts)
                told.append(" ".join([name.replace("_", " "), *words]))
    return told
