"""The few scenarios that are solved beforehand, for the model to start from."""

import numpy as np

from lumina_engine.arrays import Floats, Ints, side_by_side, take
from lumina_engine.network.model import Network
from lumina_engine.network.physics import output_limits
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.scenarios.sweep import Sweep, scaled_loads

COUNT = 8  # the solver takes this many at once
SPACING = 0.12  # of the total load
TYPICAL_CELLS, LEAST_TYPICAL, MOST_TYPICAL = 4_000_000, 64, 4096


def typical_of(sweep: Sweep) -> Conditions:
    """Enough of a sweep's scenarios to show the rare ones that come near a limit."""
    count = np.clip(TYPICAL_CELLS // len(sweep.network.buses), LEAST_TYPICAL, MOST_TYPICAL)
    return sweep.conditions(sweep.spread_rows(int(count)))


def base_points_for(network: Network, typical: Conditions | None) -> Conditions:
    """The mean of the typical scenarios at each level of load; else the case's loads, scaled."""
    if typical is None:
        return scaled_loads(network, 1 + SPACING * np.arange(3 - COUNT, 3)[:, None])
    total = typical.pd.sum(axis=1)
    middle = np.median(total)
    spacing = max(SPACING * abs(middle), np.ptp(total) / (COUNT - 1), 1e-9)
    level = np.round((total - middle) / spacing)
    members = np.unique(level)[:, None] == level

    def mean(values: Floats) -> Floats:
        return np.stack([values[rows].mean(axis=0) for rows in members])

    pmax = None if typical.pmax is None else mean(typical.pmax)
    gen_on = None if typical.gen_on is None else mean(typical.gen_on.astype(float)) >= 0.5
    return Conditions(mean(typical.pd), mean(typical.qd), pmax, gen_on)


def directions_for(network: Network, typical: Conditions | None) -> Conditions:
    """The scenarios along which to look for the edge: the heaviest, and some of every load."""
    count = COUNT * int(np.clip(1000 // len(network.buses), 1, 4))
    if typical is None:
        return random_sweep(network, count, seed=-1).conditions(np.arange(count))
    heaviest_first = np.argsort(-typical.pd.sum(axis=1), kind="stable")
    places = np.unique(np.geomspace(1, len(typical), min(count, len(typical))).round())
    return take(typical, heaviest_first[places.astype(int) - 1])


def unusual_rows(network: Network, typical: Conditions, count: int) -> Ints:
    """Each is the farthest, in MW of load and of capacity, from those before. Heavy ones lead."""
    capacity = np.minimum(output_limits(network, typical)[1], 1e6)
    x = side_by_side([typical.pd, capacity]).astype(np.float32)
    x -= x.mean(axis=0)
    total, squares = np.abs(typical.pd.sum(axis=1)), np.einsum("ij,ij->i", x, x)
    nearest, rows = squares, []
    for _ in range(count):
        rows.append(row := int(np.argmax(nearest * (total / (total.max() + 1e-9)) ** 4)))
        nearest = np.minimum(nearest, squares - 2 * x @ x[row] + squares[row])
    return np.unique(rows)
