"""The model's side of screening: a prediction for every row of a chunk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.arrays import Ints, stack, take
from lumina_engine.screening.findings import Columns, kept, stacked, total_load
from lumina_engine.screening.study import Study
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Verdict

if TYPE_CHECKING:
    from lumina_engine.surrogate.predictor import Prediction, Predictor
    from lumina_engine.surrogate.registry import ModelRef

FLAGGED_RISK = 0.5


@dataclass(frozen=True, eq=False)
class Forecast:
    """Both hold a chunk's rows, in order."""

    prediction: "Prediction"
    columns: Columns

    def of(self, rows: Ints) -> Columns:
        return kept(self.columns, rows - self.columns["row"][0])


Forecaster = Callable[[Ints, Workers], Forecast]


def choose_model(study: Study) -> "ModelRef | None":
    if study.options.model == "none":
        return None
    from lumina_engine.surrogate.registry import resolve_model

    return resolve_model(study.intact, study.options.model)


def load_forecaster(study: Study, model: "ModelRef", device: str) -> Forecaster:
    """Loading is slow; the function that it gives forecasts one chunk on the workers."""
    from lumina_engine.surrogate.predictor import load_predictor

    options, typical = study.options, study.typical()
    intact = load_predictor(model, study.intact, device, options.intact_margin, typical)
    predictors = [intact]
    if study.contingencies:
        margin = options.outage_margin
        predictors.append(load_predictor(model, study.emergency, device, margin, typical))

    def forecast(rows: Ints, workers: Workers) -> Forecast:
        outage = study.is_outage(rows)
        # Batches are cut from the chunk alone, so that rounding never depends on the timing.
        futures = [
            workers.submit(_predict, study, intact, one, group[start : start + one.batch_rows])
            for one, group in zip(predictors, (rows[~outage], rows[outage]), strict=False)
            for start in range(0, len(group), one.batch_rows)
        ]
        parts = [future.result() for future in futures]
        columns = stacked([part.columns for part in parts])
        order = np.argsort(columns["row"])
        prediction = stack([part.prediction for part in parts])
        return Forecast(take(prediction, order), kept(columns, order))

    return forecast


def _predict(study: Study, intact: "Predictor", predictor: "Predictor", rows: Ints) -> Forecast:
    from lumina_engine.surrogate.predictor import flow_rows

    conditions, lost = study.conditions_and_lost_load(rows)
    before = None
    if predictor is not intact:
        scenarios, index = np.unique(rows // study.width, return_inverse=True)
        before = flow_rows(intact.operating_point(study.sweep.conditions(scenarios)), index)
    prediction = predictor.predict(conditions, intact=before)
    bus = prediction.bus
    # Under `--confirm flagged` the solver takes every risky row, so those left count as ok.
    flagged = ~(prediction.risk < FLAGGED_RISK) & (study.options.confirm == "none")
    columns = {
        "row": rows,
        "verdict": np.where(flagged, prediction.verdict, Verdict.OK),
        "load_mw": total_load(study.case, conditions),
        "lost_load_mw": lost,
        "risk": prediction.risk,
        "predicted_cost": prediction.cost,
        "predicted_bus": np.where(bus < 0, -1, study.case.buses.number[bus]),
        "predicted_family": prediction.family,
        "out_of_range": prediction.out_of_range,
    }
    return Forecast(prediction, columns)
