"""The one error that users are meant to see."""

from pathlib import Path


class InputError(Exception):
    """Something that the user can put right: what is wrong, where, and the remedy."""

    def __init__(
        self, problem: str, remedy: str = "", file: Path | str | None = None, place: str = ""
    ) -> None:
        super().__init__(problem, remedy, file, place)
        self.problem, self.remedy, self.file, self.place = problem, remedy, file, place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        message = f"{self.problem} {self.remedy}".strip()
        return f"{where}: {message}" if where else message
