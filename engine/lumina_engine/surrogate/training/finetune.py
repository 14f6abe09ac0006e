"""Tuning a model to one grid and its sweep, within a time budget.

It labels scenarios with the solver and finds more of the edge of what can be served. It solves many
more to fit a primal-dual predictor, trains the HGT on what that leaves, and calibrates the risk.
Held-out scenarios decide if the result is kept.
"""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from lumina_engine.arrays import Floats, stack, take
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.network.fingerprint import grid_fingerprint
from lumina_engine.network.state import Conditions
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.feasibility_cuts import FeasibilityCuts, find_cuts
from lumina_engine.solver.problems.sensitivity import PrimalDualGuess
from lumina_engine.surrogate.checkpoint import Checkpoint, checked, reading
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
from lumina_engine.surrogate.predictor.grid_context import BasePointsAndCuts, GridContext
from lumina_engine.surrogate.predictor.inference import Predictor, load_predictor, pass_rows
from lumina_engine.surrogate.predictor.primal_dual import GAP, PrimalDualPredictor
from lumina_engine.surrogate.predictor.runner import Runner, choose_ops
from lumina_engine.surrogate.predictor.tuning import Calibration, TrainingRange, Tuning
from lumina_engine.surrogate.risk.indicators import risk_indicators
from lumina_engine.surrogate.torch_ops import TorchOps, choose_device
from lumina_engine.surrogate.trainable import Trainable
from lumina_engine.surrogate.training.dataset import GridDataset, batch_rows
from lumina_engine.surrogate.training.events import Progress
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.primal_dual_fit import Examples, PrimalDualFit
from lumina_engine.surrogate.training.sampler import ScenarioSampler
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Score, Trainer

Result = TypeVar("Result")
Stage = Generator[Progress, None, Result]

# The share of the budget by which each stage ends.
LABELLED, EDGED, PATTERNED, GATHERED, PRIMAL_DUAL_FITTED, TRAINED, CALIBRATED = (
    0.14, 0.22, 0.4, 0.55, 0.75, 0.91, 0.96
)  # fmt: skip
METHOD = Method(learning_rate=2e-3)
HELD_OUT_NODES_A_SECOND, LEAST_HELD_OUT, MOST_HELD_OUT = 2500, 48, 2000
# These bound the memory, the file's size, and work that would add nothing.
DATASET_NODES, PATTERN_NUMBERS, EXAMPLE_NUMBERS, CUT_NUMBERS = 1.5e6, 3e7, 8e7, 400_000
MOST_LABELS, MOST_PATTERN_ROWS, MOST_EXAMPLES, LEAST_EXAMPLES = 20_000, 5000, 200_000, 16
FAR_FROM_EDGE, NEW_CUT = 0.1, 2e-4  # shares of the load
BRIER_ALLOWANCE = 0.002
SOLVING = "Solving scenarios to learn from"


def finetune(job: Job) -> Iterator[Progress | Outcome]:
    """The outcome comes last. Nothing is written."""
    torch.set_num_threads(usable_cores())
    yield from _Tuner(job).run()


