from dataclasses import replace

import numpy as np
import pytest

from lumina_engine.errors import InputError
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.contingencies.reader import read_contingencies
from lumina_engine.network.islands import bridges, islands
from lumina_engine.scenarios import limits
from lumina_engine.scenarios.outages import Contingency, Outages, n_minus_one, outage_notes
from lumina_engine.scenarios.region import Region
from lumina_engine.scenarios.sampling import scaled_sweep


@pytest.fixture(scope="module")
def case118():
    return read_case("case118")


@pytest.fixture
def listed(case118, tmp_path):
    def listed(text):
        (tmp_path / "outages.csv").write_text(text)
        return read_contingencies(tmp_path / "outages.csv", case118)

    return listed


def test_n_minus_one_takes_what_is_in_service(network):
    case = replace(
        network,
        branches=replace(network.branches, status=np.arange(20) != 1),
        gens=replace(network.gens, status=np.arange(5) != 4),
    )
    names = [one.name for one in n_minus_one(case)]
    assert len(names) == 23 and names[:2] == ["branch:1", "branch:3"] and names[-1] == "gen:4"
    assert n_minus_one(case, committed=np.ones(5, bool))[-1] == Contingency("gen:5", gens=(4,))


def test_an_outage_of_an_open_branch_is_pointed_out(network):
    case = replace(network, branches=replace(network.branches, status=np.arange(20) != 1))
    assert outage_notes(case, n_minus_one(case)) == ()
    assert "part of spare." in outage_notes(case, [Contingency("spare", (0, 1))])[0]


def test_a_region_includes_its_ties(network):
    inside = n_minus_one(network, Region(areas=(1,)))
    assert [row for one in inside for row in one.branches] == list(range(10))
    assert [row for one in inside for row in one.gens] == [0, 1, 2]


def test_a_region_by_voltage(case118):
    ends = case118.branches.from_bus, case118.branches.to_bus
    highest = np.maximum(*(case118.buses.base_kv[end] for end in ends))
    assert (Region(min_kv=300).branches(case118) == (highest == 345)).all()
    for region in (Region(min_kv=500), Region(areas=(7,))):
        with pytest.raises(InputError):
            region.buses(case118)


def test_each_row_gets_its_own_contingency(network):
    island = Contingency("bus 14", branches=(16, 19))
    outages = Outages(network, [Contingency("unit", gens=(1,)), island, Contingency("spur", (13,))])
    intact = scaled_sweep(network, 1, 2, 2).conditions(np.array([0, 1, 0, 0]))
    intact = replace(intact, gen_on=np.tile(np.arange(5) != 2, (4, 1)))
    found, lost = outages.apply(intact, np.array([1, 1, 0, 2]))
    assert lost.tolist() == [14.9, 29.8, 0, 0]
    assert np.argwhere(~found.bus_on).tolist() == [[0, 13], [1, 13], [3, 7]]
    assert np.argwhere(~found.branch_on).tolist() == [[0, 16], [0, 19], [1, 16], [1, 19], [3, 13]]
    assert (~found.gen_on).sum(axis=1).tolist() == [1, 1, 2, 1]
    assert intact.gen_on[:, 1].all()
    assert outages.separated().cells(np.array([2]))[1].tolist() == [7]


def test_bridges_are_the_branches_that_cut_something_off(case118):
    status = np.random.default_rng(0).random(186) > 0.2
    case = replace(case118, branches=replace(case118.branches, status=status))
    _, first, last = bridges(case, status)
    splits = [islands(case, status & (np.arange(186) != row)).max() for row in range(186)]
    assert (last > first).tolist() == [count > islands(case).max() for count in splits]


