"""Lists of uneven length, stored end to end so that many can be looked up at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Ints, ranges


@dataclass(frozen=True, eq=False)
class Ragged:
    """List `i` is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Ragged":
        starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return cls(starts, np.array([item for one in lists for item in one], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def locate(self, lists: Ints) -> tuple[Ints, Ints]:
        """For each item of these lists: which of them it is in, and its position in `items`."""
        counts = self.starts[lists + 1] - self.starts[lists]
        return np.repeat(np.arange(len(lists)), counts), ranges(self.starts[lists], counts)

    def cells(self, lists: Ints) -> tuple[Ints, Ints]:
        """The (row, item) index of a matrix that has one row for each of these lists."""
        owner, position = self.locate(lists)
        return owner, self.items[position]
