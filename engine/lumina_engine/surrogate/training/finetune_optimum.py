"""Tuning the prediction of the intact optimum to one grid and its sweep.

It labels scenarios with the solver and finds more feasibility cuts. It solves many
more to fit a primal-dual predictor, trains the HGT on what that leaves, and calibrates the risk.
Held-out scenarios decide if the result is kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from lumina_engine.arrays import Floats, take
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.sensitivity import PrimalDualGuess
from lumina_engine.surrogate.checkpoint import Checkpoint, checked, reading
from lumina_engine.surrogate.devices import choose_ops
from lumina_engine.surrogate.evaluation.reliability import measures
from lumina_engine.surrogate.evaluation.report import TYPICAL_ROWS, score_model
from lumina_engine.surrogate.evaluation.scores import Scores, fit_logistic
from lumina_engine.surrogate.hgt.graph import Graph
from lumina_engine.surrogate.hgt.model import Architecture
from lumina_engine.surrogate.labels import (
    MARGIN_PCT,
    Labelled,
    in_parallel,
    label,
    label_on_all_cores,
)
from lumina_engine.surrogate.ops import prefixed, under
from lumina_engine.surrogate.predictor.base_points import COUNT
from lumina_engine.surrogate.predictor.grid_context import (
    BasePointsAndCuts,
    GridContext,
    with_more_cuts,
)
from lumina_engine.surrogate.predictor.inference import Predictor, load_predictor, pass_rows
from lumina_engine.surrogate.predictor.primal_dual import GAP, PrimalDualPredictor
from lumina_engine.surrogate.predictor.runner import Runner
from lumina_engine.surrogate.predictor.tuning import Calibration, TrainingRange, Tuning
from lumina_engine.surrogate.risk.indicators import risk_indicators
from lumina_engine.surrogate.torch_ops import TorchOps
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.budget import SOLVING, Budget, Stage
from lumina_engine.surrogate.training.dataset import GridDataset, batch_rows
from lumina_engine.surrogate.training.events import Progress
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.keeping import Trial, judged, sampler_for, tuned_card
from lumina_engine.surrogate.training.primal_dual_fit import Examples, PrimalDualFit
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Score, Trainer

Result = TypeVar("Result")

# The share of the budget by which each stage ends.
LABELLED, CUTS_FOUND, COMPONENTS_FOUND, GATHERED = 0.14, 0.22, 0.4, 0.55
PRIMAL_DUAL_FITTED, TRAINED, CALIBRATED = 0.75, 0.91, 0.96
METHOD = Method(learning_rate=2e-3)
HELD_OUT_NODES_A_SECOND, LEAST_HELD_OUT, MOST_HELD_OUT = 2500, 48, 2000
# These bound the memory, the file's size, and work that would add nothing.
DATASET_NODES, COMPONENT_NUMBERS, EXAMPLE_NUMBERS, CUT_NUMBERS = 1.5e6, 3e7, 8e7, 400_000
MOST_LABELS, MOST_COMPONENT_ROWS, MOST_EXAMPLES, LEAST_EXAMPLES = 20_000, 5000, 200_000, 16
FAR_FROM_EDGE = 0.1  # of the load
BRIER_ALLOWANCE = 0.002
LEAST_GAIN, LEAST_ERROR = 1.25, 1e-7  # less is within the noise of the sample, or of the labels


class OptimumTuner:
    def __init__(self, job: Job, ops: TorchOps) -> None:
        self._job, self._network, self._ops = job, job.network, ops
        self._budget, self._start = Budget(job.deadline), Checkpoint.read(job.model.path)
        self._earlier = Checkpoint.read(job.incumbent.path)
        self._sampler = sampler_for(job, self._earlier, "optimum")
        self._typical = self._sampler.training(TYPICAL_ROWS)
        self._solver = OpfSolver(job.network, self._typical, self._typical.rating is not None)
        with reading(job.model.path):
            self._architecture = Architecture(**self._start.card.architecture)
            weights = under("tuned", self._start.arrays) or under("general", self._start.arrays)
            weights = checked(weights, self._architecture.shapes())
        self._trainable = Trainable(self._architecture, weights, self._ops)
        precomputed = BasePointsAndCuts.find(
            self._solver.circuit, self._sampler.training(4 * TYPICAL_ROWS)
        )
        self._context = GridContext(self._solver.circuit, precomputed, self._architecture.steps)
        self._training_range = TrainingRange.around(job.network, self._typical)
        self._batch_rows = pass_rows(job.network) * (2 if self._budget.seconds > 60 else 1)

    def run(self) -> Iterator[Progress | Outcome]:
        held, words = self._held_out()
        self._validation = held[0].at(
            np.flatnonzero(held[0].solved)[: 2 * batch_rows(self._network)]
        )
        yield from self._budget.report(SOLVING, lambda: self._scored(self._validation, None))
        incumbent = load_predictor(self._job.incumbent, self._network, "cpu", typical=self._typical)
        before = [score_model(incumbent, part) for part in held]
        labelled = yield from self._label()
        yield from self._find_cuts(labelled)
        examples = yield from self._gather()
        primal_dual = (yield from self._fit_primal_dual(examples)) if examples else None
        del examples
        # Fitted to too few scenarios, it is a worse start than the base points.
        error = partial(self._unlearned_error, labelled[: max(len(labelled) // 16, 2)])
        if primal_dual and error(primal_dual) >= error(None):
            primal_dual = None
        yield from self._train(labelled, primal_dual)
        del labelled, error
        weights, ops = self._trainable.arrays(), choose_ops("cpu", self._architecture.backbone)
        runner = Runner(self._architecture, weights, Graph.of(self._network, ops))
        calibration = yield from self._calibrate(runner, primal_dual)

        yield from self._budget.report("Checking it on held-out scenarios", now=True)
        stored, precomputed = primal_dual.stored() if primal_dual else {}, self._context.precomputed
        tuning = Tuning(weights, stored, precomputed, self._training_range, calibration)
        tuned = self._checkpoint(tuning)
        predictor = Predictor(tuned, self._network, ops, typical=self._typical)
        after = [score_model(predictor, part) for part in held]
        yield judged(tuned, words, LEAST_GAIN, *map(_trial, before, after))

    def _held_out(self) -> tuple[list[Labelled], str]:
        """Those of the sweep, then any of the earlier model's; and the first in words."""
        nodes, sampler = HELD_OUT_NODES_A_SECOND * self._budget.seconds, self._sampler
        count = int(np.clip(nodes // len(self._network.buses), LEAST_HELD_OUT, MOST_HELD_OUT))
        held = [label_on_all_cores(self._solver, sampler.held_out(count))]
        words = sampler.held_out_in_words
        if not held[0].solved.any():  # a short sweep may hold out only its one infeasible row
            held = [label_on_all_cores(self._solver, sampler.training(count))]
            words = f"{count:,} slightly changed copies of the sweep's scenarios"
        if not held[0].solved.any():
            raise InputError(
                "None of these scenarios has a dispatch, so there is nothing to learn from.",
                "Screen them to see why.",
            )
        if sampler.has_earlier:
            held.append(label_on_all_cores(self._solver, sampler.held_out(count, earlier=True)))
        return held, words

    def _label(self) -> Stage[list[Labelled]]:
        parts: list[Labelled] = []
        for _ in self._budget.until(LABELLED):
            parts += self._on_new_scenarios(lambda batch: label(self._solver, batch))
            yield from self._budget.report(SOLVING)
            if self._budget.samples > min(DATASET_NODES / len(self._network.buses), MOST_LABELS):
                break
        return parts

    def _find_cuts(self, parts: list[Labelled]) -> Stage[None]:
        """Takes the flagged scenarios that the cuts miss, then those that they put nearest."""
        conditions = self._sampler.joined([part.conditions for part in parts])
        flagged = np.concatenate([np.asarray(part.flagged) for part in parts])
        circuit, precomputed = self._solver.circuit, self._context.precomputed
        cuts, tried = precomputed.cuts, np.zeros(len(flagged), dtype=bool)
        most = min(CUT_NUMBERS // (2 * len(self._network.buses)), 256)
        for _ in self._budget.until(CUTS_FOUND):
            slack = risk_indicators(self._network, conditions, cuts, MARGIN_PCT).slack
            order = np.argsort(np.where(flagged & (slack > 0), -slack - 1, np.abs(slack)))
            order = order[~tried[order] & (flagged | (slack < FAR_FROM_EDGE))[order]]
            if not len(order) or len(cuts) >= most:
                break
            rows = order[: COUNT * usable_cores()]
            tried[rows] = True
            cuts = with_more_cuts(circuit, cuts, take(conditions, rows))
            yield from self._budget.report("Finding the limits of what can be served")
        self._context.precomputed = replace(precomputed, cuts=cuts)

    def _gather(self) -> Stage[Examples | None]:
        """None if hardly any scenario has an optimum."""
        sensitivity = self._context.sensitivity

        def solve(conditions: Conditions) -> tuple[Conditions, PrimalDualGuess]:
            found, guess = sensitivity.best_guess(conditions, GAP)
            return take(conditions, found), guess

        first: list[tuple[Conditions, PrimalDualGuess]] = []
        enough = min(COMPONENT_NUMBERS / sum(sensitivity.guess_sizes), MOST_COMPONENT_ROWS)
        for _ in self._budget.until(COMPONENTS_FOUND):
            first += self._on_new_scenarios(solve)
            yield from self._budget.report(SOLVING)
            if sum(len(conditions) for conditions, _ in first) > enough:
                break
        scenarios, guesses = zip(*first, strict=True)
        if sum(map(len, scenarios)) < LEAST_EXAMPLES:
            return None
        x, log_ratio = (np.concatenate([guess[part] for guess in guesses]) for part in (0, 1))
        examples = Examples(
            self._network, self._sampler.joined(list(scenarios)), PrimalDualGuess(x, log_ratio, GAP)
        )
        del first, guesses, x, log_ratio
        enough = min(EXAMPLE_NUMBERS / (examples.varies.sum() + 1), MOST_EXAMPLES)
        while not self._budget.is_past(GATHERED) and len(examples) < enough:
            examples.parts += self._on_new_scenarios(lambda batch: examples.coded(*solve(batch)))
            yield from self._budget.report(SOLVING)
        return examples

    def _fit_primal_dual(self, examples: Examples) -> Stage[PrimalDualPredictor]:
        fit = PrimalDualFit(examples, self._ops)
        for done in self._budget.until(PRIMAL_DUAL_FITTED):
            fit.step(done)
            yield from self._budget.report(
                "Learning which limits bind",
                lambda: self._scored(self._validation, fit.primal_dual()),
            )
        return fit.primal_dual()

    def _train(self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None) -> Stage[None]:
        on_device, validation = (
            self._on_device(parts, primal_dual),
            self._on_device([self._validation], primal_dual),
        )
        trainer, rng = Trainer(self._trainable, METHOD), np.random.default_rng(0)
        for done in self._budget.until(TRAINED):
            trainer.step([(on_device, int(rng.integers(len(on_device.dataset.batches))))], done)
            yield from self._budget.report(
                "Training the HGT", lambda: validation.score(self._trainable)
            )

    def _calibrate(
        self, runner: Runner, primal_dual: PrimalDualPredictor | None
    ) -> Stage[Calibration]:
        """On scenarios that the HGT has not been trained on."""

        def observe(conditions: Conditions) -> Floats:
            indicators = self._context.indicators(conditions, MARGIN_PCT)
            added = runner(self._context.read(conditions, primal_dual)[1], indicators.signals)[1]
            risk_mlp, flagged = (
                runner.risk_mlp(indicators.signals),
                label(self._solver, conditions).flagged,
            )
            return np.array([risk_mlp, risk_mlp + added, indicators.slack, flagged])

        parts = []
        for _ in self._budget.until(CALIBRATED):
            parts += self._on_new_scenarios(observe)
            yield from self._budget.report("Calibrating the risk")
        *logits, slack, flagged = np.hstack(parts)
        terms, unchanged = (Calibration.terms(x, slack) for x in logits), np.array([1.0, 0.0, 0.0])
        return Calibration(np.array([fit_logistic(x, flagged > 0, unchanged, 1.0) for x in terms]))

    def _checkpoint(self, tuning: Tuning) -> Checkpoint:
        """It keeps the earlier model's outage network, and what that remembers."""
        start, earlier = self._start, self._earlier
        details = {"from": self._job.model.name, "samples": self._budget.samples}
        tuned_on = details["tuned_on"] = earlier.card.details.get("tuned_on", {})
        arrays = prefixed("general", under("general", start.arrays)) | tuning.to_arrays()
        tuned = Checkpoint(replace(start.card, details=details, outage_architecture=None), arrays)
        if "outages" in tuned_on:
            name, tuned = "remembered.outages", tuned.with_outages_of(earlier)
            tuned.arrays.update(prefixed(name, under(name, earlier.arrays)))
        return tuned_card(self._job, tuned, self._sampler, "optimum")

    def _on_device(
        self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None
    ) -> DeviceDataset:
        dataset = GridDataset(self._network)
        in_parallel(lambda part: dataset.add(self._context, part, primal_dual), parts)
        return DeviceDataset(dataset, self._ops)

    def _scored(self, labelled: Labelled, primal_dual: PrimalDualPredictor | None) -> Score:
        return self._on_device([labelled], primal_dual).score(self._trainable)

    def _unlearned_error(
        self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None
    ) -> float:
        return self._on_device(parts, primal_dual).score(None).mse

    def _on_new_scenarios(self, work: Callable[[Conditions], Result]) -> list[Result]:
        batches = [self._sampler.training(self._batch_rows) for _ in range(2 * usable_cores())]
        for batch in batches:
            self._training_range = self._training_range.joined(
                TrainingRange.around(self._network, batch)
            )
            self._budget.samples += len(batch)
        return in_parallel(work, batches)


def _trial(before: Scores, after: Scores) -> Trial:
    errors = ((scores["solution_mse"] or 0) + LEAST_ERROR for scores in (before, after))
    risk_is_worse = after["risk"]["brier"] > before["risk"]["brier"] + BRIER_ALLOWANCE
    return Trial(next(errors), next(errors), measures(before), measures(after), risk_is_worse)
