"""Tuning a model to one grid and its sweep, within a time budget.

It labels scenarios with the solver, finds more of the edge of what can be served, trains the HGT,
labels many more, fits the adapter and calibrates the risk. Held-out scenarios decide if it is kept.
"""

import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from lumina_engine.arrays import stack, take
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.grid.fingerprint import grid_fingerprint
from lumina_engine.grid.state import Conditions
from lumina_engine.solver.frontier import Planes, find_planes
from lumina_engine.solver.prover import Prover
from lumina_engine.surrogate.adapter import Adapter, flattened, views
from lumina_engine.surrogate.anchors import COUNT
from lumina_engine.surrogate.checkpoint import Checkpoint, checked, reading
from lumina_engine.surrogate.evaluation import TYPICAL_ROWS, score_model
from lumina_engine.surrogate.events import Progress
from lumina_engine.surrogate.features import values_of
from lumina_engine.surrogate.graph import Graph
from lumina_engine.surrogate.labels import (
    MARGIN_PCT,
    Labelled,
    in_parallel,
    label,
    label_on_all_cores,
)
from lumina_engine.surrogate.model import Architecture
from lumina_engine.surrogate.ops import Arrays, prefixed, under
from lumina_engine.surrogate.predictor import Predictor, pass_rows
from lumina_engine.surrogate.runner import Runner, choose_ops
from lumina_engine.surrogate.scores import Scores, fit_logistic
from lumina_engine.surrogate.setting import Landmarks, Setting
from lumina_engine.surrogate.signals import read_signs
from lumina_engine.surrogate.training.adapting import AdapterFit
from lumina_engine.surrogate.training.draws import Draws
from lumina_engine.surrogate.training.lessons import Lesson
from lumina_engine.surrogate.training.torch_ops import TorchOps, choose_device
from lumina_engine.surrogate.training.trainable import Trainable
from lumina_engine.surrogate.training.trainer import Course, Method, Score, Trainer
from lumina_engine.surrogate.trust import measures
from lumina_engine.surrogate.tuning import Calibration, Envelope, Tuning
from lumina_engine.surrogate.worker import Job, Outcome

Result = TypeVar("Result")
Stage = Generator[Progress, None, Result]

# The share of the budget by which each stage ends.
LABELLED, EDGED, TRAINED, OBSERVED, ADAPTED = 0.12, 0.18, 0.33, 0.73, 0.96
METHOD = Method(learning_rate=3e-3)
HELD_OUT_NODES_A_SECOND = 1500
LESSON_NODES, OBSERVED_NUMBERS, PLANE_NUMBERS = (
    3e6,
    5e7,
    500_000,
)  # these bound memory and file size
CURVE_BATCHES, CURVE_POINTS = 4, 60
FAR_FROM_EDGE, NEW_PLANE = 0.1, 2e-4  # shares of the load
BRIER_ALLOWANCE = 0.002


def finetune(job: Job) -> Iterator[Progress | Outcome]:
    """The outcome comes last. Nothing is written."""
    torch.set_num_threads(usable_cores())
    yield from _Tuner(job).run()