class _Tuner:
    def __init__(self, job: Job) -> None:
        self._job, self._network, self._began = job, job.network, time.time()
        self._budget, self._samples = max(job.deadline - self._began, 1e-3), 0
        self._due, self._score = -np.inf, Score(np.nan, np.nan)
        self._ops = TorchOps(choose_device(job.device))
        self._start, self._draws = (
            Checkpoint.read(job.model.path),
            ScenarioSampler(job.network, job.sweeps),
        )
        self._typical = self._draws.training(TYPICAL_ROWS)
        self._solver = OpfSolver(job.network, self._typical)
        with reading(job.model.path):
            self._architecture = Architecture(**self._start.card.architecture)
            weights = under("tuned" if self._start.card.grid else "general", self._start.arrays)
            weights = checked(weights, self._architecture.shapes())
        self._rival = load_predictor(job.rival, job.network, job.device, typical=self._typical)
        self._trainable = Trainable(self._architecture, weights, self._ops)
        precomputed = BasePointsAndCuts.find(
            self._solver.circuit, self._draws.training(4 * TYPICAL_ROWS)
        )
        self._setting = GridContext(self._solver.circuit, precomputed, self._architecture.steps)
        self._envelope = TrainingRange.around(job.network, self._typical)
        self._batch_rows = pass_rows(job.network) * (2 if self._budget > 60 else 1)

    def run(self) -> Iterator[Progress | Outcome]:
        nodes = HELD_OUT_NODES_A_SECOND * self._budget
        count = np.clip(nodes // len(self._network.buses), LEAST_HELD_OUT, MOST_HELD_OUT)
        held = label_on_all_cores(self._solver, self._draws.held_out(int(count)))
        if not held.solved.any():
            raise InputError(
                "None of these scenarios has a dispatch, so there is nothing to learn from.",
                "Screen them to see why.",
            )
        self._watched = held.at(np.flatnonzero(held.solved)[: 2 * batch_rows(self._network)])
        self._score = self._scored(self._watched, None)
        yield from self._report(SOLVING)
        before = score_model(self._rival, held)
        labelled = yield from self._label()
        yield from self._find_edge(labelled)
        examples = yield from self._gather()
        primal_dual = (yield from self._fit_primal_dual(examples)) if examples else None
        del examples
        # Fitted to too few scenarios, it is a worse start than the base points.
        trial = labelled[: max(len(labelled) // 16, 2)]
        if primal_dual and self._unlearned_error(trial, primal_dual) >= self._unlearned_error(
            trial, None
        ):
            primal_dual = None
        yield from self._train(labelled, primal_dual)
        del labelled
        weights = self._trainable.arrays()
        ops = choose_ops(self._job.device, self._architecture)
        runner = Runner(self._architecture, weights, Graph(self._network, ops))
        calibration = yield from self._calibrate(runner, primal_dual)

        self._due = -np.inf
        yield from self._report("Checking it on held-out scenarios")
        stored, precomputed = primal_dual.stored() if primal_dual else {}, self._setting.precomputed
        tuned = self._checkpoint(Tuning(weights, stored, precomputed, self._envelope, calibration))
        after = score_model(Predictor(tuned, self._network, ops, typical=self._typical), held)
        yield _judged(tuned, before, after)

    def _label(self) -> Stage[list[Labelled]]:
        parts: list[Labelled] = []
        for _ in self._until(LABELLED):
            parts += self._on_new_scenarios(lambda batch: label(self._solver, batch))
            yield from self._report(SOLVING)
            if self._samples > min(DATASET_NODES / len(self._network.buses), MOST_LABELS):
                break
        return parts

    def _find_edge(self, parts: list[Labelled]) -> Stage[None]:
        """Takes the flagged scenarios that the cuts miss, then those that they put nearest."""
        conditions = self._draws.joined([part.conditions for part in parts])
        flagged = np.concatenate([np.asarray(part.flagged) for part in parts])
        circuit, precomputed = self._solver.circuit, self._setting.precomputed
        cuts, tried = precomputed.cuts, np.zeros(len(flagged), dtype=bool)
        most = min(CUT_NUMBERS // (2 * len(self._network.buses)), 256)
        for _ in self._until(EDGED):
            slack = self._slack(cuts, conditions)
            order = np.argsort(np.where(flagged & (slack > 0), -slack - 1, np.abs(slack)))
            order = order[~tried[order] & (flagged | (slack < FAR_FROM_EDGE))[order]]
            if not len(order) or len(cuts) >= most:
                break
            rows = order[: COUNT * usable_cores()]
            tried[rows] = True
            batches = [take(conditions, batch) for batch in np.array_split(rows, usable_cores())]
            found = stack(in_parallel(lambda c: find_cuts(circuit, c), [*filter(len, batches)]))
            chosen = take(conditions, rows)
            for index in range(len(found)):
                more = stack([cuts, take(found, slice(index, index + 1))])
                if (self._slack(cuts, chosen) - self._slack(more, chosen)).max() > NEW_CUT:
                    cuts = more
            yield from self._report("Finding the edge of what can be served")
        self._setting.precomputed = replace(precomputed, cuts=cuts)

    def _gather(self) -> Stage[Examples | None]:
        """None if hardly any scenario has an optimum."""
        sensitivity = self._setting.sensitivity

        def solve(conditions: Conditions) -> tuple[Conditions, PrimalDualGuess]:
            found, guess = sensitivity.best_guess(conditions, GAP)
            return take(conditions, found), guess

        first: list[tuple[Conditions, PrimalDualGuess]] = []
        enough = min(PATTERN_NUMBERS / sum(sensitivity.guess_sizes), MOST_PATTERN_ROWS)
        for _ in self._until(PATTERNED):
            first += self._on_new_scenarios(solve)
            yield from self._report(SOLVING)
            if sum(len(conditions) for conditions, _ in first) > enough:
                break
        scenarios, guesses = zip(*first, strict=True)
        if sum(map(len, scenarios)) < LEAST_EXAMPLES:
            return None
        x, lean = (np.concatenate([guess[part] for guess in guesses]) for part in (0, 1))
        examples = Examples(
            self._network, self._draws.joined(list(scenarios)), PrimalDualGuess(x, lean, GAP)
        )
        del first, guesses, x, lean
        enough = min(EXAMPLE_NUMBERS / (examples.varies.sum() + 1), MOST_EXAMPLES)
        while not self._is_past(GATHERED) and len(examples) < enough:
            examples.parts += self._on_new_scenarios(lambda batch: examples.coded(*solve(batch)))
            yield from self._report(SOLVING)
        return examples

    def _fit_primal_dual(self, examples: Examples) -> Stage[PrimalDualPredictor]:
        fit = PrimalDualFit(examples, self._ops)
        for done in self._until(PRIMAL_DUAL_FITTED):
            fit.step(done)
            yield from self._report(
                "Learning which limits bind", lambda: self._scored(self._watched, fit.primal_dual())
            )
        return fit.primal_dual()

    def _train(self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None) -> Stage[None]:
        on_device, watched = (
            self._on_device(parts, primal_dual),
            self._on_device([self._watched], primal_dual),
        )
        trainer, rng = Trainer(self._trainable, METHOD), np.random.default_rng(0)
        for done in self._until(TRAINED):
            trainer.step([(on_device, int(rng.integers(len(on_device.dataset.batches))))], done)
            yield from self._report("Training the HGT", lambda: watched.score(self._trainable))

    def _calibrate(
        self, runner: Runner, primal_dual: PrimalDualPredictor | None
    ) -> Stage[Calibration]:
        """On scenarios that the HGT has not been trained on."""

        def observe(conditions: Conditions) -> Floats:
            indicators = self._setting.indicators(conditions, MARGIN_PCT, None)
            added = runner(self._setting.read(conditions, primal_dual)[1], indicators.signals)[1]
            risk_mlp, flagged = (
                runner.risk_mlp(indicators.signals),
                label(self._solver, conditions).flagged,
            )
            return np.array([risk_mlp, risk_mlp + added, indicators.slack, flagged])

        parts = []
        for _ in self._until(CALIBRATED):
            parts += self._on_new_scenarios(observe)
            yield from self._report("Calibrating the risk")
        *logits, slack, flagged = np.hstack(parts)
        terms, unchanged = (Calibration.terms(x, slack) for x in logits), np.array([1.0, 0.0, 0.0])
        return Calibration(np.array([fit_logistic(x, flagged > 0, unchanged, 1.0) for x in terms]))

    def _checkpoint(self, tuning: Tuning) -> Checkpoint:
        sweeps = [sweep.name if sweep else "loads varied ±20 %" for sweep in self._job.sweeps]
        card = replace(
            self._start.card,
            description=f"Tuned for {self._network.name} on {' and '.join(sweeps)}.",
            grid=grid_fingerprint(self._network),
            details={"from": self._job.model.name, "samples": self._samples},
        )
        general = prefixed("general", under("general", self._start.arrays))
        return Checkpoint(card, general | tuning.to_arrays())

    def _on_device(
        self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None
    ) -> DeviceDataset:
        dataset = GridDataset(self._network)
        in_parallel(lambda part: dataset.add(self._setting, part, primal_dual), parts)
        return DeviceDataset(dataset, self._ops)

    def _scored(self, labelled: Labelled, primal_dual: PrimalDualPredictor | None) -> Score:
        return self._on_device([labelled], primal_dual).score(self._trainable)

    def _unlearned_error(
        self, parts: list[Labelled], primal_dual: PrimalDualPredictor | None
    ) -> float:
        return self._on_device(parts, primal_dual).score(None).mse

    def _on_new_scenarios(self, work: Callable[[Conditions], Result]) -> list[Result]:
        batches = [self._draws.training(self._batch_rows) for _ in range(2 * usable_cores())]
        for batch in batches:
            self._envelope = self._envelope.joined(TrainingRange.around(self._network, batch))
            self._samples += len(batch)
        return in_parallel(work, batches)

    def _slack(self, cuts: FeasibilityCuts, conditions: Conditions) -> Floats:
        return risk_indicators(self._network, conditions, cuts, MARGIN_PCT, None).slack

    def _done(self) -> float:
        return min((time.time() - self._began) / self._budget, 1.0)

    def _is_past(self, end: float) -> bool:
        return self._done() >= end

    def _until(self, end: float) -> Iterator[float]:
        """The share of the stage that is done: at least once, and then until its time is up."""
        first = self._done()
        yield 0.0
        while not self._is_past(end):
            yield (self._done() - first) / (end - first)

    def _report(self, stage: str, score: Callable[[], Score] | None = None) -> Iterator[Progress]:
        """About once a second, unless scoring would then take over a twentieth of the time."""
        if (began := time.time()) >= self._due:
            self._score = score() if score else self._score
            self._due = began + max(min(self._budget / 30, 1.0), 20 * (time.time() - began))
            yield Progress(stage, self._done(), self._samples, *self._score)


def _judged(tuned: Checkpoint, before: Scores, after: Scores) -> Outcome:
    old, new = measures(before), measures(after)
    comparison = [(name, old[name], new[name]) for name in old]
    gain = before["solution_mse"] / (after["solution_mse"] + 1e-30) if after["solution_mse"] else 0
    held = f"{after['scenarios']:,} held-out scenarios"
    if gain <= 1 or after["risk"]["brier"] > before["risk"]["brier"] + BRIER_ALLOWANCE:
        return Outcome(None, f"The result is no better on {held}, and was not kept.", comparison)
    tuned.card.details["held_out"] = new
    return Outcome(tuned, f"Its error on {held} is {gain:,.1f} times smaller.", comparison)
