"""The LUMINA paper's experiments, at a budget of minutes. Name sections to run only those."""

import sys
import time

import numpy as np
import torch

from benchmarks.common import table
from benchmarks.study_runs import BATCH, OPS, STEPS, datasets, held_out, train, trained
from lumina_engine.surrogate.checkpoint import Checkpoint
from lumina_engine.surrogate.hgt.graph import degrees
from lumina_engine.surrogate.hgt.model import BACKBONES, Architecture, solution_error
from lumina_engine.surrogate.ops import under
from lumina_engine.surrogate.registry import FOUNDATION, find_model
from lumina_engine.surrogate.trainable import Trainable, run
from lumina_engine.surrogate.training.dataset import GridDataset
from lumina_engine.surrogate.training.objectives import OBJECTIVES
from lumina_engine.surrogate.training.trainer import DeviceDataset, Method, Trainer

ALL = 30, 57, 118
MODES = {"bare": True, "estimate": False}
TRANSFERS = [((30,), 57), ((30,), 118), ((57, 118), 30), ((30, 118), 57), ((30, 57), 118)]
SHARES = 0, 1 / 10, 1 / 3, 1


def cell(model: Trainable | None, case: int, bare: bool) -> str:
    mse, violation = held_out(case, bare).score(model)
    return f"{mse:.1e} / {violation:.2g}"


def backbones() -> list[dict]:
    rows = []
    for backbone in (None, *BACKBONES):
        row = {"Backbone": backbone or "untrained"}
        for label, cases, bare, tested in (
            *((f"{case} alone", (case,), True, (case,)) for case in ALL),
            ("{} joint", ALL, True, ALL),
            ("{} joint, estimate", ALL, False, (118,)),
        ):
            model = backbone and trained(backbone, "mse", cases, bare)
            row |= {label.format(case): cell(model, case, bare) for case in tested}
        rows.append(row)
    return rows


def objectives() -> list[dict]:
    return [
        {
            "Inputs": mode,
            "Model": f"{backbone} + {objective}",
            "118 alone": cell(trained(backbone, objective, (118,), bare), 118, bare),
            **{f"{c} joint": cell(trained(backbone, objective, ALL, bare), c, bare) for c in ALL},
        }
        for mode, bare in MODES.items()
        for backbone in (("transformer", "hgt") if bare else ("hgt",))
        for objective in OBJECTIVES
    ]


def zero_shot() -> list[dict]:
    models = ("transformer", "mse"), ("hgt", "mse"), ("hgt", "al")
    return [
        {
            "Inputs": mode,
            "Trained → tested": f"{', '.join(map(str, cases))} → {case}",
            "untrained": cell(None, case, bare),
            **{" + ".join(m): cell(trained(*m, cases, bare), case, bare) for m in models},
        }
        for mode, bare in MODES.items()
        for cases, case in TRANSFERS
    ]


def fine_tuning() -> list[dict]:
    """Bare runs start from the HGT of cases 30 and 57; the others from the foundation model."""
    foundation = Checkpoint.read(find_model(FOUNDATION).path)
    rows = []
    for mode, bare in MODES.items():
        if bare:
            start = trained("hgt", "al", (30, 57), True)
            architecture, weights = start.architecture, start.arrays()
        else:
            architecture = Architecture(**foundation.card.architecture)
            weights = under("general", foundation.arrays)
        for case in (118, 500):
            row = {"Inputs": mode, "Case": str(case)}
            row[f"scratch, {STEPS * BATCH:,}"] = cell(
                trained("hgt", "al", (case,), bare), case, bare
            )
            for steps in (round(share * STEPS) for share in SHARES):
                tuned = train(Trainable(architecture, weights, OPS), "al", (case,), bare, steps)
                row[f"tuned, {steps * BATCH:,}"] = cell(tuned, case, bare)
            rows.append(row)
    return rows


