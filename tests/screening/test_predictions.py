import time
from dataclasses import replace
from threading import Event

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lumina_app import screen
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.scenarios.sweep import scaled_loads
from lumina_engine.screening import pipeline
from lumina_engine.screening import predictions as predicted
from lumina_engine.screening.chunk import Chunk
from lumina_engine.screening.predictions import load_chunk_predictor
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.registry import find_model
from lumina_engine.surrogate.risk import triage

SWEEP = {"case": "case30", "scale": (0.5, 1.08, 600)}
PREDICTED = ["risk", "predicted_cost", "predicted_bus", "predicted_family", "out_of_range"]
SOLVERS_OWN = ["cost", "shed_mw", "headroom_pct", "families", "max_loading_pct", "min_vm"]


@pytest.fixture(scope="module")
def solved():
    return screen(**SWEEP, jobs=1)


def test_the_model_adds_columns_and_changes_no_finding(solved):
    alone = screen(**SWEEP, model="none").scenarios()
    assert_frame_equal(solved.scenarios().drop(PREDICTED), alone.drop(PREDICTED), check_exact=True)
    assert alone["risk"].is_null().all()
    assert solved.scenarios()["risk"].is_between(0, 1).sum() == len(alone)
    flagged = solved.flagged()
    assert (
        f"foresaw {(flagged['risk'] >= 0.5).sum()} of {len(flagged)}" in solved.summary().agreement
    )


def test_solving_starts_before_the_model_and_then_follows_its_risk(solved, monkeypatch):
    first_batch, predicted_all, batches, find = Event(), Event(), [], BatchSolver.find

    def load_late(*arguments):
        assert first_batch.wait(60)
        chunk_predictor = load_chunk_predictor(*arguments)

        def predictions(*given):
            result = chunk_predictor(*given)
            predicted_all.set()
            return result

        return predictions

    def watched(batch_solver, rows, baseline):
        first_batch.set()
        if not predicted_all.is_set():
            time.sleep(0.25)  # keeps rows waiting until there is a risk to order them by
        batches.append(rows)
        return find(batch_solver, rows, baseline)

    monkeypatch.setattr(pipeline, "load_chunk_predictor", load_late)
    monkeypatch.setattr(BatchSolver, "find", watched)
    monkeypatch.setattr(BatchSolver, "batch_rows", lambda _: 8)
    table = screen(**SWEEP, jobs=1).scenarios()
    assert_frame_equal(table, solved.scenarios(), check_exact=True)
    order, risk = np.concatenate(batches), table["risk"].to_numpy()
    turn = np.flatnonzero(order != np.arange(len(order)))[0]
    assert turn > 0
    assert (np.diff(risk[order[turn:]]) <= 0).all()


def test_the_models_alarms_are_streamed_until_the_solver_reaches_them(solved, monkeypatch):
    updates, told, hand_out = [], Event(), Chunk._hand_out

    def after_the_model(*given):
        assert told.wait(60)
        hand_out(*given)

    def watch(update):
        updates.append(update)
        if len(update.awaited):
            told.set()

    monkeypatch.setattr(Chunk, "_hand_out", after_the_model)
    screen(**SWEEP, on_progress=watch)
    first = next(update for update in updates if len(update.awaited))
    alarms = solved.scenarios().filter(pl.col("risk") >= 0.5)
    assert first.done == 0
    assert_frame_equal(first.awaited, alarms[first.awaited.columns])
    assert updates[-1].awaited.is_empty()


def test_confirm_flagged_finds_the_trouble_and_marks_the_rest(solved):
    run = screen(**SWEEP, confirm="flagged")
    assert_frame_equal(run.flagged(), solved.flagged())
    guessed = run.scenarios().filter(evidence="predicted")
    assert guessed["reason"].str.starts_with("Predicted, not solved").all()
    assert run.summary().predicted == len(guessed) > 0
    found = len(run.flagged())
    bound = f"at least {1000 * found // (found + 13) / 10:g} % of all flagged rows were found"
    assert bound in " ".join(run.summary().notes)


