"""How well the outage network ranks outages and places their trouble, beside plain indices."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from lumina_engine.arrays import Bools, Floats, Ints
from lumina_engine.surrogate.evaluation.scores import Scores
from lumina_engine.surrogate.labels import in_parallel
from lumina_engine.surrogate.ops import Arrays, under
from lumina_engine.surrogate.outages.model import LIMITS
from lumina_engine.surrogate.outages.rating import OutageNetwork, likeliest_family
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK

RECALLS = 95.0, 99.0, 99.9
TOP = 5


def labels_of(examples: Sequence[Arrays]) -> Arrays:
    """Of the outages that the solver resolved."""
    names = under("label", examples[0])
    return {name: _resolved(examples, [one[f"label.{name}"] for one in examples]) for name in names}


def _resolved(examples: Sequence[Arrays], parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts)[np.concatenate([one["label.resolved"] for one in examples])]


def score_outages(model: OutageNetwork, examples: Sequence[Arrays]) -> Scores:
    """Rows that the estimate does not apply to are always solved, so every method finds those."""
    if not any(one["label.resolved"].any() for one in examples):
        return {"outages": 0, "flagged": 0}
    labels, outputs = labels_of(examples), in_parallel(model, examples)
    logit = _resolved(examples, [out.flagged for out in outputs]).astype(float)
    worst = softmax(_resolved(examples, [out.worst for out in outputs]), axis=1)[:, :LIMITS]
    flagged, applies = labels["flagged"], labels["applies"]
    rated, alarm = flagged[applies], expit(logit[applies]) >= FLAGGED_RISK
    log_loss = np.logaddexp(0, np.where(rated, -1, 1) * logit[applies])
    rankings = {"model": logit, "estimate": labels["estimate_index"], "lodf": labels["lodf_index"]}
    nodes = _resolved(examples, [one["limit.far"].reshape(-1, LIMITS) for one in examples])
    return {
        "outages": len(flagged),
        "flagged": int(flagged.sum()),
        "always_solved": int((~applies).sum()),
        "log_loss": float(log_loss.sum() / max(len(rated), 1)),
        "foreseen": int((alarm & rated).sum() + (flagged & ~applies).sum()),
        "false_alarms": int((alarm & ~rated).sum()),
        "solved_pct": {name: solved_pct(x, flagged, applies) for name, x in rankings.items()},
        "infeasible": _infeasible(_resolved(examples, [out.infeasible for out in outputs]), labels),
        "location": {
            "model": _location(worst, nodes, labels),
            "estimate": _location(softmax(30 * labels["estimate_excess"], axis=1), nodes, labels),
        },
    }


def solved_pct(score: Floats, flagged: Bools, applies: Bools) -> dict[str, float | None]:
    """The share of the outages to solve, highest score first, to find each share of the flagged.

    Of outages with the same score, the flagged ones are taken to be spread evenly.
    """
    score = np.where(applies, score, np.inf)
    order = np.lexsort((np.random.default_rng(0).random(len(score)), -score))
    places = np.flatnonzero(flagged[order]) + 1
    return {
        f"{recall:g}": 100 * int(places[int(np.ceil(recall / 100 * len(places))) - 1]) / len(score)
        if len(places)
        else None
        for recall in RECALLS
    }


def _infeasible(logit: Floats, labels: Arrays) -> Scores:
    """Over the flagged outages that were tested for a cure."""
    truth, alarm = labels["infeasible"][labels["relieved"]], logit[labels["relieved"]] >= 0
    return {
        "tested": len(truth),
        "infeasible": int(truth.sum()),
        "foreseen": int((alarm & truth).sum()),
        "false_alarms": int((alarm & ~truth).sum()),
    }


def _location(chances: Floats, nodes: Ints, labels: Arrays) -> Scores:
    """Over the outages that break a limit. A bus's chance is the sum of its limits'."""
    rows = (labels["worst"] >= 0) & labels["applies"]
    if not rows.any():
        return {"top_five_pct": None, "family_pct": None}
    chances, nodes = chances[rows], nodes[rows]
    same = nodes[:, :, None] == nodes[:, None]
    of_bus = (same * chances[:, None]).sum(axis=2) * ~np.tril(same, -1).any(axis=2)
    top = np.take_along_axis(nodes, np.argsort(-of_bus, axis=1)[:, :TOP], axis=1)
    family_is_first = likeliest_family(chances) == labels["family"][rows]
    return {
        "top_five_pct": 100 * float((top == labels["node"][rows, None]).any(axis=1).mean()),
        "family_pct": 100 * float(family_is_first.mean()),
    }
