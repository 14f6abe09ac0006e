from dataclasses import replace

import numpy as np
import pytest
from pytest import approx


def everything(sweep):
    return sweep.conditions(np.arange(len(sweep)))


def test_a_named_bus_keeps_its_power_factor_and_the_rest_keep_the_case(read, network):
    loads = everything(read("scenario,pd_2,pd_3,qd_3\na,43.4,50,7\n"))
    assert loads.pd[0, 1:3].tolist() == [43.4, 50]
    assert loads.qd[0, 1:3] == approx([25.4, 7])
    assert (loads.pd[0, 3:] == network.buses.pd[3:]).all()
    assert (loads.qd[0, 3:] == network.buses.qd[3:]).all()
    assert loads.pd.flags.c_contiguous and loads.qd.flags.c_contiguous


def test_an_area_total_is_spread_as_in_the_case(read, network):
    loads = everything(read("area_1\n342.6\n"))
    factor = np.where(network.buses.area == 1, 2, 1)
    assert loads.pd[0] == approx(factor * network.buses.pd)
    assert loads.qd[0] == approx(factor * network.buses.qd)


def test_a_total_includes_the_buses_named_within_it(read):
    pd = everything(read("area_1,pd_3\n204.2,50\n")).pd[0]
    assert pd[:5] == approx([0, 43.4, 50, 95.6, 15.2])


def test_scale_multiplies_every_load(read, network):
    sweep = read("scale,pd_2\n2,30\n")
    assert everything(sweep).pd[0, 1:3] == approx([60, 188.4])
    assert "multiplies all loads" in sweep.notes[0]


def test_a_single_load_column_is_the_whole_grid(read, network):
    assert everything(read("name,Load (MW)\na,518\n")).pd[0] == approx(2 * network.buses.pd)


def test_a_column_that_adds_up_the_others_changes_nothing(read):
    assert read("pd_2,pd_3,Total\n20,90,110\n").digest == read("pd_2,pd_3\n20,90\n").digest


def test_a_new_load_has_no_power_factor(read):
    sweep = read("pd_7\n12\n")
    assert (everything(sweep).pd[0, 6], everything(sweep).qd[0, 6]) == (12, 0)
    assert "Bus 7" in sweep.notes[0]


def test_availability(read, network):
    case = replace(network, gens=replace(network.gens, status=np.arange(5) != 2))
    sweep = read("pmax_2,status_1,status_3\n10,1,off\n20,0,TRUE\n", case=case)
    conditions = everything(sweep)
    assert conditions.pmax[:, :2].tolist() == [[340, 10], [340, 20]]
    assert conditions.gen_on[:, :3].tolist() == [[True, True, False], [False, True, True]]
    assert sweep.committed.all()


def test_the_long_layout_gives_the_wide_one(read, same_conditions):
    long = read("scenario,bus,pd\nb,3,90\na,2,20\nb,2,25\n")
    same_conditions(everything(long), everything(read("pd_2,pd_3\n25,90\n20,94.2\n")))
    assert long.labels(np.arange(2)) == ["b", "a"]
    assert "In 1 scenario," in long.notes[0]


def test_a_name_beside_the_bus_does_not_split_scenarios(read):
    sweep = read("scenario,bus,name,pd\na,2,Hill,20\na,3,Dale,90\n")
    assert sweep.digest == read("scenario,pd_2,pd_3\na,20,90\n").digest


def test_one_extreme_scenario_is_not_a_wrong_unit(read):
    assert len(read("scale,pd_2\n1,20\n50,1e6\n")) == 2


def test_the_long_layout_by_area(read):
    long = read("scenario,area,load\na,1,150\na,2,80\n")
    assert long.digest == read("scenario,area_1,area_2\na,150,80\n").digest


def test_scenarios_that_each_name_one_bus_are_stored_sparsely(read, network):
    sweep = read("scenario,bus,pd,qd\n" + "".join(f"s{b},{b},30,5\n" for b in range(1, 15)))
    assert len(sweep.source.arrays()["value"]) == 28
    rows = np.array([13, 2, 2])
    expected = np.where(np.eye(14), 30, network.buses.pd)[rows]
    assert (sweep.conditions(rows).pd == expected).all()


@pytest.mark.parametrize(
    ("bare", "columns", "named"),
    [
        ("2,3", None, "pd_2,pd_3"),
        ("21,22", None, "zone_21,zone_22"),
        ("1,2", "area", "area_1,area_2"),
        ("1,2", "bus", "pd_1,pd_2"),
    ],
)
def test_bare_numbers(read, bare, columns, named):
    assert read(f"{bare}\n60,70\n", columns=columns).digest == read(f"{named}\n60,70\n").digest


def test_areas_and_zones_that_coincide_are_one_reading(read, network):
    case = replace(network, buses=replace(network.buses, area=network.buses.zone))
    assert everything(read("21,22\n200,50\n", case=case)).pd.sum() == approx(250)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("PD 2", "30"),
        ("Bus 2 (MW)", "30"),
        ("load_bus_2_mw", "30"),
        ("pd_2 [kW]", "30000"),
        ("pd2 in GW", "0.03"),
        ("pd_2 (p.u.)", "0.3"),
        ("ｐｄ＿２", "３０"),
        ("pd_2", "30000 kW"),
    ],
)
def test_spellings_and_units(read, heading, cell):
    assert everything(read(f"{heading}\n{cell}\n")).pd[0, 1] == approx(30)