def test_confirm_none_predicts_each_outage_from_its_solved_scenario():
    updates, study = [], {"scale": (0.8, 0.9, 2), "outages": "n-1", "redispatch": False}
    run = screen("case118", **study, confirm="none", on_progress=updates.append)
    table, exact = run.scenarios(), screen("case118", **study, model="none").scenarios()
    assert (table["evidence"] == "solved").equals(table["risk"].is_null(), check_names=False)
    assert set(table.filter(pl.col("outage").is_null())["evidence"]) == {"solved"}
    rated = table["evidence"] == "predicted"
    ours, exact = table.filter(rated), exact.filter(rated)
    assert rated.mean() > 0.95
    assert ours.select(pl.all_horizontal(pl.col(SOLVERS_OWN).is_null()).all()).item()
    assert ((ours["verdict"] != "ok") == (ours["risk"] >= 0.5)).all()
    assert (ours["verdict"] == exact["verdict"]).mean() > 0.9
    assert ((ours["verdict"] == "load_lost") == (exact["verdict"] == "load_lost")).all()
    first = exact["families"].str.split("+").list.first()
    assert (ours["predicted_family"].cast(pl.String) == first).mean() > 0.9
    assert "outage cases are predicted to be flagged" in run.summary().headline
    assert len(run.summary().predicted_buses) > 5
    assert run.summary().predicted_families["family"][0] == first.drop_nulls().mode().item()
    overloads = (first == "thermal") & (ours["predicted_branch"] == exact["worst_branch"])
    error = (ours["predicted_loading_pct"] - exact["before_loading_pct"]).filter(overloads).abs()
    assert len(error) > 20
    assert error.median() < 0.5
    streamed = pl.concat(update.scenarios for update in updates).sort("row")
    assert_frame_equal(streamed["row", "verdict", "risk"], table["row", "verdict", "risk"])


@pytest.mark.parametrize(
    ("relieved", "redispatch", "verdict"),
    [(5000, True, "infeasible"), (5000, False, "needs_action"), (0, True, "needs_action")],
)
def test_only_a_model_tuned_on_cures_predicts_infeasible(tmp_path, relieved, redispatch, verdict):
    """This one is sure that nothing can be cured."""
    model = Checkpoint.read(find_model("foundation").path)
    model.arrays["outages.outage.head.1.bias"][-1] = 100
    model.card.details["outages"]["relieved"] = relieved
    model.save(path := tmp_path / "sure.safetensors")
    run = screen("case118", outages="n-1", redispatch=redispatch, confirm="none", model=str(path))
    assert run.scenarios(run.find("branch:38"))["verdict"].item() == verdict


def test_what_the_model_was_not_trained_on_is_always_solved(tmp_path):
    (listed := tmp_path / "list.txt").write_text("branch:3\nbranch:3 branch:7\n")
    table = screen("case30", outages=str(listed), confirm="none").scenarios()
    assert table["evidence"].to_list() == ["solved", "predicted", "solved"]
    schedule = screen("case14", scale=(0.8, 1.0, 3), dispatch="scheduled", confirm="none")
    assert set(schedule.scenarios()["evidence"]) == {"solved"}


def test_flagged_outages_are_found_whatever_the_jobs(small_chunks, monkeypatch):
    study = {"case": "case118", "scale": (0.7, 0.8, 2), "outages": "n-1", "redispatch": False}
    every = screen(**study, confirm="flagged").scenarios()
    assert set(every["evidence"]) == {"solved"}  # on so small a grid, nothing is worth skipping
    monkeypatch.setattr(predicted, "FEWEST_BUSES_TO_SKIP", 0)
    monkeypatch.setattr(triage, "LEAST_CLEAN_ROWS", 4)
    one, three = (screen(**study, confirm="flagged", jobs=jobs).scenarios() for jobs in (1, 3))
    assert_frame_equal(one, three, check_exact=True)
    assert "predicted" in one["evidence"]
    assert one["verdict"].equals(every["verdict"])


