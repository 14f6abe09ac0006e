from dataclasses import replace

import numpy as np
import pytest

from lumina_app.cli.app import run
from lumina_engine.arrays import take
from lumina_engine.errors import InputError
from lumina_engine.scenarios.sampling import random_sweep, scaled_sweep
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.evaluation.report import evaluate
from lumina_engine.surrogate.labels import held_out_rows
from lumina_engine.surrogate.registry import ModelRef, find_model, resolve_model
from lumina_engine.surrogate.training import finetune as tuner
from lumina_engine.surrogate.training.events import Cancelled, Failed, Finished, Progress
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.sampler import ScenarioSampler
from lumina_engine.surrogate.training.worker import FineTuning


class Clock:
    """It ticks when it is read, so a budget buys the same work on any machine."""

    now = 0.0

    def time(self):
        self.now += 1
        return self.now


@pytest.fixture
def tune(monkeypatch, torch_ops):
    def tuned(network, start, ticks, rival=None, sweep=None):
        monkeypatch.setattr(tuner, "time", Clock())
        monkeypatch.setattr(tuner, "usable_cores", lambda: 1)
        monkeypatch.setattr(tuner, "MOST_HELD_OUT", 256)
        monkeypatch.setattr(tuner, "MOST_LABELS", 500)
        monkeypatch.setattr(tuner, "MOST_EXAMPLES", 2000)
        monkeypatch.setattr(tuner, "MOST_PATTERN_ROWS", 500)
        return list(tuner.finetune(Job(network, [sweep], start, rival or start, ticks, "cpu")))

    return tuned


def test_tuning_learns_the_grid_and_reports_as_it_goes(tune, case57, tmp_path):
    foundation = find_model("foundation")
    *steps, outcome = tune(case57, foundation, ticks=700)
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)
    assert all(step.loss > 0 and step.violation > 0 for step in steps)
    assert "times smaller" in outcome.message
    outcome.checkpoint.save(tmp_path / "tuned.safetensors")
    before, after = (
        evaluate(model, case57, None, 500)
        for model in (foundation, ModelRef.at(tmp_path / "tuned.safetensors"))
    )
    assert after["solution_mse"] < before["solution_mse"] / 3
    assert after["risk"]["brier"] < 0.01


def test_a_result_that_loses_to_the_model_it_would_replace_is_dropped(tune, sample, untrained):
    outcome = tune(sample("case118"), ModelRef.at(untrained), 1, rival=find_model("case118"))[-1]
    assert outcome.checkpoint is None
    assert "no better" in outcome.message


def test_a_sweep_without_a_dispatch_is_refused(tune, case57):
    with pytest.raises(InputError, match="nothing to learn"):
        tune(case57, find_model("foundation"), 1, sweep=scaled_sweep(case57, 3, 4, 10))


def test_training_never_sees_the_held_out_rows(case57):
    sweep = random_sweep(case57, 50)
    draws, rows = ScenarioSampler(case57, [sweep]), sweep.conditions(np.arange(50))
    spared = take(rows, held_out_rows(50, 50))

    assert len(spared) == 10
    training = draws.training(400)
    assert np.isin(training.pd[:, 0], rows.pd[:, 0]).sum() == 40
    ratios = (training.pd[:, None] / np.where(spared.pd > 0, spared.pd, np.nan)) - 1
    assert np.nanmax(np.abs(ratios), axis=2).min() > 0.05
    assert set(draws.held_out(10).pd[:, 0]) == set(spared.pd[:, 0])


def test_the_command_runs_a_worker_and_says_what_became_of_it(
    home, sample, untrained, tmp_path, capsys
):
    out = tmp_path / "mine.safetensors"
    line = ["finetune", "case14", "--minutes", "0.01", "--model", str(untrained), "--out", str(out)]
    assert run(line) == 0
    printed = capsys.readouterr().out
    assert "Solution error" in printed
    assert out.exists() == ("Saved to" in printed) != ("was not kept" in printed)
    assert resolve_model(sample("case14")).name == "foundation"


@pytest.fixture
def earlier(sample, tmp_path):
    path = tmp_path / "earlier.safetensors"
    path.write_bytes(find_model("case118").path.read_bytes())
    yield FineTuning(sample("case118"), minutes=5, out=path)
    assert path.read_bytes() == find_model("case118").path.read_bytes()


def test_cancelling_leaves_the_earlier_model(earlier):
    events = iter(earlier)
    assert isinstance(next(events), Progress)
    earlier.cancel()
    assert list(events) == [Cancelled()]


def test_a_crash_leaves_the_earlier_model(earlier):
    events = iter(earlier)
    next(events)
    earlier._process.kill()
    last = list(events)[-1]
    assert isinstance(last, Failed)
    assert "as it was" in last.message


def test_a_kept_model_becomes_the_default(home, sample):
    network, bundled = sample("case118"), Checkpoint.read(find_model("case118").path)
    better = replace(bundled, card=replace(bundled.card, description="Mine."))
    ending = FineTuning(network)._ending(Outcome(better, "Better.", []), None)
    assert ending == Finished(True, resolve_model(network).path, "Better.", [])
    assert resolve_model(network).description == "Mine."


def test_bad_requests_are_refused_before_any_work(sample, tmp_path):
    network, notes = sample("case14"), tmp_path / "notes.txt"
    notes.write_text("keep me")
    for options, said in (
        ({"minutes": 0}, "above 0"),
        ({"minutes": float("nan")}, "above 0"),
        ({"out": notes}, "no model tuned for this grid"),
        ({"out": notes / "model.safetensors"}, "Cannot write"),
        ({"model": "case118"}, "other equipment"),
    ):
        with pytest.raises(InputError, match=said):
            FineTuning(network, **options)
    assert notes.read_text() == "keep me"
