"""What a metric is, what it is given, and how a study runs several on every split."""

from coxbench.metrics.curves import kaplan_meier, roc_curves
from coxbench.metrics.horizons import as_horizons, default_horizons
from coxbench.metrics.prediction import Metric, Prediction, Value
from coxbench.metrics.scoring import Scorer, Scores, metric_of, score

__all__ = [
    "Metric",
    "Prediction",
    "Scorer",
    "Scores",
    "Value",
    "as_horizons",
    "default_horizons",
    "kaplan_meier",
    "metric_of",
    "roc_curves",
    "score",
]
