"""Ratings that are currents, against pandapower's own loadings and optimum."""

import numpy as np
import pandapower as pp
import pytest
from pytest import approx

import lumina_app
from lumina_engine.io.cases.matpower.writer import case_text
from lumina_engine.io.cases.storage import network_bytes, network_from_bytes
from lumina_engine.network.fingerprint import fingerprint
from lumina_engine.network.physics import monitored_flows

pytestmark = pytest.mark.filterwarnings("ignore")

AS_RUNPP = {"dispatch": "scheduled", "slack": "single", "q_limits": False}


def weak_feeder():
    """Its far bus is below 0.85 p.u., and its windings are not rated at their buses' voltages."""
    net = pp.create_empty_network()
    for kv in (110, 110, 20, 20, 20, 10):
        pp.create_bus(net, kv, min_vm_pu=0.8, max_vm_pu=1.1)
    pp.create_ext_grid(net, 0, 0.97)
    pp.create_line_from_parameters(net, 0, 1, 40, 0.2, 0.4, 9, max_i_ka=0.4)
    pp.create_line_from_parameters(net, 3, 2, 12, 0.2, 0.35, 9, max_i_ka=0.35)
    pp.create_transformer_from_parameters(net, 1, 2, 25, 110, 21, 0.3, 12, 14, 0.07)
    pp.create_transformer3w(net, 1, 4, 5, "63/25/38 MVA 110/20/10 kV", tap_pos=4)
    net.trafo3w["vn_lv_kv"] = 10.5
    for bus, mw in ((3, 9.5), (4, 6), (5, 20)):
        pp.create_load(net, bus, mw, 0.4 * mw)
    pp.create_poly_cost(net, 0, "ext_grid", 20)
    unit = {"min_p_mw": 0, "max_p_mw": 8, "min_q_mvar": 0, "max_q_mvar": 0}
    pp.create_poly_cost(net, pp.create_sgen(net, 3, 0, controllable=True, **unit), "sgen", 90)
    return net


def screen(case, folder, **options):
    return lumina_app.screen(case, model="none", jobs=1, out=folder, **options)


@pytest.mark.parametrize("trafo_loading", ["current", "power"])
def test_loadings_are_those_of_runpp(tmp_path, trafo_loading):
    net = weak_feeder()
    pp.set_user_pf_options(net, trafo_loading=trafo_loading)
    run = screen(net, tmp_path / "run", **AS_RUNPP)
    pp.runpp(net, numba=False)
    expected = np.r_[net.res_line.loading_percent, net.res_trafo.loading_percent]
    solved = run.solve_one(0)
    flow, rating = solved.proof.before, solved.network.branches.rate_a
    in_numpy = 100 * monitored_flows(solved.network, solved.conditions, flow.point) / rating
    for loading in (flow.loading_pct[0], in_numpy[0]):
        assert loading[:3] == approx(expected, abs=1e-3)
        if trafo_loading == "current":
            assert loading[3:].max() == approx(net.res_trafo3w.loading_percent[0], abs=1e-3)

    # Line 1 is within its rating in MVA, and past it in amperes.
    line, row = net.res_line.loc[1], run.scenarios().row(0, named=True)
    assert net.res_bus.vm_pu[3] < 0.85
    assert np.hypot(line.p_to_mw, line.q_to_mvar) < 3**0.5 * 20 * 0.35
    assert row["verdict"] == "needs_action"
    assert row["before_loading_pct"] == approx(line.loading_percent, abs=1e-3)
    assert f"carries {line.loading_percent:.1f} % of its rating" in row["reason"]


@pytest.mark.parametrize("trafo_loading", ["current", "power"])
def test_the_optimum_holds_the_current_and_pandapower_confirms_it(tmp_path, trafo_loading):
    net = weak_feeder()
    pp.set_user_pf_options(net, trafo_loading=trafo_loading)
    run = screen(net, tmp_path / "run", dispatch="optimal")
    optimum = run.solve_one(0).proof.optimum
    net.sgen["p_mw"] = optimum.point.pg[0, 1]
    pp.runpp(net, numba=False)
    assert net.sgen.p_mw[0] > 0.4
    assert net.res_line.loading_percent[1] == approx(100, abs=0.01)
    assert optimum.loading_pct[0, 1] == approx(100, abs=0.01)
    checked = run.verify([0], jobs=1).row(0, named=True)
    assert checked["verification"] == "confirmed"
    assert "same least cost" in checked["verification_detail"]


def test_currents_outlive_storage_and_the_matpower_export(raw, read, refusal):
    case = raw({"33, 0, 0,": "33, 1, 0,"})
    assert fingerprint(network_from_bytes(network_bytes(case))) == fingerprint(case)
    assert fingerprint(case) != fingerprint(raw())
    text = case_text(case, "valley")
    assert "Some ratings are currents" in text
    np.testing.assert_array_equal(read(text=text).branches.rated_vm, case.branches.rated_vm)
    assert "for each of 8 branches" in refusal("mpc.branch_rated_vm(1, :) = [];", text=text)
