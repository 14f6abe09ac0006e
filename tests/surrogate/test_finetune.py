from dataclasses import replace

import numpy as np
import pytest
import torch

from lumina_app.cli.app import run
from lumina_engine.arrays import take
from lumina_engine.errors import InputError
from lumina_engine.scenarios.sampling import random_sweep, scaled_sweep
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.evaluation.report import evaluate
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.labels import held_out_rows
from lumina_engine.surrogate.ops import under
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.registry import ModelRef, find_model, resolve_model
from lumina_engine.surrogate.training import budget, finetune, finetune_outages
from lumina_engine.surrogate.training import finetune_optimum as tuner
from lumina_engine.surrogate.training.events import Cancelled, Failed, Finished, Progress
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.keeping import Trial, judged, tuned_card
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
    def tuned(network, start, ticks, incumbent=None, sweep=None, outages=None):
        torch.manual_seed(0)
        monkeypatch.setattr(budget, "time", Clock())
        monkeypatch.setattr(tuner, "usable_cores", lambda: 1)
        monkeypatch.setattr(tuner, "MOST_HELD_OUT", 256)
        monkeypatch.setattr(tuner, "MOST_LABELS", 500)
        monkeypatch.setattr(tuner, "MOST_EXAMPLES", 2000)
        monkeypatch.setattr(tuner, "MOST_COMPONENT_ROWS", 500)
        return list(
            finetune.finetune(
                Job(network, [sweep], start, incumbent or start, ticks, "cpu", outages)
            )
        )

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
    outcome = tune(sample("case118"), ModelRef.at(untrained), 1, incumbent=find_model("case118"))[
        -1
    ]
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


def test_tuning_on_outages_gains_and_leaves_the_rest_of_the_model(
    tune, sample, tmp_path, monkeypatch
):
    monkeypatch.setattr(finetune_outages, "LABELLED", 0.15)
    monkeypatch.setattr(finetune_outages, "MOST_HELD_OUT", 2000)
    network, path = sample("case30"), find_model("foundation").path
    start = Checkpoint.read(path)
    outcome = tune(network, ModelRef.at(path), 250, outages=OutageSetup(network))[-1]
    assert "outages of" in outcome.message
    outcome.checkpoint.save(tuned := tmp_path / "tuned.safetensors")
    before, after = (
        evaluate(ModelRef.at(model), network, None, 32, "cpu", OutageSetup(network))
        for model in (path, tuned)
    )
    assert after["outages"]["log_loss"] < before["outages"]["log_loss"] / 1.05
    assert not after["tuned"]
    for name, weights in under("general", start.arrays).items():
        assert (outcome.checkpoint.arrays[f"general.{name}"] == weights).all()


def test_a_short_sweep_whose_held_out_row_is_infeasible_is_tuned(tune, sample, untrained):
    network = sample("case14")
    sweep = scaled_sweep(network, 0.6, 1.6, 5)
    message = tune(network, ModelRef.at(untrained), 30, sweep=sweep)[-1].message
    assert "slightly changed copies of the sweep's scenarios" in message


def test_changed_copies_are_not_called_held_out_scenarios(case57):
    sampler = ScenarioSampler(case57, [random_sweep(case57, 24)])
    assert len(sampler.held_out(2000)) == 2000
    assert sampler.held_out_in_words == "4 held-out scenarios and 1,996 slightly changed copies"


@pytest.mark.parametrize(
    ("new", "earlier", "said"),
    [
        ((1.0, 0.9), None, "no better"),
        ((1.0, 0.1), (1.0, 2.0), "worse on those that the earlier model was tuned on"),
        ((1.0, 0.1), (1.0, 1.0), "10.0 times smaller"),
    ],
)
def test_only_a_real_gain_that_keeps_the_earlier_sweep_is_kept(new, earlier, said):
    trials = (Trial(*errors, {}, {}) for errors in (new, earlier) if errors)
    outcome = judged(Architecture().untrained(), "these", tuner.LEAST_GAIN, *trials)
    assert said in outcome.message
    assert (outcome.checkpoint is not None) == ("smaller" in said)


def test_a_later_tuning_is_tried_on_the_earlier_sweep(tune, sample, tmp_path, monkeypatch):
    network, path, tried = sample("case14"), tmp_path / "light.safetensors", []
    light, heavy = (scaled_sweep(network, level, level + 0.1, 50) for level in (0.5, 1.0))
    model = Checkpoint.read(find_model("foundation").path)
    job = Job(network, [light], *[find_model("foundation")] * 2, 0)
    tuned_card(job, model, ScenarioSampler(network, [light]), "optimum").save(path)
    score = tuner.score_model
    monkeypatch.setattr(
        tuner, "score_model", lambda *given: tried.append(given[1]) or score(*given)
    )
    tune(network, ModelRef.at(path), 1, sweep=heavy)
    levels = [held.conditions.pd.sum(axis=1).mean() / network.buses.pd.sum() for held in tried]
    assert levels == pytest.approx([1.05, 0.55] * 2, abs=0.02)


def test_the_command_runs_a_worker_and_keeps_nothing_that_is_no_better(
    home, untrained, tmp_path, capsys
):
    """In so short a time, from an untrained model, it cannot beat the bundled one."""
    line = ["finetune", "case118", "--minutes", "0.001", "--model", str(untrained)]
    assert run(line) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Solution error" in printed
    assert "was not kept" in printed
    assert not list(home.rglob("*.safetensors"))


def test_an_intact_schedule_needs_no_tuning(capsys):
    assert run(["finetune", "case14", "--dispatch", "scheduled"]) == 2
    assert "needs no model" in " ".join(capsys.readouterr().err.split())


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

    newer = replace(bundled, card=replace(bundled.card, description="Newer."))
    ending = FineTuning(network)._ending(Outcome(newer, "Better.", []), None)
    assert resolve_model(network).description == "Newer."
    (earlier,) = home.glob("models/earlier/*")
    assert str(earlier) in ending.message
    assert ModelRef.at(earlier).description == "Mine."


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
