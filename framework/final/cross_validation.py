"""Predicts each patient of the training cohort by a model that was tuned and fitted without them."""

import logging
from collections.abc import Sized
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from coxbench.cox.algebra import Floats, Indices
from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome, strata_of
from coxbench.errors import CoxbenchError
from coxbench.final.appraisal import Appraisal, appraise
from coxbench.final.bootstrap import metric_table
from coxbench.final.final_model import FinalModel, gene_score
from coxbench.metrics import Prediction, Scorer, declared
from coxbench.metrics.horizons import main_horizon
from coxbench.models.fitted import Forecast
from coxbench.models.folds import stratified_folds
from coxbench.models.method import Method
from coxbench.progress import tracked
from coxbench.registry import loadable

_RESAMPLES, _LARGE = 200, 5000

type Parts = list[tuple[Indices, Forecast]]


@dataclass(frozen=True)
class CrossValidated:
    """`scores` has each patient's fold, risk and gene score."""

    scores: pd.DataFrame
    prediction: Prediction
    clinical: Prediction | None

    def appraisal(self, model: FinalModel, description: dict[str, Any], seed: int) -> Appraisal:
        y, horizon = self.prediction.y, main_horizon(model.horizons) or model.horizons[0]
        names = [name for name in loadable("metric") if declared(name).states_gain]
        scorer = Scorer(names, y, horizons=[horizon] if horizon < y["time"].max() else None)
        metrics = metric_table(scorer, self.prediction, self.clinical, _RESAMPLES // (1 + len(y) // _LARGE), seed)
        about = {"name": f"{model.origin.cohort}, cross-validated", "description": description}
        return appraise(model, self.prediction, self.clinical, horizon, metrics=metrics.reset_index(), **about)


def cross_validated(
    estimator: Any, baseline: Method | None, cohort: Cohort, folds: int, seed: int
) -> CrossValidated | None:
    """None, with the reason logged, where the cohort is too small to spare a fold."""
    y, by_id = cohort.y, np.argsort(cohort.X.index.to_numpy(dtype=str))
    if isinstance(cv := estimator.on_genes.cv, Sized):  # positions in the whole cohort
        estimator.set_params(cv=max(len(cv), 2))
    fold, score = np.zeros(len(y), int), np.zeros(len(y))
    parts: Parts = []
    without: Parts = []
    pairs = stratified_folds(y[by_id], min(folds, len(y)), seed)
    for number, pair in enumerate(tracked(pairs, "Out-of-fold fits", len(pairs)), 1):
        train, held_out = (by_id[rows] for rows in pair)
        (known, table), strata = cohort.split(train, held_out), strata_of(y[held_out])
        try:
            fitted = clone(estimator).fit(known, y[train]).model_
            if baseline:
                without.append((held_out, clone(baseline).fit(known, y[train]).model_.forecast(table, strata)))
        except CoxbenchError as error:
            message = "There are no out-of-fold scores, since fold %d could not be fitted. %s"
            logging.getLogger("coxbench").warning(message, number, error)
            return None
        parts.append((held_out, fitted.forecast(table, strata)))
        fold[held_out], score[held_out] = number, gene_score(fitted, table)
    prediction = _joined(y, parts)
    scores = pd.DataFrame({"fold": fold, "risk": prediction.risk, "gene_score": score}, cohort.X.index.rename("id"))
    return CrossValidated(scores, prediction, _joined(y, without) if without else None)


def _joined(y: Outcome, parts: Parts) -> Prediction:
    order = np.argsort(np.concatenate([rows for rows, _ in parts]))

    @cache
    def incidence(times: tuple[float, ...]) -> Floats:
        return np.concatenate([forecast.incidence(times) for _, forecast in parts])[order]

    risk = np.concatenate([forecast.risks[0] for _, forecast in parts])[order]
    return Prediction(y, risk, incidence=lambda times: incidence(tuple(np.ravel(times))))
