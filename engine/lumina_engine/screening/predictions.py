"""The model's side of screening: a prediction for every row of a chunk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lumina_engine.arrays import Ints, stack, take
from lumina_engine.screening.workers import Workers
from lumina_engine.solver.results import Flow, Verdict
from lumina_engine.study.definition import Study
from lumina_engine.study.findings import Columns, kept, stacked, total_load
from lumina_engine.surrogate.risk.prediction import FLAGGED_RISK, Prediction

if TYPE_CHECKING:
    from lumina_engine.surrogate.predictor.inference import Predictor
    from lumina_engine.surrogate.registry import ModelRef

READ_ALL_NODES = 1_200_000  # rows times buses; in a longer run the HGT reads only doubtful rows


@dataclass(frozen=True, eq=False)
class ChunkPredictions:
    """Both hold a chunk's rows, in order."""

    prediction: Prediction
    columns: Columns

    def of(self, rows: Ints) -> Columns:
        return kept(self.columns, rows - self.columns["row"][0])


ChunkPredictor = Callable[[Ints, Workers], ChunkPredictions]


def choose_model(study: Study) -> "ModelRef | None":
    if study.options.model == "none":
        return None
    from lumina_engine.surrogate.registry import resolve_model

    return resolve_model(study.intact, study.options.model)


def load_chunk_predictor(study: Study, model: "ModelRef", device: str) -> ChunkPredictor:
    """Loading is slow; the function that it gives predicts one chunk on the workers."""
    from lumina_engine.surrogate.labels import flow_rows
    from lumina_engine.surrogate.predictor.inference import load_predictor

    options, typical = study.options, study.typical()
    intact = load_predictor(model, study.intact, device, options.intact_margin, typical)
    predictors = [intact]
    if study.contingencies:
        margin = options.outage_margin
        predictors.append(load_predictor(model, study.emergency, device, margin, typical))

    def predictions(rows: Ints, workers: Workers) -> ChunkPredictions:
        # Batches are cut from the chunk alone, so that rounding never depends on the timing.
        def batches(chosen: Ints) -> list[Ints]:
            return [
                chosen[i : i + intact.batch_rows] for i in range(0, len(chosen), intact.batch_rows)
            ]

        outage = study.is_outage(rows)
        futures = [workers.submit(_predict, study, intact, b, None) for b in batches(rows[~outage])]
        for scenarios in batches(np.unique(rows[outage] // study.width)):
            flows = workers.submit(
                intact.operating_point, study.sweep.conditions(scenarios)
            ).result()
            for batch in batches(rows[outage & np.isin(rows // study.width, scenarios)]):
                before = flow_rows(flows, np.searchsorted(scenarios, batch // study.width))
                futures.append(workers.submit(_predict, study, predictors[1], batch, before))
        parts = [future.result() for future in futures]
        columns = stacked([part.columns for part in parts])
        order = np.argsort(columns["row"])
        prediction = stack([part.prediction for part in parts])
        return ChunkPredictions(take(prediction, order), kept(columns, order))

    return predictions


def _predict(
    study: Study, predictor: "Predictor", rows: Ints, before: Flow | None
) -> ChunkPredictions:
    conditions, lost = study.conditions_and_lost_load(rows)
    alike = len(study.sweep) if before is None else len(study)
    read_all = alike * len(study.case.buses) <= READ_ALL_NODES
    prediction = predictor.answer(conditions, before, read_all)[1]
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
    return ChunkPredictions(prediction, columns)
