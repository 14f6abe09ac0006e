"""What a release stored must open, whole, in every later one. Never remake the files in stored/."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import lumina_app
from lumina_app.tui.settings import Settings
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.study import columns
from lumina_engine.surrogate import ModelRef, checkpoint, evaluate
from lumina_engine.surrogate.registry import find_model

STORED = Path(__file__).parent / "stored"


def test_a_run_of_format_1(tmp_path):
    run = lumina_app.open_run(shutil.copytree(STORED / "run-1", tmp_path / "run"))
    rows = run.scenarios()
    intact = rows.filter(rows["outage"].is_null())
    assert run.complete and len(rows) == 27
    assert intact["scenario", "verdict", "verification"].rows() == [
        ("2030-07-01 03:00", "ok", None),
        ("2030-07-01 04:00", "ok", None),
        ("2030-07-01 05:00", "infeasible", "confirmed"),
    ]
    assert rows["risk"].is_not_null().all()
    assert len(run.violations()) and len(run.relief()) and len(run.contingencies()) == 8
    assert run.solution("2030-07-01 04:00").proof.optimum.cost[0] == pytest.approx(
        intact["cost"][1], rel=1e-4
    )
    assert "plain" in run.export(tmp_path / "report.html").path.read_text(encoding="utf-8")


def test_a_run_of_format_1_keeps_every_value_in_todays_columns():
    run = lumina_app.open_run(STORED / "run-1")
    assert (run.record.dispatch, run.record.options.allow_lost_load) == ("optimal", float("inf"))
    assert {"plain.m", "hours.csv"} <= set(run.record.inputs)
    assert run.actions().is_empty() and set(run.scenarios()["dispatch"]) == {"optimal"}
    for name in ("scenarios", "limits", "relief"):
        stored = pl.read_parquet(STORED / "run-1" / name / "000000.parquet")
        opened = pl.concat(run.spans(name)).collect()
        assert opened.schema == columns.schema(columns.STORED[name])
        assert opened.select(stored.columns).rows() == stored.rows()


def test_a_run_of_format_1_is_not_carried_on(tmp_path):
    out = shutil.copytree(STORED / "run-1", tmp_path / "run")
    with pytest.raises(lumina_app.InputError, match="opens but cannot carry on"):
        lumina_app.screen("case14", model="none", out=out)
    assert lumina_app.open_run(out).complete


def test_a_run_of_format_1_without_its_cases_angle_limit_solves_as_it_did_and_says_so():
    run = lumina_app.open_run(STORED / "run-1-loose-variables")
    stored, solved = run.scenarios(), run.solve_one(3).tables.scenarios
    assert stored["verdict"].to_list() == ["ok"] * 4
    assert solved["cost"][0] == pytest.approx(stored["cost"][3], rel=1e-6)
    assert "left out this case's angle limits" in run.summary().notes[0]
    assert "left out" not in " ".join(lumina_app.open_run(STORED / "run-1").summary().notes)


def test_a_run_of_format_2(tmp_path):
    run = lumina_app.open_run(shutil.copytree(STORED / "run-2", tmp_path / "run"))
    rows, counts = run.scenarios(), run.summary().counts
    assert run.complete and run.record.dispatch == "scheduled"
    assert (counts["ok"], counts["needs_action"], counts["infeasible"]) == (5, 3, 19)
    assert [len(run.actions()), len(run.relief()), len(run.contingency_violations())] == [
        18,
        35,
        55,
    ]
    cured = rows.filter(verdict="needs_action")
    again = next(run.solve(cured["row"])).proof
    assert again.moved_mw == pytest.approx(cured["moved_mw"].to_list(), rel=0.01, abs=0.05)
    assert run.export(tmp_path / "book.xlsx").path.exists()


def test_a_model_of_format_1():
    model = str(STORED / "model-1.safetensors")
    rows = lumina_app.screen("case30", scale=(0.7, 1.3, 16), model=model).scenarios()
    assert rows["predicted_cost"][0] == pytest.approx(rows["cost"][0], rel=1e-3)
    assert rows["risk"][0] < 0.1 < 0.9 < rows["risk"][-1]


@pytest.mark.parametrize("name", ["model-1-tuned", "model-2-tuned"])
def test_a_tuned_model_of_either_format(name):
    """Each is for case30 with loads varied ±20 %, and far more exact there than its estimate."""
    model = ModelRef.at(STORED / f"{name}.safetensors")
    scores = evaluate(model, read_case(find_case("case30")), None, 128)
    assert scores["tuned"]
    assert scores["solution_mse"] < scores["estimate"]["solution_mse"] / 2
    assert scores["risk"]["brier"] < 0.02
    rows = (
        lumina_app.screen("case30", outages="n-1", model=str(model.path))
        .scenarios()
        .drop_nulls("risk")
    )
    assert len(rows) > 40
    assert ((rows["risk"] > 0.5) == (rows["verdict"] != "ok")).mean() > 0.85


def test_an_outage_network_of_format_2_still_rates(tmp_path, monkeypatch):
    """It read fewer features, and had three heads."""
    model = checkpoint.Checkpoint.read(find_model("foundation").path)
    for layer, count in (("bus.encode.0", 19), ("outage.encode.0", 20), ("limit.encode", 20)):
        model.arrays[name] = model.arrays[name := f"outages.{layer}.weight"][:, :count]
    for name in ("outages.outage.head.1.weight", "outages.outage.head.1.bias"):
        model.arrays[name] = model.arrays[name][:3]
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT", 2)
        model.save(path := tmp_path / "old.safetensors")
    rows = (
        lumina_app.screen("case30", outages="n-1", model=str(path)).scenarios().drop_nulls("risk")
    )
    assert len(rows) > 40
    assert ((rows["risk"] > 0.5) == (rows["verdict"] != "ok")).mean() > 0.85


def test_settings_of_format_1(tmp_path, monkeypatch):
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path))
    (tmp_path / "settings").mkdir()
    shutil.copy(STORED / "settings-1.json", tmp_path / "settings" / "console.json")
    assert Settings.load() == Settings("lumina-light", False, ["grid.m"])


def test_settings_of_format_2(tmp_path, monkeypatch):
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path))
    (tmp_path / "settings").mkdir()
    shutil.copy(STORED / "settings-2.json", tmp_path / "settings" / "console.json")
    meanings = {"When": "time", "North": "area_1"}
    assert Settings.load() == Settings("lumina-light", False, ["grid.m"], [meanings])
