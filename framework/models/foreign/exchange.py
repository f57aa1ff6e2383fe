"""What a third party's estimator is fed, and what is made of its answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.baseline import NO_STRATA, Baseline
from coxbench.cox.fold import Fold
from coxbench.data.outcome import Outcome, make_outcome, risk_sets_of, special_fields, strata_of, without_strata
from coxbench.errors import CoxbenchError, Declined
from coxbench.models.foreign.calibration import Shape
from coxbench.models.training import Training

# scikit-survival's classes whose `predict` is a log hazard ratio; for the two boosters, under the Cox loss.
_COX_MODELS = (
    "CoxPHSurvivalAnalysis",
    "CoxnetSurvivalAnalysis",
    "GradientBoostingSurvivalAnalysis",
    "ComponentwiseGradientBoostingSurvivalAnalysis",
)


def gives_log_hazard(estimator: Any) -> bool:
    if hasattr(estimator, "log_hazard"):
        return bool(estimator.log_hazard)
    if isinstance(estimator, Pipeline):
        return gives_log_hazard(estimator[-1])
    author = next((cls for cls in type(estimator).__mro__ if "predict" in vars(cls)), object)
    is_cox = author.__module__.startswith("sksurv.") and author.__name__ in _COX_MODELS
    return is_cox and getattr(estimator, "loss", "coxph") == "coxph"


def _predicts_time(estimator: Any) -> bool:
    """As scikit-survival says of its regressions, of some SVMs, and of boosters without the Cox loss."""
    if isinstance(estimator, Pipeline):
        return _predicts_time(estimator[-1])
    theirs = {cls.__name__ for cls in type(estimator).__mro__ if cls.__module__.startswith("sksurv.")}
    has_regression_loss = (
        getattr(estimator, "loss", None) in ("squared", "ipcwls") or getattr(estimator, "rank_ratio", 1) < 1
    )
    return bool(theirs & {"IPCRidge", "EnsembleSelectionRegressor"} or (theirs and has_regression_loss))


@dataclass(frozen=True)
class Columns:
    """The clinical variables, then the genes that vary: a constant one makes many estimators divide by zero."""

    names: pd.Index
    genes: Indices

    @classmethod
    def of(cls, training: Training, fold: Fold) -> Columns:
        varies = np.ptp(fold.genes.values[:, fold.rows], axis=1) > 0
        genes = np.flatnonzero(varies | ~varies.any())
        return cls(pd.Index(training.z_names, dtype=str).append(training.gene_names[genes].astype(str)), genes)

    def frame(self, z: Floats, genes: Floats) -> pd.DataFrame:
        """Patients × variables. A copy, so that an estimator which writes to it harms no other."""
        return pd.DataFrame(np.concatenate([z, genes[self.genes]]).T, columns=self.names, copy=False)


def inputs(estimator: Any, training: Training, fold: Fold, columns: Columns) -> tuple[pd.DataFrame, Outcome]:
    """A fold's `X` and `y`, in an order that ignores the one in which the patients were given."""
    rows = training.canonical_order
    rows = rows[np.isin(rows, fold.rows)]
    y, time = training.y[rows], training.y["time"]
    y["time"] = np.maximum(y["time"], time.min(where=time > 0, initial=1.0) / 2)  # many estimators refuse a zero
    if "entry" in special_fields(y) and (not getattr(estimator, "handles_entry", False) or moves_times(estimator, y)):
        raise Declined(
            f"{type(estimator).__name__} takes everyone to be at risk from time 0, which late entry would bias. "
            "An estimator that reads y['entry'] says so with handles_entry = True, and handles_strata for strata."
        )
    seen = {name: y[name] for name in special_fields(y) if getattr(estimator, f"handles_{name}", False)}
    if moves_times(estimator, y):
        y = make_outcome(y["event"], _aligned_times(y), **seen)
    else:
        y = make_outcome(y["event"], y["time"], stratum=strata_of(y), **seen)
    return columns.frame(fold.z[:, rows], fold.genes.values[:, rows]), y


def moves_times(estimator: Any, y: Outcome) -> bool:
    return strata_of(y) is not None and not getattr(estimator, "handles_strata", False)


def _aligned_times(y: Outcome) -> Floats:
    """Times under which all strata have one survival curve, so that nothing is gained by telling them apart.

    Each moves to where the pooled cumulative hazard equals its own stratum's.
    """
    if not y["event"].any():
        return y["time"]
    zeros, hazard = np.zeros(len(y)), np.zeros(len(y))
    by_stratum = Baseline.estimate(risk_sets_of(y), zeros, y["stratum"])
    for label in by_stratum.curves:
        own = y["stratum"] == label
        hazard[own] = by_stratum.hazard(label, y["time"][own])
    knots, values = Baseline.estimate(risk_sets_of(without_strata(y)), zeros).curves[NO_STRATA]
    beyond = np.maximum(hazard / values[-1], 1.0)
    return np.interp(hazard, np.append(0.0, values), np.append(knots[0] / 2, knots)) * beyond


def scores_of(estimator: Any, X: pd.DataFrame) -> Floats:
    """Larger is riskier."""
    patients, name = len(X), type(estimator).__name__
    scores = np.array(estimator.predict(X), dtype=float)
    if scores.size != patients:
        raise CoxbenchError(f"{name}.predict must give one score for each of {patients} patients, not {scores.shape}.")
    if not np.isfinite(scores).all():
        raise CoxbenchError(f"{name}.predict gave scores that are NaN or infinite.")
    return -scores.ravel() if _predicts_time(estimator) else scores.ravel()


@dataclass(frozen=True)
class ForeignPredictor:
    estimator: Any
    columns: Columns
    shape: Shape
    slope: float

    def __call__(self, z: Floats, genes: Floats) -> Floats:
        return self.slope * self.shape(scores_of(self.estimator, self.columns.frame(z, genes)))