def stress() -> list[dict]:
    """On case118, jointly trained."""
    rows = []
    for mode, backbone in [*(("bare", name) for name in BACKBONES), ("estimate", "hgt")]:
        on_device, bare = held_out(118, MODES[mode]), MODES[mode]
        errors, loads, at_bus, lacks = [], [], 0.0, 0.0
        model = trained(backbone, "mse", ALL, bare).model()
        for batch in map(OPS.load, on_device.dataset.batches):
            values, labels = run(model, on_device.graph, batch)[0], under("label", batch)
            errors.append(OPS.unload(solution_error(values, labels)))
            loads.append(OPS.unload(batch["demand"][:, 0].sum(0)))
            at_bus += OPS.unload((values["bus"] - labels["bus"]).square().sum((1, 2)))
            lacks += OPS.unload(
                on_device.physics.residuals(batch, values)["p_balance"].abs().sum(1)
            )
        fifths = np.concatenate(errors)[np.argsort(np.concatenate(loads))].reshape(5, -1).mean(1)
        degree = degrees(on_device.dataset.network)
        rows.append({
            "Inputs": mode,
            "Backbone": backbone,
            **{f"MSE, {name} fifth": f"{fifths[k]:.1e}" for name, k in _FIFTHS.items()},
            "r(degree, error)": f"{np.corrcoef(degree, np.sqrt(at_bus))[0, 1]:.2f}",
            "r(degree, imbalance)": f"{np.corrcoef(degree, lacks)[0, 1]:.2f}",
        })  # fmt: skip
    return rows


_FIFTHS = {"lightest": 0, "middle": 2, "heaviest": 4}


def probes() -> list[dict]:
    """Of the bare, jointly trained HGT's bus states on case118, layer by layer."""
    on_device, rows = held_out(118, True), []
    batches = [OPS.load(batch) for batch in on_device.dataset.batches]
    load = np.concatenate([OPS.unload(batch["demand"][:, 0]) for batch in batches], axis=1)
    total = load.sum(axis=0)
    for objective in ("mse", "al"):
        model = trained("hgt", objective, ALL, True).model()
        for layer, states in enumerate(
            zip(*(model.embed(on_device.graph, b) for b in batches), strict=True)
        ):
            x = np.concatenate([OPS.unload(state["bus"]) for state in states], axis=2)
            pooled, each = x.mean(axis=0).T, x.transpose(2, 0, 1).reshape(-1, x.shape[1])
            scores, sizes, _ = np.linalg.svd(pooled - pooled.mean(axis=0), full_matrices=False)
            rows.append({
                "Objective": objective,
                "After": f"layer {layer}" if layer else "encoder",
                "Variance in PC 1": f"{100 * sizes[0] ** 2 / (sizes**2).sum():.0f} %",
                "R², total load from PCs 1–2": _probe(scores[:, :2], total),
                "R², total load": _probe(pooled, total),
                "R², the bus's load": _probe(each, load.T.ravel()),
            })  # fmt: skip
    return rows


def _probe(x: np.ndarray, y: np.ndarray) -> str:
    """A linear fit to the first half, scored on the second."""
    x, half = np.c_[x, np.ones(len(x))], len(x) // 2
    left = y[half:] - x[half:] @ np.linalg.lstsq(x[:half], y[:half])[0]
    return f"{1 - np.mean(left**2) / y[half:].var():.3f}"


def bf16() -> list[dict]:
    rows = []
    for case, joined in ((118, 4), (500, 4)):
        test = datasets(case, False).test
        parts = test.batches[:joined]
        batch = {
            name: x if x.shape[-1] == 1 else np.concatenate([part[name] for part in parts], -1)
            for name, x in parts[0].items()
        }
        on_device = DeviceDataset(GridDataset(test.network, [batch]), OPS)
        for architecture in (Architecture(), Architecture(width=128, heads=4)):
            full, half = (_step_ms(architecture, on_device, kind) for kind in ("fp32", "bf16"))
            rows.append({
                "Case": str(case),
                "Width": architecture.width,
                "FP32, ms a step": f"{full:.0f}",
                "BF16, ms a step": f"{half:.0f}",
                "Change": f"{100 * (half / full - 1):+.0f} %",
            })  # fmt: skip
    return rows


def _step_ms(architecture: Architecture, on_device: DeviceDataset, precision: str) -> float:
    model = Trainable(architecture, architecture.initial_weights(0), OPS)
    trainer, times = Trainer(model, Method(precision=precision)), []
    for _ in range(4):
        began = time.perf_counter()
        trainer.step([(on_device, 0)], 0.5)
        times.append(time.perf_counter() - began)
    return 1e3 * min(times)


SECTIONS = backbones, stress, objectives, probes, zero_shot, fine_tuning, bf16


def main() -> None:
    torch.set_num_threads(1)
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"### {section.__name__}\n\n{table(section())}\n", flush=True)


if __name__ == "__main__":
    main()
