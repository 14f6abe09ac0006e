"""The tables of docs/models.md and docs/training.md. Name sections to run only those."""

import sys
import tempfile
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE, pglib_case, table
from benchmarks.speed import timed
from lumina_engine.arrays import take
from lumina_engine.io.cases.matpower.writer import write_case
from lumina_engine.io.cases.reader import read_case
from lumina_engine.network.model import Network
from lumina_engine.results.run import Run
from lumina_engine.scenarios.sampling import random_sweep
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.opf_solver import OpfSolver
from lumina_engine.solver.problems.feasibility_cuts import find_cuts
from lumina_engine.surrogate.evaluation.report import TYPICAL_ROWS, evaluate
from lumina_engine.surrogate.evaluation.scores import Scores
from lumina_engine.surrogate.hgt.features import estimate_of, values_of
from lumina_engine.surrogate.hgt.model import Architecture, solution_error
from lumina_engine.surrogate.labels import MARGIN_PCT
from lumina_engine.surrogate.predictor.inference import load_predictor
from lumina_engine.surrogate.registry import FOUNDATION, ModelRef, find_model
from lumina_engine.surrogate.risk.triage import Audit, missed_at_most
from lumina_engine.surrogate.training.ridge import ridge

HELD_OUT = "57_ieee", "118_ieee", "500_goc", "793_goc", "2000_goc"
TUNED = "118_ieee", "500_goc", "793_goc"
LIMITS = "voltage", "thermal", "angle", "gen_p", "gen_q"
ROWS, RIDGE_NUMBERS = 2000, 20_000_000


def _case(name: str) -> Network:
    return read_case(pglib_case(name))


def _errors(scores: Scores) -> dict[str, str]:
    methods = {"": scores, ", learning off": scores["estimate"], ", prior": scores["prior"]}
    return {
        f"{title}{suffix}": f"{method[key]:{style}}"
        for title, key, style in (("MSE", "solution_mse", ".1e"), ("Gap, %", "cost_gap_pct", ".4f"))
        for suffix, method in methods.items()
    }


def zero_shot() -> list[dict]:
    found = {name: evaluate(find_model(FOUNDATION), _case(name), None, ROWS) for name in HELD_OUT}
    return [{"Case": n, "Scenarios": s["scenarios"], **_errors(s)} for n, s in found.items()]


def _tuned(case: Path, minutes: float) -> ModelRef:
    """From the foundation model. It is kept in the cache, to be measured again."""
    path = CACHE / f"{case.stem}.safetensors"
    if not path.exists():
        timed("finetune", case, "--minutes", minutes, "--model", FOUNDATION, "--out", path)
    return ModelRef.at(path)


def fine_tuned() -> list[dict]:
    rows = []
    for name in TUNED:
        network, model = _case(name), _tuned(pglib_case(name), 3)
        scores, labels = evaluate(model, network, None, ROWS), model.card.details["samples"]
        rows.append({
            "Case": name,
            "Labels": labels,
            "MSE": f"{scores['solution_mse']:.1e}",
            "MSE, ridge": f"{_ridge_error(network, labels):.1e}",
            "Gap, %": f"{scores['cost_gap_pct']:.4f}",
            "Closes, %": f"{scores['closure_pct']:.1f}",
            "Worst family, p.u.": f"{max(scores['violations'][f]['mean'] for f in LIMITS):.0e}",
            **_as_a_start(model, network),
        })  # fmt: skip
    return rows


