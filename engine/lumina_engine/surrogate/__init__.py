"""The graph transformer: running it, measuring it and training it."""

from typing import TYPE_CHECKING

from lumina_engine.lazy import lazy_exports

if TYPE_CHECKING:
    from .evaluation.reliability import figure, reliability_of, reliability_report
    from .evaluation.report import evaluate
    from .evaluation.scores import Scores
    from .predictor.inference import Predictor, load_predictor
    from .registry import ModelRef, model_files, resolve_model
    from .risk.prediction import FLAGGED_RISK
    from .training.events import Failed, Finished, Progress
    from .training.pretrain import Report, pretrain, unfinished
    from .training.recipe import read_recipe
    from .training.worker import FineTuning
else:
    __getattr__ = lazy_exports(__name__, __file__)
