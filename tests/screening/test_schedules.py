"""The pipeline at a schedule and after outages, on grids whose answers can be worked by hand."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lumina_app
from lumina_app import InputError
from lumina_app.cli.app import run as command

HOURS = ["2030-07-01 00:00", "2030-07-01 01:00", "2030-07-01 02:00"]


def screen(case, loads=None, **options):
    frame = loads and pl.DataFrame(loads)
    return lumina_app.screen(case, frame, model="none", **options)


def row(run, outage=None, scenario=0):
    rows = run.scenarios().filter(pl.col("outage").eq_missing(outage), scenario_index=scenario)
    return rows.row(0, named=True)


@pytest.fixture
def corridor(tmp_path):
    """A cheap unit sends 100 MW over two lossless 60 MVA lines to a load beside a dear unit."""

    def write(rating=60, x=0.001, local_mw=80, local_mvar=50, costs=True):
        line = f"1 2 0 {x} 0 {rating} 0 0 0 0 1 -360 360;"
        (path := tmp_path / "corridor.m").write_text(
            f"""function mpc = corridor
            mpc.version = '2';
            mpc.baseMVA = 100;
            mpc.bus = [1 3 0 0 0 0 1 1 0 138 1 1.1 0.9; 2 2 100 0 0 0 1 1 0 138 1 1.1 0.9];
            mpc.gen = [
                1 100 0 300 -300 1 100 1 300 0;
                2 0 0 {local_mvar} {-local_mvar} 1 100 1 {local_mw} 0;
            ];
            mpc.branch = [{line} {line}];
            {"mpc.gencost = [2 0 0 2 10 0; 2 0 0 2 30 0];" if costs else ""}
            """
        )
        return path

    return write


def test_a_schedule_or_a_case_without_costs_is_taken_as_it_is(corridor):
    schedule = {"pg_1": [70], "pg_2": [30]}
    runs = screen(corridor(), schedule), screen(corridor(), schedule, dispatch="optimal")
    runs += screen(corridor()), screen(corridor(costs=False))
    expected = ["scheduled", "optimal", "optimal", "scheduled"]
    assert [run.record.dispatch for run in runs] == expected
    assert [row(run)["dispatch"] for run in runs] == expected
    assert [run.summary().method[0].split()[0].lower() for run in runs] == expected
    assert [row(run)["cost"] for run in runs[:2]] == pytest.approx([1600, 1000], abs=0.1)
    assert row(runs[0])["before_loading_pct"] == pytest.approx(100 * 35 / 60, abs=0.01)


def test_an_intact_schedule_can_be_ok_tight_in_need_of_action_or_infeasible(corridor):
    loads = {"pd_2": [100, 118, 140, 210], "pg_1": [100, 118, 140, 210]}
    run = screen(corridor(), loads, slack="single")
    ok, tight, overloaded, short = run.scenarios().to_dicts()
    assert list(run.scenarios()["verdict"]) == ["ok", "tight", "needs_action", "infeasible"]
    assert ok["headroom_pct"] == pytest.approx(20.12, abs=0.02)  # with the tolerance of 0.1 %
    assert (tight["headroom_pct"], tight["cause"]) == (pytest.approx(1.79, abs=0.02), "thermal")
    assert overloaded["moved_mw"] == pytest.approx(20, abs=0.05)
    assert overloaded["reason"].startswith(
        "Overload: branch 1 (1–2) carries 116.7 % of its rating, and 1 more limit breaks. Moving "
        "20.0 MW cures it: raise generator 2 (bus 2) by 20.0 MW, lower generator 1 (bus 1) by 20.0"
    )
    moves = run.actions([2]).filter(control="gen_mw").sort("element")
    assert moves["after"].to_list() == pytest.approx([120, 20], abs=0.05)
    assert (short["shed_mw"], short["before_loading_pct"]) == pytest.approx((10, 175), abs=0.05)


def test_the_closest_call_at_a_schedule_is_the_closest(corridor):
    over_the_lines = [60.0 + (7 * hour) % 40 for hour in range(40)]
    loads = {
        "pd_2": [110] * 40,
        "pg_1": over_the_lines,
        "pg_2": [110 - mw for mw in over_the_lines],
    }
    closest = screen(corridor(), loads, slack="single").summary().closest.row(0, named=True)
    assert closest["scenario_index"] == over_the_lines.index(99)
    assert closest["headroom_pct"] == pytest.approx(100 * (120.12 - 99) / 110, abs=0.02)


def test_a_unit_just_past_its_limit_is_moved(corridor):
    loads = {"pd_2": [300.2], "pg_1": [220], "pg_2": [80.2]}
    moved = row(screen(corridor(rating=0), loads))
    assert (moved["families"], moved["moved_mw"]) == ("gen_p", pytest.approx(0.2, abs=0.02))


def test_who_takes_up_the_slack(corridor):
    def sent(**options):
        run = screen(corridor(), {"pd_2": [128], "pg_1": [100]}, redispatch=False, **options)
        return 1.2 * row(run)["before_loading_pct"]

    assert sent(slack="single") == pytest.approx(128, abs=0.01)
    assert sent() == pytest.approx(100 + 28 * 200 / 280, abs=0.01)


def test_an_outage_is_cured_by_the_least_move_unless_none_is_sought(corridor):
    cured = row(screen(corridor(), outages="n-1"), "branch:1")
    assert (cured["verdict"], cured["cost"]) == ("needs_action", None)
    assert (cured["moved_mw"], cured["max_loading_pct"]) == pytest.approx((40, 100), abs=0.1)
    priced = screen(corridor(), outages="n-1", outage_costs=True)
    assert row(priced, "branch:1")["cost"] == pytest.approx(60 * 10 + 40 * 30, abs=0.1)
    assert priced.scenarios()["verdict"].to_list() == [
        "ok",
        *["needs_action"] * 2,
        "infeasible",
        "ok",
    ]

    plain = screen(corridor(local_mw=10), outages="n-1", redispatch=False)
    assert (row(plain, "branch:1")["verdict"], plain.actions().height) == ("needs_action", 0)
    assert row(plain, "branch:1")["reason"].endswith("of its rating. No cure was sought.")
    opened = plain.solution("base", "branch:1")
    assert opened.reason == row(plain, "branch:1")["reason"]


def test_the_tolerance_and_a_margin_after_an_outage(corridor):
    def verdict(rating, **options):
        run = screen(
            corridor(rating), outages="n-1", dispatch="scheduled", slack="single", **options
        )
        return row(run, "branch:1")["verdict"]

    assert [verdict(98), verdict(98, tolerance=2.1)] == ["needs_action", "ok"]
    assert [verdict(102), verdict(102, margin=3)] == ["ok", "tight"]


def test_a_voltage_step_is_flagged_and_reactive_limits_can_be_ignored(corridor):
    case = corridor(rating=0, x=0.3, local_mvar=5)
    study = {"outages": "n-1", "dispatch": "scheduled", "max_voltage_change": 2}
    step = row(screen(case, **study), "branch:1")
    assert (step["verdict"], step["families"]) == ("needs_action", "voltage_change")
    assert step["voltage_change_pct"] == pytest.approx(3.2, abs=0.2)
    assert step["reason"].startswith("Voltage step: bus 2 falls by 3.")
    assert row(screen(case, q_limits=False, **study), "branch:1")["verdict"] == "ok"


def test_collapse_says_how_far_short(corridor):
    """One line of 0.625 p.u. can deliver V^2 / 2X = 80 MW to a load with no reactive support."""
    case = corridor(rating=0, x=0.625, local_mvar=0)
    run = screen(case, outages="n-1", dispatch="scheduled", slack="single")
    lost = row(run, "branch:1")
    assert (lost["verdict"], lost["collapse_pct"]) == ("collapse", pytest.approx(20, abs=0.5))
    assert lost["reason"].startswith("Voltage collapse near bus 2: the power flow ends 20.")
    assert 0 < lost["moved_mw"] < 80
    assert lost["before_min_vm"] is None


def test_a_blackout_is_flagged_and_fails_the_command(corridor, tmp_path, capsys):
    (outages := tmp_path / "both.txt").write_text("gen:1 gen:2\n")
    words = ["screen", str(corridor()), "--outages", str(outages), "--model", "none"]
    words += ["--fail-on-flagged", "--format", "json"]
    assert command(words) == 3
    _, blackout = json.loads(capsys.readouterr().out)
    assert (blackout["verdict"], blackout["lost_load_mw"]) == ("load_lost", 100)
    assert command([*words, "--allow-lost-load", "100"]) == 0


def test_maintenance_with_n_minus_one_counts_its_hours_and_energy(feeder):
    loads = {"time": HOURS, "branch_1": [1, 0, 1], "branch_3": [1, 1, 0]}
    run = screen(feeder(rating=150), loads, outages="n-1")
    assert [row(run, None, hour)["verdict"] for hour in range(3)] == ["ok", "ok", "load_lost"]
    assert [row(run, "branch:2", hour)["lost_load_mw"] for hour in range(3)] == [0, 100, 10]
    assert row(run, "branch:2", 2)["change"] == "same"
    line = run.contingencies().filter(outage="branch:2").row(0, named=True)
    assert (line["hours"], line["unserved_mwh"]) == (2, 110)
    assert run.summary().energy_at_risk.startswith(
        "The intact grid cannot serve 10.0 MWh over 1 h."
    )
    assert "for lost load" in run.summary().headline


@pytest.mark.parametrize("redispatch", [True, False])
def test_the_table_by_contingency_shows_intact_trouble_once(corridor, redispatch):
    loads = {"time": HOURS, "pd_2": [80, 100, 130], "pg_1": [80, 100, 130]}
    run = screen(corridor(), loads, outages="n-1", slack="single", redispatch=redispatch)
    table = run.contingency_violations().filter(element=2, family="thermal")
    assert table["outage", "outage_name", "hours", "worst_scenario"].rows() == [
        (None, None, 1, HOURS[2]),
        ("branch:1", "branch 1 (1–2)", 3, HOURS[2]),
    ]
    worst = table["intact_value", "value", "limit", "excess_mwh"].row(1)
    assert worst == pytest.approx((65, 130, 60, 20 + 40 + 70), abs=0.01)
    idle_unit = row(run, "gen:2", 2)  # it changes no flow, but it was the only cure
    assert idle_unit["change"] == ("new" if redispatch else "same")
    assert idle_unit["reason"].startswith("Overload of" if redispatch else "Breaks only limits")


def test_a_named_contingency_names_its_elements(corridor, tmp_path):
    (outages := tmp_path / "list.csv").write_text("name,outage\nStorm,branch:1\nStorm,gen:2\n")
    run = screen(corridor(), outages=outages)
    assert run.contingencies()["name"].to_list() == ["Storm: branch 1 (1–2) and 1 more"]


def test_the_sample_schedule_opens_exports_and_compares(tmp_path):
    run = lumina_app.screen("case118", "case118_schedule", outages="n-1", model="none")
    assert set(run.scenarios().filter(pl.col("outage").is_null())["verdict"]) == {"ok"}
    rows = run.scenarios().group_by("verdict").head(3)["row"].sort()
    again = pl.concat(batch.tables.scenarios for batch in run.solve(rows)).sort("row")
    same = ["verdict", "families", "moved_mw", "shed_mw", "before_loading_pct", "change"]
    assert_frame_equal(again[same], run.scenarios(rows)[same])

    worst = run.flagged().filter(pl.col("moved_mw") > 0).row(0, named=True)
    exported = json.loads(run.export(tmp_path / "rows.json", [worst["row"]]).path.read_text())
    assert exported["provenance"]["Dispatch"] == "scheduled"
    assert len(exported["scenarios"][0]["actions"]) == len(run.actions([worst["row"]]))
    case = run.export(tmp_path / "row.m", [worst["row"]]).path
    alone = row(screen(case, dispatch="scheduled", redispatch=False))
    assert alone["before_loading_pct"] == pytest.approx(worst["before_loading_pct"], abs=0.01)

    optimal = lumina_app.screen("case118", "case118_schedule", dispatch="optimal", model="none")
    assert any("scheduled in the first" in n for n in lumina_app.compare(run, optimal).notes)


@pytest.mark.parametrize(
    "mistake",
    [
        {"dispatch": "mine"},
        {"slack": None},
        {"tolerance": -1},
        {"allow_lost_load": float("nan")},
        {"max_voltage_change": 5},
        {"outage_costs": True},
    ],
)
def test_bad_options_are_refused_by_their_name(corridor, mistake):
    with pytest.raises(InputError, match="--" + next(iter(mistake)).replace("_", "-")):
        screen(corridor(), **mistake)


def test_load_that_the_case_leaves_without_supply_is_lost(feeder):
    """Bus 7 and its 10 MW hang on one branch, which the case has open."""
    (case := feeder(rating=200)).write_text(
        case.read_text().replace("0 0 0 1 -360 360]", "0 0 0 0 0 0]")
    )
    run = screen(case, dispatch="scheduled", outages="n-1")
    rows = run.scenarios().head(3)
    assert rows["verdict", "lost_load_mw"].rows() == [("load_lost", 10.0)] * 3
    assert set(run.verify(rows["row"], optimise=0)["verification"]) == {"confirmed"}
    allowed = screen(case, dispatch="scheduled", allow_lost_load=10)
    assert allowed.summary().counts["ok"] == 1
    optimal = screen(case, outages="n-1")
    assert optimal.scenarios()["verdict"].head(2).to_list() == ["infeasible", "load_lost"]
    assert set(optimal.verify([0, 1], optimise=0)["verification"]) == {"confirmed"}


def test_a_winding_of_no_impedance_keeps_its_tap(feeder):
    tapped = "2 7 0 0 0 0 0 0 1.025 0 1"
    (case := feeder()).write_text(case.read_text().replace("2 7 0 0.001 0 0 0 0 0 0 1", tapped))
    row = screen(case, dispatch="scheduled").scenarios().row(0, named=True)
    assert (row["verdict"], row["before_min_vm"]) == ("ok", pytest.approx(1 / 1.025, abs=1e-4))
