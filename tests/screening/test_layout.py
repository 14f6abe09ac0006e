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


def test_a_large_grid_fills_its_map_and_keeps_its_branches_short():
    network = read_case("case2000")
    xy = bus_positions(network)
    assert len(np.unique((20 * xy).astype(int), axis=0)) > 200  # of the 314 cells in a disc
    lengths = np.linalg.norm(xy[network.branches.from_bus] - xy[network.branches.to_bus], axis=1)
    assert lengths.mean() < 0.08 * pdist(xy).mean()


def test_a_grid_is_laid_out_once_whatever_its_loads(monkeypatch):
    network = read_case("case118")
    first = bus_positions(network)
    monkeypatch.delattr(layout.subprocess, "run")
    heavier = replace(network, buses=replace(network.buses, pd=2 * network.buses.pd))
    np.testing.assert_array_equal(bus_positions(heavier), first)


def test_the_cases_coordinates_are_used_and_a_bus_without_any_lies_by_a_neighbour():
    network = read_case("case14")
    given = np.c_[np.linspace(0, 20, 14), np.where(np.arange(14) % 2, 55.0, 65.0)]
    given[7] = np.nan  # bus 8 hangs from bus 7
    xy = bus_positions(replace(network, buses=replace(network.buses, position=given)))
    assert xy[13] == pytest.approx([1, 0], abs=0.05)  # at 60° north the map is square
    assert xy[0] == pytest.approx([0, 1], abs=0.05)
    assert 0 < np.linalg.norm(xy[7] - xy[6]) < 0.05
