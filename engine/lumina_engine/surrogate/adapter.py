"""A low-rank path, learned for one grid, from all of a scenario to all of its operating point."""

from dataclasses import dataclass

from lumina_engine.grid.network import Network
from lumina_engine.surrogate.ops import Arrays


@dataclass(frozen=True, eq=False)
class Adapter:
    arrays: Arrays
