"""Series as operators and other programs publish them, on a five-bus case of 130 MW."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from lumina_engine.errors import InputError
from lumina_engine.io import ColumnError, read_case, read_sweep
from lumina_engine.io.sweeps.storage import sweep_table

ZONES_BY_NAME = """Time Stamp,Name,Load
2031-07-21 17:00,NORTH,130
2031-07-21 17:00,SOUTH,150
2031-07-21 17:00,COAST,140
2031-07-21 18:00,NORTH,125
2031-07-21 18:00,SOUTH,145
2031-07-21 18:00,COAST,138
"""
EXTRA_COLUMNS = """start_utc,region,Valley Demand (MWh),checked
2031-07-21 17:00,VAL,130,TRUE
2031-07-21 18:00,VAL,125,TRUE
"""
SYSTEM_SHAPE = """timestamp,total
2031-07-21 04:00,12000
2031-07-21 12:00,18000
2031-07-21 20:00,20000
"""
LOAD_IDS = """Date,Time,Total MW Load,Bus 2 #1 MW,Bus 3 #1 MW,Bus 3 #2 MW,Bus 4 #1 MW
7/21/2031,12:00:00 AM,125,20,35,22,48
7/21/2031,1:00:00 AM,120,19,34,21,46
"""


@pytest.fixture(scope="module")
def network():
    """Buses Plant, Mill, Town, Port and Farm; units Coal_1, Gas_1 and Wind_1."""
    case = read_case(Path(__file__).with_name("five.m"))
    return replace(
        case,
        area_names={1: "Uplands", 2: "Port"},
        gens=replace(case.gens, id=("1", "G2", "1")),
        branches=replace(case.branches, circuit=("1",) * 6),
    )


def everything(sweep):
    return sweep.conditions(np.arange(len(sweep)))


def totals(sweep):
    return everything(sweep).pd.sum(axis=1).tolist()


def labels(sweep):
    return sweep.labels(np.arange(len(sweep)))


def day_by_hour(prefix=""):
    days = [f"2031,7,{21 + d}," + ",".join(str(221 + d + 2 * h) for h in range(24)) for d in (0, 1)]
    return "\n".join(["Year,Month,Day," + ",".join(f"{prefix}{h + 1}" for h in range(24)), *days])


def refused(read, text, **options):
    with pytest.raises(ColumnError) as caught:
        read(text, **options)
    return caught.value


def suggested(error):
    return shlex.split(error.remedy.partition("Edit this and add it: ")[2])[1::2]


def test_zones_that_the_case_lacks_are_asked_about(read):
    error = refused(read, ZONES_BY_NAME)
    assert "no bus or area or zone named 'NORTH', 'SOUTH', 'COAST'" in error.problem
    assert error.headings == ["Time Stamp", "Name", "Load", "NORTH", "SOUTH", "COAST"]
    assert totals(read(ZONES_BY_NAME, column_map=["Load=total"])) == approx([420, 408])
    by_area = read(ZONES_BY_NAME, column_map=["north=area_1", "South=area_2", "COAST=area_2"])
    assert by_area.source.cells.values.tolist() == [[130, 290], [125, 283]]


def test_a_sum_that_lacks_a_part_is_refused(refusal):
    short = ZONES_BY_NAME.removesuffix("2031-07-21 18:00,COAST,138\n")
    assert "no row for 'COAST'" in refusal(short, column_map=["Load=total"])


def test_a_table_of_days_by_hours(read):
    hours = [221 + day + 2 * hour for day in (0, 1) for hour in range(24)]
    sweep = read(day_by_hour())
    assert totals(sweep) == approx(hours) and sweep.hours_per_row == 1
    assert labels(sweep)[::47] == ["2031-07-21 00:00", "2031-07-22 23:00"]
    case57 = read_case("case57")
    assert "times of a day, or buses" in refused(read, day_by_hour(), case=case57).problem
    assert totals(read(day_by_hour(), case=case57, column_map="hourly=total")) == approx(hours)
    assert totals(read(day_by_hour("HE"), case=case57)) == approx(hours)
    assert len(read(day_by_hour(), case=case57, columns="bus")) == 2


def test_hour_ending_stamps(read):
    stamps = (
        "10/30/2031 22:00,130\n10/30/2031 23:00,125\n10/30/2031 24:00,120\n10/31/2031 01:00,110"
    )
    sweep = read("Hour Ending,total\n" + stamps)
    assert [label[-5:] for label in labels(sweep)] == ["21:00", "22:00", "23:00", "00:00"]
    assert sum(totals(sweep)) * sweep.hours_per_row == approx(485)


def test_ranges_over_the_end_of_daylight_saving(read):
    rows = [f"26.10.2031 0{h}:00 - 26.10.2031 0{h + 1}:00,110\n" for h in (1, 2, 2, 3)]
    found = labels(read("Time (CET/CEST),total\n" + "".join(rows)))
    assert [label[11:] for label in found] == ["01:00", "02:00", "02:00 (2)", "03:00"]


def test_only_the_hour_that_daylight_saving_skips_may_be_empty(read, refusal):
    night = "timestamp,total\n{0} 00:00,112\n{0} 01:00,110\n{0} 02:00,\n{0} 03:00,100\n"
    assert totals(read(night.format("30.03.2031"))) == approx([112, 110, 100])
    for date in ("26.03.2031", "26.10.2031"):
        assert "row 4, column 'total': This cell is empty" in refusal(night.format(date))


def test_a_refusal_gives_a_map_that_works(read):
    error = refused(read, EXTRA_COLUMNS)
    assert error.rows[1] == ["2031-07-21 18:00", "VAL", "125", "TRUE"]
    assert error.meanings == ["time", "ignore", "total", "ignore"]
    for column_map in (suggested(error), dict(zip(error.headings, error.meanings, strict=True))):
        assert totals(read(EXTRA_COLUMNS, column_map=column_map)) == approx([130, 125])


def test_the_guessed_meanings_leave_a_name_as_a_label(read):
    error = refused(read, text := "name,MW peak\nsummer,130\nwinter,110\n")
    sweep = read(text, column_map=dict(zip(error.headings, error.meanings, strict=True)))
    assert sweep.names == ("summer", "winter")


def test_with_a_map_unknown_columns_are_left_out_with_a_note(read):
    sweep = read(EXTRA_COLUMNS, column_map=["valley demand (mwh)=total"])
    assert sweep.notes == ("Not used: columns 'region', 'checked'.",)


def test_an_abbreviated_area_is_guessed(read):
    assert suggested(refused(read, "UPLD,area port\n25,90\n")) == ["UPLD=area_Uplands"]


def test_a_map_in_a_file(read, tmp_path):
    (tmp_path / "map.csv").write_text('heading;meaning\n\n"Valley Demand (MWh)";area_Uplands\n')
    sweep = read(EXTRA_COLUMNS, column_map=str(tmp_path / "map.csv"))
    assert everything(sweep).pd[:, 1] == approx([130, 125])


@pytest.mark.parametrize("heading", ["total", "Load (MW)"])
def test_another_systems_load_is_refused_until_it_is_a_shape(read, heading):
    text = SYSTEM_SHAPE.replace("total", heading)
    assert suggested(error := refused(read, text)) == [f"{heading}=shape"]
    assert totals(read(text, column_map=suggested(error))) == approx([78, 117, 130])
    assert totals(read(text, column_map={heading: "total (MW)"}))[0] == approx(12000)


def test_a_series_of_doubtful_size_gets_a_note(read):
    assert "about 400 MW, where the case has 130" in read("total\n400\n").notes[0]
    assert read("total\n140\n").notes == ()


def test_a_pattern_passes_over_an_index_and_notes(read):
    sweep = read(",London,Oslo,notes\n0,100,400,a\n1,600,400,b\n", column_map="*=shape")
    assert totals(sweep) == approx([65, 130])


def test_shapes_by_area(read):
    sweep = read("a,b\n500,10\n1000,5\n", column_map=["a=shape area_1", "b=shape area_2"])
    assert sweep.source.cells.values.tolist() == [[10, 110], [20, 55]]


@pytest.mark.parametrize(
    "text",
    [
        "118.5\n121.25\n130.0\n",
        "2031-07-21 01:00,118.5\n2031-07-21 02:00,121.25\n2031-07-21 03:00,130",
    ],
)
def test_a_file_without_headings(read, text):
    assert totals(read(text)) == approx([118.5, 121.25, 130])


def test_the_refusal_quotes_the_headings_and_not_the_data(read):
    text = "utc_timestamp,XX_load,XX_solar,XX_wind\n2031-07-21T00:00:00Z,110.5,0,25\n"
    assert refused(read, text).problem.startswith("'XX_load', 'XX_solar', 'XX_wind' are not")
    assert "'XX', 'YY'" in refused(read, "XX,YY\n2,3\n20,60\n").problem


def test_the_loads_of_a_bus_add_up(read):
    wide = read(LOAD_IDS)
    assert totals(wide) == approx([125, 120])
    long = read("scenario,bus,id,pd\na,3,1,35\na,3,2,22\na,2,1,20\na,4,1,48\n")
    assert everything(long).pd[0].tolist() == everything(wide).pd[0].tolist() == [0, 20, 57, 48, 0]


@pytest.mark.parametrize(
    ("named", "numbered", "cell"),
    [
        ("Wind_1", "pmax_3", 35.5),
        ("wind 1 (kW)", "pmax_3 (kW)", 35500),
        ("Town", "pd_3", 50),
        ("Town (MVAr)", "qd_3", 10),
        ("add_Mill", "add_2", 5),
        ("Uplands", "area_1", 25),
        ("area_Port", "area_2", 100),
        ("pg_Gas_1", "pg_2", 40),
        ("Gas_1 vg", "vg_2", 1.02),
        ("pg_2#G2", "pg_2", 40),
        ("Gen 5 #1 MW", "pg_3", 40),
        ("status_Coal_1", "status_1", 0),
        ("branch_2-4#1", "branch_6", 0),
        ("rating_2-4#1", "rating_6", 120),
    ],
)
def test_headings_by_name(read, named, numbered, cell):
    assert read(f"{named}\n{cell}\n").digest == read(f"{numbered}\n{cell}\n").digest


def test_a_name_that_two_elements_share(read, network):
    assert "'Port' could be pd_4 or area_2" in refused(read, "Port\n50\n").problem
    assert read("Port,Town\n50,60\n").digest == read("pd_4,pd_3\n50,60\n").digest
    shifted = replace(network.buses, name=tuple(f"Bus {n}" for n in range(5)))
    case = replace(network, buses=shifted)
    assert "could be pd_2 or pd_3" in refused(read, "Bus 2\n50\n", case=case).problem
    assert everything(read("Bus 2\n50\n", case=case, column_map="Bus *=pd")).pd[0, 2] == 50


@pytest.mark.parametrize(
    ("long", "wide"),
    [
        (
            "scenario,bus,pd,qd\na,Town,50,9\na,2,25,4\n",
            "scenario,pd_2,pd_3,qd_2,qd_3\na,25,50,4,9\n",
        ),
        ("scenario,bus,pd\na,Town,50\nb,TOWN.,55\n", "scenario,pd_3\na,50\nb,55\n"),
        ("scenario,name,load\na,Town,50\na,Mill,25\n", "scenario,pd_2,pd_3\na,25,50\n"),
        ("scenario,area,MW\na,Uplands,25\na,Port,90\n", "scenario,area_1,area_2\na,25,90\n"),
        ("scenario,unit,pg,vg\na,Gas_1,40,1.02\n", "scenario,pg_2,vg_2\na,40,1.02\n"),
        ("scenario,branch,status\na,6,off\n", "scenario,branch_6\na,0\n"),
    ],
)
def test_long_tables_by_name(read, long, wide):
    assert read(long).digest == read(wide).digest


@pytest.mark.parametrize("names", [("Q1", "Q2"), ("P2", "P3"), ("Town", "winter")])
def test_other_names_are_labels(read, names):
    assert read("name,load\n{},100\n{},110\n".format(*names)).names == names


def test_a_pattern_makes_named_units_a_schedule(read):
    sweep = read("hour,Gas_1,Wind_1,Town\n1,40,20,55\n", column_map="*=pg")
    assert sweep.digest == read("hour,pg_2,pg_3,pd_3\n1,40,20,55\n").digest


def test_energy_and_shares_become_mw(read):
    sweep = read("time,Load (MWh),Wind_1 (%)\n10:00,30,50\n10:15,25,10\n")
    assert totals(sweep) == approx([120, 100])
    assert everything(sweep).pmax[:, 2] == approx([45, 9])


def test_a_unit_runs_where_it_is_given_mw(read, network):
    gens = replace(network.gens, status=np.array([1, 1, 0], bool), pmin=np.array([0, 10.0, 0]))
    case = replace(network, gens=gens)
    sweep = read("Wind_1,pg_2\n35.5,0\n0,20\n", case=case)
    assert everything(sweep).gen_on.tolist() == [[True, False, True], [True, True, False]]
    assert "1 generator switched off (3). Each runs" in sweep.notes[0]
    assert (
        read(sweep_table(sweep, np.arange(2)).write_csv(), case=case).source.columns
        == sweep.source.columns
    )
    assert everything(read("Wind_1,status_3\n35.5,0\n", case=case)).gen_on[0, 2] == 0


@pytest.fixture
def join(network, tmp_path):
    def join(*texts, **options):
        paths = [tmp_path / f"{name}.csv" for name in "abc"[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return read_sweep(paths, network, **options)

    return join


def test_files_join_on_time_however_it_is_spelled(join):
    load = "Year,Month,Day,Period,total\n2031,7,21,1,100\n2031,7,21,2,110\n"
    wind = "time,Wind_1\n21.07.2031 02:00,7\n21.07.2031 01:00,12\n21.07.2031 00:00,35.5\n"
    sweep = join(load, wind)
    assert totals(sweep) == approx([100, 110]) and sweep.name == "a.csv + b.csv"
    assert everything(sweep).pmax[:, 2].tolist() == [35.5, 12]
    assert "b.csv has 1 scenario that a.csv lacks, which are left out." in sweep.notes
    swapped = join(wind, load)
    assert totals(swapped) == approx([110, 100])
    assert "a.csv has 1 scenario that b.csv lacks, which are left out." in swapped.notes


def test_files_without_labels_must_be_of_one_length(join):
    with pytest.raises(InputError, match=r"a\.csv: The file lacks 1 scenario of b\.csv"):
        join("total\n100\n", "Wind_1\n20\n30\n")


def test_files_with_the_same_columns_follow_one_another(join):
    sweep = join(
        "scenario,shape\na,500\n", "scenario,shape\nb,1000\n", "scenario,Wind_1\nb,1\na,20\n"
    )
    assert labels(sweep) == ["a", "b"] and totals(sweep) == approx([65, 130])
    assert everything(sweep).pmax[:, 2].tolist() == [20, 1]


def test_a_heading_means_something_else_in_each_file(join):
    files = "scenario,value\na,25\n", "scenario,value\na,90\n"
    sweep = join(*files, column_map=["a.csv:value=area_1", "b.csv:value=area_2"])
    assert totals(sweep) == approx([115])
    with pytest.raises(InputError, match="also has scenario 'a'"):
        join(*files, column_map="value=total")


@pytest.mark.parametrize(
    ("text", "column_map", "expected"),
    [
        ("total\n100\n", ["totl=total"], "--map names 'totl', but no file"),
        ("x\n100\n", ["x=lode"], "the meaning 'lode'"),
        ("x\n100\n", ["x"], "neither a pair nor a file"),
        ("x\n0\n", ["x=shape"], "cannot be scaled"),
        ("x\n100\n", ["x=pg"], "does not say which gen"),
        ("x,y\n1,1\n", ["x=vg_1", "y=vg_1"], "both give vg_1"),
        ("scenario,Load (MWh)\na,100\n", None, "no duration"),
        ("scenario,unit,MW\na,Gas_1,40\n", ["unit=gen"], "the values are pmax or"),
        ("scenario,bus,pd\na,Twon,50\na,Mill,20\n", None, "no bus named 'Twon'"),
        ("scenario,bus,pd\na,Twon,50\na,Mill,20\n", ["pd=pd"], "no bus named 'Twon'"),
    ],
)
def test_faults_are_named(refusal, text, column_map, expected):
    assert expected in refusal(text, column_map=column_map)


def test_footnotes_are_left_out_and_a_time_of_day_is_guessed(read, refusal):
    table = "Date;Heures;Charge\n2031-07-21;00:00;100\n2031-07-21;00:30;110\n"
    footnotes = "Source: the operator\nThese data are given without any warranty of their use.\n"
    assert "Heures=time" in refusal(table + footnotes)
    sweep = read(table + footnotes, column_map=["Heures=time", "Charge=total"])
    assert totals(sweep) == approx([100, 110]) and "rows 4, 5" in sweep.notes[0]
    assert "This cell is empty" in refusal("scenario,total\nnight,100\nwinter peak with no wind,\n")
