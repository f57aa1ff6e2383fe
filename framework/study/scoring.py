"""Scores a stored fit. Metrics see nothing but the record, so a new metric needs no new fit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from coxbench.cox.baseline import Baseline
from coxbench.data.outcome import Outcome, strata_of
from coxbench.errors import OUT_OF_MEMORY, CoxbenchError, Undefined
from coxbench.metrics import Metric, Prediction, Scorer
from coxbench.metrics.scorer import columns_of
from coxbench.models.fitted import Forecast
from coxbench.study.keys import brief, describe, digest, framework_code
from coxbench.study.store.records import WHOLE_COHORT, FitRecord


def prediction_of(fit: FitRecord, y: Outcome) -> Prediction:
    """What a fit predicted for its test patients. `y` is the whole cohort's, in the order of its ids."""
    test, causes = y[fit.test_rows], [vars(fit), *filter(None, [fit.competing])]
    baselines = [Baseline.from_dict(cause["baseline"]) for cause in causes]
    forecast = Forecast(baselines, [np.array(cause["risk"]) for cause in causes], strata_of(test))
    components = None if fit.components is None else np.array(fit.components)
    training = np.delete(y, fit.test_rows)
    return Prediction(test, forecast.risks[0], training, forecast.survival, components, forecast.incidence)


class Scoring:
    """A cohort's metrics, with the version that tells whether stored scores are still theirs.

    A metric that a sweep asks for in several ways gets a column for each, as in `auc_5 (span=0.1)`.
    """

    def __init__(self, scorers: Sequence[Scorer], y: Outcome) -> None:
        functions = {name: metric.function for scorer in scorers for name, metric in scorer.metrics.items()}
        self.y, self.functions = y, list(functions.values())
        self._ways: dict[str, list[dict[str, Any]]] = {name: [] for name in functions}
        for name, options in (item for scorer in scorers for item in scorer.options.items()):
            self._ways[name] += [options] * (options not in self._ways[name])
        self._guarded = {
            name: partial(_guarded, metric) for scorer in scorers for name, metric in scorer.metrics.items()
        }
        special = [metric.handles for scorer in scorers for metric in scorer.metrics.values()]
        self.version = digest([describe([functions, self._ways, special]), framework_code("metrics")])

    def is_due(self, fit: FitRecord) -> bool:
        return fit.ok and fit.split > WHOLE_COHORT and fit.scoring != self.version

    def score(self, fit: FitRecord) -> None:
        prediction, fit.scores, fit.undefined = prediction_of(fit, self.y), {}, {}
        for name, ways in self._ways.items():
            for options in ways:
                values, reasons = columns_of(name, self._guarded[name], prediction, options)
                for column, value in values.items():
                    # A column for one horizon names it already.
                    named = [key for key in options if any(way.get(key) != options[key] for way in ways)]
                    shown = [f"{key}={brief(options[key])}" for key in named if key != "times" or column == name]
                    heading = column + f" ({', '.join(shown)})" * bool(shown)
                    fit.scores[heading] = value
                    fit.undefined |= {heading: reasons[column]} if column in reasons else {}
        fit.scoring = self.version


def reason_for(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    text = str(error) if isinstance(error, CoxbenchError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:500] or type(error).__name__


def _guarded(metric: Metric, prediction: Prediction, /, **options: Any) -> Any:
    """A broken metric costs its own columns, and neither the fit nor the other metrics."""
    try:
        return metric(prediction, **options)
    except Exception as error:
        raise Undefined(reason_for(error)) from error
