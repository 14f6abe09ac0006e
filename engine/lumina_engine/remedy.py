"""A note that keeps its remedy apart, since that says what to type on the command line."""

from typing import Self


class WithRemedy(str):
    """It reads as both. A report shows only the finding, and the console has its own remedies."""

    finding: str
    remedy: str

    def __new__(cls, finding: str, remedy: str = "") -> Self:
        note = super().__new__(cls, f"{finding} {remedy}".strip())
        note.finding, note.remedy = finding, remedy
        return note


def finding_of(note: str) -> str:
    return note.finding if isinstance(note, WithRemedy) else note
