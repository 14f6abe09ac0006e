import time
from threading import Event

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lumina_app import screen
from lumina_engine.screening import pipeline
from lumina_engine.screening import predictions as predicted
from lumina_engine.screening.predictions import load_chunk_predictor
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.surrogate.hgt.model import Architecture

SWEEP = {"case": "case30", "scale": (0.5, 1.08, 600)}
PREDICTED = ["risk", "predicted_cost", "predicted_bus", "predicted_family", "out_of_range"]
SOLVERS_OWN = ["cost", "shed_mw", "headroom_pct", "families", "max_loading_pct", "min_vm"]


@pytest.fixture(scope="module")
def proved():
    return screen(**SWEEP, jobs=1)


def test_the_model_adds_columns_and_changes_no_finding(proved):
    alone = screen(**SWEEP, model="none").scenarios()
    assert_frame_equal(proved.scenarios().drop(PREDICTED), alone.drop(PREDICTED), check_exact=True)
    assert alone["risk"].is_null().all()
    assert proved.scenarios()["risk"].is_between(0, 1).sum() == len(alone)
    flagged = proved.flagged()
    assert (
        f"foresaw {(flagged['risk'] >= 0.5).sum()} of {len(flagged)}" in proved.summary().agreement
    )


def test_proof_starts_before_the_model_and_then_follows_its_risk(proved, monkeypatch):
    first_batch, forecast_made, batches, find = Event(), Event(), [], BatchSolver.find

    def load_late(*arguments):
        assert first_batch.wait(60)
        chunk_predictor = load_chunk_predictor(*arguments)

        def predictions(rows, workers):
            result = chunk_predictor(rows, workers)
            forecast_made.set()
            return result

        return predictions

    def watched(batch_solver, rows, baseline):
        first_batch.set()
        if not forecast_made.is_set():
            time.sleep(0.25)  # keeps rows waiting until there is a risk to order them by
        batches.append(rows)
        return find(batch_solver, rows, baseline)

    monkeypatch.setattr(pipeline, "load_chunk_predictor", load_late)
    monkeypatch.setattr(BatchSolver, "find", watched)
    monkeypatch.setattr(BatchSolver, "batch_rows", lambda _: 8)
    table = screen(**SWEEP, jobs=1).scenarios()
    assert_frame_equal(table, proved.scenarios(), check_exact=True)
    order, risk = np.concatenate(batches), table["risk"].to_numpy()
    turn = np.flatnonzero(order != np.arange(len(order)))[0]
    assert turn > 0
    assert (np.diff(risk[order[turn:]]) <= 0).all()


def test_confirm_flagged_finds_the_trouble_and_marks_the_rest(proved):
    run = screen(**SWEEP, confirm="flagged")
    assert_frame_equal(run.flagged(), proved.flagged())
    guessed = run.scenarios().filter(evidence="predicted")
    assert guessed["reason"].str.starts_with("Predicted, not solved").all()
    assert run.summary().predicted == len(guessed) > 0
    assert any("95 % confidence" in note for note in run.summary().notes)


def test_confirm_none_shows_nothing_as_solved():
    updates = []
    run = screen("case30", outages="n-1", confirm="none", on_progress=updates.append)
    table = run.scenarios()
    assert set(table["evidence"]) == {"predicted"}
    assert table.select(pl.all_horizontal(pl.col(SOLVERS_OWN).is_null()).all()).item()
    assert (table["verdict"] != "ok").to_list() == (table["risk"] >= 0.5).to_list()
    assert "predicted" in run.summary().headline
    assert run.summary().agreement is None
    assert_frame_equal(
        pl.concat(update.scenarios for update in updates), table.drop("^verification.*$")
    )


def test_outage_predictions_do_not_depend_on_jobs(small_chunks):
    study = {"case": "case30", "scale": (0.8, 1.0, 2), "outages": "n-1", "confirm": "flagged"}
    one, three = (screen(**study, jobs=jobs).scenarios() for jobs in (1, 3))
    assert_frame_equal(one, three, check_exact=True)
    assert one["risk"].null_count() == 0
    assert set(one.filter(pl.col("outage").is_null())["evidence"]) == {"solved"}


@pytest.mark.parametrize("read_all_nodes", [0, 10**9])
def test_long_and_short_runs_both_predict_every_row(proved, monkeypatch, read_all_nodes):
    monkeypatch.setattr(predicted, "READ_ALL_NODES", read_all_nodes)
    table, solved = screen(**SWEEP, confirm="none").scenarios(), proved.scenarios()
    assert ((table["verdict"] == "ok") == (solved["verdict"] == "ok")).mean() > 0.98
    gap = (table["predicted_cost"] / solved["cost"] - 1).abs()
    assert gap.median() < (2e-4 if read_all_nodes else 1e-2)
    assert table["predicted_cost"].equals(solved["predicted_cost"]) == bool(read_all_nodes)


def test_an_untrained_model_has_everything_solved(proved, tmp_path):
    Architecture().untrained().save(path := tmp_path / "untrained.safetensors")
    table = screen(**SWEEP, model=str(path), confirm="flagged").scenarios()
    assert_frame_equal(table.drop(PREDICTED), proved.scenarios().drop(PREDICTED))
