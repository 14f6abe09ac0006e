import numpy as np
import polars as pl
import pytest

import lumina_app
from lumina_app.cli.app import run as command
from lumina_engine.errors import InputError
from lumina_engine.io.samples import find_case
from lumina_engine.planning import find_remedies

NO_UNIT_IN_TOWN = "1 100 1  20 0", "1 100 0  20 0"
# A cable whose charging alone overloads it, with nothing at its far end to absorb any.
CABLE = ("0 0.001 0 100 100 100", "0 0.001 1.5 100 100 100"), NO_UNIT_IN_TOWN


def screened(case, **options):
    return lumina_app.screen(case, model="none", jobs=1, **options)


def totals(table):
    return dict(table.group_by("alternative", maintain_order=True).agg(pl.sum("amount")).rows())


def test_an_overload_is_cured_by_uprating_or_by_shedding_as_much(pair):
    found = screened(pair(), scale=(2.25, 2.25, 1)).alternatives("225%")
    assert totals(found) == pytest.approx({"Uprating": 15, "Load shedding": 15}, abs=0.01)
    assert found["name"].to_list() == ["branch 1 (1–2)", "bus 2 (Town)"]


def test_a_reactor_comes_first_for_a_cable_that_its_charging_overloads(pair):
    run = screened(pair(*CABLE))
    found = run.alternatives("base")
    # At 0.9 p.u. the cable makes 121.5 MVAr, and 60 MW leave room for 80.
    assert found.row(0)[:3] == ("Reactive support", "reactor", "bus 2 (Town)")
    assert found["amount"][0] == pytest.approx(121.5 - 80, abs=0.3)
    assert "Uprating" in totals(found)
    assert run.remedies().table["remedy", "amount"].rows() == [("reactor", 43)]


def test_a_row_that_is_not_infeasible_needs_nothing(pair):
    run = screened(pair())
    assert run.alternatives("base").is_empty()
    remedies = run.remedies()
    assert (len(remedies.table), remedies.case, remedies.after) == (0, None, None)


@pytest.mark.parametrize(
    ("edit", "remedy", "amount"),
    [
        (("1 100 1 500 0", "1 100 1 30 0"), "generation", 11),
        (("1 100 1 500 0", "1 100 1 500 80"), "storage", 21),
    ],
)
def test_generation_or_storage_is_the_last_resort(pair, edit, remedy, amount):
    remedies = screened(pair(edit)).remedies()
    assert remedies.table["remedy", "amount"].rows() == [(remedy, amount)]
    assert "infeasible" not in remedies.after.scenarios()["verdict"]


def test_outages_are_cured_at_their_emergency_rating(pair, tmp_path):
    line = "    1 2 0 0.001 0 100 100 100 0 0 1 -360 360;\n"
    case = pair((line, line + line.replace("100 100 100", "25 30 35")))
    (outages := tmp_path / "line.txt").write_text("branch:1\n")
    remedies = screened(case, outages=outages).remedies()
    assert remedies.table["name", "amount", "rows_cured"].rows() == [("branch 2 (1–2)", 11, 1)]
    assert remedies.after.network.branches.rate_b.tolist() == [100, 41]


def test_the_sample_year_is_cured_and_needs_every_addition(tmp_path):
    year = screened("case118", loads="case118_year")
    remedies = year.remedies(tmp_path / "upgraded.m", jobs=1)
    assert len(remedies.after) == 8760
    assert set(remedies.after.scenarios()["verdict"]) <= {"ok", "tight"}
    assert 1 < len(remedies.table) <= 6
    left, last = remedies.table["rows_left"], remedies.table["rows_cured"][-1]
    assert left.is_sorted(descending=True) and left.tail(2).to_list() == [last, 0]

    hours = year.flagged().filter(verdict="infeasible")["row"]
    year.export(loads := tmp_path / "hours.csv", hours, loads=True)
    ratings, first_new = year.network.branches.rate_a, len(year.network.gens)
    for line in remedies.table.to_dicts():
        if line["kind"] == "branch":
            undo = f"mpc.branch({line['element']}, 6) = {ratings[line['element'] - 1]};"
        else:
            network = remedies.after.network
            at = network.buses.number[network.gens.bus[first_new:]]
            undo = f"mpc.gen({first_new + 1 + np.argmax(at == line['element'])}, 8) = 0;"
        (without := tmp_path / "without.m").write_text(remedies.case.read_text() + undo)
        back = screened(without, loads=loads).scenarios().filter(verdict="infeasible")
        assert len(back) == line["rows_cured"] > 0
        assert back["shed_mw"].sum() == pytest.approx(line["shed_mwh"], rel=1e-3)


