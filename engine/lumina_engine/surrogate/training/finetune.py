"""Tuning a model to one grid and its sweep, within a time budget.

It labels scenarios with the solver and finds more of the edge of what can be served. It solves many
more to fit a guide, trains the HGT on what the guide leaves, and calibrates the risk. Held-out
scenarios decide if the result is kept.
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
from lumina_engine.grid.fingerprint import grid_fingerprint
from lumina_engine.grid.state import Conditions
from lumina_engine.solver.frontier import Planes, find_planes
from lumina_engine.solver.prover import Prover
from lumina_engine.solver.sensitivity import Guess
from lumina_engine.surrogate.anchors import COUNT
from lumina_engine.surrogate.checkpoint import Checkpoint, checked, reading
from lumina_engine.surrogate.evaluation import TYPICAL_ROWS, score_model
from lumina_engine.surrogate.events import Progress
from lumina_engine.surrogate.graph import Graph
from lumina_engine.surrogate.guide import GAP, Guide
from lumina_engine.surrogate.labels import (
    MARGIN_PCT,
    Labelled,
    in_parallel,
    label,
    label_on_all_cores,
)
from lumina_engine.surrogate.model import Architecture
from lumina_engine.surrogate.ops import prefixed, under
from lumina_engine.surrogate.predictor import Predictor, load_predictor, pass_rows
from lumina_engine.surrogate.runner import Runner, choose_ops
from lumina_engine.surrogate.scores import Scores, fit_logistic
from lumina_engine.surrogate.setting import Landmarks, Setting
from lumina_engine.surrogate.signals import read_signs
from lumina_engine.surrogate.training.draws import Draws
from lumina_engine.surrogate.training.guiding import Examples, GuideFit
from lumina_engine.surrogate.training.lessons import Lesson, batch_rows
from lumina_engine.surrogate.training.torch_ops import TorchOps, choose_device
from lumina_engine.surrogate.training.trainable import Trainable
from lumina_engine.surrogate.training.trainer import Course, Method, Score, Trainer
from lumina_engine.surrogate.trust import measures
from lumina_engine.surrogate.tuning import Calibration, Envelope, Tuning
from lumina_engine.surrogate.worker import Job, Outcome

Result = TypeVar("Result")
Stage = Generator[Progress, None, Result]

# The share of the budget by which each stage ends.
LABELLED, EDGED, PATTERNED, GATHERED, GUIDED, TRAINED, CALIBRATED = (
    0.14, 0.22, 0.4, 0.55, 0.75, 0.91, 0.96
)  # fmt: skip
METHOD = Method(learning_rate=2e-3)
HELD_OUT_NODES_A_SECOND, LEAST_HELD_OUT, MOST_HELD_OUT = 2500, 48, 2000
# These bound the memory, the file's size, and work that would add nothing.
LESSON_NODES, PATTERN_NUMBERS, EXAMPLE_NUMBERS, PLANE_NUMBERS = 1.5e6, 3e7, 8e7, 400_000
MOST_LABELS, MOST_PATTERN_ROWS, MOST_EXAMPLES, LEAST_EXAMPLES = 20_000, 5000, 200_000, 16
FAR_FROM_EDGE, NEW_PLANE = 0.1, 2e-4  # shares of the load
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
        self._start, self._draws = Checkpoint.read(job.model.path), Draws(job.network, job.sweeps)
        self._typical = self._draws.training(TYPICAL_ROWS)
        self._prover = Prover(job.network, self._typical)
        with reading(job.model.path):
            self._architecture = Architecture(**self._start.card.architecture)
            weights = under("tuned" if self._start.card.grid else "general", self._start.arrays)
            weights = checked(weights, self._architecture.shapes())
        self._rival = load_predictor(job.rival, job.network, job.device, typical=self._typical)
        self._trainable = Trainable(self._architecture, weights, self._ops)
        landmarks = Landmarks.find(self._prover.circuit, self._draws.training(4 * TYPICAL_ROWS))
        self._setting = Setting(self._prover.circuit, landmarks, self._architecture.steps)
        self._envelope = Envelope.around(job.network, self._typical)
        self._batch_rows = pass_rows(job.network) * (2 if self._budget > 60 else 1)

    def run(self) -> Iterator[Progress | Outcome]:
        nodes = HELD_OUT_NODES_A_SECOND * self._budget
        count = np.clip(nodes // len(self._network.buses), LEAST_HELD_OUT, MOST_HELD_OUT)
        held = label_on_all_cores(self._prover, self._draws.held_out(int(count)))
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
        guide = (yield from self._fit_guide(examples)) if examples else None
        del examples
        # A guide that has seen too few scenarios is a worse start than the anchors.
        trial = labelled[: max(len(labelled) // 16, 2)]
        if guide and self._unlearned_error(trial, guide) >= self._unlearned_error(trial, None):
            guide = None
        yield from self._train(labelled, guide)
        del labelled
        weights = self._trainable.arrays()
        ops = choose_ops(self._job.device, self._architecture)
        runner = Runner(self._architecture, weights, Graph(self._network, ops))
        calibration = yield from self._calibrate(runner, guide)

        self._due = -np.inf
        yield from self._report("Checking it on held-out scenarios")
        stored, landmarks = guide.stored() if guide else {}, self._setting.landmarks
        tuned = self._checkpoint(Tuning(weights, stored, landmarks, self._envelope, calibration))
        after = score_model(Predictor(tuned, self._network, ops, typical=self._typical), held)
        yield _judged(tuned, before, after)

    def _label(self) -> Stage[list[Labelled]]:
        parts: list[Labelled] = []
        for _ in self._until(LABELLED):
            parts += self._on_new_scenarios(lambda batch: label(self._prover, batch))
            yield from self._report(SOLVING)
            if self._samples > min(LESSON_NODES / len(self._network.buses), MOST_LABELS):
                break
        return parts

    def _find_edge(self, parts: list[Labelled]) -> Stage[None]:
        """Takes the flagged scenarios that the planes miss, then those that they put nearest."""
        conditions = self._draws.joined([part.conditions for part in parts])
        flagged = np.concatenate([np.asarray(part.flagged) for part in parts])
        circuit, landmarks = self._prover.circuit, self._setting.landmarks
        planes, tried = landmarks.planes, np.zeros(len(flagged), dtype=bool)
        most = min(PLANE_NUMBERS // (2 * len(self._network.buses)), 256)
        for _ in self._until(EDGED):
            slack = self._slack(planes, conditions)
            order = np.argsort(np.where(flagged & (slack > 0), -slack - 1, np.abs(slack)))
            order = order[~tried[order] & (flagged | (slack < FAR_FROM_EDGE))[order]]
            if not len(order) or len(planes) >= most:
                break
            rows = order[: COUNT * usable_cores()]
            tried[rows] = True
            batches = [take(conditions, batch) for batch in np.array_split(rows, usable_cores())]
            found = stack(in_parallel(lambda c: find_planes(circuit, c), [*filter(len, batches)]))
            chosen = take(conditions, rows)
            for index in range(len(found)):
                more = stack([planes, take(found, slice(index, index + 1))])
                if (self._slack(planes, chosen) - self._slack(more, chosen)).max() > NEW_PLANE:
                    planes = more
            yield from self._report("Finding the edge of what can be served")
        self._setting.landmarks = replace(landmarks, planes=planes)

    def _gather(self) -> Stage[Examples | None]:
        """None if hardly any scenario has an optimum."""
        sensitivity = self._setting.sensitivity

        def solve(conditions: Conditions) -> tuple[Conditions, Guess]:
            found, guess = sensitivity.best_guess(conditions, GAP)
            return take(conditions, found), guess

        first: list[tuple[Conditions, Guess]] = []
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
        examples = Examples(self._network, self._draws.joined(list(scenarios)), Guess(x, lean, GAP))
        del first, guesses, x, lean
        enough = min(EXAMPLE_NUMBERS / (examples.varies.sum() + 1), MOST_EXAMPLES)
        while not self._is_past(GATHERED) and len(examples) < enough:
            examples.parts += self._on_new_scenarios(lambda batch: examples.coded(*solve(batch)))
            yield from self._report(SOLVING)
        return examples

    def _fit_guide(self, examples: Examples) -> Stage[Guide]:
        fit = GuideFit(examples, self._ops)
        for done in self._until(GUIDED):
            fit.step(done)
            yield from self._report(
                "Learning which limits bind", lambda: self._scored(self._watched, fit.guide())
            )
        return fit.guide()

    def _train(self, parts: list[Labelled], guide: Guide | None) -> Stage[None]:
        course, watched = self._course(parts, guide), self._course([self._watched], guide)
        trainer, rng = Trainer(self._trainable, METHOD), np.random.default_rng(0)
        for done in self._until(TRAINED):
            trainer.step([(course, int(rng.integers(len(course.lesson.batches))))], done)
            yield from self._report("Training the HGT", lambda: watched.score(self._trainable))

    def _calibrate(self, runner: Runner, guide: Guide | None) -> Stage[Calibration]:
        """On scenarios that the HGT has not been trained on."""

        def observe(conditions: Conditions) -> Floats:
            signs = self._setting.signs(conditions, MARGIN_PCT, None)
            added = runner(self._setting.read(conditions, guide)[1], signs.signals)[1]
            glance, flagged = runner.glance(signs.signals), label(self._prover, conditions).flagged
            return np.array([glance, glance + added, signs.slack, flagged])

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

    def _course(self, parts: list[Labelled], guide: Guide | None) -> Course:
        lesson = Lesson(self._network)
        in_parallel(lambda part: lesson.add(self._setting, part, guide), parts)
        return Course(lesson, self._ops)

    def _scored(self, labelled: Labelled, guide: Guide | None) -> Score:
        return self._course([labelled], guide).score(self._trainable)

    def _unlearned_error(self, parts: list[Labelled], guide: Guide | None) -> float:
        return self._course(parts, guide).score(None).mse

    def _on_new_scenarios(self, work: Callable[[Conditions], Result]) -> list[Result]:
        batches = [self._draws.training(self._batch_rows) for _ in range(2 * usable_cores())]
        for batch in batches:
            self._envelope = self._envelope.joined(Envelope.around(self._network, batch))
            self._samples += len(batch)
        return in_parallel(work, batches)

    def _slack(self, planes: Planes, conditions: Conditions) -> Floats:
        return read_signs(self._network, conditions, planes, MARGIN_PCT, None).slack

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
