"""What a study is asked to do. Everything here can change results; how it is run cannot."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from lumina_engine.errors import InputError

DEFAULT_MARGIN_PCT = 3.0
MAX_MARGIN_PCT = 100.0
# An optimum leaves many ratings exactly met, so the least disturbance nudges some past.
DEFAULT_TOLERANCE_PCT = 0.1

BY_CONTENT = ("outages", "model", "monitor", "subsystems")

Confirm = Literal["all", "flagged", "none"]
Dispatch = Literal["optimal", "scheduled"]
Slack = Literal["shared", "single"]
Rating = Literal["a", "b", "c"]
Span = tuple[float, float]


@dataclass(frozen=True)
class Options:
    outages: str | None = None  # "n-1", or a file of contingencies
    outage_areas: tuple[int, ...] = ()
    outage_kv: Span | None = None
    monitor_areas: tuple[int, ...] = ()  # whose limits count after an outage
    monitor_kv: Span | None = None
    emergency_voltage: Span | None = None  # p.u., after an outage
    rating: Rating | None = None  # with outages, the emergency rating (B); else the rating (A)
    margin: float | None = None  # %; left out, 3 on the intact grid and 0 after an outage
    relax_pmin: bool = False
    model: str | None = None  # a name, a path or "none"; left out, the best for the case
    confirm: Confirm = "all"
    seed: int = 0  # of the audit under confirm="flagged"
    dispatch: Dispatch | None = None  # left out, `Study.dispatch` follows the inputs
    slack: Slack = "shared"  # who makes up a gap between the schedule and the load
    q_limits: bool = True  # in a power flow, a unit at a reactive limit gives up its voltage
    redispatch: bool = True  # seek the least corrective action where a power flow breaks a limit
    outage_costs: bool = False  # solve the least-cost dispatch of every outage row too
    allow_lost_load: float = 0.0  # MW that an outage may cut off without being flagged
    max_voltage_change: float | None = None  # % by which an outage may move a bus's voltage
    tolerance: float = DEFAULT_TOLERANCE_PCT  # % of a rating by which a power flow may pass it
    monitor: str | None = None  # a PSS/E .mon file
    subsystems: str | None = None  # the PSS/E .sub file that it, or a .con file, refers to

    def __post_init__(self) -> None:
        if self.margin is not None and not 0 <= self.margin <= MAX_MARGIN_PCT:
            raise InputError(
                f"A margin of {self.margin:g} % is out of range.",
                f"Give --margin from 0 to {MAX_MARGIN_PCT:g}.",
            )
        for name, words in _CHOICES.items():
            if (value := getattr(self, name)) not in (getattr(Options, name), *words):
                remedy = f"Use {', '.join(words[:-1])} or {words[-1]}."
                raise InputError(f"{_flag(name)} cannot be {value!r}.", remedy)
        if not self.allow_lost_load >= 0:
            raise InputError(
                f"--allow-lost-load cannot be {self.allow_lost_load:g}.", "Give it in MW, from 0."
            )
        for name in ("max_voltage_change", "tolerance"):
            if not 0 <= (value := getattr(self, name) or 0) <= 100:
                raise InputError(
                    f"{_flag(name)} cannot be {value:g}.", "Give it in percent, from 0 to 100."
                )
        if self.model == "none" and self.confirm != "all":
            raise InputError(
                f"--confirm {self.confirm} needs a model.", "Leave out --model none or --confirm."
            )
        for name in _SPANS:
            span = getattr(self, name)
            if span is not None and not 0 <= span[0] <= span[1]:
                raise InputError(f"{_flag(name)} must run from low to high.", "Give it as LO:HI.")
        if self.emergency_voltage and not self.emergency_voltage[0] < 1 < self.emergency_voltage[1]:
            raise InputError("--emergency-voltage is in per unit, around 1.", "Try 0.9:1.1.")
        for name in (*_SPANS, *_AREAS, "outage_costs", "max_voltage_change"):
            if getattr(self, name) and not self.outages:
                raise InputError(f"{_flag(name)} applies only to outages.", "Add --outages n-1.")
        if self.monitor and (self.monitor_areas or self.monitor_kv):
            problem = "--monitor already says what is watched."
            raise InputError(problem, "Leave out --monitor-area and --monitor-kv.")
        if self.subsystems and not (self.monitor or str(self.outages).lower().endswith(".con")):
            problem = "--subsystems serves a .con or a .mon file."
            raise InputError(problem, "Add --outages FILE.con or --monitor FILE.mon.")

    @property
    def intact_margin(self) -> float:
        return DEFAULT_MARGIN_PCT if self.margin is None else self.margin

    @property
    def outage_margin(self) -> float:
        return self.margin or 0.0

    @property
    def intact_rating(self) -> Rating:
        return "a" if self.outages else self.rating or "a"

    @property
    def outage_rating(self) -> Rating:
        return self.rating or "b"

    def differences(self, other: "Options") -> list[str]:
        """The options that differ, as typed. Files and models are compared by their content."""
        names = (name for name in vars(self) if name not in BY_CONTENT)
        return [_flag(name) for name in names if getattr(self, name) != getattr(other, name)]

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = asdict(self) | {name: list(getattr(self, name)) for name in _AREAS}
        for name in _NUMBERS:
            value = fields[name]
            fields[name] = None if value in (None, math.inf) else float(value)
        for name in _SPANS:
            if span := fields[name]:
                fields[name] = [float(end) if math.isfinite(end) else None for end in span]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Options":
        fields = fields | {name: tuple(fields[name]) for name in _AREAS}
        if fields["allow_lost_load"] is None:  # JSON has no infinity
            fields["allow_lost_load"] = math.inf
        for name in _SPANS:
            if span := fields[name]:
                fields[name] = tuple(math.inf if end is None else end for end in span)
        return cls(**fields)


_SPANS = ("outage_kv", "monitor_kv", "emergency_voltage")
_AREAS = ("outage_areas", "monitor_areas")
_NUMBERS = ("margin", "allow_lost_load", "max_voltage_change", "tolerance")
_CHOICES = {
    "confirm": get_args(Confirm),
    "rating": get_args(Rating),
    "dispatch": get_args(Dispatch),
    "slack": get_args(Slack),
}


def _flag(name: str) -> str:
    prefix = "--no-" if getattr(Options, name) is True else "--"
    return prefix + name.replace("areas", "area").replace("_", "-")
