"""The model's side of screening: a prediction for each row of a chunk that it can rate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.arrays import Bools, Ints, take
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Family, Verdict
from lumina_engine.study.base_cases import BaseCases
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Columns, kept, total_load
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK

if TYPE_CHECKING:
    from lumina_engine.surrogate.outages.rating import OutageRater, OutageRatings
    from lumina_engine.surrogate.predictor.inference import Predictor
    from lumina_engine.surrogate.registry import ModelRef

HEAVIEST_SHARE = 0.01  # of a chunk's intact rows, which `--confirm flagged` always solves
# On a smaller grid an outage's power flow costs little more than its rating, so none is skipped.
FEWEST_BUSES_TO_SKIP = 1000
PASS_OUTAGES = 16_384  # at most, in one pass of the HGT
_REALS = (
    "load_mw",
    "lost_load_mw",
    "risk",
    "predicted_cost",
    "predicted_loading_pct",
    "predicted_vm",
)
_CODES = "predicted_bus", "predicted_branch", "predicted_family"


@dataclass(frozen=True, eq=False)
class ChunkPredictions:
    """A chunk's rows, in order. One that the model cannot rate has no risk, and must be solved."""

    columns: Columns
    doubtful: Bools  # `--confirm flagged` solves these, whatever their risk

    @classmethod
    def blank(cls, rows: Ints) -> "ChunkPredictions":
        count = len(rows)
        columns: Columns = {"row": rows, "verdict": np.full(count, Verdict.OK)}
        columns |= {name: np.full(count, np.nan) for name in _REALS}
        columns |= {name: np.full(count, -1) for name in _CODES}
        return cls(columns | {"out_of_range": np.zeros(count, bool)}, np.zeros(count, bool))

    def of(self, rows: Ints) -> Columns:
        return kept(self.columns, rows - self.columns["row"][0])

    def riskiest_first(self, rows: Ints) -> Ints:
        """Rows that have no risk lead."""
        risk = self.columns["risk"][rows - self.columns["row"][0]]
        return rows[np.argsort(-np.nan_to_num(risk, nan=np.inf), kind="stable")]

    def fill(self, part: Columns, alarms_stand: bool) -> None:
        """Unless alarms stand, the solver takes every risky row, so those left count as ok."""
        places = part["row"] - self.columns["row"][0]
        for name in part.keys() & self.columns.keys():
            self.columns[name][places] = part[name]
        self.columns["verdict"][places[~(alarms_stand & (part["risk"] >= FLAGGED_RISK))]] = (
            Verdict.OK
        )
        self.doubtful[places] = part["doubtful"]


SolvedIntact = Callable[[], BaseCases]  # waits for the intact scenarios of an outage study's chunk
ChunkPredictor = Callable[[Ints, SolvedIntact, Workers], ChunkPredictions]


def choose_model(study: Study) -> "ModelRef | None":
    options = study.options
    only_flows = study.contingencies and options.confirm == "all" and not options.redispatch
    if options.model == "none" or (options.model is None and only_flows):
        return None
    from lumina_engine.surrogate.registry import resolve_model

    return resolve_model(study.intact, study.options.model)


def load_chunk_predictor(study: Study, model: "ModelRef", device: str) -> ChunkPredictor:
    """Loading is slow; the function that it gives predicts one chunk on the workers.

    Batches are cut from the chunk alone, so that rounding never depends on the timing.
    """
    options, only_flows = (
        study.options,
        _solves_every_outage(study) and not study.options.redispatch,
    )
    if study.contingencies and not (options.outage_margin or only_flows):
        return _for_outages(study, model, device)
    if not study.contingencies and study.dispatch == "optimal":
        return _for_intact(study, model, device)
    # A prediction adds nothing to a power flow that is solved anyway, and no model knows an
    # outage's margin.
    return lambda rows, *_: ChunkPredictions.blank(rows)


def _solves_every_outage(study: Study) -> bool:
    confirm, is_small = study.options.confirm, len(study.case.buses) < FEWEST_BUSES_TO_SKIP
    return confirm == "all" or (confirm == "flagged" and is_small)


def _for_intact(study: Study, model: "ModelRef", device: str) -> ChunkPredictor:
    from lumina_engine.surrogate.predictor.base_points import typical_of
    from lumina_engine.surrogate.predictor.inference import load_predictor

    options, typical = study.options, study.typical() and typical_of(study.sweep)
    predictor = load_predictor(model, study.intact, device, options.intact_margin, typical)

    def predictions(rows: Ints, _: SolvedIntact, workers: Workers) -> ChunkPredictions:
        found, size = ChunkPredictions.blank(rows), predictor.batch_rows
        batches = [rows[first : first + size] for first in range(0, len(rows), size)]
        for future in [workers.submit(_predict_intact, study, predictor, b) for b in batches]:
            found.fill(future.result(), options.confirm == "none")
        heaviest_first = np.argsort(-found.columns["load_mw"], kind="stable")
        found.doubtful[heaviest_first[: int(np.ceil(HEAVIEST_SHARE * len(rows)))]] = True
        return found

    return predictions


