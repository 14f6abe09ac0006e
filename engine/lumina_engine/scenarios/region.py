"""The part of a grid that a study covers, by area and voltage level."""

import math
from dataclasses import dataclass

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.wording import some


@dataclass(frozen=True)
class Region:
    """By default, everything. A branch belongs if either end does, so ties and transformers do."""

    areas: tuple[int, ...] = ()
    min_kv: float = 0.0
    max_kv: float = math.inf

    def buses(self, network: Network) -> Bools:
        buses = network.buses
        if unknown := sorted(set(self.areas) - set(buses.area.tolist())):
            remedy = f"Its areas are {some(np.unique(buses.area), 20)}."
            raise InputError(f"The case has no area {unknown[0]}.", remedy)
        inside = (buses.base_kv >= self.min_kv) & (buses.base_kv <= self.max_kv)
        if self.areas:
            inside &= np.isin(buses.area, self.areas)
        if not inside.any():
            raise InputError(
                "No bus lies in the chosen areas and voltage range.",
                f"The case's voltage levels are {some(np.unique(buses.base_kv), 20)} kV.",
            )
        return inside

    def branches(self, network: Network) -> Bools:
        inside = self.buses(network)
        return inside[network.branches.from_bus] | inside[network.branches.to_bus]