class _Tuner:
    def __init__(self, job: Job) -> None:
        self._job, self._network, self._began = job, job.network, time.time()
        self._budget, self._samples = max(job.deadline - self._began, 1e-3), 0
        self._reported, self._ops = -np.inf, TorchOps(choose_device(job.device))
        self._start, self._draws = Checkpoint.read(job.model.path), Draws(job.network, job.sweeps)
        self._typical = self._draws.training(TYPICAL_ROWS)
        self._prover = Prover(job.network, self._typical)
        with reading(job.model.path):
            self._architecture = Architecture(**self._start.card.architecture)
            weights = under("tuned" if self._start.card.grid else "general", self._start.arrays)
            weights = checked(weights, self._architecture.shapes())
            self._earlier = Predictor(self._start, job.network, job.device, typical=self._typical)
        self._trainable = Trainable(self._architecture, weights, self._ops)
        landmarks = Landmarks.find(self._prover.circuit, self._draws.training(4 * TYPICAL_ROWS))
        self._setting = Setting(self._prover.circuit, landmarks, self._architecture.steps)
        self._envelope = Envelope.around(job.network, self._typical)

    def run(self) -> Iterator[Progress | Outcome]:
        nodes = HELD_OUT_NODES_A_SECOND * self._budget
        held_out = self._draws.held_out(int(np.clip(nodes // len(self._network.buses), 48, 2000)))
        yield Progress("Solving scenarios to learn from", self._done(), 0)
        held = label_on_all_cores(self._prover, held_out)
        if not held.solved.any():
            raise InputError(
                "None of these scenarios has a dispatch, so there is nothing to learn from.",
                "Screen them to see why.",
            )
        before = score_model(self._earlier, held)
        labelled = yield from self._label()
        yield from self._find_edge(labelled)
        self._curve = Course(self._lesson([held]), self._ops)
        del self._curve.lesson.batches[CURVE_BATCHES:]
        yield from self._train(Course(self._lesson(labelled), self._ops))
        del labelled
        weights = self._trainable.arrays()
        ops = choose_ops(self._job.device, self._architecture, self._network)
        runner = Runner(self._architecture, weights, Graph(self._network, ops))
        seen, calibration = yield from self._observe(runner)
        adapter = yield from self._adapt(seen, runner)

        yield Progress("Checking it on held-out scenarios", self._done(), self._samples)
        tuning = Tuning(weights, adapter, self._setting.landmarks, self._envelope, calibration)
        tuned = self._checkpoint(tuning)
        after = score_model(Predictor(tuned, self._network, ops, typical=self._typical), held)
        yield _judged(tuned, before, after)

    def _label(self) -> Stage[list[Labelled]]:
        parts: list[Labelled] = []
        for _ in self._until(LABELLED):
            parts += in_parallel(lambda batch: label(self._prover, batch), self._next_batches())
            yield from self._report("Solving scenarios to learn from")
            if self._samples * len(self._network.buses) > LESSON_NODES:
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

    def _train(self, course: Course) -> Stage[None]:
        trainer, rng = Trainer(self._trainable, METHOD), np.random.default_rng(0)
        for done in self._until(TRAINED):
            if self._is_due():
                yield self._progress("Training the HGT", self._curve.score(self._trainable))
            trainer.step([(course, int(rng.integers(len(course.lesson.batches))))], done)

    def _observe(self, runner: Runner) -> Stage[tuple[Arrays, Calibration]]:
        """What the trained HGT makes of scenarios that it has not seen."""

        def observe(conditions: Conditions) -> Arrays:
            labelled, inputs = label(self._prover, conditions), self._setting.read(conditions)[1]
            values, overview = runner(inputs)
            signs = self._setting.signs(conditions, MARGIN_PCT, None)
            seen = views(inputs, values)
            seen["error"] = flattened(values_of(self._network, labelled.point)) - seen["values"]
            terms = Calibration.terms(runner.risk_logit(overview, signs.signals), signs.slack)
            seen = {name: x[:, labelled.solved] for name, x in seen.items()}
            return seen | {"terms": terms.T, "flagged": labelled.flagged}

        parts, solved = [], 0
        while not self._is_past(OBSERVED) or solved < 2 * COUNT:
            parts += (batches := in_parallel(observe, self._next_batches()))
            solved += sum(batch["error"].shape[1] for batch in batches)
            yield from self._report("Solving more scenarios")
            if solved * len(parts[0]["error"]) > OBSERVED_NUMBERS:
                break
        seen = {name: np.concatenate([p.pop(name) for p in parts], -1) for name in list(parts[0])}
        unchanged = np.array([1.0, 0.0, 0.0])
        fitted = fit_logistic(seen.pop("terms").T, seen.pop("flagged"), unchanged, pull=1.0)
        return seen, Calibration(fitted)

    def _adapt(self, seen: Arrays, runner: Runner) -> Stage[Adapter]:
        fit, curve = AdapterFit(seen, self._ops), self._curve
        seen.clear()
        batches = [
            {name: x.astype(np.float32) for name, x in batch.items()}
            for batch in curve.lesson.batches
        ]
        answers = [runner(batch)[0] for batch in batches]
        for done in self._until(ADAPTED):
            if self._is_due():
                fit.check()
                refined = map(fit.adapter().refine, batches, answers)
                yield self._progress("Fitting the grid's own patterns", curve.score_of(refined))
            fit.step(done)
        fit.check()
        return fit.adapter()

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

    def _lesson(self, parts: list[Labelled]) -> Lesson:
        lesson = Lesson(self._network)
        in_parallel(lambda part: lesson.add(self._setting, part), parts)
        return lesson

    def _next_batches(self) -> list[Conditions]:
        batches = [
            self._draws.training(pass_rows(self._network)) for _ in range(2 * usable_cores())
        ]
        for batch in batches:
            self._envelope = self._envelope.joined(Envelope.around(self._network, batch))
            self._samples += len(batch)
        return batches

    def _slack(self, planes: Planes, conditions: Conditions) -> np.ndarray:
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

    def _is_due(self) -> bool:
        return time.time() - self._reported > np.clip(self._budget / CURVE_POINTS, 0.3, 5)

    def _report(self, stage: str) -> Iterator[Progress]:
        if self._is_due():
            yield self._progress(stage)

    def _progress(self, stage: str, score: Score | None = None) -> Progress:
        self._reported = time.time()
        return Progress(stage, self._done(), self._samples, *(score or ()))


def _judged(tuned: Checkpoint, before: Scores, after: Scores) -> Outcome:
    old, new = measures(before), measures(after)
    comparison = [(name, old[name], new[name]) for name in old]
    gain = before["solution_mse"] / (after["solution_mse"] + 1e-30) if after["solution_mse"] else 0
    held = f"{after['scenarios']:,} held-out scenarios"
    if gain <= 1 or after["risk"]["brier"] > before["risk"]["brier"] + BRIER_ALLOWANCE:
        return Outcome(None, f"The result is no better on {held}, and was not kept.", comparison)
    tuned.card.details["held_out"] = new
    return Outcome(tuned, f"Its error on {held} is {gain:,.1f} times smaller.", comparison)
