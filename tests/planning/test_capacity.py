import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lumina_app
from benchmarks.capacity_peers import MATPOWER, IpoptCapacity
from benchmarks.referee import Grid
from lumina_app.cli.app import run as command
from lumina_engine.errors import InputError
from lumina_engine.io.bus_list import read_bus_list
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.planning import CapacityAnalysis, Hosting, Transfer, analysis, verify_capacity
from lumina_engine.study import Options, open_study

CASE30 = MATPOWER / "data" / "case30.m"
DISPATCHES = pytest.mark.parametrize("dispatch", ["optimal", "scheduled"])
LINE = "    1 2 0 0.001 0 100 100 100 0 0 1 -360 360;\n"
EXACT = {"tolerance": 0.0, "jobs": 1}


def hours(*totals, **columns):
    times = [f"2030-01-01 {hour:02}:00" for hour in range(len(totals))]
    return pl.DataFrame({"time": times, "total": [float(mw) for mw in totals], **columns})


def firm(run):
    return run.ranking().row(0, named=True)


@DISPATCHES
def test_a_line_limits_new_load_and_flagged_hours_are_counted_apart(pair, dispatch):
    loads = hours(60, 90, 130, 70)
    run = lumina_app.hosting(pair(), loads, at=2, size=55, dispatch=dispatch, **EXACT)
    line = firm(run)
    assert run.by_scenario(2)["mw"].to_list() == pytest.approx([60, 30, None, 50], abs=0.02)
    assert (line["limit"], line["scenario"]) == ("rating of branch 1 (1–2)", "2030-01-01 01:00")
    assert line["firm_mw"] == pytest.approx(30, abs=0.02)
    assert (line["scenarios"], line["flagged_before"], line["curtailed_hours"]) == (3, 1, 2)
    assert line["curtailed_mwh"] == pytest.approx(30, abs=0.04)
    assert any("1 of 4 scenarios" in note for note in run.notes)


@DISPATCHES
def test_units_that_have_no_more_room_end_it(pair, dispatch):
    case = pair(("1 100 1 500 0", "1 100 1 70 10"))
    load, generation = (
        firm(lumina_app.hosting(case, at="Plant", add=add, dispatch=dispatch, **EXACT))
        for add in ("load", "generation")
    )
    assert (load["limit"], generation["limit"]) == ("generation runs out", "units cannot run lower")
    assert (load["firm_mw"], generation["firm_mw"]) == pytest.approx((30, 50), abs=0.11)


@DISPATCHES
def test_the_worst_outage_sets_the_firm_value(pair, dispatch, tmp_path):
    case = pair((LINE, LINE + LINE.replace("100 100 100", "80 85 90")))
    (outages := tmp_path / "lines.txt").write_text("branch:1\nbranch:2\n")
    line = firm(lumina_app.hosting(case, at=[2], outages=outages, dispatch=dispatch, **EXACT))
    assert (line["outage"], line["limit"]) == ("branch:1", "rating of branch 2 (1–2)")
    assert line["firm_mw"] == pytest.approx(85 + 20 - 60, abs=0.02)


@DISPATCHES
@pytest.mark.parametrize(
    ("add", "allowed", "mw"), [("load", 0, 0), ("load", 75, 15), ("generation", 75, 0)]
)
def test_a_bus_that_an_outage_cuts_off_takes_only_the_load_that_may_be_lost(
    pair, dispatch, tmp_path, add, allowed, mw
):
    case = pair(("1 100 1  20 0", "1 100 0  20 0"))
    (outages := tmp_path / "line.txt").write_text("branch:1\n")
    options = {"outages": outages, "allow_lost_load": allowed, "dispatch": dispatch}
    line = firm(lumina_app.hosting(case, at=2, add=add, **options))
    assert (line["firm_mw"], line["limit"]) == (mw, "the bus is cut off")


@DISPATCHES
@pytest.mark.parametrize(
    ("rating", "mw", "limit"), [(100, 20, "units at bus 2 cannot run lower"), (52, 12, "rating")]
)
def test_a_transfer_ends_at_the_line_or_at_the_units_room(pair, dispatch, rating, mw, limit):
    case = pair(("100 100 100", f"{rating} 0 0"))
    run = lumina_app.transfer(case, source="area:1", sink="bus:Town", dispatch=dispatch, **EXACT)
    assert firm(run)["firm_mw"] == pytest.approx(mw, abs=0.02)
    assert limit in firm(run)["limit"]


@DISPATCHES
def test_an_island_that_stays_energised_takes_what_its_own_units_can_supply(
    pair, dispatch, tmp_path
):
    case = pair(("1 100 1  20 0", "1 100 1 90 0"))
    (outages := tmp_path / "line.txt").write_text("branch:1\n")
    run = lumina_app.hosting(case, scale=(0.8, 1, 20), at=2, outages=outages, dispatch=dispatch)
    assert (firm(run)["limit"], firm(run)["outage"]) == ("generation runs out", "branch:1")
    assert run.by_scenario()["mw"].to_list() == pytest.approx(
        90 - np.linspace(48, 60, 20), abs=0.11
    )


