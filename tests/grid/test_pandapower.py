import json
import sys

import numpy as np
import pandapower as pp
import pandapower.networks as bundled
import pytest
from pytest import approx

import lumina_app
from lumina_engine.errors import InputError
from lumina_engine.io.cases.matpower.writer import case_text
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.labels import branch_key, branch_label, gen_label
from lumina_engine.network.state import Conditions
from lumina_engine.scenarios.outages import n_minus_one
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.flow_results import FlowSettings
from lumina_engine.solver.problems.power_flow import PowerFlow

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def saved(tmp_path):
    def saved(net, edit=lambda tables: None):
        content = json.loads(pp.to_json(net))
        edit(content["_object"])
        (tmp_path / "net.json").write_text(json.dumps(content))
        return read_case(tmp_path / "net.json")

    return saved


def with_the_other_elements():
    net = bundled.example_multivoltage()
    net.trafo3w.loc[0, ["tap_pos", "shift_mv_degree", "shift_lv_degree"]] = 2, 0.0, 30.0
    net.trafo3w["tap_side"] = "mv"
    net.load["scaling"] = 0.9
    net.switch.loc[net.switch.index[net.switch.et == "b"][-1], "z_ohm"] = 0.01
    pp.create_storage(net, 34, 2.0, 10, q_mvar=0.5)
    pp.create_motor(net, 35, 1.5, 0.85, efficiency_percent=93, loading_percent=80)
    pp.create_ward(net, 33, 1, 2, 3, 4)
    pp.create_shunt(net, 33, q_mvar=-1, vn_kv=120, step=2, max_step=3)
    pp.create_dcline(net, 33, 32, -8, 2, 0.1, 1.01, 1.02)
    return net


def with_several_slacks():
    net = bundled.case14()
    net.gen.loc[1, "slack"] = True
    pp.create_ext_grid(net, 8, 1.04, va_degree=-3)
    return net


@pytest.mark.parametrize(
    "make",
    [
        with_several_slacks,
        bundled.case24_ieee_rts,
        bundled.example_simple,
        bundled.simple_mv_open_ring_net,
        with_the_other_elements,
    ],
)
def test_the_voltages_are_those_of_runpp(saved, make):
    net = make()
    pp.reset_results(net)
    case = saved(net)
    pp.runpp(net, numba=False)
    flow = PowerFlow(Circuit(case), FlowSettings("single", q_limits=False))
    point, count = flow.solve(Conditions.of(case)).point, len(net.bus)
    found = point.vm[0, :count] * np.exp(1j * np.radians(point.va[0, :count]))
    expected = net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))
    assert found == approx(expected.to_numpy(), abs=1e-4)


def test_elements_keep_their_table_index_and_name(saved, read):
    case = saved(bundled.example_simple())
    assert branch_label(case, 1) == "branch 2 (Line 2, 4–5, line 1)"
    assert branch_key(case, 4) == "branch:2-3#trafo0"
    assert gen_label(case, 2) == "generator 3 (static generator, bus 6, sgen 0)"
    assert case.gens.pmax.tolist() == [np.inf, 6, 2]
    assert case.branches.rate_a[0] == approx(3**0.5 * 110 * 0.588)
    assert read(text=case_text(case, "net")).buses.number.tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_an_equivalent_is_no_outage(saved):
    names = " ".join(one.name for one in n_minus_one(saved(bundled.example_multivoltage())))
    assert "trafo3w0" in names and "xward" not in names


def test_the_api_takes_a_network_and_finds_the_cost_of_runopp(tmp_path):
    net = bundled.case9()
    net.poly_cost = net.poly_cost.iloc[:2]
    pp.create_pwl_cost(net, 1, "gen", [[10, 100, 12.0], [100, 270, 30.0]])
    net.poly_cost["cp2_eur_per_mw2"] = 0.0  # pandapower cannot mix them with piecewise costs
    net.poly_cost["cp0_eur"] = 0.0
    run = lumina_app.screen(net, model="none", jobs=1, out=tmp_path / "run")
    pp.runopp(net, numba=False)
    assert run.scan().collect()["cost"][0] == approx(net.res_cost, rel=1e-4)
    assert lumina_app.open_run(tmp_path / "run").study.case.gens.id[0] == "ext_grid 0"


def test_a_file_imports_nothing_that_it_names(saved, tmp_path, monkeypatch):
    (tmp_path / "named_by_the_file.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    thing = {"_module": "named_by_the_file", "_class": "Thing", "_object": "{}"}

    def edit(tables):
        tables["extra"] = tables["name"] = thing
        tables["bus"]["_module"] = "named_by_the_file"
        rows = {"columns": ["object"], "index": [0], "data": [[thing]]}
        tables["controller"]["_object"] = json.dumps(rows)
        tables["mine"] = tables["controller"]

    assert "Controllers are not run" in " ".join(saved(bundled.example_simple(), edit).notes)
    assert "named_by_the_file" not in sys.modules


def test_what_cannot_be_modelled_is_refused_by_name(saved, tmp_path):
    net = bundled.example_simple()
    pp.create_svc(net, 4, 1, -10, 1.0, 140)
    with pytest.raises(InputError, match="1 element in service in the table svc"):
        saved(net)
    net.svc["in_service"] = False
    net.load["bus"] = 99
    with pytest.raises(InputError, match="bus 99"):
        saved(net)
    for text, message in (("[1]", "not a pandapower network"), ('{\n"bus"', "line 2")):
        (tmp_path / "other.json").write_text(text)
        with pytest.raises(InputError, match=message):
            read_case(tmp_path / "other.json")


def test_an_island_without_a_slack_is_out_of_service(saved):
    net = bundled.case9()
    pp.create_load(net, bus := pp.create_bus(net, 345), 5)
    pp.create_sgen(net, bus, 2)
    case = saved(net)
    assert case.bus_on.tolist() == [True] * 9 + [False]
    assert "as in runpp: 1, first bus 9" in case.notes[-1]


@pytest.mark.parametrize("base_mva", [100.0, 1000.0])
def test_a_small_grid_with_switches_on_a_large_base_solves_as_in_runpp(base_mva):
    net = bundled.example_simple()
    net.sn_mva = base_mva
    run = lumina_app.screen(net, model="none", slack="single", q_limits=False)
    pp.runpp(net, numba=False)
    verdict, *extremes = run.scenarios()["verdict", "before_min_vm", "before_max_vm"].row(0)
    assert verdict == "ok"
    assert extremes == approx([net.res_bus.vm_pu.min(), net.res_bus.vm_pu.max()], abs=1e-5)