@pytest.mark.parametrize(
    "text",
    [
        "name,branch,gen\nDouble,66,\nDouble,67,\nUnit,,3\n",
        "Contingency;Branches;Generator\nDouble;66, 67;\nUnit;;3\n",
        "Outage list\n\nname,elements,notes\nDouble,branch:66 Branch 67,x\nUnit,GEN:3,\n",
        "name,type,id\nDouble,line,66\nDouble,branch,67\nUnit,generator,3\n",
        "name,from_bus,to_bus,ckt,gen\nDouble,42,49,1,\nDouble,49,42,2,\nUnit,,,,3\n",
        "# no headings\nDouble: branch:66, branch:67\n\nUnit,gen:3\n",
    ],
)
def test_layouts_of_a_contingency_file(listed, text):
    assert listed(text) == [Contingency("Double", (65, 66)), Contingency("Unit", gens=(2,))]


def test_a_contingency_without_a_name_is_named_by_its_elements(listed):
    assert [one.name for one in listed("branch:12\ngen:3 branch:2\n")] == [
        "branch:12",
        "branch:2+gen:3",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,branch\na,1\nb,187\n", "row 3: The case has no branch:187"),
        ("name,gen\na,0\n", "no gen:0"),
        ("name,branch\na,1.5\n", "not a branch"),
        ("name,branch\na,-1\n", "not a branch"),
        ("name,branch\na,\n", "No branch or generator"),
        ("name,branch\na,1\n,2\n", "row 3: The name is empty"),
        ("name,branch\na,1\nb,2\nTotal,3\n", "is a total"),
        ("name,branch,colour\na,1,red\n", "column 'colour'"),
        ("name,from,to\na,42,49\n", "several circuits between buses 42 and 49. Give one of 1, 2"),
        ("name,from,to\na,1,118\n", "no branch between"),
        ("branch:1\nbus:4\n", "line 2"),
    ],
)
def test_faults_in_a_contingency_file_are_named(listed, text, expected):
    with pytest.raises(InputError, match=expected):
        listed(text)


def test_a_missing_rating_falls_back_branch_by_branch(network):
    ratings = {"rate_a": [1, 1, 1], "rate_b": [2, 2, np.inf], "rate_c": [3, np.inf, np.inf]}
    columns = {name: np.resize(np.array(rates, float), 20) for name, rates in ratings.items()}
    case = replace(network, branches=replace(network.branches, **columns))
    found = [limits.with_rating(case, rating).branches.rate_a[:3].tolist() for rating in "abc"]
    assert found == [[1, 1, 1], [2, 2, 1], [3, 2, 1]]


def test_emergency_voltage_limits(network):
    buses = limits.with_voltage_limits(network, 0.9, None).buses
    assert (buses.vmin == 0.9).all() and (buses.vmax == network.buses.vmax).all()
    for band in ((90, 110), (1.1, None)):
        with pytest.raises(InputError):
            limits.with_voltage_limits(network, *band)


def test_only_the_monitored_region_keeps_its_limits(network):
    case = limits.monitoring(network, Region(areas=(1,)))
    assert np.flatnonzero(np.isfinite(case.branches.rate_a)).tolist() == list(range(10))
    assert case.buses.number[case.buses.vmin == 0.94].tolist() == [1, 2, 3, 4, 5, 6, 8]


def test_relaxed_minimums_leave_pumps_their_range(network):
    case = replace(network, gens=replace(network.gens, pmin=np.array([50.0, -20, 0, 0, 0])))
    assert limits.with_relaxed_pmin(case).gens.pmin.tolist() == [0, -20, 0, 0, 0]


def test_a_name_spelled_in_two_ways_does_not_split_its_contingency(network, tmp_path):
    (path := tmp_path / "list.csv").write_text("name,branch\nDouble,1\nDOUBLE,2\n")
    with pytest.raises(InputError, match="row 3: 'DOUBLE' and 'Double' could be one contingency"):
        read_contingencies(path, network)


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("From Bus Number,To Bus Number,Id\n1,2,1\n2,3,1\n", ["branch:1", "branch:3"]),
        ("id,from,to\n7,1,2\n8,2,3\n", ["7", "8"]),
    ],
)
def test_an_id_after_the_buses_is_a_circuit(network, tmp_path, table, names):
    (path := tmp_path / "list.csv").write_text(table)
    found = [(one.name, one.branches) for one in read_contingencies(path, network)]
    assert found == list(zip(names, [(0,), (2,)], strict=True))
