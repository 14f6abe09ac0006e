"""Tuning the outage network to one study's grid, dispatch, limits and scenarios.

On a CPU it labels first and then trains. On a GPU the cores go on labelling while it trains.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import asdict

import numpy as np

from lumina_engine.arrays import take
from lumina_engine.cores import usable_cores
from lumina_engine.errors import InputError
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.evaluation.outage_scores import score_outages
from lumina_engine.surrogate.evaluation.reliability import outage_measures
from lumina_engine.surrogate.evaluation.report import TYPICAL_ROWS, outage_examples
from lumina_engine.surrogate.ops import Arrays, Ops, under
from lumina_engine.surrogate.outages.rating import OutageNetwork
from lumina_engine.surrogate.outages.study import OutageExamples
from lumina_engine.surrogate.torch_ops import TorchOps
from lumina_engine.surrogate.training.budget import SOLVING, Budget, Measures, Stage
from lumina_engine.surrogate.training.events import Progress
from lumina_engine.surrogate.training.job import Job, Outcome
from lumina_engine.surrogate.training.keeping import Trial, judged, sampler_for, tuned_card
from lumina_engine.surrogate.training.outage_trainer import HeadTrainer

HELD_OUT, LABELLED, TRAINED = 0.15, 0.72, 0.93  # the share of the budget by which each stage ends
LEARNING_RATE, EXAMPLES_A_STEP = 2e-4, 8
LABELLED_EACH, FLAGGED_BONUS = 1200, 0.5  # outages of a scenario; see `mostly_near_limits`
MOST_HELD_OUT, LEAST_GAIN = 40_000, 1.05  # outages; log loss


class OutageTuner:
    def __init__(self, job: Job, ops: TorchOps) -> None:
        assert job.outages
        self._job, self._ops, self._budget = job, ops, Budget(job.deadline)
        self._incumbent = Checkpoint.read(job.incumbent.path)
        self._sampler = sampler_for(job, self._incumbent, "outages")
        self._examples = OutageExamples(
            job.network, job.outages, self._sampler.training(TYPICAL_ROWS)
        )
        self._start = OutageNetwork.read(job.model, Ops())
        self._on_gpu, self._rng = ops.device.type != "cpu", np.random.default_rng(0)
        given = self._start.architecture, self._start.weights, ops, LEARNING_RATE
        self._trainer = HeadTrainer(*given, buses=len(job.network.buses))
        self._bonus, self._relieved = np.zeros(len(self._examples.covered)), 0

    def run(self) -> Iterator[Progress | Outcome]:
        yield from self._budget.report(SOLVING)
        has_earlier = self._sampler.has_earlier
        self._held, scenarios = self._held_out(HELD_OUT / (1 + has_earlier), earlier=False)
        earlier = self._held_out(HELD_OUT, earlier=True)[0] if has_earlier else []
        if not self._held:
            raise InputError(
                "No scenario has both an intact operating point within its units' limits and an "
                "outage of one element, so there is nothing to learn from.",
                "Screen them to see why.",
            )
        yield from self._train()
        yield from self._budget.report("Checking it on held-out scenarios", now=True)
        tuned = self._checkpoint()
        models = OutageNetwork.read(self._job.incumbent, Ops()), OutageNetwork(tuned, Ops())
        trials = []
        for examples in filter(None, (self._held, earlier)):
            scores = [score_outages(model, examples) for model in models]
            trials.append(Trial(*(s["log_loss"] for s in scores), *map(outage_measures, scores)))
        count = sum(len(example["outage"]) for example in self._held)
        held = f"{count:,} of the riskier outages of {scenarios}"
        yield judged(tuned, held, LEAST_GAIN, *trials)

    def _held_out(self, end: float, earlier: bool) -> tuple[list[Arrays], str]:
        """As many as there is time for, and their scenarios in words.

        They are chosen as for training: an even sample may hold hardly any that are flagged.
        """
        source = self._examples
        found: list[Arrays] = []
        each, size = min(len(source.covered), LABELLED_EACH), usable_cores() * source.scenarios_each
        count = max(MOST_HELD_OUT // max(each, 1), 1)
        conditions, used = self._sampler.held_out(count, earlier), 0
        while used < len(conditions) and not (found and self._budget.is_past(end)):
            some = take(conditions, slice(used, used + size))
            found += outage_examples(source, some, each * len(some), self._bonus)
            used += len(some)
        share = f"{used:,} out of " * (used < len(conditions))
        return found, share + self._sampler.held_out_in_words

    def _train(self) -> Stage[None]:
        budget, trainer, cores = self._budget, self._trainer, usable_cores()
        labellers = max(cores - self._on_gpu, 1)
        with ThreadPoolExecutor(labellers) as pool:
            pending = [self._submit(pool) for _ in range(labellers)]
            for _ in budget.until(0 if self._on_gpu else LABELLED):
                pending[0].result()
                pending = self._collect(pool, pending, again=True)
                yield from budget.report(SOLVING)
            if not self._on_gpu or not trainer.examples:
                wait(pending)
                pending = self._collect(pool, pending, again=self._on_gpu)
            for done in budget.until(TRAINED) if trainer.examples else ():
                pending = self._collect(pool, pending, again=True)
                trainer.step(EXAMPLES_A_STEP, done)
                yield from budget.report("Training on outages", self._measure)

    def _submit(self, pool: ThreadPoolExecutor) -> Future[list[Arrays]]:
        conditions = self._sampler.training(self._examples.scenarios_each)
        self._budget.samples += len(conditions)
        rng, bonus = self._rng.spawn(1)[0], self._bonus.copy()
        return pool.submit(self._examples, conditions, LABELLED_EACH, rng, bonus)

    def _collect(
        self, pool: ThreadPoolExecutor, pending: list[Future[list[Arrays]]], again: bool
    ) -> list[Future[list[Arrays]]]:
        """Takes what is ready, and gives what is pending then."""
        ready = [future for future in pending if future.done()]
        for future in ready:
            for example in future.result():
                self._trainer.add(example)
                self._learn_bonus(example)
                self._relieved += int(example["label.relieved"].sum())
        waiting = [future for future in pending if future not in ready]
        return waiting + [self._submit(pool) for _ in ready if again]

    def _learn_bonus(self, example: Arrays) -> None:
        """An outage that was flagged is worth labelling again, but not one that had no power flow,
        which can take as long as a thousand others."""
        label = under("label", example)
        place = np.asarray(np.searchsorted(self._examples.covered, label["contingency"]))
        self._bonus[place[label["flagged"]]] = FLAGGED_BONUS
        self._bonus[place[label["no_flow"]]] = -np.inf

    def _measure(self) -> Measures:
        model = OutageNetwork(self._checkpoint(), Ops())
        return score_outages(model, self._held[:2])["log_loss"], None

    def _checkpoint(self) -> Checkpoint:
        made = {"from": self._job.model.name, "labelled": self._trainer.labelled}
        made |= {"relieved": self._relieved}
        tuned = tuned_card(self._job, self._incumbent, self._sampler, "outages")
        return tuned.with_outages(asdict(self._start.architecture), self._trainer.arrays(), made)