@pytest.mark.parametrize("text", ["scale (%)\n150\n", "scale\n150%\n", "scale\n1.5\n"])
def test_scale_in_percent(read, text):
    assert everything(read(text)).pd.sum() == approx(388.5)


@pytest.mark.parametrize(
    ("heading", "cell", "guess", "stated"),
    [
        ("pd_2", 21700, "kW", "pd_2 (MW)"),
        ("qd_2", 12700, "kVAr", "qd_2 (MVAr)"),
        ("area_1", 1.7, "per unit", "area_1 (MW)"),
        ("scale", 105, "percent", "scale (factor)"),
        ("pmax_2", 0.8, "factors", "pmax_2 (MW)"),
    ],
)
def test_odd_sizes_are_questioned_until_the_unit_is_stated(
    read, refusal, heading, cell, guess, stated
):
    message = refusal(f"{heading}\n{cell}\n")
    assert guess in message and stated in message
    assert read(f"{stated}\n{cell}\n").source.arrays()["value"].tolist() == [cell]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("scenario,pd_99,pd_98\na,1,1\n", ["no bus 98, 99"]),
        ("scenario,bus,pd\na,2,20\na,77,5\n", ["row 3", "no bus 77"]),
        ("scenario,bus,pd\na,2.5,20\n", ["row 2", "whole number"]),
        ("scenario,bus,pd\na,2,20\na,2,21\n", ["row 3", "in row 2"]),
        ("scenario,bus,pd\na,2,21700\n", ["kW", "'pd (kW)'"]),
        ("scenario,bus,scale\na,2,1\n", ["column 'scale'", "wide layout"]),
        ("scenario,pd_2,wind\na,20,3\n", ["'wind' is not a column"]),
        ("scenario,pd_2,PD 2\na,20,3\n", ["Columns 2 and 3 both give pd_2"]),
        ("scenario,pd_2\na,20\n\nb,\n", ["row 4, column 'pd_2'", "empty"]),
        ("scenario,pd_2\na,20\nb,NaN\n", ["row 3, column 'pd_2'", "'NaN'"]),
        ("scenario,pd_2\na,1e400\n", ["row 2", "not a usable number"]),
        ("scenario,pd_2\na,20\n,21\n", ["row 3, column 'scenario'", "empty"]),
        ("scenario,pd_2\na,20\na,21\n", ["row 3", "'a' is already in row 2"]),
        ("scenario,pd_2\na,20\nb,21,5\n", ["row 3", "no heading", "decimal comma"]),
        ("scenario,pd_2,pd_3\na,20,90\nb,21\n", ["row 3, column 'pd_3'", "empty"]),
        ("1,2\n100,100\n", ["buses or areas", "--columns"]),
        ("2,3,50\n20,90,1\n", ["no bus 50"]),
        ("area_3\n100\n", ["no area 3", "1, 2"]),
        ("area_2,zone_22\n100,50\n", ["Bus 10 is in both"]),
        ("area_1,pd_3\n80,90\n", ["scenario 1", "less than"]),
        ("pd_2,pd_3,total\n20,90,300\n", ["not the sum"]),
        ("pmax_6\n10\n", ["no generator 6"]),
        ("pmax_2\n-10\n", ["negative"]),
        ("status_2\n2\n", ["not a status"]),
        ("scale\n1\n-1\n", ["row 3", "negative"]),
        ("scale (%)\n1.05\n", ["never pass 1.05 %"]),
        ("Load 1,Load 2\n100,100\n", ["--columns"]),
        ("pd_2 (MVAr)\n20\n", ["Give it in MW"]),
        ('scenario,pd_2\na,20\nb,"', ["row 3", "empty"]),
        ("pd_2,pd_3\n-,-\n20,90\n", ["row 2", "'-'"]),
        ("scenario\na\n", ["No column gives a load"]),
        ("scenario,scale\n", ["no rows"]),
        ("", ["empty"]),
    ],
)
def test_faults_are_named(refusal, text, expected):
    message = refusal(text)
    assert all(part in message for part in expected), message


def test_messages_and_labels_hold_no_escape_codes(read, refusal):
    assert "\x1b" not in refusal("scale,\x1b[31mred\n1,1\n")
    assert "\x1b" not in read("scenario,scale\n\x1b[31mred,1\n").labels(np.arange(1))[0]


def test_a_label_spelled_in_two_ways_does_not_split_its_scenario(read, refusal):
    message = refusal("scenario,bus,pd\nPeak,2,30\npeak,3,100\n")
    assert "row 3, column 'scenario': 'peak' and 'Peak' could be one scenario" in message
    assert len(read("scenario,scale\nA,1\na,1.1\n")) == 2


@pytest.mark.parametrize("headings", ["summer,winter", "2030,2035"])
def test_a_table_with_a_column_for_each_scenario_is_told_to_be_turned(read, refusal, headings):
    table = f"bus,{headings}\n2,20,21\n3,90,95\n"
    assert "a row for each bus" in refusal(table) and "transpose" in refusal(table)
    first, second = headings.split(",")
    sweep = read(table, column_map={first: "ignore", second: "pd"})
    assert sweep.conditions(np.arange(1)).pd[0, 1:3].tolist() == [21, 95]