@DISPATCHES
def test_an_unlimited_source_is_not_said_to_run_out(pair, dispatch):
    case = pair(("300 -300 1 100 1 500 0", "Inf -Inf 1 100 1 Inf -Inf"))
    assert "no limit" in firm(lumina_app.hosting(case, at=1, dispatch=dispatch))["limit"]


def test_there_is_no_answer_rather_than_zero_where_every_scenario_is_flagged(pair):
    run = lumina_app.hosting(pair(), hours(130, 140), at="all", size=5)
    assert run.ranking()["firm_mw", "curtailed_mwh", "scenario"].null_count().row(0) == (2, 2, 2)
    assert "every scenario breaks a limit" in run.headline


def test_p99_leaves_out_one_scenario_in_a_hundred(pair):
    run = lumina_app.hosting(pair(), scale=(1, 1.995, 200), at=2, jobs=1)
    least = run.by_scenario()["mw"].sort()
    assert (firm(run)["firm_mw"], firm(run)["p99_mw"]) == (least[0], least[2])
    assert least[2] == pytest.approx(120 - 60 * 1.985, abs=0.01)


@pytest.mark.parametrize("add", ["load", "generation"])
def test_each_scenario_agrees_with_ipopt(add):
    run = lumina_app.hosting("case14", scale=(0.7, 1.0, 6), at=[4, 14], add=add, power_factor=0.95)
    peer, loads = IpoptCapacity(Grid(find_case("case14"))), run.study.conditions(np.arange(6))
    drawn = complex(1, 0.32868) * (1 if add == "load" else -1)
    for bus in (4, 14):
        theirs = [
            peer.hosting(*load, bus - 1, drawn).objective
            for load in zip(loads.pd, loads.qd, strict=True)
        ]
        assert run.by_scenario(bus)["mw"].to_list() == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "ask"),
    [
        ({}, lambda study: Hosting.of(study.case, "3,7,21,26")),
        ({}, lambda study: Hosting.of(study.case, "7,11,30", "generation")),
        ({"dispatch": "scheduled"}, lambda study: Hosting.of(study.case, "3,7,21,26")),
        ({"dispatch": "scheduled"}, lambda study: Transfer.of(study.sweep, "bus:2", "bus:1")),
        ({"redispatch": False}, lambda study: Hosting.of(study.case, "7,30")),
        ({"redispatch": False}, lambda study: Hosting.of(study.case, "7,9,30", "generation")),
    ],
)
def test_pruning_gives_what_solving_every_combination_gives(options, ask, tmp_path):
    study = open_study(CASE30, scale="0.45:0.75:16", options=Options(outages="n-1", **options))
    pruned, whole = (
        CapacityAnalysis(study, ask(study), tmp_path / str(prune), jobs=1, prune=prune).run()
        for prune in (True, False)
    )
    ours, theirs = (run.by_scenario()["mw"].drop_nulls().to_numpy() for run in (pruned, whole))
    assert (theirs > 1).sum() >= 8
    assert ours == pytest.approx(theirs, rel=5e-4, abs=2e-3)
    assert pruned.maximised() < whole.maximised() / 2


@pytest.mark.parametrize("outage", [False, True])
def test_a_voltage_that_breaks_its_limit_and_then_recovers_ends_it(pair, tmp_path, outage):
    """V = 1 + rP - (xP)²/2, nearly, passes 1.002 at 23 MW and is back below it at 177 MW."""
    weak = "    1 2 0.01 0.1 0 0 0 0 0 0 1 -360 360;\n"
    case = pair(
        (LINE, weak + LINE.replace("100 100 100", "250 0 0") * outage),
        ("2 2 60 0 0 0 2 1 0 110 1 1.1", "2 1 0 0 0 0 2 1 0 110 1 1.001"),
        ("1 3  0", "1 3 400"),
        ("1 100 1  20 0", "1 100 0  20 0"),
    )
    (outages := tmp_path / "line.txt").write_text("branch:2\n")
    options = {"dispatch": "scheduled", "outages": outages if outage else None}
    line = firm(lumina_app.hosting(case, at=2, add="generation", **options))
    assert line["limit"] == "high voltage at bus 2 (Town)"
    assert line["firm_mw"] == pytest.approx(22.6, abs=0.2)


