"""The elements that a monitor file watches, and the voltage limits that it sets."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lumina_engine.arrays import Floats
from lumina_engine.network.model import Network
from lumina_engine.scenarios.limits import monitoring_only


class VoltageRule(NamedTuple):
    """P.u., for these 0-based rows. None leaves that side as it is."""

    buses: list[int]
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Monitor:
    """Where rules overlap, the strictest holds, as each would report its own violations."""

    branches: list[int]
    intact_bands: list[VoltageRule]
    outage_bands: list[VoltageRule]
    changes: list[VoltageRule]  # by how much an outage may lower and raise each voltage

    def with_bands(self, network: Network, after_outage: bool) -> Network:
        buses, rules = network.buses, self.outage_bands if after_outage else self.intact_bands
        low, high = _strictest(rules, len(buses), np.fmax)
        vmin, vmax = np.where(np.isnan([low, high]), [buses.vmin, buses.vmax], [low, high])
        buses = replace(buses, vmin=vmin, vmax=vmax)
        if after_outage and self.changes:
            greatest = _strictest(self.changes, len(buses), np.fmin)
            drop, rise = np.where(np.isnan(greatest), np.inf, greatest)
            buses = replace(buses, max_drop=drop, max_rise=rise)
        return replace(network, buses=buses)

    def alone(self, network: Network) -> Network:
        """Without the limits of whatever is not monitored."""
        buses = [bus for rule in self.outage_bands for bus in rule.buses]
        return monitoring_only(
            network,
            np.isin(np.arange(len(network.buses)), buses),
            np.isin(np.arange(len(network.branches)), self.branches),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Monitor":
        names = ("intact_bands", "outage_bands", "changes")
        rules = ([VoltageRule(*rule) for rule in fields[name]] for name in names)
        return cls(fields["branches"], *rules)


def _strictest(rules: list[VoltageRule], buses: int, stricter_low: np.ufunc) -> Floats:
    """[2, bus], NaN where no rule says."""
    limits = np.full((2, buses), np.nan)
    for rows, *sides in rules:
        for side, value, stricter in zip(limits, sides, (stricter_low, np.fmin), strict=True):
            if value is not None:
                side[rows] = stricter(side[rows], value)
    return limits
