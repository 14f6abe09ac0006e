"""What verification says of a row. Importing this loads no library."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Outcome = Literal["confirmed", "disagrees", "inconclusive"]
OUTCOMES: tuple[Outcome, ...] = ("confirmed", "disagrees", "inconclusive")

OPTIMISED_ROWS = 25
TIME_LIMIT_SECONDS = 60.0

_DECIMALS = {"p.u.": 5, "$/h": 2}


def tally(outcomes: Iterable[str]) -> str:
    """`12 confirmed, 0 disagree, 1 inconclusive`."""
    counts = Counter(outcomes)
    return ", ".join(
        f"{counts[word]:,} {word if counts[word] == 1 else word.removesuffix('s')}"
        for word in OUTCOMES
    )


class Value(NamedTuple):
    """One quantity as the model, the solver and pandapower have it."""

    name: str
    unit: str
    predicted: float | None
    solved: float | None
    pandapower: float | None

    def cells(self) -> tuple[str, ...]:
        """The name with its unit, then the three values as text."""
        name = f"{self.name} ({self.unit})" if self.unit else self.name
        return name, *map(self.spelt, (self.predicted, self.solved, self.pandapower))

    def spelt(self, value: float | None) -> str:
        return "" if value is None else f"{value:z,.{_DECIMALS.get(self.unit, 3)}f}"


class Check(NamedTuple):
    name: str
    outcome: Outcome
    detail: str
    values: tuple[Value, ...] = ()
    essential: bool = True  # whether a row stays inconclusive while this check is


@dataclass(frozen=True)
class VerificationResult:
    row: int
    scenario: str
    outage: str | None
    verdict: str
    evidence: str
    risk: float | None
    checks: Sequence[Check]

    @property
    def outcome(self) -> Outcome:
        if any(check.outcome == "disagrees" for check in self.checks):
            return "disagrees"
        essential = {check.outcome for check in self.checks if check.essential}
        return "confirmed" if essential == {"confirmed"} else "inconclusive"

    @property
    def detail(self) -> str:
        """Every check's sentence, or only those that stand against the row."""
        outcome = self.outcome
        return " ".join(
            c.detail for c in self.checks if outcome != "disagrees" or c.outcome == outcome
        )

    @property
    def values(self) -> tuple[Value, ...]:
        values = tuple(value for check in self.checks for value in check.values)
        if self.risk is None:
            return values
        return Value("Risk of being flagged", "", self.risk, None, None), *values

    def to_json(self) -> dict[str, Any]:
        named = ("scenario", "outage", "outcome", "verdict", "evidence", "detail", "row")
        return {name: getattr(self, name) for name in named} | {
            "checks": [
                {"name": check.name, "outcome": check.outcome, "detail": check.detail}
                for check in self.checks
            ],
            "values": [value._asdict() for value in self.values],
        }
