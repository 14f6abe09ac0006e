import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lumina_app import InputError, screen
from lumina_engine.study import columns


def rows_of(case, **options):
    return screen(case, model="none", **options).scenarios().to_dicts()


def test_ok_tight_and_infeasible_match_the_hand_answer(feeder):
    ok, tight, short = rows_of(feeder(), loads=pl.DataFrame({"scale": [1.0, 1.18, 1.5]}))
    assert [row["verdict"] for row in (ok, tight, short)] == ["ok", "tight", "infeasible"]
    assert ok["cost"] == pytest.approx(2000)
    assert ok["mean_price"] == pytest.approx(20)
    assert ok["headroom_pct"] == pytest.approx(20, abs=0.1)
    assert ok["max_loading_pct"] == pytest.approx(100 * 50 / 60, abs=0.01)
    assert (ok["cause"], ok["shed_mw"], ok["families"], ok["outage"]) == (None,) * 4
    assert tight["headroom_pct"] == pytest.approx(100 * (120 / 118 - 1), abs=0.1)
    assert tight["reason"].startswith("Loads can rise only 1.6 %, held by branch")
    assert short["shed_mw"] == pytest.approx(30, abs=0.01)
    assert (short["cause"], short["families"], short["cost"]) == ("thermal", "thermal", None)
    assert short["worst_bus"] in (2, 7)
    assert short["worst_branch"] in (1, 2)
    assert short["reason"].startswith("Overload of branch 1 (1–2), and 1 more.")
    assert "Curing it takes shedding 30.0 MW, mostly at bus 2." in short["reason"]
    assert "carries 125.0 % of its rating, and 1 more limit breaks." in short["reason"]


def test_capacity_says_what_is_switched_off(feeder):
    (row,) = rows_of(feeder(pmax=80))
    assert (row["cause"], row["switched_off_mw"]) == ("capacity", 55)
    assert row["reason"] == (
        "20.0 MW short: generation cannot cover load and losses; 55.0 MW is switched off."
    )


def test_the_unit_that_an_outage_takes_out_is_not_called_switched_off():
    rows = rows_of("case14", outages="n-1")
    (row,) = (row for row in rows if row["outage"] == "gen:1")
    assert (row["cause"], row["switched_off_mw"]) == ("capacity", 0)


def test_capacity_says_what_the_grid_leaves_unused(feeder):
    (row,) = rows_of(feeder(pmax=80, rating=25))
    assert row["reason"].startswith(
        "50.0 MW short: generation cannot cover load and losses, "
        "and the grid's limits leave 30.0 MW of it unused;"
    )


def test_a_short_island_is_named(feeder):
    case = feeder()
    case.write_text(case.read_text().replace("0 0 0 0 0 0 1 -360 360]", "0 0 0 0 0 0 0 -360 360]"))
    (row,) = rows_of(case)
    assert row["reason"].startswith("10.0 MW short at bus 7: generation in that island")


def test_surplus_is_counted_apart_and_cured_by_relaxing_pmin(feeder):
    run = screen(feeder(pmin=110), model="none")
    assert run.scenarios()["surplus_mw"][0] == pytest.approx(10, abs=0.01)
    assert run.summary().causes == {"surplus": 1}
    assert any("--relax-pmin" in note for note in run.summary().notes)
    assert run.buses().is_empty()
    assert run.problems().is_empty()
    assert rows_of(feeder(pmin=110), relax_pmin=True)[0]["verdict"] == "ok"


def test_a_case_without_ratings_or_costs_says_so(feeder):
    run = screen(feeder(rating=0, costs=False), model="none")
    (row,) = run.scenarios().to_dicts()
    assert row["verdict"] == "ok"
    assert {row[name] for name in ("cost", "max_price", "max_loading_pct", "worst_branch")} == {
        None
    }
    notes = " ".join(run.summary().notes).lower()
    assert "rating" in notes.replace("rating a", "")
    assert "cost" in notes


def test_outages_use_rating_b_and_lost_load_is_flagged(feeder):
    def verdicts(**options):
        rows = rows_of(feeder(rate_b=101), outages="n-1", **options)
        return {row["outage"]: row for row in rows}

    rows = verdicts()
    assert rows["branch:1"]["verdict"] == "ok"  # 1 % from its limit: outages take no margin
    assert (rows["branch:3"]["verdict"], rows["branch:3"]["lost_load_mw"]) == ("load_lost", 10)
    assert rows["branch:3"]["min_vm"] > 0.9
    assert rows["branch:3"]["reason"] == "Cuts off 10.0 MW of load."
    assert verdicts(allow_lost_load=9.9)["branch:3"]["verdict"] == "load_lost"
    allowed = verdicts(allow_lost_load=10)["branch:3"]
    assert allowed["verdict"] == "ok"
    assert allowed["reason"] == "Meets every limit. Cuts off 10.0 MW of load."
    assert verdicts(margin=3)["branch:1"]["verdict"] == "tight"
    strict = verdicts(rating="a")["branch:1"]
    assert (strict["intact_verdict"], strict["change"]) == ("ok", "new")
    assert strict["shed_mw"] == pytest.approx(40, abs=0.01)
    assert verdicts(rating="a", monitor_areas=[2])["branch:1"]["verdict"] == "ok"
    assert set(verdicts(outage_kv=(0, 100))) == {None, "branch:3"}


