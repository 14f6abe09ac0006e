import json
from pathlib import Path

import polars as pl
import pytest

import lumina_app
from lumina_app.cli.app import run as command
from lumina_engine.errors import InputError
from lumina_engine.export import element_values

FIVE = Path(__file__).parents[1] / "scenarios" / "five.m"
READ = {".csv": pl.read_csv, ".parquet": pl.read_parquet, ".xlsx": pl.read_excel}


@pytest.fixture(scope="module")
def windy():
    """Unit 3 is the dearest, so most of what it has is left unused."""
    times = ["2030-01-01 00:00", "2030-01-01 00:30", "2030-01-01 01:00"]
    loads = pl.DataFrame(
        {"time": times, "total": [100.0, 130.0, 400.0], "pmax_3": [40.0, 10.0, 30.0]}
    )
    return lumina_app.screen(FIVE, loads, outages="n-1", model="none", jobs=1)


def exported(run, table, folder, suffix=".parquet", **options):
    return READ[suffix](run.export(folder / (table + suffix), table=table, **options).path)


def test_the_tables_balance_and_agree_with_the_run(windy, tmp_path):
    dispatch, flows, voltages = (
        exported(windy, table, tmp_path, everything=True)
        for table in ("dispatch", "flows", "voltages")
    )
    rows = windy.scenarios()
    for table, totals in (
        (dispatch, {"made": pl.sum("pg_mw"), "state": pl.first("state")}),
        (flows, {"lost": pl.sum("loss_mw"), "highest": pl.max("loading_pct")}),
        (voltages, {"served": pl.sum("load_mw"), "lowest": pl.min("vm_pu")}),
    ):
        rows = rows.join(table.group_by("row").agg(**totals), on="row")
    for state, loading, lowest in (
        ("optimum", "max_loading_pct", "min_vm"),
        ("power_flow", "before_loading_pct", "before_min_vm"),
    ):
        own = rows.filter(state=state)
        assert len(own) >= 2
        assert own["highest"].to_list() == pytest.approx(own[loading].to_list(), abs=1e-3)
        assert own["lowest"].to_list() == pytest.approx(own[lowest].to_list(), abs=1e-6)
    rows = rows.drop_nulls("state")
    assert "load_shed" in rows["state"]
    assert (rows["made"] - rows["lost"]).to_list() == pytest.approx(
        rows["served"].to_list(), abs=0.01
    )
    assert 2 not in flows.filter(outage="branch:2")["branch"]


@pytest.mark.parametrize("suffix", READ)
def test_prices_cover_every_intact_scenario_in_every_format(windy, tmp_path, suffix, monkeypatch):
    prices = exported(windy, "prices", tmp_path, suffix)
    assert prices["bus"].to_list() == [1, 2, 3, 4, 5] * 3
    highest = prices.group_by("row", maintain_order=True).agg(pl.max("price"))["price"]
    assert highest.to_list() == pytest.approx(windy.scenarios(prices["row"])["max_price"].to_list())


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_pieces_join_up_in_order_and_leave_nothing_behind(windy, tmp_path, suffix, monkeypatch):
    whole = exported(windy, "voltages", tmp_path, suffix, everything=True)
    monkeypatch.setattr(element_values, "_PIECE_LINES", 1)
    assert exported(windy, "voltages", tmp_path, suffix, everything=True, overwrite=True).equals(
        whole
    )
    assert whole["row"].is_sorted()
    assert len(list(tmp_path.iterdir())) == 1


def test_curtailment_is_what_is_available_and_not_used(windy, tmp_path):
    dispatch = exported(windy, "dispatch", tmp_path)
    assert dispatch.filter(pl.col("gen") != 3)["curtailed_mw"].is_null().all()
    assert dispatch.filter(gen=3)["curtailed_mw"].to_list() == pytest.approx([40, 10, 0], abs=0.01)
    by_unit = windy.curtailment().row(0, named=True)
    assert (by_unit["gen"], by_unit["available_mwh"]) == (3, 40)
    assert by_unit["curtailed_mwh"] == pytest.approx(25, abs=0.01)
    assert "25.0 MWh" in windy.summary().curtailed


def test_a_table_that_cannot_be_made_is_refused(windy, tmp_path):
    for name, options, message in (
        ("a.html", {"table": "flows"}, "A table cannot be exported as .html"),
        ("a.csv", {"table": "flows", "loads": True}, "only one"),
        ("a.csv", {"table": "flow"}, "no table 'flow'"),
        ("a.csv", {"table": "capacity"}, "no hosting capacity"),
    ):
        with pytest.raises(InputError, match=message):
            windy.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_hosting_run_exports_its_ranking_and_each_scenario(tmp_path):
    loads = pl.DataFrame({"scenario": ["<b>low", "=high"], "total": [100.0, 130.0]})
    run = lumina_app.hosting(FIVE, loads, at=[3, 4], size=150, jobs=1)
    firm = run.ranking()["firm_mw"].to_list()
    for suffix in (".csv", ".parquet"):
        assert READ[suffix](run.export(tmp_path / f"r{suffix}").path)["firm_mw"].to_list() == firm
    assert (
        json.loads(run.export(tmp_path / "r.json").path.read_text())["ranking"][0]["firm_mw"]
        == firm[0]
    )
    sheet = pl.read_excel(run.export(tmp_path / "r.xlsx").path, sheet_name="Ranking")
    assert sheet["Firm (MW)"].to_list() == pytest.approx(firm, abs=0.1)
    page = run.export(tmp_path / "r.html").path.read_text(encoding="utf-8")
    assert page.count("Duration curve") == 2
    assert (
        exported(run, "capacity", tmp_path, ".csv")["scenario"].to_list()
        == ["<b>low", "'=high"] * 2
    )


def test_a_comparison_is_written_as_a_report_or_a_workbook(tmp_path):
    (weak := tmp_path / "weak.m").write_text(FIVE.read_text() + "mpc.branch(:, 6) = 30;")
    loads = pl.DataFrame({"scenario": ["low", "<b>peak"], "total": [40.0, 200.0]})
    before, after = (lumina_app.screen(case, loads, model="none", jobs=1) for case in (weak, FIVE))
    lumina_app.compare(before, after, to=tmp_path / "c.xlsx")
    cured = pl.read_excel(tmp_path / "c.xlsx", sheet_name="Cured")
    assert cured["Scenario", "Before", "After"].rows() == [("<b>peak", "infeasible", "ok")]

    words = ["compare", str(before.folder), str(after.folder), "--to"]
    assert command([*words, str(tmp_path / "c.html")]) == 0
    page = (tmp_path / "c.html").read_text(encoding="utf-8")
    assert "1 cured" in page
    assert "&lt;b&gt;peak" in page
    assert [command([*words, str(tmp_path / name)]) for name in ("c.html", "c.csv")] == [2, 2]


def test_a_row_that_was_only_predicted_has_its_solved_verdict(tmp_path, monkeypatch):
    run = lumina_app.screen("case14", scale=(1.0, 1.6, 2), confirm="none")
    all_ok = run.scan().with_columns(verdict=pl.lit("ok"))
    monkeypatch.setattr(run, "scan", lambda rows=None: all_ok)
    verdicts = exported(run, "dispatch", tmp_path).filter(gen=1)["verdict"]
    assert verdicts.to_list() == ["ok", "infeasible"]
