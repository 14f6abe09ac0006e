"""What is said of a split-off island, without solving the outage, is what the power flow finds."""

from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.scenarios.outages import Outages, n_minus_one
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.intact_state import IntactState
from lumina_engine.solver.problems.outage_estimate import OutageEstimator
from lumina_engine.solver.problems.power_flow import PowerFlow
from lumina_engine.solver.results import Family


@pytest.fixture(scope="module")
def optimised():
    network, rng = read_case(find_case("case500")), np.random.default_rng(0)
    factors = rng.uniform(0.2, 1.6, (8, len(network.buses)))
    conditions = scaled_loads(network, factors)
    return network, conditions, OpfSolver(network).optimise(conditions).point


@pytest.mark.parametrize(
    "settings",
    [
        FlowSettings(limits_reference=True),
        FlowSettings("single", q_limits=False),
        FlowSettings(limits_reference=True, max_voltage_change_pct=0.3),
    ],
)
def test_an_outage_is_rated_only_if_its_island_dies_or_breaks_no_limit(optimised, settings):
    network, conditions, optimum = optimised
    outages, flow = Outages(network, n_minus_one(network)), PowerFlow(Circuit(network), settings)
    is_parted = np.zeros((len(outages), len(network.buses)), dtype=bool)
    is_parted[outages.separated().cells(np.arange(len(outages)))] = True
    has_unit, has_load = (
        is_parted[:, network.gens.bus[network.gen_on]],
        is_parted & (network.buses.pd > 0),
    )
    which = np.flatnonzero(has_unit.any(axis=1) & has_load.any(axis=1))
    before = flow.solve(conditions, optimum).point
    intact = IntactState(network, conditions, before, settings, optimum)
    estimate = OutageEstimator(outages).estimate(intact, which)
    scenario, place = np.divmod(np.arange(len(conditions) * len(which)), len(which))
    after = flow.screen(conditions, optimum, outages, scenario, which[place], True)

    broken, breaks = after.violated, np.zeros(len(place), dtype=bool)
    for row, family, element in zip(broken.row, broken.family, broken.element, strict=True):
        if family in (Family.THERMAL, Family.ANGLE):
            element = network.branches.from_bus[element]
        elif family in (Family.GEN_P, Family.GEN_Q):
            element = network.gens.bus[element]
        breaks[row] |= is_parted[which[place[row]], element]
    applies, lost = estimate.applies.ravel(), after.lost_load_mw
    assert not (applies & breaks).any()
    np.testing.assert_allclose(estimate.lost_load_mw.ravel()[applies], lost[applies], atol=1e-9)
    assert (applies & (lost > 0)).any()
    assert (applies & (lost == 0)).any()
    assert breaks.any() or not settings.q_limits


def test_the_loss_of_a_grids_only_source_is_not_estimated():
    network = read_case(find_case("case14"))
    gens, branches = network.gens, network.branches
    alone = replace(gens, status=gens.bus == 0, pmax=gens.pmax + 1e3, qmax=gens.qmax + 1e3)
    feeder = replace(
        network,
        buses=replace(network.buses, pd=network.buses.pd / 4, qd=network.buses.qd / 2),
        gens=replace(alone, qmin=gens.qmin - 1e3),
        branches=replace(branches, status=np.arange(len(branches)) != 1),
    )
    outages, settings = Outages(feeder, n_minus_one(feeder)), FlowSettings()
    conditions = scaled_loads(feeder, np.ones((1, 14)))
    point = PowerFlow(Circuit(feeder), settings).solve(conditions).point
    intact = IntactState(feeder, conditions, point, settings, None)
    found = OutageEstimator(outages).estimate(intact, np.arange(len(outages)))
    refused = [outages.contingencies[k].name for k in np.flatnonzero(~found.applies[0])]
    assert refused == ["branch:1", "gen:1"]
