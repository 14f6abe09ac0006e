from collections import Counter
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lumina_app import InputError, compare, screen
from lumina_engine.results import rankings, top_elements
from lumina_engine.results import run as run_module
from lumina_engine.results.summary import worst_first
from lumina_engine.study import columns

RANKINGS = ["problems", "buses", "branches", "families", "contingencies"]


def test_problems_of_a_time_series_have_hours_and_energy(feeder):
    times = [datetime(2030, 1, 1, 0, minute) for minute in (0, 15, 30, 45)]
    loads = pl.DataFrame({"time": times, "scale": [1.0, 1.3, 1.6, 1.0]})
    problems = screen(feeder(), loads, model="none").problems()
    assert problems["name"].to_list() == ["branch 1 (1–2)", "branch 2 (1–2)"]
    assert problems["hours"].to_list() == [0.5, 0.5]
    assert problems["shed_mwh"].sum() == pytest.approx((10 + 40) / 4, abs=0.01)
    assert problems["excess"][0] == pytest.approx(20, abs=0.01)
    assert problems["worst_scenario"][0].endswith("00:30")


def test_counts_are_those_of_the_long_tables(outages):
    overloads = Counter(
        outages.violations().filter(kind="branch").unique(["row", "element"])["element"]
    )
    assert (
        dict(outages.branches().filter(pl.col("violations") > 0)["branch", "violations"].rows())
        == overloads
    )
    relief = Counter(outages.relief()["bus"])
    assert dict(outages.buses().filter(pl.col("relieves") > 0)["bus", "relieves"].rows()) == relief
    families = Counter(outages.scenarios()["families"].drop_nulls().str.split("+").explode())
    assert dict(outages.families()["family", "scenarios"].rows()) == families
    assert outages.families()["name"][0] == "Branch ratings"


def test_each_line_leads_to_its_rows(ramp):
    for line in ramp.problems().head(5).to_dicts():
        rows = rankings.rows_with(ramp, *(line[k] for k in ("kind", "element", "family", "side")))
        assert len(rows) == line["scenarios"]
        assert line["worst_row"] in rows


def test_new_problems_lead_and_lost_load_is_listed_once(outages):
    table = outages.contingencies()
    assert table["outage"].n_unique() == len(table) == outages.record.contingencies
    assert table["infeasible"][0] == 3
    assert (table["new"] > 0).is_sorted(descending=True)
    assert table.filter(pl.col("lost_load_mw") > 0)["outage"].to_list() == ["branch:34"]


@pytest.mark.parametrize("name", RANKINGS)
def test_rankings_do_not_depend_on_the_size_of_a_span(name, outages, monkeypatch):
    whole = getattr(outages, name)()
    assert len(whole)
    assert set(whole.columns) <= set(columns.COLUMNS)
    monkeypatch.setattr(run_module, "_SPAN_ROWS", 1)
    assert_frame_equal(getattr(outages, name)(), whole)


def test_an_outage_with_no_power_flow_ranks_above_an_overload(tmp_path):
    (listed := tmp_path / "outages.csv").write_text("branch:107\nbranch:104\n")
    ranked = screen("case118", outages=listed, model="none").contingencies()
    assert ranked["outage"].to_list() == ["branch:104", "branch:107"]


def test_a_voltage_far_out_ranks_above_a_slight_overload():
    run = screen("case57", outages="n-1", emergency_voltage=(0.9, 1.1), model="none")
    broken = run.violations().filter(stage="before_redispatch", family="voltage")
    furthest = broken.group_by("row").agg(before_excess_pu=pl.max("excess")).sort("row")
    stored = run.scenarios().drop_nulls("before_excess_pu")
    assert_frame_equal(stored["row", "before_excess_pu"], furthest)
    pair = stored.head(2).with_columns(
        before_excess_pu=pl.Series([None, 0.05]), before_loading_pct=pl.Series([105.0, 80.0])
    )
    assert worst_first(pair)["before_loading_pct"].to_list() == [80, 105]


def test_surplus_is_counted_apart_and_listed_last(feeder):
    summary = screen(feeder(pmin=60), pl.DataFrame({"scale": [0.3, 0.4, 1.19]})).summary()
    assert summary.headline == "3 of 3 scenarios are flagged (2 for surplus generation)."
    assert summary.worst["verdict"].to_list() == ["tight", "infeasible", "infeasible"]


def test_a_clean_sweep_says_how_close_it_came(feeder):
    summary = screen(feeder(), scale=(0.5, 1.1, 61), model="none").summary()
    assert summary.headline == "None of 61 scenarios is flagged."
    assert summary.closest["headroom_pct"][0] == pytest.approx(100 * (120 / 110 - 1), abs=0.1)


def test_compare_follows_elements_past_an_inserted_line(feeder):
    """The new line is row 1, so that the old branches all have other numbers."""
    study = {"scale": (0.5, 1.5, 3), "outages": "n-1", "model": "none"}
    before = screen(feeder(rating=70), **study)
    after = screen(feeder("more", rating=70, extra="1 7 0 0.001 0 60 0 0 0 0 1 -360 360;"), **study)
    comparison = compare(before, after)
    assert comparison.matched == len(before)
    cured = set(comparison.cured["scenario", "outage"].rows())
    assert {("150%", None), ("100%", "branch:2"), ("100%", "branch:3")} <= cured
    assert (comparison.totals["after"] < comparison.totals["before"]).any()
    assert comparison.edits == ("branch 1 (1–7): added",)
    assert "branch 2 (1–2)" in comparison.elements["name"]
    assert set(compare(after, before).newly_flagged["scenario"]) == {row[0] for row in cured}
    assert compare(before, before.folder).changed.is_empty()
    with pytest.raises(InputError, match="no scenario in common"):
        compare(before, screen(feeder(), model="none"))