def test_nothing_of_the_users_is_written_over(pair, tmp_path):
    run = screened(case := pair(*CABLE))
    (own := tmp_path / "own.m").write_text("mine")
    for to, more in (
        (own, {}),
        (case, {"overwrite": True}),
        (run.folder / "inputs" / "case" / "new.m", {}),
        (None, {"out": run.folder, "overwrite": True}),
    ):
        with pytest.raises(InputError):
            run.remedies(to, **more)
    assert (own.read_text(), len(lumina_app.open_run(run.folder).flagged())) == ("mine", 1)


@pytest.mark.parametrize("option", ["to", "out"])
def test_a_place_that_cannot_be_written_is_refused_before_any_sizing(pair, tmp_path, option):
    run, stages = screened(pair(*CABLE)), []
    (file := tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"(?s)cannot be written.*--{option}"):
        find_remedies(run, **{option: file / "new.m"}, progress=lambda *stage: stages.append(stage))
    assert not stages


def test_the_list_does_not_depend_on_the_cores():
    run = screened("case30", scale=(1.1, 1.6, 6))
    one, three = (run.remedies(jobs=jobs).table for jobs in (1, 3))
    assert len(one) > 2
    assert one.equals(three)


def test_a_change_table_that_the_run_read_is_not_written_over(pair, tmp_path):
    text = "define_constants;\nchgtab = [1 0 CT_TGEN 2 GEN_STATUS CT_REP 0];\n"
    (outages := tmp_path / "contab.m").write_text(text)
    with pytest.raises(InputError, match="never written over"):
        screened(pair(*CABLE), outages=outages).remedies(outages, overwrite=True)
    assert outages.read_text() == text


@pytest.mark.parametrize(
    "options",
    [{"confirm": "none"}, {"model": "none", "dispatch": "scheduled", "redispatch": False}],
)
def test_rows_that_a_run_left_open_are_solved_before_anything_is_sized(options):
    remedies = lumina_app.screen("case14", scale=(1.17, 1.3, 4), **options).remedies()
    solved = screened("case14", scale=(1.17, 1.3, 4)).scenarios().filter(verdict="infeasible")
    assert remedies.before.scenarios().filter(verdict="infeasible")["row"].equals(solved["row"])
    assert set(remedies.before.scenarios()["evidence"]) == {"solved"}
    assert f"all {len(solved)} infeasible" in remedies.headline


def test_a_case_from_another_format_keeps_its_bus_numbers_when_screened_again(tmp_path):
    import pandapower

    net = pandapower.create_empty_network()
    buses = pandapower.create_buses(net, 3, 110.0)
    pandapower.create_ext_grid(net, buses[0])
    for bus in buses[1:]:
        pandapower.create_line_from_parameters(net, buses[0], bus, 1, 0.01, 0.1, 0, 0.25)
        pandapower.create_load(net, bus, 10.0)
    pandapower.to_json(net, case := str(tmp_path / "feeders.json"))
    remedies = screened(
        case, loads=pl.DataFrame({"pd_1": [10.0, 20], "pd_2": [20.0, 60]})
    ).remedies()
    after = lumina_app.open_run(remedies.after.folder)
    assert remedies.headline == "1 addition cures the 1 infeasible scenario."
    assert after.network.buses.number.tolist() == [0, 1, 2]
    assert after.study.conditions(np.array([1])).pd.tolist() == [[0, 20, 60]]
    assert lumina_app.compare(remedies.before, after).edits[0].startswith("branch 2 (0–2")


def test_the_command_lists_additions_and_alternatives(capsys, tmp_path):
    folder = str(screened(find_case("case14"), scale=(1.2, 1.4, 3)).folder)
    assert command(["remedies", folder, "--format", "csv"]) == 0
    printed = capsys.readouterr()
    assert pl.read_csv(printed.out.encode())["rows_cured"].min() > 0
    assert "Screened again" in printed.err
    assert command(["remedies", folder, "--scenario", "140%"]) == 0
    assert "Load shedding" in capsys.readouterr().out