def test_limits_that_an_outage_makes_stricter_are_named(feeder):
    def notes(rate_b, band):
        run = screen(feeder(rate_b=rate_b), outages="n-1", emergency_voltage=band, model="none")
        return " ".join(run.summary().notes)

    assert "than before it" not in notes(60, (0.9, 1.1))
    assert "lower rating after an outage than before it: 2, first branch 1" in notes(50, None)
    assert "voltage band after an outage than before it: 2, first bus 2" in notes(60, (0.92, 1.1))


def test_an_outage_is_compared_with_the_intact_grid(feeder):
    loads = pl.DataFrame({"pd_2": [140], "pd_7": [0]})
    run = screen(feeder(), loads, outages="n-1", model="none")
    change = dict(run.scenarios().select("outage", "change").iter_rows())
    assert (change[None], change["branch:1"], change["branch:3"]) == (None, "worse", "same")
    broken = run.violations().filter(family="thermal")
    assert broken.filter(outage="branch:1")["change"].to_list() == ["worse", "worse"]
    assert broken.filter(outage="branch:1")["intact_value"][0] == pytest.approx(70, abs=0.01)
    assert set(broken.filter(outage="branch:3")["stage", "change"].rows()) == {
        ("serving_load", "same")
    }


def test_needs_action_has_the_state_before_redispatch(outages):
    rows = outages.scenarios().filter(verdict="needs_action")
    overloaded = rows.filter(pl.col("families").str.starts_with("thermal"))
    assert len(overloaded)
    assert (overloaded["before_loading_pct"] > 100).all()
    assert (overloaded["max_loading_pct"] < 100.001).all()
    assert (overloaded["moved_mw"] >= 0).all()
    assert overloaded["reason"].str.contains("^Overload: branch .* cures? it").all()


def test_a_lost_unit_does_not_overload_the_slack_units_own_line(tmp_path):
    (case := tmp_path / "full_slack.m").write_text(
        """function mpc = full_slack
        mpc.version = '2';
        mpc.baseMVA = 100;
        mpc.bus = [1 3 0 0 0 0 1 1 0 138 1 1.05 0.95; 2 2 150 0 0 0 1 1 0 138 1 1.05 0.95];
        mpc.gen = [1 0 0 9 -9 1 100 1 100 0; 2 0 0 9 -9 1 100 1 50 0; 2 0 0 9 -9 1 100 1 90 0];
        mpc.branch = [1 2 0 0.001 0 110 0 0 0 0 1 -360 360];
        mpc.gencost = [2 0 0 2 10 0; 2 0 0 2 20 0; 2 0 0 2 30 0];
        """
    )
    row = screen(case, outages="n-1", model="none").scenarios().filter(outage="gen:2")
    assert row["verdict"].item() == "ok"
    assert row["before_loading_pct"].item() == pytest.approx(100 / 1.1, abs=0.5)
    assert row["moved_mw"].item() is None


def test_relief_in_several_places_names_a_limit_beside_the_first():
    peak = screen("case118", "case118_year", model="none").summary().worst.row(0, named=True)
    assert peak["reason"].startswith(
        "Low voltage at bus 76, and 3 overloads. "
        "Curing it takes shedding 24.7 MW, mostly at bus 76."
    )


@pytest.mark.parametrize("name", ["ramp", "outages"])
def test_tables_have_their_documented_schema_and_no_nan(name, request):
    run = request.getfixturevalue(name)
    for table, documented in columns.STORED.items():
        stored = pl.read_parquet(run.folder / table / "000000.parquet")
        assert stored.schema == columns.schema(documented)
        assert not stored.select(pl.any_horizontal(pl.col(pl.Float64).is_nan()).any()).item()
    scenarios = run.scenarios()
    assert scenarios["row"].to_list() == list(range(run.record.rows))
    assert scenarios["reason"].str.ends_with(".").fill_null(False).all()


def test_relief_by_bus_adds_up_to_the_row(ramp):
    by_bus = ramp.relief().group_by("row").agg(pl.sum("shed_mw")).sort("row")
    assert_frame_equal(by_bus, ramp.scenarios().filter(verdict="infeasible")["row", "shed_mw"])


def test_rows_solved_again_are_the_stored_ones(outages):
    rows = [0, 5, 49, 60, 96, 143]
    again = pl.concat(batch.tables.scenarios for batch in outages.solve(rows)).sort("row")
    same = ["row", "outage", "verdict", "shed_mw", "moved_mw", "change", "families", "min_vm"]
    assert_frame_equal(again[same], outages.scenarios(rows)[same], check_exact=True)


def test_what_if_changes_one_thing_and_not_the_run(feeder):
    run = screen(feeder(), model="none")
    stored = run.scenarios()

    def row(**change):
        return run.what_if("base", **change).tables.scenarios.row(0, named=True)

    assert row(bus_load={2: 130})["shed_mw"] == pytest.approx(20, abs=0.01)
    assert row(area_load={2: 20})["cost"] == pytest.approx(2200)
    assert row(scale=1.5, rating={1: 100, 2: 0})["verdict"] == "ok"
    assert row(opened=[1])["shed_mw"] == pytest.approx(40, abs=0.01)
    assert row(opened=[3])["lost_load_mw"] == 10
    assert_frame_equal(run.scenarios(), stored)
    for mistake in ({"bus_load": {3: 1}}, {"opened": [0]}, {"rating": {1: -5}}, {"scale": -1}):
        with pytest.raises(InputError):
            row(**mistake)


def test_a_loop_flow_names_the_overload_and_the_shifter():
    (row,) = rows_of(Path(__file__).parents[1] / "solver/cases/shifter_in_loop.m")
    assert re.fullmatch(
        r"Overload of branch .* No load shedding cures it\. The phase shift or tap of branch .*",
        row["reason"],
    )
