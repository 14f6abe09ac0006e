"""Narrowing the scenarios: by verdict, by a ranking's line, and by words typed into the filter."""

import calendar
import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from textual.message import Message

from lumina_app.tui.session import Session
from lumina_app.tui.words import CHECKS, FAMILIES, VERDICTS
from lumina_engine.network import branch_key, gen_key
from lumina_engine.results import rankings
from lumina_engine.study import CAUSE

_WORD = re.compile(
    r"\b(?P<kind>bus|branch|gen)(?:erator)?\s*(?P<number>\d{1,15})\b(?![-–])"
    r"|(?:\bbranch\s+)?(?<![^\s,;])(?P<ends>\d{1,15}[-–]\d{1,15})(?![^\s,;])"
    r"|needs[ _]action|load[ _]lost|[^\s,;]+",
    re.ASCII,
)
_FAMILY_WORDS = {"rating": "thermal", "overload": "thermal", "mvar": "gen_q"}
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_verdict = pl.col("verdict")


@dataclass(frozen=True, eq=False)
class Scope:
    """The scenarios behind one line of a ranking."""

    name: str
    condition: pl.Expr
    worst_row: int | None = None  # for its element, if it has one


@dataclass
class Drilled(Message):
    """Asks for a scope's scenarios to be listed."""

    scope: Scope


@dataclass(frozen=True)
class Search:
    verdict: str | None = None  # or "flagged"
    text: str = ""
    scope: Scope | None = None

    def __bool__(self) -> bool:
        return bool(self.verdict or self.text.strip() or self.scope)

    @property
    def description(self) -> str:
        words = " ".join(filter(None, [(self.verdict or "").replace("_", " "), self.text.strip()]))
        ways = [f"the ranking's line “{self.scope.name}”"] if self.scope else []
        return " and ".join(ways + [f"the filter “{words}”"] * bool(words))

    def apply(self, session: Session, rows: pl.DataFrame) -> pl.DataFrame:
        """Verdicts add up, clicked or typed; every other word narrows."""
        conditions, verdicts = [], [self.verdict] if self.verdict else []
        text = self.text.strip().lower()
        for found in _WORD.finditer(text):
            word = found[0]
            if (name := word.replace(" ", "_")) in (*VERDICTS, "flagged"):
                verdicts.append(name)
            elif found["kind"]:
                conditions.append(_at_element(session, found["kind"], int(found["number"])))
            elif found["ends"]:
                conditions.append(_between(session, found["ends"]))
            else:
                conditions.append(_with_word(word))
        if verdicts:
            conditions.append(pl.any_horizontal(map(_with_verdict, verdicts)))
        kept = pl.all_horizontal(True, *conditions)
        is_plain = not verdicts and len(conditions) == 1 and conditions[0].meta.eq(_with_text(text))
        if (
            text and not is_plain
        ):  # a name may be made of words that mean something else, as `Gen 5 retired` is
            named = pl.col("scenario", "outage").str.contains(rf"(?i)^{pl.escape_regex(text)}\b")
            kept |= pl.any_horizontal(named) & (not self.verdict or _with_verdict(self.verdict))
        if self.scope:
            kept &= self.scope.condition
        return rows.filter(kept) if self else rows


def among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())


def _with_verdict(name: str) -> pl.Expr:
    return _verdict != "ok" if name == "flagged" else _verdict == name


def _at_element(session: Session, kind: str, element: int) -> pl.Expr:
    """The saved rows in which it matters, and any row that names it."""
    named = pl.col("outage") == _outage_of(session, kind, element)
    if kind != "gen":
        named |= pl.col(f"worst_{kind}") == element
    if not session.saved_rows:
        return named
    return named | among(rankings.rows_with(session.run(), kind, element))


def _outage_of(session: Session, kind: str, element: int) -> str:
    case = session.study.case
    if kind == "branch" and 1 <= element <= len(case.branches):
        return branch_key(case, element - 1)
    return gen_key(case, element - 1) if kind == "gen" and 1 <= element <= len(case.gens) else ""


def _between(session: Session, text: str) -> pl.Expr:
    """`110-112` is the branches that join those buses, or else text such as `2030-07`."""
    case, ends = session.study.case, sorted(map(int, re.split("[-–]", text)))
    numbers = case.buses.number[np.c_[case.branches.from_bus, case.branches.to_bus]]
    joining = np.flatnonzero((np.sort(numbers) == ends).all(axis=1)).tolist()
    branches = (_at_element(session, "branch", row + 1) for row in joining)
    return pl.any_horizontal(*branches) if joining else _with_word(text)


def _with_word(word: str) -> pl.Expr:
    word = _FAMILY_WORDS.get(word, word)
    if word in FAMILIES or word in CAUSE.categories:
        broken = pl.col("families").str.contains(word, literal=True)
        return broken | (pl.col("cause").cast(pl.String) == word)
    if word in ("solved", "predicted"):
        return pl.col("evidence") == word
    if word in CHECKS:
        return pl.col("verification") == word
    if word in ("new", "worse", "same"):
        return pl.col("change") == word
    if word == "intact":
        return pl.col("outage").is_null()
    if re.fullmatch(r"(branch|gen):\d+", word):
        return pl.col("outage") == word
    if word in _MONTHS:
        in_month = pl.col("time").dt.month() == _MONTHS[word]
        return in_month.fill_null(_with_text(word))
    return _with_text(word)


def _with_text(word: str) -> pl.Expr:
    pattern = "(?i)" + pl.escape_regex(word)
    return pl.any_horizontal(pl.col("scenario", "outage", "reason").str.contains(pattern))
