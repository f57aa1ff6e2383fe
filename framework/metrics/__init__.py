"""What a metric is, what it is given, and how a study runs several on every split."""

from coxbench.metrics.horizons import as_horizons, default_horizons
from coxbench.metrics.prediction import Metric, Prediction, Value
from coxbench.metrics.roc import roc_curves
from coxbench.metrics.scorer import Scorer, Scores, declared, metric_of, score
from coxbench.metrics.survival_curves import aalen_johansen, kaplan_meier

__all__ = [
    "Metric",
    "Prediction",
    "Scorer",
    "Scores",
    "Value",
    "aalen_johansen",
    "as_horizons",
    "declared",
    "default_horizons",
    "kaplan_meier",
    "metric_of",
    "roc_curves",
    "score",
]
