"""Pieces of messages."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from lumina_engine.arrays import Ints
from lumina_engine.network.labels import printable


def quoted(text: str) -> str:
    return f"'{printable(text[:60])}{'…' if len(text) > 60 else ''}'"


def some(items: Sequence[object] | NDArray[Any], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item) for item in items[:most]) + more


def also(row_numbers: Ints) -> str:
    if not len(row_numbers):
        return ""
    return f" The same goes for row{'s' * (len(row_numbers) > 1)} {some(row_numbers, 5)}."
