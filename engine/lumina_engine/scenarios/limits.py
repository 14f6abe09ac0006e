"""The limits that a study holds, each as a change to the network."""

from dataclasses import replace
from typing import Literal

import numpy as np

from lumina_engine.arrays import Bools
from lumina_engine.errors import InputError
from lumina_engine.network.model import Network
from lumina_engine.scenarios.region import Region

Rating = Literal["a", "b", "c"]

# A bus that is not monitored still needs bounds, or an optimiser would drive its voltage anywhere.
UNMONITORED_VOLTAGE = (0.8, 1.2)


def with_rating(network: Network, rating: Rating) -> Network:
    """Monitors this rating. A branch that lacks it falls back from C to B, and from B to A."""
    branches = network.branches
    limit = branches.rate_a
    for higher in (branches.rate_b, branches.rate_c)[: "abc".index(rating)]:
        limit = np.where(np.isfinite(higher), higher, limit)
    return replace(network, branches=replace(branches, rate_a=limit))


def with_voltage_limits(network: Network, vmin: float | None, vmax: float | None) -> Network:
    """Sets every bus's band, in p.u. None keeps the case's limit on that side."""
    for limit in (vmin, vmax):
        if limit is not None and not 0 < limit < 2:
            raise InputError(
                f"{limit:g} is not a voltage limit.", "Give it in per unit, such as 0.9 or 1.1."
            )
    buses = network.buses
    low = buses.vmin if vmin is None else np.full(len(buses), float(vmin))
    high = buses.vmax if vmax is None else np.full(len(buses), float(vmax))
    low, high = np.where(network.is_star, (buses.vmin, buses.vmax), (low, high))
    if (crossed := np.flatnonzero((low > high) & network.bus_on)).size:
        bus = crossed[0]
        raise InputError(
            f"Bus {buses.number[bus]} would have to stay above {low[bus]:g} p.u. "
            f"and below {high[bus]:g} p.u.",
            "Widen the voltage limits.",
        )
    return replace(network, buses=replace(buses, vmin=low, vmax=high))


def with_emergency_voltages(network: Network) -> Network:
    """Holds the band that the case gives each bus for after an outage, if it gives one."""
    buses = network.buses
    low = buses.vmin if buses.emergency_vmin is None else buses.emergency_vmin
    high = buses.vmax if buses.emergency_vmax is None else buses.emergency_vmax
    return replace(network, buses=replace(buses, vmin=low, vmax=high))


def monitoring(network: Network, region: Region) -> Network:
    return monitoring_only(network, region.buses(network), region.branches(network))


def monitoring_only(network: Network, held: Bools, watched: Bools) -> Network:
    """Lifts the thermal, angle and load-bus voltage limits of all other buses and branches.

    A bus with a unit keeps its band, which is also the range of that unit's set point.
    """
    buses, branches, held = network.buses, network.branches, held.copy()
    held[network.gens.bus[network.gen_on & ~network.gens.is_load]] = True
    low, high = UNMONITORED_VOLTAGE
    return replace(
        network,
        buses=replace(
            buses,
            vmin=np.where(held, buses.vmin, np.minimum(buses.vmin, low)),
            vmax=np.where(held, buses.vmax, np.maximum(buses.vmax, high)),
        ),
        branches=replace(
            branches,
            rate_a=np.where(watched, branches.rate_a, np.inf),
            angmin=np.where(watched, branches.angmin, -np.inf),
            angmax=np.where(watched, branches.angmax, np.inf),
        ),
    )


def with_relaxed_pmin(network: Network) -> Network:
    """Lets every unit run down to zero. Units that can absorb power keep that range."""
    return replace(network, gens=replace(network.gens, pmin=np.minimum(network.gens.pmin, 0.0)))
