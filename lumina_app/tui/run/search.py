"""Narrowing the scenarios: by verdict, by a ranking's line, and by words typed into the filter."""

import re
from dataclasses import dataclass

import polars as pl

from lumina_app.tui.session import Session
from lumina_app.tui.words import CHECKS, FAMILIES, VERDICTS
from lumina_engine.results import rankings
from lumina_engine.study import CAUSE

_WORD = re.compile(
    r"\b(?P<kind>bus|branch|gen)(?:erator)?\s*(?P<number>\d{1,15})\b|needs[ _]action|\S+", re.ASCII
)
_verdict = pl.col("verdict")


@dataclass(frozen=True, eq=False)
class Scope:
    """The scenarios behind one line of a ranking."""

    name: str
    condition: pl.Expr


@dataclass(frozen=True)
class Search:
    verdict: str | None = None  # or "flagged"
    text: str = ""
    scope: Scope | None = None

    def __bool__(self) -> bool:
        return bool(self.verdict or self.text.strip() or self.scope)

    def apply(self, session: Session, rows: pl.DataFrame) -> pl.DataFrame:
        """Verdicts that are typed add up; every other word narrows."""
        conditions, verdicts = [], []
        for found in _WORD.finditer(self.text.lower()):
            word = found[0]
            if (name := word.replace(" ", "_")) in (*VERDICTS, "flagged"):
                verdicts.append(_with_verdict(name))
            elif found["kind"]:
                conditions.append(_at_element(session, found["kind"], int(found["number"])))
            else:
                conditions.append(_with_word(word))
        if verdicts:
            conditions.append(pl.any_horizontal(verdicts))
        if self.verdict:
            conditions.append(_with_verdict(self.verdict))
        if self.scope:
            conditions.append(self.scope.condition)
        return rows.filter(conditions) if conditions else rows


def among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())


def _with_verdict(name: str) -> pl.Expr:
    return _verdict != "ok" if name == "flagged" else _verdict == name


def _at_element(session: Session, kind: str, element: int) -> pl.Expr:
    """The saved rows in which it matters, and any row that names it."""
    named = pl.col("outage") == f"{kind}:{element}"
    if kind != "gen":
        named |= pl.col(f"worst_{kind}") == element
    if not session.saved_rows:
        return named
    return named | among(rankings.rows_with(session.run(), kind, element))


def _with_word(word: str) -> pl.Expr:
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
    pattern = "(?i)" + pl.escape_regex(word)
    return pl.any_horizontal(pl.col("scenario", "outage", "reason").str.contains(pattern))
