"""The bundled models are worth using with today's solver, whose estimates they read."""

import json
import re
import subprocess
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from lumina_app.cli.app import run
from lumina_engine.bundled import bundled
from lumina_engine.io.cases.reader import read_case
from lumina_engine.io.samples import find_case
from lumina_engine.scenarios.sampling import random_sweep, scaled_sweep
from lumina_engine.surrogate.evaluation.outage_scores import score_outages
from lumina_engine.surrogate.evaluation.reliability import reliability_report
from lumina_engine.surrogate.evaluation.report import evaluate, outage_examples
from lumina_engine.surrogate.evaluation.scores import score_risk
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.ops import Ops
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.outages.setup import OutageSetup
from lumina_engine.surrogate.outages.study import OutageExamples
from lumina_engine.surrogate.predictor.inference import load_predictor
from lumina_engine.surrogate.registry import find_model, resolve_model

MODELS = sorted(bundled("assets").glob("*.safetensors"))
# The foundation's network for the optimum was made by release 0.1's recipe. Today's lacks only its
# scenarios with an outage. After any other change to it, train the network again.
OPTIMUM_RECIPES = "f844da6040165c13", "68a66a33a69c1f73"
QUIRKY_CASES = sorted((Path(__file__).parents[1] / "grid" / "cases").glob("*.m"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_each_is_small_and_has_its_card_and_recipe(path):
    from lumina_engine.surrogate.training.recipe import read_recipe

    recipe, card = read_recipe(path.with_suffix(".toml")), find_model(str(path)).card
    assert path.stat().st_size <= 5e6
    assert recipe.out == path
    assert f"## {path.stem}\n" in (path.parent / "README.md").read_text(encoding="utf-8")
    if card.grid is None:
        assert card.details["step"] == recipe.run.steps
        assert (card.details["recipe_digest"][:16], recipe.digest[:16]) == OPTIMUM_RECIPES
        assert card.details["outages"]["recipe_digest"] == recipe.outage_digest
        held_out = r"case(57|118|500|793|2000|4661|10000)_|ACTIVSg(500|2000|10k)"
        assert not any(
            re.search(held_out, name) for name in recipe.data.cases | recipe.outages.cases
        )


@pytest.mark.parametrize(("case", "rows"), [("case118", 512), ("case500", 64)])
def test_zero_shot_beats_the_prior_and_its_own_inputs(sample, case, rows):
    scores = evaluate(find_model("foundation"), sample(case), None, rows)
    assert scores["solution_mse"] < 0.85 * scores["without_hgt"]["solution_mse"]
    for measure in ("solution_mse", "cost_gap_pct"):
        assert scores[measure] < scores["prior"][measure] / 2


@pytest.mark.parametrize(("case", "rows"), [("case118", 256), ("case500", 64), ("case2000", 16)])
def test_tuned_models_are_accurate(sample, case, rows):
    scores = evaluate(find_model(case), sample(case), None, rows)
    assert scores["solution_mse"] < min(2e-5, scores["estimate"]["solution_mse"] / 2)
    assert scores["cost_gap_pct"] < 0.03
    assert (scores["closure_pct"], scores["out_of_range_pct"]) == (100, 0)
    for family in ("voltage", "thermal", "angle", "gen_p", "gen_q"):
        assert scores["violations"][family]["mean"] < 1e-4


def test_zero_shot_risk_is_calibrated(case57):
    risk = evaluate(find_model("foundation"), case57, None, 1000)["risk"]
    assert risk["flagged"] > 100
    assert risk["calibration_error"] < 0.03
    assert risk["brier"] < risk["brier_of_load_fit"] / 2


def test_risk_scores_can_be_worked_by_hand():
    risk, flagged = np.array([0.0, 0.0, 0.75, 0.75]), np.array([False, True, True, False])
    scores = score_risk(risk, flagged, np.ones(4))
    assert (scores["recall"], scores["precision"]) == (0.5, 0.5)
    assert scores["brier"] == (1 + 0.25**2 + 0.75**2) / 4
    assert scores["calibration_error"] == (0.5 + 0.25) / 2
    assert scores["brier_of_load_fit"] == pytest.approx(0.25)


@pytest.mark.parametrize("model", ["foundation", "case118"])
def test_unfamiliar_loads_are_marked(sample, model):
    network = sample("case118")
    usual = random_sweep(network, 16).conditions(np.arange(16))
    predictor = load_predictor(find_model(model), network, typical=usual)
    assert not predictor.answer(usual)[1].out_of_range.any()
    strange = predictor.answer(usual.at_level(2.5))[1]
    assert strange.out_of_range.all()
    assert (strange.risk > 0.9).all()


def test_the_risk_mlp_alone_agrees_with_the_hgt(case57, labelled57):
    conditions = labelled57.conditions
    predictor = load_predictor(find_model("foundation"), case57, typical=conditions)
    full, (point, quick) = predictor.answer(conditions)[1], predictor.answer(conditions, False)
    assert np.isnan(point.vm).all()
    assert ((quick.risk > 0.5) == (full.risk > 0.5)).mean() > 0.95
    np.testing.assert_allclose(*(p.cost[labelled57.solved] for p in (quick, full)), rtol=0.02)


@cache
def _outage_scores(case):
    """Of the foundation model, and of the same network untrained."""
    network, model = read_case(find_case(case)), OutageNetwork.read(find_model("foundation"), Ops())
    conditions = random_sweep(network, 8).conditions(np.arange(8)).at_level(0.9)
    examples = outage_examples(
        OutageExamples(network, OutageSetup(network), conditions), conditions, 4000
    )
    shape, untrained = model.architecture, Architecture().untrained()
    untrained = untrained.with_outages(asdict(shape), shape.initial_weights(0), {})
    return [score_outages(m, examples) for m in (model, OutageNetwork(untrained, Ops()))]


@pytest.mark.parametrize("case", ["case118", "case500"])
def test_zero_shot_it_rates_outages_far_better_than_its_own_inputs(case):
    ours, unlearned = _outage_scores(case)
    assert ours["log_loss"] < unlearned["log_loss"] / 1.5
    assert ours["solved_pct"]["model"]["99"] < 0.8 * ours["solved_pct"]["lodf"]["99"]
    assert min(ours["location"]["model"].values()) > 90


@pytest.mark.parametrize("case", ["case118", "case500"])
def test_zero_shot_it_finds_99_pct_of_the_flagged_in_1_8_times_as_many_rows(case):
    ours = _outage_scores(case)[0]
    assert ours["solved_pct"]["model"]["99"] < 180 * ours["flagged"] / ours["outages"]


@pytest.mark.parametrize("path", QUIRKY_CASES, ids=lambda path: path.stem)
def test_it_runs_on_every_kind_of_case(path):
    network = read_case(path)
    scores = evaluate(resolve_model(network), network, scaled_sweep(network, 0.9, 1.0, 9), 9)
    assert scores["cost_gap_pct"] < 0.1


def test_trust_is_told_in_words_even_where_nothing_has_a_dispatch(sample):
    network = sample("case30")
    trust = reliability_report(resolve_model(network), network, scaled_sweep(network, 3, 4, 16))
    assert trust.headline == "On 16 scenarios solved to check it, it foresaw 16 of the 16 flagged."
    assert "fine-tuning should help" in trust.advice


def test_trust_is_not_measured_on_a_lone_scenario(sample):
    network = sample("case14")
    trust = reliability_report(resolve_model(network), network, scaled_sweep(network, 1, 1, 1))
    assert trust.headline.startswith("On 256 scenarios")
    assert trust.headline.endswith("varied ±20 %.")


def test_evaluate_and_models_print(capsys):
    assert run(["evaluate", "case57", "--scenarios", "64", "--format", "json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["solution_mse"] < scores["prior"]["solution_mse"]
    assert run(["evaluate", "case57", "--scenarios", "64"]) == run(["models"]) == 0
    printed = capsys.readouterr().out
    for part in (
        "learning off",
        "against total load",
        "bus degree",
        "against risk",
        "LODF",
        "case2000",
    ):
        assert part in printed


def test_screening_on_a_cpu_never_imports_torch():
    code = "import sys, lumina_app; lumina_app.screen('case118'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