def test_compare_sees_what_gets_worse_without_being_newly_flagged(feeder):
    """Two lines carry 120 MW, and then 118 MW."""
    times = [datetime(2030, 1, 1, 0, minute) for minute in (0, 15, 30, 45)]
    loads = pl.DataFrame({"time": times, "scale": [1.0, 1.19, 1.3, 2.0]})
    before, after = (screen(feeder(rating=mva), loads, model="none") for mva in (60, 59))
    comparison = compare(before, after)
    assert comparison.newly_flagged.is_empty()
    assert comparison.changed["effect", "verdict_before"].rows() == [
        ("worse", "tight"),
        ("worse", "infeasible"),
    ]
    assert set(compare(after, before).changed["effect"]) == {"eased"}
    assert comparison.edits == tuple(f"branch {n} (1–2): RATE_A 60 → 59" for n in (1, 2))
    energy = comparison.totals.filter(measure="load shed, MWh").row(0)[1:]
    assert energy == pytest.approx(((10 + 80) / 4, (1 + 12 + 82) / 4), abs=0.01)
    assert compare(before, before).edits == ()


def test_compare_measures_an_upgrade_that_changes_no_verdict(feeder):
    totals = compare(*(screen(feeder(rating=mva), model="none") for mva in (60, 75))).totals
    assert totals.filter(measure="least headroom, %").row(0)[1:] == pytest.approx((20, 50), abs=0.1)


def test_predicted_trouble_is_ranked_apart_from_what_is_solved():
    run = screen("case30", scale=(1, 1.3, 16), confirm="none")
    placed = Counter(run.flagged()["predicted_bus"].drop_nulls())
    assert placed
    assert dict(run.summary().predicted_buses["bus", "predicted"].rows()) == placed
    assert run.buses().is_empty()


def test_a_short_list_puts_what_outages_add_before_what_is_common(outages):
    summary = outages.summary()
    vars(summary)["branches"] = pl.DataFrame(
        [("usual", 40, 0, 120.0), ("added", 2, 2, 105.0), ("only congested", 0, 0, None)],
        ["name", "violations", "new", "max_loading_pct"],
        orient="row",
    )
    assert top_elements.top_elements(summary, top_elements.OVERLOADS)["name"].to_list() == [
        "added",
        "usual",
    ]


def test_compare_never_takes_a_prediction_for_no_load_shed():
    solved, predicted = (screen("case30", scale=(1, 1.4, 9), confirm=c) for c in ("all", "none"))
    assert predicted.count_flagged()
    assert compare(solved, solved).totals["measure"].str.contains("load shed").any()
    assert not compare(solved, predicted).totals["measure"].str.contains("load shed").any()
    changed = compare(solved, predicted).changed
    assert (changed["verdict_before"] != changed["verdict_after"]).all()


def test_compare_sees_an_overload_grow_where_no_cure_is_sought(feeder):
    study = {"outages": "n-1", "dispatch": "scheduled", "redispatch": False, "model": "none"}
    before, after = (screen(feeder(rating=mva), **study) for mva in (80, 60))
    changed = compare(before, after).changed.filter(outage="branch:1")
    assert changed["effect", "verdict_before", "verdict_after"].rows() == [
        ("worse", "needs_action", "needs_action")
    ]
    loadings = changed["loading_pct_before", "loading_pct_after"].row(0)
    assert loadings == pytest.approx((100 / 0.8, 100 / 0.6), abs=0.5)
    assert set(compare(after, before).changed["effect"]) == {"eased"}


def test_a_change_of_set_point_is_an_edit_only_to_a_schedule(feeder):
    first, second = feeder(), feeder("raised")
    second.write_text(second.read_text().replace("100 -100 1 100", "100 -100 1.02 100"))
    for dispatch, edit in (("scheduled", "(bus 1): VG 1 → 1.02"), ("optimal", "other data")):
        runs = (screen(case, dispatch=dispatch, model="none") for case in (first, second))
        assert edit in compare(*runs).edits[0]


def test_an_intact_schedule_gets_no_advice_on_outages(feeder):
    (case := feeder()).write_text(case.read_text().replace("100 -100 1 100", "100 -100 1.07 100"))
    run = screen(case, dispatch="scheduled", model="none")
    assert run.scenarios()["verdict", "families"].row(0) == ("needs_action", "voltage")
    assert "--emergency-voltage" not in " ".join(run.summary().notes)


def test_seeking_no_cure_eases_nothing(feeder):
    study = {"outages": "n-1", "dispatch": "scheduled", "model": "none"}
    cured, plain = (screen(feeder(), redispatch=seek, **study) for seek in (True, False))
    assert cured.summary().counts["infeasible"] and plain.summary().counts["needs_action"]
    comparison = compare(cured, plain)
    assert comparison.changed.is_empty()
    assert not comparison.totals["measure"].str.contains("load shed").any()