def test_no_time_goes_to_rating_a_scenario_whose_outages_must_all_be_solved(monkeypatch):
    monkeypatch.setattr(predicted, "FEWEST_BUSES_TO_SKIP", 0)
    study = {"outages": "n-1", "redispatch": False, "confirm": "flagged"}
    for band, is_rated in (((0.9, 1.1), True), ((0.9, 1.02), False)):
        rows = screen("case30", emergency_voltage=band, **study).scenarios()
        assert rows["risk"].is_not_null().any() == is_rated
    assert (rows.drop_nulls("outage")["verdict"] != "ok").all()


def test_an_outage_that_surprised_the_model_is_solved_from_then_on(
    small_chunks, monkeypatch, tmp_path
):
    """Here the model is blind. The first scenario is audited in full, and no other at all."""
    study = {"case": "case30", "scale": (0.7, 0.7, 12), "outages": "n-1", "redispatch": False}
    every, rate = screen(**study).scenarios(), predicted._rate

    def blind(*given):
        columns = rate(*given)
        first = columns["row"] < len(every) // 12
        return columns | {"risk": np.full(len(first), 1e-9), "doubtful": first}

    monkeypatch.setattr(predicted, "_rate", blind)
    monkeypatch.setattr(predicted, "FEWEST_BUSES_TO_SKIP", 0)
    monkeypatch.setattr(triage, "LEAST_CLEAN_ROWS", 0)
    monkeypatch.setattr(triage, "MOST_AUDIT_SHARE", 1e-9)
    run = screen(**study, confirm="flagged", out=tmp_path)
    found = run.scenarios()
    later = found["row"] >= run.record.chunk_rows
    assert (every.filter(later)["verdict"] != "ok").any()
    assert "predicted" in found.filter(later)["evidence"]
    assert found.filter(later)["verdict"].equals(every.filter(later)["verdict"])
    max((tmp_path / "scenarios").iterdir()).unlink()
    assert_frame_equal(screen(**study, confirm="flagged", out=tmp_path).scenarios(), found)


def test_trouble_that_comes_from_unit_availability_is_found():
    """Eight units are derated or off at random, and few of their combinations cause trouble."""

    def sweep(network):
        rng, rows, gens = np.random.default_rng(0), 2400, network.gens
        level = rng.uniform(0.6, 1.0, (rows, 1)) * rng.uniform(0.9, 1.1, (rows, 118))
        share = np.ones((rows, len(gens)))
        varied = np.argsort(-gens.pmax)[:16:2]
        share[:, varied] = rng.choice([1, 0.7, 0.3, 0], (rows, 8), p=[0.7, 0.12, 0.12, 0.06])
        hours = replace(scaled_loads(network, level), pmax=gens.pmax * share)
        columns = {f"pd_{n}": hours.pd[:, i] for i, n in enumerate(network.buses.number)}
        return pl.DataFrame(columns | {f"pmax_{g + 1}": hours.pmax[:, g] for g in varied})

    loads = sweep(read_case(find_case("case118")))
    every, some = (screen("case118", loads, confirm=mode) for mode in ("all", "flagged"))
    assert 10 < len(every.flagged()) < 240
    assert some.flagged()["row"].equals(every.flagged()["row"])
    assert some.summary().predicted > 0.5 * len(loads)


def test_the_hgt_refines_the_cost_only_of_rows_that_are_never_solved(solved):
    table, exact = screen(**SWEEP, confirm="none").scenarios(), solved.scenarios()
    assert ((table["verdict"] == "ok") == (exact["verdict"] == "ok")).mean() > 0.98
    gaps = [(t["predicted_cost"] / exact["cost"] - 1).abs().median() for t in (table, exact)]
    assert 2 * gaps[0] < gaps[1] < 1e-2


def test_an_untrained_model_has_everything_solved(solved, tmp_path):
    Architecture().untrained().save(path := tmp_path / "untrained.safetensors")
    table = screen(**SWEEP, model=str(path), confirm="flagged").scenarios()
    assert_frame_equal(table.drop(PREDICTED), solved.scenarios().drop(PREDICTED))