def test_an_interrupted_run_carries_on_and_takes_a_new_size(pair, monkeypatch):
    monkeypatch.setattr(analysis, "_batch_answers", lambda _: 1)
    asked = {"scale": (1, 1.5, 12), "at": "all", "jobs": 1}
    whole = lumina_app.hosting(pair(), **asked)
    answers, chunks = whole.by_scenario(), sorted((whole.folder / "capacity").iterdir())
    chunks[-1].unlink()
    partial, written = lumina_app.open_run(whole.folder), chunks[0].stat().st_mtime_ns
    assert partial.ranking()["bus"].to_list() == [1]
    assert "partial" in partial.notes[0]

    again = lumina_app.hosting(pair(), size=40, **asked)
    assert (again.folder, chunks[0].stat().st_mtime_ns) == (whole.folder, written)
    assert again.by_scenario().equals(answers)
    assert again.ranking()["curtailed_hours"].to_list() == [0, 4]
    with pytest.raises(InputError, match="differs in its question"):
        lumina_app.hosting(pair(), add="generation", out=whole.folder, **asked)
    with pytest.raises(InputError, match="differs in its question"):
        lumina_app.screen(pair(), scale=(1, 1.5, 12), model="none", out=whole.folder)


@DISPATCHES
def test_verify_confirms_a_firm_value_and_catches_a_wrong_one(dispatch):
    options = {"scale": (0.5, 0.6, 2), "outages": "n-1", "dispatch": dispatch}
    run = lumina_app.hosting(CASE30, at=[7, 21, 24], **options)
    table = pl.read_parquet(stored := run.folder / "capacity" / "000000.parquet")
    factor = pl.col("candidate").replace_strict({0: 1.0, 1: 1.02, 2: 0.98})
    table.with_columns(pl.col("mw") * factor).write_parquet(stored)
    outcomes = verify_capacity(run, jobs=1, optimise=0).sort("bus")
    assert outcomes["verification"].to_list() == ["confirmed", "disagrees", "disagrees"]
    assert "already breaks" in outcomes["verification_detail"][1]
    assert "still holds" in outcomes["verification_detail"][2]


def test_verify_lets_the_reference_unit_of_an_optimum_give_way_at_its_mvar_limit():
    run = lumina_app.hosting("case14", at=[6, 14], redispatch=False)
    assert set(verify_capacity(run, jobs=1, optimise=0)["verification"]) == {"confirmed"}


def test_a_stored_hosting_run_of_format_2_opens(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "hosting-2"
    run = lumina_app.open_run(shutil.copytree(stored, tmp_path / "run"))
    assert run.question == Hosting((3, 4), "load", 0.98, 100.0)
    assert run.ranking()["bus", "limit", "scenario"].row(0) == (
        4,
        "rating of branch 1 (1–2)",
        "150%",
    )
    assert run.by_scenario(3)["mw"].to_list() == pytest.approx([169.095, 128.882], abs=1e-3)


def test_the_command_prints_a_line_for_each_candidate(pair, capsys):
    assert command(["hosting", str(pair()), "--at", "all", "--size", "70", "--format", "csv"]) == 0
    table = pl.read_csv(capsys.readouterr().out.encode())
    assert table["bus"].to_list() == [1, 2]
    assert table["curtailed_mwh"].to_list() == pytest.approx([0, 10], abs=0.02)
    assert (
        command(["transfer", str(pair()), "--from", "area:1", "--to", "area:2", "--format", "json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)[0]["firm_mw"] == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("hosting --at 7", "no bus 7"),
        ("hosting --at missing.csv", "Cannot read the file"),
        ("hosting --at ,", "No bus is named"),
        ("hosting --at 1 --size 0", "--size cannot be 0"),
        ("hosting --at 1 --size 1e308", "up to 1,000,000"),
        ("hosting --at 1 --size nan", "--size cannot be nan"),
        ("hosting --at 1 --power-factor 98", "out of range"),
        ("transfer --from 1 --to area:2", "area:1, zone:2 or bus:44"),
        ("transfer --from area:1 --to area:9", "Its areas are 1, 2"),
        ("transfer --from area:1 --to zone:1", "Generator 1 is in both"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(pair, capsys, words, message):
    assert command([*words.split(), str(pair())]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "2\n1\n",
        "2, 1",
        "site,bus,MW\nA,2.0,5\nB,1E+00,5\nTotal,,10\n",
        "# sites\n2\n\n1  # old mill\n",
        "site;Bus No.\nA;2\nB;1\n",
        "Sites\n\nbus,MW\nTown,5\nplant,6\n",
    ],
)
def test_a_file_of_buses_is_read_as_people_write_it(pair, tmp_path, text):
    (path := tmp_path / "sites.csv").write_text(text)
    assert read_bus_list(str(path), read_case(pair())) == [2, 1]


def test_columns_of_numbers_without_headings_are_refused(pair, tmp_path):
    (path := tmp_path / "sites.csv").write_text("1,2\n2,1\n")
    with pytest.raises(InputError, match="no headings"):
        read_bus_list(str(path), read_case(pair()))