def _predict_intact(study: Study, predictor: "Predictor", rows: Ints) -> Columns:
    conditions = study.conditions(rows)
    prediction = predictor.answer(conditions, use_hgt=study.options.confirm == "none")[1]
    return {
        "row": rows,
        "verdict": prediction.verdict,
        "load_mw": total_load(study.case, conditions),
        "risk": prediction.risk,
        "predicted_cost": prediction.cost,
        "predicted_bus": _numbered(study, prediction.bus),
        "predicted_family": prediction.family,
        "out_of_range": prediction.out_of_range,
        "doubtful": prediction.out_of_range | prediction.near_hub,
    }


def _for_outages(study: Study, model: "ModelRef", device: str) -> ChunkPredictor:
    from lumina_engine.surrogate.outages.rating import load_rater

    rater = load_rater(model, study.emergency, study.outages, study.flow_settings, device)
    only_to_skip = study.options.confirm == "flagged" and not study.options.redispatch

    def predictions(rows: Ints, solved: SolvedIntact, workers: Workers) -> ChunkPredictions:
        base, found, futures = solved(), ChunkPredictions.blank(rows), []
        is_rated = (base.verdict <= Verdict.NEEDS_ACTION) & np.isfinite(base.point.vm).all(axis=1)
        if only_to_skip and len(some := np.flatnonzero(is_rated)):
            given = study.conditions(base.rows[some]), take(base.point, some)
            is_rated[some] = ~rater.breaks_already(*given)
        # Only the chunk's first scenario and its last can be cut short.
        spans = np.c_[rows[0] - base.rows - 1, rows[-1] - base.rows].clip(0, study.width - 1)
        for first, last in np.unique(spans, axis=0):
            places = np.flatnonzero(is_rated & (spans == (first, last)).all(axis=1))
            covered = first + np.flatnonzero(rater.estimator.covers[first:last])
            for which in filter(len, _even_parts(covered, PASS_OUTAGES)):
                most = max(PASS_OUTAGES // 4 // max(len(which), len(study.case.buses)), 1)
                for some in filter(len, _even_parts(places, most)):
                    futures.append(workers.submit(_rate, study, rater, base, some, which))
        for future in futures:
            found.fill(future.result(), study.options.confirm == "none")
        return found

    return predictions


def _even_parts(items: Ints, most: int) -> list[Ints]:
    return np.array_split(items, max(-(-len(items) // most), 1))


def _rate(
    study: Study, rater: "OutageRater", base: BaseCases, places: Ints, which: Ints
) -> Columns:
    conditions = study.conditions(base.rows[places])
    point = take(base.point, places)
    ratings = rater(conditions, point, None if base.is_scheduled else point, which)
    loses_load = ratings.lost_load_mw > study.options.allow_lost_load
    sheds = study.options.redispatch & (ratings.risk * ratings.infeasible_risk >= FLAGGED_RISK)
    signs = [sheds, ratings.collapse_risk >= FLAGGED_RISK, loses_load]
    verdicts = [Verdict.INFEASIBLE, Verdict.COLLAPSE, Verdict.LOAD_LOST]
    columns = {
        "row": (base.rows[places, None] + 1 + which).ravel(),
        "verdict": np.select(signs, verdicts, Verdict.NEEDS_ACTION),
        "load_mw": np.repeat(total_load(study.case, conditions), len(which)),
        "lost_load_mw": ratings.lost_load_mw,
        "risk": np.where(loses_load, 1.0, ratings.risk),
        "doubtful": np.full(len(loses_load), _solves_every_outage(study)),
    }
    return kept(columns | _likeliest_limit(study, ratings), ratings.applies)


def _likeliest_limit(study: Study, ratings: "OutageRatings") -> Columns:
    """A row that may be flagged only for the load that it cuts off has none."""
    family, (element, value) = ratings.family, ratings.likeliest()
    family[(element < 0) | (ratings.lost_load_mw > 0) & (ratings.risk < FLAGGED_RISK)] = -1
    at_bus, at_branch = family == Family.VOLTAGE, np.isin(family, (Family.THERMAL, Family.ANGLE))
    bus = np.where(at_bus, element, -1)
    bus[at_branch] = study.case.branches.to_bus[element[at_branch]]
    return {
        "predicted_family": family,
        "predicted_bus": _numbered(study, bus),
        "predicted_branch": np.where(at_branch, element + 1, -1),
        "predicted_loading_pct": np.where(family == Family.THERMAL, 100 * value, np.nan),
        "predicted_vm": np.where(at_bus, value, np.nan),
    }


def _numbered(study: Study, bus: Ints) -> Ints:
    return np.where(bus < 0, -1, study.case.buses.number[bus])
