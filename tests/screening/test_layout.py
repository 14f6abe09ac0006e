from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from lumina_engine.io import read_case
from lumina_engine.results import bus_positions, layout

ISLANDS = Path(__file__).parents[1] / "grid" / "cases" / "two_islands.m"


@pytest.mark.parametrize("case", ["case118", ISLANDS])
def test_buses_lie_apart_and_neighbours_lie_close(case):
    network = read_case(case)
    xy = bus_positions(network)
    assert (xy.min(), xy.max()) == (0, 1)
    assert pdist(xy).min() > 0.005
    lengths = np.linalg.norm(xy[network.branches.from_bus] - xy[network.branches.to_bus], axis=1)
    assert lengths.mean() < 0.7 * pdist(xy).mean()


def test_a_grid_is_laid_out_once_whatever_its_loads(monkeypatch):
    network = read_case("case118")
    first = bus_positions(network)
    monkeypatch.delattr(layout.subprocess, "run")
    heavier = replace(network, buses=replace(network.buses, pd=2 * network.buses.pd))
    np.testing.assert_array_equal(bus_positions(heavier), first)