def _ridge_error(network: Network, labels: int) -> float:
    """From the loads to the solution. The number of labels is capped, to bound the memory."""
    count, tested = min(labels, RIDGE_NUMBERS // len(network.buses) // 2), 500
    conditions = random_sweep(network, count + 2 * tested, 1).conditions(
        np.arange(count + 2 * tested)
    )
    optimum = OpfSolver(network, take(conditions, slice(TYPICAL_ROWS))).optimise(conditions)
    values = values_of(network, take(optimum.point, optimum.solved))
    x = (conditions.pd / (conditions.pd.std(axis=0) + 1e-9))[optimum.solved]
    fitted = {}
    for kind, y in values.items():
        slopes, offset = ridge(x[:-tested], y.reshape(-1, len(x)).T[:-tested], len(x) - 2 * tested)
        fitted[kind] = (x[-tested:] @ slopes + offset).T.reshape(-1, 2, tested)
    return float(solution_error(fitted, {k: y[..., -tested:] for k, y in values.items()}).mean())


def _as_a_start(model: ModelRef, network: Network) -> dict[str, str]:
    """The exact solver from its own warm start, and from the predicted primal-dual point."""
    conditions = random_sweep(network, 256, 1).conditions(np.arange(256))
    solver, predictor = OpfSolver(network, conditions), load_predictor(model, network, "cpu")
    sensitivity = predictor.context.sensitivity

    def predicted() -> np.ndarray:
        return sensitivity.iterations(conditions, predictor.primal_dual.guess(conditions))

    starts = {"own": lambda: solver.optimise(conditions).iterations, "predicted": predicted}
    return {
        f"Solve, {name} start": f"{solve().mean():.1f} its, {_ms(solve) / 256:.3f} ms"
        for name, solve in starts.items()
    }


def _ms(work) -> float:
    return 1e3 * min(timeit.repeat(work, number=1, repeat=15))


def _stressed_case(name: str) -> Path:
    """With its loads scaled so that about one random scenario in twenty is flagged."""
    path, network = CACHE / f"stressed{name}.m", _case(name)
    if not path.exists():
        conditions = random_sweep(network, 1000, 1).conditions(np.arange(1000))
        directions = take(conditions, slice(16 if len(network.buses) > 1000 else 64))
        demand, offer = find_cuts(Circuit(network), directions).balance(network, conditions)
        level = np.quantile((offer / demand).min(axis=1), 0.05) / (1 + MARGIN_PCT / 100)
        buses = replace(network.buses, pd=network.buses.pd * level, qd=network.buses.qd * level)
        CACHE.mkdir(parents=True, exist_ok=True)
        write_case(replace(network, buses=buses), path)
    return path


def _screened(case: object, *options: object) -> tuple:
    with tempfile.TemporaryDirectory() as out:
        took = timed("screen", case, *options, "--out", out)
        return took, Run(out).scenarios(), Run(out).audits()


def _against_all(label: str, truth: tuple, *arguments: object) -> dict:
    (alone, every, _), (took, found, audits) = truth, _screened(*arguments)
    flagged, alarms = every["verdict"] != "ok", found["verdict"] != "ok"
    return {
        "Run": label,
        "Found": f"{(flagged & alarms).sum():,} of {flagged.sum():,}, in {len(every):,}",
        "False alarms": (alarms & ~flagged).sum(),
        "Missed at most": missed_at_most([Audit(**audit) for audit in audits]) if audits else "–",
        "Solved": f"{100 * (found['evidence'] == 'solved').mean():.1f} %",
        "Seconds": f"{took.seconds:.1f} against {alone.seconds:.1f}",
    }


def intact_triage() -> list[dict]:
    study = _stressed_case("118_ieee"), "--random", 20_000
    truth = _screened(*study, "--model", "none")
    return [_against_all("118_ieee, `flagged`", truth, *study, "--confirm", "flagged")]


def overhead() -> list[dict]:
    """Whole process, with the default model and without: the medians of nine runs in turn."""
    runs = {
        "case118, the sample year": ("case118", "--loads", "case118_year"),
        "case118, 24 hours × N-1": ("case118", "--loads", "case118_schedule", "--outages", "n-1"),
    }
    rows = []
    for label, arguments in runs.items():
        in_turn = [(), ("--model", "none")] * 9
        seconds = [_screened(*arguments, *model)[0].seconds for model in in_turn]
        ours, alone = np.median(seconds[::2]), np.median(seconds[1::2])
        rows.append({"Run": label, "Seconds": f"{ours:.2f}", "Without a model": f"{alone:.2f}"})
    return rows


def layers() -> list[dict]:
    """One layer on one thread: ours, with its edge terms, and torch_geometric's."""
    import torch
    from torch_geometric.nn import HGTConv

    from lumina_engine.surrogate.baselines.backbones import EDGE_TYPES, copies
    from lumina_engine.surrogate.hgt import layer
    from lumina_engine.surrogate.ops import Ops, under
    from lumina_engine.surrogate.predictor.inference import pass_rows
    from lumina_engine.surrogate.torch_ops import TorchOps

    torch.set_num_threads(1)
    size, rows, ops = Architecture(), [], TorchOps(torch.device("cpu"))
    ours = layer.HgtLayer(Ops(), under("layer0", size.initial_weights(0)))
    for name in ("118_ieee", "500_goc", "2000_goc"):
        network = _case(name)
        context, count = (
            load_predictor(find_model(FOUNDATION), network, "cpu").context,
            pass_rows(network),
        )
        inputs = context.read(random_sweep(network, count).conditions(np.arange(count)))[1]
        x = {k: v[:, : size.width].copy() for k, v in inputs.items() if k in estimate_of(inputs)}
        nodes, ends, _ = copies(context.graph, ops.load(inputs), ops.load(x))
        ends = {EDGE_TYPES[relation]: pairs for relation, pairs in ends.items()}
        theirs = HGTConv(size.width, size.width, (list(x), list(ends)), size.heads).eval()
        with torch.inference_mode():
            mine, other = (
                _ms(partial(ours, context.graph, inputs, x)),
                _ms(partial(theirs, nodes, ends)),
            )
        rows.append({
            "Case": name,
            "Ours, ms a scenario": f"{mine / count:.3f}",
            "HGTConv": f"{other / count:.3f}",
            "Ratio": f"{other / mine:.1f}",
        })  # fmt: skip
    return rows


SECTIONS = overhead, zero_shot, fine_tuned, intact_triage, layers


def main() -> None:
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"### {section.__name__}\n\n{table(section())}\n", flush=True)


if __name__ == "__main__":
    main()
