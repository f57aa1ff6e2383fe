"""The work itself: all the models of one split, one after another in one process."""

import pickle
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numba.core.event import install_timer

from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome
from coxbench.errors import CoxbenchError, Declined
from coxbench.models.folds import stratified_folds
from coxbench.models.sharing import shared_work
from coxbench.study.scoring import Scoring, reason_for
from coxbench.study.splits import Design
from coxbench.study.store.records import WHOLE_COHORT, FitRecord

MOST_LISTED_GENES = 500
TOP_PATHWAYS = 20
TOP_PATHWAYS_OF_WHOLE_COHORT = 100


@dataclass
class Workload:
    """All that a worker needs for any split of one cohort.

    estimators: unfitted, by key. Each is pickled apart, so that one which cannot be loaded fails alone.
    """

    cohort: Cohort
    design: Design
    scoring: Scoring
    estimators: Mapping[str, bytes]

    def fits(self, split: int, keys: list[str]) -> Iterator[FitRecord]:
        """Yields each model's fit as soon as it is done, and a failed one for a model that raises."""
        train, test = self.design.rows(self.cohort, split)
        (X, X_test), y = self.cohort.split(train, test), self.cohort.y[train]
        seed = self.design.fit_seed(split)
        folds = cache(partial(stratified_folds, y, seed=seed))
        with shared_work():
            for key in keys:
                fit = FitRecord(key, split, test_rows=test.tolist())
                try:
                    estimator = (
                        pickle.loads(self.estimators[key]).seeded(seed, folds).set_params(schema=self.cohort.schema)
                    )
                    fit = _fitted(fit, estimator, X, y, X_test)
                    if self.scoring.is_due(fit):
                        self.scoring.score(fit)
                except (Exception, SystemExit) as error:
                    fit = FitRecord(key, split, reason_for(error), declined=isinstance(error, Declined))
                yield fit


def _fitted(fit: FitRecord, estimator: Any, X: pd.DataFrame, y: Outcome, X_test: pd.DataFrame) -> FitRecord:
    start, compiling = time.perf_counter(), list[float]()
    with install_timer("numba:compiler_lock", compiling.append):  # once a process, so no method's own cost
        estimator.fit(X, y)
        risk = np.asarray(estimator.predict(X_test) if fit.test_rows else [], dtype=float)
    fit.seconds = round(time.perf_counter() - start - sum(compiling), 6)
    if not np.isfinite(risk).all():
        raise CoxbenchError("The method returned a missing or infinite risk score.")
    fit.risk = risk.tolist()
    if fit.test_rows and hasattr(estimator, "component_scores"):
        fit.components = np.asarray(estimator.component_scores(X_test)).tolist()
    if fit.test_rows and (rival := estimator.model_.competing):
        fit.competing = {"risk": rival.risk(X_test).tolist(), "baseline": rival.baseline.to_dict()}
    selected = None if estimator.coef_ is None else [str(gene) for gene in estimator.selected_]
    top = TOP_PATHWAYS_OF_WHOLE_COHORT if fit.split == WHOLE_COHORT else TOP_PATHWAYS
    return replace(
        fit,
        baseline=estimator.baseline_.to_dict(),
        complexity=_plain(estimator.complexity_),
        separation=bool(estimator.separation_),
        n_selected=None if selected is None else len(selected),
        selected=selected if len(selected or ()) <= MOST_LISTED_GENES else None,
        pathways=_rows(getattr(estimator, "pathways_", None), top),
        trials=_rows(getattr(estimator, "trials_", None), None),
    )


def _rows(table: pd.DataFrame | None, most: int | None) -> list[dict[str, Any]] | None:
    if table is None:
        return None
    return _plain(table.iloc[:most].reset_index(drop=table.index.name is None).to_dict("records"))


def _plain(value: Any) -> Any:
    """As JSON will hold it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
