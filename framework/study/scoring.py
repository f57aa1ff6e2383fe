"""Scores a stored fit. Metrics see nothing but the record, so a new metric needs no new fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.data.outcome import Outcome, strata_of
from coxbench.errors import CoxbenchError, Undefined
from coxbench.metrics import Prediction, Scorer
from coxbench.study.identity import describe, digest, framework_code
from coxbench.study.records import WHOLE_COHORT, Fit


def prediction_of(fit: Fit, y: Outcome) -> Prediction:
    """What a fit predicted for its test patients. `y` is the whole cohort's, in the order of its ids."""
    test, risk = y[fit.test_rows], np.array(fit.risk)

    def survival(times: ArrayLike) -> NDArray[np.float64]:
        from coxbench.cox.baseline import Baseline

        return Baseline.from_dict(fit.baseline).survival(risk, np.asarray(times, dtype=float), strata_of(test))

    components = None if fit.components is None else np.array(fit.components)
    return Prediction(test, risk, np.delete(y, fit.test_rows), survival, components)


class Scoring:
    """A cohort's metrics, with the version that tells whether stored scores are still theirs."""

    def __init__(self, scorer: Scorer, y: Outcome) -> None:
        functions = {name: metric.function for name, metric in scorer.metrics.items()}
        self.version = digest([describe([functions, scorer.options]), framework_code("metrics")])
        for name, metric in scorer.metrics.items():
            scorer.metrics[name] = replace(metric, function=partial(_guarded, metric.function))
        self.scorer, self.y, self.functions = scorer, y, list(functions.values())

    def is_due(self, fit: Fit) -> bool:
        return fit.ok and fit.split != WHOLE_COHORT and fit.scoring != self.version

    def score(self, fit: Fit) -> None:
        fit.scores, fit.undefined = self.scorer(prediction_of(fit, self.y))
        fit.scoring = self.version


def reason_for(error: BaseException) -> str:
    text = str(error) if isinstance(error, CoxbenchError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:500] or type(error).__name__


def _guarded(function: Callable[..., Any], prediction: Prediction, /, **options: Any) -> Any:
    """A broken metric costs its own columns, and neither the fit nor the other metrics."""
    try:
        return function(prediction, **options)
    except Exception as error:
        raise Undefined(reason_for(error)) from error
